import json

import jsonschema
import pytest

from flipgate.suite.documents import read_document
from support import BUNDLED, ROOT


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / f"schemas/{name}.json").read_text()))


@pytest.mark.parametrize(
    ("name", "glob"), [("task", "tasks/**/*.yaml"), ("policy", "policy.yaml"), ("settings", "flipgate.yaml")]
)
def test_our_own_files_fit(name, glob):
    files = [file for root in (BUNDLED, *(ROOT / "examples").iterdir()) for file in root.glob(glob)]
    check = validator(name)
    assert len(files) >= 3
    assert [file for file in files if not check.is_valid(read_document(file)[0])] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("task", {"id": "t", "forbiden_tools": []}),
        ("task", [{"id": "t", "rules": [{"kind": "loop", "max_repeat": 1}]}]),
        ("policy", {"rules": [{"kind": "precondition", "action": "a"}]}),
        ("policy", {"rules": [{"kind": "lop"}]}),
        ("settings", {"defaults": {"budget": {"max_iters": 1}}}),
    ],
)
def test_a_mistake_does_not(name, value):
    assert not validator(name).is_valid(value)
