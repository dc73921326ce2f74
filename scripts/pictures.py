"""Makes the pictures in docs/images from the bundled suite. Needs the dev extra, and Chromium on the PATH."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
WORDS = ["compare", "tests/agent_eval/runs/regressed.jsonl"]
TERMINAL = """<body style="margin: 0; background: #0e1116; color: #e4e8ee">
<pre style="margin: 0; padding: 20px 24px; font: 13px/1.45 monospace; white-space: pre-wrap">{code}</pre>"""
# Black, red, green, yellow, blue, magenta, cyan and white, as in the report's dark colours.
COLOURS = ["0e1116", "f0565f", "62d488", "ecc05b", "7db3ff", "c0a6ff", "6fd3dc", "ffffff"]
PALETTE = [tuple(bytes.fromhex(each)) for each in COLOURS]
THEME = TerminalTheme((70, 76, 86), (228, 232, 238), PALETTE)  # Dim text is blended with the first.


def on_a_terminal(*words: str) -> str:
    """What the command prints where it has colours."""
    reader, writer = os.openpty()
    environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    command = [sys.executable, "-m", "flipgate", *words]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=writer), os.fdopen(reader, "rb", 0) as screen:
        os.close(writer)
        printed = b""
        with contextlib.suppress(OSError):  # On Linux, this is how a terminal's output ends.
            while piece := screen.read(4096):
                printed += piece
    return printed.decode().replace("\r\n", "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report = Path(scratch, "report.html")
        console = Console(file=io.StringIO(), record=True, soft_wrap=True)
        printed = on_a_terminal(*WORDS, "--html", str(report)).rstrip()
        console.print(Text.from_ansi(f"$ flipgate {' '.join(WORDS)} --html report.html\n{printed}"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1260, "height": 100}, device_scale_factor=1.5)
        page.set_content(console.export_html(theme=THEME, code_format=TERMINAL, inline_styles=True))
        page.screenshot(path=IMAGES / "terminal.png", full_page=True)
        page.set_viewport_size({"width": 1200, "height": 916})
        page.goto(report.as_uri())
        page.screenshot(path=IMAGES / "report.png")
        page.locator(".findings a").first.click()
        page.locator(".offending").wait_for()
        page.locator("#task").screenshot(path=IMAGES / "task.png")


if __name__ == "__main__":
    main()
