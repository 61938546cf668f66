"""Learning the superpixel SVM and the CRF, and tuning a model's scores on validation frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.papers.windows.smoothing import Smoother
from depthsight.papers.windows.superpixels import EDGE_FEATURES, Graph
from depthsight.training.loop import Batch, Schedule, fit

_SVM_C = 1.0
_CRF_C = 0.1
_GRAPHS_A_STEP = 4
_TRAINING_ROUNDS = 20
_BIAS_STRENGTHS = np.linspace(0, 1, 11)


@dataclass(frozen=True, eq=False)
class LabelledGraph:
    """A frame's graph, and (N, classes) how many pixels of each class each superpixel holds."""

    graph: Graph
    counts: Array

    @classmethod
    def count(cls, segments: Array, graph: Graph, labels: Array) -> "LabelledGraph":
        """Count a frame's labels, of any size, in its superpixels."""
        nodes, ids = graph.nodes.shape  # as many ids as features: the classes, and void
        pairs = segments * ids + resize_nearest(labels, (segments.shape[1], segments.shape[0]))
        counts = np.bincount(pairs.ravel(), minlength=nodes * ids).reshape(nodes, ids)
        return cls(graph, counts[:, 1:].astype(np.float32))


def fit_svm(graphs: Sequence[LabelledGraph]) -> Smoother:
    """A class-balanced linear SVM from a superpixel's mean probabilities to its commonest class."""
    joined = _labelled_part(graphs)
    classes = joined.counts.shape[1]
    truth, node = joined.counts.argmax(1), np.zeros((classes + 1, classes), np.float32)
    node[:classes] = -1  # a class that no superpixel has
    if len(np.unique(truth)) == 1:
        node[:classes, truth[0]] = 1
        return Smoother(node)
    svm = LinearSVC(C=_SVM_C, class_weight="balanced", dual=False)
    svm.fit(joined.graph.nodes[:, :classes], truth)
    weights = svm.coef_.T + svm.intercept_  # probabilities sum to 1, so the intercept folds in
    node[:classes, svm.classes_] = weights if weights.shape[1] > 1 else weights * [-1, 1]
    return Smoother(node)


def fit_crf(
    graphs: Sequence[LabelledGraph], shares: Array, schedule: Schedule, device: str = "cpu"
) -> Smoother:
    """A structured SVM: minimise |w|² / 2 + C times the sum of the frames' hinge losses.

    A superpixel's Hamming loss is that of its pixels, each weighted by 1 / its class's share.
    """
    crf = _CrfWeights(len(shares))
    typical_area = np.mean([g.counts.sum() / len(g.counts) for g in graphs])
    pixel_loss = (1 / (len(shares) * shares * typical_area)).astype(np.float32)

    def batches(step: int, share: slice) -> Batch:
        rng = np.random.default_rng([schedule.seed, step])
        chosen = rng.integers(len(graphs), size=_GRAPHS_A_STEP)[share]
        joined = _labelled_part([graphs[index] for index in chosen])
        node, edge = _violation(crf.smoother(), joined.graph, joined.counts * pixel_loss)
        return {"node": torch.tensor(node / len(chosen)), "edge": torch.tensor(edge / len(chosen))}

    def loss(net: nn.Module, batch: Batch) -> Tensor:
        return net(batch["node"], batch["edge"], 1 / (_CRF_C * len(graphs)))

    fit(crf, batches, loss, schedule, device=device)
    return crf.smoother()


class _CrfWeights(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.node = nn.Parameter(torch.eye(classes + 1, classes))
        self.edge = nn.Parameter(torch.zeros(len(EDGE_FEATURES), classes, classes))

    def forward(self, node: Tensor, edge: Tensor, penalty: float) -> Tensor:
        """The objective, but for the Hamming loss, which has no gradient."""
        size = self.node.square().sum() + self.edge.square().sum()
        return (self.node * node).sum() + (self.edge * edge).sum() + penalty * size / 2

    def smoother(self) -> Smoother:
        return Smoother(self.node.numpy(force=True).copy(), self.edge.numpy(force=True).copy())


def _violation(smoother: Smoother, graph: Graph, gains: Array) -> tuple[Array, Array]:
    """The features of the labelling that most violates the margin, less those of the truth."""
    hamming = gains.max(1, keepdims=True) - gains
    worst = smoother.field(graph, hamming).best_labels(_TRAINING_ROUNDS)
    wrong, right = _joint_features(graph, worst), _joint_features(graph, gains.argmax(1))
    return wrong[0] - right[0], wrong[1] - right[1]


def _joint_features(graph: Graph, labels: Array) -> tuple[Array, Array]:
    """What a labelling's score is linear in, shaped as the node and the edge weights."""
    chosen = np.eye(graph.nodes.shape[1] - 1, dtype=np.float32)[labels]
    first, second = chosen[graph.edges]
    return graph.nodes.T @ chosen, (graph.edge_features.T[:, None] * first.T) @ second


def _labelled_part(graphs: Sequence[LabelledGraph]) -> LabelledGraph:
    """Several graphs as one, without the superpixels that are all void."""
    starts = np.cumsum([0, *(len(g.counts) for g in graphs[:-1])])
    edges = np.hstack([g.graph.edges + start for g, start in zip(graphs, starts, strict=True)])
    counts = np.vstack([g.counts for g in graphs])
    kept = counts.sum(1) > 0
    kept_edges = kept[edges].all(0)
    graph = Graph(
        np.vstack([g.graph.nodes for g in graphs])[kept],
        (kept.cumsum() - 1)[edges[:, kept_edges]],
        np.vstack([g.graph.edge_features for g in graphs])[kept_edges],
    )
    return LabelledGraph(graph, counts[kept])


def tune(
    scores: Callable[[Array], Array], counts: Array, shares: Array
) -> tuple[dict[str, Array], Confusion]:
    """A model's "class_bias" and "sharpness", and its confusion with them.

    Training weighs all classes alike, which costs pixel accuracy. The bias gives back that part of
    the log class shares which is best for the sum of both accuracies. The sharpness then turns
    scores into calibrated log-probabilities.

    Args:
        scores: from a class bias to (N, classes) scores of the validation frames' regions.
        counts: (N, classes) the regions' true pixels.
    """
    prior = np.log(shares / shares.max())
    biases = [(strength * prior).astype(np.float32) for strength in _BIAS_STRENGTHS]
    trials = [(bias, _confusion(scores(bias), counts)) for bias in biases]
    bias, confusion = max(trials, key=lambda t: t[1].class_accuracy + t[1].pixel_accuracy)
    best = scores(bias)
    sharpness = minimize_scalar(
        lambda factor: -(counts * log_softmax(factor * best, 1)).sum(dtype=np.float64),
        bounds=(0.05, 10),
        options={"xatol": 0.01},
    ).x
    return {"class_bias": bias, "sharpness": np.array([sharpness], np.float32)}, confusion


def _confusion(scores: Array, counts: Array) -> Confusion:
    confusion = Confusion(counts.shape[1])
    np.add.at(confusion.matrix.T, scores.argmax(1), counts.astype(np.int64))
    return confusion
