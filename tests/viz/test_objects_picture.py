from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import scene_with

from depthsight import Camera, Floor, Frame, SceneObject
from depthsight.viz.objects import objects_picture

CAMERA = Camera(400, 400, 319.5, 239.5)
SQUARE = SceneObject(1, 1.0, (270, 190, 370, 290), np.ones((100, 100), bool), (480, 640))
CUBE = replace(SQUARE, position=(0, 0, 2.5), size=(1, 1, 1), up=(0, -1, 0), yaw=0.0)


def drawn(*things):
    frame = Frame(np.zeros((480, 640, 3), np.uint8), np.ones((480, 640)), CAMERA)
    scene = scene_with(frame, np.ones((480, 640), np.uint8), ("void", "box"), Floor())
    return objects_picture(scene.with_objects(things), 640)


def inked(picture):
    x, y, width, height = cv2.boundingRect((picture.max(2) > 100).view(np.uint8))
    return x, y, x + width - 1, y + height - 1


def test_the_outline_lies_on_the_mask_and_the_box_on_its_nearest_face():
    assert inked(drawn(SQUARE)) == pytest.approx((270, 190, 369, 289), abs=1)
    assert inked(drawn(CUBE)) == pytest.approx((219.5, 139.5, 419.5, 339.5), abs=1)
    assert not drawn(CUBE)[150:180, 230:410].any()  # where its far edges would be


def test_a_box_that_reaches_behind_the_camera_is_left_out():
    assert np.array_equal(drawn(replace(CUBE, position=(0, 0, 0.3))), drawn(SQUARE))


@pytest.mark.parametrize("name", ["oat milk", "two\nlines", "椅子", "x" * 500])
def test_any_name_is_one_short_line_on_its_object(name):
    changed = (drawn(replace(SQUARE, name=name)) != drawn(SQUARE)).any(2)
    x, y, width, height = cv2.boundingRect(changed.view(np.uint8))
    assert 0 < height <= 26 and 190 < y < 290 and x < 370 and 270 < x + width < 480
