from fractions import Fraction

import pytest

from flipgate.report.sentences import limit_text, percent


@pytest.mark.parametrize(
    ("share", "limit", "text"),
    [
        (0, None, "0%"),
        (-1e-17, None, "0%"),
        (1, None, "100%"),
        (0.5, None, "50%"),
        (2 / 3, None, "66.7%"),
        (1e-6, None, "0.0001%"),
        (0.99996, None, "99.996%"),
        (Fraction(1, 50), Fraction(1, 50), "2%"),
        (Fraction(2004, 100_000), Fraction(1, 50), "2.004%"),
        (Fraction(9499, 10_000), Fraction(19, 20), "94.99%"),
    ],
)
def test_a_share_never_reads_as_none_all_or_a_limit_that_it_is_not(share, limit, text):
    assert percent(share, limit) == text


def test_a_limit_is_shown_as_it_was_given():
    assert [limit_text(Fraction(each)) for each in ("0", "0.12345", "1")] == ["0%", "12.345%", "100%"]
