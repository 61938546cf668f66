"""Which views of an object set train, validate and test."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from depthsight.datasets.dataset import hold_out
from depthsight.errors import InputError
from depthsight.papers.object_net.views import View

OFFICIAL = ("leave-sequence-out", "alternating", "category")
PROTOCOLS = (*OFFICIAL, "every-fifth", "arc", "all")
_VALIDATION = 0.1
_ARC, _GAP = 1 / 4, 1 / 12  # of a turn: tested, and left unused on either side of that

Parts = tuple[list[View], list[View]]
"""Training and test views."""


@dataclass(frozen=True)
class Split:
    """Views by their use. Validation is contiguous blocks of the protocol's training views."""

    train: list[View]
    validation: list[View]
    test: list[View]


@dataclass(frozen=True)
class Protocol:
    """A rule that splits views.

    Attributes:
        trial: draws the thirds of "alternating", and numbers the trial of "category".
        test_objects: those that "category" holds out.
    """

    name: str
    trial: int = 1
    test_objects: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.name not in PROTOCOLS:
            raise InputError(f"No protocol {self.name!r}; give one of: {', '.join(PROTOCOLS)}.")

    def label(self, view: View) -> str:
        """The right answer for a view."""
        return str(view.category) if self.name == "category" else view.instance

    def split(self, views: Sequence[View]) -> Split:
        """Split views that are in the order of `list_views`."""
        if self.name in ("leave-sequence-out", "category") and not is_uw(views):
            raise InputError(
                f"The {self.name} protocol needs the UW layout, with its categories and videos; "
                "for plain folders give --protocol arc."
            )
        split = Split([], [], [])
        for _, group in groupby(views, lambda view: view.instance):
            videos = [list(video) for _, video in groupby(group, lambda view: view.video)]
            if self.name in OFFICIAL and is_uw(videos[0]):
                videos = [list(_five_frames_apart(video)) for video in videos]
            for train, test in self._parts(videos):
                kept, held = hold_out(tuple(train), _VALIDATION) if train else ((), ())
                split.train.extend(kept)
                split.validation.extend(held)
                split.test.extend(test)
        if not split.test and self.name != "all":
            raise InputError(
                f"The {self.name} protocol finds nothing to test among these {len(views)} views; "
                "add views, or give another --protocol."
            )
        return split

    def _parts(self, videos: list[list[View]]) -> list[Parts]:
        if self.name == "alternating":
            return _alternating(videos, self.trial)
        if self.name == "arc":
            return [_arc(video) for video in videos]
        tested: Callable[[int, View], bool] = {
            "leave-sequence-out": lambda _, view: view.video == 2,
            "category": lambda _, view: view.instance in self.test_objects,
            "every-fifth": lambda place, _: place % 5 == 4,
            "all": lambda *_: False,
        }[self.name]
        return [_divide(video, tested) for video in videos]


def is_uw(views: Sequence[View]) -> bool:
    """Whether the views have UW's categories and videos."""
    return all(view.category is not None for view in views)


def choose_protocol(
    views: Sequence[View], name: str | None = None, trial: int = 1, trials: Path | None = None
) -> Protocol:
    """The protocol of a user's options; by default, one without near twins."""
    name = name or ("leave-sequence-out" if is_uw(views) else "arc")
    if name != "category":
        return Protocol(name, trial)
    if trials is None:
        raise InputError("The category protocol needs UW's testinstance_ids.txt; give --trials.")
    listed = read_trials(trials)
    if not listed.get(trial):
        raise InputError(
            f"{trials}: has no trial {trial} (it has {sorted(listed) or 'none'}); give UW's "
            "testinstance_ids.txt and one of its trials."
        )
    return Protocol(name, trial, listed[trial])


def read_trials(path: Path) -> dict[int, tuple[str, ...]]:
    """The test objects under each `****** trial N ******` line of UW's testinstance_ids.txt."""
    try:
        text = path.read_text("utf-8-sig").lower()
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8.") from error
    parts = re.split(r"\btrial\s+(\d+)", text)[1:]
    return {
        int(number): tuple(re.findall(r"\w[\w-]*", names))
        for number, names in zip(parts[::2], parts[1::2], strict=True)
    }


def _five_frames_apart(video: list[View]) -> Iterator[View]:
    """The data set's own subsampling; a video that is already subsampled stays as it is."""
    due = 0
    for view in video:
        if view.number >= due:
            due = view.number + 5
            yield view


def _divide(video: list[View], tested: Callable[[int, View], bool]) -> Parts:
    parts: Parts = [], []
    for place, view in enumerate(video):
        parts[tested(place, view)].append(view)
    return parts


def _alternating(videos: list[list[View]], trial: int) -> list[Parts]:
    """Two of an object's nine thirds test; with fewer videos, one third does."""
    rng = np.random.default_rng([trial, zlib.crc32(ascii(videos[0][0].instance).encode())])
    thirds = 3 * len(videos)
    tested = rng.permutation(thirds).reshape(-1, 3) < max(1, round(thirds * 2 / 9))

    def divide(video: list[View], chosen: list[bool]) -> Parts:
        return _divide(video, lambda place, _: chosen[3 * place // len(video)])

    return list(map(divide, videos, tested.tolist()))


def _arc(video: list[View]) -> Parts:
    from_middle = np.abs((np.arange(len(video)) + 0.5) / len(video) - 0.5)
    return (
        [video[i] for i in np.flatnonzero(from_middle > _ARC / 2 + _GAP)],
        [video[i] for i in np.flatnonzero(from_middle <= _ARC / 2)],
    )
