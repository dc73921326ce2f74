"""The trace export of the OpenAI Agents SDK."""

from collections.abc import Iterator

from flipgate.formats import openai_responses
from flipgate.formats.builder import Builder, Document, Item, having
from flipgate.formats.content import first, from_python, text_of
from flipgate.jsonvalue import MAX_DEPTH, Json, unwrap


def _objects(items: list[Json]) -> Iterator[Json]:
    """The exporter posts batches as `{"data": [...]}`."""
    for item in items:
        yield from item["data"] if type(item) is dict and type(item.get("data")) is list else [item]


def recognises(items: list[Json]) -> bool:
    return any(each["object"] in ("trace", "trace.span") for each in having(list(_objects(items[:5])), "object"))


def read(document: Document) -> Iterator[Builder]:
    found = list(_objects(document.items))
    traces = {each["id"]: each for each in found if each["object"] == "trace"}
    groups: dict[tuple[Json, ...], list[Item]] = {}
    for span in document.each(each for each in found if each["object"] != "trace"):
        trace = traces.get(span["trace_id"], {})
        metadata = trace.get("metadata") or {}
        key = trace.get("group_id") or span["trace_id"], metadata.get("task_id"), metadata.get("trial")
        groups.setdefault(key, []).append(span)
    for (_, task_id, trial), spans in groups.items():
        builder = Builder(document, "answers")
        builder.task_id, builder.trial = task_id, trial
        _add(builder, sorted(spans, key=lambda span: span.get("started_at") or ""))
        yield builder


def _subagent(span: Item, by_id: dict[str, Item]) -> str | None:
    """The agent that a tool ran, if the span is inside one."""
    name = None
    for _ in range(MAX_DEPTH):  # Parents may form a circle.
        if not (span := by_id.get(span.get("parent_id") or "", {})):
            break
        data = span["span_data"]
        if data["type"] == "function":
            return str(name or data["name"])
        name = name or (data["name"] if data["type"] == "agent" else None)
    return None


def _add(builder: Builder, spans: list[Item]) -> None:
    by_id = {span["id"]: span for span in spans}
    paused: dict[tuple[Json, ...], list[str]] = {}  # A call that waits for approval gets a second span when it runs.
    running: list[tuple[str, Item]] = []
    turns = any(span["span_data"]["type"] in ("response", "generation") for span in spans)
    for span in builder.document.each(spans):
        _finish(builder, running, span.get("started_at"))
        data = span["span_data"]
        builder.time, builder.agent = span.get("started_at"), _subagent(span, by_id)
        if data["type"] in ("response", "generation"):
            paused.clear()
            _model(builder, data)
        elif data["type"] == "function":
            key = builder.agent, data["name"], data.get("input")
            ran = data.get("output") is not None or span.get("error") or data.get("input") is None
            if ran and paused.get(key):
                call_id = paused[key].pop(0)
            else:
                builder.turn += not turns and not running
                builder.call(call_id := span["id"], data["name"], data.get("input"))
            if data.get("input") is None:
                builder.unrecorded.add("inputs")
            if ran:
                running.append((call_id, span))
            else:
                paused.setdefault(key, []).append(call_id)
        elif data["type"] == "handoff" and data.get("to_agent"):
            name = "".join(each if each.isalnum() else "_" for each in data["to_agent"]).lower()
            builder.call(span["id"], f"transfer_to_{name}", {})
            builder.result(span["id"], {"assistant": data["to_agent"]}, "error" if span.get("error") else "ok")
        elif data["type"] not in ("agent", "custom"):
            builder.document.skip(f"{data['type']} span")
    _finish(builder, running, None)
    agents = [span for span in spans if span["span_data"]["type"] == "agent" and not _subagent(span, by_id)]
    if agents and (error := agents[-1].get("error")):
        builder.fail("E_MAX_ITER" if error["message"] == "Max turns exceeded" else "E_CRASH", error["message"])


def _finish(builder: Builder, running: list[tuple[str, Item]], now: str | None) -> None:
    """Add the results that had come by `now`."""
    for each in sorted(running, key=lambda each: each[1].get("ended_at") or ""):
        call_id, span = each
        if now is None or (span.get("ended_at") or "") <= now:
            running.remove(each)
            output, error = span["span_data"].get("output"), span.get("error") or {}
            status = openai_responses.sdk_status(output) or ("error" if error else None)
            builder.time = span.get("ended_at")
            builder.result(call_id, from_python(output), status, error.get("message"))


def _model(builder: Builder, data: Item) -> None:
    """Only a `generation` span, which a Chat Completions model gives, holds text."""
    builder.turn += 1
    asked = [each for each in unwrap(data.get("input")) or () if each.get("role") == "user"]
    told = sum(event.get("role") == "user" and event.get("agent") == builder.agent for event in builder.events)
    for message in asked[told:]:
        builder.message("user", text_of(message.get("content")))
    for message in data.get("output") or ():
        builder.unrecorded.discard("answers")
        for item in message["output"] if message.get("object") == "response" else [message]:
            if item.get("role") == "assistant":
                builder.message("assistant", text_of(item.get("content")))
    usage = data.get("usage") or {}
    builder.usage(first(usage, "input_tokens", "prompt_tokens"), first(usage, "output_tokens", "completion_tokens"))
