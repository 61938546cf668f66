import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import painted
import pytest
import yaml
from PIL import Image
from rooms import render

from depthsight.geometry.points import rays
from depthsight.viz.palette import palette


def test_the_record_holds_the_rooms_true_values(segment, pair):
    run, room = segment(*pair, "--json"), painted.room()
    [record] = run.records
    assert (run.status, run.stderr, record["frame"], record["notes"]) == (0, "", "0000", [])
    assert record["depth"]["median_m"] == pytest.approx(np.median(room.frame.depth), abs=0.002)
    assert record["depth"]["valid_fraction"] == 1
    assert record["floor"]["seen"]
    assert record["floor"]["camera_height_m"] == pytest.approx(1.2, abs=0.01)
    assert record["floor"]["up"] == pytest.approx(room.up, abs=0.01)
    shares = {name: np.mean(room.ids == i) for i, name in enumerate(painted.NAMES[1:])}
    assert record["classes"] == pytest.approx(shares, abs=1e-5)
    [box] = record["objects"]
    assert box["class"] == "box"
    assert box["position"] == pytest.approx(room.in_camera([0.1, 2.2, 0.25]), abs=0.12)


def test_the_files_hold_the_rooms_true_values(segment, pair):
    files, room = segment(*pair, "--json", "--ply").records[0]["files"], painted.room()
    with Image.open(files["labels"]) as image:
        assert image.mode == "P"
        assert np.array_equal(image, room.ids + 1)
        assert np.array_equal(image.convert("RGB"), palette(painted.NAMES)[room.ids + 1])
        assert json.loads(image.text["class_names"]) == list(painted.NAMES)
    assert np.load(files["height"]) == pytest.approx(room.height, abs=0.02)
    assert cv2.imread(files["overlay"]).shape == room.frame.rgb.shape

    header, body = Path(files["ply"]).read_bytes().split(b"end_header\n", 1)
    kinds = {"float": "<f4", "uchar": "u1", "ushort": "<u2"}
    rows = [line.split() for line in header.decode().splitlines() if line.startswith("property")]
    cloud = np.frombuffer(body, [(name, kinds[kind]) for _, kind, name in rows])
    assert f"element vertex {room.ids.size}\n".encode() in header
    assert np.array_equal(cloud["label"], room.ids.ravel() + 1)
    assert np.array_equal(cloud["blue"], room.frame.rgb[..., 2].ravel())
    heights = room.up @ [cloud["x"], cloud["y"], cloud["z"]] + 1.2
    assert heights == pytest.approx(room.height.ravel(), abs=0.002)


def test_holes_count_in_no_measurement(segment, pair):
    depth = painted.millimetres(painted.room().frame)
    depth[:30] = 0
    cv2.imwrite(str(pair[1]), depth)
    [record] = segment(*pair, "--json").records
    assert record["depth"]["valid_fraction"] == 0.75
    assert record["depth"]["median_m"] == pytest.approx(np.median(depth[30:]) / 1000, abs=0.002)
    assert np.array_equal(np.isnan(np.load(record["files"]["height"])), depth == 0)


@pytest.mark.parametrize(("arguments", "reason"), [(2, "No calibration"), (1, "No depth")])
def test_what_cannot_be_measured_is_null_with_a_reason(segment, pair, arguments, reason):
    segment(*pair, "--ply", "--grid")
    run = segment(*pair[:arguments], "--json", "--ply", "--grid")
    [record] = run.records
    assert run.status == 0
    assert reason in record["notes"][0] and reason in run.stderr
    assert record["floor"] == {"seen": False, "camera_height_m": None, "up": None, "source": None}
    assert all(x["size"] is x["position"] is x["elevation"] is None for x in record["objects"])
    assert set(record["files"]) == {"labels", "overlay", "summary", "instances", "objects"}
    assert len(list(Path("out").iterdir())) == 6  # nothing measured is left from the first run


def test_a_fixed_mount_gives_heights_where_no_floor_shows(segment, frames, pair):
    wall = render(camera_height=1.5, pitch=0, walls=(3, 1.5), size=painted.SIZE)
    painted.write_pair(frames, 0, wall)
    [record] = segment(*pair, "--json").records
    assert "floor is not seen" in record["notes"][0] and "height" not in record["files"]
    [record] = segment(*pair, "--json", "--camera-height", 1.5, "--up", "0,-2,0").records
    assert record["floor"] == {
        "seen": False,
        "camera_height_m": 1.5,
        "up": [0, -1, 0],
        "source": "mount",
    }
    assert np.load(record["files"]["height"]) == pytest.approx(wall.height, abs=0.003)


def test_the_grid_takes_the_robots_height(segment, frames, pair):
    shelf = replace(painted.BOX, size=(0.7, 0.4, 0.05), elevation=0.5)
    painted.write_pair(frames, 0, render([shelf], 1.2, 25, size=painted.SIZE, walls=(30, 50)))
    blocked = []
    for height in (0.3, 0.8):
        files = segment(*pair, "--json", "--grid", "--robot-height", height).records[0]["files"]
        image = Path("out", yaml.safe_load(Path(files["grid"]).read_text())["image"])
        assert image == Path(files["grid_image"])
        blocked.append(np.count_nonzero(cv2.imread(str(image), 0) == 0))
    assert blocked[0] == 0 and blocked[1] > 50


def test_the_grid_takes_a_step_height_a_resolution_and_a_reach(segment, pair):
    blocked = []
    for step in (0.1, 0.6):
        options = "--grid", "--step-height", step, "--resolution", 0.1, "--reach", 3
        files = segment(*pair, "--json", *options).records[0]["files"]
        shades = cv2.imread(files["grid_image"], 0)
        assert shades.shape == (60, 60)
        assert yaml.safe_load(Path(files["grid"]).read_text())["resolution"] == 0.1
        blocked.append(np.count_nonzero(shades[25:35, 45:56] == 0))  # around the box
    assert blocked[0] > 5 and blocked[1] == 0


def test_ray_lengths_give_the_heights_of_their_depth(segment, pair):
    room = painted.room()
    x, y = rays(room.frame.camera, painted.SIZE)
    lengths = room.frame.depth * np.sqrt(1 + x**2 + y**2)
    cv2.imwrite(str(pair[1]), np.rint(lengths * 1000).astype(np.uint16))
    [record] = segment(*pair, "--json", "--depth-kind", "ray").records
    assert np.load(record["files"]["height"]) == pytest.approx(room.height, abs=0.02)


def test_a_window_model_also_draws_the_papers_figure(segment, pair, monkeypatch):
    assert "figure" not in segment(*pair, "--json").records[0]["files"]
    predict, windows = painted.Painted.paint, np.array([[80.0, 60, 40]])
    monkeypatch.setattr(painted.Painted, "paint", lambda *a: replace(predict(*a), windows=windows))
    [record] = segment(*pair, "--json", "--overwrite").records
    assert cv2.imread(record["files"]["figure"]).shape[1] > painted.SIZE[0]


def test_text_output_names_the_floor_the_objects_and_the_files(segment, pair):
    text = segment(*pair).stdout
    assert "seen, 1.20 m under the camera" in text and "box, 0." in text
    assert str(Path("out/0000_labels.png")) in text


@pytest.mark.parametrize("overwrite", [(), ("--overwrite",)])
def test_an_input_is_never_replaced(segment, pair, overwrite):
    segment(*pair)
    depth = Path(shutil.copy(pair[1], "out/0000_labels.png"))
    run = segment(pair[0], depth, *overwrite)
    assert run.status == 2 and "is an input" in run.stderr
    assert depth.read_bytes() == pair[1].read_bytes()


@pytest.mark.parametrize("overwrite", [(), ("--overwrite",)])
def test_someone_elses_file_is_never_replaced(segment, pair, overwrite):
    mask = Path("0000_labels.png")
    mask.write_text("drawn by hand")
    run = segment(*pair, "--out", ".", *overwrite)
    assert run.status == 2 and "did not write it" in run.stderr
    assert list(Path().glob("0000*")) == [mask] and mask.read_text() == "drawn by hand"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("frames/rgb/0000.png gone.png", "gone.png: no such file"),
        ("frames/depth/0000.png frames/rgb/0000.png", "swapped"),
        ("frames/rgb/0000.png frames/rgb/0001.png frames/rgb/0002.png", "in a folder"),
        ("frames/rgb frames/depth/0000.png", "one picture among 2"),
        ("frames/rgb frames/depth", "give the folder that holds both"),
        ("frames/rgb/0000.png frames/depth/0000.png --depth-topic /d", "no topics"),
        ("frames --up 0,1", "up direction"),
        ("frames --up sky", "three numbers"),
        ("frames --camera-height 150", "metres"),
        ("frames --camera gone.yaml", "gone.yaml"),
        ("frames --depth-unit feet", "feet"),
        ("frames --classes 7", "ask for 3 or 2"),
        ("frames --model gone", "no such model"),
        ("frames --gallery gone", "no such gallery"),
        ("frames --robot-height 1", "add --grid"),
        ("frames --within 0,0,1,1", "x0,y0,z0,x1,y1,z1"),
        ("frames --within 0,0,1,1,1,1", "holds no space"),
        ("frames --within 0,0,0,1,1,nan", "holds no space"),
        ("frames --within base_link:0,0,0,1,1,1", "only a recording"),
        ("frames/rgb/0000.png frames/depth/0000.png --within map:0,0,0,1,1,1", "without map:"),
        ("frames --reach 3", "--reach only shapes"),
        ("frames --grid --robot-height 150", "--robot-height is 150"),
        ("frames --grid --step-height 2", "not above the step height"),
        ("frames --grid --resolution 0.0001", "cells wide"),
        ("frames --depth-kind disparity", "ray"),
        ("frames --out frames/intrinsics.txt", "give --out a folder"),
        ("frames --out frames/rgb", "holds the input pictures"),
        ("frames --mcap run.bag", "ends in .mcap"),
        ("frames --cluster=", "is empty"),
        ("model", "no frames"),
        ("realsense --camera 1,1,1,1", "its own calibration"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(segment, frames, arguments, words):
    before = set(Path().rglob("*")) | {Path("computed.log")}
    run = segment(*arguments.split(), "--json")
    assert (run.status, run.stdout, run.computed) == (2, "", [])
    assert words in run.stderr and run.stderr.count("\n") == 1
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("first", "remedy", "then"),
    [
        ("PAIR", "--camera FILE", "PAIR --camera frames/intrinsics.txt"),
        ("PAIR", "--camera fx,fy,cx,cy", "PAIR --camera 131.25,131.25,79.5,59.5"),
        ("frames/rgb frames/depth", "the folder that holds both", "frames"),
        ("frames --up sky", "0,-1,0", "frames --up 0,-0.9,-0.42"),
        ("frames --step-height 0.1", "add --grid", "frames --step-height 0.1 --grid"),
        ("frames --out frames/rgb", "another folder", "frames --out frames/results"),
        ("frames --mcap old.mcap", "--overwrite", "frames --mcap old.mcap --overwrite"),
        ("frames --mcap old.mcap", "another --mcap", "frames --mcap new.mcap"),
        ("frames --within map:0,0,0,1,1,1", "only a recording", "frames --within 0,0,0,1,1,1"),
        ("realsense", "./realsense", "./realsense"),
    ],
)
def test_a_remedy_that_a_message_names_works(segment, frames, pair, first, remedy, then):
    Path("old.mcap").touch()
    shutil.copytree(frames, "realsense")
    first, then = (x.replace("PAIR", f"{pair[0]} {pair[1]}").split() for x in (first, then))
    assert remedy in segment(*first).stderr
    for _ in range(2):  # its own results do not spoil it
        run = segment(*then, "--json")
        assert run.status == 0 and run.records[0]["floor"]["seen"]
        if "new.mcap" in then:
            Path("new.mcap").unlink()
