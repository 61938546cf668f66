"""Polygons and run lengths as (H, W) bool masks. A broken outline raises InputError."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import MAX_PIXELS, Array, Size

_COMPRESSED_RUNS = re.compile(r"(?:[P-o]{0,5}[0-O])+")
_ELLIPSE_CORNERS = 180  # within a sixth of a pixel at a radius of 1,000


def fill_polygons(polygons: Any, size: Size) -> Array:
    """The pixels whose centres lie in any of the [x, y, x, y, ...] lists.

    COCO measures from the picture's corner, so the first pixel's centre is (0.5, 0.5). pycocotools
    differs along slanted edges, and an unfinished training run is keyed on its labels.
    """
    mask = np.zeros(size[::-1], bool)
    is_nested = isinstance(polygons, list) and all(isinstance(x, list) for x in polygons)
    for polygon in polygons if is_nested else [polygons]:
        values = _numbers(polygon)
        if len(values) % 2:
            raise InputError("a corner lacks its y")
        start = values.reshape(-1, 2) - 0.5
        mask |= _inside(start, np.roll(start, -1, 0), size)
    return mask


def decode_runs(encoded: dict[str, Any], size: Size) -> Array:
    """A mask from the lengths of alternate runs of 0 and 1, column by column."""
    counts = encoded.get("counts")
    misfit = InputError(f"its runs do not fill a picture of {size[0]}x{size[1]}")
    if encoded.get("size") != [size[1], size[0]]:
        raise misfit
    if not isinstance(counts, str):
        runs = _numbers(counts).astype(int)
        if runs.sum() != size[0] * size[1] or runs.min() < 0:
            raise misfit
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size).T
    from pycocotools import mask as coco

    # Its C code reads past a text that ends within a number, and leaves short runs' rest unset.
    if not _COMPRESSED_RUNS.fullmatch(counts):
        raise misfit
    try:
        mask = coco.decode(encoded) > 0
    except ValueError as error:
        raise misfit from error
    if coco.encode(mask.view(np.uint8))["counts"].decode() != counts:
        raise misfit
    return np.ascontiguousarray(mask)


def decode_box_runs(runs: list[int], corner: tuple[int, int], box: Size, size: Size) -> Array:
    """A mask from the lengths of alternate runs of 0 and 1 in a box, row by row, as in CVAT."""
    if min(box) < 1 or min(runs) < 0 or not sum(runs) == box[0] * box[1] <= MAX_PIXELS:
        raise InputError(f"its runs do not fill a box of {box[0]}x{box[1]}")
    return placed(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(box[::-1]), corner, size)


def placed(patch: Array, corner: tuple[int, int], size: Size) -> Array:
    """A mask of `size` with as much of `patch` as fits when its first pixel lies at `corner`."""
    mask, (x, y) = np.zeros(size[::-1], bool), corner
    patch, window = patch[max(-y, 0) :, max(-x, 0) :], mask[max(y, 0) :, max(x, 0) :]
    rows, columns = np.minimum(patch.shape, window.shape)
    window[:rows, :columns] = patch[:rows, :columns]
    return mask


def ellipse_corners(
    centre: Sequence[float] | Array, radii: Sequence[float] | Array, degrees: float = 0
) -> list[float]:
    """The [x, y, x, y, ...] of an ellipse that is turned clockwise."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    upright = radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)
    return list(
        (upright * np.exp(1j * np.radians(degrees)) + complex(*centre)).view(float).tolist()
    )


def _numbers(values: Any) -> Array:
    if isinstance(values, list) and all(type(x) in (int, float) and abs(x) < 1e9 for x in values):
        return np.array(values, float)
    raise InputError("it is not a list of numbers")


def _inside(start: Array, end: Array, size: Size) -> Array:
    """A pixel is inside if an odd number of edges cross its row to its left."""
    first, last = np.sort(np.ceil([start[:, 1], end[:, 1]]).clip(0, size[1]), 0).astype(int)
    spans = last - first
    edge = np.repeat(np.arange(len(start)), spans)
    rows = np.arange(len(edge)) - (spans.cumsum() - spans - first)[edge]
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    columns = np.ceil(x0 + (rows - y0) / (y1 - y0) * (x1 - x0)).clip(0, size[0]).astype(int)
    crossings = np.zeros((size[1], size[0] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, 1)[:, :-1]
