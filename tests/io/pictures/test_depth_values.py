import cv2
import numpy as np
import pytest
from rooms import render

import depthsight as ds
from depthsight.geometry.points import unproject
from depthsight.io.read import read_depth


@pytest.fixture(scope="module")
def disparity():
    """What a first Kinect measures of a room."""
    raw = np.rint(1092.5 - 351.3 / render(roll=5).frame.depth).astype(np.uint16)
    raw[:, -8:] = 2047
    return raw


def kinect_metres(disparity):
    return np.where(disparity < 2047, 351.3 / (1092.5 - disparity), 0)


@pytest.mark.parametrize(
    ("unit", "per_metre"),
    [("mm", 1000), ("TUM", 5000), ("m", 1), ("cm", 100), (4000, 4000), ("6553.5", 6553.5)],
)
def test_a_stated_unit(unit, per_metre, view, save, pair):
    frame = ds.read_frame(pair[0], save("d.npy", view.metres * per_metre), depth_unit=unit)
    assert np.allclose(frame.depth, view.metres)
    assert not frame.unit_assumed and ds.read_frame(*pair).unit_assumed


@pytest.mark.parametrize(
    ("unit", "hint"),
    [("inch", "give mm"), (0, "give mm"), ("nan", "give mm"), (0.001, "that is 1000")],
)
def test_a_bad_unit(unit, hint, pair):
    with pytest.raises(ds.InputError, match=f"--depth-unit.*{hint}"):
        ds.read_frame(*pair, depth_unit=unit)


@pytest.mark.parametrize("unit", [None, "sun3d"])
@pytest.mark.parametrize("stretch", [1, 2])
def test_rotated_bits(unit, stretch, view, save):
    mm = view.mm * np.uint16(stretch)
    assert (mm.max() > 8191) == (stretch == 2)
    assert np.allclose(read_depth(save("d.png", (mm << 3) | (mm >> 13)), unit), mm / 1000)


@pytest.mark.parametrize("unit", [None, "kinect-raw"])
@pytest.mark.parametrize("order", "<>")
def test_raw_disparity(unit, order, disparity, save):
    path = save("d.pgm", b"P5 640 480 65535\n" + disparity.astype(f"{order}u2").tobytes())
    assert np.allclose(read_depth(path, unit), kinect_metres(disparity))


def test_an_encoding_that_the_values_contradict(view, save, pair):
    with pytest.raises(ds.InputError, match="ends at 2047"):
        read_depth(pair[1], "kinect-raw")
    with pytest.raises(ds.InputError, match="16-bit integers"):
        read_depth(save("d.npy", view.metres), "sun3d")


@pytest.mark.parametrize("scale", [5000, 8000, 10000])
def test_a_kinects_steps_give_its_scale_away(scale, disparity, save):
    metres = kinect_metres(disparity)
    with pytest.raises(ds.InputError, match=f"--depth-unit {scale} "):
        read_depth(save("d.npy", np.rint(metres * scale).astype(np.uint16)))
    assert np.allclose(read_depth(save("d.npy", np.rint(metres * 1000))), metres, atol=1e-3)


@pytest.mark.parametrize("focal_times_baseline", [19, 29, 33, 36.5])
def test_stereo_cameras_in_millimetres_pass(focal_times_baseline, disparity, save):
    gain = 32 * focal_times_baseline
    mm = np.rint(
        1000 * gain / np.rint(gain / kinect_metres(disparity[:, [*range(632), *[631] * 8]]))
    )
    assert np.allclose(read_depth(save("d.npy", mm.astype(np.uint16))), mm / 1000)


@pytest.mark.parametrize("factor", [5, 10])
def test_multiplied_millimetres(factor, view, save):
    with pytest.raises(ds.InputError, match=f"--depth-unit {factor}000 "):
        read_depth(save("d.png", view.mm * np.uint16(factor)))


@pytest.mark.parametrize("mm", [0, 255, 1024, 2047, 2056, 5000])
def test_a_flat_wall_shows_no_pattern(mm, save):
    depth = read_depth(save("d.pgm", np.full((48, 64), mm, np.uint16)))
    assert np.allclose(depth, mm / 1000)


def test_sparse_metres(save):
    metres = np.zeros((480, 640), np.float32)
    metres[101, 3::8] = 2.5
    assert np.array_equal(read_depth(save("d.npy", metres)), metres)


PICTURES_OF_DEPTH = {
    "grey.png": lambda grey: grey,
    "grey.jpg": lambda grey: grey,
    "grey-as-rgb.png": lambda grey: np.dstack([grey] * 3),
    "jet.png": lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_JET),
    "jet-16.png": lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_JET) * np.uint16(257),
    "widened.png": lambda grey: grey.astype(np.uint16),
    "stretched.png": lambda grey: grey * np.uint16(257),
    "floats.npy": lambda grey: grey.astype(np.float32),
    "normalised.npy": lambda grey: grey / 255,
}


@pytest.mark.parametrize("name", PICTURES_OF_DEPTH)
def test_a_picture_of_depth_is_refused(name, view, save):
    grey = np.rint(view.metres / view.metres.max() * 255).astype(np.uint8)
    with pytest.raises(ds.InputError, match="Export the depth itself"):
        read_depth(save(name, PICTURES_OF_DEPTH[name](grey)))


@pytest.mark.parametrize("smaller", [1, 2])
def test_depth_along_the_ray(smaller, view, save, pair):
    size = 160 // smaller, 120 // smaller
    small = render(size=size).frame
    rays = np.linalg.norm(unproject(small.depth, small.camera), axis=0)
    z = ds.read_frame(pair[0], save("z.npy", small.depth), view.camera).depth
    for name, kind in ("d.npy", "ray"), ("distance_to_camera_0000.npy", None):
        frame = ds.read_frame(pair[0], save(name, rays), view.camera, depth_kind=kind)
        assert np.allclose(frame.depth, z, rtol=2e-3)
    path = save("distance_to_camera_0000.npy", small.depth)
    assert np.array_equal(ds.read_frame(pair[0], path, view.camera, depth_kind="z").depth, z)
    with pytest.raises(ds.InputError, match="needs the intrinsics"):
        ds.read_frame(*pair, depth_kind="ray")
    with pytest.raises(ds.InputError, match="give z"):
        ds.read_frame(*pair, depth_kind="radial")


def test_eight_bits_with_their_unit(view, save, pair):
    steps = np.minimum(np.rint(view.metres * 50), 255).astype(np.uint8)
    path = save("d.png", steps)
    assert np.allclose(read_depth(path, 50), np.where(steps < 255, steps / 50, 0))
    for unit in None, "mm", "sun3d":
        with pytest.raises(ds.InputError, match="at most 255, with --depth-unit"):
            read_depth(path, unit)


@pytest.mark.parametrize("unit", [None, "m"])
def test_a_simulators_far_plane_is_a_hole(unit, view, save):
    sky = np.arange(120)[:, None] < 75
    depth = read_depth(save("d.npy", np.where(sky, np.float32(1000), view.metres)), unit)
    assert np.array_equal(depth, view.metres * ~sky)
