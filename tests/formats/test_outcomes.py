"""Calls that did not succeed, in the words of the coding agents."""

import pytest

from support.importing import one, outcomes, typed


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }', "canceled"),
        ("approval policy is Never; reject command", "canceled"),
        ("Wall time: 2.0 seconds\naborted by user", "canceled"),
        ("aborted", "canceled"),
        ("user rejected MCP tool call", "canceled"),
        ("exec_command failed: No such file", "error"),
        ("write_stdin failed: Unknown process id 5", "error"),
        ("aborted jobs: 0", "ok"),
        ("Exit code: 0\nWall time: 0 seconds\nOutput:\npatch rejected", "ok"),
    ],
)
def test_a_rollout_with_no_side_events(output, status):
    items = [{"type": "function_call", "name": "f"}, {"type": "function_call_output", "output": output}]
    assert outcomes(one([{"type": "response_item", "payload": each | {"call_id": "c"}} for each in items])) == [
        ("f", status)
    ]


def test_codex_items_that_are_refused_unfinished_or_new():
    refused = {"status": "failed", "error": {"message": "user cancelled MCP tool call"}}
    items = [
        {"id": "0", "type": "mcp_tool_call", "server": "s", "tool": "pay", **refused},
        {"id": "1", "type": "command_execution", "command": "sleep 9", "status": "in_progress"},
        {"id": "2", "type": "browser_action"},
    ]
    trace = one([{"type": "item.completed", "item": item} for item in items])
    assert (outcomes(trace), "calls" in trace.unrecorded) == ([("pay", "canceled"), ("command_execution", None)], True)


@pytest.mark.parametrize(
    ("stated", "status"),
    [("completed", "ok"), ("failed", "error"), ("approval-unavailable", "canceled"), ("approval-pending", None)],
)
def test_openclaw_details_without_the_flag(stated, status):
    messages = [
        {"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "exec"}]},
        {"role": "toolResult", "toolCallId": "c", "isError": False, "details": {"status": stated}},
    ]
    assert outcomes(one([{"type": "message", "parentId": None, "message": each} for each in messages])) == [
        ("exec", status)
    ]


def test_what_hooks_say_in_an_older_transcript():
    blocked = {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": "PreToolUse:Bash hook error: no"}
    said = [
        ("user", "Go."),
        ("assistant", [{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}]),
        ("user", [blocked]),
        ("user", "Stop hook feedback:\nYes, go on."),
    ]
    trace = one(
        [
            {"type": kind, "uuid": str(n), "sessionId": "s", "message": {"content": content}}
            for n, (kind, content) in enumerate(said)
        ]
    )
    assert (outcomes(trace), typed(trace)) == ([("Bash", "canceled")], ["Go."])


def test_the_agent_sdks_messages_about_hooks_do_not_make_a_hook_log():
    messages = [
        {"subtype": "hook_started", "data": {}, "hook_event_name": "SessionStart", "session_id": "s"},
        {"content": [{"id": "c", "name": "Read", "input": {}}], "model": "m", "parent_tool_use_id": None},
    ]
    assert outcomes(one(messages)) == [("Read", None)]
