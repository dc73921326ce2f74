import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipgate.errors import InputError
from flipgate.jsonvalue import canonical
from flipgate.suite import yamltext

ODD = ["no", "on", "Y", "2024-05-20", "01234", "10:30", "0x1F", "1_000", ".inf", "+1", "1e999"]
TEXT = st.text(max_size=6) | st.sampled_from(
    [*ODD, "1e5", "<<", "~", "TRUE", "null", "-0", "a: b", "\x85", "\u2028", "a\n"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=10,
)


def load(text):
    return yamltext.load(text, "x.yaml", 0)[0][0]


@pytest.mark.parametrize("text", ODD)
def test_what_json_holds_as_a_string_stays_one(text):
    assert load(f"a: {text}") == {"a": text}


def test_json_scalars_anchors_and_merges():
    assert canonical(load("[true, False, 1, 1.5, 1e3, null, '1']")) == b'[true,false,1,1.5,1000,null,"1"]'
    assert load("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")["b"] == {"x": 1, "y": 2}


@given(VALUES)
def test_round_trip(value):
    assert canonical(load(yamltext.dump({"v": value}))) == canonical({"v": value})


def test_aliases_and_depth_are_bounded():
    bomb = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text, cause in (bomb, "aliases expand"), ("[" * 500, "nested"):
        with pytest.raises(InputError, match=cause):
            load(text)


@given(st.text())
def test_any_text_stays_on_its_line_as_a_value_or_a_comment(text):
    line = f"key: {yamltext.inline({'a': [text]})}  {yamltext.comment(text)}"
    assert (len(line.splitlines()), yamltext.load(line, "", 0)[0]) == (1, [{"key": {"a": [text]}}])
