import pytest

import flipgate as package
from flipgate import InputError, assert_trace, load_suite, read_traces, to_json, to_text
from support import flipgate
from support.project import did, traces


def test_every_public_name_loads():
    assert all(getattr(package, name) for name in package.__all__)
    assert not hasattr(package, "absent")


def test_it_says_what_the_command_says(project):
    suite = project.root.rename(project.top / "tests/elsewhere")
    gate, run = load_suite(suite), project.run(guard="send")
    for command, outcome in (("check", gate.check(run)), ("compare", gate.compare(run))):
        assert to_json(outcome) == flipgate(command, run, "--suite", suite, "--json").json
        assert to_text(outcome) + "\n" == flipgate(command, run, "--suite", suite).out


def test_traces_come_as_paths_dicts_or_objects(project):
    gate, run = load_suite(project.root), project.run(guard="send")
    for source in (str(run), [run], iter(traces(guard="send")), read_traces(run)):
        assert [each.kind for each in gate.compare(source).findings] == ["flip", "pass_drop"]
    assert gate.check(tasks="find").ok and not gate.check().ok
    with pytest.raises(InputError, match="nothing was checked"):
        gate.check([])


def test_one_trace(project):
    gate = load_suite()
    assert gate.assert_passes(did("find", "search")).passed
    assert gate.check_trace(did("find", "send"), "guard").codes == ["R2"]
    with pytest.raises(InputError, match="expected one trace"):
        gate.check_trace(traces())


def test_assert_trace_needs_no_suite_and_is_never_green_by_accident():
    assert assert_trace(did("t", "read"), must_use_tools=["read"]).passed
    with pytest.raises(AssertionError, match="R2 forbidden_calls, step 0"):
        assert_trace(did("t", "send"), forbidden_tools=["send"])
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_trace(did("t", "send"))
    with pytest.raises(InputError, match="Did you mean `forbidden_tools`"):
        assert_trace(did("t", "send"), forbiden_tools=["send"])
