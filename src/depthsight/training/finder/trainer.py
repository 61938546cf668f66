"""The finder's recipe: make the examples, train on `fast`'s tokens, and fit `best`'s to them."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from depthsight.datasets.dataset import Dataset, hold_out
from depthsight.frame import Array
from depthsight.model.finder import FINDER_GRAPH, NO_ENCODER, OUTPUTS
from depthsight.model.folder import open_model, write_tensors
from depthsight.model.inputs import DEPTH_CUES
from depthsight.model.loading import load
from depthsight.model.tokens import TokenEngine
from depthsight.model.torch.finder import WIDTHS, FinderGraph, FinderNet
from depthsight.model.torch.graph import save_graph
from depthsight.model.weights import ModelWeights
from depthsight.progress import track
from depthsight.training.finder.batches import FinderBatches
from depthsight.training.finder.calibrate import calibrate, extremes, input_ranges
from depthsight.training.finder.class_judge import doubtful_frames, fit_class_judge
from depthsight.training.finder.examples import ExampleMaker, store
from depthsight.training.finder.judge import fit_judge, judged_frames
from depthsight.training.finder.loss import Learner, finder_loss
from depthsight.training.loop import History, Schedule, fit
from depthsight.training.publishing import CHECKPOINT

# NYUv2's regions are connected areas, so they part what another thing hides in the middle.
_OFTEN_HIDDEN = ("table", "desk", "counter", "bed", "sofa")
_SCHEDULE = Schedule(29_000, 2.5e-3, "muon", 0.1, decay="linear", warmup=0.01, clip=2.0, checks=40)
_RIDGE = 0.3  # beside the unit variance of a token's numbers


@dataclass(frozen=True)
class FinderRecipe:
    """How to train the finder.

    Attributes:
        rendered, real: files of 32 examples.
        real_share: of each batch.
        validation: the share of the training frames that is left for choosing settings.
        others: models with another encoder. Each one's projection is fitted to `fast`'s context.
        shared: how many of the rendered and of the real files give that fit and the tokens' ranges.
        calibration: how many batches choose the int8 ranges.
        judged: files' worth of new scenes and of validation views that train the judge of parts.
        class_stride: one in so many training frames trains the judge of classes.
    """

    schedule: Schedule = _SCHEDULE
    batch: int = 8
    rendered: int = 300
    real: int = 160
    real_share: float = 0.375
    validation: float = 0.1
    others: tuple[str, ...] = ("best",)
    shared: tuple[int, int] = (7, 5)
    calibration: int = 32
    judged: tuple[int, int] = (40, 7)
    class_stride: int = 2


def train_finder(
    nyuv2: Dataset, regions: Path, work: Path, out: Path, recipe: FinderRecipe, device: str = "cpu"
) -> History:
    """Write the finder's graph and tensors into `out`. A run resumes from what is in `work`."""
    names, held_out = hold_out(nyuv2.train, recipe.validation)
    maker = ExampleMaker(nyuv2, names, regions)
    rendered, real = _examples(maker, "fast", (recipe.rendered, recipe.real), work)
    often_hidden = np.isin(nyuv2.classes.names, _OFTEN_HIDDEN)
    batches = FinderBatches(
        rendered, real, recipe.batch, recipe.real_share, often_hidden, recipe.schedule.seed
    )
    torch.manual_seed(recipe.schedule.seed)
    torch.set_flush_denormal(True)
    learner = Learner(_tokens(rendered[0]).shape[1])
    learner.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    history = fit(
        learner, batches, finder_loss, recipe.schedule, checkpoint=work / CHECKPOINT, device=device
    )
    torch.set_flush_denormal(False)
    project = learner.cpu().requires_grad_(False).project
    ours = rendered[: recipe.shared[0]] + real[: recipe.shared[1]]
    tensors = calibrate(learner, (batches(step, slice(None)) for step in range(recipe.calibration)))
    tensors |= projection_tensors("fast", project.weight, cast(Tensor, project.bias), ours)
    for name in recipe.others:
        theirs = [*chain(*_examples(maker, name, recipe.shared, work))]
        fitted = _fit_projection(theirs, [project(_tokens(path)) for path in ours])
        tensors |= projection_tensors(name, *fitted, theirs)
    unseen = chain(
        *(maker.rendered(recipe.rendered + i) for i in range(recipe.judged[0])),
        *map(ExampleMaker(nyuv2, held_out, regions).real, range(recipe.judged[1])),
    )
    judge = fit_judge(learner, judged_frames(load("fast", threads=torch.get_num_threads()), unseen))
    doubtful = doubtful_frames(maker, names[:: recipe.class_stride], torch.get_num_threads())
    judge |= fit_class_judge(learner, judge, doubtful)
    save_finder(learner, tensors, judge, out)
    return history


def projection_tensors(
    model: str, weight: Tensor, bias: Tensor, files: list[Path]
) -> dict[str, Tensor]:
    """The layer that reads a model's tokens, with its ranges on the tokens in `files`."""
    ranges = input_ranges([extremes(_tokens(path)) for path in files])
    parts, encoder = {"weight": weight, "bias": bias, "ranges": ranges}, _identity(model)
    return {f"{encoder}.{part}": value for part, value in parts.items()}


def save_finder(
    learner: Learner, tensors: dict[str, Tensor], judge: dict[str, Array], out: Path
) -> None:
    """Write the graph and its tensors. `tensors` are the ranges and each encoder's projection."""
    tensors = tensors | FinderGraph(learner.net).state_dict()
    tensors[f"{NO_ENCODER}.weight"] = torch.zeros(WIDTHS[-1], 1, 1, 1)
    tensors[f"{NO_ENCODER}.bias"] = learner.state_dict()["project.bias"]
    halved = {name: value.detach().half().numpy() for name, value in tensors.items()}
    write_tensors(out, halved | {f"judge.{name}": value for name, value in judge.items()})
    traced = FinderGraph(FinderNet())
    for parameter in traced.parameters():  # the exporter merges tensors that are equal
        nn.init.normal_(parameter)
    example = {
        "tokens": torch.zeros(1, 5, 6, 7),
        "cues": torch.zeros(1, DEPTH_CUES, 24, 32),
        "project.weight": torch.zeros(WIDTHS[-1], 7, 1, 1),
        "project.bias": torch.zeros(WIDTHS[-1]),
    }
    free = {"tokens": (1, 2, 3), "cues": (2, 3), "project.weight": (1,)}
    save_graph(traced, example, OUTPUTS, out / FINDER_GRAPH, free)


def _examples(
    maker: ExampleMaker, model: str, counts: tuple[int, int], work: Path
) -> list[list[Path]]:
    """The files of rendered and of real examples, with the tokens of `model`."""
    engine = cast(TokenEngine[Any], load(model, threads=torch.get_num_threads()).engine)
    files = []
    for make, count in zip((maker.rendered, maker.real), counts, strict=True):
        files.append([work / model / f"{make.__name__}-{i}.safetensors" for i in range(count)])
        for shard, path in enumerate(track(files[-1], f"Encoding {make.__name__} frames")):
            store(make(shard), engine, path)
    return files


def _identity(model: str) -> str:
    return ModelWeights(*open_model(model)).encoder_identity()


def _tokens(path: Path) -> Tensor:
    """(pictures, width, rows, columns)."""
    return load_file(path)["tokens"].permute(0, 3, 1, 2).float()


def _fit_projection(files: list[Path], contexts: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Ridge regression from the files' tokens to the contexts of the same pictures."""
    tokens, context = (
        torch.cat([maps.permute(0, 2, 3, 1).flatten(0, 2) for maps in group])
        for group in (map(_tokens, files), contexts)
    )
    mean = tokens.mean(0)
    tokens -= mean
    moments = tokens.T @ tokens + _RIDGE * len(tokens) * torch.eye(len(mean))
    projection = torch.linalg.solve(moments, tokens.T @ context)
    return projection.T[..., None, None], context.mean(0) - mean @ projection
