"""A frame's receipt, `NAME.depthsight.json`: its record, and where its files came from."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from depthsight.io.writers.record import FrameRecord, Measurements
from depthsight.pipeline.job import Job, Origin

FORMAT_VERSION = 2


class ReceiptRecord(TypedDict, total=False):
    """The receipt's file.

    Attributes:
        key: names the input, the model and the options that decide the scene.
        options: names the choice of files and their settings.
        checksums: of each kind of file that shows this scene, also from runs with other `options`.
        claimed, bytes: in the place of `checksums` in format 1: file names, and each kind's size.
    """

    format_version: int
    record: FrameRecord
    exact: Measurements
    class_names: Sequence[str]
    key: str
    options: str
    origin: Origin
    checksums: dict[str, int]
    claimed: list[str]
    bytes: dict[str, int]


class Receipt:
    """What an earlier run says of its files. A damaged receipt claims all, and vouches for none."""

    def __init__(self, path: Path) -> None:
        self.path, self.exists = path, path.exists()
        try:
            stored = ReceiptRecord(**json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):  # a power cut can leave it empty
            stored = {}
        self.stored = stored if stored.get("format_version") in (1, FORMAT_VERSION) else {}

    def claims(self, kind: str, file: Path) -> bool:
        """Whether depthsight wrote a file of this name."""
        if "claimed" in self.stored:
            return file.name in self.stored["claimed"]
        return kind in self.stored["checksums"] if "checksums" in self.stored else self.exists

    def vouches_for(self, kind: str, file: Path) -> bool:
        """Whether the file is as it was written."""
        if "checksums" in self.stored:
            checksum = self.stored["checksums"].get(kind)
            return file.is_file() and zlib.crc32(file.read_bytes()) == checksum
        if "bytes" not in self.stored:
            return False
        state = file.stat()  # format 1 was written after its files
        is_older = state.st_mtime_ns <= self.path.stat().st_mtime_ns
        return is_older and self.stored["bytes"].get(kind, state.st_size) == state.st_size

    def has_input_of(self, job: Job) -> bool:
        """Whether it is of the job's frame, perhaps moved, or with or without its depth."""
        if (old := self.stored.get("origin")) is None:
            before, now = self.stored.get("record"), job.record
            if before is None or now is None or now["depth"]["median_m"] is None:
                return False
            return all(before[key] == now[key] for key in ("size", "timestamp", "depth"))
        pairs = [(old[part], job.origin[part]) for part in ("files", "pixels")]
        return any(a and b and all(x == y for x, y in zip(a, b, strict=False)) for a, b in pairs)

    def checksums_for(self, job: Job) -> dict[str, int]:
        """Those of the files that show the same scene as the job will."""
        is_same = job.key and self.stored.get("key") == job.key
        return self.stored.get("checksums", {}) if is_same else {}
