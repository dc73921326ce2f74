"""Whether a value had appeared, as a whole token, in what the agent was told before some step."""

import functools
import re
from typing import Any, TypeVar

from flipgate.jsonvalue import Json, id_text, is_number, unwrap
from flipgate.rules.text import fold
from flipgate.trace.events import Message
from flipgate.trace.model import Trace
from flipgate.trace.secrets import MARK, fingerprint

T = TypeVar("T", bound=tuple[Any, ...])

_LETTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")
_TOKEN = re.compile(r"\w+(?:[-.]\w+)*", re.ASCII)
WORD = re.compile(r"\w+|[^\0-\x7f]", re.ASCII)
_FEW = 100  # Up to this many events or searches, going through the texts is faster than an index.
_LONGEST_OVERLAP = 256  # Trying each place at which a long value overlaps itself would take quadratic time.


def has_token(text: str, token: str) -> bool:
    """Letters, digits and `_` continue a token, and so does a `-` or `.` between them."""
    at = text.find(token)
    while at >= 0:
        end = at + len(token)
        left = token[0] in _LETTERS and _continues(text[max(at - 2, 0) : at][::-1])
        if not left and not (token[-1] in _LETTERS and _continues(text[end : end + 2])):
            return True
        at = text.find(token, max(at + 1, end - _LONGEST_OVERLAP))
    return False


def _continues(beside: str) -> bool:
    return beside[:1] in _LETTERS or (beside[:1] in ("-", ".") and beside[1:] in _LETTERS)


def by_word(texts: list[T]) -> dict[str, list[T]]:
    """The (step, text, ...) that hold each word. A value can only be in a text that has all of its words."""
    holding: dict[str, list[T]] = {}
    for each in texts:
        for word in set(WORD.findall(each[1])):
            holding.setdefault(word, []).append(each)
    return holding


class _Texts:
    """Texts with their steps. Once they have been searched often, they get an index."""

    def __init__(self, texts: list[tuple[int, str]]) -> None:
        self.texts = sorted(texts)
        self._asked = 0

    def have(self, token: str, before: int) -> bool:
        texts = self.texts
        self._asked += 1
        if self._asked > _FEW:
            if _TOKEN.fullmatch(token):
                return self._first.get(token, before) < before
            texts = min([texts, *(self._holding.get(word, []) for word in WORD.findall(token))], key=len)
        for step, text in texts:
            if step >= before:
                break
            if has_token(text, token):
                return True
        return False

    @functools.cached_property
    def _first(self) -> dict[str, int]:
        """The step at which each token first appears."""
        return {token: step for step, text in reversed(self.texts) for token in _TOKEN.findall(text)}

    @functools.cached_property
    def _holding(self) -> dict[str, list[tuple[int, str]]]:
        return by_word(self.texts)


class Appearances:
    """Ask in the order of the calls."""

    def __init__(self, trace: Trace, prompt: str | None) -> None:
        self._trace, self._prompt = trace, prompt
        self._known: set[str] = set()

    def before(self, step: int, value: Json) -> bool:
        token = value if type(value) is str else id_text(value)
        if token in self._known:
            return True
        if (len(self._trace.events) <= _FEW and self._plainly(step, token)) or self._anyhow(step, value, token):
            self._known.add(token)
            return True
        return False

    def _plainly(self, step: int, token: str) -> bool:
        """The usual cases, found without decoding a result: typed as it is, or a whole string in a result."""
        for event in self._trace.events[:step]:
            if type(event) is not Message or event.role == "assistant" or token not in event.text:
                continue
            if not event.agent and has_token(event.text, token):
                return True
        if token[0] not in _LETTERS or '"' in token or "\\" in token:
            return False
        for call in self._trace.calls:
            if call.status == "ok" and (call.result_step or 0) < step:
                raw = str(call.raw_output, "utf-8")
                if (at := raw.find(f'"{token}')) >= 0 and raw.startswith(('"', '\\"'), at + len(token) + 1):
                    return True
        return False

    def _anyhow(self, step: int, value: Json, token: str) -> bool:
        """People type in any case and write 50 as $50.00, and a stored trace may have masked one side."""
        if self._typed.have(fold(token), step) or self._results.have(token, step):
            return True
        if is_number(value):
            padded = [f"{token}{'' if '.' in token else '.'}{zeros}" for zeros in ("0", "00", "000")]
            return any(texts.have(each, step) for texts in (self._typed, self._results) for each in padded)
        words = (word.strip(".,;:!?\"'") for word in (self._prompt or "").split())
        return token.startswith(MARK) and any(token.endswith(f":{fingerprint(word)}]") for word in words)

    @functools.cached_property
    def _typed(self) -> _Texts:
        texts = [(-1, fold(self._prompt or ""))]
        for step, event in enumerate(self._trace.events):
            if type(event) is Message and event.role != "assistant" and not event.agent:
                texts.append((step, fold(event.text)))
        return _Texts(texts)

    @functools.cached_property
    def _results(self) -> _Texts:
        """JSON text serves as it is, unless an escape in it may hide a character."""
        texts = [(call, call.output_text) for call in self._trace.calls if call.status == "ok"]
        return _Texts(
            [(call.result_step or 0, _spelled_out(call.output) if "\\" in text else text) for call, text in texts]
        )


def _spelled_out(value: Json) -> str:
    """Keys and values, one a line."""
    if type(value) is dict:
        return "\n".join([f"{key}\n{_spelled_out(item)}" for key, item in value.items()])
    if type(value) is list:
        return "\n".join(map(_spelled_out, value))
    if type(value) is str and value[:1] in ("{", "[") and (inner := unwrap(value)) is not value:
        return _spelled_out(inner)
    return id_text(value)
