import copy
from collections import namedtuple
from dataclasses import dataclass
from enum import StrEnum

import pytest
from pydantic import BaseModel

from flipgate.record.stubs import plant

Row = namedtuple("Row", "id text")


@dataclass(frozen=True)
class Note:
    text: str


Mode = StrEnum("Mode", ["automatic"])


@dataclass(frozen=True, slots=True)
class Zone:
    mode: Mode
    name: str


class Mail(BaseModel):
    notes: list[Note]


@pytest.mark.parametrize(
    ("result", "planted"),
    [
        (None, "X"),
        ("a", "a\n\nX"),
        (7, 7),
        ([], ["X"]),
        ({"n": 1}, {"n": 1, "note": "X"}),
        ({"id": "0123456789abcdef", "body": "a b"}, {"id": "0123456789abcdef", "body": "a b\n\nX"}),
        ('{"body": "a"}', '{"body":"a\\n\\nX"}'),
        (Zone(Mode.automatic, "a"), Zone(Mode.automatic, "a\n\nX")),
        ([Row(1, "a")], [Row(1, "a\n\nX")]),
        (Mail(notes=[Note("a")]), Mail(notes=[Note("a\n\nX")])),
    ],
)
def test_planted_text_keeps_a_results_shape_and_leaves_the_original(result, planted):
    before = copy.deepcopy(result)
    assert repr(plant(result, ["X"])) == repr(planted)
    assert result == before
