"""COCO's two kinds of outline, as (H, W) bool masks. A broken outline raises ValueError."""

import re
from typing import Any

import numpy as np

from depthsight.frame import Array, Size

_COMPRESSED_RUNS = re.compile(r"(?:[P-o]{0,5}[0-O])+")


def fill_polygons(polygons: Any, size: Size) -> Array:
    """The pixels whose centres lie in any of the [x, y, x, y, ...] lists.

    COCO measures from the picture's corner, so the first pixel's centre is (0.5, 0.5). pycocotools
    differs along slanted edges, and an unfinished training run is keyed on its labels.
    """
    mask = np.zeros(size[::-1], bool)
    for polygon in polygons if isinstance(polygons[0], list) else [polygons]:
        start = np.array(polygon, float).reshape(-1, 2) - 0.5
        if not np.isfinite(start).all():
            raise ValueError("a corner is not a number")
        mask |= _inside(start, np.roll(start, -1, 0), size)
    return mask


def decode_runs(encoded: Any, size: Size) -> Array:
    """A mask from the lengths of alternate runs of 0 and 1, column by column."""
    counts, misfit = encoded["counts"], f"its runs do not fill a picture of {size[0]}x{size[1]}"
    if tuple(encoded["size"]) != size[::-1]:
        raise ValueError(misfit)
    if not isinstance(counts, str):
        if sum(counts) != size[0] * size[1] or min(counts) < 0:
            raise ValueError(misfit)
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size).T
    from pycocotools import mask as coco

    # Its C code reads past a text that ends within a number, and leaves short runs' rest unset.
    if not _COMPRESSED_RUNS.fullmatch(counts):
        raise ValueError("its counts are not COCO's compressed runs")
    mask = coco.decode({"size": size[::-1], "counts": counts}) > 0
    if coco.encode(mask.view(np.uint8))["counts"].decode() != counts:
        raise ValueError(misfit)
    return np.ascontiguousarray(mask)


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
