"""flipgate: a regression gate for AI agents.

Every pytest run imports this package, so its public names are loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING

from flipgate.version import __version__

if TYPE_CHECKING:
    from flipgate.api import Gate, assert_trace, load_suite, to_json, to_text
    from flipgate.errors import InputError, Undecided
    from flipgate.gate.findings import Comparison, Finding
    from flipgate.gate.results import Result, Run
    from flipgate.rules.base import Context, Rule, Violation
    from flipgate.suite.task import Task
    from flipgate.trace.calls import Call
    from flipgate.trace.model import Trace
    from flipgate.workflow.sources import read_traces

_HOMES = {
    "api": ("Gate", "assert_trace", "load_suite", "to_json", "to_text"),
    "errors": ("InputError", "Undecided"),
    "gate.findings": ("Comparison", "Finding"),
    "gate.results": ("Result", "Run"),
    "rules.base": ("Context", "Rule", "Violation"),
    "suite.task": ("Task",),
    "trace.calls": ("Call",),
    "trace.model": ("Trace",),
    "workflow.sources": ("read_traces",),
}

__all__ = [
    "Call",
    "Comparison",
    "Context",
    "Finding",
    "Gate",
    "InputError",
    "Result",
    "Rule",
    "Run",
    "Task",
    "Trace",
    "Undecided",
    "Violation",
    "__version__",
    "assert_trace",
    "load_suite",
    "read_traces",
    "to_json",
    "to_text",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"flipgate.{home}"), name)
        raise AttributeError(f"module 'flipgate' has no attribute '{name}'")
