import numpy as np
import pytest
from masks import GivenMasks, roughened
from rooms import FIRST_BOX, Box, render

import depthsight as ds
from depthsight.naming.snapping import snapped


@pytest.mark.parametrize("skirt", [-2, 2])
@pytest.mark.parametrize("has_depth", [True, False])
def test_a_rough_mask_becomes_the_exact_one(skirt, has_depth):
    room = render([Box((0, 1), (0.12, 0.07, 0.2), yaw=30)], camera_height=0.55, pitch=25)
    truth = room.ids == FIRST_BOX
    (thing,) = GivenMasks(roughened(truth.astype(np.uint8), skirt=skirt), (1,)).things()
    (x0, y0, x1, y1), mask = snapped(room.frame if has_depth else ds.Frame(room.frame.rgb), thing)
    found = np.zeros_like(truth)
    found[y0:y1, x0:x1] = mask
    assert np.count_nonzero(found != truth) < 0.1 * np.count_nonzero(thing.mask != truth)
