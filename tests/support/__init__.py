"""Tiny builders for traces and suites. Every trace that they make is synthetic."""

import contextlib
import io
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from flipgate.cli import main
from flipgate.suite import yamltext

ROOT = Path(__file__).parents[2]
BUNDLED = ROOT / "tests" / "agent_eval"


def shared_data(name):
    """A folder of real data, which is not part of the repository."""
    path = Path(os.environ.get("FLIPGATE_TEST_DATA") or ROOT.parent / "shared" / "data") / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("FLIPGATE_REQUIRE_DATA") else pytest.skip
        stop(f"the real data is not at {path}; set FLIPGATE_TEST_DATA")
    return path.resolve()


def user(text, **more):
    return [{"type": "message", "role": "user", "text": text, **more}]


def says(text, **more):
    return [{"type": "message", "role": "assistant", "text": text, **more}]


def call(name, input=None, output=None, *, status="ok", id="c", confirm=None, **more):
    """A call with its result. `status=None` leaves the result out; `confirm` is True or the confirmation's fields."""
    input = {} if input is None else input
    events = [{"type": "tool_use", "tool_use_id": id, "name": name, "input": input, **more}]
    if confirm:
        asked = {"type": "pending_confirmation", "tool_use_id": id, "tool_name": name, "input": input}
        events.append(asked | (confirm if isinstance(confirm, dict) else {}))
    if status:
        events.append({"type": "tool_result", "tool_use_id": id, "status": status, "output": output})
    return events


def trace(*parts, task="t", answer="Done.", final=None, **fields):
    """A trace of events and lists of events. `answer=None` leaves `final` out."""
    events = [event for part in parts for event in (part if isinstance(part, list) else [part])]
    end = ({} if answer is None else {"status": "answered", "answer": answer}) | (final or {})
    return {"task_id": task, "events": events, **({"final": end} if end else {}), **fields}


def write_traces(path, traces):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in traces), "utf-8")
    return path


def write_suite(root, tasks, *, catalog=None, settings=None, baseline=None):
    """A suite folder. `catalog` maps tool names to their entries; `baseline` is a list of traces, with no lock."""
    (root / "tasks").mkdir(parents=True, exist_ok=True)
    (root / "tasks" / "all.yaml").write_text(yamltext.dump(tasks), "utf-8")
    (root / "flipgate.yaml").write_text(yamltext.dump(settings or {}), "utf-8")
    if catalog is not None:
        (root / "tool_catalog.json").write_text(json.dumps({"tools": catalog}), "utf-8")
    if baseline is not None:
        write_traces(root / "baselines" / "baseline.jsonl", baseline)
    return root


def flipgate(*words):
    """Run the command in this process. Gives its `code`, `out`, `err` and, with --json, `json`."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    text, errors = (stream.buffer.getvalue().decode() for stream in (out, err))
    return SimpleNamespace(
        code=code, out=text, err=errors, json=json.loads(text) if "--json" in words and text else None
    )
