"""The times of a folder's pictures, from TUM's lists or from their names."""

import re
from decimal import Decimal
from pathlib import Path

from depthsight.io.limits import decoding, unreadable
from depthsight.io.pairing import FileIndex

LATEST_SECONDS = 10**11
"""A greater time is an epoch in milliseconds, microseconds or nanoseconds."""

_STAMP = re.compile(r"[1-9]\d{9,18}(\.\d+)?|\d+\.\d{3,}")
_LIST_FORM = "Each line is a time in seconds and a file."


def stamps_in_names(pictures: FileIndex) -> list[tuple[int, Path]]:
    """Nanoseconds and files in order of time; nothing unless every name holds a time."""
    found = {name: stamp_in_name(name) for name in pictures.files}
    if None in found.values():
        return []
    return sorted((x, pictures.path(name)) for name, x in found.items() if x is not None)


def stamp_in_name(name: str) -> int | None:
    """Nanoseconds, if the name holds a time."""
    return _nanoseconds(found[0]) if (found := _STAMP.search(name)) else None


def stamps_in_list(path: Path) -> list[tuple[int, Path]]:
    """The same from TUM's lines of `timestamp file`."""
    with decoding(path, "a TUM list", UnicodeError, remedy=_LIST_FORM):
        text = path.read_text("utf-8-sig")
    rows = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if row := re.fullmatch(r"(\d{1,19}(?:\.\d*)?)[\s,;]+([^\0]+)", line):
            rows[path.parent / row[2].replace("\\", "/")] = _nanoseconds(row[1])
        elif line and not line.startswith("#"):
            raise unreadable(path, "a TUM list", f"line {number} is {line[:40]!r}", _LIST_FORM)
    return sorted((stamp, file) for file, stamp in rows.items())


def _nanoseconds(text: str) -> int:
    """From seconds, or from an epoch in milliseconds, microseconds or nanoseconds."""
    seconds = Decimal(text)
    while seconds > LATEST_SECONDS:
        seconds /= 1000
    return int(seconds * 10**9)
