"""Writing small ROS 1 and ROS 2 recordings."""

from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START = 1_700_000_000 * 10**9
PERIOD = 33_333_333
FORMATS = ["bag", "db3", "mcap"]
COLOUR, DEPTH = "/camera/color/image_raw", "/camera/depth/image_rect_raw"
ALIGNED = "/camera/aligned_depth_to_color/image_raw"
OPTICAL = (-0.5, 0.5, -0.5, 0.5)  # turns a housing's frame into its optical frame
TF = "tf2_msgs/msg/TFMessage"


@cache
def types(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if TF not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


@contextmanager
def recording(folder, kind, compression=None):
    """Yields a `Recorder`, whose `path` is the file that it writes.

    `compression` is ROS 2's: "MESSAGE", "FILE", or "STORAGE" for an MCAP's chunks.
    """
    if kind == "bag":
        path = folder / "run.bag"
        writer = rosbag1.Writer(path)
    else:
        path = folder / "run" / f"run.{kind}"
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path.parent, version=9, storage_plugin=plugin)
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        yield Recorder(path, writer, kind == "bag")


class Recorder:
    def __init__(self, path, writer, ros1):
        self.path, self.writer, self.ros1 = path, writer, ros1
        self.store, self.connections = types(ros1), {}

    def make(self, kind, *values, **fields):
        return self.store.types[kind.replace("/", "/msg/")](*values, **fields)

    def header(self, stamp, frame_id):
        time = self.make("builtin_interfaces/Time", *divmod(stamp, 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, time, frame_id)

    def write(self, topic, message, logged=START, edit=bytes):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], logged, edit(bytes(serialize(message, kind))))

    def image(self, topic, pixels, encoding, stamp=START, frame_id="colour", pad=0, **options):
        rows = np.pad(
            np.ascontiguousarray(pixels).view("u1").reshape(len(pixels), -1), ((0, 0), (0, pad))
        )
        layout = *pixels.shape[:2], encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1]
        image = self.make("sensor_msgs/Image", self.header(stamp, frame_id), *layout, rows.ravel())
        self.write(topic, image, **{"logged": stamp} | options)

    def compressed(self, topic, data, description):
        fields = self.header(START, "colour"), description, np.frombuffer(data, "u1")
        self.write(topic, self.make("sensor_msgs/CompressedImage", *fields))

    def info(
        self,
        topic,
        camera,
        size,
        frame_id="colour",
        distortion=(0,) * 5,
        rectified=None,
        rotation=None,
        binning=(0, 0),
        roi=(0, 0, 0, 0),
        stamp=START,
        logged=START,
    ):
        """`roi` is x, y, width and height. `camera` needs only a `matrix`."""
        projection = np.hstack([(rectified or camera).matrix, np.zeros((3, 1))])
        rotation = np.eye(3) if rotation is None else rotation
        matrices = [
            np.array(x, float).ravel() for x in (distortion, camera.matrix, rotation, projection)
        ]
        roi = self.make("sensor_msgs/RegionOfInterest", *roi[:2], roi[3], roi[2], False)
        header = self.header(stamp, frame_id)
        fields = header, size[1], size[0], "plumb_bob", *matrices, *binning, roi
        self.write(topic, self.make("sensor_msgs/CameraInfo", *fields), logged)

    def transform(self, translation, xyzw=(0, 0, 0, 1)):
        shift = self.make("geometry_msgs/Vector3", *translation)
        return self.make(
            "geometry_msgs/Transform", shift, self.make("geometry_msgs/Quaternion", *xyzw)
        )

    def link(self, parent, child, *transform, topic="/tf_static", stamp=START):
        fields = self.header(stamp, parent), child, self.transform(*transform)
        link = self.make("geometry_msgs/TransformStamped", *fields)
        self.write(topic, self.make("tf2_msgs/TFMessage", [link]), stamp)


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def rvl(depth):
    """Wilson's run-length and variable-length code, as compressedDepth frames it."""
    numbers, previous, values, at = [], 0, depth.ravel().tolist(), 0
    while at < len(values):
        start = next((i for i in range(at, len(values)) if values[i]), len(values))
        end = next((i for i in range(start, len(values)) if not values[i]), len(values))
        numbers += [start - at, end - start]
        for value in values[start:end]:
            numbers.append(
                2 * (value - previous) if value >= previous else 2 * (previous - value) - 1
            )
            previous = value
        at = end
    nibbles = ""
    for number in numbers:
        *low, top = (int(digit) for digit in reversed(f"{number:o}"))
        nibbles += "".join(f"{digit + 8:x}" for digit in low) + f"{top:x}"
    nibbles += "0" * (-len(nibbles) % 8)
    words = np.frombuffer(bytes.fromhex(nibbles), ">u4").astype("<u4")
    return np.array(depth.shape[::-1], "<u4").tobytes() + words.tobytes()
