"""What the node says of itself, in its log and as REP 107's diagnostics."""

import threading
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from depthsight.ros.messages import Messages


class Level(IntEnum):
    """Those of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


class Health:
    """The state of each part of the node. `log` hears of every change. Threads may share it."""

    def __init__(self, log: Callable[[Level, str], None]) -> None:
        self._log = log
        self._lock = threading.Lock()
        self.states: dict[str, tuple[Level, str]] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        self.has_changed = False

    def report(self, part: str, level: Level, message: str) -> None:
        """Keep numbers that change out of `message`, or the log fills."""
        with self._lock:
            if self.states.get(part) == (level, message):
                return
            self.states[part], self.has_changed = (level, message), True
        self._log(level, f"{part}: {message}")

    def count(self, part: str, what: str) -> None:
        """One more of something that a part has done."""
        with self._lock:
            self.counts[part, what] += 1

    def diagnostics(self, build: Messages, node: str, hardware: str) -> Any:
        """A `DiagnosticArray` with a status for each part."""
        with self._lock:
            states, counts, self.has_changed = dict(self.states), dict(self.counts), False
        statuses = []
        for part, (level, message) in states.items():
            own = ((what, str(count)) for (name, what), count in counts.items() if name == part)
            values = [build.new("diagnostic_msgs/KeyValue", *pair) for pair in own]
            status = int(level), f"{node}: {part}", message, hardware, values
            statuses.append(build.new("diagnostic_msgs/DiagnosticStatus", *status))
        return build.new("diagnostic_msgs/DiagnosticArray", build.header, statuses)
