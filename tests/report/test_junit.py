import pytest
from junitparser import JUnitXml

from support import BUNDLED
from support.project import Project, did
from support.reports import SECRETS, hostile_suite, written


def states(file):
    document = JUnitXml.fromfile(str(file))
    cases = {case.name: case.result for suite in document for case in suite}
    found = {name: type(result[0]).__name__ if result else "Passed" for name, result in cases.items()}
    counted = (len(found), *(list(found.values()).count(state) for state in ("Failure", "Skipped")))
    assert (document.tests, document.failures, document.skipped) == counted
    return found


@pytest.mark.parametrize(
    ("words", "suite", "run", "not_passed"),
    [
        (["compare"], {}, {}, {"known": "Skipped"}),
        (["compare"], {}, {"known": "read"}, {}),
        (["compare"], {}, {"guard": "send"}, {"guard": "Failure", "known": "Skipped", "[pass_drop]": "Failure"}),
        (["compare"], {"known": None}, {}, {"known": "Failure"}),
        (["check"], {}, {"find": []}, {"find": "Failure", "known": "Failure"}),
        (["check"], {}, {"known": [did("known", unrecorded=["calls"])]}, {"known": "Failure"}),
        (["check", "--min-pass-rate", "0.6"], {}, {}, {"known": "Skipped"}),
        (["check", "--min-pass-rate", "0.7"], {}, {}, {"known": "Failure"}),
        (["check", "--min-pass-rate", "0.6"], {}, {"guard": "send", "known": "read"}, {"guard": "Failure"}),
    ],
)
def test_there_is_a_failure_exactly_when_the_command_exits_1(tmp_path, monkeypatch, words, suite, run, not_passed):
    project = Project(tmp_path, monkeypatch)
    project.write(**suite)
    code, file = written("junit", tmp_path, *words, project.run(**run))
    assert states(file) == dict.fromkeys(["find", "guard", "known"], "Passed") | not_passed
    assert code == ("Failure" in not_passed.values())


def test_trace_text_stays_text_and_secrets_stay_masked(tmp_path):
    file = written("junit", tmp_path, *hostile_suite(tmp_path / "suite"))[1]
    assert not any(each in file.read_text("utf-8") for each in SECRETS)
    case, _ = next(iter(JUnitXml.fromfile(str(file))))
    for text in (case.name, case.result[0].message, case.result[0].text):
        assert "[red] </script><script>" in text and "]]>" in text and r"\x1b[31m \x00" in text
        assert "\n::" not in text


def test_a_ranking_has_a_suite_for_each_run(tmp_path):
    runs = [BUNDLED / "runs/regressed.jsonl", BUNDLED / "runs/clean.jsonl"]
    document = JUnitXml.fromfile(str(written("junit", tmp_path, "rank", *runs, "--suite", BUNDLED)[1]))
    assert [(each.name, each.tests, each.failures) for each in document] == [("clean", 27, 6), ("regressed", 27, 9)]
