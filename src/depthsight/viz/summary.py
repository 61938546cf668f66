"""One picture of a whole scene: objects, depth, height and labels, with a legend."""

import math

import cv2
import numpy as np

from depthsight.frame import Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.scene import Scene
from depthsight.viz import pictures
from depthsight.viz.objects import objects_picture

_SIDE = 640
_OBJECTS_SIDE = 960  # drawn larger and shrunk, so that the tags hide less


def summary_picture(scene: Scene, *, tight: bool = False) -> Array:
    """Four panels of a fixed size; `tight` is as for `objects_picture`."""
    frame = scene.frame
    scale = _SIDE / max(frame.size)
    size = max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))
    rgb = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)
    labels = resize_nearest(scene.labels, size)
    tinted = pictures.overlay_picture(rgb, labels, scene.class_names)
    things = objects_picture(scene, _OBJECTS_SIDE, tight=tight)
    sheet = [
        (f"Objects: {len(scene.objects)}", cv2.resize(things, size, interpolation=cv2.INTER_AREA)),
        _depth_panel(scene, size),
        _height_panel(scene, size),
        ("Labels", pictures.with_names(tinted, labels, scene.class_names)),
    ]
    return pictures.panels(dict(sheet), pictures.label_legend(labels, scene.class_names))


def _depth_panel(scene: Scene, size: Size) -> tuple[str, Array]:
    if scene.frame.depth is None or not scene.frame.depth.any():
        return "Depth: none", _blank(size)
    depth = resize_nearest(scene.frame.depth, size)
    near, far = pictures.depth_range(depth)
    return f"Depth: {near:.1f} m (yellow) to {far:.1f} m (violet)", pictures.depth_picture(depth)


def _height_panel(scene: Scene, size: Size) -> tuple[str, Array]:
    if scene.height is None:
        measured = scene.frame.depth is not None and scene.frame.camera is not None
        cause = "the floor is not seen" if measured else "it needs depth and a calibration"
        return f"Height: unknown, as {cause}", _blank(size)
    height = resize_nearest(scene.height, size)
    highest = np.percentile(np.nan_to_num(height[::4, ::4]), 99)
    top = max(1, math.ceil(highest / 0.5)) * 0.5
    title = f"Height: 0 (blue) to {top:g} m (red); camera at {scene.floor.camera_height:.2f} m"
    return title, pictures.height_picture(height, top)


def _blank(size: Size) -> Array:
    return np.full((size[1], size[0], 3), 225, np.uint8)
