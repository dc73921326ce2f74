import pytest

from support import call, trace

CITED = {"evidence": {"doc": {"cited_as": r"\[(\w+)\]"}}}


@pytest.mark.parametrize(
    ("events", "task"),
    [
        (call("get"), {"rules": [{"kind": "answer", "excludes": "sorry"}]}),
        (call("get"), {"rules": [{"kind": "leak", "secrets": True}]}),
        (call("get"), {"rules": [{"kind": "schema", "target": "answer", "schema": {}}]}),
        (call("get"), {"no_hit_expected": True}),
        (call("get"), {"must_use_tools": "get", "settings": CITED}),
        ([], {"forbidden_tools": "send"}),
    ],
)
def test_a_rule_that_reads_the_answer_cannot_decide_without_it(judge, events, task):
    assert judge(trace(events, answer=None, unrecorded=["answers"]), **task).verdict == "inconclusive"
