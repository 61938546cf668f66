"""A recording's calibration: camera_info, the transform between its cameras, and the depth unit."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.registration import rigid
from depthsight.io.bags.file import CAMERA_INFO, TF, Bag
from depthsight.io.bags.topics import Stream
from depthsight.io.calibration import Calibration, Intrinsics, Rig, choose_rig, from_fields
from depthsight.io.calibration.rig import different_views

_SDK_STREAM = re.compile(r"(/device_\d+/sensor_\d+)/\w+_\d+(?=/image/data)")
_TF_MESSAGES = 500  # old drivers repeat fixed transforms on /tf, so its start has them all
_IDENTICAL_VIEW = 0.002


def from_realsense_sdk(stream: Stream) -> bool:
    """Whether the RealSense SDK or Viewer, not a ROS driver, recorded the stream."""
    return bool(_SDK_STREAM.match(stream.topic))


def recorded_rig(bag: Bag, colour: Stream, depth: Stream | None, given: Calibration | None) -> Rig:
    """The cameras of two streams. A calibration that the user gave replaces the colour's."""
    user = choose_rig(given, colour.size, depth.size if depth else None)
    if user.depth is not None:
        return user
    camera = user.colour or _intrinsics(bag, colour)
    if depth is None:
        return Rig(camera)
    rig = Rig(camera, depth_scale=_sdk_depth_scale(bag, depth) or user.depth_scale)
    own = _intrinsics(bag, depth)
    one_frame = colour.frame_id == depth.frame_id and not from_realsense_sdk(depth)
    if one_frame or depth.named_aligned:
        return rig if given else _in_one_frame(rig, own, colour, depth)
    transform = _colour_from_depth(bag, colour, depth)
    if camera and own:
        return replace(rig, depth=own, colour_from_depth=transform)
    if transform is None and (given or not colour.frame_id or not depth.frame_id):
        return rig
    if transform is not None and np.allclose(transform, np.eye(4), atol=1e-3):
        return rig
    error = different_views(
        colour.size,
        depth.size,
        bag.path,
        f"{depth.topic} and {colour.topic} come from two cameras and a camera_info is missing",
    )
    advice = " If the depth is aligned after all, give the colour's calibration with --camera."
    raise InputError(f"{error}{advice if transform is None else ''}")


def _in_one_frame(rig: Rig, own: Intrinsics | None, colour: Stream, depth: Stream) -> Rig:
    """Two pictures from one point may still differ in their crop or their rectification."""
    if own is None or rig.colour is None:
        return replace(rig, colour=rig.colour or own)
    if depth.named_aligned and depth.size == colour.size and "rect" not in depth.topic:
        return rig
    same = rig.colour.fitted(colour.size).same_view(own.fitted(depth.size), _IDENTICAL_VIEW)
    known = not same and bool(colour.frame_id)
    return replace(rig, depth=own, colour_from_depth=np.eye(4) if known else None)


def _intrinsics(bag: Bag, stream: Stream) -> Intrinsics | None:
    topic = _info_topic(bag, stream)
    if topic is None:
        return None
    info = bag.first(topic)
    k, d, p = (list(getattr(info, x if hasattr(info, x) else x.upper())) for x in "kdp")
    if k[0] == 0 and p[0] == 0:
        return None  # how ROS says "not calibrated"
    roi = info.roi
    fields = {
        "width": [info.width],
        "height": [info.height],
        "roi": [roi.x_offset, roi.y_offset, roi.width, roi.height],
    }
    if k[0] == 0 or re.search(r"(\b|_)rect", stream.topic):
        fields["matrix"] = p if p[0] else k
    else:
        fields |= {"matrix": k, "distortion": d, "model": info.distortion_model.lower()}
    return from_fields(f"{bag.path}: {topic}", fields)


def _info_topic(bag: Bag, stream: Stream) -> str | None:
    """The camera_info beside the image topic, or else the one in the same frame."""
    topics = sorted(topic for topic, kind in bag.topics.items() if kind == CAMERA_INFO)
    if sdk := _SDK_STREAM.match(stream.topic):
        return next((topic for topic in topics if topic.startswith(f"{sdk[0]}/")), None)
    image = stream.image_topic
    ranked = []
    for topic in topics:
        parent = topic.rpartition("/")[0]
        beside = parent in (image, image.rpartition("/")[0])
        frame_id = bag.first(topic).header.frame_id.strip("/")
        same_frame = frame_id == stream.frame_id
        above = image.startswith(f"{parent}/")
        if (
            beside
            or (same_frame and (frame_id or above or len(topics) == 1))
            or (above and not frame_id)
        ):
            same_role = ("depth" in topic) == ("depth" in image)
            ranked.append(((beside, same_frame, same_role, above * len(parent)), topic))
    return max(ranked)[1] if ranked else None


def _sdk_depth_scale(bag: Bag, depth: Stream) -> float | None:
    if sdk := _SDK_STREAM.match(depth.topic):
        for option in "Depth Units", "Depth_Units":
            if (topic := f"{sdk[1]}/option/{option}/value") in bag.topics:
                return units_a_metre(
                    *_numbers(bag, topic, [getattr(bag.first(topic), "data", "")], 1)
                )
    return None


def units_a_metre(metres_a_unit: float) -> float | None:
    """The depth scale of a RealSense's float32 unit; None if it states none."""
    return float(f"{1 / metres_a_unit:.6g}") if 1e-6 <= metres_a_unit <= 1 else None


def _colour_from_depth(bag: Bag, colour: Stream, depth: Stream) -> Array | None:
    if from_realsense_sdk(colour) and from_realsense_sdk(depth):
        to_colour, to_depth = (_sdk_from_reference(bag, stream) for stream in (colour, depth))
        if to_colour is None or to_depth is None:
            return None
        return to_colour @ np.linalg.pinv(to_depth)
    transform = _from_tf(bag, colour.frame_id, depth.frame_id)
    return _from_extrinsics_topic(bag, depth) if transform is None else transform


def _sdk_from_reference(bag: Bag, stream: Stream) -> Array | None:
    """The SDK stores the way from a reference stream to each stream, which tf has reversed."""
    prefix = stream.topic.partition("/image/")[0] + "/tf/"
    topic = next((topic for topic in bag.topics if topic.startswith(prefix)), None)
    if topic is None:
        return None
    message = bag.first(topic)
    if hasattr(message, "rotation"):
        return _matrix(message)
    parts = dict(re.findall(r"(\w+)=([^;]*)", str(getattr(message, "data", ""))))
    values = f"{parts.get('rotation')},{parts.get('translation')}".split(",")
    return _from_columns(_numbers(bag, topic, values, 12))


def _numbers(bag: Bag, topic: str, values: Iterable[Any], count: int) -> Array:
    with suppress(ValueError):
        numbers = np.array(values, float)
        if numbers.shape == (count,) and np.isfinite(numbers).all():
            return numbers
    raise InputError(f"{bag.path}: {topic} does not hold {count} numbers; it is damaged.")


def _from_extrinsics_topic(bag: Bag, depth: Stream) -> Array | None:
    """realsense-ros's Extrinsics message ends with twelve doubles."""
    for topic, kind in bag.topics.items():
        camera, _, rest = topic.partition("/extrinsics/")
        ours = depth.topic.startswith(f"{camera}/") and rest == "depth_to_color"
        if ours and kind.startswith("realsense2_camera"):
            for message in bag.messages(topic):
                if len(message.data) >= 96:
                    return _from_columns(np.frombuffer(message.data[-96:], "<f8"))
    return None


def _from_columns(values: Array) -> Array:
    return rigid(values[:9].reshape(3, 3).T, values[9:])


def _matrix(transform: Any) -> Array | None:
    """None if it is no motion; tf2 ignores those too."""
    q, t = transform.rotation, transform.translation
    if not 0.5 < math.hypot(q.x, q.y, q.z, q.w) < 2 or not math.isfinite(t.x + t.y + t.z):
        return None
    return rigid(Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), np.array([t.x, t.y, t.z]))


def _from_tf(bag: Bag, target: str, source: str) -> Array | None:
    parents: dict[str, tuple[str, Array]] = {}
    topics = [topic for topic, kind in bag.topics.items() if kind == TF]
    for topic in sorted(topics, key=lambda topic: "static" not in topic):
        for message in bag.decoded(topic, _TF_MESSAGES):
            for link in message.transforms:
                if (step := _matrix(link.transform)) is not None:
                    parent = link.header.frame_id.strip("/"), step
                    parents.setdefault(link.child_frame_id.strip("/"), parent)
        above_source = _ancestors(parents, source)
        for frame, from_target in _ancestors(parents, target).items():
            if frame in above_source:
                return np.linalg.inv(from_target) @ above_source[frame]
    return None


def _ancestors(parents: dict[str, tuple[str, Array]], frame: str) -> dict[str, Array]:
    """The transform from `frame` to itself and to each frame above it, the nearest first."""
    found = {frame: np.eye(4)}
    while frame in parents and parents[frame][0] not in found:
        parent, step = parents[frame]
        found[parent], frame = step @ found[frame], parent
    return found
