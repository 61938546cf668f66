import json

import cv2
import numpy as np
import pytest
from rooms import Box, render
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.geometry.registration import Lens, quaternion_matrix, register, rigid
from depthsight.io.read import undistort_mask

BOX = {"size": (0.6, 0.5, 0.7)}


def test_quaternions_agree_with_scipy():
    x, y, z, w = np.random.default_rng(0).normal(size=4)
    assert np.allclose(quaternion_matrix(w, x, y, z), Rotation.from_quat([x, y, z, w]).as_matrix())


@pytest.fixture(scope="module")
def two_views():
    """Depth from 10 cm higher and turned, the colour camera's own, and the way between them."""
    boxes = [Box((0.1, 1.8), **BOX)]
    source = render(boxes, camera_height=1.5, yaw=3, roll=2, size=(240, 216))
    target = render(boxes, size=(320, 180))
    turn = target.world_from_camera.T @ source.world_from_camera
    return source.frame, target.frame, rigid(turn, target.in_camera([0, 0, 1.5]))


def assert_same_depth(depth, truth, covered=0.85):
    seen = depth > 0
    error = np.abs(depth[seen] / truth[seen] - 1)
    assert seen.mean() > covered and np.median(error) < 0.003 and np.mean(error > 0.03) < 0.01


def test_registration_gives_the_colour_cameras_depth(two_views):
    source, target, transform = two_views
    lenses = Lens(source.camera, source.size), Lens(target.camera, target.size)
    assert_same_depth(register(source.depth, lenses[0], transform, lenses[1]), target.depth)


def test_the_nearer_point_wins_and_shadows_are_holes():
    lens = Lens(ds.Camera(100, 100, 49.5, 9.5), (100, 20))
    depth = np.full((20, 100), 5, np.float32)
    depth[:, 40:60] = 1
    row = register(depth, lens, rigid(np.eye(3), [0.1, 0, 0]), lens)[10]
    assert np.allclose(row[2:], [5] * 40 + [0] * 8 + [1] * 20 + [5] * 30)


def test_a_file_with_both_cameras(two_views, save):
    source, target, transform = two_views
    files = save("c.png", target.rgb), save("d.npy", source.depth)
    cameras = {"color": vars(target.camera), "depth": vars(source.camera)}
    with pytest.raises(ds.InputError, match=r"240x216.*320x180"):
        ds.read_frame(*files, save("c.json", json.dumps(cameras)))
    path = save("both.json", json.dumps(cameras | {"depth_to_color": transform.tolist()}))
    assert_same_depth(ds.read_frame(*files, path).depth, target.depth)
    with pytest.raises(ds.InputError, match="aligned: true"):
        ds.read_frame(files[0], save("a.npy", target.depth), path)


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [("plumb_bob", [-0.25, 0.08, 0.01, -0.01, 0]), ("equidistant", [0.05, 0, 0, 0])],
)
def test_distortion_is_removed_from_colour_depth_and_masks(model, coefficients, save):
    room = render([Box((0.9, 2.2), **BOX)], size=(320, 240))
    truth = room.frame
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0))).reshape(-1, 1, 2)
    undistort = cv2.undistortPoints if model == "plumb_bob" else cv2.fisheye.undistortPoints
    k = truth.camera.matrix
    ideal = undistort(pixels, k, np.array(coefficients, float), P=k).reshape(240, 320, 2)
    rgb, depth, ids = (
        cv2.remap(image, ideal.astype(np.float32), None, cv2.INTER_NEAREST)
        for image in (truth.rgb, truth.depth, room.ids.astype(np.uint8))
    )
    camera = save(
        "c.json", json.dumps({"K": k.tolist(), "D": coefficients, "distortion_model": model})
    )
    frame = ds.read_frame(save("c.png", rgb), save("d.npy", depth), camera)
    assert frame.camera == truth.camera
    assert_same_depth(frame.depth, truth.depth, covered=0.97)
    assert (
        np.abs(frame.rgb.astype(int) - truth.rgb).mean()
        < 2
        < np.abs(rgb.astype(int) - truth.rgb).mean()
    )
    assert np.mean(undistort_mask(ids, "c.png", camera) == room.ids) > 0.99
