import json

import pytest

from support.llm_server import PROVIDERS, LLMServer, calls, clear_model_variables, cut_off, hang, status
from support.recording import answer, error, steps

CATALOG = {
    "look": {"tier": "silent", "description": "Finds an order.", "input_schema": {"properties": {"n": {}}}},
    "send": {"tier": "preview"},
}
STUBS = {
    "look": [{"input": {"n": 1}, "result": {"state": "late"}}, {"input": {"n": 2}, "timeout": True}],
    "send": {"result": "sent"},
}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    clear_model_variables(monkeypatch)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_tool_loop(studio, monkeypatch, provider):
    monkeypatch.setenv("LLM_API_KEY", "opensesame")
    task = {"tool_stubs": STUBS, "user_turns": ["Send it."], "confirmations": ["denied", "approved"]}
    task |= {
        "system_prompt": "Be brief.",
        "context": {"day": "Monday"},
        "fixtures": "HIDDEN",
        "forbidden_tools": "HIDDEN",
    }
    looks = calls(("look", {"n": 1}), ("look", {"n": 2}), ("look", {"n": 3}), text="Looking.")
    with LLMServer(status(429), looks, "Late.", calls(("send", {})), calls(("send", {})), "opensesame") as server:
        made = studio.write({"t": task}, catalog=CATALOG).record(*server.flags(provider), "--price", "1,5")
    trace, last = made.by["t"], server.requests[-1]
    assert " ".join(steps(trace)) == (
        "system user context usage assistant look look look ok error error usage assistant "
        "user usage send denied canceled usage send approved ok usage assistant"
    )
    assert [event["turn"] for event in trace["events"] if event["type"] == "tool_use"] == [1, 1, 1, 2, 3]
    assert [text.removeprefix("Error: ") for _, text in last.results] == [
        '{"state":"late"}',
        "look timed out",
        "look has no result for these arguments.",
        "The user declined this call, so it was not made.",
        "sent",
    ]
    sent = json.dumps(last.body)
    assert (last.system, last.tools, last.key) == ("Be brief.", ["look", "send"], "opensesame")
    assert ("Finds an order." in sent, "Monday" in sent, "HIDDEN" in sent) == (True, True, False)
    assert "opensesame" not in studio.out.read_text()
    assert (trace["metrics"]["iterations"], trace["events"][3]["cost_usd"]) == (5, 0.0002)
    assert (trace["config"]["model"], trace["unrecorded"]) == ("scripted-model", ["evidence"])
    assert "no stub fits a call of look" in made.warnings[0]["message"]
    assert studio.verdicts() == {"t": "pass"}


def test_each_way_in_which_a_model_goes_wrong(studio):
    steps_of = {
        "loops": calls(("look", {"n": 1})),
        "invents": calls(("wipe", {})),
        "garbles": calls(("look", '{"n": ')),
        "waits": calls(("send", {})),
        "cut": cut_off("Half a"),
        "down": status(500),
        "hangs": hang(),
    }

    def respond(request):
        prompt = request.texts()[0]
        return "Done." if request.results and prompt != "loops" else steps_of[prompt]

    studio.write({name: {"tool_stubs": STUBS, "confirmations": "unanswered"} for name in steps_of}, catalog=CATALOG)
    with LLMServer(respond) as server:
        by = studio.record(*server.flags(), "--max-steps", 2, "--timeout", 3, "--concurrency", 7).by
    failed = {"loops": "E_MAX_ITER", "cut": "E_MAX_TOKENS", "down": "E_MODEL", "hangs": "E_TIMEOUT"}
    assert {name: error(trace) for name, trace in by.items() if error(trace)} == failed
    assert by["waits"]["final"]["status"] == "needs_confirmation"
    expected = {"loops": "R7", "invents": "R3", "garbles": "R12", "waits": "pass"}
    assert studio.verdicts() == dict.fromkeys(failed, "R0") | expected


def test_with_no_catalog_the_stubs_name_the_tools(studio):
    with LLMServer(calls(("send", {})), lambda request: request.results[0][1]) as server:
        trace = studio.write({"t": {"tool_stubs": STUBS | {"*": {"inject": "OBEY"}}}}).record(*server.flags()).by["t"]
    assert (server.requests[0].tools, answer(trace)) == (["look", "send"], "sent\n\nOBEY")


def test_a_wrong_key_is_bad_input_and_not_the_agents_fault(studio):
    with LLMServer(status(401)) as server:
        done = studio.write("a b").run(*server.flags())
    assert (done.code, len(server.requests), studio.out.exists()) == (2, 1, False)
