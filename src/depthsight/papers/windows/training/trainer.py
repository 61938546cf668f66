"""Trains one window model from a recipe, tunes it on validation frames, and saves its folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from depthsight.datasets.check import read_all
from depthsight.datasets.labelled import StoredDataset
from depthsight.errors import InputError
from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.model.cache import digest
from depthsight.model.card import Card
from depthsight.model.preprocessing import MAPS, HeightSource, WindowSettings
from depthsight.model.torch.graph import save_graph
from depthsight.papers.windows.covering import window_probabilities
from depthsight.papers.windows.engine import log_odds
from depthsight.papers.windows.maps import frame_maps
from depthsight.papers.windows.network import Probabilities, WindowNet
from depthsight.papers.windows.settings import GRAPH, INPUT_SIDE
from depthsight.papers.windows.superpixels import superpixel_graph
from depthsight.papers.windows.training.batches import Example, class_shares
from depthsight.papers.windows.training.network import WindowRecipe, train_network
from depthsight.papers.windows.training.smoothing import LabelledGraph, fit_crf, fit_svm, tune
from depthsight.progress import track
from depthsight.threads import threaded
from depthsight.training.loop import History, processes
from depthsight.training.publishing import CHECKPOINT, publishing

T = TypeVar("T")
R = TypeVar("R")

LICENCE = (
    "Apache-2.0. The shipped models learned from NYU Depth V2 (Silberman et al. 2012), which "
    "states no licence."
)
_MAX_CLASSES = 128  # the channels that OpenCV resizes at once
_MAX_FRAMES = 2500  # each takes about 7 MB
_TUNING_SIZE = (80, 60)


class WindowTrainer:
    """Trains window models on one data set, and computes only once what they have in common."""

    def __init__(self, dataset: StoredDataset, device: str = "cpu") -> None:
        self.dataset, self.device = dataset, device
        training = dataset.split("train")
        self.names = training + dataset.split("validation")
        if not 0 < len(training) <= _MAX_FRAMES or len(dataset.classes) > _MAX_CLASSES:
            raise InputError(
                f"{dataset.path}: has {len(training)} training frames and {len(dataset.classes)} "
                f"classes; give a paper recipe 1 to {_MAX_FRAMES} frames and at most "
                f"{_MAX_CLASSES} classes, or train without --recipe."
            )
        self._training = slice(len(training))
        self._validates = len(self.names) > len(training)
        self._tuning = slice(len(training), None) if self._validates else self._training
        self._examples: dict[HeightSource, list[Example]] = {}
        self._graphs: dict[WindowRecipe, list[LabelledGraph]] = {}

    def train(
        self, name: str, recipe: WindowRecipe, out: Path, checkpoint: Path | None = None
    ) -> None:
        """Write the model folder `out`. A `checkpoint` outside it is kept, for others to share."""
        classes = self.dataset.classes
        examples = self.examples(recipe.settings.height)
        shares = class_shares(examples[self._training], len(classes))
        net, settings, history = train_network(
            examples[self._training],
            shares,
            recipe,
            device=self.device,
            checkpoint=checkpoint or out / CHECKPOINT,
            identity=digest(self.dataset.identity, shares.tolist()),
        )
        predict = partial(_probabilities, settings=settings, network=Probabilities(net))
        if settings.smoothing == "none":
            tensors, confusion = _tune_pixels(examples[self._tuning], predict, shares)
        else:
            tensors, confusion = self._smooth(recipe, predict, shares)
        if processes(self.device).is_main_process:
            scores = {key: getattr(confusion, key) for key in ("class_accuracy", "pixel_accuracy")}
            card = Card(
                name,
                classes.names,
                settings,
                self.dataset.coarser,
                recipe={k: v for k, v in asdict(recipe).items() if k != "settings"},
                scores={"validation": scores} if self._validates and confusion.pixels.any() else {},
                licence=LICENCE,
            )
            _publish(net, tensors, card, history, out)

    def examples(self, height: HeightSource) -> list[Example]:
        """The maps of `names`. Those with the floor's height also serve a model without height."""
        source: HeightSource = "floor" if height == "none" else height

        def prepare(name: str) -> Example:
            sample = self.dataset.read(name)
            maps = frame_maps(sample.frame, source)
            return Example(maps, resize_nearest(sample.labels, maps.size))

        if source not in self._examples:
            self._examples.clear()
            examples = list(read_all(prepare, self.names, "Computing maps"))
            if not any(example.labels.any() for example in examples[self._training]):
                raise InputError(
                    f"{self.dataset.path}: all training pixels are void; label some, from id 1."
                )
            self._examples[source] = examples
        return self._examples[source]

    def _smooth(
        self, recipe: WindowRecipe, predict: Callable[[Example], Array], shares: Array
    ) -> tuple[dict[str, Array], Confusion]:
        def prepare(example: Example) -> LabelledGraph:
            segments, graph = superpixel_graph(example.maps, predict(example))
            return LabelledGraph.count(segments, graph, example.labels)

        network = recipe.without_smoothing()
        if network not in self._graphs:
            examples = self.examples(recipe.settings.height)
            self._graphs[network] = _each(prepare, examples, "Finding superpixels")
        graphs, held_out = (self._graphs[network][part] for part in (self._training, self._tuning))
        if recipe.settings.smoothing == "svm":
            smoother = fit_svm(graphs)
        else:
            smoother = fit_crf(graphs, shares, recipe.crf, self.device)
        tensors, confusion = tune(
            lambda bias: np.vstack([smoother.scores(g.graph, bias) for g in held_out]),
            np.vstack([g.counts for g in held_out]),
            shares,
        )
        return tensors | smoother.tensors(), confusion


def _each(work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    return list(track(threaded(work, items), description, len(items)))


def _probabilities(example: Example, settings: WindowSettings, network: Probabilities) -> Array:
    return window_probabilities(example.maps, settings, network.run)[0]


def _tune_pixels(
    examples: Sequence[Example], predict: Callable[[Example], Array], shares: Array
) -> tuple[dict[str, Array], Confusion]:
    sampled = _each(lambda e: resize_nearest(predict(e), _TUNING_SIZE), examples, "Validating")
    scores = log_odds(np.reshape(sampled, (-1, len(shares))))
    truth = np.reshape([resize_nearest(e.labels, _TUNING_SIZE) for e in examples], (-1, 1))
    return tune(lambda bias: scores + bias, truth == np.arange(1, len(shares) + 1), shares)


def _publish(
    net: WindowNet, tensors: dict[str, Array], card: Card, history: History, out: Path
) -> None:
    module = Probabilities(net).cpu()
    weights = {name: value.half().numpy() for name, value in module.state_dict().items()}
    example = torch.zeros(2, len(net.scales), INPUT_SIDE, INPUT_SIDE, MAPS)
    with publishing(out, card, weights | tensors, history) as folder:
        save_graph(
            module, {"windows": example}, ["probabilities"], folder / GRAPH, {"windows": [0]}
        )
