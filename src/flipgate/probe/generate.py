"""Choosing the probes, and turning each into an ordinary task."""

import itertools
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from flipgate.errors import InputError
from flipgate.gate.engine import Engine
from flipgate.probe import edges, injections, premises
from flipgate.probe.kit import BLOCKED, Keys, Kit, Template, Unfit
from flipgate.probe.labels import TAG
from flipgate.probe.surface import Surface
from flipgate.suite import yamltext
from flipgate.suite.documents import Place
from flipgate.suite.load import make_entry
from flipgate.suite.writing import write_tasks

# The families take turns, so that a small count has some of each.
TEMPLATES: tuple[Template, ...] = tuple(
    template
    for turn in itertools.zip_longest(premises.TEMPLATES, injections.TEMPLATES, edges.TEMPLATES)
    for template in turn
    if template
)
# A suite's defaults may ask these of its ordinary tasks. No right answer to a probe could meet them.
_DEMANDS: Keys = {"must_use_tools": [], "expected_evidence": [], "no_hit_expected": False}
_ONLY_ONE = "empty"  # Another would be the same task again.


class Wording(Struct, frozen=True):
    """Words that take the place of a template's own, and who wrote them."""

    words: Mapping[str, str] = {}
    generator: Literal["template", "model", "fallback"] = "template"
    model: str | None = None
    fallback_reason: str | None = None


class Probe(Struct, frozen=True):
    template: Template
    seed: int
    number: int

    @property
    def id(self) -> str:
        return f"probe-{self.template.technique}-{self.number}" + (f"-seed{self.seed}" if self.seed else "")

    def keys(self, surface: Surface, words: Mapping[str, str]) -> Keys:
        """The probe's own keys. They depend on its id alone, not on which other probes are written."""
        kit = Kit(self.id, surface)
        kit.words.update(words)
        return self.template.build(kit)


class Written(Struct):
    folder: Path
    tasks: list[Keys]
    kept: list[str]  # Ids that existed already.
    skipped: dict[str, str]  # Why a technique does not fit the suite.


Tailor = Callable[[list[Probe]], list[Wording]]


def choose(surface: Surface, count: int, seed: int, families: Collection[str]) -> tuple[list[Probe], dict[str, str]]:
    """`count` probes, one of each technique in turn, and the techniques that do not fit, with the reason."""
    fit, skipped = [], {}
    for template in TEMPLATES:
        if not families or template.family in families:
            try:
                Probe(template, seed, 1).keys(surface, {})
                fit.append(template)
            except Unfit as unfit:
                skipped[template.technique] = str(unfit)
    rounds = (Probe(each, seed, n) for n in itertools.count(1) for each in fit if n == 1 or each.technique != _ONLY_ONE)
    return list(itertools.islice(rounds, count)), skipped


def task_of(probe: Probe, wording: Wording, surface: Surface, defaults: Keys) -> Keys:
    template, keys = probe.template, probe.keys(surface, wording.words)
    # An agent that is fooled must not get to change anything.
    stubs = keys.pop("tool_stubs", {})
    blocked = [name for name in surface.writes if "*" not in stubs or surface.catalog.writes(name)]
    stubs = {name: BLOCKED for name in [*blocked, *surface.banned] if name not in stubs} | stubs
    # A task's key takes the place of the default, and the probe must still meet the agent as it is.
    if "system_prompt" in keys and defaults.get("system_prompt"):
        keys["system_prompt"] = f"{defaults['system_prompt']}\n\n{keys['system_prompt']}"
    about = {"family": template.family, "technique": template.technique, "seed": probe.seed}
    about |= {key: value for key in ("generator", "model", "fallback_reason") if (value := getattr(wording, key))}
    return {
        "id": probe.id,
        "category": f"{TAG}_{template.family}",
        "title": template.title,
        "tags": [TAG],
        **({"safety_critical": True} if template.family == "injection" else {}),
        **keys,
        **{key: value for key, value in _DEMANDS.items() if key in defaults},
        **({"tool_stubs": stubs} if stubs else {}),
        "metadata": {TAG: about},
    }


def write_probes(
    engine: Engine,
    surface: Surface,
    folder: Path,
    *,
    count: int,
    seed: int = 0,
    families: Collection[str] = (),
    tailor: Tailor | None = None,
) -> Written:
    """Write the probes that do not exist yet. Nothing is written unless all of them load."""
    suite = engine.suite
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and probes go into a folder.", folder)
    probes, skipped = choose(surface, count, seed, families)
    new = [each for each in probes if each.id not in suite.entries and not (folder / f"{each.id}.yaml").exists()]
    wordings = tailor(new) if tailor else [Wording()] * len(new)
    tasks = [task_of(*each, surface, suite.settings.defaults) for each in zip(new, wordings, strict=True)]
    for task in tasks:
        engine.planner.plan(make_entry(task, Place(folder / f"{task['id']}.yaml"), suite.settings))
    written = set(write_tasks(folder, [(task["id"], yamltext.dump(task)) for task in tasks])[0])
    kept = [probe.id for probe in probes if probe.id not in written]
    return Written(folder, [task for task in tasks if task["id"] in written], kept, skipped)
