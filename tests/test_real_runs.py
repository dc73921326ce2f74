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
