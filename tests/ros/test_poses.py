import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from depthsight.geometry.registration import rigid
from depthsight.ros.poses import quaternion


@given(st.lists(st.floats(-4, 4), min_size=3, max_size=3))
def test_quaternions_give_back_their_rotation(vector):
    for matrix in (Rotation.from_rotvec(vector).as_matrix(), np.diag([1.0, -1, -1])):
        back = Rotation.from_quat(quaternion(rigid(matrix, np.zeros(3))))
        assert back.as_matrix() == pytest.approx(matrix, abs=1e-4)
