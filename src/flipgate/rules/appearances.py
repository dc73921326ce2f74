"""Whether a value had appeared, as a whole token, in what the agent was told before some step."""

import re
from bisect import bisect_left

from flipgate.jsonvalue import Json, as_text, id_text, is_number, walk
from flipgate.rules.text import fold
from flipgate.trace.calls import Call
from flipgate.trace.events import Message
from flipgate.trace.model import Trace
from flipgate.trace.secrets import MARK, PLACEHOLDER, fingerprint

_LETTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")
_TOKEN = re.compile(r"\w+(?:[-.]\w+)*", re.ASCII)
_ESCAPE = re.compile(r"\\[nrt]")
_FEW = 64  # Up to this many messages and results, searching each is faster than an index.


def has_token(text: str, token: str) -> bool:
    """Letters, digits and `_` continue a token, and so does a `-` or `.` between them."""
    at = text.find(token)
    while at >= 0:
        before, after = text[max(at - 2, 0) : at], text[at + len(token) : at + len(token) + 2]
        joined_left = token[0] in _LETTERS and _continues(before[::-1]) and not _ESCAPE.match(before)
        if not joined_left and not (token[-1] in _LETTERS and _continues(after)):
            return True
        at = text.find(token, at + 1)
    return False


def _continues(beside: str) -> bool:
    return beside[:1] in _LETTERS or (beside[:1] in ("-", ".") and beside[1:] in _LETTERS)


class Appearances:
    """Ask in the order of the calls."""

    def __init__(self, trace: Trace, prompt: str | None) -> None:
        self._said = [
            (step, event.text)
            for step, event in enumerate(trace.events)
            if type(event) is Message and event.role != "assistant" and not event.agent
        ]
        if prompt:
            self._said.insert(0, (-1, prompt))
        self._results = sorted([(call.result_step, call) for call in trace.calls if call.status == "ok"])
        self._texts: dict[int, str] = {}
        self._known: set[str] = set()
        self._first: dict[str, int] | None = None  # The step at which each token first appears, in a long trace.
        if len(self._said) + len(self._results) > _FEW:
            self._first = {}
            for step, text in sorted(self._said + [(step or 0, call.output_text) for step, call in self._results]):
                for token in _TOKEN.findall(_ESCAPE.sub(" ", text)):
                    self._first.setdefault(token, step)

    def before(self, step: int, value: Json) -> bool:
        token = value if type(value) is str else id_text(value)
        if token in self._known or self._exactly(step, token) or self._as_typed(step, value, token):
            self._known.add(token)
            return True
        return False

    def _exactly(self, step: int, token: str) -> bool:
        if self._first is not None and _TOKEN.fullmatch(token):
            return self._first.get(token, step) < step
        for at, text in self._said:
            if at < step and token in text and has_token(text, token):
                return True
        escaped = not token.isascii() or not token.isprintable() or any(char in token for char in '"\\/<>&')
        for index in range(bisect_left(self._results, (step,)) - 1, -1, -1):
            call = self._results[index][1]
            if (result := self._texts.get(index)) is None:
                result = self._texts[index] = call.output_text
            if has_token(result, token) or (escaped and _in_values(call, token)):
                return True
        return False

    def _as_typed(self, step: int, value: Json, token: str) -> bool:
        """People type in any case and write 50 as $50.00, and a stored trace may have masked either side."""
        said = [text for at, text in self._said if at < step]
        if any(has_token(fold(text), fold(token)) for text in said):
            return True
        if is_number(value):
            results = [call for _, call in self._results[: bisect_left(self._results, (step,))]]
            padded = re.compile(rf"(?<![\w.-]){re.escape(token)}{'' if '.' in token else '[.]'}0+(?!\d)")
            return any(padded.search(fold(text)) for text in said + [call.output_text for call in results])
        masked = PLACEHOLDER.fullmatch(token) if MARK in token else None
        return bool(masked) and any(
            fingerprint(word.strip(".,;:!?\"'")) in token for text in said for word in text.split()
        )


def _in_values(call: Call, token: str) -> bool:
    """JSON text may spell a character as an escape, so look at the decoded values."""
    return any(has_token(as_text(item), token) for _, item in walk(call.output))
