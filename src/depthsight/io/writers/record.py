"""The record of a scene: the line that `--json` prints. What is not known is None."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypedDict, cast

import cv2
import numpy as np

from depthsight.frame import Array, Frame
from depthsight.geometry.boxes import OrientedBox
from depthsight.scene import Floor, ObjectFinder, Scene, SceneObject

_DECIMALS = 4


class DepthRecord(TypedDict):
    median_m: float | None
    valid_fraction: float | None


class FloorRecord(TypedDict):
    seen: bool
    camera_height_m: float | None
    up: list[float] | None
    source: str | None


class BoxRecord(TypedDict):
    centre: list[float]
    axes: list[list[float]]
    size: list[float]


ObjectRecord = TypedDict(
    "ObjectRecord",
    {
        "label": int,
        "class": str,
        "name": str | None,
        "confidence": float,
        "box": list[int],
        "position": list[float] | None,
        "size": list[float] | None,
        "up": list[float] | None,
        "yaw": float | None,
        "elevation": float | None,
        "rests_on": str | int | None,
        "height_above_support": float | None,
        "is_support": bool,
        "tight_box": BoxRecord | None,
    },
)


class Measurements(TypedDict):
    """A scene's floor and objects, unrounded."""

    floor: FloorRecord
    objects: list[ObjectRecord]


class FrameRecord(TypedDict):
    """The JSON line; the manual's page on the commands explains each key."""

    frame: str
    timestamp: float | None
    size: list[int]
    camera: dict[str, float] | None
    depth: DepthRecord
    floor: FloorRecord
    classes: dict[str, float]
    objects: list[ObjectRecord] | None
    counts: dict[str, int] | None
    unknown_objects: int | None
    notes: list[str]
    files: dict[str, str]


def describe(
    scene: Scene, *, objects: bool = True, named: bool = False, tight: bool = False
) -> FrameRecord:
    """`objects` says that they were looked for, and `named` that a gallery named them.

    `tight` adds their tight boxes, which take longer than all the rest.
    """
    frame, depth, exact = scene.frame, _depth(scene.frame.depth), measurements(scene, tight)
    names = Counter(thing.name for thing in scene.objects if not thing.is_support)
    unknown = names.pop(None, 0)
    return {
        "frame": frame.name,
        "timestamp": frame.timestamp,
        "size": list(frame.size),
        "camera": None if frame.camera is None else asdict(frame.camera),
        "depth": _rounded(depth),
        "floor": _rounded(exact["floor"]),
        "classes": _shares(scene),
        "objects": _rounded(exact["objects"]) if objects else None,
        "counts": {str(name): count for name, count in names.most_common()} if named else None,
        "unknown_objects": unknown if named else None,
        "notes": _notes(scene, has_depth=depth["median_m"] is not None),
        "files": {},
    }


def measurements(scene: Scene, tight: bool = False) -> Measurements:
    """What `restore` needs besides the frame and the labels."""
    floor = scene.floor
    return {
        "floor": {
            "seen": bool(floor.seen),
            "camera_height_m": _number(floor.camera_height),
            "up": _vector(floor.up),
            "source": floor.source,
        },
        "objects": [_object(thing, scene, tight) for thing in scene.objects],
    }


def restore(
    stored: Measurements, frame: Frame, labels: Array, instances: Array, names: tuple[str, ...]
) -> Scene:
    """A stored scene. It has no class scores, and its objects have no points."""
    ground, up = stored["floor"], stored["floor"]["up"]
    objects = []
    for number, thing in enumerate(stored["objects"], 1):
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in thing.items()}
        del fields["class"]
        x0, y0, x1, y1 = thing["box"]
        box, mask = fields.pop("tight_box"), instances[y0:y1, x0:x1] == number
        objects.append(SceneObject(**fields, box_mask=mask, frame_shape=labels.shape))
        if box is not None:  # where `cached_property` looks first
            vars(objects[-1])["tight_box"] = OrientedBox(*map(np.array, box.values()))
    vector, carried = None if up is None else np.array(up), ground["source"] == "carried"
    floor = Floor(ground["seen"], ground["camera_height_m"], vector, carried=carried)
    return stored_scene(frame, labels, names, floor, objects)


def stored_scene(
    frame: Frame, labels: Array, names: tuple[str, ...], floor: Floor, objects: list[SceneObject]
) -> Scene:
    """A scene that has no model behind it."""
    scores, no_finder = np.empty((0, 0, len(names) - 1)), cast(ObjectFinder, None)
    return Scene(frame, labels, names, floor, scores, no_finder).with_objects(objects)


def _depth(depth: Array | None) -> DepthRecord:
    valid = 0 if depth is None else cv2.countNonZero(depth)
    if depth is None or valid == 0:
        return {"median_m": None, "valid_fraction": None if depth is None else 0.0}
    middle = depth.size - valid + valid // 2  # holes are 0, so they sort first
    # Positive floats sort as their bits do, and integers are partitioned several times quicker.
    median = np.partition(depth.view(np.int32), middle, axis=None)[middle].view(np.float32)
    return {"median_m": float(median), "valid_fraction": valid / depth.size}


def _shares(scene: Scene) -> dict[str, float]:
    """The share of the picture that each class fills, the largest first."""
    counts = cv2.calcHist([scene.labels], [0], None, [256], [0, 256]).ravel()
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {scene.class_names[i]: round(float(counts[i]) / scene.labels.size, 6) for i in present}


def _object(thing: SceneObject, scene: Scene, tight: bool) -> ObjectRecord:
    box: BoxRecord | None = None
    if tight and (x := thing.tight_box):
        box = {"centre": x.centre.tolist(), "axes": x.axes.tolist(), "size": x.size.tolist()}
    return {
        "label": int(thing.label),
        "class": scene.class_names[thing.label],
        "name": thing.name,
        "confidence": float(thing.confidence),
        "box": [int(value) for value in thing.box],
        "position": _vector(thing.position),
        "size": _vector(thing.size),
        "up": _vector(thing.up),
        "yaw": _number(thing.yaw),
        "elevation": _number(thing.elevation),
        "rests_on": thing.rests_on,
        "height_above_support": _number(thing.height_above_support),
        "is_support": bool(thing.is_support),
        "tight_box": box,
    }


def _notes(scene: Scene, *, has_depth: bool) -> list[str]:
    """Why a measurement is missing, and how to get it."""
    if not has_depth:
        cause = "No depth" if scene.frame.depth is None else "Every depth pixel is a hole"
        return [f"{cause}: the labels come from colour alone, and nothing is measured."]
    if scene.frame.camera is None:
        return [
            "No calibration: heights, sizes and positions are unknown. "
            "Give --camera FILE or --camera fx,fy,cx,cy."
        ]
    if scene.floor.camera_height is None:
        return [
            "The floor is not seen: heights are unknown. "
            "For a fixed mount, give --camera-height and --up."
        ]
    if scene.floor.up is None:
        return ["No surface shows which way is up: heights are unknown. Give --up x,y,z."]
    return []


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)


def _vector(values: Iterable[float] | None) -> list[float] | None:
    return None if values is None else list(map(float, values))


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    if isinstance(value, float):
        return round(value, _DECIMALS) + 0.0 if math.isfinite(value) else None  # never -0.0
    return value
