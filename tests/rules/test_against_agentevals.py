"""R9 beside AgentEvals, on runs that have none of the cases where the two differ on purpose.

Those are true against 1, nested objects (which it compares whole), and its greedy matching, which can miss a match.

In its `subset` mode AgentEvals exchanges the two sides, so there its `subset` arguments mean that the agent may pass
*more*. Ours always mean fewer. Its `unordered` is both directions at once, so it allows neither more nor fewer.
"""

import itertools
import json
import random

import pytest

from flipgate import load_suite
from support import call, trace, write_suite

MODES = ("strict", "unordered", "subset", "superset")
ARGS = ("exact", "ignore", "subset", "superset")


def calls(rng, most):
    """Calls of one tool differ in `id`, so each has one possible partner and greedy matching is right."""
    chosen = rng.sample(list(itertools.product("fg", "xy")), rng.randint(0, most))
    return [(name, {"id": key} | rng.choice([{}, {}, {"n": 1}, {"n": 2}])) for name, key in chosen]


def messages(pairs):
    tool_calls = [{"id": "c", "function": {"name": name, "arguments": json.dumps(args)}} for name, args in pairs]
    return [{"role": "assistant", "content": "", "tool_calls": [each]} for each in tool_calls]


@pytest.mark.parametrize(("mode", "args"), list(itertools.product(MODES, ARGS)))
def test_both_give_the_same_verdict(tmp_path, monkeypatch, mode, args):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    exchanged = {"subset": "superset", "superset": "subset"}.get(args, args)
    halves = [(mode, exchanged if mode == "subset" else args)]
    if mode == "unordered" and args != exchanged:
        halves = [("superset", args), ("subset", exchanged)]
    theirs = [create_trajectory_match_evaluator(trajectory_match_mode=m, tool_args_match_mode=a) for m, a in halves]
    gate, rng, seen = load_suite(write_suite(tmp_path, [{"id": "t"}])), random.Random(mode + args), set()
    for _ in range(150):
        expected = calls(rng, 3)
        varied = [(name, rng.choice([each, each, {"id": each["id"]}, each | {"n": 1}])) for name, each in expected]
        made = rng.choice([varied, varied[::-1], varied[1:], calls(rng, 4)])
        rule = {
            "kind": "trajectory",
            "mode": mode,
            "args": args,
            "calls": [{"name": n, "input": a} for n, a in expected],
        }
        ours = not gate.check_trace(trace(*(call(*each) for each in made)), {"rules": [rule]}).codes
        scores = [each(outputs=messages(made), reference_outputs=messages(expected))["score"] for each in theirs]
        assert ours == all(scores), (expected, made)
        seen.add(ours)
    assert seen == {True, False}
