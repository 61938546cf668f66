"""The figure of Schulz, Höft and Behnke: picture, depth with windows, height, truth, prediction."""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.floor import Mount
from depthsight.geometry.points import resize_nearest
from depthsight.papers.windows.maps import frame_maps
from depthsight.papers.windows.settings import HEIGHT
from depthsight.scene import Scene
from depthsight.viz.pictures import (
    depth_picture,
    height_picture,
    label_legend,
    label_picture,
    panels,
)

_PANEL = 480  # pixels along a panel's longer side


def paper_figure(scene: Scene, truth: Array | None = None) -> Array:
    """The panels side by side, in RGB. `truth` holds ids of `scene.class_names`."""
    frame, names = scene.frame, scene.class_names
    zoom = _PANEL / max(frame.size)
    size = max(1, round(frame.size[0] * zoom)), max(1, round(frame.size[1] * zoom))
    blank = np.zeros((size[1], size[0], 3), np.uint8)
    pictures = {"picture": cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)}

    depth = blank if frame.depth is None else depth_picture(resize_nearest(frame.depth, size))
    windows = np.empty((0, 3)) if scene.windows is None else scene.windows
    title = "no depth" if frame.depth is None else "depth"
    pictures[f"{title}, {len(windows)} windows"] = _circled(depth, windows * zoom)
    title, height = _height(scene)
    pictures[title] = height_picture(resize_nearest(height, size))

    labels = {"truth": truth, "prediction": scene.labels}
    shown = {title: resize_nearest(ids, size) for title, ids in labels.items() if ids is not None}
    pictures |= {title: label_picture(ids, names) for title, ids in shown.items()}
    return panels(pictures, label_legend(np.hstack(list(shown.values())), names), len(pictures))


def _height(scene: Scene) -> tuple[str, Array]:
    """The measured height, or else the guess that a network reads in its place."""
    if scene.height is not None:
        return "height", scene.height
    maps = frame_maps(scene.frame, "floor", Mount(scene.floor.camera_height, scene.floor.up))
    return "no height" if maps.depth is None else "height, guessed", maps.values[HEIGHT]


def _circled(picture: Array, windows: Array) -> Array:
    picture = picture.copy()
    for x, y, side in np.rint(windows).astype(int).tolist():
        cv2.circle(picture, (x, y), side // 2, (255, 255, 255), 1, cv2.LINE_AA)
    return picture
