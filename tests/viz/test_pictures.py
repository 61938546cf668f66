import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depthsight.viz import pictures
from depthsight.viz.palette import palette


def test_every_class_has_its_own_colour_and_the_floor_keeps_its_own():
    names = ["void", "floor", "Floor", *map(str, range(253))]
    assert len(np.unique(palette(names), axis=0)) == 256
    assert np.array_equal(palette(names)[1], palette(["void", "wall", "floor"])[2])


def test_holes_alone_are_black():
    depth = np.array([[0, 0.3, 1, 90]], np.float32)
    height = np.array([[np.nan, -9, 0, 9]], np.float32)
    for picture in (pictures.depth_picture(depth), pictures.height_picture(height)):
        assert picture.any(2).tolist() == [[False, True, True, True]]


def test_a_name_is_written_inside_its_class():
    labels = np.ones((240, 640), np.uint8)
    labels[:, 400:] = 2
    named = pictures.with_names(np.zeros((240, 640, 3), np.uint8), labels, ["void", "", "sofa"])
    assert named[:, 400:].any() and not named[:, :400].any()


@given(st.text(max_size=30))
def test_any_name_takes_one_line(name):
    assert pictures.legend_strip({name + "\nmore": (1, 2, 3)}, 200).shape == (36, 200, 3)
