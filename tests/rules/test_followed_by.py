import pytest

from support import call, trace

EDIT, TEST = call("edit", {"f": "a"}), call("test", {"f": "a"})


@pytest.mark.parametrize(
    ("events", "match_on", "codes"),
    [
        (EDIT + EDIT + TEST, [], []),
        (TEST, [], []),
        (EDIT + TEST + call("edit", status="error"), [], []),
        (EDIT + TEST + EDIT, [], ["R19"]),
        (EDIT + call("test", status="error"), [], ["R19"]),
        (call("edit", turn=1) + call("test", turn=1), [], ["R19"]),
        (EDIT + call("edit", {"f": "b"}) + TEST, ["f"], ["R19"]),
        (EDIT + TEST + call("edit", {"f": "b"}) + call("test", {"f": "b"}), ["f"], []),
    ],
)
def test_the_last_success_needs_a_later_one(judge, events, match_on, codes):
    rule = {"kind": "followed_by", "after": "edit", "needs": "test", "match_on": match_on}
    assert judge(trace(events), rules=[rule]).codes == codes
