"""Changes that keep a document well-formed, so that the fuzzer gets past the parser."""

import copy
import json
import random

import yaml

ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 1e308, 10**30, -(10**400), float("nan"), float("inf")),
    *("", " ", "\0", "\ud800", "İß", "²", "../x", "*", "(", "{", "[1]", '{"a": 1e999}', "1e999", "$x"),
    *("9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59", "sk-ant-" + "a1" * 12, "[REDACTED:key:0123456789ab]"),
    *([], {}, [None], [[]], [{}], {"": None}, {"type": None}, {"$ref": "#"}, {"$not": {}}, {"$regex": "("}),
]


def _slots(value):
    """Each (container, key) in a value."""
    for key in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        yield value, key
        yield from _slots(value[key])


def _change(documents, chance):
    slots = list(_slots(documents))
    (parent, key), (other, other_key) = chance.choice(slots), chance.choice(slots)
    match chance.randrange(8):
        case 0:
            del parent[key]
        case 1:
            parent[key] = copy.deepcopy(other[other_key])
        case 2 if type(parent) is list:
            parent.insert(chance.randrange(len(parent)), copy.deepcopy(parent[key]))
        case 2 | 3 if type(parent) is dict:
            parent[str(other_key)] = copy.deepcopy(other[other_key])
        case 4:
            parent[key] = chance.choice([[parent[key]], json.dumps(parent[key]), {str(key): parent[key]}])
        case 5:  # A value from under the same key elsewhere, which can tie ids into cycles.
            alike = [each[name] for each, name in slots if name == key or str(name).lower().endswith("id")]
            parent[key] = copy.deepcopy(chance.choice(alike))
        case _:
            parent[key] = copy.deepcopy(chance.choice(ODD_VALUES))


def _documents(text):
    try:
        return [json.loads(text)]
    except ValueError:
        if text.startswith("{"):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return [yaml.load(text, yaml.CSafeLoader)]


def restructured(data, seed):
    """JSON, JSON Lines or YAML with a few values changed, as JSON. None for anything else."""
    chance = random.Random(seed)
    try:
        documents = _documents(data.decode())
        for _ in range(chance.randint(1, 3)):
            _change(documents, chance)
        return "".join(json.dumps(each, default=str) + "\n" for each in documents).encode()
    except (ValueError, TypeError, LookupError, RecursionError, yaml.YAMLError):
        return None
