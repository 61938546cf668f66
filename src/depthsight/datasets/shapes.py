"""COCO's two kinds of outline, as (H, W) bool masks. A broken outline raises ValueError."""

from typing import Any

import numpy as np

from depthsight.frame import Array, Size


def fill_polygons(polygons: Any, size: Size) -> Array:
    """The pixels whose centres lie in any of the [x, y, x, y, ...] lists.

    COCO measures from the picture's corner, so the first pixel's centre is (0.5, 0.5).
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
    counts = encoded["counts"]
    runs = _unpack(counts) if isinstance(counts, str) else counts
    if tuple(encoded["size"]) != size[::-1] or sum(runs) != size[0] * size[1] or min(runs) < 0:
        raise ValueError(f"its runs do not fill a picture of {size[0]}x{size[1]}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size).T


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


def _unpack(text: str) -> list[int]:
    """Each letter holds five bits and a flag for more. From the fourth, runs are differences."""
    runs: list[int] = []
    value = bits = 0
    for letter in text:
        code = ord(letter) - ord("0")
        value += (code % 32) << bits
        bits += 5
        if not 0 <= code < 64 or bits > 35:
            raise ValueError("its counts are not COCO's compressed runs")
        if code < 32:
            signed = value - (1 << bits) if code >= 16 else value
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
