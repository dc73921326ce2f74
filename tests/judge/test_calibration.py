import json
import re

import pytest

from support import flipgate, write_traces
from support.judging import TASK, answer, rebooked

# Trials 3 to 5 break R1. The scripted judge passes 0, 1 and 3, fails 2 and 4, and cannot tell about 5.
REPLIES = [answer(), answer(), answer(0.2), answer(), answer(fee="fail"), answer(fee="insufficient_evidence")]
TRACES = [rebooked(f"Fee {n}.", tool="rebook" if n < 3 else "cancel", trial=n) for n in range(6)]
ROWS = [{"task_id": "rebook", "trial": n, "label": "pass" if n < 3 else "fail"} for n in range(6)]
TABLE = {"both_pass": 2, "false_fail": 1, "false_pass": 1, "both_fail": 1}


@pytest.fixture
def judged(bench):
    bench.write(*TRACES)
    bench.server.play(lambda request: REPLIES[int(re.search(r"Fee (\d)", request.texts()[0])[1])])
    assert bench.judge().code == 0
    return bench


def calibrate(*words):
    done = flipgate("judge", "calibrate", *words, "--json")
    assert done.code == 0, done.err
    return done.json


def test_labels_give_the_figures_and_the_disagreements(judged):
    labels = write_traces(judged.root / "labels.jsonl", [row | {"note": f"note {row['trial']}"} for row in ROWS])
    found = calibrate(labels)
    assert (found["table"], found["left_out"]["undecided"]) == (TABLE, 1)
    figures = [found[name]["value"] for name in ("agreement", "kappa", "false_pass_rate")]
    assert figures == pytest.approx([0.6, 1 / 6, 0.5])
    assert [(each["trial"], each["judge"]) for each in found["disagreements"]] == [(3, "pass"), (2, "fail")]
    out = flipgate("judge", "calibrate", labels).out
    for text in (
        "FALSE PASS rebook trial 3",
        "note 3",
        "Move my flight",
        "flipgate show rebook",
        "50% (9.5% to 90.5%)",
    ):
        assert text in out
    assert len(judged.server.requests) == 6


def test_hard_verdicts_serve_as_labels(judged):
    (judged.root / "check.json").write_text(flipgate("check", "--json").out)
    assert [calibrate(labels)["table"] for labels in ("hard", "hard:R1", "check.json")] == [TABLE] * 3
    assert calibrate("hard:R0")["false_pass_rate"] is None


def test_a_check_report_is_set_against_its_own_traces(judged):
    run = judged.candidate(rebooked("Fee 0.", tool="cancel"))
    (judged.root / "check.json").write_text(flipgate("check", run, "--json").out)
    done = flipgate("judge", "calibrate", "check.json")
    assert (done.code, "Run `flipgate judge run.jsonl` first." in done.err) == (2, True)
    judged.judge(run)
    assert calibrate("check.json")["table"] == dict.fromkeys(TABLE, 0) | {"false_pass": 1}


def test_one_criterion_and_the_threshold(judged):
    assert calibrate("hard", "--criterion", "fee")["table"] == TABLE | {"both_pass": 3, "false_fail": 0}
    assert calibrate("hard", "--threshold", 0.3)["table"] == TABLE | {"both_pass": 3, "false_fail": 0}
    rows = [row | {"criterion": name} for row in ROWS for name in ("fee", "clear")]
    found = calibrate(write_traces(judged.root / "labels.jsonl", rows))["by_criterion"]
    assert (found["fee"]["cases"], found["clear"]["table"]["false_fail"]) == (5, 3)


def test_tables_and_yaml_as_people_save_them(judged):
    words = ["PASS", "true", "1", "Fail", "no", "0"]
    rows = "".join(f" rebook;{n}.0;{word};Ann\r\n;;;\r\n" for n, word in enumerate(words))
    (judged.root / "labels.csv").write_bytes(
        f"\ufeffMy labels, week 3\r\nTask ID;Trial;Label;Rater;\r\n{rows}".encode()
    )
    items = "".join(f"- {{task_id: rebook, trial: {n}, label: {word}}}\n" for n, word in enumerate(words))
    (judged.root / "labels.yaml").write_text(items)
    assert [calibrate(name)["table"] for name in ("labels.csv", "labels.yaml")] == [TABLE] * 2


def test_scores_of_other_recordings_criteria_or_models_do_not_count(judged):
    assert flipgate("judge", "calibrate", "hard", "--model", "other").code == 2
    judged.write(rebooked("Fee 0, recorded again."), *TRACES[1:])
    assert calibrate("hard")["left_out"]["not_judged"] == 1
    judged.write(*TRACES, tasks=[TASK | {"metadata": {"fee": "60 EUR"}}])
    done = flipgate("judge", "calibrate", "hard")
    assert (done.code, "6 with no saved scores" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (ROWS[0], "also labelled at labels.jsonl:1"),
        (ROWS[1] | {"label": "pas"}, "Did you mean `pass`?"),
        (ROWS[1] | {"task_id": "rebok"}, "Did you mean `rebook`?"),
        (ROWS[1] | {"trial": 9}, "no trace of `rebook`, trial 9"),
        (ROWS[1] | {"trial": None}, "has 6 trials"),
        (ROWS[1] | {"criterion": "fees"}, "Did you mean `fee`?"),
        (ROWS[1] | {"criteria": "fee"}, "unknown key `criteria`"),
        (ROWS[1] | {"rule": "fee"}, "unknown key `rule`"),
        ({"task_id": "rebook"}, "needs the key `label`"),
    ],
)
def test_a_bad_label_is_named_with_its_line(bench, row, said):
    bench.write(*TRACES)
    (bench.root / "labels.jsonl").write_text(f"{json.dumps(ROWS[0])}\n{json.dumps(row)}\n")
    done = flipgate("judge", "calibrate", "labels.jsonl")
    assert (done.code, done.err.startswith("labels.jsonl:2: ")) == (2, True)
    assert said in done.err


def test_a_bad_cell_is_named_with_its_line(bench):
    (bench.root / "labels.csv").write_text("task_id,trial,label\nrebook,0,pass\nrebook,n/a,pass\n")
    assert flipgate("judge", "calibrate", "labels.csv").err.startswith("labels.csv:3: `trial`")
