import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsight.model import labels
from depthsight.model.card import ClassSet
from depthsight.model.inputs import choose_grid
from depthsight.scene import softmax


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.sampled_from([2, 4, 8]))
def test_two_classes_match_resizing_every_score(seed, rows, columns, factor):
    scores = np.random.default_rng(seed).normal(size=(rows, columns, 2)).astype(np.float32)
    size = columns * factor, rows * factor
    assert (labels.decide(scores, size) == cv2.resize(scores, size).argmax(2) + 1).all()


def test_many_classes_nearly_match_resizing_every_score():
    coarse = np.random.default_rng(0).normal(size=(6, 8, 40)).astype(np.float32)
    scores = cv2.resize(coarse, (80, 60), interpolation=cv2.INTER_CUBIC)
    exact = cv2.resize(scores, (640, 480)).argmax(2) + 1
    assert (labels.decide(scores, (640, 480)) == exact).mean() > 0.998


@given(st.integers(1, 900), st.integers(1, 900))
def test_labels_have_any_size_and_are_never_void(width, height):
    scores = np.random.default_rng(0).normal(size=(15, 20, 5)).astype(np.float32)
    result = labels.decide(scores, (width, height))
    assert (result.shape, result.dtype) == ((height, width), np.uint8)
    assert 1 <= result.min() <= result.max() <= 5


def test_a_group_wins_by_the_sum_of_its_members():
    scores = np.log(np.array([[[0.4, 0.3, 0.3]]], np.float32)) + 50
    grouped = labels.group_scores(scores, ClassSet(("void", "a", "b"), (0, 1, 2, 2)))
    assert labels.decide(grouped, (1, 1)) == 2
    assert softmax(grouped).max() == pytest.approx(0.6, abs=1e-4)


@pytest.mark.parametrize(
    ("size", "grid"),
    [((640, 480), (20, 15)), ((1280, 720), (23, 13)), ((480, 640), (15, 20)), ((9, 9), (17, 17))],
)
def test_the_grid_follows_the_aspect_within_the_budget(size, grid):
    assert choose_grid(size, 300) == grid
