"""Gives found objects their place, size and support."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import fit_upright, level_axes
from depthsight.geometry.crop import DepthCrop
from depthsight.objects.background import own_points
from depthsight.objects.class_names import classes_among
from depthsight.objects.samples import INSIDE_SAMPLES, MASK_ERROR, sample_objects
from depthsight.objects.stock import CARRYING, holds_goods
from depthsight.objects.supports import LEVEL, NOTHING, Footing, find_footing
from depthsight.objects.vertical import find_up
from depthsight.scene import PEOPLE, Scene, SceneObject

_ON_FLOOR = 0.03  # metres
_FLOOR_ERROR = 0.015  # metres more for each metre of depth, from its tilt and the sensor's bend
_SHARED_DEPTH = 1 / 16  # of the frame; a larger crop is a view of its depth, and not a copy


def measure_objects(
    scene: Scene, things: Sequence[SceneObject], instances: Array
) -> list[SceneObject]:
    """`things` with their measurements, in the same order. Those need depth and a camera.

    Args:
        things: need only their class, box and mask, which must not be empty.
        instances: (H, W), 0 or 1 + the index into `things`.
    """
    depth, camera, floor = scene.frame.depth, scene.frame.camera, scene.floor
    labels = [thing.label for thing in things]
    is_furniture = classes_among(tuple(scene.class_names), CARRYING)[labels]
    if depth is None or camera is None or not things:
        pairs = zip(things, is_furniture.tolist(), strict=True)
        return [replace(thing, is_support=flag) for thing, flag in pairs]

    samples = sample_objects(things, instances, depth, camera)
    up = find_up(scene, depth, camera, samples) if floor.up is None else floor.up
    level = level_axes(up)
    turn = level.astype(np.float32)
    is_person = classes_among(tuple(scene.class_names), PEOPLE)[labels]
    points, middle = own_points(samples, turn, is_person)
    distance = middle[2]
    ring = np.einsum("ac,cns->ans", turn, samples.ring)
    scatter = turn @ (samples.noise * distance * middle)
    blur = (MASK_ERROR + 1) * samples.pixel / camera.fx * distance
    is_level = np.einsum("c,cns->ns", turn[2], samples.ring_normals) > LEVEL
    footing = find_footing(points, ring, is_level, samples.ring_ids, blur, scatter)

    # A mask's skirt on the support has no jump in depth to give it away.
    skirt_top = np.where(footing.is_flat, -np.inf, footing.height + footing.tolerance)
    points[:, points[2] < skirt_top[:, None]] = np.nan
    boxes = fit_upright(points, scatter, np.s_[INSIDE_SAMPLES // 2 :])
    stands = ~np.isnan(footing.height)
    boxes.low[2, stands] = np.minimum(footing.height, boxes.high[2])[stands]
    is_known = floor.up is not None and floor.camera_height is not None
    elevations = boxes.low[2] + (floor.camera_height if is_known else np.nan)
    rests_on = _rests_on(footing, elevations, boxes.high[2] - boxes.low[2], distance)
    is_support = holds_goods(is_furniture, points, boxes, footing).tolist()

    measured, upward, margin = [], tuple(level[2].tolist()), MASK_ERROR * samples.pixel
    for index, (thing, box) in enumerate(zip(things, boxes.oriented(level), strict=True)):
        length, width, height = box.size.tolist()
        if math.isnan(length):
            measured.append(replace(thing, is_support=is_support[index]))
            continue
        x0, y0, x1, y1 = thing.box
        part = depth[y0:y1, x0:x1]
        part = part if part.size > _SHARED_DEPTH * depth.size else part.copy()
        rises, is_carried = not footing.is_flat[index], stands[index] or rests_on[index] is not None
        measured.append(
            SceneObject(
                thing.label,
                thing.confidence,
                thing.box,
                thing.box_mask,
                thing.frame_shape,
                position=tuple(box.centre.tolist()),
                size=(length, width, height),
                up=upward,
                yaw=float(boxes.yaw[index]),
                elevation=max(0.0, float(elevations[index])) if is_known else None,
                rests_on=rests_on[index],
                height_above_support=height if is_carried else None,
                is_support=is_support[index],
                crop=DepthCrop(part, (x0, y0), camera, box, rises, margin, samples.noise),
            )
        )
    return measured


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
