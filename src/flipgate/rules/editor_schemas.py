"""JSON Schemas of the files that people write, for editors. They come from the models that read those files."""

from collections.abc import Mapping

import msgspec

from flipgate.jsonvalue import Json
from flipgate.rules.base import Rule
from flipgate.rules.help import help_for
from flipgate.suite.settings import Policy, Settings
from flipgate.suite.task import Task

MODELS: dict[str, type] = {"task": Task, "policy": Policy, "settings": Settings}


def editor_schema(name: str, kinds: Mapping[str, type[Rule]]) -> dict[str, Json]:
    models = [MODELS[name], *([Task] if name == "settings" else [])]
    references, definitions = msgspec.json.schema_components([*models, *kinds.values()])
    branches = []
    for (kind, rule), reference in zip(kinds.items(), references[len(models) :], strict=True):
        definition = definitions[reference["$ref"].rpartition("/")[2]]
        definition["properties"]["kind"] = {"const": kind}
        definition["description"] = help_for(rule).summary
        branches.append({"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": reference})
    definitions["AnyRule"] = {"type": "object", "required": ["kind"], "properties": {"kind": {"enum": list(kinds)}}}
    definitions["AnyRule"]["allOf"] = branches
    definitions["Policy" if name == "policy" else "Task"]["properties"]["rules"]["items"] = {"$ref": "#/$defs/AnyRule"}
    root = references[0]
    if name == "settings":
        definitions["Task"]["required"] = []
        definitions["Settings"]["properties"]["defaults"] = references[1]
    elif name == "task":
        root = {"if": {"type": "array"}, "then": {"items": root}, "else": root}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"flipgate {name}"}
    return head | root | {"$defs": definitions}
