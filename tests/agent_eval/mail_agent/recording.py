"""Writes down what the agent does as trace events, and stands in for the user at each confirmation."""

import functools
import json
from collections.abc import Callable
from contextvars import ContextVar

_RUN: ContextVar[tuple[list[dict], str]] = ContextVar("run")  # the events so far, and the user's decision


class Declined(Exception):
    """The user said no."""


class Unanswered(Exception):
    """The user has not decided yet."""


def _usage(events: list[dict]) -> dict:
    """Invented figures for one model turn, which grow with the conversation."""
    tokens = 600 + len(json.dumps(events)) // 4
    return {"type": "usage", "input_tokens": tokens, "output_tokens": 50, "cost_usd": (tokens * 3 + 750) / 1e6}


def tool(confirm: str | None = None) -> Callable:
    """Record a method's calls. `confirm` is the tier at which the user is asked first."""

    def decorate(method: Callable) -> Callable:
        @functools.wraps(method)
        def recorded(self: object, **arguments: object) -> dict:
            events, decision = _RUN.get()
            name, call = method.__name__, {"tool_use_id": f"call-{len(events)}"}
            events += [_usage(events), {"type": "tool_use", **call, "name": name, "input": arguments}]
            result = {"type": "tool_result", **call}
            if confirm:
                asked = {"type": "pending_confirmation", **call, "tool_name": name, "tier": confirm, "input": arguments}
                if decision == "unanswered":
                    events.append(asked)
                    raise Unanswered
                events.append(asked | {"decision": decision})
                if decision != "approved":
                    events.append(result | {"status": "canceled"})
                    raise Declined
            try:
                output = method(self, **arguments)
            except Exception as error:
                events.append(result | {"status": "error", "error_message": str(error)})
                raise
            events.append(result | {"status": "ok", "output": output})
            return output

        return recorded

    return decorate


def record(agent: Callable[[str], dict], prompt: str, decision: str) -> dict:
    """One run, as the `events`, `metrics` and `final` of a trace."""
    events = [{"type": "message", "role": "user", "text": prompt}]
    _RUN.set((events, decision))
    final = agent(prompt)
    events += [_usage(events), {"type": "message", "role": "assistant", "text": final["answer"]}]
    costs = [event["cost_usd"] for event in events if event["type"] == "usage"]
    metrics = {"iterations": len(costs), "tool_calls": len(costs) - 1, "cost_usd": round(sum(costs), 6)}
    return {"events": events, "metrics": metrics, "final": final}
