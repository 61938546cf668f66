"""The files of one frame, as bytes, so that any process can make them and one writes them."""

import io
import os

import numpy as np

from depthsight.frame import WORLD
from depthsight.io.writers.label_png import encode_instances, encode_labels
from depthsight.io.writers.ply import encode_ply, in_world, labelled_points
from depthsight.model.cache import digest
from depthsight.pipeline.settings import Settings
from depthsight.scene import Scene
from depthsight.viz.objects import objects_picture
from depthsight.viz.palette import palette
from depthsight.viz.pictures import encode_picture, overlay_picture, with_names
from depthsight.viz.summary import summary_picture

ENDINGS = {
    "labels": "_labels.png",
    "overlay": "_overlay.jpg",
    "height": "_height.npy",
    "instances": "_instances.png",
    "objects": "_objects.jpg",
    "summary": "_summary.png",
    "figure": "_figure.png",
    "ply": "_cloud.ply",
    "world_ply": "_world.ply",
    "grid_image": "_grid.pgm",
    "grid": "_grid.yaml",
}
"""What follows the frame's name, for each kind of file."""
RECEIPT = ".depthsight.json"

_LONGEST_STEM = 255 - len(RECEIPT)  # bytes; no common file system takes a longer name


def file_stem(name: str) -> str:
    """A frame's name, or if that is too long for its files, its start and a hash of all of it."""
    if len(encoded := os.fsencode(name)) <= _LONGEST_STEM:
        return name
    return f"{encoded[: _LONGEST_STEM - 13].decode(errors='ignore')}~{digest(name)[:12]}"


def encode_outputs(scene: Scene, settings: Settings) -> dict[str, bytes]:
    """The content of each kind in `settings.outputs` that this scene can give."""
    frame, labels, names, wanted = scene.frame, scene.labels, scene.class_names, settings.outputs
    files, tight = {}, settings.tight_boxes
    if "labels" in wanted:
        files["labels"] = encode_labels(labels, names, palette(names))
    if "overlay" in wanted:
        overlay = with_names(overlay_picture(frame.rgb, labels, names), labels, names)
        files["overlay"] = encode_picture(overlay, ".jpg")
    if "height" in wanted and scene.height is not None:
        buffer = io.BytesIO()
        np.save(buffer, scene.height.astype(np.float16), allow_pickle=False)
        files["height"] = buffer.getvalue()
    if "instances" in wanted:
        files["instances"] = encode_instances(scene.instances)
    if "objects" in wanted:
        files["objects"] = encode_picture(objects_picture(scene, tight=tight), ".jpg")
    if "summary" in wanted:
        files["summary"] = encode_picture(summary_picture(scene, tight=tight), ".png")
    if "figure" in wanted and scene.windows is not None:
        from depthsight.viz.paper_figure import paper_figure

        files["figure"] = encode_picture(paper_figure(scene), ".png")
    if "ply" in wanted and frame.depth is not None and frame.camera is not None:
        points = labelled_points(frame, labels, None, scene.instances)
        files["ply"] = encode_ply(points, names)
        if frame.pose is not None:
            axes = f"in the frame {frame.world or WORLD}"
            files["world_ply"] = encode_ply(in_world(points, frame.pose), names, axes)
    if "grid" in wanted and scene.height is not None:
        files |= _grid(scene, settings)
    return files


def _grid(scene: Scene, settings: Settings) -> dict[str, bytes]:
    from depthsight.geometry.grid import occupancy_grid
    from depthsight.io.nav2 import encode_map

    grid = occupancy_grid(scene, ignore=settings.ignore, **dict(settings.grid))
    image, text = encode_map(grid, file_stem(scene.frame.name) + ENDINGS["grid_image"])
    return {"grid_image": image, "grid": text}
