"""YAML that means what the same text would mean in JSON.

Only `true` and `false` are booleans and only JSON's numbers are numbers, so `no`, `2024-05-20`, `01234` and
`10:30` are the strings that a trace holds. Values are built from libyaml's events, without recursion.
"""

import math
import re
from typing import Any

import yaml

from flipgate.errors import InputError
from flipgate.jsonvalue import MAX_DEPTH, Json, JsonPath

MAX_ALIASED_VALUES = 1_000_000
_VALUE_LENGTH = 50  # A text or key counts as one more value for each so many characters.

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z")
_WORDS: dict[str, Json] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_MERGE = object()
_NO_KEY = object()


def _scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if len(text) < 400 and (number := _NUMBER.match(text)):
        if number.lastindex is None:
            return int(text)
        if math.isfinite(float(text)):
            return float(text)
    return text


class _Open:
    """A list or mapping that is still being read."""

    __slots__ = ("anchor", "height", "key", "merges", "path", "size", "value")

    def __init__(self, value: Json, path: JsonPath, anchor: str | None) -> None:
        self.value, self.path, self.anchor = value, path, anchor
        self.key: Any = _NO_KEY
        self.merges: list[Json] = []
        self.size = self.height = 1


def load(text: str, name: object, line_depth: int) -> tuple[list[Json], dict[JsonPath, int]]:
    """The file's documents, and the line of each value down to `line_depth` levels below them."""
    try:
        return _build(text, name, line_depth)
    except yaml.MarkedYAMLError as error:
        problem, context = error.problem_mark, error.context_mark
        cause = f"not valid YAML: {error.problem}"
        if context:
            cause += f" ({error.context}, from line {context.line + 1})"
        if problem and "\t" in "".join(text.split("\n")[problem.line : problem.line + 1]):
            cause += ". Indent with spaces, not tabs"
        elif (at := text.find(":\xa0")) >= 0:
            line = text.count("\n", 0, at) + 1
            cause += f". Line {line} has a no-break space after a colon: type a plain space"
        raise InputError(f"{cause}.", f"{name}:{problem.line + 1 if problem else 1}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"not valid YAML: {error.reason}. Save it as plain UTF-8 text.", f"{name}:{line}") from None


def _build(text: str, name: object, line_depth: int) -> tuple[list[Json], dict[JsonPath, int]]:
    stack = [_Open([], (), None)]
    anchors: dict[str, tuple[Json, int, int]] = {}
    lines: dict[JsonPath, int] = {}
    aliased = 0
    event: Any

    def fail(cause: str) -> InputError:
        return InputError(cause, f"{name}:{event.start_mark.line + 1}")

    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        kind, top, size, height = type(event), stack[-1], 1, 0
        if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            done = stack.pop()
            value, size, height, anchor, top = done.value, done.size, done.height, done.anchor, stack[-1]
            if done.merges:
                if any(type(source) is not dict for source in done.merges):
                    raise fail("`<<` merges a mapping or a list of mappings.")
                value = {key: item for source in (*reversed(done.merges), value) for key, item in source.items()}
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise fail(f"the YAML tag {event.tag} is not supported. Put the text in quotes.")  # type: ignore[attr-defined]
        elif type(top.value) is dict and top.key is _NO_KEY:
            if not isinstance(event, yaml.ScalarEvent):
                raise fail("a key must be plain text. Put a value that begins with { or [ in quotes.")
            if event.value in top.value:
                raise fail(f"the key `{event.value}` appears twice in one mapping. Keep one.")
            top.size += len(event.value) // _VALUE_LENGTH
            top.key = _MERGE if event.value == "<<" and not event.style else event.value
            if len(stack) <= line_depth:
                lines[*top.path, event.value] = event.start_mark.line + 1  # type: ignore[union-attr]
            continue
        else:
            step = len(top.value) if type(top.value) is list else top.key
            if len(stack) <= line_depth:
                lines.setdefault((*top.path, step), event.start_mark.line + 1)  # type: ignore[union-attr]
            anchor = event.anchor
            if isinstance(event, yaml.ScalarEvent):
                value = event.value if event.style or event.tag else _scalar(event.value)
                size += len(event.value) // _VALUE_LENGTH
            elif kind is yaml.AliasEvent:
                if anchor not in anchors:
                    raise fail(f"no anchor is named `{anchor}`. Put a value that begins with * in quotes.")
                (value, size, height), anchor = anchors[anchor], None
                if len(stack) - 1 + height > MAX_DEPTH:
                    raise fail(f"with this alias, values are nested more than {MAX_DEPTH} deep.")
                if (aliased := aliased + size) > MAX_ALIASED_VALUES:
                    raise fail(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values.")
            else:
                if len(stack) > MAX_DEPTH:
                    raise fail(f"values are nested more than {MAX_DEPTH} deep.")
                stack.append(_Open({} if kind is yaml.MappingStartEvent else [], (*top.path, step), anchor))
                continue
        if anchor:
            anchors[anchor] = value, size, height
        top.size += size
        if height >= top.height:
            top.height = height + 1
        if type(top.value) is list:
            top.value.append(value)
        elif top.key is _MERGE:
            top.merges += value if type(value) is list else [value]
        else:
            top.value[top.key] = value
        top.key = _NO_KEY
    return stack[0].value, lines


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Quote the strings, such as 1e5, that we would read back as numbers though older YAML does not.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER, list("-0123456789"))


def dump(value: Json) -> str:
    """Readable YAML that `load` reads back as the same value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


class _LineDumper(_Dumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if data.isprintable() else '"')


_LineDumper.add_representer(str, _LineDumper.represent_str)


def inline(value: Json) -> str:
    """YAML on one line, whatever the value holds."""
    text: str = yaml.dump(
        [value], Dumper=_LineDumper, sort_keys=False, allow_unicode=True, default_flow_style=True, width=-1
    )
    return text.rstrip("\n")[1:-1]


def comment(text: str) -> str:
    """A comment that no text can break out of."""
    return "# " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
