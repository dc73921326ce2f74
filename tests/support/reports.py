"""Synthetic suites whose reports are hard to get right."""

import json

from markdown_it import MarkdownIt

from flipgate.gate.rubrics import criteria_of
from flipgate.suite.scores import Dimension, RuleScore, SavedScores, Scores, trace_digest
from flipgate.trace.jsonl import from_dict
from flipgate.workflow.checking import open_suite
from support import call, flipgate, says, trace, user, write_suite, write_traces
from support.project import KEY

HOSTILE = (
    "../x,y:z [red] </script><script>alert(1)</script> <!-- <img src=//a.test/i> ]]> a|b \\| `` ``` **b** [l](u) @team "
    "#1 GH-2 www.a.test :tada: \x1b[31m \x00 \uffff \u202e %0A\n::error::forged\n```\n</details>\n# heading {{ 7*7 }}"
)
PASSWORD, CARD = "hunter2-hunter2", "card-4111"
SECRETS = (KEY, PASSWORD, CARD)


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def save_scores(root, record, score=0.75, text="clear"):
    dimensions = [Dimension(name="clarity", weight=1, score=score, reason=text)]
    engine = open_suite(root)
    asked = criteria_of(engine, engine.plans[record["task_id"]]).digest
    about = {"criteria": asked, "provider": "p", "prompt_version": "1", "judged_at": "2026-01-01"}
    scores = Scores(
        task_id=record["task_id"],
        trial=record.get("trial", 0),
        trace=trace_digest(from_dict(record)),
        model=f"judge {text}",
        score=score,
        dimensions=dimensions,
        rules=[RuleScore(name="polite", text="Be polite.", verdict=None, reason=text)],
        **about,
    )
    SavedScores(root).save(scores)


def hostile_suite(root):
    """Every text that a report shows holds markup and secrets. Gives the arguments of a red `compare`."""
    text = f"{HOSTILE} {KEY} {CARD}"
    waiver = {"code": "R3", "reason": text}
    task = {"id": HOSTILE, "title": text, "category": text, "forbidden_tools": ["send*"], "waive": [waiver]}
    settings = {"redact": {"keys": ["password"], "patterns": [r"card-\d+"]}, "policy": "policy.json"}
    good = trace(user(HOSTILE), call("read"), task=HOSTILE, config={"model": "a"})
    write_suite(root, [task], settings=settings, baseline=[good])
    rules = [{"kind": "rubric", "id": HOSTILE, "text": text}, {"kind": "loop", "id": f"2{HOSTILE}"}]
    (root / "policy.json").write_text(json.dumps({"version": HOSTILE, "rules": rules}))
    save_scores(root, good, text=HOSTILE)
    sent = call(f"send {HOSTILE}", {"password": PASSWORD, text: text}, text, confirm=True)
    bad = trace(user(text), sent, says(f"{text} {PASSWORD}"), task=HOSTILE, config={"model": text})
    return "compare", write_traces(root / "run.jsonl", [bad]), "--suite", root


def written(kind, folder, *words):
    """Run a command, and give its exit status and the file of its report."""
    file = folder / f"report.{kind}"
    done = flipgate(*words, f"--{kind}", file)
    assert done.code in (0, 1), done.err
    return done.code, file
