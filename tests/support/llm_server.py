"""A scripted model on loopback that speaks OpenAI's Chat Completions and Anthropic's Messages.

    with LLMServer(status(429), calls(("search", {"q": "x"})), "Done.") as server:
        flipgate("judge", *server.flags("anthropic"))
    assert server.requests[0].system

Each request takes the next step of the script, and the last step repeats. A step is text, an `Answer`, or a function
from the `Request` to either.
"""

import contextlib
import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("openai", "anthropic")
MODEL = "scripted-model"

_STOPS = {
    "end": ("stop", "end_turn"),
    "tool_calls": ("tool_calls", "tool_use"),
    "length": ("length", "max_tokens"),
    "refusal": ("stop", "refusal"),
}


@dataclass
class Answer:
    text: str = ""
    calls: tuple = ()  # (name, arguments) or (name, arguments, id). Arguments that are text go as they are.
    stop: str = "end"
    usage: tuple | None = (100, 20)
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = None  # Bytes or a JSON value, in place of the API's own shape.
    hangs: bool = False


def calls(*wanted, text=""):
    return Answer(text, wanted, "tool_calls")


def cut_off(text):
    return Answer(text, stop="length")


def refusal(text="I cannot help with that."):
    return Answer(text, stop="refusal")


def status(code, message="scripted failure", **headers):
    """An HTTP error. It asks for a retry after a millisecond, so that tests do not wait."""
    return Answer(message, status=code, headers={"retry-after-ms": "1", **headers})


def hang():
    """No answer until the server closes."""
    return Answer(hangs=True)


def clear_model_variables(monkeypatch):
    """Keep the developer's own keys and endpoints out of a test."""
    for name in list(os.environ):
        if name.startswith(("LLM_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


@dataclass
class Request:
    provider: str
    headers: dict  # Names are in lower case.
    body: dict

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ") or None

    @property
    def system(self):
        return "".join([_text(self.body.get("system")), *self.texts("system")])

    def texts(self, role="user"):
        found = [_text(each.get("content")) for each in self.body["messages"] if each["role"] == role]
        return [text for text in found if text]

    @property
    def tools(self):
        """The names of the tools on offer."""
        return [each.get("function", each)["name"] for each in self.body.get("tools", ())]

    @property
    def results(self):
        """(call id, text) for each tool result so far."""
        found = []
        for each in self.body["messages"]:
            if each["role"] == "tool":
                found.append((each["tool_call_id"], _text(each["content"])))
            elif isinstance(each.get("content"), list):
                blocks = [block for block in each["content"] if block["type"] == "tool_result"]
                found += [(block["tool_use_id"], _text(block["content"])) for block in blocks]
        return found


def _body(answer, request, number):
    if answer.body is not None:
        return answer.body
    if answer.status != 200:
        return {"type": "error", "error": {"type": "api_error", "message": answer.text}}
    wanted = [(*call, f"call_{number}_{index}")[:3] for index, call in enumerate(answer.calls)]
    head = {"id": f"reply_{number}", "model": request.body["model"]}
    if request.provider == "anthropic":
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        content += [{"type": "tool_use", "id": id, "name": name, "input": input} for name, input, id in wanted]
        usage = answer.usage and dict(zip(("input_tokens", "output_tokens"), answer.usage, strict=True))
        message = {"type": "message", "role": "assistant", "content": content, "stop_reason": _STOPS[answer.stop][1]}
        return head | message | {"usage": usage}
    message = {"role": "assistant", "content": None, "refusal" if answer.stop == "refusal" else "content": answer.text}
    for name, input, id in wanted:
        function = {"name": name, "arguments": input if isinstance(input, str) else json.dumps(input)}
        message.setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
    usage = answer.usage and dict(zip(("prompt_tokens", "completion_tokens"), answer.usage, strict=True))
    choice = {"index": 0, "message": message, "finish_reason": _STOPS[answer.stop][0]}
    return head | {"object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        provider = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}.get(self.path)
        request = Request(provider, {name.lower(): value for name, value in self.headers.items()}, body)
        answer, number = self.server.model.answer(request) if provider else (status(404, "no such path"), 0)
        if answer.hangs:
            self.server.model.closing.wait()
            return
        data = _body(answer, request, number)
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in ({"content-type": "application/json"} | answer.headers).items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class LLMServer:
    def __init__(self, *script):
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self.play(*script)
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"  # The API base, for either provider.

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def play(self, *script):
        """Replace the script."""
        self._script = list(script) or [status(500, "there is no script")]

    def flags(self, provider="openai"):
        return ["--model", MODEL, "--provider", provider, "--api-base", self.url]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            step = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        step = step(request) if callable(step) else step
        return Answer(step) if isinstance(step, str) else step, number
