"""The two ways in which work can end without an answer."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad usage or input. The command line prints it as `file:line: cause` and exits 2."""

    def __init__(self, cause: str, where: object = None) -> None:
        super().__init__(cause, str(where) if where else None)
        self.cause = cause
        self.where = str(where) if where else None

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" if self.where else self.cause


class Undecided(Exception):  # A verdict, not an error, so the name has no Error suffix.
    """A rule lacks the data to decide. Raise or yield it; the trace is then inconclusive, never a pass."""

    def __init__(self, reason: str, events: tuple[int, ...] = (), tool: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.events = events
        self.tool = tool


def suggest(word: str, known: Iterable[str]) -> str:
    """Return ` Did you mean X?` for the nearest known word, or nothing."""
    import difflib

    near = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean `{near[0]}`?" if near else ""


def install_hint(extra: str) -> str:
    return f'In your clone of flipgate, run: pip install ".[{extra}]"'
