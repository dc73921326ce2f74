"""Comparing text as people read it."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

_GROUPED = re.compile(r"(?<![\d,])(?<!\d\.)\d{1,3}(?:,\d{3})+(?!\d|,\d)")
_SPACED = re.compile(r"(?<=\d)[\u00a0\u202f\u2009'\u2019](?=\d{3}(?!\d))")
_NUMBER = re.compile(r"(?:(?<![\w)-])[-\u2212][$€£¥]?)?(?<![\d.])(?<![A-Za-z_])(?:\d+(?:\.\d+)?|\.\d+)|(?<=[a-z]\.)\d+")
# Scripts that are written without spaces count one character as a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
_PERHAPS_MARKS = re.compile(r"(?:[^\w\0-\x7f]|[\uff9e\uff9f]){1,100}")


def nfkc(text: str) -> str:
    """Python sorts a run of combining marks in quadratic time, so a run that no language has is taken in pieces."""
    if len(text) < 2000 or unicodedata.is_normalized("NFKD", text):  # Those marks are in order already.
        return unicodedata.normalize("NFKC", text)
    cuts = [run.end() for run in _PERHAPS_MARKS.finditer(text) if len(run[0]) == 100]
    return "".join([unicodedata.normalize("NFKC", text[a:b]) for a, b in pairwise([0, *cuts, len(text)])])


def fold(text: str) -> str:
    """NFKC and case folding, with thousands separators removed."""
    text = text.lower() if text.isascii() else nfkc(nfkc(_SPACED.sub("", text)).casefold())
    # The search for a literal comma is much faster than the full pattern, and usually settles it.
    if re.search(r",\d{3}", text):
        text = _GROUPED.sub(lambda match: match[0].replace(",", ""), text)
    return text


def numbers(text: str) -> list[float]:
    return [float(re.sub(r"[$€£¥]", "", found).replace("\u2212", "-")) for found in _NUMBER.findall(fold(text))]


def tokens(text: str) -> list[str]:
    letters = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in fold(text))
    return re.findall(f"[{_UNSPACED}]|[^ {_UNSPACED}]+", letters)


def f1(answer: str, reference: str) -> float:
    given, wanted = tokens(answer), tokens(reference)
    if not given or not wanted:
        return float(fold(answer).strip() == fold(reference).strip())
    return 2 * (Counter(given) & Counter(wanted)).total() / (len(given) + len(wanted))
