import numpy as np
from following import look, posed
from hypothesis import given, settings
from hypothesis import strategies as st

from depthsight.mapping.tracking.alignment import Aligner
from depthsight.mapping.tracking.view import View
from depthsight.mapping.tracking.warp import travel

degrees = st.floats(-3, 3)


@settings(max_examples=10)
@given(degrees, degrees, degrees, st.floats(-0.05, 0.05))
def test_it_finds_a_small_motion(pitch, yaw, roll, rise):
    first, second = posed(look()), posed(look(25 + pitch, 1.2 + rise, yaw=yaw, roll=roll))
    found = Aligner(View.from_frame(first)).align(View.from_frame(second), np.eye(4))
    metres, turn = travel(np.linalg.inv(second.pose) @ first.pose @ found.earlier_from_view)
    assert metres < 0.015 and turn < 0.3
    assert found.deviation < 0.02


def test_it_doubts_a_motion_along_a_bare_wall():
    view = View.from_frame(look(0, 1.5, (), size=(160, 60)).frame)
    assert Aligner(view).align(view, np.eye(4)).deviation > 0.1
