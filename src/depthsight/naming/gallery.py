"""Names objects from a few enrolled views, with no training."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.naming import descriptors
from depthsight.naming.close_up import segment_close_up
from depthsight.naming.cutout import Cutout
from depthsight.naming.database import ViewDatabase
from depthsight.naming.descriptors import Description, Query
from depthsight.naming.embedder import Embedder
from depthsight.naming.hiding import hidden_share
from depthsight.naming.matching import MAX_DISTANCE, Index, Match
from depthsight.naming.picking import Box, pick
from depthsight.naming.snapping import snapped
from depthsight.scene import Scene, SceneObject

__all__ = ["Gallery", "Match"]

_shared_embedder = lru_cache(maxsize=2)(Embedder)


class Gallery:
    """A folder of named views. Threads and processes may use one folder at once.

    `enrol` and `recognise` take a frame, or a scene whose objects are then used, and one of:

    - `mask`, (H, W) and true on the object;
    - `box`, x0, y0, x1, y1 around it; the whole frame's box says that the frame is a crop;
    - neither, for the object nearest the middle. A picture under 300 pixels both ways is a crop,
      and so is a frame without depth.

    Size is compared only between views that both have depth and a camera.

    Args:
        folder: where the views are kept.
        create: make the gallery if it is absent.
        max_distance: a view that is farther from every enrolled one is unknown.
        threads: of the CPU; by default, one a core.
        backbone: a folder that holds the backbone's `model.safetensors`, in place of the hub.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        create: bool = True,
        max_distance: float = MAX_DISTANCE,
        threads: int | None = None,
        backbone: str | Path | None = None,
    ) -> None:
        if not max_distance > 0:
            raise InputError(f"The greatest distance is {max_distance}; give a number over 0.")
        self.folder, self.max_distance = Path(folder), max_distance
        self.embedder = _shared_embedder(threads, backbone)
        self._segment = partial(segment_close_up, threads=threads, backbone=backbone)
        self._database = ViewDatabase(self.folder, create)
        self._loaded: tuple[object, Index] | None = None
        self._lock = threading.Lock()

    def enrol(
        self,
        name: str,
        frame: Frame | Scene,
        mask: Array | None = None,
        box: Sequence[float] | None = None,
    ) -> Box:
        """Add one view under `name`, which is any text. Returns the box of what was taken."""
        _check_name(name)
        box, box_mask = pick(frame, mask, box, self._segment)
        cutout = Cutout.of(_frame_of(frame), box, box_mask)
        self._database.add(name, cutout, self._recipe, self._describe(cutout))
        return box

    def recognise(
        self, frame: Frame | Scene, mask: Array | None = None, box: Sequence[float] | None = None
    ) -> Match:
        """The enrolled object that this is; `name` is None if it is none of them."""
        box, box_mask = pick(frame, mask, box, self._segment)
        return self._match(self._index(), _frame_of(frame), box, box_mask)

    def recognise_object(self, frame: Frame, thing: SceneObject) -> Match:
        """What one of the frame's found objects is.

        A support, and a thing of no enrolled size, are not compared and have no `nearest`.
        """
        return self._match_found(self._index(), frame, thing)

    def name_objects(self, scene: Scene) -> list[SceneObject]:
        """The scene's objects, each with its `name`, or None if it is unknown or a support."""
        index = self._index()
        return [
            replace(thing, name=self._match_found(index, scene.frame, thing).name)
            for thing in scene.objects
        ]

    def remove(self, name: str) -> int:
        """Erase every view of `name`, and return how many there were."""
        _check_name(name)
        if removed := self._database.remove(name):
            return removed
        raise InputError(
            f"{self.folder}: holds no object named {name!r}; `depthsight objects list` shows "
            "the names."
        )

    def names(self) -> dict[str, int]:
        """Each enrolled name, in order, with its number of views."""
        return self._database.counts()

    def __repr__(self) -> str:
        return f"Gallery({str(self.folder)!r})"

    @property
    def _recipe(self) -> str:
        return f"{self.embedder.identity}, cues {descriptors.VERSION}"

    def _match_found(self, index: Index, frame: Frame, thing: SceneObject) -> Match:
        if not thing.is_support:
            size = descriptors.log_size(Cutout.of(frame, thing.box, thing.box_mask))
            hidden = hidden_share(frame, thing.box, thing.box_mask)
            if index.has_size(size, hidden, self.max_distance):
                return self._match(index, frame, *snapped(frame, thing))
        return Match(None, None, math.inf)

    def _match(self, index: Index, frame: Frame, box: Box, box_mask: Array) -> Match:
        cutout, hidden = Cutout.of(frame, box, box_mask), hidden_share(frame, box, box_mask)
        match = index.match(Query.of(cutout, self.embedder, hidden), self.max_distance)
        return replace(match, box=box)

    def _describe(self, cutout: Cutout) -> Description:
        return Description.of(cutout, self.embedder)

    def _index(self) -> Index:
        """Read again when anyone has changed the gallery."""
        with self._lock:
            state = self._database.revision(), self._recipe
            if self._loaded is None or self._loaded[0] != state:
                stored = self._database.descriptions(self._recipe, self._describe)
                self._loaded = state, Index(*stored)
            return self._loaded[1]


def _frame_of(view: Frame | Scene) -> Frame:
    return view.frame if isinstance(view, Scene) else view


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"The object's name is {name!r}; give some text, such as 'oat milk'.")
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The name {name!a} is not valid text; give it in UTF-8.") from error
