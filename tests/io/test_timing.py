import numpy as np
import pytest

from depthsight.io.pending import LeftOut
from depthsight.io.timing import match_by_time, pair_by_time


def test_streams_half_a_period_apart_lose_no_frames():
    jitter = np.random.default_rng(0).integers(-5, 5, (2, 100))
    first, second = ([(330 * n + 165 * i + x, n) for n, x in enumerate(jitter[i])] for i in (0, 1))
    assert len(list(match_by_time(first, second, 200))) == 100


def test_matching_goes_on_after_a_clock_is_reset():
    first, second = ([(t, t) for t in times] for times in ([50, 60, 70, 0, 10], [51, 61, 1, 11]))
    assert [b for _, _, b in match_by_time(first, second, 3)] == [51, 61, 1, 11]


def outcome(colour, depth):
    """The number of pairs, and what is left out, of streams given as frame numbers at 30 Hz."""
    streams = ([(33 * n, n) for n in numbers] for numbers in (colour, depth))
    listed = list(pair_by_time(*streams, 20, ("rgb", "depth")))
    left = [(x.name, x.count, x.is_fault) for x in listed if isinstance(x, LeftOut)]
    return len(listed) - len(left), left


ALL = range(60)


@pytest.mark.parametrize(
    ("colour", "depth", "pairs", "left"),
    [
        (ALL, ALL, 60, []),
        (ALL, [*range(20), 10**5, *range(21, 60)], 59, [("rgb", 1, False)]),
        ([*range(20), 10**5, *range(21, 60)], ALL, 59, [("rgb", 1, False)]),
        (ALL, [*range(20), -(10**5), *range(21, 60)], 59, [("rgb", 1, False)]),
        (ALL, [n for n in ALL if n % 7], 51, [("rgb", 9, False)]),
        (ALL, range(0, 60, 6), 10, [("rgb", 50, False)]),
        (range(0, 60, 6), ALL, 10, []),
        (ALL, range(15, 58), 43, [("rgb", 17, False)]),
        (ALL, range(10), 10, [("rgb", 50, True)]),
        (range(10), ALL, 10, [("depth", 50, True)]),
        (ALL, [*range(10), *range(40, 59)], 29, [("rgb", 1, False), ("rgb", 30, True)]),
        (ALL, range(45, 60), 15, [("rgb", 45, True)]),
    ],
)
def test_every_picture_is_paired_or_counted(colour, depth, pairs, left):
    assert outcome(colour, depth) == (pairs, left)


def test_two_stills_beside_a_quick_stream_are_no_fault():
    depth = [(n * 10**9 // 30, n) for n in range(60)]
    found = list(pair_by_time([depth[10], depth[40]], depth, 20 * 10**6, ("colour", "depth")))
    assert [pair[2] for pair in found] == [10, 40]
