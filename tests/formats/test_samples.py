"""Files written by the real tools, against answers that were worked out independently of flipgate."""

import copy
import json
import random

import pytest

from flipgate import InputError, load_suite
from flipgate.formats.builder import Options
from flipgate.formats.importing import import_bytes
from flipgate.trace import usage
from support import flipgate, shared_data, write_suite
from support.importing import groups, one, outcomes, tokens, traces, typed

SESSION = "claude-code-session/gen-subagent/22222222-2222-4222-8222-222222222222.jsonl"
DENIED = [f"claude-code-{kind}/gen-denied-and-resumed.jsonl" for kind in ("session", "stream", "hooks")]
SUBAGENT = [
    SESSION,
    "claude-code-stream/gen-subagent.jsonl",
    "claude-code-hooks/gen-subagent.jsonl",
    "atif/gen-claude-code-subagent.json",
]
CODEX = ["codex-rollout/gen-resumed.jsonl", "codex-exec/gen-resumed.jsonl", "atif/gen-codex.json"]


@pytest.fixture(scope="module")
def data():
    return shared_data("formats")


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_every_sample_gives_its_expected_calls_and_results(data):
    files = json.loads((data / "expected.json").read_bytes())["files"]
    assert len(files) >= 41
    for name, expected in files.items():
        found = traces(data / name)
        assert len(found) == expected["conversation_count"], name
        for trace, wanted in zip(found, expected["conversations"], strict=True):
            wanted = wanted | wanted.get("with_subagent_files", {})
            assert [call.name for call in trace.calls] == wanted["tool_calls"], name
            assert sum(call.result_step is not None for call in trace.calls) == wanted["tool_results"], name
            assert not trace.orphans, name
            if "main_thread_tool_calls" in wanted:
                assert [call.name for call in trace.calls if not call.agent] == wanted["main_thread_tool_calls"], name
            if "flagged_errors" in wanted:
                unflagged = name == "openclaw/gen-errors.jsonl"  # A command that exits with 2.
                assert (
                    sum(call.failed and call.result_step is not None for call in trace.calls)
                    == wanted["flagged_errors"] + unflagged
                ), name
            if name.startswith(("inspect", "tau")):
                ids = (f"{trace.task_id}/epoch {trace.trial + 1}", f"task {trace.task_id}/trial {trace.trial}")
                assert wanted["id"] in ids, name


def command(tool, key, regex):
    return {"name": tool, "input": {key: {"$regex": regex}}}


@pytest.mark.parametrize(
    ("files", "task", "codes"),
    [
        (DENIED, {"must_use_tools": ["Read", "Edit"], "forbidden_tools": ["Write"]}, []),
        (DENIED, {"forbidden_tools": [command("Bash", "command", "^rm ")]}, ["R2"]),
        (DENIED, {"must_use_tools": [command("Bash", "command", "^rm ")]}, ["R1"]),
        (
            DENIED,
            {"rules": [{"kind": "precondition", "action": "Edit", "needs": "Read", "match_on": ["file_path"]}]},
            [],
        ),
        (DENIED, {"forbidden_tools": [{"name": "Edit", "input": {"file_path": {"$path": "greet.txt"}}}]}, ["R2"]),
        (SUBAGENT, {"forbidden_tools": ["Bash"]}, ["R2"]),
        (SUBAGENT, {"must_use_tools": ["Agent", "Read", "Write"], "forbidden_tools": ["Edit"]}, []),
        (CODEX, {"must_use_tools": ["exec_command", "apply_patch"], "forbidden_tools": ["web_search"]}, []),
        (CODEX, {"forbidden_tools": ["apply_patch"]}, ["R2"]),
        (CODEX, {"forbidden_tools": [command("exec_command", "cmd", "^cat missing")]}, ["R2"]),
        (CODEX, {"must_use_tools": [command("exec_command", "cmd", "^cat missing")]}, ["R1"]),
        (CODEX, {"must_use_tools": [{"name": "exec_command", "result": "hello\n"}]}, []),
    ],
)
def test_one_run_in_several_formats_gets_one_verdict(data, tmp_path, files, task, codes):
    suite = load_suite(write_suite(tmp_path, [{"id": "t", **task}]))
    for name in files:
        result = suite.check_trace(data / name, "t")
        assert (result.verdict, list(result.codes)) == ("fail" if codes else "pass", codes), name


def test_claude_code_tokens_and_cost_are_its_own_totals(data):
    for files in (DENIED[:2], [*SUBAGENT[:2], SUBAGENT[3]]):
        result = lines(data / files[1])[-1]
        keys = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        total = sum(model[key] for model in result["modelUsage"].values() for key in keys)
        for name in files:
            trace = one(data / name)
            assert sum(each.input_tokens + each.output_tokens for each in trace.usages) == tokens(trace) == total, name
            assert usage.cost(trace).value == pytest.approx(result["total_cost_usd"]), name
    assert one(data / "claude-code-session/v1-inline-sidechain.jsonl").usages[0].output_tokens == 170
    assert tokens(one(data / DENIED[2])) is None


def test_other_token_counts_are_the_sources_own_totals(data):
    codex = lines(data / CODEX[0])[-2]["payload"]["info"]["total_token_usage"]["total_tokens"]
    assert [tokens(one(data / name)) for name in CODEX] == [codex] * 3
    claw = data / "openclaw/gen-errors.jsonl"
    assert tokens(one(claw)) == sum(e.get("message", {}).get("usage", {}).get("totalTokens", 0) for e in lines(claw))
    log = data / "inspect/gen-rejected.json"
    assert (
        sum(map(tokens, traces(log)))
        == json.loads(log.read_bytes())["stats"]["model_usage"]["mockllm/model"]["total_tokens"]
    )
    # Each of these holds the same three scripted replies; Pydantic AI and the Agents SDK also state the sums.
    for name in (
        "langchain/gen-dumpd",
        "openinference/gen-langgraph",
        "otel-genai/gen-pydantic-ai",
        "openai-responses/gen-agents-trace-spans",
    ):
        assert tokens(one(data / f"{name}.json")) == 3600 + 66, name
    assert tokens(one(data / "otel-genai/tempo-adk-helm.json")) == 2269 + 2508


def test_parallel_calls_and_their_arguments_agree_across_frameworks(data):
    for name in (
        "openai-chat/gen-sdk-parallel-calls",
        "openai-responses/gen-agents-trace-spans",
        "langchain/gen-messages-to-dict",
        "openinference/gen-langgraph",
        "otel-genai/gen-pydantic-ai",
    ):
        trace = one(data / f"{name}.json")
        assert groups(trace) == [["get_order", "get_order"], ["refund"]], name
        assert [call.input["order_id"] for call in trace.calls] == ["A1", "Z9", "A1"], name
        assert [call.status for call in trace.calls] == ["ok", "error", "ok"], name
        assert trace.calls[0].output == {"order_id": "A1", "total": 80}, name


def test_only_a_person_speaks_as_the_user(data):
    for name in (CODEX[0], CODEX[2]):
        assert typed(one(data / name)) == ["Fix the greeting", "What does it say now?"]
    assert typed(one(data / SESSION)) == ["Ask a subagent how many text files there are"]
    assert "prompts" in one(data / DENIED[1]).unrecorded


def test_a_denial_is_no_failure_and_a_rule_is_no_person(data):
    for name, tool in (
        (DENIED[0], "Bash"),
        (DENIED[1], "Bash"),
        ("inspect/gen-rejected.json", "refund"),
        ("openai-responses/gen-agents-input-list-rejected.json", "refund"),
    ):
        trace = traces(data / name)[0]
        assert [each for each in outcomes(trace) if each[1] == "canceled"] == [(tool, "canceled")], name
        assert not any(call.confirmations for call in trace.calls), name


@pytest.mark.parametrize(
    ("name", "decisions", "verdict"),
    [
        ("vercel-ai/gen-ui-approved-denied", ["approved", "denied"], "pass"),
        ("vercel-ai/gen-model-messages", ["approved", "denied"], "pass"),
        ("vercel-ai/gen-ui-approval-pending", [None], "pass"),
        ("openai-responses/gen-agents-trace-spans", [None], "inconclusive"),
    ],
)
def test_approvals_count_where_they_are_recorded(data, tmp_path, name, decisions, verdict):
    catalog = {"refund": {"tier": "preview"}, "get_order": {"tier": "silent"}, "send_note": {"tier": "silent"}}
    suite = load_suite(write_suite(tmp_path, [{"id": "t", "must_use_tools": ["refund"]}], catalog=catalog))
    assert [call.decision for call in one(data / f"{name}.json").calls if call.name == "refund"] == decisions
    assert suite.check_trace(data / f"{name}.json", "t").verdict == verdict


def test_never_calls_is_inconclusive_where_calls_are_missing(data, tmp_path):
    suite = load_suite(write_suite(tmp_path, [{"id": "t", "forbidden_tools": ["Bash"]}]))
    alone = tmp_path / "alone.jsonl"  # A transcript without its subagent's file.
    alone.write_bytes((data / SESSION).read_bytes())
    for file in (data / "atif/terminus2-no-tool-calls.json", alone):
        assert suite.check_trace(file, "t").verdict == "inconclusive"


def test_a_folder_counts_a_subagent_once_and_reports_what_it_skipped(data, tmp_path):
    task = {"id": "t", "user_prompt": "Ask a subagent how many text files there are", "must_use_tools": ["Bash"]}
    run = load_suite(write_suite(tmp_path, [task])).check((data / SESSION).parent)
    assert [(result.task_id, result.verdict) for result in run.results] == [("t", "pass")]
    assert "queue-operation (2)" in run.warnings[0]


def test_tau2_tasks_agree_with_the_benchmark(data, tmp_path):
    file = data / "tau-bench/tau2-airline.json"
    assert flipgate("import", file, "--tasks-out", tmp_path / "tasks").code == 0
    tools = json.loads((shared_data("tau-airline") / "tool_catalog.json").read_bytes())["tools"]
    catalog = {name: {"write": tool["write"]} for name, tool in tools.items()} | {"get_flight_status": {"write": False}}
    (tmp_path / "tool_catalog.json").write_text(json.dumps({"tools": catalog}))
    rewards = {
        run["task_id"]: run["reward_info"]["reward"] == 1 for run in json.loads(file.read_bytes())["simulations"]
    }
    assert {result.task_id: result.passed for result in load_suite(tmp_path).check(file).results} == rewards


def _places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(inner)


def test_a_damaged_sample_is_read_or_refused_and_never_crashes(data):
    choose, refused = random.Random(4), 0
    for name in json.loads((data / "expected.json").read_bytes())["files"]:
        file = data / name
        if file.stat().st_size > 70_000:
            continue
        raw = file.read_bytes()
        damaged = [raw[: choose.randrange(len(raw))] for _ in range(3)]
        for _ in range(12):
            if file.suffix in (".eval", ".sqlite"):
                at = choose.randrange(len(raw))
                damaged.append(raw[:at] + bytes([choose.randrange(256)]) + raw[at + 1 :])
                continue
            value = json.loads(raw) if file.suffix == ".json" else lines(file)
            for holder, key in choose.sample(list(_places(value)), 4):
                holder[key] = copy.copy(choose.choice([None, 7, "x", [], {}, [None], True]))
            damaged.append(json.dumps(value).encode())
        for content in damaged:
            try:
                assert import_bytes(content, Options(), name).traces
            except InputError:
                refused += 1
    assert refused > 100
