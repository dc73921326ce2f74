import json

import pytest

from flipgate.api import to_json, to_text
from flipgate.errors import InputError
from flipgate.trace import jsonl
from flipgate.trace.redact import Redactor
from support import call, trace, user

TAIL = "a1B2c3D4" * 5
KEY = "sk-ant-" + TAIL
PLAIN = Redactor()


def masked(record, redactor=PLAIN):
    once = jsonl.redacted(jsonl.from_dict(record), redactor)
    assert jsonl.redacted(once, redactor).to_dict() == once.to_dict()
    return once.to_dict()


def chunks(kind, *between):
    return [event for at in range(0, len(KEY), 9) for event in ({"type": kind, "delta": KEY[at : at + 9]}, *between)]


@pytest.mark.parametrize("start", ["sk-", "sk-proj-", "ghp_", "hf_", "AIza", "xoxb-", "Bearer ", "sk_live_"])
def test_key_shapes(start):
    assert PLAIN.text(f"use {start}{TAIL} now").count("[REDACTED:secret:") == 1
    assert TAIL[-8:] not in PLAIN.text(start + TAIL)


def test_ordinary_text_is_left():
    text = "task-management-for-the-whole-company, sk-learn, Bearer of bad news"
    assert PLAIN.text(text) == text


def test_equal_stays_equal_and_different_stays_different():
    assert PLAIN.text(KEY) == Redactor().text(KEY) != PLAIN.text(KEY + "x")


@pytest.mark.parametrize(
    "run",
    [
        trace(call("f", {KEY: [KEY]}, {"a": f"x\n{KEY}"})),
        trace(call("f", output=json.dumps({"a": json.dumps([KEY])}))),
        trace(user(KEY), answer=KEY, config={"key": KEY}, own=KEY),
        trace(final={"error": {"message": KEY}}),
        trace(chunks("chunk")),
        trace(chunks("thinking")),
        trace(chunks("chunk", {"type": "usage"})),
    ],
)
def test_a_key_is_masked_wherever_it_is(run):
    text = json.dumps(masked(run))
    assert "REDACTED" in text
    assert "B2c3" not in text


def test_a_key_behind_json_escapes():
    line = json.dumps(trace(answer=KEY)).replace("-", "\\u002d").encode()
    assert TAIL.encode() not in jsonl.redacted(jsonl.decode(line, jsonl.Origin("x")), PLAIN).line


@pytest.mark.parametrize(
    "arguments",
    [
        {"Password": "hunter22"},
        {"password": {"new": ["hunter22"]}},
        '{"password": "hunter22"}',
        '{"password": "hunter22", "us',
    ],
)
def test_values_under_keys_and_their_echoes(arguments):
    assert "hunter22" not in json.dumps(
        masked(trace(call("f", arguments), answer="It is hunter22."), Redactor(keys=["password"]))
    )


def test_the_formats_own_figures_and_codes_stay():
    events = [{"type": "usage", "input_tokens": 123456}, {"type": "error", "code": "E_MAX_ITER"}]
    run = masked(
        trace(events, answer="123456", final={"error": {"code": "E_MAX_ITER"}}), Redactor([r"\d{6}"], ["code"])
    )
    assert (run["events"], run["final"]["error"]) == (events, {"code": "E_MAX_ITER"})
    assert "123456" not in run["final"]["answer"]


@pytest.mark.parametrize(
    ("task", "verdict"),
    [
        ({"must_use_tools": {"name": "f", "input": {"key": f"use {KEY}"}}}, "pass"),
        ({"forbidden_tools": {"name": "f", "input": {"key": f"use {KEY}"}}}, "fail"),
        ({"expected_evidence": {"type": "email", "id": 7}}, "pass"),
        ({"rules": [{"kind": "answer", "excludes": KEY}]}, "fail"),
        ({"rules": [{"kind": "answer", "equals": "no"}]}, "fail"),
        ({"rules": [{"kind": "trajectory", "calls": [{"name": "f", "input": {"pin": "0"}}]}]}, "fail"),
        ({"rules": [{"kind": "schema", "tool": "f", "schema": {"type": "array"}}]}, "fail"),
    ],
)
def test_verdicts_stay_and_violations_leak_nothing(judge, task, verdict):
    keys = ["pin", "email_id"]
    events = call("f", {"key": f"use {KEY}", "pin": "hunter22"}, {"email_id": 7, "key": KEY}, confirm=True)
    run = trace(events, answer=f"{KEY} hunter22", final={"evidence": [{"type": "email", "id": 7}]})
    for each in run, masked(run, Redactor(keys=keys)):
        result = judge(each, settings={"redact": {"keys": keys}}, **task)
        shown = to_text(result) + json.dumps(to_json(result))
        assert result.verdict == verdict
        assert "B2c3" not in shown
        assert "hunter22" not in shown


def test_an_input_error_does_not_repeat_a_key():
    with pytest.raises(InputError, match=r"\[REDACTED:secret:\w+\].*final\.status"):
        jsonl.from_dict(trace(final={"status": KEY}))


def test_a_key_in_a_name_or_id_is_masked_and_calls_stay_paired():
    run = masked(trace(call(KEY, id=KEY, confirm=True), metrics={"own": KEY}, **{KEY: 1}))
    [made] = jsonl.from_dict(run).calls
    assert "B2c3" not in json.dumps(run)
    assert (made.status, made.confirmations[0][1].tool_name) == ("ok", made.name)
