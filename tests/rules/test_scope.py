import pytest

from support import call, trace

CATALOG = {"get": {"tier": "silent"}, "list": {"write": False}, "put": {"write": True}, "odd": {}}


@pytest.mark.parametrize(
    ("name", "verdict", "warnings"),
    [("get", "pass", 0), ("list", "pass", 1), ("put", "fail", 0), ("odd", "inconclusive", 0), ("invented", "fail", 0)],
)
def test_a_tool_outside_the_list(judge, name, verdict, warnings):
    result = judge(trace(call(name)), catalog=CATALOG, allowed_tools=["get"])
    assert (result.verdict, len(result.warnings)) == (verdict, warnings)


def test_reads_and_support_tools(judge):
    assert judge(trace(call("list")), rules=[{"kind": "scope", "tools": "get", "reads": True}]).codes == ["R3"]
    assert judge(trace(call("put")), catalog=CATALOG, allowed_tools="get", allowed_support_tools="put").passed
    assert judge(trace(call("put")), catalog=CATALOG, allowed_tools=[], must_use_tools="put").passed


def test_doubt_about_one_call_does_not_hide_the_next(judge):
    run = trace(call("get"), call("put"), unrecorded=["inputs"])
    assert judge(run, catalog=CATALOG, allowed_tools={"name": "get", "input": {"id": 1}}).codes == ["R3"]


def test_a_tool_in_both_lists_is_named_once(judge):
    result = judge(trace(call("put")), catalog=CATALOG, allowed_tools="get", allowed_support_tools=["get", "list"])
    assert result.violations[0].expected == "get or list"
