"""A camera and its TF as a ROS 2 node, which plays a shared sequence forwards and backwards.

SIGUSR1 turns the moving transform off or on, and SIGUSR2 sets the clock back by a minute.
"""

import argparse
import array
import itertools
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from sequences import ROOMS, posed_frames, true_floor

COLOUR, DEPTH = "camera/color/image_raw", "camera/aligned_depth_to_color/image_raw"
FRAME = "camera_color_optical_frame"
LARGE_IMAGES = {"FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT?sockets_size=16MB"}  # as the manual advises
SIMULATION_START_NS = 1000 * 10**9


def require_isolation():
    """DDS would announce itself on any network that it finds."""
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    if [line.split()[0] for line in links.splitlines()] != ["lo"]:
        raise SystemExit("This starts a DDS; run it under .ci/isolated.")


def levelled(folder, every=1):
    """The frames with their poses in a world whose floor is z = 0."""
    up, level = true_floor(folder.parent / ROOMS[folder.name])
    world = np.eye(4)
    world[:3, :3], world[2, 3] = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix(), -level
    return [(frame, world @ pose) for frame, pose in posed_frames(folder, every)]


def images(frame, compressed):
    from sensor_msgs.msg import CompressedImage, Image

    depth, (width, height) = np.rint(frame.depth * 1000).astype(np.uint16), frame.size
    if compressed:
        jpeg, png = cv2.imencode(".jpg", frame.rgb[..., ::-1])[1], cv2.imencode(".png", depth)[1]
        parts = (
            ("rgb8; jpeg compressed bgr8", jpeg.tobytes()),
            ("16UC1; compressedDepth png", bytes(12) + png.tobytes()),
        )
        return [CompressedImage(format=x, data=array.array("B", data)) for x, data in parts]
    made = []
    for encoding, pixels in (("rgb8", frame.rgb), ("16UC1", depth)):
        layout = {"width": width, "height": height, "step": pixels[0].nbytes}
        made.append(Image(encoding=encoding, data=array.array("B", pixels.tobytes()), **layout))
    return made


def link(parent, child, pose, stamp):
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    made = TransformStamped(child_frame_id=child)
    made.header.frame_id, made.header.stamp = parent, stamp
    shift, turn = made.transform.translation, made.transform.rotation
    shift.x, shift.y, shift.z = pose[:3, 3].tolist()
    turn.x, turn.y, turn.z, turn.w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    return TFMessage(transforms=[made])


def play(options):
    import rclpy
    from builtin_interfaces.msg import Time
    from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
    from rclpy.serialization import serialize_message
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import CameraInfo
    from tf2_msgs.msg import TFMessage

    state = {"has_tf": True, "offset": SIMULATION_START_NS - time.time_ns() if options.sim else 0}
    signal.signal(signal.SIGUSR1, lambda *_: state.update(has_tf=not state["has_tf"]))
    signal.signal(signal.SIGUSR2, lambda *_: state.update(offset=state["offset"] - 60 * 10**9))
    frames = levelled(options.folder, options.every)
    optical = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    first, (width, height) = frames[0][0].camera.matrix, frames[0][0].size
    info = CameraInfo(width=width, height=height, distortion_model="plumb_bob", k=first.ravel())
    shots = []
    for frame, pose in frames:
        messages = [info, *images(frame, options.compressed)]
        for message in messages:
            message.header.frame_id = FRAME
        moving = link("odom", "camera_link", pose @ optical.T, Time())
        shots.append((moving, [serialize_message(message) for message in messages]))

    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = rclpy.create_node("player", namespace=options.namespace)
    qos = qos_profile_sensor_data if options.best_effort else 5
    topics = (
        [f"{COLOUR}/compressed", f"{DEPTH}/compressedDepth"]
        if options.compressed
        else [COLOUR, DEPTH]
    )
    kinds = zip(messages, ["camera/color/camera_info", *topics], strict=True)
    publishers = [node.create_publisher(type(message), topic, qos) for message, topic in kinds]
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    static = node.create_publisher(TFMessage, "tf_static", latched)
    static.publish(link("camera_link", FRAME, optical, Time()))
    tf, clock = (
        node.create_publisher(TFMessage, "tf", 100),
        node.create_publisher(Clock, "/clock", 1),
    )

    due = time.monotonic()
    for moving, messages in itertools.cycle(shots + shots[-2:0:-1]):
        due = max(due + 1 / options.rate, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))
        parts = divmod(time.time_ns() + state["offset"], 10**9)
        moving.transforms[0].header.stamp = stamp = Time(sec=parts[0], nanosec=parts[1])
        if options.sim:
            clock.publish(Clock(clock=stamp))
        if state["has_tf"]:
            tf.publish(moving)
        for publisher, data in zip(publishers, messages, strict=True):
            publisher.publish(
                b"".join([data[:4], np.array(parts, "<u4").data, memoryview(data)[12:]])
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--rate", type=float, default=5)
    parser.add_argument("--namespace", default="/")
    for name in ("--best-effort", "--compressed", "--sim"):
        parser.add_argument(name, action="store_true")
    require_isolation()
    play(parser.parse_args())
