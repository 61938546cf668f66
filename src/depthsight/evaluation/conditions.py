"""Harder conditions to score a model in: sensor faults, a rolled or a wide camera, no depth."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from depthsight.datasets.dataset import Sample
from depthsight.errors import InputError
from depthsight.evaluation.degrade import sensor_holes, sensor_noise
from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest

Condition = Callable[[Sample, np.random.Generator], tuple[Sample, Array]]
"""Gives the changed sample, and the old labels with void wherever the new frame does not look."""

MISSING_SHARE = 0.4
ROLL_DEGREES = 12.0
WIDE_SIZE = (1280, 720)


def apply_condition(name: str, sample: Sample) -> tuple[Sample, Sample]:
    """The changed sample, and the clean one with labels on the same pixels of the scene.

    Chance is seeded by the frame's name, so a frame changes in the same way in every run.
    """
    rng = np.random.default_rng(zlib.crc32(sample.frame.name.encode()))
    changed, in_view = condition(name)(sample, rng)
    return changed, Sample(sample.frame, in_view)


def condition(name: str) -> Condition:
    """The condition of that name."""
    known = {"holes": _holes, "roll": _roll, "wide": _wide, "no-depth": _no_depth}
    if name not in known:
        raise InputError(f"The condition is {name!r}; give one of: {', '.join(known)}.")
    return known[name]


def _holes(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    frame = sample.frame
    if frame.depth is not None:
        depth = sensor_noise(sensor_holes(frame.depth, rng, MISSING_SHARE), rng)
        frame = replace(frame, depth=depth)
    return Sample(frame, sample.labels), sample.labels


def _no_depth(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    return Sample(replace(sample.frame, depth=None), sample.labels), sample.labels


def _roll(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    """Turn the camera about its axis, left or right. Unseen corners are black, holes and void."""
    frame, labels = sample.frame, sample.labels
    width, height = frame.size
    centred = np.array([[1, 0, (width - 1) / 2], [0, 1, (height - 1) / 2], [0, 0, 1]])
    k = frame.camera.matrix if frame.camera else centred
    rotation, _ = cv2.Rodrigues(np.radians([0, 0, ROLL_DEGREES * rng.choice([-1, 1])]))
    turn = (k @ rotation @ np.linalg.inv(k))[:2]

    def turned(image: Array, flags: int = cv2.INTER_NEAREST) -> Array:
        return cv2.warpAffine(image, turn, frame.size, flags=flags)

    depth = None if frame.depth is None else turned(frame.depth)
    rolled = replace(frame, rgb=turned(frame.rgb, cv2.INTER_LINEAR), depth=depth)
    in_view = turned(np.ones_like(labels), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return Sample(rolled, turned(labels)), labels * in_view


def _wide(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    """The largest 16:9 part in the middle, resized to 1280x720."""
    frame = sample.frame
    scale = min(frame.size[0] / WIDE_SIZE[0], frame.size[1] / WIDE_SIZE[1])
    width, height = (max(1, round(scale * side)) for side in WIDE_SIZE)
    left, top = (frame.size[0] - width) // 2, (frame.size[1] - height) // 2
    part = np.s_[top : top + height, left : left + width]
    camera = frame.camera
    if camera is not None:
        camera = replace(camera, cx=camera.cx - left, cy=camera.cy - top)
        camera = camera.resized((width, height), WIDE_SIZE)
    depth = None if frame.depth is None else resize_nearest(frame.depth[part], WIDE_SIZE)
    wide = replace(frame, rgb=cv2.resize(frame.rgb[part], WIDE_SIZE), depth=depth, camera=camera)
    in_view = np.zeros_like(sample.labels)
    in_view[part] = sample.labels[part]
    return Sample(wide, resize_nearest(sample.labels[part], WIDE_SIZE)), in_view
