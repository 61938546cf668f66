from hypothesis import given
from hypothesis import strategies as st

from depthsight.threads import batches, prefetched, threaded


@given(st.lists(st.integers()), st.integers(1, 4), st.integers(1, 5), st.booleans())
def test_streams_keep_the_order_and_lose_nothing(items, threads, ahead, eager):
    results = threaded(str, prefetched(items, ahead), threads, ahead, eager=eager)
    assert [x for batch in batches(results, ahead) for x in batch] == list(map(str, items))
