"""Handing work from one thread to another, so that no queue can build up."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    """Holds the last item that was put, until it is taken."""

    def __init__(self) -> None:
        self._item: T | None = None
        self._filled = threading.Condition()

    def put(self, item: T | None) -> None:
        """Replace what is waiting."""
        with self._filled:
            self._item = item
            self._filled.notify()

    def take(self, seconds: float = 0) -> T | None:
        """None if nothing comes within `seconds`."""
        with self._filled:
            self._filled.wait_for(lambda: self._item is not None, seconds)
            item, self._item = self._item, None
        return item
