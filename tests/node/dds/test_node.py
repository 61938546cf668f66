"""The real model behind real rclpy. What comes back is read by ROS's own message classes."""

import json
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import yaml
from player import FRAME, LARGE_IMAGES, SIMULATION_START_NS
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.node.outlet import TOPICS

OK, WARN, ERROR = range(3)
OF_A_FRAME = [topic for topic in TOPICS if topic not in ("map", "/tf", "/diagnostics")]


def kind(name):
    package, folder, name = TOPICS.get(name, name).split("/")
    return getattr(import_module(f"{package}.{folder}"), name)


def stamp(message):
    header = message.markers[0].header if hasattr(message, "markers") else message.header
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def matrix(link):
    pose, turn = np.eye(4), link.transform.rotation
    pose[:3, :3] = Rotation.from_quat([*xyz(turn), turn.w]).as_matrix()
    pose[:3, 3] = xyz(link.transform.translation)
    return pose


def points(cloud):
    assert [(x.name, x.offset) for x in cloud.fields[:3]] == [("x", 0), ("y", 4), ("z", 8)]
    return np.frombuffer(cloud.data, "<f4").reshape(cloud.width, cloud.point_step // 4)[:, :3]


def latched():
    from rclpy.qos import DurabilityPolicy, QoSProfile

    return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def save_map(robot, node="/depthsight"):
    trigger = kind("std_srvs/srv/Trigger")
    client = robot.node.create_client(trigger, f"{node}/save_map")
    robot.until(client.service_is_ready)
    answer = client.call_async(trigger.Request())
    robot.until(answer.done)
    robot.node.destroy_client(client)
    return answer.result()


class TestWithNoArguments:
    """One node lives through all of these, and each leaves it with a running camera."""

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def running(cls, robot):
        robot.environment |= LARGE_IMAGES
        robot.process = robot.start_node()
        robot.says("camera", ERROR, "Waiting for a camera")
        refusal = save_map(robot)
        assert not refusal.success and "no map" in refusal.message
        robot.camera = robot.start_camera()
        robot.says("camera", OK, "depth from /camera/aligned_depth_to_color/image_raw")

    def test_every_topic_tells_of_the_same_frame(self, robot):
        moves = robot.listen("/tf", kind("/tf"), 1000)
        fixed = robot.first("/tf_static", kind("/tf"), latched())
        heard = {x: robot.listen(f"/depthsight/{x}", kind(x)) for x in OF_A_FRAME}

        def whole_frame():
            lines = {round(json.loads(x.data)["timestamp"], 3): x for x in heard["scene"]}
            stamped = {x: {stamp(y): y for y in heard[x]} for x in heard if x != "scene"}
            links = [(stamp(x), x) for y in moves for x in y.transforms]
            stamped["odom"] = {at: x for at, x in links if x.header.frame_id == "odom"}
            stamped["tf"] = {at: x for at, x in links if x.header.frame_id == FRAME}
            for at in set.intersection(*map(set, stamped.values())):
                if line := lines.get(round(at / 10**9, 3)):
                    return {"scene": json.loads(line.data)} | {x: stamped[x][at] for x in stamped}

        frame = robot.until(whole_frame)
        robot.ignore("/tf", *(f"/depthsight/{topic}" for topic in OF_A_FRAME))
        for topic in set(OF_A_FRAME) - {"scene", "markers"}:
            assert frame[topic].header.frame_id == FRAME
        assert frame["tf"].child_frame_id == "depthsight_floor"
        pose = matrix(frame["odom"]) @ matrix(fixed.transforms[0])
        assert (pose @ matrix(frame["tf"]))[2] == pytest.approx([0, 0, 1, 0], abs=0.1)

        labels, line = frame["labels"], frame["scene"]
        assert (labels.encoding, labels.width, labels.height) == ("mono8", 640, 480)
        commonest = line["class_names"][np.bincount(labels.data).argmax()]
        assert commonest == next(iter(line["classes"]))
        marks, ends, cloud = (
            points(frame[x]) @ pose[:3, :3].T + pose[:3, 3]
            for x in ("obstacles", "clearing", "cloud")
        )
        assert len(marks) > 100 and len(ends) > 50
        assert np.abs(np.r_[marks[:, 2], ends[:, 2]] - 0.2).max() < 0.15
        raised = cloud[(cloud[:, 2] > 0.15) & (cloud[:, 2] < 0.9)][::100]
        apart = np.linalg.norm(raised[:, None, :2] - marks[:, :2], axis=2).min(1)
        assert np.mean(apart < 0.1) > 0.95

        things = [thing for thing in line["objects"] if thing["position"]]
        found = frame["detections"].detections
        assert len(found) > 3 and [x.id for x in found] == [str(x["id"]) for x in things]
        assert [x.results[0].hypothesis.class_id for x in found] == [x["class"] for x in things]
        assert xyz(found[0].bbox.center.position) == pytest.approx(things[0]["position"], abs=1e-3)
        shown = set(np.frombuffer(frame["ids"].data, "<i4").tolist()) - {0}
        assert shown == {thing["id"] for thing in line["objects"]}
        assert {x.id for x in frame["markers"].markers if x.ns == "names"} == {
            x["id"] for x in things
        }

    def test_late_joiners_get_the_map_and_nobody_gets_a_slams_map(self, robot):
        first = robot.first("/depthsight/map", kind("map"), latched())
        cells = np.array(first.data)
        assert first.header.frame_id == "odom" and set(cells) == {-1, 0, 100}
        assert len(cells) == first.info.width * first.info.height
        robot.camera.send_signal(signal.SIGSTOP)
        robot.says("camera", ERROR, "stopped")
        robot.first("/depthsight/map", kind("map"), latched())
        robot.camera.send_signal(signal.SIGCONT)
        robot.ignore("/depthsight/map")
        assert robot.node.count_publishers("/map") == 0

    def test_each_save_is_a_map_of_its_own(self, robot):
        robot.says("map", OK, "Mapping")
        answers = [save_map(robot), save_map(robot)]
        assert all(x.success for x in answers) and answers[0].message != answers[1].message
        for folder in (Path(answer.message) for answer in answers):
            assert folder.parent == (robot.folder / "maps").resolve()
            assert ds.Map.open(folder).world == "odom" and (folder / "map.pgm").exists()

    def test_missing_transforms_are_told_and_obstacles_go_on(self, robot):
        robot.camera.send_signal(signal.SIGUSR1)
        robot.says("transforms", WARN, "missing")
        robot.first("/depthsight/obstacles", kind("obstacles"))
        robot.camera.send_signal(signal.SIGUSR1)
        robot.says("transforms", OK)

    def test_it_follows_a_clock_that_jumps_back(self, robot):
        heard = robot.listen("/depthsight/obstacles", kind("obstacles"))
        before = stamp(robot.until(lambda: heard)[-1])
        robot.camera.send_signal(signal.SIGUSR2)
        robot.says("clock", WARN, "jumped back")
        robot.until(lambda: sum(stamp(x) < before for x in heard) > 2)
        assert np.count_nonzero(np.diff([stamp(x) for x in heard]) <= 0) == 1
        robot.says("transforms", OK)

    def test_a_killed_camera_is_told_and_a_best_effort_one_takes_over(self, robot):
        from rclpy.qos import qos_profile_sensor_data

        heard = robot.listen("/depthsight/obstacles", kind("obstacles"), qos_profile_sensor_data)
        robot.until(lambda: heard)
        robot.camera.kill()
        robot.says("camera", ERROR, "stopped")
        killed = robot.node.get_clock().now().nanoseconds
        robot.camera = robot.start_camera("--best-effort")
        robot.says("camera", OK)
        robot.until(lambda: stamp(heard[-1]) > killed)
        assert (np.diff([stamp(x) for x in heard]) > 0).all()

    def test_ctrl_c_ends_it_cleanly(self, robot):
        robot.process.send_signal(signal.SIGINT)
        robot.until(lambda: robot.process.poll() is not None)
        assert robot.process.returncode == 0 and "Traceback" not in robot.log.read_text()


class TestInASimulatedFleet:
    def test_names_parameters_and_time_work_as_in_any_node(self, robot):
        values = {"robot_height": 1, "out": "rooms", "ignore": ["camera_link:0,-9,-9,1.5,9,9"]}
        (robot.folder / "a.yaml").write_text(yaml.dump({"/**": {"ros__parameters": values}}))
        rules = "__ns:=/ada", "__node:=eye", "/tf:=tf", "/tf_static:=tf_static", "~/obstacles:=near"
        process = robot.start_node(
            *("--ros-args", "--params-file", "a.yaml", "-p", "use_sim_time:=true"),
            *(part for rule in rules for part in ("-r", rule)),
        )
        image = kind("sensor_msgs/msg/Image")
        others = [
            robot.node.create_publisher(image, f"/bob/{x}/image", 1) for x in ("rgb", "depth")
        ]
        robot.says("camera", ERROR, "images under /ada/")  # while /clock stands at zero
        robot.start_camera("--namespace", "/ada", "--sim", "--compressed", "--best-effort")
        status = robot.says("camera", OK, "/ada/camera/color/image_raw/compressed")
        assert status.name == "ada/eye: camera"
        robot.says("transforms", OK)

        moves = robot.listen("/ada/tf", kind("/tf"))
        cloud = robot.first("/ada/near", kind("obstacles"))
        assert 0 < stamp(cloud) - SIMULATION_START_NS < 1000 * 10**9
        assert 0 < stamp(robot.until(lambda: robot.heard["/diagnostics"])[-1]) < 10**13
        assert cloud.width > 50 and points(cloud)[:, 2].min() > 1.3
        robot.until(lambda: any(x.transforms[0].child_frame_id == "ada/eye_floor" for x in moves))
        assert not any(publisher.get_subscription_count() for publisher in others)

        robot.says("map", OK, "Mapping")
        process.terminate()
        robot.until(lambda: process.poll() is not None)
        [folder] = (robot.folder / "rooms").iterdir()
        assert process.returncode == 0 and ds.Map.open(folder).frames


class TestWithRemappedImages:
    def test_it_waits_for_those(self, robot):
        robot.start_node("--ros-args", "-r", "color/image:=/a/rgb", "-p", "depth_topic:=a/depth")
        robot.says("camera", ERROR, "nothing publishes /a/rgb and /a/depth")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("-p robot_height:=tall", "robot_height is 'tall'; give a number"), ("-r", "does not start")],
)
def test_a_bad_argument_is_refused_in_words(rclpy, arguments, words):
    command = [sys.executable, "-m", "depthsight", "ros", "--ros-args", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr
