"""A run's objects and frames as a COCO data set, for CVAT, Label Studio and `train`.

The layout is CVAT's. Outlines are polygons, since Label Studio imports no run-length masks. The
last category, "background", has no shapes, and `train` gives it what no shape covers. It also
stands in `classes.txt`, for exports that list only the classes that have shapes.
"""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypedDict

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.files import whole_file, write_together
from depthsight.frame import Frame, Size
from depthsight.io.pictures.depth import MILLIMETRES
from depthsight.io.writers.polygons import polygons_of
from depthsight.io.writers.record import FrameRecord
from depthsight.scene import Scene

ANNOTATIONS = Path("annotations/instances_default.json")
BACKGROUND = "background"

_DESCRIPTION = "Model-labelled by depthsight"
_HEAD = f'{{"info": {{"description": "{_DESCRIPTION}", "crc32": %d}},\n'.encode()
_LONGEST_STEM = 200  # bytes; the tools add up to 45 to a name, and a file system takes 255


class _Shape(TypedDict):
    category: str
    segmentation: list[list[int]]
    bbox: list[int]
    area: int


@dataclass(frozen=True)
class _OutlinedPicture:
    """`shapes` is a list of `_Shape` as JSON text, which takes a tenth of the memory."""

    size: Size
    shapes: str


def is_model_labelled(path: Path) -> bool:
    """Whether `open_coco` wrote this file. No annotation tool keeps the mark in its export."""
    with path.open("rb") as file:
        return _DESCRIPTION.encode() in file.read(2 * len(_HEAD))


@contextmanager
def open_coco(
    folder: Path, *, names: Iterable[str] = (), overwrite: bool = False
) -> Iterator[Callable[[Scene, FrameRecord], None]]:
    """Yield a function that adds a frame. However the block ends, the frames so far are listed.

    The frames of earlier runs stay in the set, unless they come again.

    Args:
        names: categories to offer even if no object has them.
        overwrite: replace other frames of the same names, and annotations edited by hand.

    Raises:
        InputError: an annotation tool's export lies in the place of the annotations.
    """
    writer = _CocoWriter(folder, overwrite)
    try:
        yield writer.add
    finally:
        writer.finish(names)


class _CocoWriter:
    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite, self.path = folder, overwrite, folder / ANNOTATIONS
        self.stems: set[str] = set()
        self.found = self._stored()
        self.pictures = self._earlier(self.found) if self.found else {}

    def add(self, scene: Scene, record: FrameRecord) -> None:
        stem = self._stem(record["frame"])
        files = {self.folder / x.format(stem): y for x, y in _frame_files(scene.frame).items()}
        old = {path: path.read_bytes() for path in files if path.exists()}
        if changed := [path for path in old if old[path] != files[path]]:
            if not self.overwrite:
                raise InputError(
                    f"{changed[0]}: was edited, or is of other input, so it is kept; "
                    "give another --out, or --overwrite."
                )
            if self.found and self._stored() == self.found:
                self.path.unlink()  # a killed run must not leave old outlines on new pictures
                self.found = None
        new = {path: content for path, content in files.items() if content != old.get(path)}
        write_together({path: x for path, x in new.items() if x}, stale=changed)
        shapes = json.dumps(list(_shapes(scene)))
        self.pictures[f"{stem}.png"] = _OutlinedPicture(scene.frame.size, shapes)

    def finish(self, names: Iterable[str]) -> None:
        if not (self.stems and self.pictures):
            return
        if self._stored() != self.found:
            raise InputError(
                f"{self.path}: has changed during the run, so it is kept; move it, and run again."
            )
        if not (class_list := self.folder / "classes.txt").exists():
            write_together({class_list: f"{BACKGROUND}\n".encode()})
        body = _encode(self.pictures, names)
        with whole_file(self.path) as partial:
            partial.write_bytes(_HEAD % zlib.crc32(body) + body)

    def _stored(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _earlier(self, content: bytes) -> dict[str, _OutlinedPicture]:
        """The pictures of an earlier run that are still there, if their file may be replaced."""
        body = content.partition(b"\n")[2]
        if content == _HEAD % zlib.crc32(body) + body:
            pictures = _decode(b"{" + body)
            return {x: y for x, y in pictures.items() if (self.folder / "images" / x).exists()}
        if not is_model_labelled(self.path):
            raise InputError(
                f"{self.path}: holds labels that depthsight did not write, so it is kept; "
                "move it, or give another --out."
            )
        if not self.overwrite:
            raise InputError(
                f"{self.path}: has changed since it was written, so it is kept; "
                "give another --out, or --overwrite."
            )
        return {}

    def _stem(self, title: str) -> str:
        """A name without folders, which Label Studio drops, or signs that mean much in a URL."""
        plain = os.fsencode(re.sub(r"[^\w.-]", "-", title).lstrip("."))
        stem = plain[:_LONGEST_STEM].decode(errors="ignore")
        if len(plain) > _LONGEST_STEM or stem.casefold() in self.stems:
            stem += f"-{zlib.crc32(os.fsencode(title)):08x}"
        self.stems.add(stem.casefold())
        return stem


def _frame_files(frame: Frame) -> dict[str, bytes | None]:
    """By the pattern of its path, each file's content; None for what the frame lacks."""
    depth = camera = None
    if frame.depth is not None:
        units = np.rint(frame.depth * MILLIMETRES)
        units[units > np.iinfo(np.uint16).max] = 0
        depth = cv2.imencode(".png", units.astype(np.uint16))[1].tobytes()
    if frame.camera is not None:
        size = {"width": frame.size[0], "height": frame.size[1], "cropped": frame.cropped}
        camera = json.dumps(asdict(frame.camera) | size | {"depth_scale": MILLIMETRES}).encode()
    colour = cv2.imencode(".png", cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR))[1].tobytes()
    return {"images/{}.png": colour, "depth/{}.png": depth, "cameras/{}.json": camera}


def _shapes(scene: Scene) -> Iterator[_Shape]:
    for thing in scene.objects:
        x0, y0, x1, y1 = map(int, thing.box)
        if polygons := polygons_of(thing.box_mask):
            yield _Shape(
                category=thing.name or scene.class_names[thing.label],
                segmentation=[np.add(polygon, (x0, y0)).ravel().tolist() for polygon in polygons],
                bbox=[x0, y0, x1 - x0, y1 - y0],
                area=int(thing.box_mask.sum()),
            )


def _encode(pictures: dict[str, _OutlinedPicture], names: Iterable[str]) -> bytes:
    """The file after its first line. Ids count from 1, since CVAT takes category 0 for none."""
    used = {x["category"] for picture in pictures.values() for x in json.loads(picture.shapes)}
    ordered = [*sorted({*used, *names} - {BACKGROUND}), BACKGROUND]
    ids = {name: number for number, name in enumerate(ordered, 1)}
    images, annotations = [], list[str]()
    for number, (name, picture) in enumerate(pictures.items(), 1):
        width, height = picture.size
        images.append(_text({"id": number, "file_name": name, "width": width, "height": height}))
        for shape in json.loads(picture.shapes):
            own = {"id": len(annotations) + 1, "image_id": number, "iscrowd": 0}
            annotations.append(_text(own | {"category_id": ids[shape.pop("category")]} | shape))
    categories = [_text({"id": ids[name], "name": name, "supercategory": ""}) for name in ordered]
    lists = {"licenses": [], "categories": categories, "images": images, "annotations": annotations}
    parts = (f'"{key}": [\n' + ",\n".join(lines) + "\n]" for key, lines in lists.items())
    return (",\n".join(parts) + "}\n").encode()


def _decode(content: bytes) -> dict[str, _OutlinedPicture]:
    """What `_encode` was given."""
    stored = json.loads(content)
    names = {x["id"]: x["name"] for x in stored["categories"]}
    shapes: dict[int, list[_Shape]] = {x["id"]: [] for x in stored["images"]}
    for x in stored["annotations"]:
        shapes[x["image_id"]].append(
            _Shape(
                category=names[x["category_id"]],
                segmentation=x["segmentation"],
                bbox=x["bbox"],
                area=x["area"],
            )
        )
    return {
        x["file_name"]: _OutlinedPicture((x["width"], x["height"]), json.dumps(shapes[x["id"]]))
        for x in stored["images"]
    }


def _text(entry: object) -> str:
    return json.dumps(entry, separators=(",", ":"))
