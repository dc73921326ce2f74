"""Whole processes, from start to exit."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import BIN, PEER_PYTHON, ROOT, Row, command, fastest, flipgate


def measure(work: Path) -> Iterator[Row]:
    us, them = fastest(
        9,
        lambda: flipgate("compare", "tests/agent_eval/runs/regressed.jsonl"),
        lambda: command(PEER_PYTHON, "-c", "import agentevals.trajectory.match", ok=(0,)),
    )
    measured = f"{us * 1000:.0f} ms against {them * 1000:.0f} ms to import AgentEvals' matcher: {us / them:.2f}"
    yield Row("`compare` of the bundled suite", measured, "at most 0.20", us <= them / 5)

    # Both runs load the plugins of a core install, and no conftest.
    pytest = [BIN / "pytest", "-q", "--noconftest", "--disable-plugin-autoload", "-p", "flipgate.pytest_plugin"]
    cases = command(*pytest, "--collect-only", ROOT / "tests/agent_eval", ok=(0,)).count("::")
    (work / "test_empty.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(cases)))
    us, empty = fastest(
        9, lambda: command(*pytest, "tests/agent_eval", ok=(0,)), lambda: command(*pytest, cwd=work, ok=(0,))
    )
    measured = f"{us * 1000:.0f} ms against {empty * 1000:.0f} ms for {cases} empty tests: {us / empty:.2f}x"
    yield Row("`pytest tests/agent_eval`", measured, "at most 2x", us <= 2 * empty)
