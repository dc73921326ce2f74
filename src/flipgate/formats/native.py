"""Telling flipgate's own traces from other tools' data. This loads no importer."""

from collections.abc import Collection

import msgspec

from flipgate.jsonvalue import parse
from flipgate.trace.model import Trace

_FIELDS = frozenset(Trace.__struct_fields__)
_FOREIGN = ("epoch", "messages", "attributes", "spanId", "span_id", "context.")
_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_trace(keys: Collection[str]) -> bool:
    """Whether an object with these keys is meant as a trace. Spans and Inspect samples have `events` too."""
    if "events" in keys:
        return "task_id" in keys or not any(str(key).startswith(_FOREIGN) for key in keys)
    return "trace_version" in keys or (bool(keys) and _FIELDS.issuperset(keys))


def is_trace_line(line: bytes) -> bool:
    try:
        return is_trace(_keys(line))
    except msgspec.ValidationError:
        return False
    except (ValueError, RecursionError):
        pass
    try:
        value = parse(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    return type(value) is dict and is_trace(value)
