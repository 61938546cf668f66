"""Objects with other masks or in another camera's frame, without measuring them again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import find_objects

from depthsight.frame import Array, Frame
from depthsight.geometry.boxes import OrientedBox, level_axes
from depthsight.geometry.floor import Floor
from depthsight.geometry.motions import moved
from depthsight.ros.poses import box_of
from depthsight.scene import Scene, SceneObject


@dataclass(frozen=True, eq=False)
class CarriedObjects:
    """The `ObjectFinder` of a frame that the model did not run on.

    Attributes:
        objects: of the last frame that it did run on.
        instances: their id map, warped to this frame.
        motion: 4x4, from that frame's camera to this one's.
    """

    objects: tuple[SceneObject, ...]
    instances: Array
    motion: Array

    def find(self, scene: Scene) -> list[SceneObject]:
        things = [after_motion(thing, self.motion, scene.floor) for thing in self.objects]
        return with_masks(things, carriers_of(things), self.instances, scene.frame)


def moved_box(box: OrientedBox, motion: Array) -> OrientedBox:
    """A box after a 4x4 transform."""
    return OrientedBox(moved(box.centre, motion), box.axes @ motion[:3, :3].T, box.size)


def with_box(thing: SceneObject, box: OrientedBox, floor: Floor) -> SceneObject:
    """The thing with the measurements of an upright box."""
    up = box.axes[2] if floor.up is None else floor.up
    right, forward, _ = (level_axes(up) @ box.axes[0]).tolist()
    length, width, height = box.size.tolist()
    elevation = None
    if floor.up is not None and floor.camera_height is not None:
        elevation = max(0.0, float(box.centre @ up) + floor.camera_height - height / 2)
    return replace(
        thing,
        position=tuple(box.centre.tolist()),
        size=(length, width, height),
        up=tuple(up.tolist()),
        yaw=math.atan(forward / right) if right else math.pi / 2,
        elevation=elevation,
        height_above_support=None if thing.height_above_support is None else height,
    )


def after_motion(thing: SceneObject, motion: Array, floor: Floor) -> SceneObject:
    """The thing's measurements in another camera's frame. Its mask is left to `with_masks`."""
    box, crop = box_of(thing), thing.crop
    if box is None or crop is None:
        return thing
    crop = replace(crop, upright=moved_box(crop.upright, motion))
    return with_box(replace(thing, crop=crop), moved_box(box, motion), floor)


def carriers_of(things: Sequence[SceneObject]) -> list[Literal["floor"] | int | None]:
    """Each one's `rests_on`, with an id in place of an index."""
    return [things[x.rests_on].id if isinstance(x.rests_on, int) else x.rests_on for x in things]


def with_masks(
    things: Sequence[SceneObject],
    carriers: Sequence[Literal["floor"] | int | None],
    instances: Array,
    frame: Frame,
) -> list[SceneObject]:
    """Those of `things` that have pixels in the id map, with those pixels, the largest first."""
    found = []
    for index, place in enumerate(find_objects(instances, len(things)) if things else ()):
        if place is not None:
            mask = instances[place] == index + 1
            found.append((-np.count_nonzero(mask), index, place, mask))
    found.sort(key=lambda row: row[:2])
    new_index: dict[str | int | None, Literal["floor"] | int] = {"floor": "floor"}
    new_index.update({things[row[1]].id: number for number, row in enumerate(found)})
    masked = []
    for _, index, (rows, columns), mask in found:
        thing, corner = things[index], (columns.start, rows.start)
        crop = thing.crop
        if crop is not None and frame.depth is not None and frame.camera is not None:
            depth = frame.depth[rows, columns].copy()
            crop = replace(crop, depth=depth, corner=corner, camera=frame.camera)
        box, rests_on = (*corner, columns.stop, rows.stop), new_index.get(carriers[index])
        masked.append(replace(thing, box=box, box_mask=mask, rests_on=rests_on, crop=crop))
    return masked
