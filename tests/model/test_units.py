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


def test_a_room_is_no_close_up(room):
    assert refused(room, 0.2, height=0.28) and not refused(room, 0.2)


def test_holes_prove_nothing(room):
    assert not refused(room, np.zeros_like(room.depth))
