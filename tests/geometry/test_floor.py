import cv2
import numpy as np
import pytest
from rooms import FLOOR, Box, render

from depthsight import Camera, InputError
from depthsight.evaluation.degrade import sensor_holes, sensor_noise
from depthsight.geometry.floor import Mount, find_floor
from depthsight.geometry.points import Surface, height_map, resize_nearest

SIZE = (160, 120)
TABLE = Box((0, 1.0), (1.8, 1.8, 0.05), elevation=0.7)


def look(room, voted=True, mount=None, depth=None):
    depth = room.frame.depth if depth is None else depth
    vote = resize_nearest((room.ids == FLOOR).astype(np.float32), SIZE) if voted else None
    return find_floor(Surface.from_depth(depth, room.frame.camera, SIZE), vote, mount)[0]


def assert_right(floor, room, metres=0.01):
    assert floor.seen
    assert floor.camera_height == pytest.approx(room.camera_height, abs=metres)
    assert floor.up == pytest.approx(room.up, abs=metres)


def test_normals_of_a_plane_are_exact_and_face_the_camera():
    room = render(pitch=70, roll=10, size=SIZE)
    normals = Surface.from_depth(room.frame.depth, room.frame.camera, SIZE).normals
    assert np.abs(normals[:, 3:-3, 3:-3].T - room.up).max() < 1e-3


def test_height_is_exact_and_unknown_in_holes():
    room = render([TABLE], pitch=35, roll=-8, size=SIZE)
    depth = room.frame.depth.copy()
    depth[:5] = 0
    height = height_map(depth, room.frame.camera, room.up, room.camera_height)
    assert np.isnan(height[:5]).all()
    assert np.abs(height - room.height)[5:].max() < 1e-5


@pytest.mark.parametrize("camera_height", [0.2, 0.4, 1.5, 2.6])
@pytest.mark.parametrize(("pitch", "roll"), [(15, 0), (30, 25), (60, -12), (90, 0)])
def test_any_height_and_pitch(camera_height, pitch, roll):
    room = render([Box((0.4, 2), (0.5, 0.5, 0.15))], camera_height, pitch, roll, 20, (320, 240))
    assert_right(look(room), room)


@pytest.mark.parametrize("voted", [True, False])
@pytest.mark.parametrize(("camera_height", "pitch"), [(0.4, -5), (0.4, 20), (1.5, 15), (1.5, 60)])
def test_holes_and_noise(voted, camera_height, pitch):
    room, rng = render([], camera_height, pitch, 5, 15, (320, 240)), np.random.default_rng(0)
    depth = sensor_noise(sensor_holes(room.frame.depth, rng, 0.3, 8), rng, 0.002)
    assert_right(look(room, voted, depth=depth), room, 0.04)


@pytest.mark.parametrize("voted", [True, False])
def test_the_floor_is_found_behind_a_larger_table(voted):
    room = render([TABLE], 1.3, 35, size=(320, 240))
    assert (room.ids == FLOOR).mean() < (room.ids > 1).mean()
    assert_right(look(room, voted), room)


@pytest.mark.parametrize("voted", [True, False])
@pytest.mark.parametrize("pitch", [60, 90])
def test_a_table_is_not_the_floor(voted, pitch):
    room = render([Box((0, 0.3), (2, 2, 0.75))], 1.5, pitch, size=SIZE)
    floor = look(room, voted)
    assert (floor.seen, floor.camera_height, floor.up) == (False, None, None)


@pytest.mark.parametrize("voted", [True, False])
@pytest.mark.parametrize("pitch", [-10, 0, 8])
def test_a_wall_is_not_the_floor(voted, pitch):
    assert not look(render([], 1.5, pitch, size=SIZE, walls=(3, 1.5)), voted).seen


def test_a_mount_overrides_the_estimate_and_says_whether_the_floor_shows():
    hidden = render([Box((0, 0.3), (2, 2, 0.75))], 1.5, 60, size=SIZE)
    floor = look(hidden, mount=Mount.checked(1.5, 3 * hidden.up))
    assert (floor.seen, floor.camera_height) == (False, 1.5)
    assert floor.up == pytest.approx(hidden.up)
    assert look(hidden, mount=Mount.checked(1.5, None)).up == pytest.approx(hidden.up, abs=0.01)

    room = render(size=SIZE)
    assert_right(look(room, mount=Mount.checked(None, room.up)), room)
    assert look(room, mount=Mount.checked(1.0, None)).camera_height == 1.0


@pytest.mark.parametrize(("metres", "degrees"), [(0.04, 0), (0, 1), (-0.05, -3)])
def test_a_floor_near_the_mount_refines_it(metres, degrees):
    room = render([], 0.4, 15, size=SIZE)
    stated = Mount(0.4 + metres, render([], 0.4, 15 + degrees, size=(4, 3)).up)
    floor = look(room, mount=stated)
    assert_right(floor, room, 0.003)
    assert (floor.source, floor.contradiction) == ("seen", None)


@pytest.mark.parametrize(("height", "pitch"), [(1.2, 15), (0.2, 15), (0.4, 27)])
def test_a_large_floor_contradicts_a_wrong_mount_which_is_kept(height, pitch):
    room = render([], 0.4, 15, size=SIZE)
    stated = Mount(height, render([], 0.4, pitch, size=(4, 3)).up)
    floor = look(room, mount=stated)
    assert (floor.seen, floor.source, floor.camera_height) == (False, "mount", height)
    assert floor.up == pytest.approx(stated.up)
    assert_right(floor.contradiction, room)


def test_a_recorded_up_yields_to_the_floor_and_stands_in_for_it():
    room, recorded = render([], 0.4, 15, size=SIZE), render(pitch=35, size=(4, 3)).up
    assert_right(look(room, mount=Mount(recorded_up=recorded)), room)
    wall = render([], 1.5, 0, size=SIZE, walls=(3, 1.5))
    floor = look(wall, mount=Mount(1.5, recorded_up=wall.up))
    assert (floor.seen, floor.source, floor.contradiction) == (False, "mount", None)
    assert floor.up == pytest.approx(wall.up)


@pytest.mark.parametrize("rise", [-0.17, -0.35, 0.17])
@pytest.mark.parametrize("camera_height", [0.3, 0.6])
def test_the_floor_is_the_level_under_the_camera(rise, camera_height):
    upper = Box((0, 11.2 if rise > 0 else -8.8), (20, 20, abs(rise)))
    room = render([upper], camera_height - min(rise, 0), 20, size=SIZE, walls=(3, 4))
    level = np.abs(room.height - abs(rise)) < 1e-4
    vote = ((room.ids == FLOOR) | level).astype(np.float32)
    floor, _ = find_floor(Surface.from_depth(room.frame.depth, room.frame.camera, SIZE), vote)
    assert floor.camera_height == pytest.approx(camera_height, abs=0.02)


@pytest.mark.parametrize("fault", ["speckled", "mirroring"])
def test_a_low_cameras_floor_without_normals(fault):
    room = render([], 0.33, -10, yaw=30, size=SIZE, walls=(2, 3))
    if fault == "speckled":
        lost = (room.ids == FLOOR) & (np.random.default_rng(0).random(room.ids.shape) < 0.6)
        depth = room.frame.depth * ~lost
    else:  # the walls seem to go on below the floor
        depth = render([], 1.33, -10, yaw=30, size=SIZE, walls=(2, 3)).frame.depth
        depth = np.where(room.ids == FLOOR, depth, room.frame.depth)
    vote = cv2.blur((room.ids == FLOOR).astype(np.float32), (5, 5))
    floor, _ = find_floor(Surface.from_depth(depth, room.frame.camera, SIZE), vote)
    assert_right(floor, room, 0.04)


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (5, 4)])
@pytest.mark.parametrize("metres", [1e-4, 2, 1e20])
def test_a_tiny_or_absurd_surface_gives_no_floor_and_no_warning(size, metres):
    depth = np.full(size[::-1], metres, np.float32)
    with np.errstate(all="ignore"):
        surface = Surface.from_depth(depth, Camera.usual(size), size)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        assert not find_floor(surface, np.zeros_like(depth))[0].seen


def test_no_depth_is_no_floor():
    room = render(size=SIZE)
    assert not look(room, depth=np.zeros_like(room.frame.depth)).seen


@pytest.mark.parametrize(
    "values", [(0, None), (np.nan, None), (1400, None), (1, (0, 0, 0)), (1, (0, 1))]
)
def test_impossible_mounts_are_refused(values):
    with pytest.raises(InputError):
        Mount.checked(*values)
