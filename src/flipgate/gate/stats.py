"""Figures over repeated trials."""

import math
from collections import Counter

from flipgate.gate.results import Run

MOST_K = 16


def pass_hat_k(run: Run) -> dict[int, float]:
    """The chance that k trials of a task all pass, averaged over the tasks that have traces."""
    shapes = Counter((each.passes, len(each.results)) for each in run.outcomes.values() if each.results)
    fewest = min((trials for _, trials in shapes), default=0)
    return {
        k: sum(n * math.comb(passes, k) / math.comb(trials, k) for (passes, trials), n in shapes.items())
        / shapes.total()
        for k in range(1, min(fewest, MOST_K) + 1)
    }
