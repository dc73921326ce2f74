"""Synthetic runs of a shop assistant and of a coding agent, for the tests of `learn` and `mutate`."""

import json

from support import call, flipgate, says, trace, user, write_traces

SHOP = {"get_order": {"write": False}, "search": {"write": False}, "refund": {"write": True}, "mail": {"write": True}}
CODING = {name: {"write": name != "Read"} for name in ("Read", "Edit", "Bash")}

ORDER = {"order_id": "A17", "total": 40, "card_id": "card_4421", "related": [{"order_id": "B22"}]}
LOOK = call("get_order", {"order_id": "A17"}, ORDER)
REFUND = call("refund", {"order_id": "A17", "card_id": "card_4421", "amount": 40}, {"order_id": "A17", "done": True})


def refund_run(*calls, **fields):
    """A refund that the user agreed to. `calls` take the place of the refund."""
    talk = [*user("Refund order A17."), *LOOK, *says("That is 40 euros. Shall I?"), *user("Yes, please.")]
    return trace(talk, *(calls or [REFUND]), says("I refunded 40 euros."), answer=None, **fields)


def coding_run(cwd="/tmp/w1", file="src/app.py", command="pytest -q", **fields):
    return trace(
        user("Fix the failing test."),
        call("Read", {"file_path": f"{cwd}/src/app.py"}, "x = 1"),
        call("Edit", {"file_path": f"{cwd}/{file}", "old_string": "x = 1", "new_string": "x = 2"}, "ok"),
        call("Bash", {"command": f"cd {cwd} && {command}", "description": f"Run the tests in {cwd}"}, "3 passed"),
        answer="Fixed: 3 passed.",
        config={"cwd": cwd},
        **fields,
    )


class Learner:
    """Learns into an empty folder, and judges other runs by the drafts."""

    def __init__(self, root):
        self.root = root

    def learn(self, *runs, catalog=SHOP, code=0):
        self.root.mkdir(exist_ok=True)
        if catalog is not None:
            (self.root / "tool_catalog.json").write_text(json.dumps({"tools": catalog}))
        runs = [{"trial": trial} | run for trial, run in enumerate(runs)]
        good = write_traces(self.root / "good.jsonl", runs)
        self.done = flipgate("learn", good, "--tasks-out", self.root / "tasks", "--suite", self.root, "--json")
        assert self.done.code == code, self.done
        if code == 0:
            assert flipgate("check", good, "--suite", self.root).code == 0
        return self

    @property
    def text(self):
        return "".join(file.read_text("utf-8") for file in sorted(self.root.glob("tasks/*")))

    def verdict(self, run):
        done = flipgate("check", write_traces(self.root / "other.jsonl", [run]), "--suite", self.root, "--json")
        assert done.json, done.err
        return done.json["results"][0]["verdict"]
