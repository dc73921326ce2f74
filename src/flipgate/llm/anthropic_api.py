"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from flipgate.jsonvalue import Json
from flipgate.llm.chat import Reply, Stop, Tool, ToolRequest, Turn
from flipgate.llm.endpoint import Endpoint

SDK_CLASS = "Anthropic"
ACCOUNT_HEADERS = ()

_STOPS: dict[str | None, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(Struct):
    input_tokens: int | None = None  # Only those that no prompt cache held.
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    model: str | None = None
    usage: _Usage | None = None


def send(sdk: Any, endpoint: Endpoint, turns: Sequence[Turn], system: str, tools: Sequence[Tool], **more: Json) -> Any:
    # An empty turn is refused, and the API joins the neighbours that are left.
    messages = [{"role": turn.role, "content": blocks} for turn in turns if (blocks := _blocks(turn))]
    request: dict[str, Json] = {"system": system} if system else {}
    if tools:
        request["tools"] = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in tools]
    create = sdk.messages.with_raw_response.create
    return create(model=endpoint.model, max_tokens=endpoint.settings.max_tokens, messages=messages, **request, **more)


def _blocks(turn: Turn) -> list[Json]:
    blocks: list[Json] = list(turn.native or ())
    for result in turn.results:
        blocks.append(
            {"type": "tool_result", "tool_use_id": result.id, "content": result.text, "is_error": result.is_error}
        )
    if turn.text.strip():
        blocks.append({"type": "text", "text": turn.text})
    for call in turn.calls:
        arguments = call.input if isinstance(call.input, dict) else {}
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return blocks


def read(body: Json) -> Reply:
    message = msgspec.convert(body, _Message, strict=False)
    usage = message.usage or _Usage()
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    calls = [ToolRequest(each.id, each.name, each.input or {}) for each in message.content if each.type == "tool_use"]
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        stop=_STOPS.get(message.stop_reason, "tool_calls" if calls else "end"),
        calls=calls,
        model=message.model,
        input_tokens=None if usage.input_tokens is None else usage.input_tokens + cached,
        output_tokens=usage.output_tokens,
        native=[block for block in body["content"] if block["type"] in ("thinking", "redacted_thinking")] or None,
    )
