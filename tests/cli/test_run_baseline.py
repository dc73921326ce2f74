"""`python -m runner.run_baseline`, as a real process in a copy of a suite."""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from markdown_it import MarkdownIt

from support import BUNDLED, ROOT, call, flipgate, trace, write_suite, write_traces


def runner(suite, *words):
    command = [sys.executable, "-m", "runner.run_baseline", *map(str, words)]
    return subprocess.run(command, cwd=suite, capture_output=True, encoding="utf-8")


def ending(done):
    return done.returncode, done.stdout.splitlines()[-1]


def html(path):
    return MarkdownIt("commonmark").enable("table").render(path.read_text("utf-8"))


@pytest.fixture
def suite(tmp_path):
    shutil.copy(ROOT / "tool_catalog.json", tmp_path)
    return shutil.copytree(BUNDLED, tmp_path / "tests/agent_eval", ignore=shutil.ignore_patterns("*.report.*"))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("runs/clean.jsonl --compare", (0, "RESULT: OK")),
        ("runs/regressed.jsonl --compare", (1, "RESULT: REGRESSED")),
        ("runs/regressed.jsonl", (1, "RESULT: REGRESSED")),
        ("runs/regressed.jsonl --validate", (1, "RESULT: REGRESSED")),
        ("runs/clean.jsonl --compare --fail-on-hard-fail", (1, "RESULT: OK")),
        ("baselines/v0.13.0.jsonl --compare --traces runs/clean.jsonl", (1, "RESULT: REGRESSED")),
    ],
)
def test_compare(suite, words, expected):
    assert ending(runner(suite, "--candidate-traces", *words.split())) == expected


def test_validate(suite):
    assert ending(runner(suite, "--validate")) == (0, "VALID: 27 tasks, 12 tools; 0 errors, 0 warnings")
    (suite / "rubrics/safety.md").unlink()
    done = runner(suite, "--validate")
    assert done.returncode == 1
    assert "there is no file rubrics/safety.md" in done.stdout


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--fail-on-hard-fail"], 1)])
def test_reports_on_the_baseline(suite, flags, status):
    assert runner(suite, "--run-id", "v0.13.0", *flags).returncode == status
    report = json.loads((suite / "baselines/v0.13.0.report.json").read_bytes())
    assert (report["run_id"], report["summary"]["passed"]) == ("v0.13.0", 20)
    page = html(suite / "baselines/v0.13.0.report.md")
    assert (page.count("<pre>"), page.count("<td>pass</td>")) == (7, 20)
    assert "synthetic_baseline" in page


def test_paths_take_the_place_of_the_settings(suite, tmp_path):
    (suite / "tasks").rename(suite / "cases")
    (tmp_path / "tool_catalog.json").rename(suite / "tools.json")
    words = ["--tasks", "cases", "--catalog", "tools.json", "--traces", "runs/clean.jsonl", "--out", "out/r.json"]
    assert runner(suite, *words).returncode == 0
    assert json.loads((suite / "out/r.json").read_bytes())["summary"]["passed"] == 21
    assert (suite / "out/r.md").exists()


def test_a_comparison_goes_into_a_folder_under_a_branch_name(suite):
    done = runner(suite, "--candidate-traces", "runs/regressed.jsonl", "--out", "out", "--run-id", "../fix/search")
    assert ending(done) == (1, "RESULT: REGRESSED")
    assert json.loads((suite / "out/fix-search.report.json").read_bytes())["regressed"] is True


@pytest.mark.parametrize(
    "out",
    ["baselines/v0.13.0.jsonl", "baselines/v0.13.0.lock.json", "../../tool_catalog.json", "README.md", "tasks"],
)
def test_a_report_never_replaces_a_file_of_the_suite(suite, tmp_path, out):
    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file() and file.suffix != ".pyc"}

    before, done = files(), runner(suite, "--out", out)
    assert (done.returncode, files()) == (2, before)
    assert "--out" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [("--compare", "needs --candidate-traces"), ("--compare --candidate-traces runs/gone.jsonl", "gone.jsonl")],
)
def test_bad_usage_gives_no_result(suite, words, cause):
    done = runner(suite, *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_trace_text_stays_text_in_markdown(suite, tmp_path):
    text = "`` <b>x</b> | \\| [a](b) **c** \x1b[31m\x00\n\n# d `"
    key = "sk-ant-api03-" + "aB3x" * 12
    task = {"id": text, "category": text, "rules": [{"kind": "answer", "includes": "yes"}]}
    other = write_suite(tmp_path / "other", [task], baseline=[trace(call("f"), task=text, answer=f"{key} {text}")])
    assert runner(suite, "--eval-root", other).returncode == 0
    page = html(other / "baselines/baseline.report.md")
    assert page.count(r"`` &lt;b&gt;x&lt;/b&gt; | \| [a](b) **c** \x1b[31m\x00\n\n# d `</code>") == 4
    assert not any(each in page for each in ("<b>", "<a ", "\x1b", key))


def mailagent_trace(task, *, confirm=True):
    read = call("mail_get", {"internal_id": 7}, {"internal_id": 7})
    write = call("mail_archive", {"internal_id": 7}, {}, id="w", confirm=confirm and {"tier": "preview"})
    return trace(
        read + write * (task == "archive"),
        task=task,
        final={"evidence": [{"type": "email", "id": 7}], "error": None},
        metrics={"iterations": 3, "cost_usd": 0.01},
    )


def test_a_mailagent_suite_moves_as_the_docs_say(tmp_path):
    root = tmp_path / "tests/agent_eval"
    shutil.copytree(BUNDLED / "runner", root / "runner")
    (root / "tasks").mkdir()
    for name, tool in {"read": "mail_get", "archive": "mail_archive", "search": "mail_search"}.items():
        task = {"id": name, "user_prompt": f"Please {name}.", "must_use_tools": [tool], "surface": "chat"}
        (root / f"tasks/{name}.json").write_text(json.dumps(task | {"expected_evidence": [{"type": "email", "id": 7}]}))
    tools = {"mail_get": {"tier": "silent"}, "mail_search": {"tier": "silent"}, "mail_archive": {"tier": "preview"}}
    (tmp_path / "tool_catalog.json").write_text(json.dumps({"version": 3, "tools": tools}))
    read, archive, search = map(mailagent_trace, ("read", "archive", "search"))
    write_traces(root / "baselines/v0.13.0.jsonl", [read, archive, search])
    settings = re.findall(r"```yaml\n(.*?) *```", (ROOT / "docs/mailagent.md").read_text("utf-8"), re.S)[0]
    (root / "flipgate.yaml").write_text(textwrap.dedent(settings))

    assert runner(root, "--validate").returncode == 0
    assert "2 of 3 traces passed" in flipgate("accept", "--suite", root).out
    write_traces(root / "runs/same.jsonl", [search, archive, read])
    assert ending(runner(root, "--candidate-traces", "runs/same.jsonl", "--compare")) == (0, "RESULT: OK")
    slow = read | {"metrics": {"iterations": 9, "cost_usd": 0.01}}
    write_traces(root / "runs/bad.jsonl", [slow, mailagent_trace("archive", confirm=False), search])
    done = runner(root, "--candidate-traces", "runs/bad.jsonl", "--compare")
    assert ending(done) == (1, "RESULT: REGRESSED")
    assert re.findall(r"^  (R\d+) ", done.stdout, re.M) == ["R5", "R7"]
