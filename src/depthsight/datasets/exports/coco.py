"""COCO JSON, as CVAT, Label Studio, Roboflow and LabelMe export it."""

from functools import partial
from pathlib import Path
from typing import Any

from depthsight.datasets.exports.export import (
    DrawnShape,
    Export,
    LabelledPicture,
    Outline,
    looking_up,
    read_json,
    stated_size,
)
from depthsight.datasets.shapes import decode_runs, fill_polygons
from depthsight.io.layouts import ROBOFLOW_LABELS


def read_coco(path: Path) -> Export:
    """Polygons and run-length masks. COCO has no layers, unless an attribute `z_order` is added."""
    is_roboflow = path.name == ROBOFLOW_LABELS
    subset = path.parent.name if is_roboflow else path.stem.partition("instances_")[2]
    with looking_up(path, "COCO JSON"):
        content = read_json(path)
        names = {entry["id"]: entry["name"].strip() for entry in content["categories"]}
        pictures = {
            x["id"]: LabelledPicture(
                path,
                x["file_name"].strip(),
                stated_size(x.get("width"), x.get("height")),
                subset=subset,
            )
            for x in content["images"]
        }
        for x in content["annotations"]:
            layer = float((x.get("attributes") or x).get("z_order", x.get("z_order", 0)))
            outline = _outline(x.get("segmentation"))
            shape = DrawnShape(x.get("id"), names[x["category_id"]], outline, layer)
            pictures[x["image_id"]].shapes.append(shape)
        used = {x["category_id"] for x in content["annotations"]}
        parents = {x.get("supercategory") for x in content["categories"] if x["id"] != 0}
        numbers = sorted(names)
    if 0 in names and 0 not in used and names[0] in parents:
        numbers.remove(0)  # Roboflow's name for the group of all classes
    return Export(list(pictures.values()), [names[number] for number in numbers])


def _outline(segmentation: Any) -> Outline | None:
    if not segmentation:
        return None
    return partial(decode_runs if isinstance(segmentation, dict) else fill_polygons, segmentation)
