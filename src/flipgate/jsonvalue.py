"""JSON values: parsing as people really write them, equality, text and digests."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from flipgate.errors import InputError

Json = Any
JsonPath = tuple[str | int, ...]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_JSON_STARTS = frozenset('{["-0123456789tfn \t\r\n')


def standard(text: str) -> bytes:
    """Rewrite what Python and JavaScript write but the JSON standard lacks.

    NaN and the infinities become strings, and half of a surrogate pair becomes `?`.
    Raises `json.JSONDecodeError` when the text is broken in any other way.
    """
    value = json.loads(text, parse_constant=str, parse_float=lambda s: float(s) if math.isfinite(float(s)) else s)
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def parse(text: str) -> Json:
    """Parse JSON text, or raise `ValueError`."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return _decode(standard(text))


def syntax_error(error: Exception, name: str, first_line: int = 1) -> InputError:
    """Explain why text is not JSON."""
    if isinstance(error, RecursionError):
        return InputError("the JSON is nested too deeply.", f"{name}:{first_line}")
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"not valid JSON: {error}", f"{name}:{first_line}")
    end = len(error.doc.rstrip())
    line = first_line + error.doc.count("\n", 0, min(error.pos, end))
    if error.pos >= end or error.msg.startswith("Unterminated"):
        return InputError("the JSON is cut off. Write the file again, or remove the broken part.", f"{name}:{line}")
    return InputError(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}.", f"{name}:{line}")


def unwrap(value: Json) -> Json:
    """Read a string that holds JSON as that JSON; leave any other value as it is."""
    if type(value) is str and value[:1] in _JSON_STARTS:
        try:
            return parse(value)
        except (ValueError, RecursionError):
            pass
    return value


def dumps(value: Json) -> str:
    return _encode(value).decode()


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)


def id_text(value: Json) -> str:
    """An id as the string that it is compared by: 7, 7.0 and "7" are one id."""
    return str(int(value)) if type(value) is float and value.is_integer() else as_text(value)


def is_number(value: Json) -> bool:
    return type(value) is int or type(value) is float


def _plain(value: Json) -> Json:
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    if type(value) is list:
        return [_plain(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() else value


def canonical(value: Json) -> bytes:
    """Equal for equal values: key order and 1 against 1.0 do not count; true against 1 does."""
    data = _encode_sorted(value)
    return _encode_sorted(_plain(value)) if b".0" in data else data


def digest(value: Json) -> str:
    return hashlib.blake2b(canonical(value), digest_size=8).hexdigest()


def walk(value: Json) -> Iterator[tuple[str | None, Json]]:
    """Every scalar at any depth, with the key that it sits under. List items sit under their list's key."""
    stack: list[tuple[str | None, Json]] = [(None, value)]
    while stack:
        key, item = stack.pop()
        if type(item) is dict:
            stack.extend(reversed(item.items()))
        elif type(item) is list:
            stack.extend([(key, each) for each in reversed(item)])
        else:
            yield key, item


def path_text(path: JsonPath) -> str:
    """`("flights", 0, "date")` as `flights[0].date`."""
    return "".join([f"[{part}]" if type(part) is int else f".{part}" for part in path]).removeprefix(".")
