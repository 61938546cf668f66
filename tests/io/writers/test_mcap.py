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
    assert len(topics) == 8
    assert all([time for time, _ in messages] == stamps for messages in topics.values())
    for topic in ("labels", "labels_color", "camera_info", "cloud", "floor"):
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
