"""The output folder: whole results, none replaced unasked, and none that a rerun cannot trust.

A frame's receipt appears after its old files are gone and before its new ones come. So wherever a
run is killed, the receipt describes every file that is there, and a missing one is made again.
"""

import json
import zlib
from collections.abc import Collection
from pathlib import Path

from depthsight.errors import InputError
from depthsight.files import write_together
from depthsight.io.pictures.images import SUFFIXES
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import ENDINGS, RECEIPT, file_stem
from depthsight.pipeline.receipts import FORMAT_VERSION, Receipt, ReceiptRecord
from depthsight.pipeline.settings import Settings


class ResultFolder:
    """Writes each frame's files under `folder`. With `overwrite` it resumes and keeps nothing."""

    def __init__(self, folder: Path, settings: Settings, *, overwrite: bool) -> None:
        if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
            raise InputError(f"{folder}: is a file, or lies in one; give --out a folder.")
        self.folder, self.overwrite = folder, overwrite
        self.class_names, self.options = settings.class_names(), settings.outputs_identity()

    def check_apart(self, inputs: Collection[Path]) -> None:
        """Refuse to write among a folder's pictures, where a rerun would take them for frames."""
        pictures = [path for path in inputs if path.suffix.lower() in SUFFIXES and path.exists()]
        if self.folder.exists() and any(self.folder.samefile(path.parent) for path in pictures):
            raise InputError(f"{self.folder}: holds the input pictures; give --out another folder.")

    def resume(self, job: Job) -> None:
        """Give the job the record of an earlier run, if all that decides it is the same."""
        if self.overwrite:
            return
        receipt = Receipt(self._path(job, RECEIPT))
        if not receipt.checksums_for(job) or receipt.stored["options"] != self.options:
            return
        record = receipt.stored["record"]
        paths = {kind: self._path(job, ENDINGS[kind]) for kind in record["files"]}
        if all(receipt.vouches_for(kind, path) for kind, path in paths.items()):
            record["frame"], record["files"] = job.title, {k: str(p) for k, p in paths.items()}
            job.record, job.exact, job.resumed = record, receipt.stored["exact"], True

    def save(self, job: Job) -> None:
        """Write the job's files and list them in its record, or raise before writing any.

        An earlier file of a kind that is not asked for now stays only if it shows the same scene.
        """
        assert job.record is not None and job.exact is not None
        receipt = Receipt(self._path(job, RECEIPT))
        paths = {kind: self._path(job, ending) for kind, ending in ENDINGS.items()}
        kept = {} if self.overwrite else receipt.checksums_for(job)
        stale = [k for k, path in paths.items() if k not in kept and receipt.claims(k, path)]
        for kind in dict.fromkeys([*job.files, *stale]):
            if paths[kind].exists():
                self._check_replaceable(job, receipt, kind, paths[kind])
        job.record["files"] = {kind: str(paths[kind]) for kind in job.files}
        stored = ReceiptRecord(
            format_version=FORMAT_VERSION,
            record=job.record,
            exact=job.exact,
            class_names=self.class_names,
            key=job.key,
            options=self.options,
            origin=job.origin,
            checksums=kept | {kind: zlib.crc32(content) for kind, content in job.files.items()},
        )
        contents = {receipt.path: json.dumps(stored).encode() + b"\n"}
        contents |= {paths[kind]: content for kind, content in job.files.items()}
        write_together(contents, [paths[kind] for kind in stale])
        job.files = {}

    def _check_replaceable(self, job: Job, receipt: Receipt, kind: str, path: Path) -> None:
        refuse_input(path, job.pending.files if job.pending else (), "--out")
        content = path.read_bytes() if path.is_file() else None
        if content is not None and content == job.files.get(kind):
            return
        if content is None or not receipt.claims(kind, path):
            raise InputError(
                f"{path}: exists, and depthsight did not write it; move it, or give another --out."
            )
        if self.overwrite or not content:
            return
        if not receipt.vouches_for(kind, path):
            cause = "has changed since it was written" if receipt.stored else "has a bad receipt"
        elif not receipt.has_input_of(job):
            cause = "is the result of another input of this name"
        else:
            return
        raise InputError(f"{path}: {cause}, so it is kept; give another --out, or --overwrite.")

    def _path(self, job: Job, ending: str) -> Path:
        return self.folder / job.folder / (file_stem(job.name) + ending)


def refuse_input(output: Path, inputs: Collection[Path], option: str) -> None:
    """Raise if `output` exists and is one of `inputs` or lies in one, under whatever name."""
    for path in inputs if output.exists() else ():
        if path.exists() and (output.samefile(path) or output.parent.samefile(path)):
            raise InputError(f"{output}: is an input, so it is kept; give another {option}.")
