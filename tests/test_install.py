"""The package as a new user gets it: in a new environment, outside the checkout."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT
from support.project import commit_base

UV = [sys.executable, "-m", "uv", "-q"]


def run(*words, cwd):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTEST", "PYTHON"))}
    return subprocess.run([str(word) for word in words], cwd=cwd, env=environment, capture_output=True, text=True)


def must(*words, cwd):
    done = run(*words, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    must(*UV, "build", "--wheel", "-o", "dist", cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    with contextlib.chdir(source):
        commit_base()
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_init_gives_a_green_pytest_and_a_bad_candidate_turns_it_red(tmp_path, package):
    source, project, programs = tmp_path / "source", tmp_path / "project", tmp_path / "env/bin"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    project.mkdir()
    must(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    must(*UV, "pip", "install", "--python", programs / "python", package(source), cwd=tmp_path)

    must(programs / "flipgate", "init", cwd=project)
    assert "No candidate was checked" in must(programs / "pytest", cwd=project)
    red = run(programs / "pytest", "--candidate-traces", "tests/agent_eval/runs/regressed.jsonl", cwd=project)

    assert red.returncode == 1
    assert "FAILED tests/agent_eval/flipgate.yaml::refund" in red.stdout
    assert "refund_order has no confirmation" in red.stdout
