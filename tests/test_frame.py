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
