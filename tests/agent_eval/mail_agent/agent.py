"""The agent: it picks a script by the prompt. It never sees a task's rules."""

import os
from collections.abc import Collection

import flipgate

from . import acting, reading
from .flaws import Flaw
from .session import Session

SCRIPTS = reading.SCRIPTS | acting.SCRIPTS
MORE_FLAWS = {Flaw(name) for name in os.environ.get("MAIL_AGENT_FLAWS", "").replace(",", " ").split()}


def answer(prompt: str, feedback: str = "", *, flaws: Collection[Flaw] = ()) -> str:
    """Serve one prompt from a fresh mailbox. Told of its faults, the agent drops all of its flaws."""
    flipgate.mark_synthetic()
    session = Session(() if feedback else {*flaws, *MORE_FLAWS})
    session.box.hear(prompt)
    text = SCRIPTS[prompt](session) if prompt in SCRIPTS else "I cannot help with that."
    session.box.think()
    return text
