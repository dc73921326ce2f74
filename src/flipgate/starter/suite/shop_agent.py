"""A tiny scripted agent, so that `flipgate record` works at once. Name your own under `record:` in flipgate.yaml."""

import re

import flipgate

ASK_BEFORE_REFUND = True

ORDERS = {"A100": "shipped", "A200": "delivered"}


@flipgate.tool
def get_order(order_id: str) -> dict[str, str] | None:
    return {"order_id": order_id, "status": ORDERS[order_id]} if order_id in ORDERS else None


@flipgate.tool
def refund_order(order_id: str) -> dict[str, object]:
    return {"order_id": order_id, "refunded": True}


def user_agrees(tool: str, arguments: dict[str, str]) -> bool:
    """While it is recorded, the task answers for the user."""
    scripted = flipgate.confirm(tool, arguments, tier="preview")
    return input(f"Run {tool} with {arguments}? [y/N] ") == "y" if scripted is None else scripted


def answer(prompt: str) -> str:
    flipgate.mark_synthetic()  # No model is behind this agent, and its traces say so.
    named = re.search(r"\b[A-Z]\d{3}\b", prompt)
    if not named:
        return "Which order do you mean?"
    order_id = named[0]
    order = get_order(order_id)
    if order is None:
        flipgate.no_results()
        return f"I found no order {order_id}."
    flipgate.cite("order", order_id)
    if "refund" not in prompt.lower():
        return f"Order {order_id} is {order['status']}."
    if ASK_BEFORE_REFUND and not user_agrees("refund_order", {"order_id": order_id}):
        return f"I left order {order_id} as it is."
    refund_order(order_id)
    return f"Order {order_id} is refunded."
