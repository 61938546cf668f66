"""Names objects from a list of words, with no pictures and no training."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.naming.close_up import segment_close_up
from depthsight.naming.crops import crop_of
from depthsight.naming.matching import Match
from depthsight.naming.name_files import distinct_names, read_names
from depthsight.naming.picking import pick
from depthsight.naming.search import MAX_DISTANCE, distances
from depthsight.naming.siglip import Siglip
from depthsight.naming.views import crop_in, upright_turns
from depthsight.scene import Scene, SceneObject

_shared_siglip = lru_cache(maxsize=2)(Siglip)


class Vocabulary:
    """A list of names for things. Threads may share one.

    Args:
        names: names or short phrases, or the path of a file that lists them.
        max_distance: a thing that is farther from every name is unknown.
        threads: of the CPU; by default, one a core.
        backbone: a folder that holds SigLIP's two files, in place of the hub.
    """

    def __init__(
        self,
        names: Iterable[str] | str | os.PathLike[str],
        *,
        max_distance: float = MAX_DISTANCE,
        threads: int | None = None,
        backbone: str | Path | None = None,
    ) -> None:
        if not max_distance > 0:
            raise InputError(f"The greatest distance is {max_distance}; give a number over 0.")
        self._names = (
            read_names(names) if isinstance(names, str | os.PathLike) else distinct_names(names)
        )
        self.max_distance = max_distance
        self.siglip = _shared_siglip(threads, backbone)
        self._texts = self.siglip.embed_texts(self._names)

    def recognise(
        self, frame: Frame | Scene, mask: Array | None = None, box: Sequence[float] | None = None
    ) -> Match:
        """The name that fits one object, which is picked as by a gallery; None if none fits."""
        view = frame

        def segment(frame: Frame) -> Scene:
            nonlocal view
            view = segment_close_up(frame, self.siglip.threads, self.siglip.backbone_folder)
            return view

        found, box_mask = pick(frame, mask, box, segment)
        rgb = (view.frame if isinstance(view, Scene) else view).rgb
        crop = crop_of(rgb, found, box_mask, upright_turns(view))
        return replace(self.name_of(self.siglip.embed_crops([crop])), box=found)

    def name_objects(self, scene: Scene) -> list[SceneObject]:
        """The scene's objects, each with its `name`, or None if it is unknown."""
        views = self.siglip.embed_crops([crop_in(scene, thing) for thing in scene.objects])
        return [
            replace(thing, name=self.name_of(view[None]).name)
            for thing, view in zip(scene.objects, views, strict=True)
        ]

    def name_of(self, views: Array, weights: Sequence[float] | None = None) -> Match:
        """The name that fits one thing's (N, 768) views, which come from `siglip.embed_crops`."""
        each = distances(views, self._texts, weights)
        distance = float(each.min())
        nearest = self._names[int(each.argmin())] if len(views) else None
        return Match(nearest if distance <= self.max_distance else None, nearest, distance)

    def names(self) -> list[str]:
        """The names, in order and as they were spelt."""
        return list(self._names)

    def __repr__(self) -> str:
        return f"Vocabulary({self._names!r})"
