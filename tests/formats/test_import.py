import json

from support import flipgate

KEY = "sk-proj-" + "a1B2" * 8
CHAT = [
    {"role": "user", "content": "Read the config."},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "read", "arguments": '{"path": "a"}'}},
            {"id": "b", "type": "function", "function": {"name": "read", "arguments": '{"path": '}},
        ],
    },
    {"role": "tool", "tool_call_id": "b", "content": "Error: bad arguments"},
    {"role": "tool", "tool_call_id": "a", "content": f"key={KEY}"},
    {"role": "assistant", "content": "Done.", "tool_calls": None},
]


def test_a_chat_becomes_a_trace_with_its_secret_replaced(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CHAT))
    assert flipgate("import", tmp_path / "config.json", "-o", tmp_path / "out.jsonl").code == 0
    text = (tmp_path / "out.jsonl").read_text()
    trace = json.loads(text)
    uses = [event for event in trace["events"] if event["type"] == "tool_use"]
    assert trace["task_id"] == "config"
    assert [use["input"] for use in uses] == [{"path": "a"}, '{"path": ']
    assert uses[0]["turn"] == uses[1]["turn"]
    assert [event["status"] for event in trace["events"] if event["type"] == "tool_result"] == ["error", "ok"]
    assert KEY not in text


def test_an_unknown_shape_is_an_error_that_lists_the_formats(tmp_path):
    (tmp_path / "other.json").write_text('{"steps": []}')
    done = flipgate("import", tmp_path / "other.json", "-o", tmp_path / "out.jsonl")
    assert done.code == 2
    assert "openai-chat" in done.err
    assert not (tmp_path / "out.jsonl").exists()


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(CHAT))
    assert flipgate("import", tmp_path / "chat.json", "-o", tmp_path / "chat.json").code == 2
    assert json.loads((tmp_path / "chat.json").read_text()) == CHAT
