"""One trace, step by step."""

from collections.abc import Iterator

from msgspec import Struct

from flipgate.gate.results import Result
from flipgate.jsonvalue import as_text
from flipgate.report.evidence import View, violation_lines
from flipgate.report.text import BOLD, DIM, RED, VERDICT_STYLES, YELLOW, Line, short
from flipgate.rules.base import Violation
from flipgate.trace.events import (
    Chunk,
    Confirmation,
    Done,
    Error,
    Message,
    State,
    Thinking,
    ToolCall,
    ToolResult,
    ToolUse,
)
from flipgate.trace.model import Trace


class Step(Struct):
    number: int
    label: str
    text: str


def steps_of(trace: Trace) -> list[Step]:
    """Each event in words. Streamed pieces are joined under their first step."""
    calls = {step: call for call in trace.calls for step in (call.step, call.result_step)}
    records = trace.to_dict()["events"]
    steps: list[Step] = []
    for number, event in enumerate(trace.events):
        call = calls.get(number)
        if isinstance(event, Chunk | Thinking):
            if number and type(trace.events[number - 1]) is type(event):
                steps[-1].text += event.delta
                continue
            label, text = "assistant" if isinstance(event, Chunk) else "thinking", event.delta
        elif isinstance(event, Message):
            label, text = event.role, event.text
        elif call and isinstance(event, ToolUse | ToolCall):
            arguments = "(arguments not recorded)" if call.arguments is None else as_text(call.arguments)
            label, text = "call", f"{call.name} {arguments}"
            if isinstance(event, ToolCall):
                text += f" -> {call.status} {call.error_message or call.output_text}"
        elif call and isinstance(event, ToolResult):
            label, text = (
                "result",
                " ".join(filter(None, [call.name, call.status, call.error_message, call.output_text])),
            )
        elif isinstance(event, Confirmation):
            shown = "" if event.input is None else as_text(event.input)
            label, text = "confirm", " ".join(filter(None, [event.tool_name, event.tier, event.decision, shown]))
        elif isinstance(event, State):
            label, text = "state", f"{event.name} {as_text(event.data)}"
        elif isinstance(event, Error):
            label, text = "error", f"{event.code or ''} {event.message or ''}".strip()
        elif isinstance(event, Done):
            label, text = "done", event.final_content or ""
        else:
            rest = dict(records[number])
            label, text = rest.pop("type").removeprefix("tool_"), as_text(rest)
        agent = getattr(event, "agent", None)
        steps.append(Step(number, label, f"({agent}) {text}" if agent else text))
    return steps


def show_lines(result: Result, title: str, view: View) -> Iterator[Line]:
    trace = result.trace()
    attempt = f", attempt {result.attempt}" if result.attempt else ""
    yield [(result.verdict.upper(), VERDICT_STYLES[result.verdict]), " ", (result.task_id, BOLD), f"  {title}"]
    yield [(f"{result.origin} (trial {result.trial}{attempt}, {result.source})", DIM)]
    yield []
    notes: dict[int | None, list[tuple[Violation, str, str]]] = {}
    for found, style, prefix in (
        (result.violations, RED, ""),
        (result.undecided, YELLOW, "undecided "),
        (result.warnings, YELLOW, "warning "),
        (result.waived, DIM, "waived "),
    ):
        for each in found:
            notes.setdefault(each.events[0] if each.events else None, []).append((each, style, prefix))
    for step in steps_of(trace):
        here = notes.pop(step.number, [])
        number = (f"{'>' if here else ' '}{step.number:>4} ", RED if here else DIM)
        yield [number, (f"{step.label:<10}", BOLD), short(step.text, view.most(600 if here else 200))]
        for violation, style, prefix in here:
            yield from (["    ", *line] for line in violation_lines(violation, view, style, prefix))
    cited = ", ".join(f"{each.type} {each.id}" for each in (trace.final and trace.final.evidence) or ())
    answer = trace.answer if trace.final and trace.final.answer is not None else ""
    yield [
        ("  end ", DIM),
        (f"{trace.status:<9} ", BOLD),
        short(answer, view.most(600)),
        f" [cites {cited}]" if cited else "",
    ]
    for violation, style, prefix in (note for rest in notes.values() for note in rest):
        yield from violation_lines(violation, view, style, prefix)
