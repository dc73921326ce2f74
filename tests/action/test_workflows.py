import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT, flipgate
from support.actions import ACTION
from support.programs import program
from support.project import git

SCRIPTS = {step["name"]: step["run"] for step in ACTION["runs"]["steps"] if "run" in step}


def lint(*words, **more):
    done = subprocess.run([program(words[0]), *words[1:]], capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_projects_workflows_pass_actionlint():
    lint("actionlint", *ROOT.glob(".github/workflows/*.yml"), cwd=ROOT)


@pytest.mark.parametrize("folder", ["tests/agent_eval", "my evals"])
def test_the_workflow_that_init_writes_passes_actionlint_and_fits_the_action(tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    git("init", "-q")
    assert flipgate("init", folder).code == 0
    Path(".flipgate-action").mkdir()  # Where the workflow puts it. With it there, actionlint checks the inputs.
    shutil.copy(ROOT / "action.yml", ".flipgate-action")
    lint("actionlint")


def test_the_actions_scripts_pass_shellcheck():
    lint("shellcheck", "--shell=bash", "-", input="\n".join(["set -eo pipefail", *SCRIPTS.values()]))


def test_no_expression_is_pasted_into_a_script():
    assert SCRIPTS and [name for name, script in SCRIPTS.items() if "${{" in script] == []


def test_the_docs_name_every_input_and_output():
    page = (ROOT / "docs/action.md").read_text("utf-8")
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"| `{name}` |" not in page] == []
