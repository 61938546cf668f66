"""ROS 2 messages for one frame's results. Their definitions are the same from Humble on."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.ros.poses import box_of, camera_from_box, camera_from_floor, quaternion
from depthsight.scene import Scene

FLOOR_FRAME = "depthsight_floor"

_POINT = np.dtype([("xyz", "<f4", 3), ("rgb", "<u4"), ("label", "<u4")])
_FLOAT32, _UINT32 = 7, 6
_FIELDS = [
    ("x", 0, _FLOAT32),
    ("y", 4, _FLOAT32),
    ("z", 8, _FLOAT32),
    ("rgb", 12, _FLOAT32),  # PCL's convention: 0x00RRGGBB in the place of a float
    ("label", 16, _UINT32),
]
_CUBE, _TEXT = 1, 9
_ADD, _DELETE_ALL = 0, 3
_FLOOR_PLATE = np.array([4.0, 4.0, 0.004])
_WHITE = (255, 255, 255)


class Messages:
    """Builds messages of the `types` of a rosbags type store, all under one header."""

    def __init__(self, types: Mapping[str, Any], stamp_ns: int, frame_id: str) -> None:
        self._types = types
        stamp = self.new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        self.header = self.new("std_msgs/Header", stamp, frame_id.lstrip("/"))  # tf2 has none

    def new(self, kind: str, /, *values: Any, **fields: Any) -> Any:
        """A message of a kind such as "std_msgs/String"."""
        return self._types[kind.replace("/", "/msg/")](*values, **fields)

    def image(self, pixels: Array) -> Any:
        """mono8, mono16 or rgb8."""
        encoding = f"mono{8 * pixels.itemsize}" if pixels.ndim == 2 else "rgb8"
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

    def cloud(self, points: Array, colours: Array) -> Any:
        """`ply.labelled_points` as PCL's PointXYZRGBL, in their classes' `colours`."""
        cloud = np.empty(len(points), _POINT)
        cloud["xyz"], cloud["label"] = points["xyz"], points["label"]
        cloud["rgb"] = (colours @ [1 << 16, 1 << 8, 1]).astype(np.uint32).take(points["label"])
        return self.new(
            "sensor_msgs/PointCloud2",
            self.header,
            height=1,
            width=len(cloud),
            fields=[self.new("sensor_msgs/PointField", *field, 1) for field in _FIELDS],
            is_bigendian=False,
            point_step=_POINT.itemsize,
            row_step=cloud.nbytes,
            data=cloud.view(np.uint8),
            is_dense=True,
        )

    def stamped_pose(self, pose: Array) -> Any:
        """Of a 4x4 matrix."""
        return self.new("geometry_msgs/PoseStamped", self.header, self._pose(pose))

    def transform(self, pose: Array, child: str) -> Any:
        """`child` hangs from the camera, so that it cannot clash with a robot's own tree."""
        transform = self.new(
            "geometry_msgs/Transform",
            self.new("geometry_msgs/Vector3", *pose[:3, 3]),
            self.new("geometry_msgs/Quaternion", *quaternion(pose)),
        )
        stamped = self.new("geometry_msgs/TransformStamped", self.header, child, transform)
        return self.new("tf2_msgs/TFMessage", [stamped])

    def markers(self, scene: Scene, colours: Array, tight: bool = False) -> Any:
        """The floor and the named boxes, after a marker that clears the last frame's."""
        clear = self._marker("", 0, _CUBE, np.eye(4), np.ones(3), action=_DELETE_ALL)
        shapes = self._shapes(scene, colours, tight)
        return self.new("visualization_msgs/MarkerArray", [clear, *shapes])

    def _shapes(self, scene: Scene, colours: Array, tight: bool) -> Iterator[Any]:
        if (floor := camera_from_floor(scene.floor)) is not None:
            floor[:3, 3] += floor[:3, 0] * _FLOOR_PLATE[0] / 2
            yield self._marker("floor", 0, _CUBE, floor, _FLOOR_PLATE, alpha=0.25)
        for number, thing in enumerate(scene.objects):
            if (box := box_of(thing, tight)) is None:
                continue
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
            self.new("geometry_msgs/Point", *pose[:3, 3]),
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
            scale=self.new("geometry_msgs/Vector3", *size),
            color=self.new("std_msgs/ColorRGBA", *np.divide(colour, 255), alpha),
            lifetime=self.new("builtin_interfaces/Duration", 0, 0),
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
