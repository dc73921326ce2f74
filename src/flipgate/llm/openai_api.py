"""Chat Completions: OpenAI, and the gateways and local servers that copy it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from flipgate.jsonvalue import Json, as_text, is_number, unwrap
from flipgate.llm.chat import Reply, Stop, Tool, ToolRequest, Turn
from flipgate.llm.endpoint import OFFICIAL, Endpoint

SDK_CLASS = "OpenAI"
ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")

_STOPS: dict[str | None, Stop] = {"length": "length", "content_filter": "refusal"}


class _Function(Struct):
    name: str
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: Any = None  # Some gateways state it.


class _Completion(Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


def send(sdk: Any, endpoint: Endpoint, turns: Sequence[Turn], system: str, tools: Sequence[Tool], **more: Json) -> Any:
    messages = [{"role": "system", "content": system}] if system else []
    request = {"model": endpoint.model, "messages": messages + [each for turn in turns for each in _messages(turn)]}
    if tools:
        request["tools"] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.schema}}
            for t in tools
        ]
    create, limit = sdk.chat.completions.with_raw_response.create, endpoint.settings.max_tokens
    if endpoint.base != OFFICIAL["openai"]:  # Most other servers know only the limit's older name.
        try:
            return create(**request, **more, max_tokens=limit)
        except Exception as error:
            if getattr(error, "status_code", None) != 400 or "max_completion_tokens" not in str(error):
                raise
    return create(**request, **more, max_completion_tokens=limit)


def _messages(turn: Turn) -> Iterator[Json]:
    for result in turn.results:  # This API has no error flag, so the text says it.
        marked = not result.is_error or result.text.startswith("Error")
        yield {"role": "tool", "tool_call_id": result.id, "content": ("" if marked else "Error: ") + result.text}
    if turn.calls:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": as_text(call.input)}}
            for call in turn.calls
        ]
        yield {"role": "assistant", "content": turn.text or None, "tool_calls": calls}
    elif turn.text or not turn.results:
        yield {"role": turn.role, "content": turn.text}


def read(body: Json) -> Reply:
    completion = msgspec.convert(body, _Completion, strict=False)
    if not completion.choices:
        raise msgspec.ValidationError("`choices` is empty")
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message = choice.message
    text = "".join(part.text for part in message.content) if isinstance(message.content, list) else message.content
    calls = [
        ToolRequest(call.id or f"call_{number}", call.function.name, _arguments(call.function.arguments))
        for number, call in enumerate(message.tool_calls or ())
    ]
    return Reply(
        text=message.refusal or text or "",
        stop="refusal" if message.refusal else _STOPS.get(choice.finish_reason, "tool_calls" if calls else "end"),
        calls=calls,
        model=completion.model,
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cost_usd=float(usage.cost) if is_number(usage.cost) else None,
    )


def _arguments(given: Json) -> Json:
    value = unwrap(given or {})
    return value if isinstance(value, dict) else as_text(given)
