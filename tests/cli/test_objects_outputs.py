"""What a run writes of its objects, which come from true masks here."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import painted
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from recordings import PERIOD, START, recording
from rooms import FIRST_BOX, Box, render
from scipy.spatial.transform import Rotation

from depthsight import Gallery, Model, SceneObject
from depthsight.objects.measuring import measure_objects

BOXES = [
    Box((-0.6, 2.0), (0.3, 0.3, 0.3)),
    Box((0.5, 2.2), (0.8, 0.5, 0.4)),
    Box((0.5, 2.2), (0.3, 0.2, 0.25), elevation=0.4, yaw=30),
]
SIZE = 320, 240
ROOM = render(BOXES, 1.2, 22, size=SIZE)
IDS = np.maximum(ROOM.ids + 1 - FIRST_BOX, 0).astype(np.uint16)


@pytest.fixture(autouse=True)
def true_objects(monkeypatch):
    """A crate on the floor, and a table with a carton on it."""
    make = Model.scene

    def scene(*arguments):
        made, things = make(*arguments), []
        for number in (1, 2, 3):
            x, y, width, height = cv2.boundingRect((number == IDS).view(np.uint8))
            mask = IDS[y : y + height, x : x + width] == number
            things.append(SceneObject(3, 1.0, (x, y, x + width, y + height), mask, IDS.shape))
        crate, table, carton = measure_objects(made, things, IDS)
        return made.with_objects([crate, replace(table, is_support=True), carton])

    monkeypatch.setattr(Model, "scene", scene)


@pytest.fixture
def shown(model):
    camera = ",".join(map(str, vars(ROOM.frame.camera).values()))
    return *painted.write_pair(Path("frames"), 0, ROOM), "--camera", camera


@pytest.fixture
def bag(model):
    """The room from a robot whose `base_link` is the room's own frame."""
    with recording(Path(), "mcap") as bag:
        turn = Rotation.from_matrix(ROOM.world_from_camera).as_quat()
        bag.link("base_link", "eye", (0, 0, 1.2), turn)
        bag.info("/camera/color/camera_info", ROOM.frame.camera, SIZE, "eye")
        for stamp in (START, START + PERIOD):
            bag.image("/camera/color/image_raw", ROOM.frame.rgb, "rgb8", stamp, "eye")
            depth = painted.millimetres(ROOM.frame)
            bag.image("/camera/aligned_depth_to_color/image_raw", depth, "16UC1", stamp, "eye")
    return bag.path


def ids_of(record):
    return cv2.imread(record["files"]["instances"], cv2.IMREAD_UNCHANGED)


def test_the_ids_are_the_same_in_the_picture_the_cloud_and_the_text(segment, shown):
    [record] = segment(*shown, "--json", "--ply").records
    assert ids_of(record).dtype == np.uint16 and np.array_equal(ids_of(record), IDS)
    header, body = Path(record["files"]["ply"]).read_bytes().split(b"end_header\n")
    assert header.endswith(b"property ushort instance\n")
    assert np.array_equal(np.frombuffer(body, "<u2").reshape(-1, 9)[:, -1], IDS.ravel())
    assert [thing["rests_on"] for thing in record["objects"]] == ["floor", "floor", 1]
    assert record["objects"][2]["height_above_support"] == pytest.approx(0.25, abs=0.02)
    text = segment(*shown).stdout
    assert "objects  2, and 1 that they stand on" in text
    assert any("#3 box, " in line and line.endswith(", on #2") for line in text.splitlines())


def test_a_folder_gets_the_objects_files_only_if_asked(segment, shown):
    arguments = "frames", *shown[2:], "--labels-only", "--json"
    assert set(segment(*arguments).records[0]["files"]) == {"labels"}
    [record] = segment(*arguments, "--objects").records
    assert set(record["files"]) == {"labels", "instances", "objects"}


def test_tight_boxes_are_fitted_only_if_asked(segment, shown):
    assert segment(*shown, "--json").records[0]["objects"][2]["tight_box"] is None
    box = segment(*shown, "--json", "--tight-boxes").records[0]["objects"][2]["tight_box"]
    assert box["size"] == pytest.approx([0.3, 0.25, 0.2], abs=0.03)
    assert box["centre"] == pytest.approx(ROOM.in_camera([0.5, 2.2, 0.525]), abs=0.03)
    assert abs(box["axes"][1] @ ROOM.up) > 0.99


def test_a_support_is_not_counted(segment, shown):
    Gallery("shelf", threads=1).enrol("carton", ROOM.frame, mask=IDS == 3)
    options = "--json", "--gallery", "shelf", "--threads", 1
    [record] = segment(*shown, *options).records
    assert sum(record["counts"].values()) + record["unknown_objects"] == 2
    [record] = segment(*shown, *options, "--within", "0,-9,0,9,9,9").records
    assert (record["counts"], record["unknown_objects"]) == ({"carton": 1}, 0)


def test_within_renumbers_the_objects_that_it_keeps(segment, shown):
    [record] = segment(*shown, "--json", "--within", "inf,-inf,0,0,inf,5").records
    assert [thing["rests_on"] for thing in record["objects"]] == ["floor", 0]
    assert np.array_equal(ids_of(record), np.maximum(IDS, 1) - 1)


def test_within_takes_a_frame_of_the_recording(segment, bag):
    run = segment(bag, "--json", "--objects", "--within", "base_link:-1,1,0.4,1,3,1")
    assert len(run.records) == 2
    for record in run.records:
        [carton] = record["objects"]
        assert carton["rests_on"] is None and np.array_equal(ids_of(record), IDS == 3)
    run = segment(bag, "--within", "gripper:-1,1,0.4,1,3,1")
    assert run.status == 2 and "base_link" in run.stderr


def test_within_refuses_a_frame_that_cannot_place_its_objects(segment, shown):
    run = segment(*shown[:2], "--json", "--within", "0,0,0,1,1,1")
    assert (run.status, run.stdout) == (2, "") and "--camera" in run.stderr


def test_a_resumed_recording_has_the_same_ids_and_tight_boxes(segment, bag):
    options = "--objects", "--tight-boxes", "--mcap"
    segment(bag, *options, "fresh.mcap")
    assert segment(bag, *options, "resumed.mcap").computed == []
    assert Path("resumed.mcap").read_bytes() == Path("fresh.mcap").read_bytes()
    with Path("resumed.mcap").open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        last = {x.channel.topic: x.decoded_message for x in reader.iter_decoded_messages()}
    image = last["/depthsight/instances"]
    assert (image.encoding, image.step, bytes(image.data)) == ("mono16", 640, IDS.tobytes())
    markers = {(x.ns, x.id): x for x in last["/depthsight/markers"].markers}
    assert ("supports", 1) in markers and ("boxes", 1) not in markers
    box = json.loads(last["/depthsight/scene"].data)["objects"][2]["tight_box"]
    scale = markers["boxes", 2].scale
    assert [scale.x, scale.y, scale.z] == pytest.approx(box["size"], abs=1e-4)
