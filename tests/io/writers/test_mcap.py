"""Written by rosbags, and read back by Foxglove's mcap library."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import painted
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from recordings import PERIOD, START
from scipy.spatial.transform import Rotation

from depthsight.geometry.region import Region
from depthsight.geometry.registration import rigid
from depthsight.io.writers.mcap import open_mcap
from depthsight.io.writers.record import describe
from depthsight.viz.palette import palette


def read(path):
    topics = defaultdict(list)
    with Path(path).open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        for _, channel, message, decoded in reader.iter_decoded_messages():
            topics[channel.topic.removeprefix("/depthsight/")].append((message.log_time, decoded))
    return topics


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def axes(pose):
    return Rotation.from_quat([*xyz(pose.orientation), pose.orientation.w]).as_matrix().T


@pytest.fixture
def bag(model):
    return painted.write_bag(Path(), 3)


def test_results_carry_the_inputs_stamps_and_frame(segment, bag):
    assert segment(bag, "--mcap", "result.mcap").status == 0
    topics, stamps = read("result.mcap"), [START + n * PERIOD for n in range(3)]
    assert set(topics) == {
        *("labels", "labels_color", "camera_info", "cloud", "floor", "/tf", "markers", "scene"),
        *("obstacles", "clearing", "detections"),
    }
    assert all([time for time, _ in messages] == stamps for messages in topics.values())
    for topic in ("labels", "labels_color", "camera_info", "cloud", "floor", "obstacles"):
        for time, message in topics[topic]:
            stamp = message.header.stamp
            assert (stamp.sec * 10**9 + stamp.nanosec, message.header.frame_id) == (time, "eye")


def test_the_messages_hold_the_rooms_true_values(segment, bag):
    segment(bag, "--mcap", "result.mcap")
    last, room = {topic: x[-1][1] for topic, x in read("result.mcap").items()}, painted.room(2)
    labels = last["labels"]
    assert (labels.encoding, labels.width, labels.height, labels.step) == ("mono8", 160, 120, 160)
    assert bytes(labels.data) == (room.ids + 1).astype(np.uint8).tobytes()
    assert last["camera_info"].k == pytest.approx(room.frame.camera.matrix.ravel())
    assert json.loads(last["scene"].data)["class_names"] == list(painted.NAMES)

    cloud, kinds = last["cloud"], {6: "<u4", 7: "<f4"}
    field = {
        f.name: np.ndarray(cloud.width, kinds[f.datatype], cloud.data, f.offset, cloud.point_step)
        for f in cloud.fields
    }
    assert np.array_equal(field["label"], room.ids.ravel() + 1)
    blue_green_red = field["rgb"].copy().view("u1").reshape(-1, 4)
    assert np.array_equal(blue_green_red[:, 2::-1], palette(painted.NAMES)[field["label"]])
    floor = last["floor"].pose
    points = np.stack([field[axis] for axis in "xyz"], 1) - xyz(floor.position)
    assert points @ axes(floor)[2] == pytest.approx(room.height.ravel(), abs=0.02)
    assert axes(floor)[0] == pytest.approx(room.world_from_camera[1], abs=0.01)
    [link] = last["/tf"].transforms
    assert (link.header.frame_id, link.child_frame_id) == ("eye", "depthsight_floor")
    assert xyz(link.transform.translation) == pytest.approx(room.in_camera([0, 0, 0]), abs=0.01)

    [thing] = json.loads(last["scene"].data)["objects"]
    markers = {marker.ns: marker for marker in last["markers"].markers}
    length = np.array([np.cos(np.radians(25)), np.sin(np.radians(25)), 0]) @ room.world_from_camera
    assert abs(axes(markers["boxes"].pose)[0] @ length) > 0.9
    assert xyz(markers["boxes"].scale) == pytest.approx(thing["size"], abs=5e-5)  # JSON rounds
    assert markers["names"].text == "box"


def test_a_resumed_run_writes_the_whole_recording(segment, bag):
    segment(bag, "--max-frames", 2)
    assert len(segment(bag, "--mcap", "resumed/a.mcap").computed) == 1
    segment(bag, "--mcap", "fresh/a.mcap", "--overwrite")
    assert Path("resumed/a.mcap").read_bytes() == Path("fresh/a.mcap").read_bytes()
    assert [path.name for path in Path("fresh").iterdir()] == ["a.mcap"]


def test_colour_alone_gives_labels_and_no_geometry(segment, frames):
    segment(frames / "rgb", "--mcap", "result.mcap")
    assert set(read("result.mcap")) == {"labels", "labels_color", "markers", "scene"}


def test_no_recording_is_replaced_unasked_and_no_input_ever(segment, bag, frames):
    before = bag.read_bytes()
    assert "exists" in segment(frames, "--mcap", bag).stderr
    for source in (bag, bag.parent):
        assert "is an input" in segment(source, "--mcap", bag, "--overwrite").stderr
    assert segment("model", "--mcap", bag, "--overwrite").status == 2  # finds no frames
    assert bag.read_bytes() == before


def test_a_full_disk_is_named_and_leaves_the_old_recording(segment, bag, full_disk):
    Path("a.mcap").write_text("old")
    with full_disk(100_000):
        run = segment(bag, "--labels-only", "--mcap", "a.mcap", "--overwrite")
    assert run.status == 2 and "error: a.mcap: " in run.stderr
    assert Path("a.mcap").read_text() == "old" and not list(Path().glob(".partial*"))


def test_a_frame_id_of_ros_1_loses_its_slash(model):
    scene = painted.load(model).segment(replace(painted.room().frame, frame_id="/eye"))
    with open_mcap(Path("a.mcap"), palette(painted.NAMES)) as write:
        write(scene, describe(scene))
    assert read("a.mcap")["/tf"][0][1].transforms[0].header.frame_id == "eye"


def written(*scenes, **options):
    with open_mcap(Path("a.mcap"), palette(scenes[0].class_names), **options) as write:
        for scene in scenes:
            write(scene, describe(scene))
    return {topic: [x for _, x in messages] for topic, messages in read("a.mcap").items()}


def points_of(cloud):
    return np.frombuffer(bytes(cloud.data), "<f4").reshape(cloud.width, -1)[:, :3]


@pytest.mark.parametrize(
    ("frame_id", "child"), [("eye", "depthsight_camera"), (None, "camera_optical_frame")]
)
def test_poses_put_all_in_the_world_and_give_no_frame_a_second_parent(model, frame_id, child):
    room = painted.room()
    pose = rigid(room.world_from_camera, np.array([5, 7, room.camera_height]))
    frames = [replace(room.frame, frame_id=frame_id, world="odom", pose=x) for x in (pose, None)]
    topics = written(*map(painted.load(model).segment, frames))
    links = [link for message in topics["/tf"] for link in message.transforms]
    names = [(link.header.frame_id, link.child_frame_id) for link in links]
    assert names == [("odom", child), *[(child, "depthsight_floor")] * 2]
    assert {cloud.header.frame_id for cloud in topics["cloud"]} == {child}
    turn = Rotation.from_quat([*xyz(links[0].transform.rotation), links[0].transform.rotation.w])
    centre = turn.apply(xyz(topics["detections"][0].detections[0].bbox.center.position))
    assert centre + xyz(links[0].transform.translation) == pytest.approx((5.1, 9.2, 0.25), abs=0.1)


def test_ids_names_and_people_have_their_topics(model):
    scene = painted.load(model).segment(painted.room().frame)
    scene = scene.with_objects([replace(scene.objects[0], id=70_000, name="Ada")])
    scene = replace(scene, class_names=("void", "floor", "wall", "Person"))
    last = {topic: x[-1] for topic, x in written(scene, instances=True).items()}
    ids = np.frombuffer(bytes(last["ids"].data), "<i4").reshape(120, 160)
    assert last["ids"].encoding == "32SC1" and np.array_equal(ids, scene.objects[0].mask * 70_000)
    [found] = last["detections"].detections
    assert found.id == "70000" == str(last["markers"].markers[-1].id)
    assert [x.hypothesis.class_id for x in found.results] == ["Ada", "Person"]
    people = points_of(last["people"]) - painted.room().in_camera([0.1, 2.2, 0.25])
    assert len(people) > 500 and np.linalg.norm(people, axis=1).max() < 0.5


def test_the_robots_body_is_no_obstacle(model):
    scene, box = painted.load(model).segment(painted.room().frame), Region((-1, -1, 1, 1, 1, 3))
    marks = [points_of(written(scene, ignore=x)["obstacles"][0]) for x in ([], [box])]
    assert [box.holds(x, scene.frame).any() for x in marks] == [True, False]
