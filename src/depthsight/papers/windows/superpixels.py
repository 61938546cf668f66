"""Superpixels on colour and depth, and the features that the SVM and the CRF read from them."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.papers.windows.maps import FrameMaps
from depthsight.papers.windows.settings import HEIGHT

EDGE_FEATURES = ("constant", "colour contrast", "depth difference", "normal angle", "vertical")

_COUNT = 500
_COMPACTNESS = 15.0  # Lab units that weigh as much as one superpixel's width
_DEPTH_WEIGHT = 150.0  # Lab units for a factor of e in depth
_ROUNDS = 5
_CONTRAST = 12.0  # Lab units
_DEPTH_STEP = 0.15  # of log depth


@dataclass(frozen=True, eq=False)
class Graph:
    """Superpixels and their neighbours.

    Attributes:
        nodes: (N, classes + 1) mean probabilities and mean height.
        edges: (2, E) the upper and the lower node of each pair of neighbours.
        edge_features: (E, 5), as `EDGE_FEATURES` names them.
    """

    nodes: Array
    edges: Array
    edge_features: Array


def superpixel_graph(maps: FrameMaps, probabilities: Array) -> tuple[Array, Graph]:
    """Each pixel's superpixel, (H, W) from 0, and their graph."""
    lab = cv2.cvtColor(cv2.merge(list(maps.values[:3])), cv2.COLOR_RGB2Lab)
    depth = np.ones(lab.shape[:2], np.float32) if maps.depth is None else maps.depth
    log_depth = np.log(depth)
    segments = _slic(np.dstack([lab, _DEPTH_WEIGHT * log_depth]))
    ids = segments.ravel()
    area = np.bincount(ids)

    def means(planes: Array | list[Array]) -> Array:
        return np.stack([np.bincount(ids, plane.ravel()) / area for plane in planes], 1)

    nodes = means([*probabilities.transpose(2, 0, 1), np.nan_to_num(maps.values[HEIGHT])])
    centres = means(np.indices(segments.shape))
    pairs = neighbours(segments)
    edges = np.where(centres[pairs[0], 0] <= centres[pairs[1], 0], pairs, pairs[::-1])
    normals = means(Surface.from_depth(depth, maps.camera, maps.size).normals)
    features = _edge_features(
        means(lab.transpose(2, 0, 1))[edges],
        means([log_depth])[edges, 0],
        _unit(normals)[edges],
        centres[edges],
    )
    return segments, Graph(nodes.astype(np.float32), edges, features)


def neighbours(segments: Array) -> Array:
    """(2, E): every pair of segments that touch, once, the smaller id first."""
    count = int(segments.max()) + 1
    codes = []
    for a, b in ((segments[:, :-1], segments[:, 1:]), (segments[:-1], segments[1:])):
        differ = a != b
        codes.append(np.minimum(a[differ], b[differ]) * count + np.maximum(a[differ], b[differ]))
    return np.stack(np.divmod(np.unique(np.concatenate(codes)), count))


def _slic(image: Array) -> Array:
    from skimage.segmentation import slic

    spread = max(float(np.ptp(image)), 1e-6)  # slic scales its input to the range from 0 to 1
    return slic(image, _COUNT, _COMPACTNESS / spread, _ROUNDS, convert2lab=False, start_label=0)


def _edge_features(colour: Array, log_depth: Array, normals: Array, centres: Array) -> Array:
    """Each argument holds the upper nodes' values, then the lower nodes'."""
    contrast = 1 - np.exp(-np.linalg.norm(colour[0] - colour[1], axis=1) / _CONTRAST)
    step = np.tanh((log_depth[0] - log_depth[1]) / _DEPTH_STEP)
    angle = np.arccos(np.clip((normals[0] * normals[1]).sum(1), -1, 1)) / (np.pi / 2)
    vertical = _unit(centres[1] - centres[0])[:, 0]
    return np.stack([np.ones_like(step), contrast, step, angle, vertical], 1, dtype=np.float32)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
