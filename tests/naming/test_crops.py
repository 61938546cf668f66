import numpy as np
import pytest

from depthsight.naming.crops import LONGEST_SIDE, crop_of


def picture_with(box, shape=(480, 640)):
    x0, y0, x1, y1 = box
    rgb = np.zeros((*shape, 3), np.uint8)
    rgb[y0:y1, x0:x1] = 255
    return rgb, box, np.ones((y1 - y0, x1 - x0), bool)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("box", [(300, 200, 340, 220), (0, 0, 9, 70), (100, 50, 640, 480)])
def test_the_mask_lies_on_the_object(box, turns):
    rgb, box, box_mask = picture_with(box)
    crop = crop_of(rgb, box, box_mask, turns)
    assert max(crop.mask.shape) <= LONGEST_SIDE
    assert (crop.mask == (crop.rgb[..., 0] > 127)).mean() > 0.99
    assert not crop.mask.all()
    assert not np.shares_memory(crop.rgb, rgb)
    assert np.array_equal(crop.mask, np.rot90(crop_of(rgb, box, box_mask).mask, turns))


def test_a_wire_across_a_large_picture_keeps_its_mask():
    assert crop_of(*picture_with((0, 700, 1920, 701), (1080, 1920))).mask.any()
