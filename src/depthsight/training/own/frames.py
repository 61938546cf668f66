"""Which frames of a user's data set train and which validate, and what the user should know."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from depthsight.datasets.check import Summary, survey
from depthsight.datasets.dataset import hold_out
from depthsight.datasets.labelled import VALIDATION_SHARE, StoredDataset
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.model.cache import digest

_SPARSE = 0.5

_Parts = tuple[tuple[str, ...], ...]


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


def select_frames(
    dataset: StoredDataset, is_begun: Callable[[str], bool] = lambda _: False
) -> TrainingFrames:
    """Check the files, and hold out frames without taking a class away from training.

    Args:
        is_begun: whether there is an unfinished run of this identity. The first release held out
            other frames, and such a run goes on with those.
    """
    frames = survey(dataset, dataset.split("all"))
    stated = dataset.train, dataset.listed_validation
    empty = [name for name in stated[0] + stated[1] if not frames[name].pixels[1:].any()]

    def identity(parts: _Parts) -> str:
        content = [[(name, frames[name].checksum) for name in part] for part in parts]
        return digest(dataset.classes, content)

    earlier = (_parts(x, frames, cover=False) for x in (stated, dataset.without_subsets or stated))
    begun = next((parts for parts in earlier if is_begun(identity(parts))), None)
    train, held = begun or _parts(stated, frames, cover=True)
    pixels = sum((frames[name].pixels for name in train), np.zeros(len(dataset.classes) + 1, int))
    _refuse_single_class(dataset, pixels)
    notes = [*dataset.notes, *_class_notes(dataset.classes.names, pixels)]
    if empty:
        listed = ", ".join(empty[:8]) + ", ..." * (len(empty) > 8)
        notes.append(f"Frames without any label are left out ({len(empty)}): {listed}.")
    size = Counter(frames[name].size for name in train).most_common(1)[0][0]
    return TrainingFrames(train, held, pixels, size, identity((train, held)), tuple(notes))


def _parts(stated: _Parts, frames: dict[str, Summary], *, cover: bool) -> _Parts:
    """Of the frames that hold labels, those that train and those that validate."""
    train, held = (tuple(x for x in part if frames[x].pixels[1:].any()) for part in stated)
    if held or not train:
        return train, held
    out = hold_out_frames({name: frames[name].pixels[1:] > 0 for name in train}, cover=cover)
    return tuple(x for x in train if x not in out), tuple(x for x in train if x in out)


def hold_out_frames(shows: dict[str, Array], *, cover: bool = True) -> set[str]:
    """Contiguous blocks, except that half the frames that show a class always train.

    Args:
        shows: by frame, in recording order, a flag for each class.
        cover: add up to as many frames again, so that each class that can spare one is scored.
            Blocks alone miss classes, and a mean without the hard ones is far too high.
    """
    names, spare = tuple(shows), np.sum(list(shows.values()), 0) // 2
    planned, unscored = hold_out(names, VALIDATION_SHARE)[1], spare > 0
    held: set[str] = set()

    def can_spare(name: str) -> bool:
        return name not in held and bool((spare >= shows[name]).all())

    def take(name: str) -> None:
        held.add(name)
        spare[shows[name]] -= 1
        unscored[shows[name]] = False

    for name in (*planned, *reversed(names)):
        if len(held) < len(planned) and can_spare(name):
            take(name)
    for _ in planned if cover else ():
        useful = [x for x in reversed(names) if unscored[shows[x]].any() and can_spare(x)]
        if not useful:
            break
        take(max(useful, key=lambda name: unscored[shows[name]].sum()))
    return held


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
