"""Showing a map in Rerun while it grows."""

from typing import Any

import numpy as np

from depthsight.frame import Array
from depthsight.mapping.map import Map
from depthsight.ros.poses import camera_from_box, quaternion
from depthsight.viz.palette import palette
from depthsight.viz.streams import load_rerun

_MOST_POINTS = 300_000
_HEADROOM = 2.1  # metres over the lowest voxels; a ceiling would hide the room


def layout() -> Any:
    """One view of the room."""
    b = load_rerun().blueprint
    return b.Blueprint(b.Spatial3DView(name="Map", origin="map"), collapse_panels=True)


def show_map(stream: Any, room: Map, path: list[Array]) -> None:
    """The map as it is now, with z up, and the camera's `path` through it."""
    rr, turn, names = load_rerun(), room.grid_from_world, room.class_names
    colours, things, cloud = palette(names), room.objects, room.cloud()
    cloud = cloud[:: 1 + len(cloud) // _MOST_POINTS]
    points = (cloud["xyz"] - path[0]) @ turn[:3, :3].T  # Rerun draws in float32
    shown = points[:, 2] < (np.quantile(points[:, 2], 0.01) + _HEADROOM if len(points) else 0)
    tinted = cloud["rgb"] // 2 + colours.take(cloud["label"], 0) // 2
    stream.log("map", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
    stream.set_time("frame", sequence=room.frames)
    stream.log("map/voxels", rr.Points3D(points[shown], colors=tinted[shown], radii=room.voxel / 2))
    stream.log("map/path", rr.LineStrips3D([(np.array(path) - path[0]) @ turn[:3, :3].T]))
    boxes = rr.Boxes3D(
        centers=np.reshape([turn[:3, :3] @ (t.box.centre - path[0]) for t in things], (-1, 3)),
        sizes=np.reshape([thing.size for thing in things], (-1, 3)),
        quaternions=np.reshape(
            [quaternion(turn @ camera_from_box(t.box)) for t in things], (-1, 4)
        ),
        colors=colours[[thing.label for thing in things]],
        labels=[f"#{thing.id} {thing.name or names[thing.label]}" for thing in things],
        show_labels=True,
    )
    stream.log("map/objects", boxes)
