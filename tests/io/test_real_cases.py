"""The frames of real cameras in the `sensors` data, against the values that come with them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import depthsight as ds
from depthsight.io.seven_scenes import edge_gap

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


def as_stored(folder, frame):
    colour = folder / f"{frame.name}.jpg"
    return ds.read_frame(colour, str(colour).replace("color.jpg", "depth.png"), frame.camera)


def test_the_colour_of_raw_7_scenes_is_moved_onto_its_depth(sensors):
    gaps = []
    for frame in ds.read_frames(sensors / "7scenes"):
        stored = as_stored(sensors / "7scenes", frame)
        assert np.array_equal(frame.depth, stored.depth) and frame.pose is not None
        gaps.append([edge_gap(x.rgb, x.depth) for x in (stored, frame)])
    plain, registered = np.mean(gaps, axis=0)
    assert registered < 0.75 * plain


def test_7_scenes_that_is_registered_already_is_left_alone(data):
    folder = data / "sequences/kitchen_30hz"
    frame = next(ds.read_frames(folder, poses="none"))
    assert np.array_equal(frame.rgb, as_stored(folder, frame).rgb)
