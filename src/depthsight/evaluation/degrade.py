"""What real sensors do to depth: holes and noise. Depth is float32 metres, and a hole is 0.

Shapes are drawn relative to the picture, so one seed gives the same holes at any resolution.
"""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest

_GRID = (160, 120)  # where holes are drawn
_EDGE_STEP = 0.06  # neighbours whose depths differ by this share lie across an edge
_EDGE_PART = 0.35  # of the holes that are not past the range, the most that lie along edges
_BLOB_SCALES = (((8, 6), 1.0), ((24, 18), 0.5), ((64, 48), 0.2))  # cells across, and weight


def sensor_holes(
    depth: Array, rng: np.random.Generator, share: float, max_range: float = 5.0
) -> Array:
    """A copy of `depth` in which `share` of the pixels are holes.

    All depth past `max_range` is lost. Bands along depth edges and blobs make up the rest of the
    share, so only a frame that is mostly out of range, or mostly holes already, loses more.
    """
    size = (depth.shape[1], depth.shape[0])
    kept = np.where(depth > max_range, 0, depth).astype(np.float32, copy=False)
    blobs, ragged = _smooth_field(rng), _smooth_field(rng)
    small = resize_nearest(depth, _GRID)
    valid = (small > 0) & (small <= max_range)
    wanted = round(share * valid.size) - int(np.count_nonzero(~valid))
    if wanted <= 0:
        return kept
    band = _near_edges(small) & valid
    edges = _lowest(ragged, band, round(_EDGE_PART * wanted))
    holes = edges | _lowest(blobs, valid & ~edges, wanted - int(np.count_nonzero(edges)))
    kept[resize_nearest(holes.view(np.uint8), size).view(bool)] = 0
    return kept


def sensor_noise(depth: Array, rng: np.random.Generator, strength: float = 0.003) -> Array:
    """`depth` plus Gaussian noise of `strength` · z² metres, drawn anew for each pixel."""
    noise = rng.standard_normal(depth.shape, np.float32)
    return np.maximum(depth + np.float32(strength) * depth * depth * noise, 0)


def _smooth_field(rng: np.random.Generator) -> Array:
    layers = (
        cv2.resize(
            weight * rng.standard_normal(cells[::-1], np.float32),
            _GRID,
            interpolation=cv2.INTER_CUBIC,
        )
        for cells, weight in _BLOB_SCALES
    )
    return sum(layers, np.zeros(_GRID[::-1], np.float32))


def _near_edges(depth: Array) -> Array:
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return step > 2 * _EDGE_STEP * depth


def _lowest(field: Array, among: Array, count: int) -> Array:
    """The `count` pixels of `among` where `field` is lowest."""
    values = field[among]
    if count >= values.size:
        return among
    return among & (field < np.partition(values, count)[count])
