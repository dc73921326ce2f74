"""The command in a process of its own, under a cap on memory and processor time."""

import os
import subprocess
import sys

MEMORY, SECONDS = 1 << 30, 10


def start(*words, before="", env=None, **streams):
    """`before` is Python that runs first, with `os`, `resource` and `signal` imported."""
    script = (
        "import os, resource, signal, sys\n"
        f"resource.setrlimit(resource.RLIMIT_AS, ({MEMORY}, {MEMORY}))\n"
        f"resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))\n"
        f"{before}\nfrom flipgate.cli import main\nsys.exit(main())"
    )
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [sys.executable, "-B", "-c", script, *map(str, words)]
    return subprocess.Popen(command, env=os.environ | (env or {}), encoding="utf-8", **streams)


def finish(process):
    out, err = process.communicate(timeout=120)
    assert "Traceback" not in (err or "") and "Exception ignored" not in (err or ""), err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def capped(*words, **options):
    return finish(start(*words, **options))
