"""From the newest frame to its messages, on two threads, so that obstacles wait for no network.

Obstacles need only the depth and the floor. The first thread takes the floor that the model last
found, moves it by TF, and publishes. The second runs the tracker on whichever frame is newest when
it is free, and publishes that frame's obstacles too where TF could not move the floor.
"""

import threading
import time
from dataclasses import replace

from depthsight.errors import InputError
from depthsight.io.writers.record import FrameRecord, describe
from depthsight.mapping.tracking.tracker import Tracker
from depthsight.model.model import Model, describe_contradiction
from depthsight.naming.voting import NameVotes
from depthsight.node.health import Health, Level
from depthsight.node.intake import Intake, Shot
from depthsight.node.newest import Newest
from depthsight.node.outlet import TF, Outlet
from depthsight.node.settings import Parameters
from depthsight.node.whereabouts import Whereabouts, is_grounded
from depthsight.objects.within import choose_objects
from depthsight.ros.messages import Messages
from depthsight.ros.obstacles import Clearing, known_parts
from depthsight.ros.outputs import OBSTACLE_TOPICS, SCENE_TOPICS, Outputs
from depthsight.ros.poses import camera_from_floor
from depthsight.scene import Floor, Scene
from depthsight.viz.palette import palette

_HURRY, _PATIENCE = 0.02, 0.5  # seconds that each thread waits for TF
_OLDEST_FLOOR_NS = 3 * 10**9  # odometry's height and tilt drift
_MARKER_LIFETIME = 2  # seconds, so that a stopped camera leaves none in RViz


class Perception:
    """Call `find_obstacles` from one thread and `segment` from another.

    Attributes:
        shots: for `segment`.
        floor_frame: the child of the camera's frame that shows the floor.
    """

    def __init__(
        self,
        parameters: Parameters,
        model: Model,
        names: NameVotes | None,
        intake: Intake,
        whereabouts: Whereabouts,
        outlet: Outlet,
        health: Health,
        floor_frame: str,
    ) -> None:
        self._parameters, self._tracker, self._names = parameters, Tracker(model), names
        self._intake, self._where, self._outlet, self._health = intake, whereabouts, outlet, health
        self._outputs = Outputs(palette(model.class_names), parameters.robot)
        self.floor_frame = floor_frame
        self.shots: Newest[Shot] = Newest()
        self._lock = threading.Lock()
        self._clearing = Clearing()
        self._marked = (0, -1)  # the epoch and the stamp of the last obstacles
        self._floored: tuple[int, Scene] | None = None  # the model's last scene, and its epoch
        self._tracked_epoch = 0
        self._is_carrying = False

    def is_in_demand(self) -> bool:
        """Whether a subscriber waits for every frame that the model can do."""
        wanted = self._outlet.wanted()
        needs_floors = not self._is_carrying and not wanted.isdisjoint(OBSTACLE_TOPICS)
        return needs_floors or not wanted.isdisjoint(SCENE_TOPICS)

    def find_obstacles(self, shot: Shot) -> None:
        """Publish the obstacles if the floor is known without the model, and pass the shot on."""
        if not self._outlet.wanted().isdisjoint(OBSTACLE_TOPICS) and self._is_current(shot):
            scene = self._with_carried_floor(shot)
            self._is_carrying = scene is not None
            if scene is not None:
                self._publish_obstacles(shot, scene)
        self.shots.put(shot)

    def segment(self, shot: Shot) -> Scene | None:
        """Publish all that is wanted, and return the scene with its pose in the map's world."""
        where = self._where
        may_map = self._parameters.mapping and where.world is not None
        is_wanted = not self._outlet.wanted().isdisjoint({*OBSTACLE_TOPICS, *SCENE_TOPICS})
        if not (may_map or is_wanted) or not self._is_current(shot):
            return None
        if (frame := self._intake.read(shot)) is None:
            return None
        where.follow(self._intake.frame_id or "")
        frame = where.placed(frame, where.local, _PATIENCE)
        if shot.epoch != self._tracked_epoch:
            self._tracked_epoch = shot.epoch
            self._tracker.reset()
        try:
            height, up = where.camera_height(frame), self._parameters.mount.up
            scene = self._tracker.segment(frame, camera_height=height, up=up)
        except InputError as error:
            self._floored = None
            self._health.report("obstacles", Level.ERROR, str(error))
            return None
        floored = replace(scene, floor=where.floor_of(scene))
        self._floored = shot.epoch, floored
        self._report(scene, floored.floor)
        self._publish_obstacles(shot, floored)
        scene = self._finished(scene)
        self._publish_scene(shot, scene)
        return scene if shot.epoch == self._intake.epoch else None

    def _is_current(self, shot: Shot) -> bool:
        is_recent = time.monotonic() - shot.arrived < self._parameters.timeout
        return is_recent and shot.epoch == self._intake.epoch

    def _with_carried_floor(self, shot: Shot) -> Scene | None:
        """Its labels are the earlier frame's. They only tell a glossy floor from a drop."""
        where, (epoch, earlier) = self._where, self._floored or (None, None)
        if earlier is None or epoch != shot.epoch:
            return None
        if shot.stamp_ns - (earlier.frame.stamp_ns or 0) > _OLDEST_FLOOR_NS:
            return None
        if (frame := self._intake.read(shot)) is None or frame.size != earlier.frame.size:
            return None
        frame = where.placed(frame, where.local, 0 if is_grounded(earlier.frame) else _HURRY)
        floor = where.carried(earlier, frame)
        return None if floor is None else replace(earlier, frame=frame, floor=floor)

    def _publish_obstacles(self, shot: Shot, scene: Scene) -> None:
        if (shot.epoch, shot.stamp_ns) <= self._marked or scene.floor.source is None:
            return
        with self._lock:
            if (shot.epoch, shot.stamp_ns) <= self._marked:
                return
            if shot.epoch != self._marked[0]:
                self._clearing = Clearing()
            self._marked = shot.epoch, shot.stamp_ns
            build, wanted = (
                Messages(shot.stamp_ns, scene.frame.frame_id or ""),
                self._outlet.wanted(),
            )
            pose = self._where.roughly(scene.frame)
            for topic, message in self._outputs.of_obstacles(
                build, scene, wanted, self._clearing, pose
            ):
                self._publish(shot, topic, message)

    def _finished(self, scene: Scene) -> Scene:
        """Without the robot's body, with names, and in the map's world."""
        if body := known_parts(self._outputs.robot.body, scene):
            scene = choose_objects(scene, None, body)
        if self._names is not None:
            scene = self._names.name_scene(scene)
        if (world := self._where.world) != scene.frame.world:
            frame = self._where.placed(scene.frame, world, _PATIENCE)
            scene = replace(scene.with_objects(scene.objects), frame=frame)
        return scene

    def _publish_scene(self, shot: Shot, scene: Scene) -> None:
        def record() -> FrameRecord:
            return describe(scene, named=self._names is not None, tracked=True)

        camera, wanted = scene.frame.frame_id or "", self._outlet.wanted()
        build = Messages(shot.stamp_ns, camera, _MARKER_LIFETIME)
        parent = self._where.tree.connected(self.floor_frame)[1:2]
        floor = camera_from_floor(scene.floor)
        if floor is not None and camera and parent in ([], [camera]):
            self._publish(shot, TF, build.transform(floor, self.floor_frame))
        for topic, message in self._outputs.of_scene(build, scene, wanted, record):
            self._publish(shot, topic, message)

    def _publish(self, shot: Shot, topic: str, message: object) -> None:
        if shot.epoch == self._intake.epoch:
            self._outlet.publish(topic, message)
            if topic == "obstacles":
                self._health.count("obstacles", "clouds")

    def _report(self, scene: Scene, floor: Floor) -> None:
        self._health.count("obstacles", "frames of the model")
        level, said = Level.WARN, ""
        if scene.frame.depth is None or not scene.frame.depth.any():
            said = "Every depth pixel is a hole: nothing is marked or cleared."
        elif floor.source is None:
            level = Level.ERROR
            said = (
                "No floor has been seen, so there are none. Join the camera to base_footprint in "
                "TF, or give camera_height and up."
            )
        elif floor.contradiction is not None:
            said = describe_contradiction(floor)
        elif scene.floor.source is None and self._where.camera_height(scene.frame) is None:
            said = "No floor has been seen; the level of base_link stands in for it."
        else:
            level, said = Level.OK, "The floor is known."
        self._health.report("obstacles", level, said)
