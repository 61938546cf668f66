"""Progress, on standard error. By default it is a bar, and only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Display: TypeAlias = Callable[[Iterable[Any], str, int | None], Iterable[Any]]
"""From items, a description and their number if it is known, to the same items."""

_LINE_SECONDS = 15


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `items` under the current display."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    return _display.get()(items, description, total)


@contextmanager
def displayed(display: Display) -> Iterator[None]:
    """Show what this thread tracks within the block in another way."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def hidden(items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    """No display."""
    return items


def bar(items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    """On a terminal, a bar that disappears at the end."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track as rich_track

    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return rich_track(items, escape(description), total, console=console, transient=True)


def bar_or_lines(items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    """A bar on a terminal. In a log, a line for the first and last item, and four a minute."""
    return (bar if sys.stderr.isatty() else _lines)(items, description, total)


def _lines(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    first = shown = 0.0
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        first = now if done == 1 else first  # the first item also waits for loading and compiling
        if done in (1, total) or now - shown >= _LINE_SECONDS:
            line = f"{description}: {done}" + f" of {total}" * (total is not None)
            if total and 1 < done < total:
                left = round((now - first) / (done - 1) * (total - done))
                line += f", about {left // 60}:{left % 60:02} left"
            print(line, file=sys.stderr, flush=True)
            shown = now


_display: ContextVar[Display] = ContextVar("display", default=bar)
