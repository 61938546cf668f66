"""The record of a scene: the line that `--json` prints. What is not known is None."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.scene import Scene, SceneObject

Record: TypeAlias = dict[str, Any]

_DECIMALS = 4


def describe(scene: Scene, objects: Sequence[SceneObject] | None, *, named: bool) -> Record:
    """`objects` is None if they were not looked for; `named` says that a gallery named them."""
    frame, floor = scene.frame, scene.floor
    depth = _depth(frame.depth)
    names = Counter(thing.name for thing in objects or ())
    unknown = names.pop(None, 0)
    return {
        "frame": frame.name,
        "timestamp": frame.timestamp,
        "size": list(frame.size),
        "camera": None if frame.camera is None else asdict(frame.camera),
        "depth": depth,
        "floor": {
            "seen": bool(floor.seen),
            "camera_height_m": _number(floor.camera_height),
            "up": _vector(floor.up),
        },
        "classes": _shares(scene),
        "objects": None if objects is None else [_object(o, scene.class_names) for o in objects],
        "counts": dict(names.most_common()) if named else None,
        "unknown_objects": unknown if named else None,
        "notes": _notes(scene, has_depth=depth["median_m"] is not None),
        "files": {},
    }


def _depth(depth: Array | None) -> Record:
    valid = 0 if depth is None else cv2.countNonZero(depth)
    if depth is None or valid == 0:
        return {"median_m": None, "valid_fraction": None if depth is None else 0.0}
    middle = depth.size - valid + valid // 2  # holes are 0, so they sort first
    # Positive floats sort as their bits do, and integers are partitioned several times quicker.
    median = np.partition(depth.view(np.int32), middle, axis=None)[middle].view(np.float32)
    return {"median_m": _number(median), "valid_fraction": _number(valid / depth.size)}


def _shares(scene: Scene) -> dict[str, float]:
    """The share of the picture that each class fills, the largest first."""
    counts = cv2.calcHist([scene.labels], [0], None, [256], [0, 256]).ravel()
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {scene.class_names[i]: round(float(counts[i]) / scene.labels.size, 6) for i in present}


def _object(thing: SceneObject, class_names: Sequence[str]) -> Record:
    return {
        "label": int(thing.label),
        "class": class_names[thing.label],
        "name": thing.name,
        "confidence": _number(thing.confidence),
        "box": [int(value) for value in thing.box],
        "position": _vector(thing.position),
        "size": _vector(thing.size),
        "up": _vector(thing.up),
        "yaw": _number(thing.yaw),
        "elevation": _number(thing.elevation),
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
    if value is None or not np.isfinite(value):
        return None
    return round(float(value), _DECIMALS) + 0.0  # never -0.0


def _vector(values: Iterable[float] | None) -> list[float | None] | None:
    return None if values is None else [_number(value) for value in values]
