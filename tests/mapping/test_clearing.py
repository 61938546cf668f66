"""What changes, and what does not belong in a map."""

import numpy as np
import pytest
from walks import NAMES, box, circling, exact_scene, looking, mapped, shell

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED

CRATE = box((-0.9, -0.25, 0), (-0.4, 0.25, 0.6))


def chair(x, y):
    return box((x - 0.2, y - 0.2, 0), (x + 0.2, y + 0.2, 0.8), "chair")


@pytest.mark.parametrize("frames", [16, 4])
def test_a_chair_that_was_moved_is_in_its_new_place_once(frames):
    """Four frames show it from one side only."""
    room = mapped([*shell(), CRATE, chair(0.5, -0.5)])
    before = {NAMES[thing.label]: thing.id for thing in room.objects}
    mapped([*shell(), CRATE, chair(0.4, 0.5)], list(circling(16))[:frames], room)
    after = {NAMES[thing.label]: thing for thing in room.objects}
    assert len(room.objects) == 2 and after["box"].id == before["box"]
    assert after["chair"].position == pytest.approx((0.4, 0.5, 0.4), abs=0.04)
    assert room.grid().at(0.4, 0.5) == OCCUPIED and room.grid().at(0.5, -0.5) == FREE
    assert not room.labels_at([(0.5, -0.5, 0.8), (0.3, -0.5, 0.3), (0.7, -0.5, 0.3)]).any()


def test_a_low_box_that_is_put_on_known_floor_blocks_it_until_it_is_taken():
    poses = [looking((x, -1.2, 0.8), (0, 0, 0)) for x in np.linspace(-0.2, 0.2, 5)]
    room, states = ds.Map(), []
    for goods in ([], [box((-0.15, -0.15, 0), (0.15, 0.15, 0.08))], []):
        mapped([*shell(), *goods], poses, room)
        states.append((room.grid().at(0, 0), len(room.objects)))
    assert states == [(FREE, 0), (OCCUPIED, 1), (FREE, 0)]


@pytest.mark.parametrize("jump", [(0.3, 0, 0), (-0.12, 0.2, 0), (0, 0, 0.12), (0, 0, -0.12)])
def test_after_a_jump_of_the_poses_the_doubles_fade(jump):
    pieces, poses, shift = [*shell(), CRATE], list(circling(32, target=(0, 0, 0.7))), np.eye(4)
    shift[:3, 3] = jump
    room = ds.Map()
    for pose in poses:
        room.add(exact_scene(pieces, pose, stated=shift @ pose))
    mapped(pieces, poses * 2, room)
    right, points = mapped(pieces, poses), room.cloud()["xyz"]
    x, y, z = np.abs(points - (0, 0, 1.3)).T
    is_off = (np.abs([x - 3, y - 2.5, z - 1.3]).min(0) > 0.06) & (right.labels_at(points) == 0)
    is_covered = right.labels_at(points - jump) * right.labels_at(points - np.multiply(2, jump)) > 0
    assert is_off.mean() < 0.04 and is_off[is_covered].mean() < 0.01
    assert (room.labels_at(right.cloud()["xyz"]) > 0).mean() > 0.995
    assert [t.position for t in room.objects] == [pytest.approx((-0.65, 0, 0.3), abs=0.05)]


def test_what_is_only_hidden_stays():
    """The other side of a thin wall, and the wall behind a cupboard that came later."""
    wall = box((-1, 0, 0), (1, 0.1, 2), "wall")
    north, south = ([looking((x / 9, y, 1), (0, 0, 1)) for x in range(6)] for y in (2, -2))
    room = mapped([*shell(), wall], north + south)
    mapped([*shell(), wall, box((-0.5, -0.3, 0), (0.5, 0, 1.8), "shelves")], south, room)
    labels = room.labels_at([(0, 0.1, 1), (0, 0, 1), (0, -0.3, 1)])
    assert [NAMES[label] for label in labels] == ["wall", "wall", "shelves"]


def test_a_thin_pole_is_not_worn_away_by_the_rays_that_pass_it():
    rng, room = np.random.default_rng(0), ds.Map()
    for pose in circling(32):
        stated = pose + np.outer([*rng.normal(0, 0.01, 3), 0], (0, 0, 0, 1))
        pieces = [*shell(), box((0.01, 0.01, 0), (0.04, 0.04, 1))]
        room.add(exact_scene(pieces, pose, (320, 240), stated))
    assert room.grid().at(0.025, 0.025) == OCCUPIED
    assert room.labels_at([(0.025, 0.025, z) for z in np.arange(0.1, 1, 0.1)]).all()


def test_people_stay_out_even_if_they_stand_still_and_out_of_the_views():
    person = box((-0.3, -0.2, 0), (0.1, 0.2, 1.7), "person")
    room = mapped([*shell(), CRATE, person])
    assert [NAMES[thing.label] for thing in room.objects] == ["box"]
    assert not room.labels_at([(0.1, 0, 0.5), (-0.1, 0.2, 1)]).any()
    assert room.grid().at(0.09, 0) != OCCUPIED
    for view in room.objects[0].views:
        colour = (25 * NAMES.index("person"), 255 - 25 * NAMES.index("person"), 90)
        assert (np.abs(view.crop().rgb.astype(int) - colour).max(2) < 10).mean() < 0.002


def test_the_robots_own_arm_stays_out():
    rooms = ds.Map(), ds.Map(ignore=[(-0.4, -0.4, 0, 0.4, 0.4, 0.8)])
    for pose in circling(6):
        middle = pose[:3] @ (0.1, 0.1, 0.5, 1)
        scene = exact_scene([*shell(), box(middle - 0.06, middle + 0.06)], pose)
        for room in rooms:
            room.add(scene)
    assert rooms[0].labels_at([np.add(middle, (0, 0, 0.06))]).all()
    assert not rooms[1].labels_at([np.add(middle, (0, 0, 0.06))]).any() and not rooms[1].objects


def test_memory_follows_the_surface_and_not_the_frames():
    sizes, room = [], ds.Map()
    for _ in range(3):
        for number, pose in enumerate(circling(12)):
            room.add(exact_scene([*shell(), CRATE, chair(0.6, 0.8 - number % 3 * 0.8)], pose))
        sizes.append((len(room.fusion.voxels), len(room.fusion.parts.by_number)))
    assert sizes[2][0] < 1.01 * sizes[1][0] and sizes[2][1] <= sizes[1][1] + 1
