"""`segment` with poses, boxes in their frames, and a tracker."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import painted
import posed
import pytest
from posed import as_quaternions, lines
from recordings import PERIOD, START, recording
from rooms import Box, render

from depthsight.mapping.tracking.tracker import Tracker
from depthsight.model.model import Model
from depthsight.naming.siglip import Siglip
from depthsight.objects.measuring import measure_objects
from depthsight.scene import Change, SceneObject

COUNT = 6
POSES = posed.poses(COUNT)
QUICK = "--labels-only", "--json"


@pytest.fixture
def walk(model):
    folder = posed.write_walk(Path("walk"), COUNT)
    (folder / "poses.txt").write_text(lines(POSES))
    return folder


@pytest.fixture
def true_objects(monkeypatch):
    """A frame of the walk has the boxes that it shows as its objects."""
    plain = Model.scene

    def scene(self, frame, *arguments):
        made, things = plain(self, frame, *arguments), []
        ids = posed.shot(int(frame.name[-4:])).ids
        for mask in (ids == number + 2 for number in (1, 2)):
            rows, columns = np.nonzero(mask)
            x0, y0, x1, y1 = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            things.append(SceneObject(3, 1.0, (x0, y0, x1, y1), mask[y0:y1, x0:x1], ids.shape))
        instances = np.where((ids == 3) | (ids == 4), ids - 2, 0).astype(np.uint16)
        return made.with_objects(measure_objects(made, things, instances))

    monkeypatch.setattr(Model, "scene", scene)


def write_bag(poses=POSES):
    """The walk, by a robot whose `base_link` is 1 m behind its camera."""
    with recording(Path(), "mcap") as bag:
        bag.link("base_link", "eye_optical", (0, 0, 1), (0, 0, 0, 1))
        bag.info(
            "/camera/color/camera_info", posed.shot(0).frame.camera, painted.SIZE, "eye_optical"
        )
        for number, frame in enumerate(posed.walk(COUNT)):
            stamp, pose = START + number * PERIOD, poses[number]
            xyzw = as_quaternions(pose[None])[0, 3:]
            bag.link("odom", "base_link", pose[:3, 3] - pose[:3, 2], xyzw, topic="/tf", stamp=stamp)
            bag.image("/camera/color/image_raw", frame.rgb, "rgb8", stamp, "eye_optical")
            topic, depth = "/camera/aligned_depth_to_color/image_raw", painted.millimetres(frame)
            bag.image(topic, depth, "16UC1", stamp, "eye_optical")
    return bag.path


def cloud(path, kind="<f4"):
    vertex = np.dtype([("xyz", kind, 3), ("rest", "u1", 6)])
    return np.frombuffer(Path(path).read_bytes().split(b"end_header\n")[1], vertex)["xyz"]


def test_the_json_and_the_cloud_are_also_in_the_world(segment, walk, true_objects):
    records = segment(walk, *QUICK, "--ply", "--tight-boxes", "--max-frames", 2).records
    for record, pose in zip(records, POSES, strict=False):
        world, thing, box = record["world"], record["objects"][1], posed.BOXES[2]
        assert world["frame"] == "world" and np.array(world["pose"]) == pytest.approx(
            pose, abs=1e-5
        )
        assert [*world["up"], world["floor_level"]] == pytest.approx([0, 0, 1, 0], abs=0.02)
        for centre in thing["world"]["position"], thing["world"]["tight_box"]["centre"]:
            assert centre == pytest.approx([*box.centre, box.size[2] / 2], abs=0.08)
        assert thing["world"]["axes"][2] == pytest.approx([0, 0, 1], abs=0.02)
        own, placed = cloud(record["files"]["ply"]), cloud(record["files"]["world_ply"])
        assert own[:, 2].min() > 0.5 and np.median(np.abs(placed[:, 2])) < 0.3
        assert np.abs(own @ pose[:3, :3].T + pose[:3, 3] - placed).max() < 1e-4


def test_a_far_world_keeps_its_millimetres(segment, walk):
    far = POSES.copy()
    far[:, 0, 3] += 4e6
    (walk / "poses.txt").write_text(lines(far))
    files = segment(walk, *QUICK, "--ply", "--max-frames", 1).records[0]["files"]
    assert b"property double x" in Path(files["world_ply"]).read_bytes()
    expected = cloud(files["ply"]) @ far[0, :3, :3].T + far[0, :3, 3]
    assert np.abs(cloud(files["world_ply"], "<f8") - expected).max() < 1e-4


def test_a_lost_pose_is_counted_and_only_a_changed_pose_is_computed_again(segment, walk):
    segment(walk, *QUICK)
    (walk / "poses.txt").write_text(lines([*POSES[:4], np.full(16, -np.inf), POSES[5]]))
    run = segment(walk, *QUICK)
    assert (run.status, run.computed) == (0, ["0004"])
    assert run.records[4]["world"]["pose"] is None
    assert "note (1 of 6 frames): The pose is lost" in run.stderr


def test_wrong_poses_stop_only_what_asks_for_them(segment, walk):
    (walk / "poses.txt").write_text(lines(np.linalg.inv(POSES)))
    run = segment(walk, *QUICK)
    assert run.status == 0 and [record["world"] for record in run.records] == [None] * COUNT
    assert "note (6 of 6 frames)" in run.stderr and "inverted" in run.stderr
    for option in "--track", f"--poses={walk}/poses.txt", "--ignore=world:0,0,0,1,1,1":
        run = segment(walk, *QUICK, option)
        assert (run.status, run.computed) == (2, []) and "inverted" in run.stderr
    assert segment(walk, *QUICK, "--track", "--poses", "none").status == 0


def test_a_recording_takes_poses_from_its_transforms_or_from_a_file(segment, model):
    bag, times = write_bag(), (START + np.arange(COUNT) * PERIOD) / 1e9
    Path("slam.txt").write_text(lines(np.c_[times, as_quaternions(POSES)]))
    for options, name in (["--world", "/odom"], "odom"), (["--poses", "slam.txt"], "world"):
        worlds = [record["world"] for record in segment(bag, *QUICK, *options).records]
        assert np.array([x["pose"] for x in worlds]) == pytest.approx(POSES, abs=1e-4)
        assert worlds[0]["frame"] == name
    for shift in 100, -times[0]:
        Path("slam.txt").write_text(lines(np.c_[times + shift, as_quaternions(POSES)]))
        run = segment(bag, *QUICK, "--poses", "slam.txt")
        assert (run.status, run.computed) == (2, []) and "one clock" in run.stderr


def test_a_tracker_takes_a_recordings_usual_world(segment, model):
    options = write_bag(), *QUICK, "--track", "--max-frames", 1
    assert segment(*options).records[0]["world"]["frame"] == "odom"
    assert segment(*options, "--poses", "none").records[0]["world"] is None


def test_a_recordings_wrong_transforms_are_refused_before_any_frame(segment, model):
    run = segment(write_bag(POSES * (1, -1, -1, 1)), *QUICK, "--world", "odom")
    assert (run.status, run.computed) == (2, []) and "OpenGL" in run.stderr


def test_boxes_and_poses_may_each_have_their_frame(segment, model, true_objects):
    bag, options = write_bag(), (*QUICK, "--max-frames", 1)
    around = [f"{x - 0.3},{y - 0.3},0,{x + 0.3},{y + 0.3},2" for x, y in ((-0.7, 1.9), (0.2, 2.1))]
    [record] = segment(bag, *options, "--world", "base_link", f"--ignore=odom:{around[0]}").records
    [thing] = record["objects"]
    assert record["world"]["frame"] == "base_link"
    assert thing["world"]["position"] == pytest.approx(np.add(thing["position"], (0, 0, 1)))
    [record] = segment(bag, *options, "--within", f"odom:{around[1]}").records
    assert record["world"] is None and record["objects"][0]["box"] == thing["box"]
    both = [f"--ignore=odom:{box}" for box in around]
    assert segment(bag, *options, *both).records[0]["objects"] == []


@pytest.fixture
def shelf(model):
    """A standing camera, and one box that is large enough for the finder."""
    room = render([Box((0, 1.6), (0.5, 0.4, 0.4), yaw=20)], 1.2, 35, size=(320, 240))
    for number in range(4):
        painted.write_pair(Path("shelf"), number, room)
    np.savetxt("shelf/intrinsics.txt", room.frame.camera.matrix)
    return Path("shelf")


def test_a_tracked_run_is_kept_whole_or_computed_anew(segment, shelf):
    first = segment(shelf, *QUICK, "--track")
    ids = [[thing["id"] for thing in record["objects"]] for record in first.records]
    assert ids[0] and ids == [ids[0]] * 4 and first.computed == ["0000"]
    assert first.records[0]["changes"] == []
    again = segment(shelf, *QUICK, "--track")
    assert (again.computed, again.records) == ([], first.records)
    Path("out/0003_labels.png").unlink()
    again = segment(shelf, *QUICK, "--track")
    assert (again.computed, again.records) == (["0000"], first.records)
    for path in shelf.glob("*/0000.png"):
        path.unlink()
    assert segment(shelf, *QUICK, "--track").computed == ["0001"]
    plain = segment(shelf, *QUICK).records[0]
    assert plain["changes"] is None and plain["objects"][0]["id"] is None


def test_each_source_has_a_tracker_of_its_own(segment, shelf, walk):
    alone = segment(shelf, *QUICK, "--track", "--out", "alone").records
    after = segment(walk, shelf, *QUICK, "--track").records[COUNT:]
    assert [x["objects"] for x in after] == [x["objects"] for x in alone]
    run = segment(shelf, "--track", "--cluster", "tcp://127.0.0.1:1")
    assert run.status == 2 and "--track" in run.stderr


def test_what_is_put_and_taken_is_told(segment, shelf, monkeypatch):
    plain = Tracker.segment

    def with_a_change(self, frame, **mount):
        scene = plain(self, frame, **mount)
        changes = (Change("taken", replace(scene.objects[0], id=9)),)
        return replace(scene, changes=changes) if frame.name == "0002" else scene

    monkeypatch.setattr(Tracker, "segment", with_a_change)
    changes = [record["changes"] for record in segment(shelf, *QUICK, "--track").records]
    assert [[(x["kind"], x["object"]["id"]) for x in told] for told in changes][1:3] == [
        [],
        [("taken", 9)],
    ]
    [line] = [x for x in segment(shelf, "--track").stdout.splitlines() if "taken" in x]
    assert line.startswith("0002: taken: ") and line.endswith("(id 9)")
    assert "taken" not in segment(shelf, "--track", "--ignore=-9,-9,0,9,9,9").stdout


def test_a_resumed_run_writes_the_same_data_set(segment, shelf):
    path, options = Path("out/coco/annotations/instances_default.json"), ("--coco", "--every", 2)
    assert segment(shelf, "--labels-only", *options).computed == ["0000", "0002"]
    first = path.read_bytes()
    assert len(json.loads(first)["images"]) == 2 and json.loads(first)["annotations"]
    path.unlink()
    assert segment(shelf, "--labels-only", *options).computed == []
    assert path.read_bytes() == first


@pytest.fixture
def looks(monkeypatch):
    """Every object looks like the word "crate". The list gets each one that is looked at."""
    looked, axes = [], np.eye(768, dtype=np.float32)

    def embed_crops(self, crops):
        looked.extend(crops)
        return axes[[0] * len(crops)]

    monkeypatch.setattr(Siglip, "embed_crops", embed_crops)
    monkeypatch.setattr(Siglip, "embed_texts", lambda _, x: axes[[int(t != "crate") for t in x]])
    return looked


def test_words_name_the_objects_and_a_tracked_one_is_looked_at_once(segment, shelf, looks):
    Path("names.txt").write_text("mug\ncrate\n")
    options = shelf, *QUICK, "--names", "names.txt"
    records = segment(*options).records
    count = records[0]["counts"]["crate"]
    assert count >= 1 and len(looks) == 4 * len(records[0]["objects"])
    assert segment(*options).computed == []
    looks.clear()
    tracked = segment(*options, "--track").records
    assert [x["counts"] for x in tracked] == [{"crate": count}] * 4
    assert len(looks) == len(tracked[0]["objects"])
    Path("names.txt").write_text("mug\n")
    [changed] = segment(*options, "--max-frames", 1).records
    assert (changed["counts"], changed["unknown_objects"]) == ({}, count)
    run = segment(shelf, "--names", "gone.txt")
    assert (run.status, run.computed) == (2, []) and "gone.txt" in run.stderr
