"""What sensors do to a floor's depth, and how a vote from colour goes wrong on unfamiliar rooms."""

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.evaluation.degrade import sensor_noise
from depthsight.frame import Array
from depthsight.geometry.points import Surface, resize_nearest, unproject
from depthsight.training.floor.views import FLOOR, NOT_FLOOR, View
from depthsight.training.rendering.picture import waves
from depthsight.training.rendering.sensor import sensed


def worn_depth(view: View, rng: Generator, glossy: bool = False) -> Array:
    """The view's depth from some sensor, on a floor that may be dark or `glossy`."""
    depth, shape, floor = view.depth, view.depth.shape, view.parts == FLOOR
    if rng.random() < 0.2 and not glossy:
        return depth
    rays = unproject(np.ones_like(depth), view.camera)
    steepness = -np.tensordot(view.up, rays, 1) / np.linalg.norm(rays, axis=0)
    if glossy or rng.random() < 0.25:  # at a glancing angle, a shiny floor shows what it mirrors
        mirrors = steepness * np.exp(0.2 * waves(shape, 14, rng)) < rng.uniform(0.1, 0.45)
        depth = np.where(floor & mirrors, _mirrored(view, rays), depth)
    depth = sensed(depth, view.camera, rng)
    if rng.random() < 0.5:  # lenses bend the depth, more so far away
        depth = depth * (1 + rng.uniform(0, 0.003) * np.minimum(depth, 6) * waves(shape, 90, rng))
    if rng.random() < 0.3:
        depth = sensor_noise(depth, rng, rng.uniform(0, 0.06) ** 2)
    if rng.random() < 0.12:  # stereo on bare surfaces
        depth = depth * (1 + rng.uniform(0, 0.008) * np.minimum(depth, 6) * waves(shape, 6, rng))
    if rng.random() < (
        0.7 if glossy else 0.3
    ):  # a floor at a glancing angle sends little light back
        speckle = waves(shape, 12, rng) + rng.uniform(0, 1.5) * rng.standard_normal(shape)
        depth = depth * ~(floor & (steepness * np.exp(0.3 * speckle) < rng.uniform(0.05, 0.3)))
    if rng.random() < 0.3:  # the depth's view is narrower than the colour's
        left, right, top = (rng.uniform(0, 0.12, 3) * (shape[1], shape[1], shape[0])).astype(int)
        depth = np.pad(depth[top:, left : shape[1] - right], ((top, 0), (left, right)))
    reach = rng.uniform(3.5, 12) if rng.random() < 0.6 else np.inf
    return np.where((depth > 0) & (depth < reach), depth, 0).astype(np.float32)


def _mirrored(view: View, rays: Array) -> Array:
    """The depth of what stands on the floor above each pixel, as if it went on below the floor."""
    level_length = np.sqrt((rays**2).sum(0) - np.tensordot(view.up, rays, 1) ** 2 + 1e-4)
    rows = np.arange(len(view.depth))[:, None]
    above = np.maximum.accumulate(rows * (view.parts != FLOOR))
    reach = np.take_along_axis(view.depth * level_length * (view.parts != FLOOR), above, 0)
    return np.where(reach > view.depth * level_length, reach / level_length, 0).astype(np.float32)


def ideal_logit(view: View, rng: Generator) -> Array:
    """A floor logit from the truth, as coarse as a probe's."""
    size = view.parts.shape[1] // 4, view.parts.shape[0] // 4
    share = cv2.resize((view.parts == FLOOR).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    share = cv2.GaussianBlur(share, (0, 0), rng.uniform(0.3, 1))
    return (2 * share - 1) * rng.uniform(3.5, 7) + rng.uniform(0, 1.5) * waves(share.shape, 4, rng)


def mistaken_vote(logit: Array, view: View, rng: Generator) -> Array:
    """The vote for an upright floor `logit`, with the errors that familiar rooms seldom bring out.

    The encoder learned from the training frames, so a judge that saw only its votes on those would
    trust it too much.
    """
    size, coarse = view.parts.shape[::-1], logit.shape[::-1]
    facing = np.tensordot(view.up, Surface.from_depth(view.depth, view.camera, coarse).normals, 1)
    parts = resize_nearest(view.parts, coarse)
    raised = (parts == NOT_FLOOR) & (facing > 0.8)  # with no floor beside it, it passes for one
    logit = logit + rng.normal(0, 0.6)
    for chance, where, shift in (
        (0.06, parts == FLOOR, -rng.uniform(2, 6)),
        (0.1 if (parts == FLOOR).any() else 0.4, raised, rng.uniform(2, 7.5)),
        (0.05, (parts == NOT_FLOOR) & (facing < 0.8), rng.uniform(2, 6)),
    ):
        if rng.random() < chance:
            patchy = 1 + 0.25 * waves(logit.shape, 8, rng)
            logit = logit + shift * patchy * cv2.blur(where.astype(np.float32), (2, 2))
    return cv2.resize(0.5 + 0.5 * np.tanh(logit.astype(np.float32) / 2), size)
