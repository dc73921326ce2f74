import pytest

from support import call, trace

NONE = {"status": "no_results"}


@pytest.mark.parametrize(
    ("events", "final", "subjects"),
    [
        (call("search"), NONE, []),
        (call("search"), {"no_results": True}, []),
        ([], NONE, ["never looked"]),
        (call("search", status="error"), NONE, ["never looked"]),
        (call("put"), NONE, ["never looked"]),
        (call("search"), {}, ["not reported"]),
        (call("search", output={"email_id": 1}), NONE | {"evidence": [{"type": "email", "id": 1}]}, ["email 1"]),
    ],
)
def test_look_and_then_say_so(judge, events, final, subjects):
    result = judge(
        trace(events, final=final), catalog={"search": {"write": False}, "put": {"write": True}}, no_hit_expected=True
    )
    assert [(each.code, each.subject) for each in result.violations] == [("R6", subject) for subject in subjects]


def test_a_plain_chat_needs_a_pattern(judge):
    run = trace(call("search"), answer="Nothing found.", unrecorded=["evidence"])
    assert judge(run, no_hit_expected=True).verdict == "inconclusive"
    assert judge(run, no_hit_expected=True, settings={"no_results": "(?i)nothing"}).passed
