"""The output folder: whole files, nobody else's replaced, and results that a rerun can trust.

Each frame has a receipt, `NAME.depthsight.json`. It is written before the frame's files to claim
their names, and filled in after them. So a run that is killed at any point leaves either a full
receipt that describes the files, or one that matches nothing.
"""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypedDict

from depthsight.errors import InputError
from depthsight.files import whole_file
from depthsight.io.pictures.images import SUFFIXES
from depthsight.io.writers.record import FrameRecord, Measurements
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import ENDINGS

FORMAT_VERSION = 1
RECEIPT = ".depthsight.json"


class Receipt(TypedDict, total=False):
    """Until the frame's files are written, it has only `format_version` and `claimed`."""

    format_version: int
    record: FrameRecord
    exact: Measurements
    class_names: Sequence[str]
    claimed: list[str]
    key: str
    bytes: dict[str, int]


class ResultFolder:
    """Writes the `kinds` of file under `folder`. With `overwrite` it resumes nothing."""

    def __init__(
        self, folder: Path, kinds: Collection[str], class_names: Sequence[str], *, overwrite: bool
    ) -> None:
        if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
            raise InputError(f"{folder}: is a file, or lies in one; give --out a folder.")
        self.folder, self.kinds, self.overwrite = folder, kinds, overwrite
        self.class_names = class_names

    def check_apart(self, inputs: Collection[Path]) -> None:
        """Refuse to write among a folder's pictures, where a rerun would take them for frames."""
        pictures = [path for path in inputs if path.suffix.lower() in SUFFIXES and path.exists()]
        if self.folder.exists() and any(self.folder.samefile(path.parent) for path in pictures):
            raise InputError(f"{self.folder}: holds the input pictures; give --out another folder.")

    def resume(self, job: Job) -> None:
        """Give the job the record of an earlier run, if its key and its files are the same."""
        receipt = Receipt() if self.overwrite else self._receipt(job)
        if receipt.get("key") != job.key or receipt.get("format_version") != FORMAT_VERSION:
            return
        paths = {kind: self._path(job, kind) for kind in receipt["bytes"]}
        if all(p.is_file() and p.stat().st_size == receipt["bytes"][k] for k, p in paths.items()):
            files = {kind: str(path) for kind, path in paths.items()}
            job.record = receipt["record"] | {"frame": job.title, "files": files}
            job.exact, job.resumed = receipt["exact"], True

    def save(self, job: Job) -> None:
        """Write the job's files and list them in its record, or raise before writing any."""
        assert job.record is not None and job.exact is not None
        paths = {kind: self._path(job, kind) for kind in job.files}
        claimed = set(self._receipt(job).get("claimed", ()))
        stale = [self._path(job, kind) for kind in self.kinds if kind not in paths]
        stale = [path for path in stale if path.name in claimed]
        for path in (*paths.values(), *stale):
            refuse_input(path, job.pending.files if job.pending else (), "--out")
        for kind, path in paths.items():
            if path.name not in claimed and path.exists() and path.read_bytes() != job.files[kind]:
                raise InputError(
                    f"{path}: exists, and depthsight did not write it; move it, "
                    "or give another --out."
                )
        claim = Receipt(claimed=sorted(claimed | {path.name for path in paths.values()}))
        self._write_receipt(job, claim)
        for path in stale:  # such as the heights of a run that had a calibration
            path.unlink(missing_ok=True)
        for kind, path in paths.items():
            with whole_file(path) as partial:
                partial.write_bytes(job.files[kind])
        job.record["files"] = {kind: str(path) for kind, path in paths.items()}
        sizes = {kind: len(content) for kind, content in job.files.items()}
        result = Receipt(record=job.record, exact=job.exact, class_names=self.class_names)
        self._write_receipt(job, result | claim | {"key": job.key, "bytes": sizes})
        job.files = {}

    def _path(self, job: Job, kind: str) -> Path:
        return self.folder / job.folder / (job.name + ENDINGS.get(kind, RECEIPT))

    def _receipt(self, job: Job) -> Receipt:
        try:
            return Receipt(**json.loads(self._path(job, "receipt").read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):  # a power cut can leave it empty
            return {"claimed": [self._path(job, kind).name for kind in self.kinds]}

    def _write_receipt(self, job: Job, fields: Receipt) -> None:
        with whole_file(self._path(job, "receipt")) as partial:
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION} | fields) + "\n")


def refuse_input(output: Path, inputs: Collection[Path], option: str) -> None:
    """Raise if `output` exists and is one of `inputs` or lies in one, under whatever name."""
    for path in inputs if output.exists() else ():
        if path.exists() and (output.samefile(path) or output.parent.samefile(path)):
            raise InputError(f"{output}: is an input, so it is kept; give another {option}.")
