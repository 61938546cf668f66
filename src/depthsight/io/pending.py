"""Frames that are listed but not decoded, and matching two streams by time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NoReturn, TypeVar

from depthsight.errors import InputError
from depthsight.frame import Frame

A = TypeVar("A")
B = TypeVar("B")

_TIGHTEST_NS, _LOOSEST_NS = 20_000_000, 100_000_000
_CLEARLY = 0.85  # streams half a period apart would lose a frame whenever jitter tips the balance


@dataclass(frozen=True)
class PendingFrame:
    """A frame that is not decoded yet. It can be pickled, and read on any thread.

    Attributes:
        name: unique in its source, stable, and safe as a file name.
        files: the inputs.
        read: decodes the frame, or raises InputError for this frame alone.
    """

    name: str
    files: tuple[Path, ...]
    read: Callable[[], Frame]

    @classmethod
    def failed(cls, name: str, path: Path, cause: str) -> "PendingFrame":
        """A frame that is known to be bad; reading it says why."""
        return cls(name, (path,), partial(_refuse, f"{path}: {cause}"))


def _refuse(message: str) -> NoReturn:
    raise InputError(message)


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
        drop_a = next_a is not None and abs(next_a[0] - b[0]) < nearer
        drop_b = not drop_a and next_b is not None and abs(next_b[0] - a[0]) < nearer
        if not drop_a and not drop_b:
            if gap <= tolerance:
                yield a[0], a[1], b[1]
            drop_a, drop_b = gap <= tolerance or a[0] < b[0], gap <= tolerance or b[0] < a[0]
        if drop_a:
            a, next_a = next_a, next(firsts, None)
        if drop_b:
            b, next_b = next_b, next(seconds, None)
