"""What `flipgate record` adds to the time that an agent takes. The agent is scripted: it makes one call and sleeps."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import BIN, Row, command, fastest, seconds, write_lines

TASKS, AT_ONCE, PAUSE, TIMEOUT = 1000, 50, 0.05, 1

AGENT = f"""
import asyncio, threading, time
import flipgate

@flipgate.tool
def look(query):
    return {{"hits": [query]}}

def blocking(prompt):
    look(prompt)
    time.sleep({PAUSE})
    return "Done."

async def awaiting(prompt):
    look(prompt)
    await asyncio.sleep({PAUSE})
    return "Done."

def hanging(prompt):
    return threading.Event().wait() if prompt.endswith(" 0") else blocking(prompt)
"""


def _record(work: Path, function: str, passes: int, *flags: object) -> None:
    words = ["record", "--agent", f"bot:{function}", "-o", "run.jsonl", "--overwrite", "--json"]
    said = command(BIN / "flipgate", *words, "--concurrency", AT_ONCE, *flags, cwd=work, ok=(0,))
    if json.loads(said)["first_try"]["passed"] != passes:
        raise RuntimeError(f"{passes} runs should have passed: {said[:2000]}")


def measure(work: Path) -> Iterator[Row]:
    tasks = ({"id": f"t{n}", "user_prompt": f"Find {n}", "must_use_tools": ["look"]} for n in range(TASKS))
    write_lines(work / "tasks/all.jsonl", tasks)
    (work / "bot.py").write_text(AGENT)
    ideal = TASKS / AT_ONCE * PAUSE
    for kind, function in (("sync", "blocking"), ("async", "awaiting")):
        run = functools.partial(_record, work, function)
        whole, one = fastest(5, functools.partial(run, TASKS), functools.partial(run, 1, "--task", "t0"))
        start_up = one - PAUSE  # Recording one task, less the agent's own time.
        ratio = (whole - start_up) / ideal
        measured = f"{whole - start_up:.2f} s beyond {start_up:.2f} s of start-up, against {ideal:.2f} s: {ratio:.2f}x"
        what = f"{TASKS:,} tasks, {kind} agent of {PAUSE * 1000:.0f} ms, {AT_ONCE} at a time"
        yield Row(what, measured, "at most 1.5x", ratio <= 1.5)
    spent = seconds(lambda: _record(work, "hanging", TASKS - 1, "--timeout", TIMEOUT))
    yield Row(f"The same, with one sync run that never ends and `--timeout {TIMEOUT}`", f"{spent:.2f} s in all")
