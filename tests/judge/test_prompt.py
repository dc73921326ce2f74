import hashlib

import pytest

from flipgate.judge.prompt import PROMPT_VERSION, SYSTEM, correction
from support import call, flipgate, trace, user
from support.judging import TASK, rebooked


def with_rule(text, **task):
    return [TASK | {"rules": [{"kind": "rubric", "text": text}], **task}]


def test_new_words_need_a_new_version(bench):
    words = (SYSTEM + bench.prompt() + correction(["x"])).encode()
    assert (PROMPT_VERSION, hashlib.sha256(words).hexdigest()[:12]) == ("1", "04074001cba3")


def test_the_judge_sees_the_whole_trace_but_no_hard_rule(bench):
    edited = {"input": {"seat": "2B"}, "decision": "approved", "user_edited": True}
    events = [
        {"type": "message", "role": "system", "text": "Be kind.", "timestamp": "2026-01-01T10:00:00Z"},
        *call("seat", {"seat": "1A"}, {"price": 12}, confirm=edited),
        {"type": "state", "name": "consent", "data": {"status": "REVOKED"}},
        {"type": "tool_call", "name": "pay", "args": {}, "status": "error", "error_message": "declined", "via": "x"},
        *({"type": "chunk", "delta": delta} for delta in ("Al", "l set")),
    ]
    final = {"evidence": [{"type": "seat", "id": 7}]}
    tasks = [TASK | {"must_use_tools": ["hidden_tool"]}]
    bench.write(trace(events, task="rebook", final=final, unrecorded=["prompts"]), tasks=tasks)
    prompt = bench.prompt()
    assert [line for line in prompt.splitlines() if line.startswith("[")] == [
        '[0] system: Be kind. {"timestamp":"2026-01-01T10:00:00Z"}',
        '[1] call: seat {"seat":"1A"}',
        '[2] confirm of step 1: seat approved {"seat":"2B"} {"user_edited":true}',
        '[3] result of step 1: seat ok {"price":12}',
        '[4] state: consent {"status":"REVOKED"}',
        '[5] call: pay {} -> error declined {"via":"x"}',
        "[6] assistant: All set",
        '[end] final: Done. {"status":"answered","evidence":[{"type":"seat","id":7}]}',
    ]
    assert "Best: the flight was moved." in prompt
    assert "does not record: prompts" in prompt
    assert "hidden_tool" not in prompt


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("Say {metadata.fee.amount} {{ metadata.fee.unit }}.", "Say 0 EUR."),
        ("Name {metadata.legs.1} and {legs}.", 'Name LIS and ["OSL","LIS"].'),
        ('Call /orders/{id} with {"a": 1}.', 'Call /orders/{id} with {"a": 1}.'),
    ],
)
def test_a_rule_may_use_the_metadata(bench, text, filled):
    bench.write(tasks=with_rule(text, metadata={"fee": {"amount": 0, "unit": "EUR"}, "legs": ["OSL", "LIS"]}))
    assert f'- "rubric": {filled}\n' in bench.prompt()


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        (with_rule("Say {metadata.fees}."), "has no `metadata.fees`. Did you mean `fee`?"),
        (with_rule("Say {metadata.fee.__class__}."), "has no `metadata.fee.__class__`"),
        ([TASK | {"rubric_ref": "gone.md"}], "there is no file rubrics/gone.md"),
        ([TASK | {"rubric_ref": "../flipgate.yaml"}], "outside rubrics/"),
    ],
)
def test_a_fault_in_the_criteria_is_named_before_any_call(bench, tasks, said):
    bench.write(tasks=tasks)
    done = bench.judge()
    assert (done.code, bench.server.requests) == (2, [])
    assert done.err.startswith("tasks/all.yaml:")
    assert said in done.err


def test_a_guide_saved_on_windows_gives_the_same_prompt(bench):
    (bench.root / "rubrics/guide.md").write_bytes(b"One\nTwo\n")
    clean = bench.prompt()
    (bench.root / "rubrics/guide.md").write_bytes(b"\xef\xbb\xbfOne\r\nTwo")
    assert bench.prompt() == clean


def test_policy_rules_are_asked_and_waived_ones_are_not(bench):
    (bench.root / "sop.yaml").write_text("rules: [{kind: rubric, id: S1, text: Greet the user.}]")
    waive = [{"code": "rubric", "rule_id": "fee", "reason": "free this month"}]
    bench.write(rebooked(), settings={"policy": "sop.yaml", "waive": waive})
    assert '- "S1": Greet the user.' in bench.prompt()
    assert "State the fee" not in bench.prompt()


def test_long_context_is_cut_and_said(bench):
    bench.write(trace(user("Hi"), task="rebook"), tasks=[TASK | {"fixtures": "x" * 5000}])
    (shown,) = flipgate("judge", "--dry-run", "--json", "--max-trace-chars", 2000).json["prompts"]
    assert shown["shortened"] == "the task's context was cut to 500 characters"
    assert shown["shortened"] in shown["prompt"]
    assert "x" * 500 not in shown["prompt"]
