import io

import pytest

from flipgate.cli import progress


@pytest.mark.parametrize(("terminal", "patience", "drawn"), [(True, 0, True), (True, 600, False), (False, 0, False)])
def test_the_bar_appears_only_for_long_work_on_a_terminal(monkeypatch, terminal, patience, drawn):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    with progress.progress_bar("Checking", 10) as advance:
        if advance:
            advance(5)
    assert ("50%" in screen.getvalue()) == drawn
