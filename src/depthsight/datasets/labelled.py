"""What `open_dataset` gives: a data set that also knows its splits and its doubts."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from depthsight.datasets.dataset import Dataset, hold_out
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.model.cache import digest
from depthsight.model.card import ClassSet

VALIDATION_SHARE = 0.1
SPLITS = ("train", "validation", "test", "all")


class StoredDataset(Dataset):
    """A data set on disk. It is picklable, and `read` is safe on any thread.

    Attributes:
        path: the folder or file that was opened.
        listed_validation: frames that the user set aside; they are not among `train`.
        without_subsets: `train` and `listed_validation` if an export's own splits are ignored, as
            they were by a run that the first release left unfinished.
        unit_assumed: nothing states the depth's unit. Frames come with `unit_assumed` False all
            the same, since the unit is checked once for the whole set.
        has_instances: it marks single objects, which `read_instances` gives.
        is_model_labelled: its labels are what `segment --coco` wrote.
        notes: what the user should know about how it was read.
    """

    path: Path
    listed_validation: tuple[str, ...] = ()
    without_subsets: tuple[tuple[str, ...], ...] | None = None
    unit_assumed: bool = False
    has_instances: bool = False
    is_model_labelled: bool = False
    notes: tuple[str, ...] = ()

    def read_instances(self, name: str, size: Size) -> Array:
        """(H, W) uint16 for a frame of `size`: 0, or the number of a true object from 1."""
        raise InputError(f"{self.path}: marks no objects; add a folder instances, or an export.")

    def split(self, which: str) -> tuple[str, ...]:
        """The frames of one of `SPLITS`. Here "train" leaves out the validation frames."""
        train, validation = self.train, self.listed_validation
        if train and not validation:
            train, validation = hold_out(train, VALIDATION_SHARE)
        everything = self.train + self.listed_validation + self.test
        splits = dict(zip(SPLITS, (train, validation, self.test, everything), strict=True))
        if which not in splits:
            raise InputError(f"The split is {which!r}; give one of: {', '.join(SPLITS)}.")
        return splits[which]

    @property
    def identity(self) -> str:
        """Tells this set from others by its first picture, so it may be moved and extended."""
        for name in self.train[:1]:
            with suppress(InputError):  # the check names it
                return digest(name, self.read(name).frame.rgb.tobytes())
        return ""


def class_set(names: Iterable[str]) -> ClassSet:
    """Classes that stand for themselves; `names` starts with "void"."""
    names = tuple(names)
    return ClassSet(names, tuple(range(len(names))))


def plain_name(name: str) -> str:
    """A class name without what people spell differently: letter case, spaces and dashes."""
    composed = unicodedata.normalize("NFC", name).casefold()  # macOS keeps accents apart
    letters = "".join(letter for letter in composed if letter not in " _-")
    return letters.replace("refridgerator", "refrigerator")  # NYUv2's own spelling
