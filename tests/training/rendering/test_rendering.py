import numpy as np
import pytest
import rooms

from depthsight.frame import Camera
from depthsight.geometry.points import unproject
from depthsight.training.rendering import solids
from depthsight.training.rendering.picture import render
from depthsight.training.rendering.rays import cast
from depthsight.training.rendering.sensor import sensed
from depthsight.training.rendering.solids import Solid, camera_pose, looking_at, turn
from depthsight.training.rendering.textures import Textures

CAMERA, SIZE = Camera(150, 150, 80, 60), (161, 121)
FLOOR = Solid((0, 0, -0.5), (40, 40, 1))


def test_a_box_is_where_the_test_rooms_have_it():
    box = rooms.Box((0.3, 2), (0.6, 0.4, 0.5), yaw=25)
    room = rooms.render([box], 1.2, 40, roll=5, yaw=-8, size=(160, 120))
    crate = Solid((0.3, 2, 0.25), box.size, axes=turn(z=25))
    hits = cast([FLOOR, crate], room.frame.camera, camera_pose((0, 0, 1.2), -8, 40, 5), (160, 120))
    assert np.array_equal(hits.solid == 1, room.ids == rooms.FIRST_BOX)
    shared = room.ids != rooms.WALL
    assert hits.depth[shared] == pytest.approx(room.frame.depth[shared], abs=1e-4)


@pytest.mark.parametrize("hollow", [False, True])
@pytest.mark.parametrize("profile", [solids.CYLINDER, solids.BOWL, solids.cone(0.5, 1)])
def test_round_solids_have_their_profile_and_hollow_ones_are_open(profile, hollow):
    vessel = Solid((0, 0, 0), (2, 2, 2), profile=profile, hollow=hollow)
    pose = looking_at((0, 0, 0), 5, 20, 35, 0)
    hits = cast([vessel], CAMERA, pose, SIZE)
    x, y, z = pose[:3, :3] @ unproject(hits.depth, CAMERA)[:, hits.face == 3] + pose[:3, 3:]
    assert len(z) > 500
    assert x**2 + y**2 == pytest.approx(np.polyval(profile[::-1], z), abs=1e-3)
    from_above = cast([vessel], CAMERA, looking_at((0, 0, 0), 5, 0, 90, 0), SIZE)
    assert from_above.depth[60, 80] == pytest.approx(6 if hollow else 4)


def test_a_picture_has_its_solids_colours_and_sensed_depth_stays_near_the_truth():
    rng = np.random.default_rng(0)
    textures = Textures.draw([rng.integers(256, size=(60, 80, 3), dtype=np.uint8)], 4, rng)
    ball = Solid((0, 0, 0.2), (0.4, 0.4, 0.4), solids.Look(tint=(1, 0.1, 0.1)), solids.ELLIPSOID)
    for _ in range(8):
        pose = looking_at((0, 0, 0.2), 1.2, 0, 50, 0)
        view = render([FLOOR, ball], CAMERA, pose, SIZE, textures, rng)
        red, green, _ = view.frame.rgb[view.solid == 1].mean(0)
        assert red > 2 * green
        depth = sensed(view.frame.depth, CAMERA, rng)
        assert np.median(np.abs(depth - view.frame.depth)[depth > 0]) < 0.02
