import cv2
import numpy as np
import pytest
from rooms import FIRST_BOX, Box, render

import depthsight as ds
from depthsight.naming.hiding import hidden_share


def share(frame, mask):
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return hidden_share(frame, (x, y, x + width, y + height), mask[y : y + height, x : x + width])


@pytest.mark.parametrize(("camera_height", "pitch"), [(0.2, 5), (0.55, 25), (1.5, 55)])
def test_the_floor_in_front_hides_nothing(camera_height, pitch):
    box = Box((0, 1), (0.2, 0.1, 0.15), yaw=20)
    room = render([box], camera_height=camera_height, pitch=pitch, size=(640, 480))
    assert share(room.frame, room.ids == FIRST_BOX) < 0.03


@pytest.mark.parametrize(
    ("left", "beside", "expected"), [(200, 0.8, 0.25), (200, 1.2, 0), (200, 0, 0), (0, 2, 0.25)]
)
def test_one_side_of_a_square_is_a_quarter(left, beside, expected):
    depth = np.full((480, 640), 2.0)
    depth[200:300, left : left + 100], depth[:, :left] = 1, beside
    frame = ds.Frame(np.zeros((480, 640, 3), np.uint8), depth)
    assert share(frame, depth == 1) == pytest.approx(expected, abs=0.03)


def test_the_border_of_a_crop_hides_nothing():
    assert share(ds.Frame(np.zeros((90, 60, 3), np.uint8)), np.ones((90, 60), bool)) == 0
