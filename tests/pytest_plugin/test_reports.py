import shutil
from pathlib import Path

import pytest

from support import flipgate
from support.project import python

FILES = {"html": "report.html", "markdown": "report.md", "junit": "report.xml"}


def run_pytest(*words, **environment):
    plugins = ["-p", "flipgate", *(["-p", "xdist"] if "-n" in words else []), "-p", "no:cacheprovider"]
    return python("-m", "pytest", *plugins, *words, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **environment)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_the_reports_are_those_of_compare_and_are_written_once(project, workers):
    run = project.run(guard="send")
    flipgate("compare", run, *(f"--{kind}=cli/{name}" for kind, name in FILES.items()))
    Path("conftest.py").write_text("def pytest_addoption(parser): parser.addoption('--html')")
    flags = [f"--flipgate-{kind}=out/{name}" for kind, name in FILES.items()]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary", "GITHUB_WORKSPACE": str(project.top)}
    done = run_pytest(f"--candidate-traces={run}", *flags, *workers, **github)
    assert done.returncode == 1, done
    for name in FILES.values():
        assert Path("out", name).read_bytes() == Path("cli", name).read_bytes()
    assert Path("summary").read_bytes() == b"\n" + Path("cli/report.md").read_bytes()
    assert done.stdout.count("\n::error file=tests/agent_eval/tasks/all.yaml,") == 1


def test_without_a_candidate_each_suites_report_says_so(project):
    shutil.copytree(project.root, project.top / "tests/other")
    done = run_pytest("--flipgate-markdown=report.md", GITHUB_ACTIONS="true")
    assert done.returncode == 0 and "::error" not in done.stdout
    reports = [file.read_text("utf-8") for file in project.top.glob("report-tests-*.md")]
    assert len(reports) == 2 and all("no candidate was checked" in each for each in reports)


@pytest.mark.parametrize("words", [["--flipgate-junit=tool_catalog.json"], ["--flipgate-html=r.html", "test_it.py"]])
def test_a_report_that_cannot_be_written_is_not_green(project, words):
    Path("test_it.py").write_text("def test_it(): pass")
    before, done = Path("tool_catalog.json").read_bytes(), run_pytest(*words)
    assert (done.returncode, Path("tool_catalog.json").read_bytes()) == (pytest.ExitCode.USAGE_ERROR, before)
    assert "report was" in done.stdout and "Traceback" not in done.stdout + done.stderr
