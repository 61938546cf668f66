"""Trains the `paper*` models from a data set, and saves their folders."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from depthsight.datasets.dataset import Dataset, hold_out
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.models.cache import digest
from depthsight.models.card import Card, write_tensors
from depthsight.nets.graph import save_graph
from depthsight.nets.window import Probabilities, WindowNet
from depthsight.progress import track
from depthsight.training.loop import processes
from depthsight.training.output import CHECKPOINT, finish, refuse_existing
from depthsight.training.window_batches import Example, class_shares
from depthsight.training.window_network import WindowRecipe, train_network
from depthsight.training.window_recipes import PUBLISHED_CLASSES, WINDOW_RECIPES
from depthsight.training.window_smoothing import LabelledGraph, fit_crf, fit_svm, tune
from depthsight.windows.covering import window_probabilities
from depthsight.windows.maps import frame_maps
from depthsight.windows.segmenter import log_odds
from depthsight.windows.settings import GRAPH, INPUT_SIDE, MAPS, HeightSource, WindowSettings
from depthsight.windows.superpixels import superpixel_graph

T = TypeVar("T")
R = TypeVar("R")

TABLE = "paper-table"
PAPER_RECIPES = (*WINDOW_RECIPES, TABLE)
LICENCE = (
    "Apache-2.0. The shipped models learned from NYU Depth V2 (Silberman et al. 2012), which "
    "states no licence."
)
_TUNING_SIZE = (80, 60)


def train_paper(
    dataset_path: str | Path,
    recipe: str,
    out: Path,
    *,
    device: str = "cpu",
    overwrite: bool = False,
) -> None:
    """Write the model of one recipe to `out`, or for "paper-table" all of them and their scores."""
    trainer = WindowTrainer(open_dataset(dataset_path, len(PUBLISHED_CLASSES)), device)
    if recipe != TABLE:
        refuse_existing(out, overwrite)
        trainer.train(recipe, WINDOW_RECIPES[recipe], out)
        return
    raise NotImplementedError


class WindowTrainer:
    """Trains window models on one data set, and computes only once what they have in common."""

    def __init__(self, dataset: Dataset, device: str = "cpu") -> None:
        self.dataset, self.device = dataset, device
        self._examples: tuple[HeightSource, tuple[Example, ...]] | None = None
        self._graphs: dict[WindowRecipe, tuple[LabelledGraph, ...]] = {}

    def train(
        self, name: str, recipe: WindowRecipe, out: Path, checkpoint: Path | None = None
    ) -> None:
        """Train on the training split, and write the model folder `out`."""
        classes = self.dataset.classes
        examples, held_out = hold_out(self.examples(recipe.settings.height), recipe.validation)
        shares = class_shares(examples, len(classes))
        net, settings, history = train_network(
            examples,
            len(classes),
            recipe,
            device=self.device,
            checkpoint=checkpoint or out / CHECKPOINT,
            identity=digest(self.dataset.train, shares.tolist()),
        )
        predict = partial(_probabilities, settings=settings, network=Probabilities(net))
        if settings.smoothing == "none":
            tensors, confusion = _tune_pixels(held_out or examples, predict, shares)
        else:
            tensors, confusion = self._smooth(recipe, predict, shares)
        if processes(self.device).is_main_process:
            _save_network(net, tensors, out)
            accuracies = {"class": confusion.class_accuracy, "pixel": confusion.pixel_accuracy}
            card = Card(
                name,
                "windows",
                classes.names,
                self.dataset.coarser,
                asdict(settings),
                recipe={k: v for k, v in asdict(recipe).items() if k != "settings"},
                scores={"validation_accuracy": accuracies} if held_out else {},
                licence=LICENCE,
            )
            finish(out, card, history)

    def examples(self, height: HeightSource) -> tuple[Example, ...]:
        """The training split's maps. Those with the floor's height also serve a model without."""
        source: HeightSource = "floor" if height == "none" else height

        def prepare(name: str) -> Example:
            sample = self.dataset.read(name)
            return Example(frame_maps(sample.frame, source), sample.labels)

        if self._examples is None or self._examples[0] != source:
            self._examples = None  # frees some 3 GB
            self._examples = source, _each(prepare, self.dataset.train, "Computing maps")
        return self._examples[1]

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
        graphs, held_out = hold_out(self._graphs[network], recipe.validation)
        if recipe.settings.smoothing == "svm":
            smoother = fit_svm(graphs)
        else:
            smoother = fit_crf(graphs, shares, recipe.crf, self.device)
        held_out = held_out or graphs
        tensors, confusion = tune(
            lambda bias: np.vstack([smoother.scores(g.graph, bias) for g in held_out]),
            np.vstack([g.counts for g in held_out]),
            shares,
        )
        return tensors | smoother.tensors(), confusion


def _each(work: Callable[[T], R], items: Sequence[T], description: str) -> tuple[R, ...]:
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return tuple(track(pool.map(work, items), description, len(items)))


def _probabilities(example: Example, settings: WindowSettings, network: Probabilities) -> Array:
    return window_probabilities(example.maps, settings, network.run)[0]


def _tune_pixels(
    examples: Sequence[Example], predict: Callable[[Example], Array], shares: Array
) -> tuple[dict[str, Array], Confusion]:
    sampled = _each(lambda e: resize_nearest(predict(e), _TUNING_SIZE), examples, "Validating")
    scores = log_odds(np.reshape(sampled, (-1, len(shares))))
    truth = np.reshape([resize_nearest(e.labels, _TUNING_SIZE) for e in examples], (-1, 1))
    return tune(lambda bias: scores + bias, truth == np.arange(1, len(shares) + 1), shares)


def _save_network(net: WindowNet, tensors: dict[str, Array], out: Path) -> None:
    module = Probabilities(net).cpu()
    weights = {name: value.half().numpy() for name, value in module.state_dict().items()}
    write_tensors(out, weights | tensors)
    example = torch.zeros(2, len(net.scales), INPUT_SIDE, INPUT_SIDE, MAPS)
    save_graph(module, {"windows": example}, ["probabilities"], out / GRAPH, {"windows": [0]})
