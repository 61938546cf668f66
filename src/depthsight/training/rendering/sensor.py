"""What depth cameras make of exact depth, for pictures about 300 pixels wide."""

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.evaluation.degrade import sensor_holes
from depthsight.frame import Array, Camera
from depthsight.training.rendering.picture import waves


def sensed(depth: Array, camera: Camera, rng: Generator) -> Array:
    """Depth with ragged or smeared edges, a little beside the colour, with noise and holes."""
    if rng.random() < 0.06:
        return depth
    rows, columns = np.indices(depth.shape, np.float32)
    rough, (right, down) = rng.uniform(0.1, 0.7), rng.normal(0, 0.7, 2).astype(np.float32)
    columns += right + rough * waves(depth.shape, 3, rng)
    rows += down + rough * waves(depth.shape, 3, rng)
    depth = cv2.remap(depth, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    known = depth > 0
    smooth = cv2.GaussianBlur(depth, (0, 0), rng.uniform(0.6, 1.6))
    smears = rng.random() < 0.25  # time of flight, phones and learned stereo join near and far
    depth = np.where(np.abs(smooth - depth) < (0.3 if smears else 0.008) * depth, smooth, depth)
    lost = ~known
    if not smears:
        lost |= _projector_shadow(depth, camera.fx * rng.uniform(0.01, 0.08), rng.random() < 0.5)
        step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        lost |= step * camera.fx > depth * rng.uniform(3, 25) * (
            1 + 0.3 * waves(depth.shape, 4, rng)
        )
    noise = rng.uniform(0, 0.05) ** 2 * waves(depth.shape, rng.uniform(1.5, 8), rng)
    depth = (depth + noise * depth * np.maximum(depth, 0.7)) * ~lost
    if rng.random() < 0.3:
        depth = sensor_holes(depth, rng, lost.mean() + rng.uniform(0, 0.6) ** 2, rng.uniform(4, 9))
    return np.asarray(np.rint(1000 * depth) / 1000, np.float32)


def _projector_shadow(depth: Array, disparity_at_a_metre: float, mirrored: bool) -> Array:
    """The pixels that something nearer hides from a projector beside the camera."""
    side = np.s_[:, :: -1 if mirrored else 1]
    lit_from = (
        np.arange(depth.shape[1]) + disparity_at_a_metre / np.where(depth > 0, depth, 99)[side]
    )
    return np.asarray(lit_from < np.maximum.accumulate(lit_from, 1) - 0.5)[side]
