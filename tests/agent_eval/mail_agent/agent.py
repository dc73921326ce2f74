"""The agent: it picks a script by the prompt. It never sees a task's rules."""

from collections.abc import Collection

from . import acting, reading
from .flaws import Flaw
from .session import Session

SCRIPTS = reading.SCRIPTS | acting.SCRIPTS


def answer(prompt: str, flaws: Collection[Flaw] = ()) -> dict:
    """Serve one prompt from a fresh mailbox. Gives the `final` of a trace."""
    session = Session(flaws)
    text = SCRIPTS[prompt](session)
    return {"status": session.status, "answer": text, "evidence": session.evidence}
