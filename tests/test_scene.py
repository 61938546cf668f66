import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from rooms import Box, render

import depthsight as ds

LAZY = {"probabilities", "confidence", "height", "objects"}


@pytest.fixture(scope="module")
def frame():
    return render([Box((0.3, 2.5), (0.8, 0.6, 0.7))], pitch=25).frame


@pytest.mark.parametrize(("name", "classes"), [("fast", 40), ("fast", 13), ("paper", 4)])
def test_probabilities_cover_the_picture_and_agree_with_the_labels(frame, name, classes):
    scene = ds.load(name, classes=classes).segment(frame)
    rows, columns, count = scene.probabilities.shape
    assert (count, scene.probabilities.dtype) == (classes, np.float32)
    assert scene.probabilities.sum(2) == pytest.approx(1, abs=1e-4)
    y, x = ((np.arange(n) + 0.5) / n for n in (rows, columns))
    at_centres = scene.labels[np.ix_((y * 480).astype(int), (x * 640).astype(int))]
    assert np.mean(scene.probabilities.argmax(2) + 1 == at_centres) > 0.98


@pytest.mark.parametrize("name", ["fast", "paper"])
def test_a_scene_pickles_before_anything_is_computed(frame, name):
    scene = ds.load(name).segment(frame)
    copy = pickle.loads(pickle.dumps(scene))
    assert not LAZY & (vars(scene).keys() | vars(copy).keys())
    assert np.array_equal(copy.probabilities, scene.probabilities)
    assert [thing.box for thing in copy.objects] == [thing.box for thing in scene.objects] != []


def test_features_stay_those_of_their_own_frame(fast, frame):
    first = fast.segment(frame).features
    tokens, cues = first.tokens.copy(), first.cues.copy()
    fast.segment(render(pitch=5).frame)
    assert np.array_equal(first.tokens, tokens)
    assert np.array_equal(first.cues, cues)
    assert cues.shape[1:] == (8 * tokens.shape[0], 8 * tokens.shape[1])


def test_writing_into_a_frame_changes_no_scene_of_it(fast, frame):
    mine, expected = ds.Frame(frame.rgb, frame.depth, frame.camera), fast.segment(frame)
    scene = fast.segment(mine)
    mine.rgb[:], mine.depth[:] = 0, 9
    assert np.array_equal(scene.height, expected.height)
    assert [thing.size for thing in scene.objects] == [thing.size for thing in expected.objects]


def test_two_scenes_find_their_objects_at_the_same_time():
    both_inside = threading.Barrier(2, timeout=20)
    finder = SimpleNamespace(find=lambda _: [both_inside.wait()])
    scenes = [ds.Scene(None, None, (), ds.Floor(), None, finder) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda scene: scene.objects, scenes)) == [[0], [1]]
