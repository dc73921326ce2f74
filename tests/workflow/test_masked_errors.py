"""An error may quote a value from a trace. What the suite hides stays hidden in it, whoever read the trace."""

import json

import pytest

from support import flipgate, trace, write_suite, write_traces
from support.scale import split_finely

SECRET = "ACME123456"


@pytest.mark.parametrize(
    "words",
    [
        "check run.jsonl --jobs 1",
        "check run.jsonl --jobs 2",
        "import run.jsonl -o out.jsonl",
        "import chat.json -o out.jsonl",
    ],
)
def test_a_quoted_value_is_masked(tmp_path, monkeypatch, words):
    monkeypatch.chdir(write_suite(tmp_path, [{"id": "t"}], settings={"redact": {"patterns": [r"ACME\d+"]}}))
    split_finely(monkeypatch)
    write_traces(tmp_path / "run.jsonl", [*(trace(trial=n) for n in range(90)), trace({"type": SECRET}, trial=90)])
    (tmp_path / "chat.json").write_text(
        json.dumps([{"role": "user", "content": "?"}, {"role": SECRET, "content": "!"}])
    )
    done = flipgate(*words.split())
    assert done.code == 2
    assert SECRET not in done.err
    assert "[REDACTED:" in done.err
