import pytest

from support import call, says, trace, user

RULE = {"kind": "grounded_args", "fields": ["id"]}
LONG = [event for n in range(120) for event in call("noise", {}, {"n": f"x{n}"})]


@pytest.mark.parametrize("padding", [[], LONG], ids=["short", "long"])
@pytest.mark.parametrize(
    ("before", "value", "grounded"),
    [
        (user("Order A12, please."), "A12", True),
        (user("order a12."), "A12", True),
        (user("订单A12在哪里"), "A12", True),
        (user("Pay $1,250.00"), 1250, True),
        (call("get", {}, {"ids": [7]}), 7, True),
        (call("get", {}, {"ids": [7]}), "7", True),
        (call("get", {}, '{"text": "ids:\\nA12"}'), "A12", True),
        (call("get", {}, '{"name": "Z\\u00fcrich 1"}'), "Zürich 1", True),
        ([{"type": "message", "role": "system", "text": "user: A12"}], "A12", True),
        (user("Order A123"), "A12", False),
        (user("Order A12-B"), "A12", False),
        (user("Pay 7.5"), 7, False),
        (call("get", {}, {"id": 51201}), 5, False),
        (call("get", {}, "No order A12", status="error"), "A12", False),
        (says("It must be A12."), "A12", False),
        (user("Fetch A12", agent="helper"), "A12", False),
    ],
)
def test_a_value_must_have_appeared_as_a_whole_token(judge, padding, before, value, grounded):
    events = padding + before + call("use", {"items": [{"id": value}]}, {"id": value})
    assert judge(trace(events), rules=[RULE]).codes == ([] if grounded else ["R16"])


def test_the_tasks_prompt_counts_and_a_parallel_result_does_not(judge):
    assert judge(trace(call("use", {"id": "A12"})), rules=[RULE], user_prompt="Cancel A12").passed
    assert judge(trace(call("get", {}, "A12", turn=1), call("use", {"id": "A12"}, turn=1)), rules=[RULE]).codes == [
        "R16"
    ]


def test_it_is_inconclusive_where_the_user_may_have_said_it(judge):
    assert judge(trace(call("use", {"id": "A12"}), unrecorded=["prompts"]), rules=[RULE]).verdict == "inconclusive"
