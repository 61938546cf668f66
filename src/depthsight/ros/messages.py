"""ROS 2 messages for one frame's results. Their definitions are the same from Humble on."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.grid import OccupancyGrid
from depthsight.geometry.registration import rigid
from depthsight.io.writers.ply import point_records
from depthsight.ros.cdr import type_store
from depthsight.ros.poses import box_of, camera_from_box, camera_from_floor, quaternion
from depthsight.scene import Scene

FLOOR_FRAME = "depthsight_floor"

_MOST_POINTS = 640 * 480
_POINT = np.dtype([("xyz", "<f4", 3), ("rgb", "<u4"), ("label", "<u4")])
_FLOAT32, _UINT32 = 7, 6
_FIELDS = [
    ("x", 0, _FLOAT32),
    ("y", 4, _FLOAT32),
    ("z", 8, _FLOAT32),
    ("rgb", 12, _FLOAT32),  # PCL's convention: 0x00RRGGBB in the place of a float
    ("label", 16, _UINT32),
]
_ENCODINGS = {1: "mono8", 2: "mono16", 4: "32SC1"}
_CUBE, _TEXT = 1, 9
_ADD, _DELETE_ALL = 0, 3
_FLOOR_PLATE = np.array([4.0, 4.0, 0.004])
_WHITE = (255, 255, 255)


@cache
def _types() -> dict[str, Any]:
    return {name.replace("/msg/", "/"): kind for name, kind in type_store().types.items()}


class Messages:
    """Builds messages under one header. Markers vanish after `lifetime` seconds, unless it is 0."""

    def __init__(self, stamp_ns: int, frame_id: str, lifetime: int = 0) -> None:
        self._types = _types()
        self._lifetime = self.new("builtin_interfaces/Duration", lifetime, 0)
        stamp = self.new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        self.header = self.new("std_msgs/Header", stamp, frame_id.lstrip("/"))  # tf2 has none

    def new(self, kind: str, /, *values: Any, **fields: Any) -> Any:
        """A message of a kind such as "std_msgs/String"."""
        return self._types[kind](*values, **fields)

    def image(self, pixels: Array) -> Any:
        """mono8, mono16, 32SC1 or rgb8."""
        encoding = _ENCODINGS[pixels.itemsize] if pixels.ndim == 2 else "rgb8"
        layout = *pixels.shape[:2], encoding, 0, pixels[0].nbytes
        return self.new("sensor_msgs/Image", self.header, *layout, pixels.ravel().view(np.uint8))

    def camera_info(self, camera: Camera, size: Size) -> Any:
        """Of the pinhole picture that was labelled."""
        return self.new(
            "sensor_msgs/CameraInfo",
            self.header,
            height=size[1],
            width=size[0],
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=np.pad(camera.matrix, ((0, 0), (0, 1))).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        )

    def cloud(self, scene: Scene, colours: Array) -> Any:
        """The scene's points as PCL's PointXYZRGBL, in their classes' `colours`."""
        packed = np.zeros(256, np.int32)
        packed[: len(colours)] = colours @ [1 << 16, 1 << 8, 1]
        maps = {"rgb": cv2.LUT(scene.labels, packed), "label": scene.labels}
        return self._cloud(point_records(scene.frame, _POINT, _MOST_POINTS, **maps), _FIELDS)

    def points(self, points: Array) -> Any:
        """(N, 3) points as a cloud of x, y and z."""
        return self._cloud(np.ascontiguousarray(points, "<f4"), _FIELDS[:3])

    def _cloud(self, cloud: Array, fields: list[tuple[str, int, int]]) -> Any:
        return self.new(
            "sensor_msgs/PointCloud2",
            self.header,
            height=1,
            width=len(cloud),
            fields=[self.new("sensor_msgs/PointField", *field, 1) for field in fields],
            is_bigendian=False,
            point_step=4 * len(fields),
            row_step=cloud.nbytes,
            data=cloud.ravel().view(np.uint8),
            is_dense=True,
        )

    def stamped_pose(self, pose: Array) -> Any:
        """Of a 4x4 matrix."""
        return self.new("geometry_msgs/PoseStamped", self.header, self._pose(pose))

    def transform(self, pose: Array, child: str) -> Any:
        """`child` must be a frame of our own, so that it gets no second parent."""
        transform = self.new(
            "geometry_msgs/Transform",
            self.new("geometry_msgs/Vector3", *pose[:3, 3].tolist()),
            self.new("geometry_msgs/Quaternion", *quaternion(pose)),
        )
        stamped = self.new("geometry_msgs/TransformStamped", self.header, child, transform)
        return self.new("tf2_msgs/TFMessage", [stamped])

    def occupancy_grid(self, grid: OccupancyGrid, frame_from_grid: Array) -> Any:
        """`frame_from_grid` is 4x4, into the header's frame."""
        corner = frame_from_grid @ rigid(np.eye(3), np.array([*grid.origin, 0]))
        size = grid.resolution, *grid.cells.shape[::-1]
        info = self.new("nav_msgs/MapMetaData", self.header.stamp, *size, self._pose(corner))
        return self.new("nav_msgs/OccupancyGrid", self.header, info, grid.cells.ravel())

    def detections(self, scene: Scene, tight: bool = False) -> Any:
        """The objects that have a box. A name, if there is one, comes before the class."""
        found = []
        for thing in scene.objects:
            if (box := box_of(thing, tight)) is None:
                continue
            pose = self._pose(camera_from_box(box))
            place = self.new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
            names = filter(None, (thing.name, scene.class_names[thing.label]))
            guesses = (self.new("vision_msgs/ObjectHypothesis", x, thing.confidence) for x in names)
            results = [self.new("vision_msgs/ObjectHypothesisWithPose", x, place) for x in guesses]
            size = self.new("geometry_msgs/Vector3", *box.size.tolist())
            bounds = self.new("vision_msgs/BoundingBox3D", pose, size)
            identity = "" if thing.id is None else str(thing.id)
            found.append(
                self.new("vision_msgs/Detection3D", self.header, results, bounds, identity)
            )
        return self.new("vision_msgs/Detection3DArray", self.header, found)

    def markers(self, scene: Scene, colours: Array, tight: bool = False) -> Any:
        """The floor and the named boxes, after a marker that clears the last frame's."""
        clear = self._marker("", 0, _CUBE, np.eye(4), np.ones(3), action=_DELETE_ALL)
        shapes = self._shapes(scene, colours, tight)
        return self.new("visualization_msgs/MarkerArray", [clear, *shapes])

    def _shapes(self, scene: Scene, colours: Array, tight: bool) -> Iterator[Any]:
        if (floor := camera_from_floor(scene.floor)) is not None:
            floor[:3, 3] += floor[:3, 0] * _FLOOR_PLATE[0] / 2
            yield self._marker("floor", 0, _CUBE, floor, _FLOOR_PLATE, alpha=0.25)
        for index, thing in enumerate(scene.objects):
            if (box := box_of(thing, tight)) is None:
                continue
            number = index if thing.id is None else thing.id
            pose, size = camera_from_box(box), np.maximum(box.size, 0.001)
            group, alpha = ("supports", 0.15) if thing.is_support else ("boxes", 0.4)
            yield self._marker(group, number, _CUBE, pose, size, colours[thing.label], alpha=alpha)
            up = np.array(thing.up)
            pose[:3, 3] += up * (np.abs(box.axes @ up) @ size / 2 + 0.05)
            name = thing.name or scene.class_names[thing.label]
            yield self._marker("names", number, _TEXT, pose, np.array([0, 0, 0.06]), text=name)

    def _pose(self, pose: Array) -> Any:
        return self.new(
            "geometry_msgs/Pose",
            self.new("geometry_msgs/Point", *pose[:3, 3].tolist()),
            self.new("geometry_msgs/Quaternion", *quaternion(pose)),
        )

    def _marker(
        self,
        group: str,
        number: int,
        shape: int,
        pose: Array,
        size: Array,
        colour: Array | tuple[int, ...] = _WHITE,
        *,
        alpha: float = 1.0,
        text: str = "",
        action: int = _ADD,
    ) -> Any:
        nothing = np.empty(0, np.uint8)
        return self.new(
            "visualization_msgs/Marker",
            self.header,
            ns=group,
            id=number,
            type=shape,
            action=action,
            pose=self._pose(pose),
            scale=self.new("geometry_msgs/Vector3", *size.tolist()),
            color=self.new("std_msgs/ColorRGBA", *np.divide(colour, 255).tolist(), alpha),
            lifetime=self._lifetime,
            frame_locked=False,
            points=[],
            colors=[],
            texture_resource="",
            texture=self.new("sensor_msgs/CompressedImage", self.header, "", nothing),
            uv_coordinates=[],
            text=text,
            mesh_resource="",
            mesh_file=self.new("visualization_msgs/MeshFile", "", nothing),
            mesh_use_embedded_materials=False,
        )
