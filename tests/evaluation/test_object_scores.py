import math

import numpy as np
import pytest

import depthsight as ds
from depthsight.evaluation.objects import (
    OverlapScores,
    PanopticScores,
    PlacementScores,
    goods,
    region_classes,
)
from depthsight.scene import id_map


def strips(*runs):
    """An id map of 640x480 from (id, columns) runs; the rest is 0."""
    row = np.repeat(*zip(*runs, strict=True))
    return np.tile(np.pad(row, (0, 640 - len(row))), (480, 1))


def thing(x0, x1, **measures):
    mask = np.ones((480, x1 - x0), bool)
    return ds.SceneObject(1, 1.0, (x0, 0, x1, 480), mask, (480, 640), **measures)


def test_overlap_pairs_one_to_one_and_averages_over_frames():
    scores, truth = OverlapScores(), strips((1, 60), (7, 40), (0, 50), (3, 50))
    scores.add(truth, strips((0, 150), (9, 50)))
    scores.add(truth, strips((2, 100), (0, 50), (1, 50)))
    assert scores.frame_f == pytest.approx([100 * 100 / 200, 100 * 220 / 300])
    # The merged pair's better half has an F of exactly 0.75.
    assert scores.frame_found == pytest.approx([100 / 3, 100 / 3])
    assert scores.f == pytest.approx(np.mean(scores.frame_f))


def test_overlap_of_empty_frames():
    scores, nothing, one = OverlapScores(), strips((0, 1)), strips((1, 9))
    scores.add(nothing, nothing)
    assert math.isnan(scores.f)
    scores.add(nothing, one)
    scores.add(one, nothing)
    assert (scores.frame_f, scores.frame_found) == ([0, 0], [0])


def test_goods_are_at_most_half_a_metre_long():
    short, tall = thing(0, 5, size=(0.5, 0.1, 0.1)), thing(5, 9, size=(0.1, 0.1, 0.6))
    unmeasured = thing(9, 12)
    found = id_map(goods([short, tall, unmeasured]), (480, 640))
    assert np.array_equal(found, strips((1, 5), (0, 4), (2, 3)))


def test_panoptic_quality_by_hand():
    wall, chair, table = 1, 2, 3
    scores = PanopticScores(np.array([False, False, True, True, True]))
    truth = strips((1, 100), (2, 100), (3, 100), (4, 100), (5, 1), (1, 99))
    classes = [0, wall, chair, chair, table, table]
    # A chair with IoU 0.8, one called a table, a table, a speck, and a chair in the void.
    found = strips((0, 120), (1, 80), (2, 100), (3, 100), (0, 50), (4, 1), (0, 49), (5, 100))
    scores.add(truth, classes, found, [0, chair, table, table, chair, chair])
    assert scores.by_class[[chair, table]] == pytest.approx([80 / 1.5, 100 / 1.5])
    assert scores.quality == pytest.approx(60)


def test_void_does_not_lower_an_iou():
    scores = PanopticScores(np.array([False, True]))
    scores.add(strips((1, 50)), [0, 1], strips((1, 300)), [0, 1])
    assert scores.quality == 100


def test_placement_is_against_the_median_depth_without_holes():
    scores, truth = PlacementScores(), strips((1, 100), (2, 100), (3, 100), (4, 100))
    depth = strips((0, 60), (2, 30), (9, 10), (3, 300)).astype(np.float32)
    placed = thing(0, 100, position=(0, 0, 2.25)), thing(100, 200, position=(0, 0, 3.5))
    scores.add(truth, depth, [*placed, thing(200, 340)])
    assert (scores.errors, scores.missed) == ([0.25, 0.5, math.inf], 1)
    assert scores.within == pytest.approx(100 / 3)


def test_a_region_has_its_commonest_label():
    assert region_classes(strips((2, 10)), strips((5, 4), (3, 600))).tolist() == [0, 0, 3]
