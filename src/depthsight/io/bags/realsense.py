"""What the RealSense SDK and its ROS driver record in messages of their own."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.registration import rigid
from depthsight.io.bags.file import Bag
from depthsight.io.bags.topics import Stream
from depthsight.ros.transforms import as_matrix, is_rigid

_SDK_STREAM = re.compile(r"(/device_\d+/sensor_\d+)/\w+_\d+(?=/image/data)")
_EXTRINSICS_BYTES = 12 * 8


def sdk_prefix(stream: Stream) -> str | None:
    """What the stream's topics start with, if the SDK or its Viewer recorded it."""
    return sdk[0] if (sdk := _SDK_STREAM.match(stream.topic)) else None


def units_a_metre(metres_a_unit: float) -> float | None:
    """The depth scale of a RealSense's float32 unit; None if it states none."""
    return float(f"{1 / metres_a_unit:.6g}") if 1e-6 <= metres_a_unit <= 1 else None


def sdk_depth_scale(bag: Bag, depth: Stream) -> float | None:
    """The units a metre among the sensor's options."""
    if sdk := _SDK_STREAM.match(depth.topic):
        for option in "Depth Units", "Depth_Units":
            if (topic := f"{sdk[1]}/option/{option}/value") in bag.topics:
                value = getattr(bag.first(topic), "data", "")
                return units_a_metre(*_numbers(bag, topic, [value], 1))
    return None


def stated_colour_from_depth(bag: Bag, colour: Stream, depth: Stream) -> Array | None:
    """The 4x4 transform between the cameras, if the recording states it outside tf."""
    if sdk_prefix(colour) and sdk_prefix(depth):
        to_colour, to_depth = (_from_reference(bag, stream) for stream in (colour, depth))
        if to_colour is None or to_depth is None:
            return None
        return to_colour @ np.linalg.pinv(to_depth)
    for topic, kind in bag.topics.items():
        camera, _, rest = topic.partition("/extrinsics/")
        ours = depth.topic.startswith(f"{camera}/") and rest == "depth_to_color"
        if ours and kind.startswith("realsense2_camera"):
            for message in bag.messages(topic):  # the driver's message ends with twelve doubles
                if len(message.data) >= _EXTRINSICS_BYTES:
                    values = np.frombuffer(message.data[-_EXTRINSICS_BYTES:], "<f8")
                    return _from_columns(_numbers(bag, topic, values, 12))
    return None


def _from_reference(bag: Bag, stream: Stream) -> Array | None:
    """The SDK stores the way from a reference stream to each stream, which tf has reversed."""
    prefix = f"{sdk_prefix(stream)}/tf/"
    topic = next((topic for topic in bag.topics if topic.startswith(prefix)), None)
    if topic is None:
        return None
    message = bag.first(topic)
    if hasattr(message, "rotation"):
        t, q = message.translation, message.rotation
        shift, xyzw = (t.x, t.y, t.z), (q.x, q.y, q.z, q.w)
        return as_matrix(shift, xyzw) if is_rigid(shift, xyzw) else None
    parts = dict(re.findall(r"(\w+)=([^;]*)", str(getattr(message, "data", ""))))
    values = f"{parts.get('rotation')},{parts.get('translation')}".split(",")
    return _from_columns(_numbers(bag, topic, values, 12))


def _numbers(bag: Bag, topic: str, values: Iterable[Any], count: int) -> Array:
    with suppress(ValueError):
        numbers = np.array(values, float)
        if numbers.shape == (count,) and np.isfinite(numbers).all():
            return numbers
    raise InputError(f"{bag.path}: {topic} does not hold {count} numbers; it is damaged.")


def _from_columns(values: Array) -> Array:
    return rigid(values[:9].reshape(3, 3).T, values[9:])
