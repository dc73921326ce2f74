import site

import pytest

from support.recording import answer


def package(folder, word):
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text("from .agent import run\n")
    (folder / "words.py").write_text(f"WORD = {word!r}\n")
    (folder / "agent.py").write_text(
        "from . import words\nfrom greenhouse.words import WORD\ndef run(prompt): return words.WORD + WORD\n"
    )


@pytest.mark.parametrize(
    ("folder", "spec"),
    [
        (".", "greenhouse.agent:run"),
        ("src", "greenhouse.agent:run"),
        ("src", "bot:run"),
        ("src", "src/greenhouse/agent.py:run"),
        ("services/api", "services/api/greenhouse/agent.py:run"),
        ("services/api", "services/api/greenhouse/__init__.py:run"),
    ],
)
def test_the_work_tree_is_recorded_and_not_an_installed_copy(studio, monkeypatch, folder, spec):
    monkeypatch.setenv("PYTHONUSERBASE", str(studio.root / "installed"))
    monkeypatch.setattr(site, "USER_BASE", None)
    monkeypatch.setattr(site, "USER_SITE", None)
    installed = studio.root / site.getusersitepackages()
    package(installed / "greenhouse", "old")
    monkeypatch.syspath_prepend(installed)
    package(studio.root / folder / "greenhouse", "new")

    made = studio.write("t", "from greenhouse.agent import run").record("--agent", spec)

    assert answer(made.by["t"]) == "newnew"
