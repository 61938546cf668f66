"""What CUDA runs, here on PyTorch's CPU, against the CPU's own path."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rooms import Box, render

import depthsight as ds
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import Surface
from depthsight.model import inputs, labels
from depthsight.model.card import ClassSet
from depthsight.model.torch.around import cues_on, decide_on_device
from depthsight.model.torch.engine import load_engine

ROOM = render([Box((0.3, 2.5), (0.8, 0.6, 0.7)), Box((-0.6, 2), (0.3, 0.3, 0.4))], 1.3, 25)
SIX = ClassSet(tuple("-abcdef"), tuple(range(7)))
THREE = ClassSet(tuple("-abc"), (0, 1, 1, 2, 3, 3, 3))


def sights():
    frame, grid = ROOM.frame, (18, 13)
    depth = frame.depth * (np.random.default_rng(0).random(frame.depth.shape) > 0.3)
    picture = inputs.colour_input(frame.rgb, grid)
    surface = Surface.from_depth(depth, frame.camera, inputs.cue_size(grid))
    known = [(surface, Floor(True, 1.3, ROOM.up), ROOM.up), (surface, Floor(), ROOM.up)]
    unknown = [(surface, Floor(), None), (None, Floor(), None)]
    return [inputs.Sight(picture, *parts) for parts in known + unknown]


def test_a_batch_has_the_cues_of_each_frame():
    expected = np.array([inputs.cues(*sight) for sight in sights()])
    assert [np.count_nonzero(maps.any((1, 2))) for maps in expected] == [14, 12, 9, 3]
    assert np.abs(cues_on(torch.device("cpu"), sights()).numpy() - expected).max() < 1e-4


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 99), st.integers(17, 150), st.integers(1, 150), st.sampled_from([SIX, THREE]))
def test_the_labels_are_the_cpus(seed, width, height, classes):
    scores = np.random.default_rng(seed).normal(0, 3, (12, 16, 6)).astype(np.float32)
    expected = labels.decide(labels.group_scores(scores, classes), (width, height))
    found = decide_on_device(torch.from_numpy(scores), classes, (width, height))
    assert found.dtype == np.uint8 and np.count_nonzero(found != expected) <= 1


def test_no_step_mixes_in_a_tensor_of_another_device():
    assert cues_on(torch.device("meta"), sights()).shape == (4, 14, 104, 144)
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):  # its last step
        decide_on_device(torch.empty(12, 16, 6, device="meta"), THREE, (64, 48))


@pytest.mark.parametrize("tokens", [None, 96])
def test_objects_come_from_tensors_as_from_arrays_and_the_scene_pickles(tokens):
    on_cpu = ds.load(precision="float32", tokens=tokens)
    engine = load_engine(on_cpu.engine.weights, "cpu", half=False)
    scene = ds.Model(on_cpu.card, engine, on_cpu.classes, on_cpu.finder).segment(ROOM.frame)
    copied, expected = pickle.loads(pickle.dumps(scene)), on_cpu.segment(ROOM.frame)
    assert torch.is_tensor(scene.features.tokens) and torch.is_tensor(scene.features.cues)
    assert isinstance(copied.features.tokens, np.ndarray) and len(expected.objects) >= 2
    for found in scene, copied:
        assert np.mean(found.instances == expected.instances) > 0.9995
