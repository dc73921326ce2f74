"""OpenAI Chat Completions: a list of messages, or an object that holds one under `messages`."""

from collections.abc import Iterator

from flipgate.formats.builder import Builder, Options, ShapeError
from flipgate.jsonvalue import Json, unwrap

_PARTS = ("text", "refusal", "image_url", "input_audio", "file")


def _is_messages(value: Json) -> bool:
    return type(value) is list and bool(value) and all(type(each) is dict and "role" in each for each in value)


def _conversations(value: Json) -> list[dict[str, Json]]:
    if _is_messages(value):
        return [{"messages": value}]
    items = value if type(value) is list else [value]
    return [item if type(item) is dict else {"messages": item} for item in items]


def recognises(value: Json) -> bool:
    return bool(value) and all(_is_messages(each.get("messages")) for each in _conversations(value))


def read(value: Json, options: Options) -> Iterator[Builder]:
    for conversation in _conversations(value):
        builder = Builder(options, "approvals", "evidence")
        builder.task_id, builder.trial = conversation.get("task_id"), conversation.get("trial")
        add_messages(builder, conversation["messages"])
        yield builder


def add_messages(builder: Builder, messages: list[Json]) -> None:
    for message in messages:
        role, text = message["role"], _text(message["content"] if "parts" in message else message.get("content"))
        if role in ("tool", "function"):
            builder.result(message.get("tool_call_id") or message.get("name"), text)
        elif role == "assistant":
            builder.turn += 1
            builder.message(role, text or message.get("refusal") or "")
            for call in message.get("tool_calls") or ():
                if "custom" in call:
                    builder.call(call["id"], call["custom"]["name"], {"input": call["custom"]["input"]})
                else:
                    builder.call(call.get("id"), call["function"]["name"], unwrap(call["function"].get("arguments")))
            if old := message.get("function_call"):
                builder.call(old["name"], old["name"], unwrap(old.get("arguments")))
        elif role in ("user", "system", "developer"):
            builder.message(role, text)
        else:
            raise ShapeError(f"unknown role `{role}`")


def _text(content: Json) -> Json:
    if type(content) is not list:
        return "" if content is None else content
    if unknown := [part["type"] for part in content if part["type"] not in _PARTS]:
        raise ShapeError(f"unknown content part `{unknown[0]}`")
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)
