"""CVAT's own formats: "CVAT for images", and the list of colours of "Segmentation mask"."""

import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from depthsight.datasets.exports.export import (
    DrawnShape,
    Export,
    LabelledPicture,
    Outline,
    looking_up,
    stated_size,
)
from depthsight.datasets.lists import ClassList, check_names, is_void, read_text, refuse_repeats
from depthsight.datasets.shapes import decode_box_runs, ellipse_corners, fill_polygons
from depthsight.errors import InputError

_COLOUR_LINE = re.compile(r"(.+?)\s*:\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:.*)?")


def read_cvat(path: Path) -> Export:
    """Polygons, masks and ellipses, with their layers and groups."""
    with looking_up(path, "CVAT's XML"):
        root = ElementTree.parse(path).getroot()
        if root.find("track") is not None:
            raise InputError(f'{path}: holds tracks; export it as "CVAT for images" or as COCO.')
        labels = root.iterfind("meta/*/labels/label")
        classes = [x for x in labels if x.findtext("type") != "tag" and not x.findtext("parent")]
        pictures = [
            LabelledPicture(
                path,
                image.attrib["name"].strip(),
                stated_size(image.get("width"), image.get("height")),
                [_shape(number, x) for number, x in enumerate(image, 1) if x.tag != "tag"],
                image.get("subset", ""),
            )
            for image in root.iterfind("image")
        ]
    return Export(pictures, [x.findtext("name", "").strip() for x in classes])


def read_label_map(path: Path) -> ClassList:
    """`labelmap.txt`, whose lines are `name:red,green,blue:parts:actions`."""
    names, colours = [], []
    for line in map(str.strip, read_text(path).splitlines()):
        if not line or line.startswith("#"):
            continue
        if (match := _COLOUR_LINE.fullmatch(line)) is None:
            raise InputError(f'{path}: {line!r} has no colour; write it as "pallet:128,0,0::".')
        names.append(match[1])
        colours.append((int(match[2]), int(match[3]), int(match[4])))
    check_names(path, [name for name in names if not is_void(name)])
    refuse_repeats(path, "the colour", map(str, colours))
    return ClassList(path, tuple(names), tuple(range(len(names))), tuple(colours))


def _shape(number: int, element: ElementTree.Element) -> DrawnShape:
    label, layer = element.attrib["label"].strip(), float(element.get("z_order", 0))
    return DrawnShape(number, label, _outline(element), layer, element.get("group_id"))


def _outline(element: ElementTree.Element) -> Outline | None:
    stated = element.attrib
    if element.tag == "polygon":
        return partial(fill_polygons, list(map(float, re.split("[,;]", stated["points"]))))
    if element.tag == "mask":
        left, top, width, height = (int(stated[x]) for x in ("left", "top", "width", "height"))
        runs = list(map(int, stated["rle"].split(",")))
        return partial(decode_box_runs, runs, (left, top), (width, height))
    if element.tag == "ellipse":
        x, y, *radii = (float(stated[key]) for key in ("cx", "cy", "rx", "ry"))
        corners = ellipse_corners((x, y), radii, float(stated.get("rotation", 0)))
        return partial(fill_polygons, corners)
    return None
