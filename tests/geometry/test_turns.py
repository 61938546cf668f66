from dataclasses import replace

import numpy as np
import pytest
from rooms import Box, render

from depthsight.geometry.points import unproject
from depthsight.geometry.turns import turn_frame, turn_image, turn_vector, turns_to_upright


@pytest.mark.parametrize("turns", range(-1, 5))
def test_a_turned_frame_holds_the_same_points_in_the_turned_axes(turns):
    frame = render([Box((0.3, 2), (0.5, 0.5, 0.5))], size=(32, 24)).frame
    frame = replace(frame, camera=replace(frame.camera, fx=30, cx=16.2, cy=10.9))
    turned = turn_frame(frame, turns)
    expected = turn_vector(unproject(frame.depth, frame.camera), turns)
    assert np.array_equal(turned.rgb, turn_image(frame.rgb, turns))
    assert unproject(turned.depth, turned.camera) == pytest.approx(
        np.rot90(expected, turns, (1, 2)), abs=1e-5
    )


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (60, 40), (-50, -40)])
def test_the_turns_to_upright_undo_a_turn(turns, pitch, roll):
    up = render(pitch=pitch, roll=roll, size=(4, 3)).up
    assert turns_to_upright(turn_vector(up, -turns)) == turns


@pytest.mark.parametrize("pitch", [80, 90, 100, -85])
def test_a_view_straight_down_or_up_is_left_as_it_is(pitch):
    assert turns_to_upright(render(pitch=pitch, roll=90, size=(4, 3)).up) == 0
