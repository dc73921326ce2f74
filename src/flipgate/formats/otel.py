"""OpenTelemetry spans in the GenAI conventions or OpenInference's."""

from collections.abc import Iterator

from flipgate.formats import span_tree, spans
from flipgate.formats.builder import Builder, Document
from flipgate.formats.span_conversation import TOLD, Conversation
from flipgate.formats.span_messages import Said
from flipgate.formats.span_tree import Tree, tool_id
from flipgate.formats.spans import Span
from flipgate.jsonvalue import Json

_TASK = ("flipgate.task_id", "task_id", "task.id", "metadata.task_id")
_TRIAL = ("flipgate.trial", "trial", "metadata.trial")


def recognises(items: list[Json]) -> bool:
    return any(
        any(key.startswith(("attributes", "tags", "startTime", "start_time")) for key in raw)
        for raw, _ in spans.raw_spans(items[:5])
    )


def _history(said: list[Said]) -> tuple[Json, ...]:
    """What was said up to the model's last turn, in a form that a later request will repeat."""
    end = max((number for number, each in enumerate(said, 1) if each.role == "assistant"), default=0)
    spoken = (each for each in said[:end] if each.role in ("user", "assistant"))
    return tuple(
        mark for each in spoken for mark in [call.id or call.name for call in each.calls] or [each.text] if mark
    )


def _conversations(trees: list[Tree]) -> list[list[Tree]]:
    """Traces are joined by their session, or else by repeating an earlier one's history or running its call.

    With no span around the agent's loop, each request is a trace of its own. Trials often share one session id.
    """
    found: list[list[Tree]] = []
    sessions: dict[str, list[Tree]] = {}
    histories: dict[Json, list[list[Tree]]] = {}
    calls: dict[Json, list[Tree]] = {}
    for tree in trees:
        session = tree.stated("gen_ai.conversation.id", "session.id")
        key = repr((session, tree.stated(*_TASK), tree.stated(*_TRIAL)))
        said = [
            tree.said[span]
            for span in tree.spans
            if span in tree.models and span in tree.said and not tree.subagent(span)
        ]
        asked = said[0][0] if said else []
        afresh = bool(asked) and all(each.role in TOLD and not each.results for each in asked)
        if earlier := histories.get((key, _history(asked))):
            joined = earlier.pop()
        elif not tree.models and tree.tools and tool_id(tree.tools[0]) in calls:
            joined = calls[tool_id(tree.tools[0])]
        elif session is not None and key in sessions and not afresh:
            joined = sessions[key]
        else:
            found.append(joined := [])
        joined.append(tree)
        sessions[key] = joined
        if said and (history := _history([*said[-1][0], *said[-1][1]])):
            histories.setdefault((key, history), []).append(joined)
            calls |= {call.id: joined for reply in said[-1][1] for call in reply.calls if call.id}
    return found


def read(document: Document) -> Iterator[Builder]:
    traces: dict[Json, list[Span]] = {}
    for item in document.each():
        for raw, resource in spans.raw_spans(item):
            span = spans.span(raw, resource)
            traces.setdefault(span.trace, []).append(span)
    document.line = 0
    relevant = []
    for tree in sorted(map(Tree, traces.values()), key=lambda tree: tree.spans[0].start):
        if tree.models or tree.tools or tree.metered or any(map(span_tree.is_agent, tree.spans)):
            relevant.append(tree)
        else:
            document.skip("trace with no model or tool span")
    for trees in _conversations(relevant):
        tree = trees[0] if len(trees) == 1 else Tree([span for each in trees for span in each.spans])
        builder = Conversation(document, tree)
        builder.task_id, builder.trial = tree.stated(*_TASK), tree.stated(*_TRIAL)
        yield builder
