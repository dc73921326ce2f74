"""The trace builder that all importers share."""

import re

from msgspec import Struct

from flipgate.jsonvalue import Json
from flipgate.trace.calls import ERROR_PATTERN
from flipgate.trace.model import TRACE_VERSION, Unrecorded


class Options(Struct, frozen=True, kw_only=True):
    format: str | None = None
    task: str | None = None
    error_pattern: str = ERROR_PATTERN


class ShapeError(Exception):
    """Part of a file is not what its format promises."""


class Builder:
    """Collects one conversation's events."""

    def __init__(self, options: Options, *unrecorded: Unrecorded) -> None:
        self._is_error = re.compile(options.error_pattern).search
        self.unrecorded = list(unrecorded)
        self.task_id: Json = None
        self.trial: int | None = None
        self.events: list[dict[str, Json]] = []
        self.final: dict[str, Json] = {}
        self.turn = 0

    def message(self, role: str, text: str) -> None:
        if text:
            self.events.append({"type": "message", "role": role, "text": text})

    def call(self, call_id: Json, name: str, arguments: Json) -> None:
        self.events.append(
            {"type": "tool_use", "tool_use_id": call_id, "name": name, "input": arguments, "turn": self.turn}
        )

    def result(self, call_id: Json, output: Json) -> None:
        status = "error" if isinstance(output, str) and self._is_error(output) else "ok"
        self.events.append({"type": "tool_result", "tool_use_id": call_id, "status": status, "output": output})

    def record(self, task_id: str, trial: int) -> dict[str, Json]:
        head = {"trace_version": TRACE_VERSION, "task_id": task_id, "trial": trial, "source": "imported"}
        return (
            head
            | {"unrecorded": self.unrecorded, "events": self.events}
            | ({"final": self.final} if self.final else {})
        )
