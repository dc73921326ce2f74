import base64
import itertools
import time

import pytest

from support.recording import answer, chat, error, serving, steps


def test_the_usual_request_and_each_kind_of_reply(studio):
    replies = {
        "text": "\ufeffGrüße\r\n",
        "brackets": "[1] says so",
        "latin": (200, "Grüße".encode("latin-1"), {"Content-Type": "text/plain; charset=ISO-8859-1"}),
        "events": (
            200,
            "data: Grü\n\n: ping\n\ndata: ße\r\n\r\ndata: [DONE]\n\n",
            {"Content-Type": "text/event-stream"},
        ),
        "final": {"answer": "Grüße"},
        "chat": {"messages": chat("chat", "look", "Grüße")},
        "unknown": {"steps": [{"ran": "send"}]},
        "cut": '{"messages": [{"role": "assi',
        "short": (200, "Grü", {"Content-Length": "99"}),
        "broken": (500, "the database is down", {}),
        "moved": (307, "", {"Location": "/other"}),
    }
    with serving(lambda request: replies[request.body["prompt"]]) as server:
        by = studio.write(" ".join(replies)).record("--http", server.url, "--concurrency", 3).by
    assert len(server.requests) == len(replies)
    assert set(server.requests[0].body) == {"prompt", "messages", "context", "session", "task_id", "trial", "attempt"}
    assert {answer(by[name]) for name in ("text", "latin", "events", "final", "chat")} == {"Grüße"}
    assert answer(by["brackets"]) == "[1] says so"
    assert steps(by["chat"]) == ["user", "look", "ok", "assistant"]
    assert "calls" in by["text"]["unrecorded"]
    assert "calls" not in by["chat"]["unrecorded"]
    failed = {"unknown": "E_REPLY", "cut": "E_REPLY", "short": "E_CONNECTION", "broken": "E_HTTP", "moved": "E_HTTP"}
    assert {name: error(trace) for name, trace in by.items() if error(trace)} == failed


def test_a_template_takes_secrets_from_the_environment_and_a_prompt_cannot(studio, monkeypatch):
    monkeypatch.setenv("BOT", "opensesame")
    prompt = 'a "b" & ${BOT} {context}\n'
    flags = ["--header", "Authorization: Bearer ${BOT}", "--header", "X-Api-Key: written-out", "--reply-at", "data.0"]
    flags += ["--body", '{"q": "Say: {prompt}", "ctx": "{context}", "price": "$${X}"}']
    with serving(lambda request: {"data": [f"{request.headers} {request.path}"]}) as server:
        studio.write({"t": {"user_prompt": prompt, "context": {"n": 1}}})
        trace = studio.record("--http", server.url + "/c?q={prompt}&key=in-the-url1", *flags).by["t"]
    request = server.requests[0]
    assert request.body == {"q": f"Say: {prompt}", "ctx": {"n": 1}, "price": "${X}"}
    assert request.path == "/c?q=a%20%22b%22%20%26%20%24%7BBOT%7D%20%7Bcontext%7D%0A&key=in-the-url1"
    assert request.headers["Authorization"] == "Bearer opensesame"
    assert "Bearer [REDACTED" in answer(trace)
    assert [word for word in ("opensesame", "written-out", "in-the-url") if word in studio.out.read_text()] == []


def test_a_password_in_the_address_is_sent_and_not_kept(studio):
    with serving(lambda request: f"{request.headers['Authorization']} p@ssw0rd") as server:
        trace = studio.write("t").record("--http", server.url.replace("//", "//me:p%40ssw0rd@")).by["t"]
    token = base64.b64encode(b"me:p@ssw0rd").decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {token}"
    assert trace["config"]["http"] == server.url
    assert [word for word in (token, "ssw0rd") if word in studio.out.read_text()] == []


def test_later_turns_share_a_session_or_else_carry_the_conversation(studio):
    studio.write({"t": {"user_turns": ["yes"]}})
    with serving(lambda request: "Sure?") as server:
        studio.record("--http", server.url, "--trials", 2)
        studio.record("--http", server.url, "--body", '{"q": "{{prompt}}"}')
    first, second, other, _, _, alone = (request.body for request in server.requests)
    assert first["session"] == second["session"] != other["session"]
    assert [message["content"] for message in second["messages"]] == ["t", "Sure?", "yes"]
    assert "User: t\n\nAssistant: Sure?" in alone["q"]
    assert alone["q"].endswith("yes")


def test_only_a_429_is_sent_again(studio):
    busy = [(429, "", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), (429, "", {})]
    replies = {"busy": iter([*busy[::-1], "Done."]), "down": itertools.repeat((503, "", {"Retry-After": "0"}))}
    with serving(lambda request: next(replies[request.body["prompt"]])) as server:
        by = studio.write("busy down").record("--http", server.url).by
    assert [request.body["prompt"] for request in server.requests] == ["busy"] * 3 + ["down"]
    assert (steps(by["busy"]), error(by["down"])) == (["user", "assistant"], "E_HTTP")


def test_a_server_that_never_finishes_or_is_gone_gives_error_traces(studio):
    def drip():
        while True:
            time.sleep(0.05)
            yield b"."

    with serving(lambda request: drip() if request.body["prompt"] == "a" else "Done.") as server:
        by = studio.write("a b").record("--http", server.url, "--timeout", 1).by
    assert (error(by["a"]), error(by["b"])) == ("E_TIMEOUT", None)
    assert {error(trace) for trace in studio.record("--http", server.url).lines} == {"E_CONNECTION"}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--header", "Authorization: ${FLIPGATE_NOT_SET}"], "FLIPGATE_NOT_SET, which is not set"),
        (["--header", "no colon"], "NAME: VALUE"),
        (["--body", '{"q": "{promt}"}'], "It has {promt}"),
        (["--body", '{"q": {prompt}}'], "stands in quotes"),
        (["--from", "openai-chatt"], "Did you mean `openai-chat`?"),
        (["--http", "bot.py"], "takes a web address"),
    ],
)
def test_a_bad_request_is_refused_before_any_is_sent(studio, flags, said):
    with serving(str) as server:
        done = studio.write("t").run("--http", server.url, *flags)
    assert (done.code, server.requests) == (2, [])
    assert said in done.err
