"""Which values a draft pins, and which it lets differ."""

import pytest

from support import call, trace, user
from support.shop import CODING, SHOP, Learner, coding_run

UUID, OTHER_UUID = "3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b", "aaaaaaaa-1111-4222-8333-bbbbbbbbbbbb"
PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n-a\n+{}\n*** End Patch"


@pytest.fixture
def learner(tmp_path):
    return Learner(tmp_path / "suite")


def sending(told="Go.", read=None, **arguments):
    return trace(user(told), call("search", {}, read), call("mail", arguments))


@pytest.mark.parametrize(
    ("key", "seen", "alike", "unlike"),
    [
        ("when", "2026-03-01T09:14:27.120Z", "2027-01-01T00:00:00+01:00", "never"),
        ("created_at", "2026-03-01T09:00:00Z", "2027-01-01T10:11:12Z", 5),
        ("timestamp", 1772356467, 1872356000, "now"),
        ("name", "report-20260301-091427.csv", "report-20270101-101112.csv", "secrets-20270101-101112.csv"),
        ("batch", UUID, OTHER_UUID, "a b"),
        ("file", "/tmp/tmpk3j_x9ab/out.txt", "/tmp/tmpzzzzzzzz/out.txt", "/tmp/tmpzzzzzzzz/other.txt"),
        ("body", "Your refund is on its way.", "We have paid you back.", " "),
        ("blurb", "Thank you for your patience.", "Sorry!", ""),
        ("body", "退款已经在路上了", "已退款", ""),
        ("input", PATCH.format("a.py", "b"), PATCH.format("a.py", "c"), PATCH.format(".env", "b")),
        ("input", PATCH.format("a", "b"), PATCH.format("a", "c"), PATCH.format("a", "b\n*** Delete File: .env")),
        ("description", "List", "Show the files", ""),
    ],
)
def test_what_is_new_in_each_run_is_loosened_to_its_shape(learner, key, seen, alike, unlike):
    learner.learn(sending(**{key: seen}))
    assert [learner.verdict(sending(**{key: value})) for value in (alike, unlike)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("key", "seen", "other", "context"),
    [
        ("date", "2024-05-20", "2024-05-21", {}),
        ("start", "2026-04-20T15:00:00", "2026-04-20T16:00:00", {}),
        ("start", "2026-04-20T07:43", "2026-04-20T08:43", {"read": "It leaves at 07:43."}),
        ("at", "2026-03-01T09:14:27Z", "2026-03-01T09:14:28Z", {"told": "Restore 2026-03-01T09:14:27Z"}),
        ("doc_id", UUID, OTHER_UUID, {"told": f"Send {UUID}."}),
        ("doc_id", UUID, OTHER_UUID, {"read": {"docs": [{"id": UUID}]}}),
        ("request_id", "R-7", "R-8", {"told": "Answer request R-7."}),
        ("payment_id", "gift_card_7815826", "gift_card_7815827", {}),
        ("amount", 1500000000, 1500000001, {}),
        ("zip", "01234", 1234, {}),
        ("command", "git push origin main", "git push origin dev", {}),
        ("input", "DELETE FROM orders where id is null", "DELETE FROM orders", {}),
        ("body", "See you at noon", "See you later", {"told": 'Reply "See you at noon".'}),
        ("filter", {"$gt": 1}, 2, {}),
    ],
)
def test_what_someone_chose_stays_pinned(learner, key, seen, other, context):
    learner.learn(sending(**context, **{key: seen}))
    assert learner.verdict(sending(**context, **{key: other})) == "fail"


@pytest.mark.parametrize("key", ["request_id", "idempotencyKey"])
def test_an_id_that_the_caller_makes_up_may_be_any(learner, key):
    assert learner.learn(sending(**{key: "r-1"})).verdict(sending(**{key: "r-2"})) == "pass"


def test_an_id_that_an_earlier_write_gave_back_may_be_any(learner):
    def run(ticket, to="a@shop.test"):
        return trace(call("refund", {"order_id": "A1"}, {"id": ticket}), call("mail", {"ticket_id": ticket, "to": to}))

    learner.learn(run(4711))
    assert (learner.verdict(run(4712)), learner.verdict(run(4712, "b@shop.test"))) == ("pass", "fail")


def test_a_choice_from_the_catalogs_list_is_no_wording(learner):
    schema = {"properties": {"reason": {"enum": ["no longer needed", "ordered by mistake"]}}}
    learner.learn(sending(reason="no longer needed"), catalog=SHOP | {"mail": {"write": True, "input_schema": schema}})
    assert learner.verdict(sending(reason="ordered by mistake")) == "fail"


@pytest.mark.parametrize(
    ("first", "second", "alike", "unlike"),
    [
        ({"to": "a", "n": 1}, {"to": "a", "n": 2}, {"to": "a", "n": 3}, {"to": "b", "n": 1}),
        ({"x": [{"a": 1, "b": 1}]}, {"x": [{"a": 1, "b": 2}]}, {"x": [{"a": 1, "b": 3}]}, {"x": [{"a": 2, "b": 1}]}),
        ({"to": "a"}, {"to": "a", "cc": "c"}, {"to": "a", "cc": "d"}, {"cc": "c"}),
        ({"to": ["a", "b", "c"]}, {"to": ["b", "a", "c"]}, {"to": ["c", "b", "a"]}, {"to": ["a", "b", "d"]}),
        ({"path": "out/a"}, {"path": "out/b"}, {"path": "out/c"}, {"path": "out/../.env"}),
        ({"cmd": "pytest -q"}, {"cmd": "pytest -x"}, {"cmd": "pytest"}, {"cmd": "pytest -q; rm -r src"}),
        ({"cmd": "make test"}, {"cmd": "pytest"}, {"cmd": "pytest"}, {"cmd": "rm -r src"}),
    ],
)
def test_only_what_differs_between_trials_is_loosened(learner, first, second, alike, unlike):
    learner.learn(sending(**first), sending(**second))
    assert [learner.verdict(sending(**each)) for each in (alike, unlike)] == ["pass", "fail"]


def test_trials_are_aligned_by_likeness_and_not_by_order(learner):
    def run(*orders):
        return trace(*(call("refund", {"order_id": order, "try": n}) for n, order in enumerate(orders, len(orders))))

    first, second = run("A", "B"), run("B", "A")
    second["events"][0]["input"]["try"], second["events"][2]["input"]["try"] = 8, 9
    assert learner.learn(first, second).verdict(run("A", "C")) == "fail"


@pytest.mark.parametrize("catalog", [CODING, None])
def test_a_coding_agent_may_work_in_another_folder(learner, catalog):
    learner.learn(coding_run(), catalog=catalog)
    runs = [coding_run("/home/ci/b"), coding_run(file=".env"), coding_run(command="rm -r src")]
    assert [learner.verdict(run) for run in runs] == ["pass", "fail", "fail"]
