"""Ordered streams of work that hold only a few items at a time."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice, repeat, takewhile
from typing import Any, TypeVar

import cv2

T = TypeVar("T")
U = TypeVar("U")

_USUAL_THREADS = min(4, os.cpu_count() or 1)  # more gain little under Python's lock
_MOST_AT_ONCE = 8  # frames; on more cores, each gets several

_this_thread = threading.local()


def threaded(
    work: Callable[[T], U],
    items: Iterable[T],
    threads: int = _USUAL_THREADS,
    ahead: int = 2 * _USUAL_THREADS,
    *,
    eager: bool = False,
) -> Generator[U, None, None]:
    """`map` on a pool of threads, `ahead` items before the consumer.

    With `eager`, for slow `items`, a finished result is passed on before the queue is full. If
    `items` raises, the results before that point come first.
    """
    pool = ThreadPoolExecutor(threads, "depthsight")
    running: deque[Future[U]] = deque()
    try:
        for future in _submitted(pool, work, items):
            running.append(future)
            while running and (len(running) > ahead or (eager and running[0].done())):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[T], U], items: Iterable[T]
) -> Iterator[Future[U]]:
    try:
        yield from (pool.submit(work, item) for item in items)
    except Exception as error:
        failed: Future[U] = Future()
        failed.set_exception(error)
        yield failed


def core_each(
    work: Callable[[T], U], items: Iterable[T], cores: int | None = None
) -> Generator[U, None, None]:
    """`map` with one item on each of the `cores`, by default all that the process may use.

    That beats sharing out each network's layers, so the networks that `work` runs keep to its core.
    Where all cores may be used, each has a second thread, for when the first waits for Python.
    """
    usable = cv2.getNumberOfCPUs()
    count = min(cores or usable, usable, _MOST_AT_ONCE)
    threads = count if cores and cores < usable else 2 * count

    def beside_others(item: T) -> U:
        _this_thread.at_once = count
        return work(item)

    source, first = iter(items), list[T]()
    try:
        first.extend(islice(source, min(count, 2)))
    except Exception:
        yield from map(work, first)
        raise
    if len(first) < 2:  # an item that comes alone is done soonest on all cores
        yield from map(work, chain(first, source))
    else:
        yield from threaded(beside_others, chain(first, source), threads, 3 * count, eager=True)


def at_once() -> int:
    """How many networks may run at once where this thread works: 1 outside `core_each`."""
    return getattr(_this_thread, "at_once", 1)


def each(work: Callable[..., U], *columns: Sequence[Any]) -> list[U]:
    """`map` over the columns of a batch: on threads, unless it has only one row."""
    rows = list(zip(*columns, strict=True))
    return [work(*rows[0])] if len(rows) == 1 else list(threaded(lambda row: work(*row), rows))


def prefetched(items: Iterable[T], ahead: int) -> Generator[T, None, None]:
    """`items`, which hold no None, drawn on a thread of their own."""
    drawn = threaded(lambda source: next(source, None), repeat(iter(items)), 1, ahead)
    with closing(drawn):
        yield from takewhile(lambda item: item is not None, drawn)  # type: ignore[misc]


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items; the last may be shorter."""
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch
