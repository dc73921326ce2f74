import pytest

from support import flipgate
from support.noisy import accepted, many, recorded, suite
from support.project import commit_base, found

FLAKY = many(10, "ppfp")
NOISY = FLAKY | {"t0": "pfff"}
ON = {"allow_noise": True}
CHANGED = ("criteria_changed", None)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def compare(root, tasks, *flags, **fields):
    return found(flipgate("compare", recorded(root, tasks, **fields), "--json", "--base-ref", "base", *flags))


def replace_baseline(root, tasks, **fields):
    assert flipgate("accept", recorded(root, tasks, **fields), "--allow-regressions").code == 0


def test_a_change_cannot_allow_noise_for_itself(root):
    accepted(root, FLAKY)
    commit_base()
    suite(root, FLAKY, ON)
    flipgate("accept")
    assert compare(root, NOISY) == {CHANGED, ("flip", "t0"), ("pass_drop", None)}
    assert compare(root, NOISY, "--approve-criteria") == set()


@pytest.mark.parametrize(("settings", "flags"), [(ON, []), (None, ["--allow-noise"])])
def test_a_new_baseline_is_worse_only_beyond_noise(root, settings, flags):
    accepted(root, FLAKY, settings)
    commit_base()
    replace_baseline(root, NOISY)
    assert compare(root, FLAKY, *flags) == set()
    replace_baseline(root, many(10, "pfff"))
    assert compare(root, FLAKY, *flags) == {CHANGED}
    replace_baseline(root, FLAKY | {"t0": "ppps"})
    assert compare(root, FLAKY, *flags) == {("criteria_changed", "t0")}


def test_a_dearer_baseline_is_worse_and_an_unchanged_one_never_is(root):
    accepted(root, FLAKY, {"max_cost_growth": 0.1}, metrics={"cost_usd": 1})
    commit_base()
    assert compare(root, FLAKY, "--max-token-growth=0.1", metrics={"cost_usd": 1}) == {("growth", None)}
    replace_baseline(root, FLAKY, metrics={"cost_usd": 2})
    assert compare(root, FLAKY, metrics={"cost_usd": 1}) == {CHANGED}
