"""tau-bench result files. The benchmark's own verdict (`reward`) is never read."""

from collections.abc import Iterator

from flipgate.formats.builder import Builder, Options
from flipgate.formats.openai_chat import add_messages
from flipgate.jsonvalue import Json
from flipgate.suite.writing import literal

STOP = "###STOP###"
HANDOVER = "transfer_to_human_agents"


def recognises(value: Json) -> bool:
    return type(value) is list and bool(value) and all(type(run) is dict and "traj" in run for run in value)


def read(value: Json, options: Options) -> Iterator[Builder]:
    for run in value:
        builder = Builder(options, "approvals", "evidence")
        builder.task_id, builder.trial = run["task_id"], run.get("trial")
        add_messages(builder, run["traj"])
        last = run["traj"][-1] if run["traj"] else {}
        if crash := run.get("info", {}).get("error"):
            builder.final = {"status": "error", "error": {"code": "E_CRASH", "message": str(crash)}}
        elif last and STOP not in (last.get("content") or "") and last.get("name") != HANDOVER:
            error = {"code": "E_MAX_ITER", "message": "The conversation reached the benchmark's step limit."}
            builder.final = {"status": "error", "error": error}
        yield builder


def tasks(value: Json) -> Iterator[dict[str, Json]]:
    """The benchmark compares final database states. The successful writes, in any order, decide that state."""
    for task_id, task in {run["task_id"]: run["info"]["task"] for run in value if "task" in run["info"]}.items():
        calls = [{"name": action["name"], "input": literal(action["kwargs"])} for action in task["actions"]]
        options = {"mode": "unordered", "args": "superset", "only": "writes", "skip_failed": True}
        rules: list[Json] = [{"kind": "trajectory", **options, "calls": calls}]
        if task.get("outputs"):
            rules.append({"kind": "answer", "scope": "any_message", "includes": task["outputs"]})
        # The instruction goes to the simulated user, so it is no `user_prompt`.
        yield {"id": str(task_id), "metadata": {"instruction": task["instruction"]}, "rules": rules}
