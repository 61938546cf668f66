"""The height map that the network reads. Unlike `Scene.height`, it is a guess where need be."""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import Surface

_CLUSTERS = 10
_LEVEL_CAMERA = np.array([0.0, -1.0, 0.0])
_HAND_HELD = 1.3  # metres above the floor


def cluster_up(surface: Surface) -> Array:
    """Up as published: the most vertical of ten clusters of normals."""
    normals = surface.normals[:, 1::2, 1::2].reshape(3, -1).T
    normals = np.ascontiguousarray(normals[normals.any(1)])
    if len(normals) <= _CLUSTERS:
        return _LEVEL_CAMERA
    seeds = np.random.default_rng(0).choice(normals, _CLUSTERS, replace=False)
    start = (normals @ seeds.T).argmax(1).astype(np.int32)[:, None]
    stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
    centres = cv2.kmeans(normals, _CLUSTERS, start, stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]
    centres = centres / np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    return centres[centres[:, 1].argmin()]


def cluster_height(points: Array, surface: Surface) -> Array:
    """Height as published: (3, H, W) points projected on `cluster_up`, less the lowest."""
    along = _along(points, cluster_up(surface))
    return along - along.min()


def floor_height(points: Array, floor: Floor, up: Array | None) -> Array:
    """Height of (3, H, W) points over the floor.

    An unknown floor lies under nearly all points, and no nearer than to a hand-held camera.
    """
    along = _along(points, _LEVEL_CAMERA if up is None else up)
    camera_height = floor.camera_height
    if camera_height is None:
        camera_height = max(_HAND_HELD, -float(np.percentile(along[::4, ::4], 1)))
    return np.clip(along + np.float32(camera_height), -0.3, 3.5)


def _along(points: Array, up: Array) -> Array:
    return np.einsum("c,chw->hw", up.astype(np.float32), points)
