"""The action's last step: keep one comment on the pull request up to date.

It needs only the standard library, so that it also works when installing flipgate is what failed.
"""

import itertools
import json
import os
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

ENV = os.environ
PAGE_SIZE = 100


def api(method: str, path: str, body: str | None = None) -> Any:
    data = None if body is None else json.dumps({"body": body}).encode()
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    request = Request(f"{ENV['GITHUB_API_URL']}/{path}", data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {ENV['TOKEN']}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def own_login() -> str | None:
    """None for the token of a workflow or an app, which belongs to no user."""
    try:
        return api("GET", "user")["login"]
    except HTTPError as error:
        if error.code != 403:
            raise
        return None


def earlier_comment(comments: str, marker: str) -> int | None:
    """Anyone can type the marker, so the author must fit too."""
    login = own_login()
    for page in itertools.count(1):
        found = api("GET", f"{comments}?per_page={PAGE_SIZE}&page={page}")
        for comment in found:
            author = comment["user"] or {}
            ours = author.get("login") == login if login else author.get("type") == "Bot"
            if ours and comment["body"].startswith(marker):
                return comment["id"]
        if len(found) < PAGE_SIZE:
            break
    return None


def text() -> str:
    run = f"{ENV['GITHUB_SERVER_URL']}/{ENV['GITHUB_REPOSITORY']}/actions/runs/{ENV['GITHUB_RUN_ID']}"
    links = [f"[HTML report]({ENV['ARTIFACT_URL']})"] if ENV["ARTIFACT_URL"] else []
    footer = " · ".join([*links, f"[Log]({run})", f"for {ENV['COMMIT']}"])
    if not ENV["RESULT"]:
        return f"## ⚠️ ERROR: the gate could not decide\n\nThe log says why.\n\n{footer}"
    return f"{Path(ENV['REPORTS'], 'report.md').read_text('utf-8')}\n{footer}"


def main() -> None:
    marker = f"<!-- flipgate: {quote(ENV['NAME'], safe='')} -->"
    issues = f"repos/{ENV['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{ENV['PULL_REQUEST']}/comments"
    body = f"{marker}\n{text()}"
    try:
        if number := earlier_comment(comments, marker):
            api("PATCH", f"{issues}/comments/{number}", body)
        else:
            api("POST", comments, body)
    except OSError as error:  # The verdict stands without the comment.
        remedy = "It needs 'pull-requests: write', which a pull request from a fork does not get."
        print(f"::warning title=flipgate::The comment was not written ({error}). {remedy}")


if __name__ == "__main__":
    main()
