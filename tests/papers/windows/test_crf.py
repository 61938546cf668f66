import itertools

import numpy as np
import pytest
import rooms
from hypothesis import given
from hypothesis import strategies as st

from depthsight.papers.windows.crf import Field
from depthsight.papers.windows.maps import frame_maps
from depthsight.papers.windows.superpixels import Graph, neighbours, superpixel_graph
from depthsight.papers.windows.training.smoothing import LabelledGraph, fit_crf, fit_svm, tune
from depthsight.training.loop import Schedule

GRID = neighbours(np.arange(9).reshape(3, 3))


def random_field(rng, edges, coupling=1.0, classes=3):
    unary = rng.normal(size=(edges.max() + 1, classes))
    return Field(unary, edges, rng.normal(0, coupling, (edges.shape[1], classes, classes)))


def brute_force(field):
    nodes, classes = field.unary.shape
    labellings = np.array(list(itertools.product(range(classes), repeat=nodes)))
    totals = field.unary[np.arange(nodes), labellings].sum(1)
    for (a, b), table in zip(field.edges.T, field.pairwise, strict=True):
        totals += table[labellings[:, a], labellings[:, b]]
    return labellings[totals.argmax()]


@given(st.integers(2, 7), st.integers(0, 10_000))
def test_inference_equals_brute_force_on_trees(nodes, seed):
    rng = np.random.default_rng(seed)
    children = np.arange(1, nodes)
    field = random_field(rng, rng.permuted([rng.integers(children), children], axis=0), classes=4)
    np.testing.assert_array_equal(field.best_labels(), brute_force(field))


@pytest.mark.parametrize(("coupling", "share"), [(0.3, 1.0), (1.0, 0.9)])
def test_inference_equals_brute_force_on_grids_unless_they_are_frustrated(coupling, share):
    rng = np.random.default_rng(0)
    fields = [random_field(rng, GRID, coupling) for _ in range(60)]
    exact = [np.array_equal(field.best_labels(), brute_force(field)) for field in fields]
    assert np.mean(exact) >= share


@given(st.integers(0, 10_000))
def test_conditional_scores_are_those_of_changing_one_node_and_none_gains(seed):
    field = random_field(np.random.default_rng(seed), GRID, 3)
    labels = field.best_labels()
    scores = field.conditional(labels)
    np.testing.assert_array_equal(scores.argmax(1), labels)
    for node, label in itertools.product(range(9), range(3)):
        changed = np.where(np.arange(9) == node, label, labels)
        gain = scores[node, label] - scores[node, labels[node]]
        assert field.score(changed) - field.score(labels) == pytest.approx(gain)


def test_a_single_node_takes_its_best_class():
    field = Field(np.array([[0.0, 2, 1]]), np.empty((2, 0), int), np.empty((0, 3, 3)))
    assert field.best_labels().tolist() == [1]


def test_neighbours_touch_along_a_side():
    assert neighbours(np.array([[0, 1], [2, 3]])).T.tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]


def test_superpixels_follow_depth_where_colour_shows_nothing():
    room = rooms.render([rooms.Box((0, 2), (0.8, 0.2, 1.3))], pitch=0, size=(320, 240))
    room.frame.rgb[:] = 128
    maps = frame_maps(room.frame, "floor")
    box = room.ids == rooms.FIRST_BOX
    segments, graph = superpixel_graph(maps, np.float32(np.dstack([box, ~box])))
    assert 400 < len(graph.nodes) < 600
    assert np.mean((graph.nodes[segments, 0] > 0.5) == box) > 0.999
    assert np.median(np.abs(graph.nodes[segments, 2] - room.height)) < 0.08

    upper, lower = graph.nodes[graph.edges, 0] > 0.5
    _, contrast, step, angle, vertical = graph.edge_features.T
    assert contrast.max() < 1e-3 and vertical.min() >= 0
    assert step[~upper & lower].min() > 0.9 and step[upper & ~lower].max() < -0.9
    assert np.median(angle) < 0.01 and np.isclose(angle, 1, atol=0.05).any()


def noisy_stripes(rng):
    """Three bands of one class each, under probabilities that are often wrong."""
    truth = rng.permutation(3).repeat([16, 16, 32])
    edges = neighbours(np.arange(64).reshape(8, 8))
    odds = np.exp(1.2 * np.eye(3)[truth] + rng.normal(size=(64, 3)))
    nodes = np.float32(np.hstack([odds / odds.sum(1, keepdims=True), np.zeros((64, 1))]))
    features = np.zeros((edges.shape[1], 5), np.float32)
    features[:, 0], features[:, 1] = 1, truth[edges[0]] != truth[edges[1]]
    counts = np.float32(10 * np.eye(3)[truth] * (rng.random((64, 1)) > 0.1))
    return LabelledGraph(Graph(nodes, edges, features), counts)


def accuracy(smoother, graphs):
    bias = np.zeros(graphs[0].counts.shape[1], np.float32)
    labels = np.concatenate([smoother.scores(g.graph, bias).argmax(1) for g in graphs])
    counts = np.vstack([g.counts for g in graphs])
    return counts[np.arange(len(counts)), labels].sum() / counts.sum()


def test_the_crf_learns_to_use_its_edges():
    rng = np.random.default_rng(0)
    graphs = [noisy_stripes(rng) for _ in range(40)]
    crf = fit_crf(graphs[:30], np.full(3, 1 / 3), Schedule(80, 0.05))
    assert accuracy(fit_svm(graphs[:30]), graphs[30:]) < 0.75
    assert accuracy(crf, graphs[30:]) > 0.9


@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2], [1]])
def test_the_svm_reweights_probabilities(present):
    truth = np.repeat(present, 20)
    nodes = np.float32(np.eye(4)[(truth + 1) % 3])  # the network mistakes each class for the next
    graph = Graph(nodes, np.empty((2, 0), int), np.empty((0, 5)))
    labelled = [LabelledGraph(graph, np.eye(3)[truth])]
    assert accuracy(fit_svm(labelled), labelled) == 1


def test_tuning_favours_the_common_class_and_calibrates():
    rng = np.random.default_rng(0)
    truth = (rng.random(20_000) < 0.1).astype(int)
    evidence = rng.normal(truth - 0.5)  # is the log likelihood ratio
    scores = np.stack([0 * evidence, evidence], 1)
    tensors, confusion = tune(lambda bias: scores + bias, np.eye(2)[truth], np.array([0.9, 0.1]))
    assert tensors["class_bias"][1] == pytest.approx(np.log(0.6 / 1.4), abs=0.3)
    assert confusion.matrix.sum(1).tolist() == np.bincount(truth).tolist()
    halved, _ = tune(lambda bias: (scores + bias) / 2, np.eye(2)[truth], np.array([0.9, 0.1]))
    assert halved["sharpness"] == pytest.approx(2 * tensors["sharpness"], rel=0.02)
