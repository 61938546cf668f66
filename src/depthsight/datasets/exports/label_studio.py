"""Label Studio's JSON and JSON-MIN: a list of tasks, whose lengths are per cent of the picture."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.datasets.exports.export import (
    DrawnShape,
    Export,
    LabelledPicture,
    Outline,
    looking_up,
    read_json,
    stated_size,
)
from depthsight.datasets.shapes import ellipse_corners, fill_polygons
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.pairing import without_suffix

_CHANNELS = 4  # a brush's strokes are stored as an RGBA picture


def read_label_studio(path: Path) -> Export:
    """Polygons, brush strokes and ellipses. A task that was skipped or not begun is left out.

    Of a task's several annotations, the one marked as ground truth counts, or else the latest.
    """
    ranked = []
    with looking_up(path, "Label Studio's JSON"):
        content = read_json(path)
        for task in content if isinstance(content, list) else [content]:
            for annotation, regions in _annotations(task):
                time = annotation.get("updated_at") or annotation.get("created_at") or ""
                rank = bool(annotation.get("ground_truth")), str(time)
                ranked.append((rank, _picture(path, task.get("data", task), regions)))
    latest = {x.file_name: x for _, x in sorted(ranked, key=lambda item: item[0])}
    return Export(list(latest.values()))


def decode_brush(packed: bytes, size: Size) -> Array:
    """The mask of a brush region's `rle`.

    Its bits are: the count of values (32), their width (5), four widths for lengths (4 each), and
    then runs. A run is whether it repeats one value (1), which width its length has (2), the
    length, and its value or values. Widths and lengths are stored less one.
    """
    bits, at = (np.unpackbits(np.frombuffer(packed, np.uint8)) + ord("0")).tobytes(), 0

    def take(width: int) -> int:
        nonlocal at
        if (at := at + width) > len(bits):
            raise InputError("its runs end early")
        return int(bits[at - width : at], 2)

    count, value_width, length_widths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if count != size[0] * size[1] * _CHANNELS:
        raise InputError(f"its runs do not fill a picture of {size[0]}x{size[1]}")
    values, lengths, filled = [], [], 0
    while filled < count:
        repeats, length = take(1), take(length_widths[take(2)]) + 1
        values += [take(value_width) for _ in range(1 if repeats else length)]
        lengths += [length] if repeats else [1] * length
        filled += length
    rgba = np.repeat(np.minimum(values, 255).astype(np.uint8), lengths)[:count]
    alpha = rgba.reshape(size[1], size[0], _CHANNELS)[..., -1]
    return alpha > alpha.max() // 2  # a stroke's edges fade out


def _annotations(task: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each finished annotation with its regions, in the flat form that JSON-MIN has."""
    if "data" not in task:
        lists = [value for value in task.values() if isinstance(value, list)]
        if task.get("annotation_id"):
            yield task, [x for values in lists for x in values if isinstance(x, dict)]
        return
    for annotation in task.get("annotations") or task.get("completions") or ():
        regions: dict[object, Any] = {}
        for number, x in enumerate(annotation["result"]):
            if "value" in x:  # a region's shape and its class may be two results of one id
                regions.setdefault(x.get("id", number), {}).update(x | x["value"])
        if not (annotation.get("was_cancelled") or annotation.get("skipped")):
            yield annotation, list(regions.values())


def _picture(path: Path, data: Any, regions: list[Any]) -> LabelledPicture:
    files = [x for x in data.values() if isinstance(x, str) and without_suffix(x) != x]
    name = data["image"].strip() if "image" in data or not files else files[0]
    sizes = (stated_size(x.get("original_width"), x.get("original_height")) for x in regions)
    shapes = [
        DrawnShape(x.get("id", number), names[0].strip(), _outline(x))
        for number, x in enumerate(regions, 1)
        if (names := next((x[key] for key in x if key.endswith("labels") and x[key]), None))
    ]
    return LabelledPicture(path, name, max(sizes, default=(0, 0)), shapes)


def _outline(region: Any) -> Outline | None:
    if "rle" in region:
        return partial(decode_brush, bytes(list(region["rle"])))
    if "points" in region:
        return partial(_fill_polygon, np.array(region["points"], float).reshape(-1, 2))
    if "radiusX" in region:
        numbers = np.array([region[key] for key in ("x", "y", "radiusX", "radiusY")], float)
        return partial(_fill_ellipse, numbers.reshape(2, 2), float(region.get("rotation") or 0))
    return None


def _fill_polygon(per_cent: Array, size: Size) -> Array:
    return fill_polygons((per_cent * size / 100).ravel().tolist(), size)


def _fill_ellipse(per_cent: Array, degrees: float, size: Size) -> Array:
    centre, radii = per_cent * size / 100
    return fill_polygons(ellipse_corners(centre, radii, degrees), size)
