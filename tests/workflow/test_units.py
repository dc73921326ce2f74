import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipgate.errors import InputError
from flipgate.trace import jsonl
from flipgate.workflow import units
from flipgate.workflow.parallel import in_order, usable_cores


def split(data, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(units, "BATCH_BYTES", step)
        return units.ranges("f", "f", io.BytesIO(data), len(data))


@given(st.lists(st.sampled_from([b"{", b"{long line}", b"\n", b"\r\n", b" ", b"\xef\xbb\xbf"])), st.integers(1, 30))
def test_ranges_hold_each_line_once_wherever_they_are_cut(pieces, step):
    data, found, before = b"".join(pieces), [], 0
    for unit in split(data, step):
        lines = units.Lines(unit, lambda _: io.BytesIO(data))
        found += [(line, before + origin.line, origin.offset) for line, origin in lines]
        before += lines.count
    assert found == [(line, origin.line, origin.offset) for line, origin in jsonl.lines(io.BytesIO(data), "f")]
    assert before == len(io.BytesIO(data).readlines())


@pytest.mark.parametrize("now", [b"{a}\n", b"{c}\n{d}\n", b""])
def test_a_file_that_was_replaced_or_cut_back_is_refused(now):
    with pytest.raises(InputError, match="no longer the file"):
        list(units.Lines(split(b"{a}\n{b}\n", 4)[0], lambda _: io.BytesIO(now)))


def test_a_file_may_grow_while_it_is_read():
    last = split(b"{a}\n{b}\n", 4)[-1]
    assert [line for line, _ in units.Lines(last, lambda _: io.BytesIO(b"{a}\n{b}\n{c}\n"))] == [b"{b}\n"]


def test_small_files_share_a_batch():
    small = [unit for _ in range(2500) for unit in split(b"{a}\n", units.BATCH_BYTES)]
    assert len(list(units.batched(small))) == 3


def test_only_a_window_of_batches_is_under_way():
    class Done:
        def __init__(self, batch):
            submitted.append(batch)

        def result(self):
            return len(submitted)

    submitted = []
    assert list(in_order(Done, range(6), lambda: 2)) == [(0, 3), (1, 4), (2, 5), (3, 6), (4, 6), (5, 6)]


def test_a_container_quota_limits_the_cores(tmp_path):
    file = tmp_path / "cpu.max"
    everything = usable_cores(file)
    file.write_text("50000 100000\n")
    assert usable_cores(file) == 1
    file.write_text("max 100000\n")
    assert usable_cores(file) == everything
