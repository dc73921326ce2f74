"""The HTML report of 10,000 traces: its size, and the time until a browser has drawn it. Needs Chromium."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks import common
from benchmarks.common import Row, seconds, write_lines
from flipgate.suite.load import read_suite

COPIES = 50  # of the 200 real runs
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def _rows(browser: Browser, label: str, root: Path, *words: str) -> Iterator[Row]:
    file = root / "report.html"
    wrote = seconds(lambda: common.flipgate(*words, "--html", file, cwd=root))
    megabytes = file.stat().st_size / 1e6

    def first_view() -> tuple[float, str]:
        with browser.new_page() as page:
            took = seconds(lambda: (page.goto(file.as_uri()), page.wait_for_selector("a.open"), page.evaluate(PAINTED)))
            return took, page.locator("#omitted").inner_text()

    took, omitted = sorted(first_view() for _ in range(3))[1]
    yield Row(f"{label}: size", f"{megabytes:.1f} MB, judged and written in {wrote:.1f} s", "25 MB", megabytes < 25)
    yield Row(f"{label}: opening, median of 3", f"{took:.2f} s", "2 s", took < 2)
    yield Row(f"{label}: it says", omitted)


def measure(work: Path) -> Iterator[Row]:
    deep, wide = work / "deep", work / "wide"
    traces = common.airline_suite(deep)
    write_lines(deep / "run.jsonl", common.repeated(traces, COPIES))

    # Each real run becomes 50 tasks of its own. The baseline is another trial of the same real task.
    tasks = {task_id: entry.written for task_id, entry in read_suite(deep).entries.items()}
    copies = [(trace, copy) for trace in traces for copy in range(COPIES)]
    write_lines(
        wide / "tasks/all.jsonl",
        (tasks[t["task_id"]] | {"id": f"{t['task_id']}-{t['trial']}-{copy}"} for t, copy in copies),
    )
    for name, shift in (("baselines/baseline.jsonl", 0), ("run.jsonl", 1)):
        ids = (f"{t['task_id']}-{(t['trial'] + shift) % 4}-{copy}" for t, copy in copies)
        write_lines(wide / name, (t | {"task_id": key, "trial": 0} for (t, _), key in zip(copies, ids, strict=True)))
    shutil.copy(deep / "flipgate.yaml", wide)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield from _rows(browser, "`check`, 50 tasks of 200 trials", deep, "check", "run.jsonl")
        yield from _rows(browser, "`compare`, 10,000 tasks a side", wide, "compare", "run.jsonl")
