"""Finds the separate things in a scene. Shape tells them apart, and labels help where sure."""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.grouping import group_patches
from depthsight.objects.lattice import Lattice
from depthsight.objects.measuring import measure_objects
from depthsight.objects.outlines import trace_outlines
from depthsight.objects.patches import cut_patches
from depthsight.objects.planes import find_planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import roles_of
from depthsight.objects.selection import select_objects
from depthsight.objects.traits import Traits
from depthsight.objects.upright import Upright
from depthsight.scene import Scene, SceneObject, id_map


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
    found = []
    for index, window in enumerate(_windows(outlines.numbers, len(chosen.labels), lattice.step)):
        mask = outlines.numbers[window] == index + 1
        if not mask.any():
            continue
        box, mask = _in_frame(mask, window, lattice.pixels.step, scene.frame.size)
        label, confidence = int(chosen.labels[index]), float(chosen.confidence[index])
        found.append(SceneObject(label, confidence, box, mask, scene.frame.size[::-1]))
    return measure_objects(scene, found, id_map(found, scene.labels.shape))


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
