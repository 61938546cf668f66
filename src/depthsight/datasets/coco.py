"""Labels from COCO JSON, as CVAT, Label Studio, Roboflow and LabelMe export it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.datasets.instances import renumbered
from depthsight.datasets.labelled import class_set, plain_name
from depthsight.datasets.lists import ClassList, check_names, is_background, is_void, read_text
from depthsight.datasets.shapes import decode_runs, fill_polygons
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.pairing import FileIndex

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError)


@dataclass(frozen=True)
class _Annotation:
    number: object
    category: str
    outline: Any
    layer: float


@dataclass(frozen=True)
class _LabelledPicture:
    source: Path
    file_name: str
    size: Size
    annotations: list[_Annotation] = field(default_factory=list)


class CocoLabels:
    """Polygons and run-length masks, drawn when a frame is read.

    Classes follow the categories' order, or a class list if there is one. COCO has no layers, so a
    small shape lies over a large one, unless an attribute `z_order` says otherwise. What no shape
    covers is void, unless there is a class "background" that has no shapes of its own.

    Attributes:
        pictures: by frame name.
    """

    def __init__(self, paths: Sequence[Path], colours: FileIndex, listed: ClassList | None) -> None:
        self.pictures: dict[str, _LabelledPicture] = {}
        self._source = paths[0]
        names = {plain_name(name): name for name in (listed.names if listed else ())}
        for path in paths:
            categories, pictures = _read_file(path)
            for name in categories:
                names.setdefault(plain_name(name), name)
            for picture in pictures:
                name = colours.find(picture.file_name) or picture.file_name
                if self.pictures.setdefault(name, picture) is not picture:
                    self.pictures[name].annotations.extend(picture.annotations)
        shapes = [shape for picture in self.pictures.values() for shape in picture.annotations]
        drawn = {plain_name(shape.category) for shape in shapes if shape.outline}
        rest = [key for key in names if is_background(key) and key not in drawn]
        keys = [key for key in names if not is_void(key) and key not in rest] + rest
        check_names(paths[0], keys)
        self.classes = class_set(["void", *(names[key] for key in keys)])
        self._ids = {key: index for index, key in enumerate(keys, 1)}
        self._uncovered = len(keys) if rest else 0
        self.notes = []
        if boxes := sum(not shape.outline for shape in shapes):
            self.notes.append(f"{boxes} annotations have no outline and are left out.")
        if unlisted := len(colours.files.keys() - self.pictures.keys()):
            self.notes.append(f"{unlisted} pictures are not in {paths[0].name} and are left out.")

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) uint8 ids for a colour picture of `size`; nothing if that is not known."""
        picture = self._picture(name)
        if size is None:
            return np.zeros((0, 0), np.uint8)
        labels = np.full(size[::-1], self._uncovered if picture.annotations else 0, np.uint8)
        for shape, pixels in _back_to_front(picture, size):
            labels.flat[pixels] = self._ids.get(plain_name(shape.category), 0)
        return labels

    def read_instances(self, name: str, size: Size) -> Array:
        """(H, W) uint16: each annotation that shows is one object, unless its class is void."""
        ids = np.zeros(size[::-1], np.uint32)
        for number, (shape, pixels) in enumerate(_back_to_front(self._picture(name), size), 1):
            ids.flat[pixels] = number if plain_name(shape.category) in self._ids else 0
        return renumbered(ids)

    def _picture(self, name: str) -> _LabelledPicture:
        if name not in self.pictures:
            raise InputError(
                f"{self._source}: has no image {name!r}; label it, or take it off the list."
            )
        return self.pictures[name]


def _back_to_front(picture: _LabelledPicture, size: Size) -> list[tuple[_Annotation, Array]]:
    """The shapes and the flat indices of their pixels, in the order in which to draw them."""
    if all(picture.size) and picture.size != size:
        raise InputError(
            f"{picture.source}: {picture.file_name} was labelled at {picture.size[0]}x"
            f"{picture.size[1]} and the picture is {size[0]}x{size[1]}; "
            "use the picture that was labelled."
        )
    drawn = [(x, _pixels(x, size, picture)) for x in picture.annotations if x.outline]
    return sorted(drawn, key=lambda item: (item[0].layer, -len(item[1])))


def _read_file(path: Path) -> tuple[list[str], list[_LabelledPicture]]:
    """A file's class names and its pictures."""
    text = read_text(path)
    try:  # the block only looks up what the file should hold
        content = json.loads(text)
        names = {entry["id"]: entry["name"].strip() for entry in content["categories"]}
        pictures = {
            x["id"]: _LabelledPicture(
                path, x["file_name"].strip(), (int(x.get("width") or 0), int(x.get("height") or 0))
            )
            for x in content["images"]
        }
        for x in content["annotations"]:
            layer = float((x.get("attributes") or x).get("z_order", x.get("z_order", 0)))
            shape = _Annotation(x.get("id"), names[x["category_id"]], x.get("segmentation"), layer)
            pictures[x["image_id"]].annotations.append(shape)
        used = {x["category_id"] for x in content["annotations"]}
        parents = {x.get("supercategory") for x in content["categories"] if x["id"] != 0}
        numbers = sorted(names)
    except (*_MALFORMED, RecursionError) as error:
        raise InputError(
            f"{path}: not COCO JSON ({type(error).__name__}: {error}); "
            "export it again in the COCO format."
        ) from error
    if 0 in names and 0 not in used and names[0] in parents:
        numbers.remove(0)  # Roboflow's name for the group of all classes
    return [names[number] for number in numbers], list(pictures.values())


def _pixels(shape: _Annotation, size: Size, picture: _LabelledPicture) -> Array:
    """The flat indices of a shape's pixels."""
    draw = decode_runs if isinstance(shape.outline, dict) else fill_polygons
    try:
        return np.flatnonzero(draw(shape.outline, size))
    except InputError as error:
        raise InputError(
            f"{picture.source}: annotation {shape.number} of {picture.file_name} has a broken "
            f"outline ({error}); draw it again."
        ) from error
