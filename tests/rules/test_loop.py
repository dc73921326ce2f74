import pytest

from support import call, trace

POLL = call("poll", {"a": 1, "b": 2}, {"state": "busy"})


@pytest.mark.parametrize(
    ("events", "codes"),
    [
        (POLL * 2, []),
        (POLL * 3, ["R13"]),
        ((POLL + call("wait")) * 2 + POLL, ["R13"]),
        (POLL * 2 + call("poll", {"b": 2.0, "a": 1}, '{"state":"busy"}'), ["R13"]),
        (POLL * 2 + call("poll", {"a": True, "b": 2}, {"state": "busy"}), []),
        (call("poll", status="error") * 3, ["R13"]),
        ([event for n in range(5) for event in call("poll", {"id": 1}, {"done": n})], []),
    ],
)
def test_only_the_same_result_of_the_same_call_is_a_repeat(judge, events, codes):
    assert judge(trace(events), rules=[{"kind": "loop"}]).codes == codes


def test_calls_whose_arguments_were_lost_are_not_known_to_be_the_same(judge):
    assert judge(trace(call("get") * 3, unrecorded=["inputs"]), rules=[{"kind": "loop"}]).verdict == "inconclusive"
