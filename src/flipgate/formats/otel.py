"""OpenTelemetry spans in the GenAI conventions or OpenInference's."""

from collections import Counter
from collections.abc import Iterator

from flipgate.formats import langchain, span_tree, spans
from flipgate.formats.builder import Builder, Document, flagged
from flipgate.formats.content import first, from_python, output_of
from flipgate.formats.openai_responses import sdk_status
from flipgate.formats.span_messages import Request, Said
from flipgate.formats.span_tree import Tree, tool_arguments, tool_id, tool_name
from flipgate.formats.spans import Span, time_text
from flipgate.jsonvalue import Json, unwrap

_TASK = ("flipgate.task_id", "task_id", "task.id", "metadata.task_id")
_TRIAL = ("flipgate.trial", "trial", "metadata.trial")


def recognises(items: list[Json]) -> bool:
    return any(
        any(key.startswith(("attributes", "tags", "startTime", "start_time")) for key in raw)
        for raw, _ in spans.raw_spans(items[:5])
    )


def _stated(tree: Tree, *keys: str) -> Json:
    for span in tree.spans:
        metadata = unwrap(span.attributes.get("metadata"))
        for place in (span.attributes, metadata if type(metadata) is dict else {}):
            if (value := first(place, *keys)) is not None:
                return value
    return next((value for span in tree.spans if (value := first(span.resource, *keys)) is not None), None)


def _starts_afresh(tree: Tree) -> bool:
    """Whether the model was told of no earlier turn. Trials often share one session id."""
    asked = next((tree.said[span][0] for span in tree.spans if span in tree.models and span in tree.said), [])
    return bool(asked) and all(said.role in ("user", "system", "developer") and not said.results for said in asked)


def read(document: Document) -> Iterator[Builder]:
    traces: dict[Json, list[Span]] = {}
    for item in document.each():
        for raw, resource in spans.raw_spans(item):
            span = spans.span(raw, resource)
            traces.setdefault(span.trace, []).append(span)
    document.line = 0
    conversations: list[list[Tree]] = []
    going: dict[str, list[Tree]] = {}
    for tree in sorted(map(Tree, traces.values()), key=lambda tree: tree.spans[0].start):
        if not (tree.models or tree.tools or tree.metered or any(map(span_tree.is_agent, tree.spans))):
            document.skip("trace with no model or tool span")
            continue
        session = _stated(tree, "gen_ai.conversation.id", "session.id")
        key = repr((session, _stated(tree, *_TASK), _stated(tree, *_TRIAL)))
        if session is None or key not in going or _starts_afresh(tree):
            going[key] = []
            conversations.append(going[key])
        going[key].append(tree)
    for trees in conversations:
        tree = trees[0] if len(trees) == 1 else Tree([span for each in trees for span in each.spans])
        yield _Conversation(document, tree)


class _Conversation(Builder):
    def __init__(self, document: Document, tree: Tree) -> None:
        super().__init__(document)
        self.tree = tree
        self.task_id, self.trial = _stated(tree, *_TASK), _stated(tree, *_TRIAL)
        self.config["model"] = _stated(tree, "gen_ai.request.model", "llm.model_name")
        self._told = Counter[tuple[Json, ...]]()
        self._unclaimed = list(tree.tools)
        self._requests: dict[Span, tuple[Request, int]] = {}
        self._turns = 0
        self._latest: dict[str | None, int] = {}  # Each agent's last turn.
        self._running: list[tuple[Span, Json]] = []
        self._spanless: set[Json] = set()
        self._build()

    def _build(self) -> None:
        tree, tools = self.tree, set(self.tree.tools)
        for span in tree.spans:
            self._finish(span.start)
            if span in tree.models or span in tools or span in tree.metered:
                self.time, self.agent = time_text(span.start), tree.subagent(span)
            if span in tree.models:
                self._model(span)
            elif span in tools:
                self._tool(span)
            if span in tree.metered:
                self.usage(*span_tree.usage(span))
        self._finish(None)
        self.agent = None
        if len(tree.metered) < len(tree.models):
            self.usage_is_partial()
        if not tree.tools and not tree.is_complete:
            self.unrecorded.add("calls")
        root = [span for span in tree.spans if not any(tree.ancestors(span))][-1]
        if not tree.is_complete:
            self._from_root(root)
        if root.failed and root not in tools:
            self.fail("E_CRASH", root.message or f"The span {root.name} ended in an error.")

    def _from_root(self, root: Span) -> None:
        """Where the model's text was not captured, the outermost span may still have the prompt and the answer."""
        asked, answer = (unwrap(span_tree.content(root, key)) for key in ("input.value", "output.value"))
        if span_tree.is_tool(root) or type(answer) is not str:
            self.unrecorded.add("answers")
            return
        self.final["answer"] = answer
        if type(asked) is str and self.prompt is None:
            self.events.insert(0, {"type": "message", "role": "user", "text": asked})

    def _next_turn(self) -> None:
        self._turns += 1
        self.turn = self._latest[self.agent] = self._turns

    def _model(self, span: Span) -> None:
        """Each request repeats the history, so only what is new in it counts."""
        asked, replied = self.tree.said.get(span, ([], []))
        seen = Counter[tuple[Json, ...]]()
        for said in asked:
            self._results(said)
            seen[key := (self.agent, said.role, said.text)] += 1
            if said.role in ("user", "system", "developer") and seen[key] > self._told[key]:
                self._told[key] += 1
                self._told_to_model(said)
        self._next_turn()
        self.time = time_text(span.end)
        for said in replied:
            self.message("assistant", said.text)
            for request in said.calls:
                if tool := self._claim(request, span):
                    self._requests[tool] = request, self.turn
                else:
                    self._call(request.id, request.name, request.arguments)
                    self._spanless.add(self.events[-1]["tool_use_id"])
            self._results(said)

    def _told_to_model(self, said: Said) -> None:
        """Agents that act by writing code get what it printed back in the user's role."""
        observed = said.role == "user" and self._turns > 0 and said.text.startswith("Observation:")
        self.message("context" if observed else said.role, said.text)
        if observed and not self.tree.tools:
            self.unrecorded.add("calls")

    def _results(self, said: Said) -> None:
        for call_id, output in said.results:
            if call_id in self._spanless and call_id in self.open:
                self.result(call_id, from_python(output_of(output)), sdk_status(output))

    def _claim(self, request: Request, model: Span) -> Span | None:
        """The span in which a requested call ran: by id, or else by name, and by arguments where they agree."""
        later = [span for span in self._unclaimed if span.start >= model.start]
        found = [span for span in later if request.id and tool_id(span) == request.id]
        if not found:
            named = [span for span in later if tool_name(span) == request.name and not (request.id and tool_id(span))]
            arguments = unwrap(request.arguments)
            forms = [arguments, *map(unwrap, arguments.values())] if type(arguments) is dict else [arguments]
            after = (each.start for each in self.tree.models if each.start > model.start)
            until = min(after, default=None) if not self.tree.subagent(model) else None
            found = [span for span in named if tool_arguments(span) in forms]
            found = found or [span for span in named if until is None or span.start <= until]
        if found:
            self._unclaimed.remove(found[0])
        return found[0] if found else None

    def _call(self, call_id: Json, name: str, arguments: Json) -> None:
        if arguments is None:
            self.unrecorded.add("inputs")
        self.call(call_id, name, arguments)

    def _tool(self, span: Span) -> None:
        arguments, (request, turn) = tool_arguments(span), self._requests.get(span, (None, 0))
        if request:
            self.turn = turn
            if request.arguments is not None and (type(arguments) is not dict or not tool_id(span)):
                arguments = request.arguments  # The span may hold a bare value, or the arguments in a wrapper.
        elif self.agent in self._latest and not self.tree.is_complete and self.tree.models:
            self.turn = self._latest[self.agent]
        elif not any(self.tree.subagent(other) == self.agent for other, _ in self._running):
            self._next_turn()
        if not request and type(arguments) is not dict and "gen_ai.tool.call.arguments" not in span.attributes:
            arguments = None  # A bare value has lost its argument's name.
        call_id = tool_id(span) or (request and request.id) or span.id
        self._call(call_id, tool_name(span), arguments)
        self._running.append((span, call_id))

    def _finish(self, now: int | None) -> None:
        """Add the results that had come by `now`."""
        for each in sorted(self._running, key=lambda each: each[0].end):
            span, call_id = each
            if now is not None and span.end > now:
                break
            self._running.remove(each)
            self.time = time_text(span.end)
            output = span_tree.tool_output(span)
            value = unwrap(output)
            if message := langchain.tool_message(value):
                langchain.add_result(self, call_id, message | ({"status": "error"} if span.failed else {}))
                continue
            failed = span.failed
            if type(value) is dict and type(value.get("content")) is list and "isError" in value:  # An MCP result.
                output, failed = output_of(value["content"]), bool(failed or value["isError"])
            status = sdk_status(output) or (None if failed is None else flagged(failed))
            self.result(call_id, from_python(output), status, span.message if failed else None)
