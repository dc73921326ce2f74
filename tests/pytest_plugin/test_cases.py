import json
from types import SimpleNamespace

from flipgate.pytest_plugin.cases import Cases
from support.project import CATALOG, Project


def test_a_case_holds_the_catalog_to_the_tool_definitions(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    project.write({"tool_source": "tools.json"}, {name: {"input_schema": {"type": "object"}} for name in CATALOG})

    def verdict(names, candidate=None):
        if names:
            tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
            (project.root / "tools.json").write_text(json.dumps(tools))
        cases = Cases(project.root, SimpleNamespace(candidate_traces=candidate), tmp_path)
        return cases.suite_cases()["catalog-matches-tools"]()

    absent, drifted = verdict(None), verdict([*CATALOG, "refund"])
    assert (absent.state, drifted.state) == ("failed", "failed")
    assert "tools.json" in absent.text and "refund" in drifted.text and "flipgate catalog build" in drifted.text
    assert verdict([*CATALOG, "refund"], [project.run()]).state == "xfailed"
    assert verdict(CATALOG).state == "passed"
