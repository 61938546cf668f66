"""ROS 2's message types and their bytes on the wire, without ROS."""

from functools import cache
from typing import Any

DEFINITIONS = {
    "vision_msgs/msg/ObjectHypothesis": "string class_id\nfloat64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
"""The types that rosbags lacks, as vision_msgs 4 has them."""


@cache
def type_store() -> Any:
    """rosbags' store of every type that depthsight writes."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in DEFINITIONS.items():
        store.register(get_types_from_msg(fields, name))
    return store


def serialised(message: Any) -> memoryview:
    """A message of `type_store`, as MCAP stores it and DDS sends it."""
    return type_store().serialize_cdr(message, message.__msgtype__)
