"""A mask as polygons with few enough corners for a person to move them."""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

from depthsight.frame import Array

_TOLERANCE = 0.9  # pixels: over the 0.71 by which a diagonal's steps stand out, so those go
_TOLERANCE_SHARE = 1 / 20  # of the root of the area, so that small things keep their shape
_LEAST_PIXELS = 9  # a smaller hole or splinter is not worth a shape that someone has to look at


def polygons_of(mask: Array) -> list[Array]:
    """(N, 2) whole x, y for each connected part of a bool mask, the largest first.

    They are measured from the mask's corner, as in COCO. A polygon cannot have a hole, so its
    outline runs to each hole and back along a cut without width.
    """
    # At twice the size, the outermost pixels' indices tell on which side the mask ends.
    doubled = mask.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] + 1) // 2 for contour in contours]
    areas = [cv2.contourArea(ring) for ring in rings]
    parts: dict[int, Array] = {}
    for index in sorted(range(len(rings)), key=lambda i: (tree[0, i, 3] >= 0, -areas[i])):
        around = tree[0, index, 3]
        if parts and areas[index] < _LEAST_PIXELS:
            continue
        if around < 0:
            parts[index] = _simplified(rings[index], areas[index])
        else:
            parts[around] = _joined(parts[around], _simplified(rings[index], areas[index]))
    return list(parts.values())


def _simplified(ring: Array, area: float) -> Array:
    tolerance = min(_TOLERANCE, _TOLERANCE_SHARE * math.sqrt(area))
    simple = cv2.approxPolyDP(ring, tolerance, closed=True)[:, 0]
    return simple if len(simple) >= 3 else ring


def _joined(outline: Array, hole: Array) -> Array:
    distances, nearest = KDTree(outline).query(hole)
    start = int(distances.argmin())
    at = nearest[start]
    return np.concatenate([outline[: at + 1], hole[start:], hole[: start + 1], outline[at:]])
