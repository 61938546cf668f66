"""camera_info, as drivers and simulators really fill it."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from recordings import ALIGNED, COLOUR, DEPTH, FORMATS, PERIOD, START, recording
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.io.read import list_frames

SIZE, CAMERA = (320, 240), ds.Camera(260, 260, 159.5, 119.5)
RECTIFIED = ds.Camera(250, 250, 164.5, 117.5)
BARREL, PINHOLE = (-0.2, 0.05, 0, 0, 0), (0,) * 5
SPOT = np.array([0.8, -0.5, 2.0])
TURN = Rotation.from_euler("y", 2, degrees=True).as_matrix()


def pictures(camera, distortion=PINHOLE, rotation=None, size=SIZE):
    """Colour and depth of a white spot at SPOT, before a black wall."""
    point = SPOT if rotation is None else rotation @ SPOT
    lens = camera.matrix, np.array(distortion, float)
    x, y = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), *lens)[0].ravel()
    u, v = np.meshgrid(*map(np.arange, size))
    spot = np.hypot(u - x, v - y) < 5
    mm = np.where(spot, round(point[2] * 1000), 4000).astype(np.uint16)
    return np.dstack([spot * np.uint8(255)] * 3), mm


def assert_the_spot_is_in_place(path, *arguments, **options):
    (frame,) = ds.read_frames(path, *arguments, **options)
    right = (frame.camera.matrix @ SPOT)[:2] / SPOT[2]
    near = (frame.depth > 0) & (frame.depth < 3)
    for spot in frame.rgb[..., 0] > 127, near:
        assert np.argwhere(spot).mean(0)[::-1] == pytest.approx(right, abs=0.7)
    assert np.median(frame.depth[near]) == pytest.approx(SPOT[2], abs=0.003)


@pytest.mark.parametrize(
    ("colour", "depth", "distorted"),
    [
        ("/d405/color/image_rect_raw", "/d405/aligned_depth_to_color/image_raw", (True, True)),
        ("/rectangle_bot/color/image_raw", "/rectangle_bot/depth/image_raw", (True, True)),
        ("/rect_bot/color/image", "/rect_bot/depth_registered/image", (True, True)),
        ("/cam/color/image_rect_color", "/cam/aligned_depth_to_color/image_raw", (False, True)),
        ("/cam/color/image_raw", "/cam/depth_registered/image_rect_raw", (True, False)),
        ("/zed/rgb/rect/image", "/zed/depth/depth_registered", (False, False)),
    ],
)
def test_a_picture_is_undistorted_unless_it_is_rectified(colour, depth, distorted, tmp_path):
    rgb, mm = (pictures(CAMERA, BARREL if x else PINHOLE)[n] for n, x in enumerate(distorted))
    with recording(tmp_path, "mcap") as bag:
        bag.info(f"{colour.rpartition('/')[0]}/camera_info", CAMERA, SIZE, distortion=BARREL)
        bag.image(colour, rgb, "rgb8")
        bag.image(depth, mm, "16UC1")
    assert_the_spot_is_in_place(bag.path)


@pytest.mark.parametrize("depth_frame", ["colour", "depth"])
@pytest.mark.parametrize(
    ("colour", "depth"),
    [("image_raw", "image_rect"), ("image_color", "image"), ("image_rect_color", "image_raw")],
)
def test_a_stereo_cameras_raw_and_rectified_pictures_line_up(colour, depth, depth_frame, tmp_path):
    raw, rectified = pictures(CAMERA, BARREL, TURN.T), pictures(RECTIFIED)
    with recording(tmp_path, "bag") as bag:
        for stream, frame_id in ("left", "colour"), ("depth", depth_frame):
            bag.info(f"/{stream}/camera_info", CAMERA, SIZE, frame_id, BARREL, RECTIFIED, TURN)
        bag.link("colour", "depth", (0, 0, 0))
        bag.image(f"/left/{colour}", (rectified if "rect" in colour else raw)[0], "rgb8")
        mm = (raw if "raw" in depth else rectified)[1]
        bag.image(f"/depth/{depth}", mm, "16UC1", frame_id=depth_frame)
    assert_the_spot_is_in_place(bag.path)


@pytest.mark.parametrize("depth", [ALIGNED, DEPTH])
@pytest.mark.parametrize(
    ("binning", "roi"),
    [
        ((2, 1), (0, 0, 0, 0)),
        ((1, 2), (0, 0, 320, 240)),
        ((0, 0), (200, 10, 120, 90)),
        ((2, 1), (200, 10, 120, 90)),
    ],
)
def test_binning_and_regions_of_interest(binning, roi, depth, tmp_path):
    x, y, width, height = roi if roi[2] else (0, 0, *SIZE)
    size = width // max(binning[0], 1), height // max(binning[1], 1)
    window = ds.Camera(CAMERA.fx, CAMERA.fy, CAMERA.cx - x, CAMERA.cy - y)
    rgb, mm = pictures(window.resized((width, height), size), size=size)
    with recording(tmp_path, "db3") as bag:
        bag.info("/camera/color/camera_info", CAMERA, SIZE, binning=binning, roi=roi)
        bag.image(COLOUR, rgb, "rgb8")
        bag.image(depth, mm, "16UC1")
    assert_the_spot_is_in_place(bag.path)


def record(tmp_path, *cameras, depth_frame="colour"):
    rgb, mm = pictures(CAMERA)
    with recording(tmp_path, "db3") as bag:
        for camera in cameras:
            bag.info("/camera/color/camera_info", camera, SIZE)
            bag.info("/camera/depth/camera_info", camera, SIZE, depth_frame)
        bag.link("colour", "depth", (0, 0, 0))
        bag.image(COLOUR, rgb, "rgb8")
        bag.image(DEPTH, mm, "16UC1", frame_id=depth_frame)
    return bag.path


@pytest.mark.parametrize("depth_frame", ["colour", "depth"])
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_camera_that_is_not_calibrated(value, depth_frame, tmp_path):
    blank = SimpleNamespace(matrix=np.full((3, 3), value))
    path = record(tmp_path / "never", blank, depth_frame=depth_frame)
    assert next(ds.read_frames(path)).camera is None
    assert_the_spot_is_in_place(path, CAMERA)
    assert_the_spot_is_in_place(record(tmp_path / "soon", blank, CAMERA, depth_frame=depth_frame))


@pytest.mark.parametrize("depth_frame", ["colour", "depth"])
def test_a_calibration_of_another_size_is_refused_and_can_be_replaced(depth_frame, tmp_path):
    path = record(tmp_path, CAMERA.resized(SIZE, (160, 120)), depth_frame=depth_frame)
    with pytest.raises(ds.InputError, match=r"camera_info.*--camera"):
        next(ds.read_frames(path))
    assert_the_spot_is_in_place(path, CAMERA)


def test_depth_along_the_ray(tmp_path):
    rgb, mm = pictures(CAMERA)
    u, v = np.meshgrid(*map(np.arange, SIZE))
    stretch = np.sqrt(1 + ((u - CAMERA.cx) ** 2 + (v - CAMERA.cy) ** 2) / CAMERA.fx**2)
    with recording(tmp_path, "mcap") as bag:
        bag.info("/camera/color/camera_info", CAMERA, SIZE)
        bag.image(COLOUR, rgb, "rgb8")
        bag.image(ALIGNED, (mm / 1000 * stretch).astype(np.float32), "32FC1")
    (frame,) = ds.read_frames(bag.path, depth_kind="ray")
    assert np.allclose(frame.depth, mm / 1000, atol=1e-3)


@pytest.mark.parametrize("sky", [(1000, 1000), (200, 3000)])
def test_float_depth_under_a_wide_sky_is_metres(sky, view, tmp_path):
    metres = view.metres.copy()
    metres[:75] = np.random.default_rng(0).uniform(*sky, (75, 160))
    with recording(tmp_path, "mcap") as bag:
        bag.image(COLOUR, view.rgb, "rgb8")
        bag.image(ALIGNED, metres, "32FC1")
    assert np.array_equal(next(ds.read_frames(bag.path)).depth[75:], view.metres[75:])


def test_a_frame_of_nothing_but_sky_is_not_a_wall_at_one_metre(view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        bag.image(COLOUR, view.rgb, "rgb8")
        bag.image(ALIGNED, np.full_like(view.metres, 1000), "32FC1")
    assert np.isin(next(ds.read_frames(bag.path)).depth, [0, 1000]).all()


def test_float_depth_that_was_converted_from_millimetres(view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        bag.image(COLOUR, view.rgb, "rgb8")
        bag.image(ALIGNED, view.mm.astype(np.float32), "32FC1")
    assert np.array_equal(next(ds.read_frames(bag.path)).depth, view.metres)


@pytest.mark.parametrize("name", ["sideways_bag", "orbbec_nan_camera_info"])
def test_real_recordings(name, data):
    cases = json.loads((data / "faults/cases.json").read_text())
    case = next(case for case in cases if case["name"] == name)
    (frame,) = ds.read_frames(data / "faults" / name / "run", *case["args"][2:])
    assert np.median(frame.depth[frame.depth > 0]) == pytest.approx(case["median_depth_m"], 0.04)
    if name == "sideways_bag":
        assert frame.up == pytest.approx([-0.956, 0.002, -0.292], abs=0.001)


def test_gazebos_stale_calibration_is_refused(data):
    with pytest.raises(ds.InputError, match="--camera"):
        next(ds.read_frames(data / "faults/gazebo_stale_camera_info/run"))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("delay", [-PERIOD * 3 // 2, PERIOD // 2])
@pytest.mark.parametrize("depth_topic", [None, ALIGNED, DEPTH])
def test_each_frame_has_the_calibration_of_its_time(kind, delay, depth_topic, tmp_path):
    focals, unset = [260, 260, 0, 270, 270, 280], SimpleNamespace(matrix=np.zeros((3, 3)))
    with recording(tmp_path, kind) as bag:
        bag.link("colour", "depth", (0, 0, 0))
        for n, focal in enumerate(focals):
            stamp, zoomed = START + n * PERIOD, ds.Camera(focal or 260, focal or 260, 159.5, 119.5)
            times = {"stamp": stamp, "logged": stamp + delay}
            bag.info("/camera/color/camera_info", zoomed if focal else unset, SIZE, **times)
            bag.image(COLOUR, pictures(zoomed)[0], "rgb8", stamp)
            if depth_topic == DEPTH:
                own = ds.Camera(250 - 5 * n, 250 - 5 * n, 159.5, 119.5)
                bag.info("/camera/depth/camera_info", own, SIZE, "depth", **times)
                bag.image(DEPTH, pictures(own)[1], "16UC1", stamp, "depth")
            elif depth_topic:
                bag.image(ALIGNED, pictures(zoomed)[1], "16UC1", stamp)
    frames = list(ds.read_frames(bag.path))
    assert [frame.camera.fx for frame in frames] == [260, 260, 260, 270, 270, 280]
    for frame in frames if depth_topic else ():
        spots = frame.rgb[..., 0] > 127, (frame.depth > 0) & (frame.depth < 3)
        assert np.argwhere(spots[0]).mean(0) == pytest.approx(np.argwhere(spots[1]).mean(0), abs=1)


def test_a_calibration_that_turns_wrong_fails_only_its_frames(tmp_path):
    with recording(tmp_path, "db3") as bag:
        for n, size in enumerate([SIZE, (848, 480), SIZE]):
            stamp = START + n * PERIOD
            bag.info("/camera/color/camera_info", CAMERA, size, stamp=stamp, logged=stamp)
            bag.image(COLOUR, pictures(CAMERA)[0], "rgb8", stamp)
    first, second, third = list_frames(bag.path)
    assert first.read().camera == third.read().camera == CAMERA
    with pytest.raises(ds.InputError, match=r"run-000001.*848x480"):
        second.read()
