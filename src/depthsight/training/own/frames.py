"""Which frames of a user's data set train and which validate, and what the user should know."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from depthsight.datasets.check import Summary, survey
from depthsight.datasets.dataset import hold_out
from depthsight.datasets.labelled import VALIDATION_SHARE, StoredDataset
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.model.cache import digest

_SPARSE = 0.5


@dataclass(frozen=True, eq=False)
class TrainingFrames:
    """The checked frames that hold labels.

    Attributes:
        pixels: how many the training frames have of each id, from void on.
        size: the most common size of those frames.
        identity: changes with any pixel, name or setting that training reads.
    """

    train: tuple[str, ...]
    validation: tuple[str, ...]
    pixels: Array
    size: Size
    identity: str
    notes: tuple[str, ...]


def select_frames(dataset: StoredDataset) -> TrainingFrames:
    """Check the files, and hold out frames without taking a class away from training."""
    frames = survey(dataset, dataset.split("all"))
    train, held = dataset.train, dataset.listed_validation
    empty = [name for name in train + held if not frames[name].pixels[1:].any()]
    train, held = _labelled(train, frames), _labelled(held, frames)
    if train and not held:
        train, held = _hold_out(train, frames)
    pixels = sum((frames[name].pixels for name in train), np.zeros(len(dataset.classes) + 1, int))
    _refuse_single_class(dataset, pixels)
    notes = [*dataset.notes, *_class_notes(dataset.classes.names, pixels)]
    if empty:
        listed = ", ".join(empty[:8]) + ", ..." * (len(empty) > 8)
        notes.append(f"Frames without any label are left out ({len(empty)}): {listed}.")
    size = Counter(frames[name].size for name in train).most_common(1)[0][0]
    content = [[(name, frames[name].checksum) for name in part] for part in (train, held)]
    return TrainingFrames(train, held, pixels, size, digest(dataset.classes, content), tuple(notes))


def _labelled(names: tuple[str, ...], frames: dict[str, Summary]) -> tuple[str, ...]:
    return tuple(name for name in names if frames[name].pixels[1:].any())


def _hold_out(
    names: tuple[str, ...], frames: dict[str, Summary]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Contiguous blocks, except that half the frames that show a class always train."""
    shows = {name: frames[name].pixels[1:] > 0 for name in names}
    spare = np.sum(list(shows.values()), 0) // 2
    planned = hold_out(names, VALIDATION_SHARE)[1]
    held: list[str] = []
    for name in dict.fromkeys([*planned, *reversed(names)]):
        if len(held) < len(planned) and (spare >= shows[name]).all():
            held.append(name)
            spare -= shows[name]
    out = set(held)
    return tuple(n for n in names if n not in out), tuple(n for n in names if n in out)


def _refuse_single_class(dataset: StoredDataset, pixels: Array) -> None:
    found = [dataset.classes.names[index + 1] for index in np.flatnonzero(pixels[1:])]
    if not found:
        raise InputError(
            f"{dataset.path}: no training frame has a labelled pixel (0 and 255 are void); "
            "export masks whose values are the class ids, or outlines in place of boxes."
        )
    if len(found) == 1:
        raise InputError(
            f"{dataset.path}: only {found[0]!r} has pixels, so there is nothing to tell it from; "
            'label a second class, or make "background" the first line of classes.txt to '
            "teach all unlabelled pixels as one."
        )


def _class_notes(names: tuple[str, ...], pixels: Array) -> list[str]:
    notes = []
    if absent := [name for name, count in zip(names[1:], pixels[1:], strict=True) if not count]:
        notes.append(f"No pixels to train on, so never predicted: {', '.join(absent)}.")
    if (void := pixels[0] / pixels.sum()) > _SPARSE:
        notes.append(
            f"{void:.0%} of the pixels are unlabelled, and the model will give each one of your "
            'classes. If they are none of those, make "background" the first line of classes.txt.'
        )
    return notes
