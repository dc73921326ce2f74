"""The report formats as flags. Every pytest run loads this module, so it imports nothing heavy."""

import os

FORMATS = {
    "html": "write a report that opens in a browser, with each conversation",
    "markdown": "write a report for a pull-request comment",
    "junit": "write JUnit XML, with a case for each task",
}


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"
