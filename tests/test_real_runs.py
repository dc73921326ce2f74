"""The 200 airline runs of tau-bench, whose verdicts were reached independently of flipgate."""

import json

from support import flipgate, shared_data


def test_every_verdict_agrees_with_the_benchmark_without_reading_its_reward(tmp_path):
    data = shared_data("tau-airline")
    runs = json.loads((data / "gpt-4o-airline.json").read_bytes())
    rewarded = {(str(run["task_id"]), run["trial"]): run.pop("reward") == 1 for run in runs}
    for run in runs:
        run["info"].pop("reward_info", None)
    (tmp_path / "blind.json").write_text(json.dumps(runs))
    traces = tmp_path / "air/runs/all.jsonl"

    assert flipgate("import", tmp_path / "blind.json", "-o", traces, "--tasks-out", tmp_path / "air/tasks").code == 0
    done = flipgate("check", traces, "--suite", tmp_path / "air", "--catalog", data / "tool_catalog.json", "--json")

    results = done.json["results"]
    assert {(each["task_id"], each["trial"]): each["verdict"] == "pass" for each in results} == rewarded
    summary = done.json["summary"]
    assert (done.code, summary["passed"], summary["failed"], summary["inconclusive"]) == (1, 84, 116, 0)
    assert sum("R7" in each["codes"] for each in results) == 5
    assert {code for each in results for code in each["codes"]} == {"R7", "R9", "R15"}


def test_the_policy_is_broken_by_exactly_the_runs_that_a_separate_script_found(airline):
    data = shared_data("tau-airline")
    expected = json.loads((data / "policy-expected.json").read_text())
    done = flipgate("check", airline / "runs/all.jsonl", "--suite", airline, "--policy", data / "policy.yaml", "--json")
    codes = {f"{each['task_id']}/{each['trial']}": set(each["codes"]) for each in done.json["results"]}

    rewarded = set(expected.pop("rewarded_but_breaks_policy"))
    for code, runs in expected.items():
        assert {run for run in codes if code in codes[run]} == set(runs), code
    assert {run for run in codes if codes[run] and codes[run] <= set(expected)} == rewarded
    assert done.json["summary"]["inconclusive"] == 0
