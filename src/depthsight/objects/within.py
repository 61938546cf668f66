"""Which objects lie inside a box in space."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.region import Region
from depthsight.scene import Scene, SceneObject


def lie_within(
    objects: Sequence[SceneObject],
    low: Sequence[float] | Array,
    high: Sequence[float] | Array,
    box_from_camera: Array | None = None,
) -> Array:
    """For each object, whether its `position` is in the box. One without a position is not.

    `scene.keeping(lie_within(scene.objects, low, high))` is the scene with only those objects.

    Args:
        low, high: x, y and z of two opposite corners, in metres.
        box_from_camera: 4x4, if the corners are not in the camera's frame.
    """
    positions = _positions(objects)
    if box_from_camera is not None:
        positions = positions @ box_from_camera[:3, :3].T + box_from_camera[:3, 3]
    inside = (positions >= np.minimum(low, high)) & (positions <= np.maximum(low, high))
    return np.asarray(inside.all(1))


def choose_objects(scene: Scene, within: Region | None, ignore: Sequence[Region] = ()) -> Scene:
    """The scene with only the objects whose middles lie in `within`, and in none of `ignore`.

    Its changes are chosen alike. A frame that cannot tell is refused, since no objects would read
    as an empty shelf.
    """
    if within is None and not ignore:
        return scene
    frame = scene.frame
    if frame.depth is None or frame.camera is None or (within and not frame.depth.any()):
        raise InputError(
            f"{frame.name}: objects have no place without depth and a calibration; give the "
            f"depth and --camera, or leave out {'--within' if within else '--ignore'}."
        )

    def are_kept(objects: Sequence[SceneObject]) -> Array:
        positions = _positions(objects)
        kept = within.holds(positions, frame) if within else np.ones(len(positions), bool)
        for region in ignore:
            kept &= ~region.holds(positions, frame)
        return kept

    changes = compress(scene.changes, are_kept([change.thing for change in scene.changes]))
    return replace(scene.keeping(are_kept(scene.objects)), changes=tuple(changes))


def _positions(objects: Sequence[SceneObject]) -> Array:
    return np.array([thing.position or (np.nan,) * 3 for thing in objects]).reshape(-1, 3)
