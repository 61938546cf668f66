"""Pairing a colour stream and a depth stream by time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import Generic, TypeVar

from depthsight.io.pending import LeftOut

A = TypeVar("A")
B = TypeVar("B")

_TIGHTEST_NS, _LOOSEST_NS = 20_000_000, 100_000_000
_CLEARLY = 0.85  # streams half a period apart would lose a frame whenever jitter tips the balance

# A stream has failed if it misses this many frames in a row, or this share of all. Sensors take
# seconds to start, and a busy computer drops frames for a moment, but recorders stop at once.
_LATE_START, _PAUSE, _EARLY_END = (150, 0.5), (30, 0.2), (10, 0.2)
_FEWEST_MISSED = 4


def tolerance_ns(*streams: Sequence[int]) -> int:
    """How far apart a pair may be: 0.6 of the faster stream's period, within 20 to 100 ms."""
    gaps = [sorted(abs(b - a) for a, b in pairwise(stamps)) for stamps in streams]
    period = min((x[(len(x) - 1) // 2] for x in gaps if x), default=2 * _LOOSEST_NS)
    return min(max(period * 3 // 5, _TIGHTEST_NS), _LOOSEST_NS)


def match_by_time(
    first: Iterable[tuple[int, A]], second: Iterable[tuple[int, B]], tolerance: int
) -> Iterator[tuple[int, A, B]]:
    """Pair items that are each other's nearest in time, holding two of each stream at most.

    Yields the first item's time with both items. Items without a partner are left out.
    """
    firsts, seconds = iter(first), iter(second)
    a, next_a = next(firsts, None), next(firsts, None)
    b, next_b = next(seconds, None), next(seconds, None)
    while a and b:
        gap = abs(a[0] - b[0])
        nearer = _CLEARLY * gap if gap <= tolerance else gap
        without_a = abs(next_a[0] - b[0]) if next_a else gap
        without_b = abs(next_b[0] - a[0]) if next_b else gap
        # The better step wins, so that one stamp far ahead cannot hold up its stream.
        drop_a = without_a < nearer and without_a <= without_b
        drop_b = without_b < nearer and not drop_a
        if not drop_a and not drop_b:
            if gap <= tolerance:
                yield a[0], a[1], b[1]
            drop_a, drop_b = gap <= tolerance or a[0] < b[0], gap <= tolerance or b[0] < a[0]
        if drop_a:
            a, next_a = next_a, next(firsts, None)
        if drop_b:
            b, next_b = next_b, next(seconds, None)


def pair_by_time(
    colour: Iterable[tuple[int, A]],
    depth: Iterable[tuple[int, B]],
    tolerance: int,
    names: tuple[str, str],
) -> Iterator[tuple[int, A, B] | LeftOut]:
    """The pairs of `match_by_time`, and then what had no partner; nothing if there is no pair."""
    colours, depths = _Tally(colour), _Tally(depth)
    for stamp, (i, a), (j, b) in match_by_time(colours.items, depths.items, tolerance):
        colours.paired(i)
        depths.paired(j)
        yield stamp, a, b
    if not colours.pairs:
        return
    dropped, failures = colours.unpaired()
    if dropped:
        reason = f"no picture of {names[1]} is within {tolerance / 1e6:.0f} ms."
        yield LeftOut(names[0], dropped, reason, is_fault=False)
    for (name, other), runs in (names, failures), (names[::-1], depths.unpaired()[1]):
        for how, count in runs.items():
            yield LeftOut(name, count, f"{other} {how}; check the camera and the recorder.", True)


class _Tally(Generic[A]):
    """Numbers a stream's items, and counts how many pass between one pair and the next."""

    def __init__(self, stream: Iterable[tuple[int, A]]) -> None:
        self.items = ((stamp, (n, item)) for n, (stamp, item) in enumerate(self._counted(stream)))
        self._gaps: Counter[int] = Counter()
        self.pairs = self._seen = self._first = self._last = 0

    def _counted(self, stream: Iterable[tuple[int, A]]) -> Iterator[tuple[int, A]]:
        for item in stream:
            self._seen += 1
            yield item

    def paired(self, number: int) -> None:
        if self.pairs:
            self._gaps[number - self._last - 1] += 1
        else:
            self._first = number
        self.pairs, self._last = self.pairs + 1, number

    def unpaired(self) -> tuple[int, Counter[str]]:
        """How many were ordinary drops, and how many fell to each failure of the other stream."""
        for _ in self.items:
            pass
        gaps = list(self._gaps.elements())
        rate = 1 + median_low(gaps or [0])  # items to one of a slower stream
        runs = [("starts late", _LATE_START, self._first)]
        runs += [("pauses", _PAUSE, gap) for gap in gaps if gap]
        runs += [("stops early", _EARLY_END, self._seen - self._last - 1)]
        failures: Counter[str] = Counter()
        for how, (most, share), count in runs:
            if count >= max(_FEWEST_MISSED * rate, min(most * rate, share * self._seen)):
                failures[how] += count
        return self._seen - self.pairs - failures.total(), failures
