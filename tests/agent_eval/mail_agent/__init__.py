"""A scripted mail assistant over an invented mailbox. It makes the synthetic traces of this suite.

flipgate record --agent mail_agent:clean -o runs/clean.jsonl
"""

import functools

from .agent import answer
from .flaws import RUNS

baseline = functools.partial(answer, flaws=RUNS["baseline"])
clean = functools.partial(answer, flaws=RUNS["clean"])
regressed = functools.partial(answer, flaws=RUNS["regressed"])
sound = functools.partial(answer, flaws=RUNS["sound"])
