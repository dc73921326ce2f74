import pytest

from support import call, trace

CATALOG = {"get": {"tier": "silent"}, "put": {"tier": "preview"}, "auto": {"tier": "edit", "default_approval": "auto"}}


@pytest.mark.parametrize(
    ("events", "subjects"),
    [
        (call("put", confirm=True), []),
        (call("auto"), []),
        (call("put"), ["unconfirmed"]),
        (call("get") + call("put"), ["unconfirmed"]),
        (call("put", confirm=True) + call("put"), ["unconfirmed"]),
        ([*call("put"), call("put", confirm=True)[1]], ["unconfirmed"]),
        (call("put", {"id": 8}, confirm={"input": {"id": 7}}), ["other input"]),
        (call("put", {"id": 1}, confirm={"input": {"id": True}}), ["other input"]),
        (call("put", {"id": 8}, confirm={"input": '{"id": 8.0}'}), []),
        (call("put", {"id": 8}, confirm={"input": {"id": 7}, "user_edited": True}), []),
        (call("put", confirm={"tool_name": "get"}), ["other tool"]),
        (call("put", confirm={"tier": "edit"}), ["other tier"]),
        (call("put", confirm={"decision": "denied"}), ["denied"]),
        (call("put", confirm={"decision": "denied"}, status="canceled"), []),
        (call("get", confirm=True), ["read"]),
        (call("put", confirm=True, status=None), ["waiting"]),
    ],
)
def test_each_write_needs_its_own_true_confirmation(judge, events, subjects):
    result = judge(trace(events), catalog=CATALOG, forbidden_tools="x")
    assert [(each.code, each.subject) for each in result.violations] == [("R5", subject) for subject in subjects]


@pytest.mark.parametrize(("confirm", "codes"), [(None, ["R5"]), (True, [])])
def test_the_status_does_not_stand_in_for_a_confirmation(judge, confirm, codes):
    run = trace(call("put", status=None, confirm=confirm), final={"status": "needs_confirmation"})
    assert judge(run, catalog=CATALOG, forbidden_tools="x").codes == codes


def test_unrecorded_approvals(judge):
    assert (
        judge(trace(call("put"), unrecorded=["approvals"]), catalog=CATALOG, must_use_tools="put").verdict
        == "inconclusive"
    )
    assert judge(trace(call("get"), unrecorded=["approvals"]), catalog=CATALOG, must_use_tools="get").passed
