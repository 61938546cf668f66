"""The topics that a scene fills, for the MCAP and the live node alike."""

import json
import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import rays
from depthsight.io.writers.record import FrameRecord
from depthsight.ros.messages import Messages
from depthsight.ros.obstacles import Clearing, Obstacles, Robot, known_parts
from depthsight.ros.poses import camera_from_floor
from depthsight.scene import PEOPLE, Scene

CLOUD = "sensor_msgs/msg/PointCloud2"
OBSTACLE_TOPICS = {"obstacles": CLOUD, "clearing": CLOUD}
SCENE_TOPICS = {
    "people": CLOUD,
    "floor": "geometry_msgs/msg/PoseStamped",
    "labels": "sensor_msgs/msg/Image",
    "labels_color": "sensor_msgs/msg/Image",
    "camera_info": "sensor_msgs/msg/CameraInfo",
    "instances": "sensor_msgs/msg/Image",
    "ids": "sensor_msgs/msg/Image",
    "detections": "vision_msgs/msg/Detection3DArray",
    "markers": "visualization_msgs/msg/MarkerArray",
    "scene": "std_msgs/msg/String",
    "cloud": CLOUD,
}
OBJECT_TOPICS = frozenset({"instances", "ids", "detections", "markers", "scene"})

_PEOPLE_SAMPLES = 160 * 120


@dataclass(frozen=True, eq=False)
class Outputs:
    """Makes each topic's message, and only if it is wanted.

    Attributes:
        colours: of the classes.
        tight: draw the boxes that are turned freely.
    """

    colours: Array
    robot: Robot
    tight: bool = False

    def of_obstacles(
        self,
        build: Messages,
        scene: Scene,
        wanted: Container[str],
        clearing: Clearing,
        world_from_camera: Array | None,
    ) -> Iterator[tuple[str, Any]]:
        """Those of `OBSTACLE_TOPICS`; none without a floor."""
        is_wanted = any(topic in wanted for topic in OBSTACLE_TOPICS)
        if not is_wanted or (seen := Obstacles.of(scene, self.robot)) is None:
            return
        if "obstacles" in wanted:
            yield "obstacles", build.points(seen.marks)
        if "clearing" in wanted:
            yield "clearing", build.points(clearing.ray_ends(seen, world_from_camera))

    def of_scene(
        self,
        build: Messages,
        scene: Scene,
        wanted: Container[str],
        record: Callable[[], FrameRecord],
    ) -> Iterator[tuple[str, Any]]:
        """Those of `SCENE_TOPICS` that the scene can fill, in that order."""
        frame, labels = scene.frame, scene.labels
        has_points = frame.camera is not None and frame.depth is not None
        if "people" in wanted and has_points and (people := self._people(scene)) is not None:
            yield "people", build.points(people)
        if "floor" in wanted and (floor := camera_from_floor(scene.floor)) is not None:
            yield "floor", build.stamped_pose(floor)
        if "labels" in wanted:
            yield "labels", build.image(labels)
        if "labels_color" in wanted:
            yield "labels_color", build.image(self.colours.take(labels, 0))
        if "camera_info" in wanted and frame.camera is not None:
            yield "camera_info", build.camera_info(frame.camera, frame.size)
        if "instances" in wanted:
            yield "instances", build.image(scene.instances)
        if "ids" in wanted:
            ids = np.array([0, *(thing.id or 0 for thing in scene.objects)], np.int32)
            yield "ids", build.image(ids.take(scene.instances))
        if "detections" in wanted and has_points:
            yield "detections", build.detections(scene, self.tight)
        if "markers" in wanted:
            yield "markers", build.markers(scene, self.colours, self.tight)
        if "scene" in wanted:
            line = {**record(), "files": {}, "class_names": scene.class_names}
            yield "scene", build.new("std_msgs/String", json.dumps(line))
        if "cloud" in wanted and has_points:
            yield "cloud", build.cloud(scene, self.colours)

    def _people(self, scene: Scene) -> Array | None:
        """(N, 3) thinned points; None if the model knows no people, and so cannot say "nobody"."""
        frame = scene.frame
        assert frame.depth is not None and frame.camera is not None
        is_person = np.array([name.casefold() in PEOPLE for name in scene.class_names], np.uint8)
        if not is_person.any():
            return None
        step = max(1, round(math.sqrt(frame.depth.size / _PEOPLE_SAMPLES)))
        # A label's rim lies on the background.
        mask = cv2.erode(is_person.take(scene.labels[::step, ::step]), np.ones((3, 3), np.uint8))
        rows, columns = (step * x for x in np.nonzero(mask * frame.depth[::step, ::step]))
        (x, y), depth = rays(frame.camera, frame.size), frame.depth[rows, columns]
        points = np.column_stack([x.take(columns) * depth, y.take(rows) * depth, depth])
        for part in known_parts(self.robot.body, scene):
            points = points[~part.holds(points, frame)]
        return points
