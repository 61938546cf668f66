"""Reading many frames ahead of their use, and naming every faulty file among them."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from depthsight.datasets.labelled import StoredDataset
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.geometry.floor import Mount
from depthsight.model.engine import Engine
from depthsight.progress import track
from depthsight.threads import core_each

T = TypeVar("T")

_UNIT_FRAMES = 7


@dataclass(frozen=True, eq=False)
class Summary:
    """A frame's size, its count of pixels for each id from void on, and a checksum of it all."""

    size: Size
    pixels: Array
    checksum: int


def read_all(
    read: Callable[[str], T], names: Sequence[str], description: str, cores: int | None = None
) -> Iterator[T]:
    """Yield `read(name)` in order, while each of the `cores` reads one of the next.

    After a fault nothing more is yielded: the rest are only read, and one error names all faults.
    """

    def attempt(name: str) -> T | InputError:
        try:
            return read(name)
        except InputError as error:
            return error

    faults: dict[str, None] = {}
    cores = cores or max(1, cv2.getNumThreads())  # `--threads` sets OpenCV's
    for result in track(core_each(attempt, names, cores), description, len(names)):
        if isinstance(result, InputError):
            faults.update(dict.fromkeys(str(result).splitlines()))
        elif not faults:
            yield result
    if len(faults) > 1:
        raise InputError("\n  ".join([f"the data set has {len(faults)} faults:", *faults]))
    if faults:
        raise InputError(*faults)


def survey(dataset: StoredDataset, names: Sequence[str]) -> dict[str, Summary]:
    """Check every file of these frames, and sum up each frame."""
    if len(dataset.classes) == 0:
        raise InputError(
            f"{dataset.path}: has no classes to learn; add a folder labels of masks with "
            "classes.txt, or an annotation tool's export."
        )

    def summarise(name: str) -> Summary:
        sample = dataset.read(name)
        frame, checksum = sample.frame, 0
        for part in (frame.rgb, frame.depth, sample.labels, repr(frame.camera).encode()):
            checksum = checksum if part is None else zlib.crc32(bytes(part), checksum)
        pixels = np.bincount(sample.labels.ravel(), minlength=len(dataset.classes) + 1)
        return Summary(frame.size, pixels, checksum)

    return dict(zip(names, read_all(summarise, names, "Checking"), strict=True))


def check_unit(dataset: StoredDataset, names: Sequence[str], engine: Engine) -> None:
    """Raise if the model refuses the assumed depth unit on most of a few frames."""
    if not dataset.unit_assumed:
        return
    chosen = names[:: max(1, len(names) // _UNIT_FRAMES)][:_UNIT_FRAMES]
    refusals = []
    for name in chosen:
        try:
            frame = dataset.read(name).frame
        except InputError:
            return  # reading all frames names this fault along with the others
        try:
            engine.predict([replace(frame, unit_assumed=True)], Mount())
        except InputError as error:
            refusals.append(error)
    if 2 * len(refusals) > len(chosen):
        raise InputError(f"{dataset.path}, frame {refusals[0]}")
