"""A rule's help, read from its own docstring and fields."""

import inspect

import msgspec
from msgspec import Struct

from flipgate.rules.base import Rule
from flipgate.rules.registry import ALWAYS_ONLY, code_of


class RuleHelp(Struct):
    code: str
    kind: str
    safety: bool
    always: bool
    summary: str
    text: str
    options: list[str]  # A required option is marked with *.
    example: str  # YAML with the keys task, fails, passes and perhaps catalog.


def help_for(rule: type[Rule]) -> RuleHelp:
    prose, _, example = inspect.cleandoc(rule.__doc__ or "").partition("\nExample:\n")
    summary, _, text = prose.strip().partition("\n\n")
    own = [field for field in msgspec.structs.fields(rule) if field.name not in Rule.__struct_fields__]
    return RuleHelp(
        code=code_of(rule),
        kind=rule.kind,
        safety=rule.is_safety,
        always=rule in ALWAYS_ONLY,
        summary=" ".join(summary.split()),
        text=text,
        options=[field.encode_name + "*" * field.required for field in own],
        example=inspect.cleandoc("\n" + example),
    )
