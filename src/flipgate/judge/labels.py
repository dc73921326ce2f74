"""The verdicts that the judge is measured against: from a file, or from the hard rules."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from flipgate.errors import InputError, suggest
from flipgate.files import read_text, shown
from flipgate.gate.results import Run
from flipgate.jsonvalue import Json, id_text, is_number, unwrap
from flipgate.rules.rubric import Rubric
from flipgate.suite.documents import Model, Place, convert, read_items, without_nulls

HARD = "hard"

_MEANINGS: dict[str, bool | None] = {
    **dict.fromkeys(("pass", "true", "yes", "1"), True),
    **dict.fromkeys(("fail", "false", "no", "0"), False),
    **dict.fromkeys(("inconclusive", "insufficient_evidence", ""), None),
}


class Label(Struct):
    task_id: str
    trial: int | None
    passed: bool | None  # None where the labeller could not say.
    criterion: str | None = None  # None for the trace as a whole.
    note: str = ""
    place: Place | None = None
    origin: str | None = None  # Where the labelled trace was, if the file says.


class _Row(Model):
    task_id: str | int
    label: Any
    trial: int | None = None
    criterion: str | int | None = None
    note: Any = ""


def read_labels(file: Path) -> list[Label]:
    """Rows of JSON Lines, JSON, YAML or CSV, or the output of `flipgate check --json`."""
    items = list(_table(file)) if file.suffix.lower() in (".csv", ".tsv") else read_items(file)
    if len(items) == 1 and isinstance(report := items[0][0], dict) and isinstance(report.get("results"), list):
        labels = list(_checked(report["results"], items[0][1]))
    else:
        labels = [_label(value, place) for value, place in items]
    if not labels:
        raise InputError("there are no labels here. A row is like {task_id: refund, label: pass}.", shown(file))
    return labels


def _label(value: Json, place: Place) -> Label:
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key in _Row.__struct_fields__ or _is_slip(key)}
        if value.get("label", "") is None:
            value["label"] = ""
        if is_number(trial := unwrap(value.get("trial"))) and trial % 1 == 0:
            value["trial"] = int(trial)
    try:
        row = convert(without_nulls(value, _Row), _Row, place, "a label")
    except InputError as error:  # A row of a table has no finer place than its line.
        raise InputError(error.cause, place) from None
    word = id_text(row.label).strip().lower().replace(" ", "_")
    if word not in _MEANINGS:
        raise InputError(f"the label `{row.label}` is neither pass nor fail.{suggest(word, _MEANINGS)}", place)
    criterion = None if row.criterion in (None, "") else str(row.criterion)
    return Label(str(row.task_id), row.trial, _MEANINGS[word], criterion, id_text(row.note), place)


def _is_slip(key: str) -> bool:
    """A sheet may have columns of its own, but to skip one that says what was labelled would change the result."""
    return key in ("rule", "rule_id", "dimension", "attempt") or bool(suggest(str(key), ("trial", "criterion")))


def _checked(results: list[Json], place: Place) -> Iterator[Label]:
    for index, result in enumerate(results):
        if not isinstance(result, dict) or not {"task_id", "verdict", "origin"} <= result.keys():
            raise InputError("this is not the output of `flipgate check --json`.", place.at("results", index))
        if not result.get("attempt"):
            row = {"task_id": result["task_id"], "trial": result.get("trial"), "label": result["verdict"]}
            label = _label(row | {"note": result.get("codes") or ""}, place.at("results", index))
            label.origin = str(result["origin"])
            yield label


def _table(file: Path) -> Iterator[tuple[Json, Place]]:
    text = read_text(file)
    head = next((line for line in text.splitlines() if re.search("(?i)task.id", line)), "")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=max(",;\t|", key=head.count), skipinitialspace=True)
    names: list[str] = []
    try:
        for row in reader:
            cells, place = [cell.strip() for cell in row], Place(file, (), reader.line_num)
            keys = [cell.lower().replace(" ", "_") for cell in cells]
            if "task_id" in keys and "label" in keys:
                if twice := next((key for key in keys if key and keys.count(key) > 1), None):
                    raise InputError(f"the column `{twice}` appears twice. Keep one.", place)
                names = keys
            elif names and any(cells):
                if any(cell for index, cell in enumerate(cells) if index >= len(names) or not names[index]):
                    raise InputError("a cell of this row has no column name. Put quotes around a note.", place)
                yield {"label": ""} | {name: cell for name, cell in zip(names, cells, strict=False) if cell}, place
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}.", Place(file, (), reader.line_num)) from None
    if not names:
        raise InputError("no row names the columns `task_id` and `label`. Add one at the top.", shown(file))


def hard_labels(run: Run, rule: str | None) -> list[Label]:
    """Each trace's hard verdict or, given a rule's id or code, that rule's verdict wherever it applies."""
    if not rule:
        return [Label(r.task_id, r.trial, _MEANINGS[r.verdict], note=" ".join(r.codes)) for r in run.results]
    labels, known = [], set[str]()
    for outcome in run.outcomes.values():
        names = {
            name
            for bound in outcome.plan.checks
            for name in (bound.code, bound.name)
            if name and not isinstance(bound.rule, Rubric)
        }
        known |= names
        for result in outcome.results if rule in names else ():
            broken = [each.message for each in result.violations if rule in (each.code, each.rule)]
            unsure = any(rule in (each.code, each.rule) for each in (*result.undecided, *result.waived))
            passed = False if broken else None if unsure else True
            labels.append(Label(result.task_id, result.trial, passed, note=broken[0] if broken else ""))
    if rule not in known:
        raise InputError(f"no hard rule has the id or code `{rule}`.{suggest(rule, known)}")
    return labels
