"""Labels from the shapes that an annotation tool exported."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from depthsight.datasets.exports.coco import read_coco
from depthsight.datasets.exports.export import DrawnShape, LabelledPicture
from depthsight.datasets.exports.formats import Reader
from depthsight.datasets.exports.matching import FrameFinder
from depthsight.datasets.instances import renumbered
from depthsight.datasets.labelled import class_set, plain_name
from depthsight.datasets.lists import ClassList, check_names, is_background, is_void
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.io.limits import check_size
from depthsight.io.writers.coco import BACKGROUND


class DrawnLabels:
    """Shapes, drawn when a frame is read.

    Classes follow a class list, then the files' own lists, then the alphabet. Within a layer, a
    small shape lies over a large one. What no shape covers is void, or else "background": if that
    class has no shapes of its own, if it is all that the class list names, or if only one other
    class has shapes.

    Args:
        stretched: the pictures were labelled at another size than the frames have.

    Attributes:
        pictures: by frame name.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        read: Reader,
        frames: FrameFinder,
        listed: ClassList | None,
        *,
        stretched: bool = False,
    ) -> None:
        self._source, self._stretched = paths[0], stretched
        self.notes: list[str] = []
        exports = list(map(read, paths))
        if read is read_coco:  # it keeps things, stuff and key points in separate files
            self.pictures = self._merged([frames.by_frame(x.pictures) for x in exports])
        else:
            self.pictures = frames.by_frame(x for export in exports for x in export.pictures)
        shapes = [shape for picture in self.pictures.values() for shape in picture.shapes]
        drawn = sorted({shape.category for shape in shapes if shape.outline} - {""})
        self._choose_classes(listed, [name for x in exports for name in x.categories], drawn)
        if boxes := sum(not shape.outline for shape in shapes):
            self.notes.append(f"{boxes} annotations have no outline and are left out.")
        if unlisted := frames.unlabelled(self.pictures):
            self.notes.append(f"{unlisted} pictures have no annotations and are left out.")

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) uint8 ids for a colour picture of `size`; nothing if that is not known."""
        picture = self._picture(name)
        if size is None:
            return np.zeros((0, 0), np.uint8)
        labels = np.full(size[::-1], self._uncovered if picture.shapes else 0, np.uint8)
        for shape, pixels in self._back_to_front(picture, size):
            labels.flat[pixels] = self._ids.get(plain_name(shape.category), 0)
        return labels

    def read_instances(self, name: str, size: Size) -> Array:
        """(H, W) uint16: each shape or group that shows is one object, unless its class is void."""
        ids, numbers = np.zeros(size[::-1], np.uint32), dict[object, int]()
        for index, (shape, pixels) in enumerate(self._back_to_front(self._picture(name), size), 1):
            number = numbers.setdefault((shape.category, shape.group or index), index)
            ids.flat[pixels] = number if plain_name(shape.category) in self._ids else 0
        return renumbered(ids)

    def _merged(self, files: list[dict[str, LabelledPicture]]) -> dict[str, LabelledPicture]:
        merged: dict[str, LabelledPicture] = {}
        for name, picture in (item for pictures in files for item in pictures.items()):
            if (first := merged.setdefault(name, picture)) is picture:
                continue
            subsets = {first.subset, picture.subset} - {""}
            is_one_export = first.source.parent == picture.source.parent and len(subsets) < 2
            if first.shapes and picture.shapes and not is_one_export:
                raise InputError(
                    f"{picture.source}: this and {first.source} both label the frame {name}; "
                    "keep one of them."
                )
            merged[name] = replace(first, shapes=first.shapes + picture.shapes)
        return merged

    def _choose_classes(
        self, listed: ClassList | None, categories: list[str], drawn: list[str]
    ) -> None:
        names: dict[str, str] = {}
        for name in (*(listed.names if listed else ()), *categories, *drawn):
            names.setdefault(plain_name(name), name)
        shown = {plain_name(name) for name in drawn if not is_void(name)}
        if len(shown) == 1 and BACKGROUND not in names:
            names[BACKGROUND] = BACKGROUND
            self.notes.append("Only one class has shapes, so all else is the class background.")
        is_asked = listed is not None and listed.is_only_background
        rest = [key for key in names if is_background(key) and (is_asked or key not in shown)]
        keys = [key for key in names if not is_void(key) and key not in rest] + rest
        if not keys:
            raise InputError(f"{self._source}: has no outlines; draw polygons or masks, not boxes.")
        check_names(self._source, keys)
        self.classes = class_set(["void", *(names[key] for key in keys)])
        self._ids = {key: index for index, key in enumerate(keys, 1)}
        self._uncovered = len(keys) if rest else 0

    def _picture(self, name: str) -> LabelledPicture:
        if name not in self.pictures:
            raise InputError(
                f"{self._source}: has no image {name!r}; label it, or take it off the list."
            )
        return self.pictures[name]

    def _back_to_front(
        self, picture: LabelledPicture, size: Size
    ) -> list[tuple[DrawnShape, Array]]:
        """The shapes and the flat indices of their pixels, in the order in which to draw them."""
        own = picture.size if all(picture.size) else size
        if own != size and not self._stretched:
            raise InputError(
                f"{picture.source}: {picture.file_name} was labelled at {own[0]}x{own[1]} and the "
                f"picture is {size[0]}x{size[1]}; use the picture that was labelled."
            )
        check_size(picture.source, *own)
        drawn = []
        for shape in picture.shapes:
            try:
                mask = shape.outline(own) if shape.outline else None
            except InputError as error:
                raise InputError(
                    f"{picture.source}: annotation {shape.number} of {picture.file_name} has a "
                    f"broken outline ({error}); draw it again."
                ) from error
            if mask is not None:
                mask = mask if own == size else resize_nearest(mask.astype(np.uint8), size)
                drawn.append((shape, np.flatnonzero(mask)))
        return sorted(drawn, key=lambda item: (item[0].layer, -len(item[1])))
