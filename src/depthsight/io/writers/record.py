"""The record of a scene: the line that `--json` prints. What is not known is None."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypedDict, cast

import cv2
import numpy as np

from depthsight.frame import WORLD, Array, Frame
from depthsight.geometry.boxes import OrientedBox
from depthsight.geometry.motions import moved
from depthsight.ros.poses import box_of
from depthsight.scene import Floor, ObjectFinder, Scene, SceneObject

_DECIMALS = 4
_POSE_DECIMALS = 6  # so that a pose moves a far point no more than the other figures are rounded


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


class PlaceRecord(TypedDict):
    """An object in the world: its upright box's middle and axes, and its tight box."""

    position: list[float]
    axes: list[list[float]] | None
    tight_box: BoxRecord | None


class WorldRecord(TypedDict):
    """The camera and the floor in the world. `floor_level` is along `up`, from the origin."""

    frame: str
    pose: list[list[float]] | None
    up: list[float] | None
    floor_level: float | None


ObjectRecord = TypedDict(
    "ObjectRecord",
    {
        "id": int | None,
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
        "world": PlaceRecord | None,
    },
)


class ChangeRecord(TypedDict):
    kind: str
    object: ObjectRecord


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
    world: WorldRecord | None
    classes: dict[str, float]
    objects: list[ObjectRecord] | None
    changes: list[ChangeRecord] | None
    counts: dict[str, int] | None
    unknown_objects: int | None
    notes: list[str]
    files: dict[str, str]


def describe(
    scene: Scene,
    *,
    objects: bool = True,
    named: bool = False,
    tight: bool = False,
    tracked: bool = False,
) -> FrameRecord:
    """`objects` says that they were looked for, and `named` that they were given names.

    `tight` adds their tight boxes, which take longer than all the rest, and `tracked` what was put
    and taken.
    """
    frame, depth, exact = scene.frame, _depth(scene.frame.depth), measurements(scene, tight)
    names = Counter(thing.name for thing in scene.objects if not thing.is_support)
    unknown = names.pop(None, 0)
    changes = [
        ChangeRecord(kind=x.kind, object=_object(x.thing, scene, False)) for x in scene.changes
    ]
    return {
        "frame": frame.name,
        "timestamp": frame.timestamp,
        "size": list(frame.size),
        "camera": None if frame.camera is None else asdict(frame.camera),
        "depth": _rounded(depth),
        "floor": _rounded(exact["floor"]),
        "world": _rounded(_world(scene), _POSE_DECIMALS),
        "classes": _shares(scene),
        "objects": _rounded(exact["objects"]) if objects else None,
        "changes": _rounded(changes) if tracked else None,
        "counts": {str(name): count for name, count in names.most_common()} if named else None,
        "unknown_objects": unknown if named else None,
        "notes": _notes(scene, has_depth=depth["median_m"] is not None) + _pose_notes(frame),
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
        del fields["class"], fields["world"]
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
    box, pose = thing.tight_box if tight else None, scene.frame.pose
    place: PlaceRecord | None = None
    if pose is not None and thing.position is not None:
        upright = _box(box_of(thing), pose)
        position = moved(np.array(thing.position), pose).tolist()
        place = {
            "position": position,
            "axes": upright and upright["axes"],
            "tight_box": _box(box, pose),
        }
    return {
        "id": thing.id,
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
        "tight_box": _box(box),
        "world": place,
    }


def _box(box: OrientedBox | None, pose: Array | None = None) -> BoxRecord | None:
    if box is None:
        return None
    centre = box.centre if pose is None else moved(box.centre, pose)
    axes = box.axes if pose is None else box.axes @ pose[:3, :3].T
    return {"centre": centre.tolist(), "axes": axes.tolist(), "size": box.size.tolist()}


def _world(scene: Scene) -> WorldRecord | None:
    frame, floor = scene.frame, scene.floor
    if frame.pose is None:
        return (
            WorldRecord(frame=frame.world, pose=None, up=None, floor_level=None)
            if frame.world
            else None
        )
    up = None if floor.up is None else frame.pose[:3, :3] @ floor.up
    level = None
    if up is not None and floor.camera_height is not None:
        level = float(up @ frame.pose[:3, 3] - floor.camera_height)
    return {
        "frame": frame.world or WORLD,
        "pose": frame.pose.tolist(),
        "up": _vector(up),
        "floor_level": level,
    }


def _pose_notes(frame: Frame) -> list[str]:
    if frame.pose_refusal is not None:
        return [f"The folder's poses are not used. {frame.pose_refusal}"]
    is_lost = frame.pose is None and frame.world is not None
    return ["The pose is lost: nothing is placed in the world's frame."] if is_lost else []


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


def _rounded(value: Any, decimals: int = _DECIMALS) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item, decimals) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item, decimals) for item in value]
    if isinstance(value, float):
        return round(value, decimals) + 0.0 if math.isfinite(value) else None  # never -0.0
    return value
