import numpy as np
import pytest
import rooms

from depthsight.frame import Camera, Frame
from depthsight.geometry.floor import Mount
from depthsight.geometry.points import resize_nearest
from depthsight.model.preprocessing import WindowSettings
from depthsight.papers.windows.hod import oriented_depth
from depthsight.papers.windows.maps import fill_holes, frame_maps
from depthsight.papers.windows.settings import HEIGHT

TABLE = rooms.Box((0.4, 3), (1.2, 0.8, 0.7), yaw=20)


def ramp(degrees, slope=0.01):
    y, x = np.mgrid[:32, :32]
    angle = np.radians(degrees)
    return np.float32(3 + slope * (x * np.cos(angle) + y * np.sin(angle)))


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_hod_of_a_ramp_fills_the_bin_of_its_direction(degrees):
    expected = np.eye(4)[degrees % 180 // 45]
    np.testing.assert_allclose(oriented_depth(ramp(degrees))[:, 16, 16], expected, atol=0.01)


@pytest.mark.parametrize(
    ("degrees", "shares"),
    [(22.5, [1, 1, 0, 0]), (157.5, [1, 0, 0, 1]), (49.5, [0, 0.2, 0.1 / np.hypot(0.9, 0.1), 0])],
)
def test_hod_shares_a_direction_between_bins_and_clips_it(degrees, shares):
    expected = np.array(shares) / np.linalg.norm(shares)
    np.testing.assert_allclose(oriented_depth(ramp(degrees))[:, 16, 16], expected, atol=0.01)


def test_hod_ignores_steepness_and_is_zero_on_a_flat():
    gentle, steep = (oriented_depth(ramp(30, slope)) for slope in (0.003, 0.03))
    np.testing.assert_allclose(gentle, steep, atol=0.01)
    assert not oriented_depth(ramp(0, 0)).any()


@pytest.mark.parametrize("source", ["floor", "clusters"])
@pytest.mark.parametrize(("pitch", "roll"), [(15, 0), (30, 12), (25, -20)])
def test_height_in_a_tilted_room(source, pitch, roll):
    room = rooms.render([TABLE], pitch=pitch, roll=roll, yaw=15, size=(320, 240))
    np.testing.assert_allclose(
        frame_maps(room.frame, source).values[HEIGHT], room.height, atol=0.03
    )


def test_one_stray_point_shifts_the_published_height_but_not_the_floors():
    room = rooms.render([TABLE], size=(320, 240))
    depth = room.frame.depth.copy()
    depth[-1, 0] *= 1.5
    frame = Frame(room.frame.rgb, depth, room.frame.camera)
    for source, shift in ("clusters", room.camera_height / 2), ("floor", 0):
        error = frame_maps(frame, source).values[HEIGHT] - room.height
        assert np.median(error) == pytest.approx(shift, abs=0.02)


def test_a_mount_gives_height_where_no_floor_shows():
    room = rooms.render(camera_height=2.2, pitch=-5, size=(320, 240), walls=(2, 2))
    assert frame_maps(room.frame, "floor").floor.camera_height is None
    maps = frame_maps(room.frame, "floor", Mount.checked(2.2, room.up))
    np.testing.assert_allclose(maps.values[HEIGHT], room.height, atol=0.01)


def test_without_a_camera_the_floor_is_not_reported():
    frame = rooms.render(size=(320, 240)).frame
    assert frame_maps(frame, "floor").floor.seen
    floor = frame_maps(Frame(frame.rgb, frame.depth), "floor").floor
    assert (floor.seen, floor.camera_height, floor.up) == (False, None, None)


def test_holes_are_filled_from_around_them_and_measurements_stay():
    depth = np.full((37, 90), 2, np.float32)
    depth[:, 45:] = 4
    holed = depth.copy()
    holed[10:16, 5:12] = holed[20:, 80:] = 0
    np.testing.assert_allclose(fill_holes(holed), depth, rtol=1e-5)


def test_absent_maps_are_zero():
    frame = rooms.render(size=(320, 240)).frame
    shifted = {"mean": (0.3,) * 8}
    colour = frame_maps(Frame(frame.rgb), "floor").standardised(WindowSettings(**shifted))
    assert colour[..., :3].any() and not colour[..., 3:].any()
    flat = frame_maps(frame, "floor").standardised(WindowSettings(height="none", **shifted))
    assert flat[..., :HEIGHT].any((0, 1)).all() and not flat[..., HEIGHT].any()


def test_pixels_that_are_not_square_are_made_so():
    frame = rooms.render(size=(320, 240)).frame
    wide = [resize_nearest(image, (640, 240)) for image in (frame.rgb, frame.depth)]
    maps = frame_maps(Frame(*wide, frame.camera.resized((320, 240), (640, 240))), "floor")
    assert maps.camera == Camera(262.5, 262.5, 159.5, 119.5)
    np.testing.assert_array_equal(maps.values, frame_maps(frame, "floor").values)
