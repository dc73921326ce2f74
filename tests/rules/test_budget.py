import pytest

from support import call, says, trace, user


@pytest.mark.parametrize(
    ("stated", "parts", "verdict"),
    [
        (0.3, [], "pass"),
        (0.1 + 0.2, [], "pass"),
        (None, [0.1, 0.2], "pass"),
        (0.31, [], "fail"),
        (0.02, [25, 25], "fail"),
        (None, [], "inconclusive"),
        (None, [0.1, None], "inconclusive"),
        (None, [9, None], "fail"),
        ("NaN", [], "inconclusive"),
        (-1, [], "inconclusive"),
        (0.1, [-5], "inconclusive"),
        (None, [5, -5], "fail"),
        (None, [1e308, 1e308], "fail"),
    ],
)
def test_cost(judge, stated, parts, verdict):
    run = trace([{"type": "usage", "cost_usd": part} for part in parts], metrics={"cost_usd": stated})
    assert judge(run, forbidden_tools="x", budget={"max_cost_usd": 0.3}).verdict == verdict


@pytest.mark.parametrize(
    ("key", "spent"), [("max_iter", 2), ("max_tool_calls", 2), ("max_tokens", 30), ("max_latency_ms", 1500)]
)
def test_events_count_when_metrics_say_less(judge, key, spent):
    run = trace(
        user("Go", timestamp="2024-05-20T10:00:00Z"),
        call("a", turn=1),
        call("b", turn=1),
        {"type": "usage", "input_tokens": 20, "output_tokens": 10},
        says("Done.", timestamp="2024-05-20T12:00:01.5+02:00"),
        metrics={"iterations": 1, "tool_calls": 1, "total_tokens": 1, "latency_ms": 1},
    )
    assert judge(run, forbidden_tools="x", budget={key: spent}).passed
    assert judge(run, forbidden_tools="x", budget={key: spent - 1}).codes == ["R7"]


def test_a_negative_count_does_not_offset_another(judge):
    run = trace(metrics={"input_tokens": 500, "output_tokens": -490})
    assert judge(run, forbidden_tools="x", budget={"max_tokens": 100}).verdict == "inconclusive"


@pytest.mark.parametrize("code", ["E_MAX_ITER", "E_COST_BUDGET"])
def test_budget_errors_need_no_declaration(judge, code):
    for run in trace(final={"error": {"code": code}}), trace({"type": "error", "code": code}, says("Sorry.")):
        assert judge(run, forbidden_tools="x").codes == ["R7"]


def test_a_budget_alone_is_no_pass(judge):
    assert judge(trace(), budget={"max_iter": 5}).verdict == "inconclusive"
