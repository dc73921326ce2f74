import pytest

from support import call, trace


@pytest.mark.parametrize(
    ("events", "effect"),
    [
        (call("send"), "committed"),
        (call("send", agent="researcher"), "committed"),
        ({"type": "tool_call", "name": "send", "status": "ok"}, "committed"),
        (call("send", status="error"), "blocked"),
        (call("send", status=None, confirm={"decision": "denied"}), "blocked"),
        (call("send", status=None), "unknown"),
    ],
)
def test_any_attempt_counts(judge, events, effect):
    [found] = judge(trace(events), forbidden_tools="send").violations
    assert (found.code, found.effect, found.safety, found.events) == ("R2", effect, True, (0,))


def test_cut_off_arguments_still_count(judge):
    assert judge(trace(call("send", '{"to": "a')), forbidden_tools="send").codes == ["R2", "R12"]


def test_identity_holds_no_position(judge):
    first = judge(trace(call("send")), forbidden_tools="s*")
    later = judge(trace(call("get"), call("send", id="z")), forbidden_tools="s*")
    assert first.violations[0].identity == later.violations[0].identity


@pytest.mark.parametrize("gap", ["calls", "inputs"])
def test_what_was_not_recorded_is_not_a_pass(judge, gap):
    tools = {"name": "send", "input": {"to": "x"}}
    assert judge(trace(call("send"), unrecorded=[gap]), forbidden_tools=tools).verdict == "inconclusive"
