"""What each waiver of a run has set aside."""

from msgspec import Struct

from flipgate.gate.plans import waives
from flipgate.gate.results import Run
from flipgate.suite.task import Waiver


class WaiverUse(Struct):
    waiver: Waiver
    tasks: list[str]  # Those that it holds for.
    findings: int = 0


def waiver_uses(run: Run) -> list[WaiverUse]:
    """A waiver that several tasks have, as from the settings or the defaults, stands once."""
    uses: dict[str, WaiverUse] = {}
    for task_id, outcome in run.outcomes.items():
        if not outcome.plan.waivers:
            continue
        waived = [each for result in outcome.results for part, each in result.found if part == "waived"]
        for text, waiver in {repr(each): each for each in outcome.plan.waivers}.items():
            use = uses.setdefault(text, WaiverUse(waiver, []))
            use.tasks.append(task_id)
            use.findings += sum(waives(waiver, each) for each in waived)
    return list(uses.values())
