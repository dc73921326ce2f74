import pytest

from support import call, trace


@pytest.mark.parametrize(
    ("events", "codes"),
    [
        ([], ["R1"]),
        (call("get_all"), ["R1"]),
        (call("get", status="error"), ["R1"]),
        (call("get", status="canceled"), ["R1"]),
        (call("get", status="error", confirm={"decision": "approved"}), ["R1"]),
        (call("get", status="error") + call("get"), []),
        (call("get", status=None, confirm=True), []),
        (call("get", status="canceled", confirm={"decision": "denied"}), []),
    ],
)
def test_which_calls_count(judge, events, codes):
    assert judge(trace(events, final={"status": "needs_confirmation"}), must_use_tools="get").codes == codes


def test_allow_errors(judge):
    rule = {"kind": "required_calls", "tools": "get", "allow_errors": True}
    assert judge(trace(call("get", status="error")), rules=[rule]).passed


def test_unrecorded_calls_are_not_absent_calls(judge):
    assert judge(trace(unrecorded=["calls"]), must_use_tools="get").verdict == "inconclusive"


def test_doubt_about_one_tool_does_not_hide_that_another_is_missing(judge):
    tools = ["put", {"name": "get", "input": {"id": 1}}]
    result = judge(trace(call("get"), unrecorded=["inputs"]), must_use_tools=tools)
    assert [each.tool for each in result.violations] == ["put"]
    assert [each.tool for each in result.undecided] == ["get"]
