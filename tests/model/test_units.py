from dataclasses import replace

import numpy as np
import pytest
from rooms import render

import depthsight as ds
from depthsight.model.units import check_units


@pytest.fixture(scope="module")
def room():
    return render(size=(160, 120)).frame


def refused(room, scale, assumed=True, colour=True, height=None):
    frame = replace(room, depth=room.depth * scale, unit_assumed=assumed)
    floor = ds.Floor(height is not None, height)
    try:
        check_units(frame, frame.depth, room.depth if colour else None, floor)
    except ds.InputError as error:
        assert "--depth-unit" in str(error) and "depth_unit=" in str(error)
        return True
    return False


@pytest.mark.parametrize("colour", [True, False])
@pytest.mark.parametrize("height", [None, 1.4])
@pytest.mark.parametrize("scale", [0.4, 1, 1.4, 5, 8, 10])
def test_an_assumed_unit(room, scale, height, colour):
    assert refused(room, scale, colour=colour, height=height and height * scale) == (scale >= 5)


@pytest.mark.parametrize("scale", [0.001, 0.2, 5, 1000])
def test_a_stated_unit_is_refused_only_when_absurd(room, scale):
    assert refused(room, scale, assumed=False) == (scale in (0.001, 1000))


def test_a_floor_at_a_usual_height_speaks_for_a_large_hall(room):
    assert refused(room, 2.6) and not refused(room, 2.6, height=1.4)
    assert refused(room, 5, height=1.25)


@pytest.mark.parametrize("scale", [0.05, 0.1, 0.2, 0.256])
@pytest.mark.parametrize("height", [None, 1.4])
def test_a_room_is_no_close_up(room, scale, height):
    assert refused(room, scale, height=height and height * scale)


def test_without_an_estimate_a_scene_within_reach_of_a_hand_is_too_near(room):
    assert refused(room, 0.3 / np.median(room.depth), colour=False)
    assert not refused(room, 0.45 / np.median(room.depth), colour=False)


def test_a_wall_close_by_is_no_miniature(room):
    wall = replace(room, depth=np.full_like(room.depth, 0.6), unit_assumed=True)
    check_units(wall, wall.depth, np.full_like(wall.depth, 2), ds.Floor())


def test_no_unit_is_less_than_twice_off(room):
    """A small attic at 2.1 m looked like 1.4 m."""
    estimate = replace(room, depth=room.depth * 1.4 / np.median(room.depth))
    assert not refused(estimate, 1.5) and not refused(estimate, 1.85)
    assert refused(estimate, 4)


def test_real_close_ups_pass_and_small_rooms_do_not(data, fast):
    for frame in ds.read_frames(data / "clutter/shelf"):
        assert frame.unit_assumed and fast.segment(frame).labels.any()
    room = next(ds.read_frames(data / "sequences/kitchen"))
    for scale in 0.1, 0.256:
        with pytest.raises(ds.InputError, match="--depth-unit"):
            fast.segment(replace(room, depth=room.depth * scale))


def test_holes_prove_nothing(room):
    assert not refused(room, np.zeros_like(room.depth))
