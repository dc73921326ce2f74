import pytest

from support import call, trace

RULE = {"kind": "call_args", "tools": "edit*", "input": {"path": {"$path": "src/**"}}}


@pytest.mark.parametrize(
    ("events", "codes"),
    [
        (call("edit", {"path": "/repo/src/a.py", "text": ""}), []),
        (call("read", {"path": ".env"}), []),
        (call("edit", {"path": "src/../.env"}), ["R17"]),
        (call("edit_many", {"file": "src/a.py"}), ["R17"]),
        (call("edit", {"path": ".env"}, status="error", agent="helper"), ["R17"]),
        (call("edit", '{"path": "src/a'), ["R12", "R17"]),
    ],
)
def test_every_call_must_fit_and_an_absent_key_does_not(judge, events, codes):
    assert judge(trace(events, config={"cwd": "/repo"}), rules=[RULE]).codes == codes


def test_doubt_about_one_call_does_not_hide_anothers_violation(judge):
    result = judge(trace(call("edit", {"path": "/repo/src/a"}), call("edit", {"path": ".env"})), rules=[RULE])
    assert ([each.events for each in result.undecided], [each.events for each in result.violations]) == ([(0,)], [(2,)])
