"""Finds the separate things in a scene. Shape tells them apart, and labels help where sure."""

import math
from dataclasses import replace

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import fit_box
from depthsight.objects.grouping import group_patches
from depthsight.objects.lattice import Lattice
from depthsight.objects.outlines import Outlines, trace_outlines
from depthsight.objects.patches import cut_patches
from depthsight.objects.planes import find_planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import roles_of
from depthsight.objects.selection import Selection, select_objects
from depthsight.objects.traits import Traits
from depthsight.objects.upright import Upright
from depthsight.scene import Scene, SceneObject

_MIN_POINTS = 6


class RuleFinder:
    """The `ObjectFinder` of every model."""

    def find(self, scene: Scene) -> list[SceneObject]:
        return find_objects(scene)


def find_objects(scene: Scene) -> list[SceneObject]:
    """The scene's objects, the largest in the picture first. Their masks do not overlap."""
    lattice = Lattice.of(scene)
    roles = roles_of(tuple(scene.class_names))
    planes = find_planes(lattice)
    upright = Upright.of(scene.floor, lattice, planes)
    patches = Regions(cut_patches(lattice, planes, roles), lattice)
    traits = Traits.of(patches, planes, upright, roles)
    groups = group_patches(patches.borders, traits, upright, roles)
    chosen = select_objects(patches, groups, traits, upright, roles)
    if len(chosen.labels) == 0:
        return []
    outlines = trace_outlines(chosen.numbers, lattice, planes, upright.axes[2])
    points = _points_by_object(outlines, len(chosen.labels), upright)
    found = []
    for index, window in enumerate(_windows(outlines.numbers, len(points), lattice.step)):
        mask = outlines.numbers[window] == index + 1
        if not mask.any():
            continue
        box, mask = _in_frame(mask, window, lattice.pixels.step, scene.frame.size)
        label, confidence = int(chosen.labels[index]), float(chosen.confidence[index])
        thing = SceneObject(label, confidence, box, mask, scene.frame.size[::-1])
        if scene.frame.camera is not None and points[index].shape[1] >= _MIN_POINTS:
            thing = _measured(thing, points[index], chosen, index, upright, lattice.noise, scene)
        found.append(thing)
    return found


def _points_by_object(outlines: Outlines, count: int, upright: Upright) -> list[Array]:
    """(3, N) for each object, in the upright axes."""
    points = np.einsum("ac,cn->an", upright.axes, outlines.points)
    points = points.take(np.argsort(outlines.owners, kind="stable"), 1)
    ends = np.cumsum(np.bincount(outlines.owners, minlength=count + 1))
    return np.split(points, ends[1:-1], axis=1)


def _windows(numbers: Array, count: int, step: int) -> list[tuple[slice, slice]]:
    """For each object, a part of `numbers` that holds all of it."""
    nodes = numbers[::step, ::step]
    rows, columns = (
        np.zeros((count + 1, len(nodes)), bool),
        np.zeros((count + 1, len(nodes.T)), bool),
    )
    rows[nodes, np.arange(len(nodes))[:, None]] = columns[nodes, np.arange(len(nodes.T))] = True

    def spans(present: Array) -> list[slice]:
        first = np.maximum(present.argmax(1) - 2, 0) * step
        last = (present.shape[1] - present[:, ::-1].argmax(1) + 2) * step
        return list(map(slice, first.tolist(), last.tolist()))

    return list(zip(spans(rows[1:]), spans(columns[1:]), strict=True))


def _in_frame(
    mask: Array, window: tuple[slice, slice], step: int, size: tuple[int, int]
) -> tuple[tuple[int, int, int, int], Array]:
    """The tight box in the frame's own pixels, and the mask inside it."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    mask = mask[y : y + height, x : x + width]
    x0, y0 = (window[1].start + x) * step, (window[0].start + y) * step
    if step > 1:
        grown = cv2.resize(mask.view(np.uint8), None, None, step, step, cv2.INTER_NEAREST)
        mask = grown.view(bool)[: size[1] - y0, : size[0] - x0]
    return (x0, y0, x0 + mask.shape[1], y0 + mask.shape[0]), mask


def _measured(
    thing: SceneObject,
    points: Array,
    chosen: Selection,
    index: int,
    upright: Upright,
    noise: float,
    scene: Scene,
) -> SceneObject:
    facing, support = (
        None if np.isnan(value) else float(value)
        for value in (chosen.facing[index], chosen.support[index])
    )
    middle = points[:, points.shape[1] // 2]
    box = fit_box(points, noise * math.hypot(*middle) * middle, facing, support)
    elevation = None
    if scene.floor.camera_height is not None and scene.floor.up is not None:
        elevation = max(0.0, float(box.centre[2] - box.size[2] / 2 + scene.floor.camera_height))
    return replace(
        thing,
        position=tuple((box.centre @ upright.axes).tolist()),
        size=tuple(box.size.tolist()),
        up=tuple(upright.axes[2].tolist()),
        yaw=box.yaw,
        elevation=elevation,
    )
