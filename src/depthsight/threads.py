"""Ordered streams of work that hold only a few items at a time."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat, takewhile
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")

_USUAL_THREADS = min(4, os.cpu_count() or 1)  # more gain little under Python's lock


def threaded(
    work: Callable[[T], U],
    items: Iterable[T],
    threads: int = _USUAL_THREADS,
    ahead: int = 2 * _USUAL_THREADS,
    *,
    eager: bool = False,
) -> Generator[U, None, None]:
    """`map` on a pool of threads, `ahead` items before the consumer.

    With `eager`, for slow `items`, a finished result is passed on before the queue is full.
    """
    pool = ThreadPoolExecutor(threads, "depthsight")
    running: deque[Future[U]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            while running and (len(running) > ahead or (eager and running[0].done())):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
