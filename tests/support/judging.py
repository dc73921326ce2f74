"""A small synthetic suite for the judge, and scripted replies about it."""

import json

from support import call, flipgate, says, trace, user, write_suite, write_traces

TASK = {
    "id": "rebook",
    "must_use_tools": ["rebook"],
    "metadata": {"fee": "50 EUR"},
    "rubric": {"correct": 0.75, "clear": 0.25},
    "rubric_ref": "guide.md",
    "rules": [{"kind": "rubric", "id": "fee", "text": "State the fee of {metadata.fee} before asking for consent."}],
}
QUOTE = "Move my flight"


def rebooked(said="The fee is 50 EUR. Shall I go on?", output="moved", tool="rebook", task="rebook", **fields):
    acted = call(tool, {"booking": "A1"}, output, confirm={"decision": "approved"})
    return trace(user("Move my flight to Friday."), says(said), user("yes"), acted, task=task, **fields)


def answer(correct=1.0, clear=0.6, fee="pass", step=0, quote=QUOTE):
    support = {"quotes": [{"step": step, "text": quote}], "reason": "Because."}
    dimensions = {"correct": support | {"score": correct}, "clear": support | {"score": clear}}
    return json.dumps({"dimensions": dimensions, "rules": {"fee": support | {"verdict": fee}}})


class Bench:
    """The suite is the working directory, and the model is `server`."""

    def __init__(self, root, server):
        self.root, self.server = root, server
        self.write()

    def write(self, *traces, tasks=(TASK,), settings=None):
        write_suite(self.root, list(tasks), settings=settings, baseline=list(traces) or [rebooked()])
        (self.root / "rubrics").mkdir(exist_ok=True)
        (self.root / "rubrics/guide.md").write_text("Best: the flight was moved.\n")

    def candidate(self, *traces):
        return write_traces(self.root / "run.jsonl", traces)

    def judge(self, *words, provider="openai"):
        return flipgate("judge", *self.server.flags(provider), *words)

    def soft(self, *words, **more):
        """The exit status, and the scores of the first trace."""
        done = self.judge("--json", *words, **more)
        assert done.json, done.err
        return done.code, done.json["results"][0]["soft"]

    def prompt(self, *words):
        done = flipgate("judge", "--dry-run", "--json", *words)
        assert done.code == 0, done.err
        return done.json["prompts"][0]["prompt"]

    def stored(self):
        """All that the judge wrote."""
        files = [file for folder in ("scores", ".flipgate") for file in (self.root / folder).rglob("*.json")]
        return "".join(file.read_text("utf-8") for file in sorted(files))
