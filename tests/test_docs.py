import re

import pytest

from support import ROOT, flipgate

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])


def test_the_rules_page_is_what_the_rules_say():
    assert flipgate("rules", "--markdown").out == (ROOT / "docs/rules.md").read_text("utf-8"), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ["task", "policy", "settings"])
def test_the_published_schemas_are_current(name):
    assert flipgate("schema", name).out == (ROOT / f"schemas/{name}.json").read_text("utf-8"), "run `make docs`"
