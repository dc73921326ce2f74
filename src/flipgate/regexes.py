"""Users' regular expressions, run under a time limit because the text is untrusted."""

import functools
from typing import TYPE_CHECKING

from flipgate.errors import Undecided

if TYPE_CHECKING:
    import regex

TIME_LIMIT = 1.0  # seconds for one search


class Regex:
    def __init__(self, source: str) -> None:
        import regex

        self.source = source
        try:
            self._compiled = regex.compile(source)
        except (regex.error, OverflowError) as error:
            raise ValueError(f"`{source}` is not a valid regular expression: {error}") from None

    def search(self, text: str) -> "regex.Match[str] | None":
        try:
            return self._compiled.search(text, timeout=TIME_LIMIT)
        except TimeoutError:
            raise self._too_slow() from None

    def matches(self, text: str) -> "list[regex.Match[str]]":
        try:
            return list(self._compiled.finditer(text, timeout=TIME_LIMIT))
        except TimeoutError:
            raise self._too_slow() from None

    def captures(self, text: str) -> list[str]:
        """What each match captured: its first group that took part, or else the whole match."""
        return [next((group for group in match.groups() if group), match[0]) for match in self.matches(text)]

    def _too_slow(self) -> Undecided:
        return Undecided(f"the regular expression `{self.source}` took over {TIME_LIMIT:g} s. Simplify it.")


@functools.lru_cache(maxsize=4096)
def compile_regex(source: str) -> Regex:
    """Compile once, or raise `ValueError` with the cause."""
    return Regex(source)
