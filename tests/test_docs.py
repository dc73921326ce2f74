import re

import pytest

from support import ROOT, flipgate

PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("tests/*/*.md")]
)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_rules_page_is_what_the_rules_say():
    assert flipgate("rules", "--markdown").out == (ROOT / "docs/rules.md").read_text("utf-8"), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    assert [target for target, _ in links if not (page.parent / target).exists()] == []
    assert [name for target, name in links if name and name not in anchors(page.parent / (target or page.name))] == []


@pytest.mark.parametrize("name", ["task", "policy", "settings"])
def test_the_published_schemas_are_current(name):
    assert flipgate("schema", name).out == (ROOT / f"schemas/{name}.json").read_text("utf-8"), "run `make docs`"
