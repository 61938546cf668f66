"""From proposals to things, on proposals that are made by hand."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsight.model.finder import judge_weights
from depthsight.model.inputs import CUES
from depthsight.objects.masks import Proposals
from depthsight.objects.outlines import Contest
from depthsight.objects.roles import Kind, roles_of
from depthsight.objects.snapping import snapped
from depthsight.objects.things import find_things

NAMES = ("void", "wall", "table", "mug", "poster", "otherprop")
SIZE = (320, 240)
# A judge whose verdict on parts is its bias.
APART = {"hidden.weight": np.zeros((21, 1)), "hidden.bias": 0, "out.weight": np.zeros((1, 1))}
APART, TOGETHER = (judge_weights() | APART | {"out.bias": np.array([bias])} for bias in (-2, 2))


def things_in(ids, kinds, labels, sure=0.9, judge=APART, has_depth=0, names=NAMES):
    """`ids` is (24, 32), on the seeds. Every seed proposes exactly its own segment."""
    count = ids.max() + 1
    terms = np.dstack([np.eye(count)[ids.repeat(2, 0).repeat(2, 1)], np.ones((48, 64))])
    coefficients = np.dstack([4 * np.eye(count)[ids], np.full(ids.shape, -2)])
    maps = terms, coefficients, np.full((*ids.shape, 1), 0.9), np.eye(3)[np.take(kinds, ids)]
    chances = labels = labels if np.ndim(labels) > 1 else np.take(labels, ids)
    if labels.ndim == 2:
        chances = np.where(labels[..., None] == np.arange(1, 6), sure, (1 - sure) / 4)
    cues = np.zeros((48, 64, 9), np.float32)
    cues[::2, ::2, CUES.index("has depth")] = has_depth
    proposals = Proposals(*(values.astype(np.float32) for values in maps), cues)
    rgb = np.zeros((*SIZE[::-1], 3), np.uint8)
    return find_things(proposals, chances.astype(np.float32), roles_of(names), judge, rgb)


def boxes(*windows):
    ids = np.zeros((24, 32), int)
    for number, (x0, y0, x1, y1) in enumerate(windows, 1):
        ids[y0:y1, x0:x1] = number
    return ids


TWO = boxes((4, 4, 10, 12), (10, 4, 20, 12))
WALL_AND_PROPS = [Kind.STRUCTURE, Kind.PROP, Kind.PROP]


def test_each_mask_is_a_thing_with_its_class_and_box_and_the_largest_comes_first():
    found = things_in(TWO, WALL_AND_PROPS, [1, 3, 4])
    assert [(t.label, t.box) for t in found] == [(4, (100, 40, 200, 120)), (3, (40, 40, 100, 120))]
    assert [t.confidence for t in found] == pytest.approx([0.9, 0.9])


def test_the_judge_joins_neighbours():
    ids = boxes((0, 0, 16, 24))
    assert len(things_in(ids, [Kind.PROP] * 2, [3, 3])) == 2
    (whole,) = things_in(ids, [Kind.PROP] * 2, [3, 3], judge=TOGETHER)
    assert whole.box_mask.shape == SIZE[::-1]
    assert whole.box_mask.all()


def test_a_body_that_is_labelled_wall_gets_the_catch_all_class():
    found = things_in(TWO, WALL_AND_PROPS, [1, 1, 1])
    assert [t.label for t in found] == [5, 5]
    assert max(t.confidence for t in found) < 0.1


def test_a_sure_label_makes_a_thing_of_what_the_finder_takes_for_wall():
    labels = np.where(boxes((8, 6, 20, 16)), 4, 1)
    (poster,) = things_in(boxes(), [Kind.STRUCTURE], labels)
    assert poster.label == 4
    assert poster.box == pytest.approx((80, 60, 200, 160), abs=2)


def test_print_on_a_prop_is_no_thing_of_its_own():
    ids, labels = boxes((4, 4, 28, 20)), boxes((4, 4, 28, 20), (8, 8, 14, 14))
    (mug,) = things_in(ids, WALL_AND_PROPS, np.take([1, 3, 4], labels))
    assert mug.label == 3


@pytest.mark.parametrize(("sure", "count"), [(0.9, 1), (0.35, 0)])
def test_furniture_that_runs_out_of_the_picture_needs_a_likely_class(sure, count):
    ids = boxes((0, 12, 32, 24))
    assert len(things_in(ids, [Kind.STRUCTURE, Kind.FURNITURE], [1, 2], sure)) == count


def chances_of(ids, *rows):
    return np.take(np.array(rows), ids, 0)


def test_a_class_that_spreads_from_a_neighbour_gives_way_to_the_things_own():
    ids, kinds = boxes((2, 2, 30, 22), (12, 8, 20, 14)), [Kind.STRUCTURE, Kind.FURNITURE, Kind.PROP]
    chances = chances_of(ids, [1, 0, 0, 0, 0], [0, 0.95, 0, 0, 0.05], [0, 0.55, 0.4, 0, 0.05])
    table, mug = things_in(ids, kinds, chances)
    assert (table.label, mug.label) == (2, 3)
    assert mug.confidence == pytest.approx(0.4)


@pytest.mark.parametrize(("last", "label"), [("otherprop", 5), ("bowl", 3)])
def test_a_doubtful_class_gives_way_to_the_catch_all_if_there_is_one(last, label):
    ids = boxes((4, 4, 10, 12))
    chances = chances_of(ids, [0.4, 0.15, 0.15, 0.15, 0.15], [0.2, 0.2, 0.25, 0.2, 0.15])
    (thing,) = things_in(ids, WALL_AND_PROPS, chances, names=(*NAMES[:-1], last))
    assert thing.label == label


def test_a_model_whose_classes_are_all_of_the_building_finds_nothing():
    names = "void", "wall", "floor", "ceiling", "door", "window"
    assert things_in(TWO, WALL_AND_PROPS, [1, 3, 4], names=names) == []


@pytest.mark.parametrize("kind", Kind)
def test_what_is_past_the_range_is_no_object_however_sure_its_label(kind):
    ids = boxes((0, 0, 10, 12))
    arguments = ids, [Kind.STRUCTURE, kind], [1, 2]
    assert things_in(*arguments, has_depth=ids == 0) == []
    assert len(things_in(*arguments, has_depth=1)) == len(things_in(*arguments, has_depth=0)) == 1


@pytest.mark.parametrize("error", [-2, 2])
def test_an_outline_moves_toward_the_edge_of_a_colour_and_stays_where_there_is_none(error):
    truth, mask = np.zeros((2, 44, 44), bool)
    truth[10:34, 10:34] = mask[10:34, 10 + error : 34 + error] = True
    rgb = np.where(truth[..., None], (200, 30, 30), (90, 90, 90)).astype(np.uint8)
    sides = np.s_[14:30]  # corners are rounded
    assert (snapped(mask, rgb, 4) != truth)[sides].sum() <= (mask != truth)[sides].sum() / 2
    assert (snapped(mask, rgb * 0, 4)[sides] == mask[sides]).all()


@given(st.integers(0, 99), st.integers(1, 400), st.integers(1, 400))
def test_outlines_never_overlap_and_fill_their_boxes_to_each_side(seed, width, height):
    contest, cover = Contest((32, 48), -9), np.zeros((height, width), int)
    for plane in np.random.default_rng(seed).normal(size=(5, 4, 6)).astype(np.float32):
        contest.enter(np.s_[0:, 0:], cv2.resize(plane, (48, 32)))
    outlines = contest.outlines(np.zeros((height, width, 3), np.uint8))
    for (x0, y0, x1, y1), mask in filter(None, outlines):
        assert cv2.boundingRect(mask.view(np.uint8)) == (0, 0, x1 - x0, y1 - y0)
        cover[y0:y1, x0:x1] += mask
    assert cover.max() == 1 or width * height < 9
    assert cover.mean() > 0.85 or width * height < 400
