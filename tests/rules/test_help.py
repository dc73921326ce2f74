import re

import pytest

from flipgate.rules.help import help_for
from flipgate.rules.registry import DOCUMENTED
from flipgate.suite import yamltext

each_rule = pytest.mark.parametrize("rule", DOCUMENTED, ids=lambda rule: rule.kind)


@pytest.mark.parametrize("rule", [rule for rule in DOCUMENTED if rule.code], ids=lambda rule: rule.kind)
def test_the_example_fails_and_passes(judge, rule):
    [example], _ = yamltext.load(help_for(rule).example, rule.kind, 0)
    fails, passes = (
        judge({"task_id": "t", **example[side]}, catalog=example.get("catalog"), **example["task"])
        for side in ("fails", "passes")
    )
    assert fails.codes == ([rule.code] if rule.code else [])
    assert passes.passed


@each_rule
def test_every_option_is_explained(rule):
    text = help_for(rule)
    named = set(re.findall(r"`(\w+)[`:]", text.summary + text.text))
    assert {option.rstrip("*") for option in text.options} <= named
