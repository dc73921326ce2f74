"""A project to record in, and a scripted HTTP agent on loopback."""

import contextlib
import json
import os
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from support import flipgate, write_suite

HEAD = "import asyncio, os, sys, threading, time\nfrom pathlib import Path\nimport flipgate\n"
AGENT = ("--agent", "bot:agent")


class Studio:
    """A suite in the working directory. Each task is given by its id, which is also its prompt unless it has one."""

    def __init__(self, root, monkeypatch):
        monkeypatch.chdir(root)
        self.root, self.out = root, root / "runs/new.jsonl"

    def write(self, tasks, code="", **suite):
        tasks = tasks if isinstance(tasks, dict) else {name: {} for name in tasks.split()}
        usual = {"rules": [{"kind": "answer", "excludes": ["wrong"]}]}
        write_suite(
            self.root, [{"id": name, "user_prompt": name, **usual, **keys} for name, keys in tasks.items()], **suite
        )
        (self.root / "bot.py").write_text(HEAD + textwrap.dedent(code), "utf-8")
        return self

    def run(self, *flags):
        return flipgate("record", "-o", self.out, *flags)

    def record(self, *flags):
        """The summary, with the file's traces as `by`, by task, and all of them as `lines`."""
        done = self.run("--json", *flags)
        assert done.code == 0, done.err
        lines = self.lines()
        return SimpleNamespace(**done.json, lines=lines, by={each["task_id"]: each for each in lines})

    def lines(self):
        return [json.loads(line) for line in self.out.read_bytes().splitlines()]

    def verdicts(self):
        """The codes that each task breaks, or else its verdict."""
        results = flipgate("check", self.out, "--json").json["results"]
        return {each["task_id"]: " ".join(each["codes"]) or each["verdict"] for each in results}


def steps(trace):
    """A trace's events in a word or two each."""
    words = ("role", "name", "decision", "status")
    return [next((event[key] for key in words if key in event), event["type"]) for event in trace["events"]]


def answer(trace):
    return trace["final"].get("answer")


def error(trace):
    return trace["final"].get("error", {}).get("code")


def chat(prompt, tool, text, **arguments):
    """OpenAI chat messages with one call."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "x", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "x", "content": "found"},
        {"role": "assistant", "content": text},
    ]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        os.kill(pid, 0)
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except ProcessLookupError:
        return True
    except OSError:
        return False


@contextlib.contextmanager
def serving(respond):
    """`respond(request)` gives a body, or (status, body, headers). A body that is an iterator is sent as it comes."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers["content-length"] or 0))
            body = json.loads(raw) if raw.startswith(b"{") else raw.decode()
            requests.append(request := SimpleNamespace(path=self.path, headers=self.headers, body=body))
            reply = respond(request)
            status, data, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            data = json.dumps(data) if isinstance(data, dict | list) else data
            data = data.encode() if isinstance(data, str) else data
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for part in [data] if isinstance(data, bytes) else data:
                    self.wfile.write(part)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()
