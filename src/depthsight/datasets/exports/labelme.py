"""LabelMe's JSON, one file a picture."""

import base64
import io
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from depthsight.datasets.exports.export import (
    DrawnShape,
    Export,
    LabelledPicture,
    Outline,
    looking_up,
    read_json,
    stated_size,
)
from depthsight.datasets.masks import PICTURE_ERRORS
from depthsight.datasets.shapes import ellipse_corners, fill_polygons, placed
from depthsight.errors import InputError
from depthsight.frame import Array, Size

_THICKNESS = 10  # pixels, of lines and points, as LabelMe's own conversion to masks draws them


def read_labelme(path: Path) -> Export:
    """Every kind of shape, a later one in front, as LabelMe's own conversion to masks has them."""
    with looking_up(path, "LabelMe's JSON"):
        content = read_json(path)
        shapes = [
            DrawnShape(number, x["label"].strip(), _outline(x), number, _group(x.get("group_id")))
            for number, x in enumerate(content["shapes"], 1)
        ]
        size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
        stated = (content.get("imagePath") or "").strip()
    # LabelMe pairs the files by name, and `imagePath` goes stale when both are renamed.
    own = path.with_suffix(".png").as_posix()
    return Export([LabelledPicture(path, own, size, shapes, other_name=stated)])


def _group(number: object) -> str | None:
    return None if number is None else str(number)


def _outline(shape: Any) -> Outline | None:
    kind = shape.get("shape_type") or "polygon"
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if kind == "mask":
        left, top = map(int, points[0])
        return partial(_decode_mask, base64.b64decode(shape["mask"]), (left, top))
    if kind in ("line", "linestrip"):
        return partial(_draw_line, points)
    if kind in ("point", "points"):
        return partial(fill_polygons, [ellipse_corners(x, [_THICKNESS / 2] * 2) for x in points])
    if kind == "circle":
        return partial(fill_polygons, ellipse_corners(points[0], [math.dist(*points)] * 2))
    if kind == "rectangle" and len(points) == 2:
        (x0, y0), (x1, y1) = points
        return partial(fill_polygons, [x0, y0, x1, y0, x1, y1, x0, y1])
    if kind in ("polygon", "rectangle", "oriented_rectangle"):
        return partial(fill_polygons, [value for point in points for value in point])
    return None


def _decode_mask(png: bytes, corner: tuple[int, int], size: Size) -> Array:
    try:
        with Image.open(io.BytesIO(png)) as image:
            patch = np.asarray(image.convert("L")) > 0
    except PICTURE_ERRORS as error:
        raise InputError("its mask is not a picture") from error
    return placed(patch, corner, size)


def _draw_line(points: list[tuple[float, float]], size: Size) -> Array:
    if not np.all(np.abs(points) < 2 * max(size)):
        raise InputError("a point lies far outside the picture")
    image = Image.new("1", size)
    ImageDraw.Draw(image).line(points, fill=1, width=_THICKNESS)
    return np.array(image)
