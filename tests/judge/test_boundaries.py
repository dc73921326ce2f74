"""The judge stays out of the gate, and starts only by hand."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support import BUNDLED, ROOT, flipgate
from support.judging import rebooked
from support.project import python

WATCH = """
import json, runpy, sys
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
except SystemExit as stop:
    lanes = ("flipgate.judge", "flipgate.llm", "openai", "anthropic")
    print(json.dumps([stop.code, [name for name in lanes if name in sys.modules]]))
"""


@pytest.mark.parametrize(
    ("command", "imported"),
    [
        ("flipgate check --html out.html --markdown out.md", []),
        ("flipgate compare run.jsonl --html out.html --markdown out.md", []),
        ("pytest -p flipgate.pytest_plugin --candidate-traces run.jsonl", []),
        ("flipgate judge --dry-run", ["flipgate.judge", "flipgate.llm"]),
    ],
)
def test_the_gate_imports_neither_the_judge_nor_an_sdk(bench, command, imported):
    bench.write(settings={"judge": {"model": "m", "api_base": bench.server.url}})
    assert flipgate("accept").code == bench.judge(bench.candidate(rebooked("It costs 50 EUR."))).code == 0
    calls = len(bench.server.requests)
    done = python("-c", WATCH, *command.split(), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert json.loads(done.stdout.splitlines()[-1]) == [0, imported], done.stdout + done.stderr
    assert len(bench.server.requests) == calls


def test_the_runner_script_judges_a_task_of_the_bundled_suite(bench):
    suite = shutil.copytree(BUNDLED, bench.root / "copy/tests/agent_eval")
    shutil.copy(ROOT / "tool_catalog.json", bench.root / "copy")
    judged = {"quotes": [{"step": 0, "text": "Am I free"}], "score": 0.5}
    names = ("answer_correctness", "evidence_grounding", "tool_efficiency", "ux_clarity")
    bench.server.play(json.dumps({"dimensions": dict.fromkeys(names, judged)}))
    words = ["--task", "boiler-visit-clash", "--traces", suite / "runs/clean.jsonl", "--json"]
    done = python(suite / "runner/judge.py", *words, LLM_MODEL="m", LLM_API_BASE=bench.server.url)
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)["results"]
    assert (result["soft"]["score"], result["baseline"]["soft"]["score"]) == (0.5, 0.5)


def test_every_bundled_dimension_has_anchors():
    prompts = flipgate("judge", "--suite", BUNDLED, "--dry-run", "--json").json["prompts"]
    assert len(prompts) >= 27
    for each in prompts:
        names = json.loads(f"[{each['prompt'].splitlines()[0].partition(': ')[2]}]")
        assert [name for name in names if f"| {name} |" not in each["prompt"]] == [], each["task_id"]


def test_the_workflow_starts_only_by_hand_and_its_steps_run(bench):
    workflow = yaml.safe_load((ROOT / ".github/workflows/judge.yml").read_text())
    assert list(workflow[True]) == ["workflow_dispatch"]  # YAML reads the key `on` as true.
    steps = workflow["jobs"]["judge"]["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    step, summary = [step for step in steps if "flipgate " in step.get("run", "")]
    run = bench.candidate(rebooked(tool="cancel")).rename(bench.root / "a run; $(touch ran).jsonl")
    given = {"TRACES": run.name, "TASKS": "rebook", "SAMPLES": "1", "MAX_CALLS": "1", "LLM_MODEL": "m"}
    variables = dict.fromkeys(step["env"], "") | given | {"LLM_API_BASE": bench.server.url}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=variables, capture_output=True, text=True)
    assert (done.returncode, len(bench.server.requests)) == (3, 1), done.stderr
    variables["GITHUB_STEP_SUMMARY"] = "summary.md"
    done = subprocess.run(["bash", "-e", "-c", summary["run"]], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (bench.root / "summary.md").read_text().startswith("    SOFT SCORES")
    assert (bench.root / "judge.html").exists()
    assert not (bench.root / "ran").exists()


def test_reports_show_the_scores_of_this_recording_only(bench):
    def report():
        flipgate("check", "--markdown", "out.md")
        return (bench.root / "out.md").read_text("utf-8")

    bench.judge()
    assert "0.90" in report()
    bench.write(rebooked("Recorded again."))
    assert "0.90" not in report()
