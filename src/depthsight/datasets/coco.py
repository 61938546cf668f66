"""Labels from COCO JSON, as CVAT and Label Studio export it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.datasets.labelled import class_set, plain_name
from depthsight.datasets.lists import ClassList, check_names, is_background, is_void, read_text
from depthsight.datasets.shapes import decode_runs, fill_polygons
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.pairing import FileIndex

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


@dataclass
class _Picture:
    source: Path
    file_name: str
    size: tuple[Any, Any]
    shapes: list[dict[str, Any]] = field(default_factory=list)


class CocoLabels:
    """Polygons and run-length masks, drawn when a frame is read.

    Classes follow the categories' order, or a class list if there is one. A small shape lies over
    a large one unless CVAT's `z_order` says otherwise. What no shape covers is void, unless there
    is a class "background" that has no shapes of its own.

    Attributes:
        pictures: by frame name.
    """

    def __init__(self, paths: Sequence[Path], colours: FileIndex, listed: ClassList | None) -> None:
        self.pictures: dict[str, _Picture] = {}
        self._source = paths[0]
        names = {plain_name(name): name for name in (listed.names if listed else ())}
        for path in paths:
            try:
                for name in self._load(path, colours):
                    names.setdefault(plain_name(name), name)
            except InputError:
                raise
            except _MALFORMED as error:
                raise InputError(
                    f"{path}: not COCO JSON ({type(error).__name__}: {error}); "
                    "export it again in the COCO format."
                ) from error
        shapes = [shape for picture in self.pictures.values() for shape in picture.shapes]
        drawn = {shape["class"] for shape in shapes if shape.get("segmentation")}
        rest = [key for key in names if is_background(key) and key not in drawn]
        keys = [key for key in names if not is_void(key) and key not in rest] + rest
        check_names(paths[0], keys)
        self.classes = class_set(["void", *(names[key] for key in keys)])
        self._ids = {key: index for index, key in enumerate(keys, 1)}
        self._uncovered = len(keys) if rest else 0
        boxes = sum(not shape.get("segmentation") for shape in shapes)
        self.notes = [f"{boxes} annotations have no outline and are left out."] if boxes else []

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) uint8 ids for a colour picture of `size`; nothing if that is not known."""
        if name not in self.pictures:
            raise InputError(
                f"{self._source}: has no image {name!r}; label it, or take it off the list."
            )
        picture = self.pictures[name]
        if size is None:
            return np.zeros((0, 0), np.uint8)
        if all(picture.size) and picture.size != size:
            raise InputError(
                f"{picture.source}: {picture.file_name} was labelled at {picture.size[0]}x"
                f"{picture.size[1]} and the picture is {size[0]}x{size[1]}; "
                "use the picture that was labelled."
            )
        shapes = [shape for shape in picture.shapes if shape.get("segmentation")]
        labels = np.full(size[::-1], self._uncovered if picture.shapes else 0, np.uint8)
        layers = [_layer(shape, size, picture) for shape in shapes]
        for _, key, pixels in sorted(layers, key=lambda layer: layer[0]):
            labels.flat[pixels] = self._ids.get(key, 0)
        return labels

    def _load(self, path: Path, colours: FileIndex) -> list[str]:
        """Take in one file's pictures and shapes, and return its class names."""
        content = json.loads(read_text(path))
        categories = {entry["id"]: entry["name"].strip() for entry in content["categories"]}
        pictures = {}
        for entry in content["images"]:
            file_name = entry["file_name"]
            picture = _Picture(path, file_name, (entry.get("width"), entry.get("height")))
            name = colours.find(file_name) or file_name
            pictures[entry["id"]] = self.pictures.setdefault(name, picture)
        for shape in content["annotations"]:
            if shape["image_id"] not in pictures or shape["category_id"] not in categories:
                raise ValueError(f"annotation {shape.get('id')} has an unlisted image or category")
            key = plain_name(categories[shape["category_id"]])
            pictures[shape["image_id"]].shapes.append(shape | {"class": key})
        return [categories[number] for number in sorted(categories)]


def _layer(
    shape: dict[str, Any], size: Size, picture: _Picture
) -> tuple[tuple[float, int], str, Array]:
    """A shape's place in the drawing order, its class, and its pixels' flat indices."""
    try:
        outline = shape["segmentation"]
        draw = decode_runs if isinstance(outline, dict) else fill_polygons
        pixels = np.flatnonzero(draw(outline, size))
        level = float(shape.get("attributes", {}).get("z_order", shape.get("z_order", 0)))
    except (*_MALFORMED, OverflowError) as error:
        raise InputError(
            f"{picture.source}: annotation {shape.get('id')} of {picture.file_name} has a broken "
            f"outline ({error}); draw it again."
        ) from error
    return (level, -len(pixels)), shape["class"], pixels
