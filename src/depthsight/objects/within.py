"""Which objects lie inside a box in space."""

from collections.abc import Sequence

import numpy as np

from depthsight.frame import Array
from depthsight.scene import SceneObject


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
    positions = np.array([thing.position or (np.nan,) * 3 for thing in objects]).reshape(-1, 3)
    if box_from_camera is not None:
        positions = positions @ box_from_camera[:3, :3].T + box_from_camera[:3, 3]
    inside = (positions >= np.minimum(low, high)) & (positions <= np.maximum(low, high))
    return np.asarray(inside.all(1))
