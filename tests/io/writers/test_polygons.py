import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from depthsight.datasets.shapes import fill_polygons
from depthsight.io.writers.polygons import polygons_of


def flat(mask):
    return [polygon.ravel().tolist() for polygon in polygons_of(mask)]


def test_a_frame_with_a_thing_inside_comes_back_exactly():
    mask = np.zeros((40, 50), bool)
    mask[:30, 10:50] = True
    mask[5:25, 15:30] = mask[5:10, 35:45] = False
    mask[10:15, 20:25] = True
    polygons = flat(mask)
    assert len(polygons) == 2 and len(polygons[1]) == 8
    assert np.array_equal(fill_polygons(polygons, (50, 40)), mask)
    assert np.array_equal(coco.decode(coco.merge(coco.frPyObjects(polygons, 40, 50))), mask)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (3, 2)])
def test_the_smallest_and_thinnest_things_stay(shape):
    assert fill_polygons(flat(np.ones(shape, bool)), shape[::-1]).all()


def test_an_empty_mask_has_none():
    assert polygons_of(np.zeros((3, 3), bool)) == []


@given(st.integers(0, 2**32))
def test_blobs_keep_their_shape_with_few_corners(seed):
    noise = np.random.default_rng(seed).normal(size=(5, 6))
    smooth = cv2.resize(noise, (120, 100), interpolation=cv2.INTER_CUBIC)
    mask = smooth > np.median(smooth)
    polygons = flat(mask)
    filled = fill_polygons(polygons, (120, 100))
    assert (filled & mask).sum() > 0.96 * (filled | mask).sum()
    edges = (mask[1:] != mask[:-1]).sum() + (mask[:, 1:] != mask[:, :-1]).sum()
    assert sum(map(len, polygons)) / 2 < edges / 2
