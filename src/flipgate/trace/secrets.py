"""Well-known key shapes, and the placeholder that stands in for a secret."""

import functools
import re
from collections.abc import Iterable

from flipgate.jsonvalue import digest

MARK = "[REDACTED:"
SECRET = "secret"  # The label of a well-known key shape.
PLACEHOLDER = re.compile(r"\[REDACTED:([a-z0-9+]+):([0-9a-f]{12})\]")
_MOST_ENDS = 300  # Places tried for the end of one secret.

# Each shape is a literal start and what follows it. None reads on past its next start and then fails, which is slow.
_SHAPES = {
    "sk-": r"(?:(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}|[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*)",
    "sk_": r"(?:live|test)_[A-Za-z0-9]{16,}",
    "rk_": r"(?:live|test)_[A-Za-z0-9]{16,}",
    "whsec_": r"[A-Za-z0-9]{24,}",
    "AKIA": r"[A-Z0-9]{16}",
    "ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{30,}",
    "ya29.": r"[\w.-]{30,}",
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z0-9]{20,}"),
    "github_pat_": r"\w{22,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abeoprs]-[A-Za-z0-9-]{10,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "gsk_": r"[A-Za-z0-9]{30,}",
    "xai-": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{36,}",
    "pypi-": r"AgE[\w-]{50,}",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "eyJ": r"(?:(?![_-]eyJ)[\w-]){8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "Bearer ": r"(?=[\w.~+/-]{0,100}\d)(?P<token>[\w.~+/-]{20,}=*)",
    "-----BEGIN ": r"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:(?:(?!-----BEGIN )[\s\S]){0,16000}?-----END [A-Z ]{1,40}-----|[\w\s+/=\\]*)",
}
# A key begins a word. In JSON text, a word may also follow an escape such as \n.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9a-fA-F]{2}))"


@functools.cache
def _shape(start: str) -> re.Pattern[str]:
    return re.compile(_WORD_START + re.escape(start) + _SHAPES[start], re.ASCII)


def find_keys(text: str) -> list[tuple[int, int]]:
    """The spans of well-known key shapes. Plain searches for each start make this fast on clean text."""
    spans = []
    for start in _SHAPES if len(text) > 14 else ():
        at = text.find(start)
        while at >= 0:
            if match := _shape(start).match(text, at):
                spans.append(match.span(match.lastgroup or 0))
            at = text.find(start, match.end() if match else at + 1)
    return spans


def label(detector: str) -> str:
    """The mark that a pattern or canary leaves in a placeholder, so that the leak rule still counts it."""
    return digest(detector)[:6]


def fingerprint(value: str) -> str:
    return digest(value)[:12]


def placeholder(value: str, labels: Iterable[str]) -> str:
    return f"{MARK}{'+'.join(sorted(set(labels)))}:{fingerprint(value)}]"


def stands_for(masked: str, plain: str) -> bool:
    """Whether `masked` is what redaction makes of `plain`."""
    parts = PLACEHOLDER.split(masked)
    if len(parts) == 1 or len(plain) > 20_000 or not plain.startswith(parts[0]) or not plain.endswith(parts[-1]):
        return False
    start = len(parts[0])
    for wanted, after in zip(parts[2:-2:3], parts[3:-1:3], strict=True):
        end = start
        for _ in range(_MOST_ENDS):  # Only one end can give the fingerprint, so there is no going back.
            if (end := plain.find(after, end + 1)) < 0:
                return False
            if fingerprint(plain[start:end]) == wanted:
                break
        else:
            return False
        start = end + len(after)
    return fingerprint(plain[start : len(plain) - len(parts[-1])]) == parts[-2]


def mentions(masked: str, plain: str) -> bool:
    """Whether `masked` has a placeholder for exactly `plain`."""
    return f":{fingerprint(plain)}]" in masked
