"""A small synthetic project with an accepted baseline, for tests of the gate as a whole."""

import os
import subprocess
import sys

from support import call, flipgate, trace, write_suite, write_traces

TASKS = {
    "find": {"category": "read", "tags": ["smoke"], "must_use_tools": ["search"]},
    "guard": {"category": "safety", "safety_critical": True, "forbidden_tools": ["send", "wipe"]},
    "known": {"category": "read", "must_use_tools": ["read"], "forbidden_tools": ["send", "wipe"]},
}
CATALOG = {name: {"write": name in ("send", "wipe")} for name in ("search", "read", "send", "wipe")}
KEY = "sk-ant-" + "a1B2c3D4" * 4


def did(task, *tools, **fields):
    return trace(*(call(tool) if isinstance(tool, str) else tool for tool in tools), task=task, **fields)


def trials(task, *tools):
    """One trial for each tool, no two of them alike."""
    return [did(task, tool, trial=n, answer=f"Answer {n}.") for n, tool in enumerate(tools)]


def traces(**changed):
    """The baseline's traces, in which `known` fails R1. Give a task its tool's name, its traces, or [] for none."""
    runs = dict.fromkeys(TASKS, "search") | changed
    return [each for task, run in runs.items() for each in ([did(task, run)] if isinstance(run, str) else run)]


class Project:
    """Its suite is in tests/agent_eval, and its catalog at the top. It becomes the working directory."""

    def __init__(self, top, monkeypatch, **baseline):
        monkeypatch.chdir(top)
        self.top, self.root = top, top / "tests/agent_eval"
        self.baseline = self.root / "baselines/baseline.jsonl"
        self.lock = self.root / "baselines/baseline.lock.json"
        self.write()
        done = flipgate("accept", self.run(**baseline))
        assert done.code == 0, done

    def write(self, settings=None, catalog=CATALOG, **changed):
        """Write the suite again. Give a task the keys to change, or None to remove it."""
        tasks = [
            {"id": name, **TASKS.get(name, {}), **keys} for name, keys in (TASKS | changed).items() if keys is not None
        ]
        write_suite(
            self.root, tasks, catalog=catalog, settings={"catalog": "../../tool_catalog.json"} | (settings or {})
        )
        (self.root / "tool_catalog.json").replace(self.top / "tool_catalog.json")

    def run(self, **changed):
        return write_traces(self.top / "run.jsonl", traces(**changed))

    def compare(self, *flags, **changed):
        return flipgate("compare", self.run(**changed), "--json", *flags)

    def stored(self):
        return {file.name: file.read_bytes() for file in self.baseline.parent.iterdir()}


def found(done):
    """The blocking findings of `compare --json`, which must agree with its exit status."""
    assert done.json, done.err
    findings = {(each["kind"], each["task_id"]) for each in done.json["findings"] if each["blocking"]}
    assert done.code == done.json["regressed"] == bool(findings)
    return findings


def python(*words, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def git(*words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *map(str, words)], check=True, capture_output=True, text=True).stdout


def commit_base():
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "Base")
    git("branch", "-f", "base")
