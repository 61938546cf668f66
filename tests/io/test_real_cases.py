"""The frames of real cameras in the `sensors` data, against the values that come with them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import depthsight as ds

CASES = range(30)
READABLE = 27
TABLES = ("graspnet", "realsense-exr", "bop-linemod")


@pytest.fixture(scope="module")
def cases(sensors):
    listed = json.loads((sensors / "expected.json").read_text())
    assert len(listed) == len(CASES)
    return listed


def read(sensors, case, calibrated=True):
    if "file" in case:
        return next(ds.read_frames(sensors / case["file"]))
    camera = sensors / case["calibration"] if case["calibration"] else case["intrinsics"]
    return ds.read_frame(
        sensors / case["rgb"], sensors / case["depth"], camera if calibrated else None
    )


def median_depth(frame):
    return np.median(frame.depth[frame.depth > 0])


@pytest.mark.parametrize("number", CASES)
def test_depth_and_intrinsics(number, cases, sensors):
    case = cases[number]
    if case["expect"] == "refuse":
        with pytest.raises(ds.InputError, match=r"Export the depth itself|512x512.*1280x720"):
            read(sensors, case)
        return
    frame = read(sensors, case)
    if case["name"] == "realsense-bag":  # its values are from before registration
        assert median_depth(frame) == pytest.approx(case["median_depth_m"], rel=0.15)
        assert frame.camera.fx == pytest.approx(613.204, abs=0.001)
        return
    assert median_depth(frame) == pytest.approx(case["median_depth_m"], abs=0.001)
    assert np.mean(frame.depth > 0) == pytest.approx(case["valid_fraction"], abs=0.001)
    camera = frame.camera and list(vars(frame.camera).values())
    assert camera == (case["intrinsics"] and pytest.approx(case["intrinsics"], abs=0.001))


@pytest.mark.parametrize("name", ["tum", "icl-nuim"])
def test_5000_units_without_their_calibration(name, cases, sensors):
    case = next(case for case in cases if case["name"] == name)
    with pytest.raises(ds.InputError, match="--depth-unit 5000"):
        read(sensors, case, calibrated=False)


@pytest.mark.parametrize(
    "folder",
    [
        "7scenes",
        "bop",
        "graspnet",
        "icl_nuim",
        "lingbot",
        "realsense_exr",
        "redwood",
        "rtabmap",
        "tabletop",
        "tum",
    ],
)
def test_a_folder_finds_its_pairs_and_its_calibration(folder, cases, sensors):
    inside = [x for x in cases if x.get("rgb", "").startswith(folder) and x["expect"] == "ok"]
    for case, frame in zip(inside, ds.read_frames(sensors / folder), strict=True):
        assert median_depth(frame) == pytest.approx(case["median_depth_m"], abs=0.001)
        assert frame.camera.fx == pytest.approx(case["intrinsics"][0], abs=0.001)


@pytest.fixture(scope="module", params=range(READABLE))
def real(request, cases, sensors):
    readable = [case for case in cases if case["expect"] == "ok"]
    assert len(readable) == READABLE
    return readable[request.param], read(sensors, readable[request.param])


def test_the_floor(real, fast):
    case, frame = real
    floor = fast.segment(frame).floor
    if case["camera_height_m"] is not None:
        assert floor.seen or case.get("floor_fraction", 1) < 0.05, case["name"]
        height = pytest.approx(case["camera_height_m"], abs=0.08)
        assert not floor.seen or floor.camera_height == height, case["name"]
    elif case["name"] in TABLES and floor.seen:
        assert np.nanmedian(fast.segment(frame).height) > 0.3, case["name"]
    elif frame.camera is None:
        assert floor.camera_height is None


def test_millimetres_pass_and_5000_units_do_not(real, fast):
    frame = replace(real[1], camera=None, unit_assumed=True)
    assert fast.segment(frame).labels.shape == frame.depth.shape
    with pytest.raises(ds.InputError, match="--depth-unit"):
        fast.segment(replace(frame, depth=5 * frame.depth))


def test_the_manuals_cameras_for_7_scenes_bring_depth_edges_nearer_the_colours(sensors, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/cameras.md").read_text("utf-8")
    both = tmp_path / "7scenes.yaml"
    both.write_text(re.search(r"(?s)7-Scenes is not aligned.*?```yaml\n(.*?)```", manual)[1])

    def gap(frame):
        """The median distance from a jump in depth to an edge in colour, in pixels."""
        far = cv2.distanceTransform(255 - cv2.Canny(frame.rgb, 100, 200), cv2.DIST_L2, 3)
        left, right = frame.depth[:, :-2], frame.depth[:, 2:]
        return np.median(far[:, 1:-1][(np.abs(left - right) > 0.1) & (left * right > 0)])

    plain, registered = (
        np.mean([gap(frame) for frame in ds.read_frames(sensors / "7scenes", camera)])
        for camera in (None, both)
    )
    assert registered < 0.75 * plain
