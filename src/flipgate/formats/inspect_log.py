"""Inspect logs."""

from flipgate.formats.builder import Builder, Options
from flipgate.jsonvalue import Json, id_text


def sample_record(sample: dict[str, Json], options: Options) -> dict[str, Json]:
    """One sample, as plain JSON, as a trace record."""
    builder = Builder(options, "approvals", "evidence")
    for message in sample.get("messages") or ():
        content: Json = message.get("content")
        text = content if type(content) is str else "\n".join(part["text"] for part in content or () if "text" in part)
        if message["role"] == "tool":
            builder.result(message.get("tool_call_id"), text)
            builder.events[-1]["status"] = "error" if message.get("error") else "ok"
            continue
        builder.turn += 1
        builder.message(message["role"], text)
        for call in message.get("tool_calls") or ():
            builder.call(call["id"], call["function"], call.get("arguments"))
    return builder.record(options.task or id_text(sample.get("id")), (sample.get("epoch") or 1) - 1)
