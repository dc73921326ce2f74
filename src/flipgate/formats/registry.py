"""The formats by name, and the choice of one for a document."""

import importlib
import re
from collections.abc import Iterable, Iterator
from typing import Protocol, cast

from flipgate.errors import InputError, suggest
from flipgate.formats.builder import Builder, Document
from flipgate.jsonvalue import Json

# Tried in this order. The formats that are lists of messages come last, and share one reader.
_MODULES = {
    "tau-bench": "tau_bench",
    "tau2": "tau2",
    "inspect": "inspect_log",
    "inspect-dataset": "inspect_dataset",
    "atif": "atif",
    "claude-code-hooks": "claude_hooks",
    "claude-code-session": "claude_session",
    "claude-code-stream": "claude_stream",
    "codex-exec": "codex_exec",
    "codex-rollout": "codex_rollout",
    "openclaw": "openclaw",
    "openai-agents": "agents_spans",
    "otel": "otel",
}
MESSAGE_LISTS = ("langchain", "vercel-ai", "openai-responses", "anthropic", "openai-chat")
FORMATS = tuple(sorted((*_MODULES, *MESSAGE_LISTS)))

# Other words for them, with case and punctuation taken out. A word may stand for several.
_ALSO = {
    "tau-bench": "tau tau1",
    "tau2": "tau taubench tau2bench",
    "inspect": "inspectai inspectlog eval",
    "inspect-dataset": "inspect inspectai",
    "atif": "harbor atifv1",
    "claude-code-hooks": "claude claudecode claudehooks hooks",
    "claude-code-session": "claude claudecode claudesession claudecodetranscript",
    "claude-code-stream": "claude claudecode claudestream streamjson claudeagentsdk agentsdk",
    "codex-exec": "codex codexcli",
    "codex-rollout": "codex codexcli rollout",
    "openclaw": "pi",
    "openai-agents": "openai openairesponses responses agents agentssdk openaiagentssdk",
    "otel": "opentelemetry otlp otelgenai genai openinference phoenix jaeger tempo",
    "langchain": "langgraph",
    "vercel-ai": "vercel aisdk vercelaisdk",
    "openai-responses": "openai responses agents agentssdk openaiagents openaiagentssdk",
    "anthropic": "claude anthropicmessages messages",
    "openai-chat": "openai chat chatcompletions openaichatcompletions messages",
}
LISTED = f"flipgate reads its own traces and: {', '.join(FORMATS)}."


class UnknownFormatError(InputError):
    """No format fits the input."""


class Reader(Protocol):
    """What each importer's module has."""

    def recognises(self, items: list[Json]) -> bool: ...

    def read(self, document: Document) -> Iterable[Builder]: ...


def _word(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def named(name: str | None) -> tuple[str, ...]:
    """The formats that a `--from` word stands for."""
    if name is None or (word := _word(name)) in ("auto", "flipgate"):
        return FORMATS
    if found := tuple(each for each in FORMATS if word == _word(each) or word in _ALSO[each].split()):
        return found
    raise InputError(f"--from: there is no format `{name}`.{suggest(name, FORMATS)} {LISTED}")


def _module(name: str) -> Reader:
    return cast(Reader, importlib.import_module(f"flipgate.formats.{name}"))


def _fitting(items: list[Json], names: Iterable[str]) -> Iterator[str]:
    return (name for name in _MODULES if name in names and _module(_MODULES[name]).recognises(items))


def reader_for(document: Document) -> Reader:
    asked = document.options.format
    if name := next(_fitting(document.items, named(asked)), None):
        return _module(_MODULES[name])
    if asked and (other := next(_fitting(document.items, FORMATS), None)):
        raise InputError(f"this is {other}, not {asked}. Leave out --from.", document.name)
    if (lists := _module("message_lists")).recognises(document.items):
        return lists
    cause = "this is in no known format" if document.items else "this is empty, or does not begin with JSON"
    raise UnknownFormatError(f"{cause}. {LISTED}", document.name)
