import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsight.threads import at_once, batches, core_each, prefetched, threaded


@given(st.lists(st.integers()), st.integers(1, 4), st.integers(1, 5), st.booleans())
def test_streams_keep_the_order_and_lose_nothing(items, threads, ahead, eager):
    results = threaded(str, prefetched(items, ahead), threads, ahead, eager=eager)
    assert [x for batch in batches(results, ahead) for x in batch] == list(map(str, items))


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("count", range(6))
def test_what_came_before_a_failing_source_is_not_lost(count, cores):
    def source():
        yield from range(count)
        raise OSError("cut off")

    results = []
    with pytest.raises(OSError, match="cut off"):
        results.extend(core_each(str, source(), cores))
    assert results == list(map(str, range(count)))


def test_only_several_items_share_the_cores(monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 3)
    for items, cores, expected in ("a", None, [1]), ("ab", None, [3, 3]), ("ab", 2, [2, 2]):
        assert list(core_each(lambda _: at_once(), items, cores)) == expected
    assert at_once() == 1


@pytest.mark.parametrize(("cores", "threads"), [(None, 6), (3, 6), (2, 2)])
def test_spare_threads_come_only_where_all_cores_may_be_used(monkeypatch, cores, threads):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 3)
    together = threading.Barrier(threads, timeout=60)

    def work(_):
        together.wait()
        return threading.get_ident()

    assert len(set(core_each(work, range(12), cores))) == threads
