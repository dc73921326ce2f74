import os
from pathlib import Path

import pytest

from support import flipgate
from support.project import Project

SUITE = "tests/agent_eval"
COMMANDS = {
    "import": ("import", "run.jsonl", "-o"),
    "export": ("export", "--to", "inspect", "-o"),
    "scan": ("scan", "run.jsonl", "-o"),
    "record": ("record", "--command", "echo hello", "--no-tools", "--overwrite", "-o"),
    "report": ("check", "run.jsonl", "--markdown"),
    "csv": ("rank", "a=run.jsonl", "b=run.jsonl", "--csv"),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path, monkeypatch)
    Path("sop.yaml").write_text("rules: [{kind: forbidden_calls, tools: [wipe]}]")
    made.write({"policy": "../../sop.yaml", "defaults": {"user_prompt": "Hello."}})
    return made


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_no_command_writes_over_the_baseline_or_the_suite(project, command):
    os.link(project.baseline, "linked.jsonl")
    before = files()
    tasks = [next((project.root / "tasks").iterdir()), f"{SUITE}/tasks/new.jsonl"]
    own = [project.baseline, project.lock, "linked.jsonl", "sop.yaml", "tool_catalog.json", f"{SUITE}/flipgate.yaml"]
    assert {flipgate(*command, path).code for path in (*own, *tasks)} == {2}
    assert files() == before
    fresh = Path("fresh.md" if "--markdown" in command else "fresh.jsonl")
    assert flipgate(*command, fresh).code != 2
    assert fresh.read_text()


def test_scan_replaces_its_own_output_but_no_traces(project):
    assert [flipgate("scan", "run.jsonl", "-o", "verdicts.jsonl").code for _ in range(2)] == [0, 0]
    Path("other.jsonl").write_bytes(Path("run.jsonl").read_bytes())
    before = files()
    assert flipgate("scan", "-o", "other.jsonl", "run.jsonl").code == 2
    assert files() == before
