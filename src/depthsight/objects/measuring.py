"""Gives found objects their place, size and support."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import fit_upright, level_axes, ranked
from depthsight.geometry.crop import DepthCrop
from depthsight.objects.samples import INSIDE_SAMPLES, MASK_ERROR, Samples, sample_objects
from depthsight.objects.supports import (
    LEVEL,
    NOTHING,
    Footing,
    find_footing,
    furniture_classes,
    holds_goods,
)
from depthsight.objects.vertical import find_up
from depthsight.scene import Scene, SceneObject

_LEAST_SAMPLES = 6
_LEAST_CORE = 16  # samples; with fewer, the whole mask has to serve
_SPARSEST = 0.1  # the share of an object that has to lie in a depth as great as its breadth
_GAP = 0.1  # breadths of empty depth, past which the emptiness costs more
_GAP_COST = 3.0
_TIP = 0.25  # breadths that a corner may reach past the depths that hold the object's bulk
_ON_FLOOR = 0.03  # metres
_FLOOR_ERROR = 0.015  # metres more for each metre of depth, from its tilt and the sensor's bend
_SHARED_DEPTH = 1 / 8  # of the frame; a larger crop is a view of its depth, and not a copy


def measure_objects(
    scene: Scene, things: Sequence[SceneObject], instances: Array
) -> list[SceneObject]:
    """`things` with their measurements, in the same order. Those need depth and a camera.

    Args:
        things: need only their class, box and mask, which must not be empty.
        instances: (H, W), 0 or 1 + the index into `things`.
    """
    depth, camera, floor = scene.frame.depth, scene.frame.camera, scene.floor
    is_furniture = furniture_classes(tuple(scene.class_names))[[thing.label for thing in things]]
    if depth is None or camera is None or not things:
        pairs = zip(things, is_furniture.tolist(), strict=True)
        return [replace(thing, is_support=flag) for thing, flag in pairs]

    samples = sample_objects(things, instances, depth, camera)
    up = find_up(scene, depth, camera, samples) if floor.up is None else floor.up
    level = level_axes(up)
    turn = level.astype(np.float32)
    points, is_core, middle = _own_points(samples)
    distance = middle[2]
    points, ring = np.tensordot(turn, points, 1), np.tensordot(turn, samples.ring, 1)
    scatter = turn @ (samples.noise * distance * middle)
    blur = (MASK_ERROR + 1) * samples.pixel / camera.fx * distance
    is_level = np.tensordot(turn[2], samples.ring_normals, 1) > LEVEL
    footing = find_footing(points, ring, is_level, samples.ring_ids, blur, scatter)

    # A mask's skirt on the support has no jump in depth to give it away.
    skirt_top = np.where(footing.is_flat, -np.inf, footing.height + footing.tolerance)
    points[:, ~is_core & (points[2] < skirt_top[:, None])] = np.nan
    boxes = fit_upright(points, scatter, np.s_[INSIDE_SAMPLES // 2 :])
    stands = ~np.isnan(footing.height)
    boxes.low[2, stands] = np.minimum(footing.height, boxes.high[2])[stands]
    is_known = floor.up is not None and floor.camera_height is not None
    elevations = boxes.low[2] + (floor.camera_height if is_known else np.nan)
    rests_on = _rests_on(footing, elevations, boxes.high[2] - boxes.low[2], distance)
    is_support = holds_goods(is_furniture, boxes, footing).tolist()

    measured = []
    for index, (thing, box) in enumerate(zip(things, boxes.oriented(level), strict=True)):
        if np.isnan(box.size[0]):
            measured.append(replace(thing, is_support=is_support[index]))
            continue
        x0, y0, x1, y1 = thing.box
        part = depth[y0:y1, x0:x1]
        part = part if part.size > _SHARED_DEPTH * depth.size else part.copy()
        rises, margin = not footing.is_flat[index], MASK_ERROR * samples.pixel
        is_carried = stands[index] or rests_on[index] is not None
        measured.append(
            replace(
                thing,
                position=tuple(box.centre.tolist()),
                size=tuple(box.size.tolist()),
                up=tuple(level[2].tolist()),
                yaw=float(boxes.yaw[index]),
                elevation=max(0.0, float(elevations[index])) if is_known else None,
                rests_on=rests_on[index],
                height_above_support=float(box.size[2]) if is_carried else None,
                is_support=is_support[index],
                crop=DepthCrop(part, (x0, y0), camera, box, rises, margin, samples.noise),
            )
        )
    return measured


def _own_points(samples: Samples) -> tuple[Array, Array, Array]:
    """Inside and outline points without the background, which are core, and one in the middle."""
    z = samples.inside[2]
    is_measured = z == z
    is_core = samples.is_core & is_measured
    has_core = np.count_nonzero(is_core, axis=1) >= _LEAST_CORE
    is_sure = np.where(has_core[:, None], is_core, is_measured)
    count = np.count_nonzero(is_sure, axis=1)
    ordered = np.sort(np.where(is_sure, z, np.nan))
    ordered[count < _LEAST_SAMPLES] = np.nan
    median = ranked(ordered, count // 2)
    breadth = np.sqrt(samples.area) * median
    near, far = _bulk(ordered, count, breadth)

    points = np.concatenate([samples.inside, samples.outline], 2)
    slack = np.zeros(points.shape[1:], np.float32)
    slack[:, INSIDE_SAMPLES:] = (_TIP * breadth)[:, None]
    keep = (points[2] >= near[:, None] - slack) & (points[2] <= far[:, None] + slack)
    keep[:, :INSIDE_SAMPLES] &= is_sure | samples.is_thin
    points[:, ~keep] = np.nan
    middle = np.stack([ranked(axis, (z == median[:, None]).argmax(1)) for axis in samples.inside])
    middle[:, np.isnan(median)] = np.nan
    return points, np.pad(is_core, ((0, 0), (0, samples.outline.shape[2]))), middle


def _bulk(ordered: Array, count: Array, breadth: Array) -> tuple[Array, Array]:
    """The range of depths that holds each object, from its sorted samples.

    From the median, the range grows each way as far as the share of samples that it gains is worth
    the depth that it adds. Background that shows through a mask is little, and far behind.
    """
    steps = (ordered[:, 1:] - ordered[:, :-1]) / breadth[:, None]
    costs = _SPARSEST * (steps + _GAP_COST * np.maximum(steps - _GAP, 0))
    worth = np.zeros(ordered.shape, np.float32)
    gains = 1 / np.maximum(count, 1).astype(np.float32)[:, None] - costs
    np.cumsum(np.where(gains == gains, gains, -1), 1, out=worth[:, 1:])
    beyond = np.arange(ordered.shape[1]) - count[:, None] // 2
    first = np.where(beyond <= 0, worth, np.inf).argmin(1)
    last = np.where(beyond >= 0, worth, -np.inf).argmax(1)
    return ranked(ordered, first), ranked(ordered, last)


def _rests_on(
    footing: Footing, elevations: Array, heights: Array, distance: Array
) -> list[Literal["floor"] | int | None]:
    """At the floor's level, another object carries a thing only with its top, as a mat does."""
    tolerance = _ON_FLOOR + _FLOOR_ERROR * distance
    owner = footing.owner
    on_top = (owner != NOTHING) & ((elevations + heights)[owner] < elevations + tolerance)
    on_floor = (np.abs(elevations) < tolerance) & ~on_top
    return [
        "floor" if flag else None if index == NOTHING else index
        for flag, index in zip(on_floor.tolist(), owner.tolist(), strict=True)
    ]
