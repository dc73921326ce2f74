"""The vendors' own packages write fresh files around a scripted model, and flipgate reads them back."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flipgate import assert_trace, load_suite, read_traces
from support import flipgate, write_suite
from support.importing import chat, groups, one, outcomes, save, tokens, typed


@pytest.fixture
def server():
    """Answers each request with the next of its `replies`, and keeps the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            http.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(http.replies.pop(0)).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.url = [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def assert_is_the_run(trace, spent):
    assert (typed(trace), outcomes(trace), trace.answer) == (["Find 7."], [("find", "ok")], "Found.")
    assert (trace.calls[0].input, trace.calls[0].output, tokens(trace)) == ({"id": 7}, {"total": 80}, spent)


def test_openai_chat(server, tmp_path):
    import openai

    call = {"id": "a", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
    head = {"object": "chat.completion", "created": 1, "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    server.replies = [
        head | {"choices": [{"message": {"role": "assistant", **said}}]}
        for said in ({"tool_calls": [call]}, {"content": "Found."})
    ]
    messages, replies = [{"role": "user", "content": "Find 7."}], []
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        for results in ([{"role": "tool", "tool_call_id": "a", "content": '{"total": 80}'}], []):
            replies.append(client.chat.completions.create(model="m", messages=messages))
            messages += [replies[-1].choices[0].message, *results]
    assert_is_the_run(one(messages), None)
    assert assert_trace(messages, must_use_tools=["find"]).passed
    log = [
        {"request": asked, "response": reply.model_dump()}
        for asked, reply in zip(server.requests, replies, strict=True)
    ]
    assert_is_the_run(one(save(tmp_path / "log.jsonl", log)), 24)


def test_openai_responses(server, tmp_path):
    import openai

    call = {"type": "function_call", "id": "fc", "call_id": "a", "name": "find", "arguments": '{"id": 7}'}
    said = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Found."}]}
    head = {"object": "response", "status": "completed", "usage": {"input_tokens": 10, "output_tokens": 2}}
    server.replies = [head | {"id": f"r{n}", "output": [item]} for n, item in enumerate((call, said))]
    output = {"type": "function_call_output", "call_id": "a", "output": str({"total": 80})}
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        first = client.responses.create(model="m", input="Find 7.")
        second = client.responses.create(model="m", input=[output], previous_response_id=first.id)
    log = [
        {"request": asked, "response": reply.model_dump()}
        for asked, reply in zip(server.requests, (first, second), strict=True)
    ]
    assert_is_the_run(one(save(tmp_path / "log.jsonl", log)), 24)
    assert_is_the_run(one([{"role": "user", "content": "Find 7."}, *first.output, output, *second.output]), None)


def test_anthropic(server, tmp_path):
    import anthropic

    counts = {"input_tokens": 3, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 2, "output_tokens": 2}
    head = {"type": "message", "role": "assistant", "stop_reason": "end_turn", "usage": counts}
    blocks = ({"type": "tool_use", "id": "a", "name": "find", "input": {"id": 7}}, {"type": "text", "text": "Found."})
    server.replies = [head | {"content": [block]} for block in blocks]
    asked = {"role": "user", "content": "Find 7."}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": '{"total": 80}'}]}
    with anthropic.Anthropic(base_url=server.url, api_key="none") as client:
        first = client.messages.create(model="m", max_tokens=9, messages=[asked])
        history = [asked, {"role": "assistant", "content": first.content}, result]
        second = client.messages.create(model="m", max_tokens=9, messages=history)
    assert_is_the_run(one(save(tmp_path / "a.json", [asked, first.model_dump(), result, second.model_dump()])), 24)
    assert_is_the_run(one([*history, second]), None)


def test_langchain(tmp_path):
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessageChunk, HumanMessage, messages_to_dict
    from langchain_core.tools import tool

    @tool(response_format="content_and_artifact")
    def find(id: int):
        """Find a document."""
        return "One hit.", [{"doc_id": id}]

    def chunk(index, **fields):
        return AIMessageChunk("", tool_call_chunks=[{"index": index, **fields}])

    streamed = (
        chunk(0, id="a", name="find", args='{"id"') + chunk(0, args=": 7}") + chunk(1, id="b", name="wipe", args="all")
    )
    messages = [HumanMessage("Find 7."), streamed, find.invoke(streamed.tool_calls[0]), AIMessageChunk("See [7].")]
    forms = (messages_to_dict(messages), dumpd(messages), {"messages": [each.model_dump() for each in messages]})
    for trace in [one(messages), *(one(save(tmp_path / "a.json", form)) for form in forms)]:
        assert [(call.name, call.input, call.status) for call in trace.calls] == [
            ("find", {"id": 7}, "ok"),
            ("wipe", "all", None),
        ]
        assert trace.calls[0].output == {"content": "One hit.", "artifact": [{"doc_id": 7}]}
    task = {"id": "t", "expected_evidence": [{"type": "doc", "id": 7}]}
    suite = load_suite(write_suite(tmp_path, [task], settings={"evidence": {"doc": {"cited_as": r"\[(\d)\]"}}}))
    assert list(suite.check_trace({"messages": messages}, "t").codes) == ["R12"]


def test_opentelemetry(tmp_path):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    start = provider.get_tracer("test").start_as_current_span

    def reply(part):
        said = {"input": ("user", {"type": "text", "content": "Find 7."}), "output": ("assistant", part)}
        fields = {
            f"gen_ai.{side}.messages": json.dumps([{"role": role, "parts": [each]}])
            for side, (role, each) in said.items()
        }
        return fields | {
            "gen_ai.operation.name": "chat",
            "gen_ai.usage.input_tokens": 10,
            "gen_ai.usage.output_tokens": 2,
        }

    ran = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find",
        "gen_ai.tool.call.result": '{"total": 80}',
    }
    with start("agent", attributes={"task_id": "seven"}):
        for fields in (
            reply({"type": "tool_call", "name": "find", "arguments": {"id": 7}}),
            ran,
            reply({"type": "text", "content": "Found."}),
        ):
            with start("step", attributes=fields):
                pass
    spans = exporter.get_finished_spans()
    (tmp_path / "console.txt").write_text("\n".join(span.to_json() for span in spans))
    batches = [MessageToDict(encode_spans([span])) for span in spans]
    for source in (save(tmp_path / "otlp.jsonl", batches), tmp_path / "console.txt", spans):
        assert_is_the_run(one(source), 24)
        assert one(source).task_id == "seven"


@pytest.fixture(scope="module")
def inspect_logs(tmp_path_factory):
    """An agent hands a question to a subagent, whose calls stay out of the messages, and then asks to refund."""
    import inspect_ai
    from inspect_ai.agent import as_tool, react
    from inspect_ai.approval import Approval, ApprovalPolicy, approver, auto_approver
    from inspect_ai.dataset import Sample
    from inspect_ai.log import write_eval_log
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.tool import tool

    @tool
    def lookup():
        async def execute(note: str):
            """Look it up.

            Args:
                note: Any text.
            """
            return "found " * 40

        return execute

    @tool
    def refund():
        async def execute():
            """Refund."""
            return "refunded"

        return execute

    @approver(name="human")  # Stands in for the person at the console.
    def person():
        async def approve(message, call, view, history):
            return Approval(decision="approve")

        return approve

    def calls(name, **arguments):
        output = ModelOutput.for_tool_call("mockllm/model", name, arguments)
        output.usage = ModelUsage(input_tokens=5, input_tokens_cache_read=5, output_tokens=2, total_tokens=12)
        return output

    script = [
        calls("helper", input="Look."),
        calls("lookup", note="long " * 40),
        calls("submit", answer="Yes"),
        calls("refund"),
        calls("submit", answer="Refunded."),
    ]
    helper = as_tool(react(name="helper", description="Helps.", tools=[lookup()]))
    task = inspect_ai.Task(
        dataset=[Sample(id="A1", input="Refund A1.", target="refunded", metadata={"tier": 2})],
        solver=react(tools=[helper, refund()]),
        approval=[ApprovalPolicy(person(), "refund"), ApprovalPolicy(auto_approver(), "*")],
    )
    folder = tmp_path_factory.mktemp("inspect")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(folder / "home"))
        model = get_model("mockllm/model", custom_outputs=script)
        (log,) = inspect_ai.eval(task, model=model, log_dir=str(folder / "eval"), display="none")
        assert log.status == "success", log.error
        write_eval_log(log, str(folder / "json/log.json"), format="json")
    return folder


@pytest.mark.parametrize("kind", ["eval", "json"])
def test_inspect(inspect_logs, kind):
    (trace,) = read_traces(inspect_logs / kind)
    assert [(call.name, call.agent, call.status, call.decision) for call in trace.calls] == [
        ("helper", None, "ok", None),
        ("lookup", "helper", "ok", None),
        ("refund", None, "ok", "approved"),
    ]
    assert (trace.calls[1].input, trace.calls[1].output) == ({"note": "long " * 40}, "found " * 40)
    assert (trace.task_id, typed(trace), tokens(trace), len(groups(trace))) == ("A1", ["Refund A1."], 60, 3)
    assert trace.answer.endswith("Refunded.")
    assert not trace.orphans


def test_an_inspect_log_gives_tasks_that_it_passes(inspect_logs, tmp_path):
    assert flipgate("import", inspect_logs / "eval", "--tasks-out", tmp_path / "tasks").code == 0
    suite = load_suite(tmp_path)
    assert (suite.tasks["A1"].user_prompt, suite.tasks["A1"].metadata) == ("Refund A1.", {"tier": 2})
    assert suite.check(inspect_logs / "eval").ok
    assert list(suite.check_trace(chat("Refund A1.", answer="No.")).codes) == ["R15"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_inspect_loads_the_exported_failing_tasks(tmp_path, name):
    from inspect_ai.dataset import json_dataset

    rule = {"kind": "answer", "includes": ["80"]}
    tasks = [{"id": each, "user_prompt": f"Total of {each}?", "category": "sums", "rules": [rule]} for each in "ab"]
    write_suite(tmp_path, tasks)
    run = save(tmp_path / "run.jsonl", [chat("Total of a?", answer="80"), chat("Total of b?", answer="8")])
    assert flipgate("export", "--to", "inspect", "--failing", run, "-o", tmp_path / name, "--suite", tmp_path).code == 0
    (sample,) = json_dataset(str(tmp_path / name))
    assert (sample.id, sample.input, sample.target, sample.metadata) == ("b", "Total of b?", "80", {"category": "sums"})
    assert flipgate("import", tmp_path / name, "--tasks-out", tmp_path / "back/tasks").code == 0
    assert load_suite(tmp_path / "back").tasks["b"].rules == [rule]
