import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import depthsight as ds

RGB = np.zeros((4, 6, 3), np.uint8)
DEPTH = np.ones((4, 6))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_kind_of_hole_becomes_zero_in_a_copy(dtype):
    depth = DEPTH.astype(dtype)
    depth[0, :5] = 0, -1, np.nan, np.inf, -np.inf
    frame = ds.Frame(RGB, depth)
    assert frame.depth.dtype == np.float32
    assert frame.depth[0].tolist() == [0, 0, 0, 0, 0, 1]
    assert np.isnan(depth[0, 2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((DEPTH, RGB), "colour first"),
        ((RGB.astype(float), DEPTH), "uint8"),
        ((RGB[:0], None), "shape"),
        ((RGB, DEPTH[:2]), r"\(2, 6\)"),
        ((RGB, DEPTH.astype(np.uint16)), "float metres"),
        ((RGB, DEPTH, (5, 5, 3, 2)), "Camera"),
        ((np.broadcast_to(RGB[:1, :1], (8000, 8000, 3)),), "50 megapixels"),
    ],
)
def test_wrong_arrays_are_refused_with_the_cause(arguments, cause):
    with pytest.raises(ds.InputError, match=cause):
        ds.Frame(*arguments)


@pytest.mark.parametrize("values", [(0, 5, 1, 1), (5, -5, 1, 1), (5, 5, np.nan, 1), ("5", 5, 1, 1)])
def test_impossible_cameras_are_refused(values):
    with pytest.raises(ds.InputError):
        ds.Camera(*values)


@given(st.integers(8, 4000), st.integers(8, 4000))
def test_resizing_keeps_the_middle_and_the_field_of_view(width, height):
    camera = ds.Camera(500, 510, 319.5, 239.5).resized((640, 480), (width, height))
    assert (camera.cx, camera.cy) == pytest.approx(((width - 1) / 2, (height - 1) / 2))
    assert (camera.fx / width, camera.fy / height) == pytest.approx((500 / 640, 510 / 480))


def test_a_pose_is_kept_as_a_copy():
    pose = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    frame = ds.Frame(np.zeros((2, 2, 3), np.uint8), pose=pose)
    expected, pose[0, 3] = pose.tolist(), 9
    assert frame.pose.tolist() == expected


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (np.eye(3), "4x4"),
        (np.full((4, 4), np.inf), "finite"),
        (np.diag([2, 2, 2, 1]), "rigid"),
        (np.diag([1, 1, -1, 1]), "rigid"),
        (np.eye(4) + np.eye(4, k=-3), "last row"),
    ],
)
def test_what_is_no_pose_is_refused(pose, cause):
    with pytest.raises(ds.InputError, match=cause):
        ds.Frame(np.zeros((2, 2, 3), np.uint8), pose=pose)


def test_a_refilled_buffer_leaves_the_frame_as_it_was():
    rgb, depth = RGB.copy(), DEPTH.astype(np.float32)
    frame = ds.Frame(rgb, depth)
    rgb[:], depth[:] = 9, 9
    assert not frame.rgb.any() and (frame.depth == 1).all()


def test_masked_depth_is_a_hole():
    mask = np.eye(4, 6, dtype=bool)
    assert np.array_equal(ds.Frame(RGB, np.ma.array(DEPTH, mask=mask)).depth, ~mask)
    assert ds.Frame(RGB, np.ma.array(DEPTH)).depth.all()


def test_up_is_a_unit_vector():
    assert ds.Frame(RGB, up=(0, -3, 4)).up.tolist() == [0, -0.6, 0.8]
    for up in (0, 0, 0), (0, 1), (0, np.nan, 1), "up":
        with pytest.raises(ds.InputError, match="three finite numbers"):
            ds.Frame(RGB, up=up)


VGA = ds.Camera(518.9, 519.5, 325.6, 253.7)


def blank(width, height):
    return np.zeros((height, width, 3), np.uint8)


@pytest.mark.parametrize("size", [(320, 240), (213, 160), (224, 224), (1280, 960), (1920, 1080)])
def test_the_camera_of_another_size_is_refused_and_both_remedies_work(size):
    with pytest.raises(ds.InputError, match=r"camera\.resized\(\((639|640), 480\).*cropped=True"):
        ds.Frame(blank(*size), camera=VGA)
    assert ds.Frame(blank(*size), camera=VGA.resized((640, 480), size)).size == size
    assert ds.Frame(blank(*size), camera=VGA, cropped=True).camera == VGA


@pytest.mark.parametrize(
    "box",
    [
        (160, 120, 480, 360),
        (320, 240, 640, 480),
        (160, 120, 640, 480),
        (0, 0, 640, 300),
        (0, 240, 320, 480),
        (400, 50, 600, 200),
        (50, 50, 300, 250),
        (0, 0, 400, 480),
    ],
)
def test_a_crop_needs_only_its_own_principal_point(box):
    left, top, right, bottom = box
    camera = ds.Camera(VGA.fx, VGA.fy, VGA.cx - left, VGA.cy - top)
    assert ds.Frame(blank(right - left, bottom - top), camera=camera).camera == camera


def test_intrinsics_in_shares_of_the_picture_are_refused():
    with pytest.raises(ds.InputError, match="in pixels"):
        ds.Frame(blank(640, 480), camera=ds.Camera(0.82, 1.09, 0.5, 0.5))
