"""Trains a model for a user's own classes: the encoder stays as it is, and the head learns."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.numpy import load_file

from depthsight.datasets.check import check_unit
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.evaluation import report as reports
from depthsight.evaluation.segmentation import evaluate
from depthsight.frame import Array
from depthsight.io.read import CameraSpec
from depthsight.model.cache import digest
from depthsight.model.card import CARD, TENSORS, Card, find_model, write_tensors
from depthsight.model.inputs import choose_grid
from depthsight.model.loading import load
from depthsight.model.tokens import TokenSegmenter
from depthsight.model.torch.head import Head
from depthsight.model.torch.token_net import NetShape, save_head_graph
from depthsight.model.weights import ENCODER_GRAPH, ModelWeights
from depthsight.training.loop import History, processes
from depthsight.training.own.features import FeatureCache
from depthsight.training.own.frames import TrainingFrames, select_frames
from depthsight.training.own.head import OwnRecipe, train_head
from depthsight.training.publishing import CHECKPOINT, finish, refuse_existing
from depthsight.viz.pictures import save_picture
from depthsight.viz.plots import line_plot

UNFINISHED = ".unfinished"
"""In the output folder until the run ends: a folder of features and checkpoint for each run."""
CURVES = "curves.png"

_CURVE_FRAMES = 24  # the most validation frames that the curve is drawn from


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


def train_own(
    dataset_path: str | Path,
    out: str | Path,
    *,
    start: str | Path = "fast",
    device: str = "cpu",
    classes: int | None = None,
    camera: CameraSpec = None,
    depth_unit: str | float | None = None,
    steps: int | None = None,
    overwrite: bool = False,
    backbone: str | Path | None = None,
    report: Callable[[str], object] = _to_stderr,
) -> None:
    """Teach the model `start` a labelled folder's classes, and write the model folder `out`.

    Calling it again after an interruption resumes, and ends with the same weights.

    Args:
        classes, camera, depth_unit: as for `open_dataset`.
        steps: of training; by default they grow with the number of frames.
        report: gets the notes on the data, and the validation scores.
    """
    if steps is not None and steps < 1:
        raise InputError(f"Asked for {steps} steps; give 1 or more.")
    refuse_existing(Path(out), overwrite)
    dataset = open_dataset(dataset_path, classes, camera=camera, depth_unit=depth_unit)
    weights = starting_weights(start, backbone)
    teach(dataset, Path(out), weights, OwnRecipe(steps), device=device, report=report)


def starting_weights(start: str | Path, backbone: str | Path | None = None) -> ModelWeights:
    """The weights of a model that has a head to start from."""
    folder = find_model(start)
    card = Card.read(folder)
    if card.kind != "tokens":
        raise InputError(f"Model {card.name} has no head to start from; start from fast or best.")
    return ModelWeights(folder, card, backbone)


def teach(
    dataset: StoredDataset,
    out: Path,
    start: ModelWeights,
    recipe: OwnRecipe,
    *,
    device: str = "cpu",
    report: Callable[[str], object] = _to_stderr,
) -> None:
    """`train_own` for an open data set and any recipe. It replaces a model in `out`."""
    team = processes(device)
    frames = select_frames(dataset)
    work = out / UNFINISHED / digest(frames.identity, start.identity(), recipe, device)
    if team.is_main_process:
        counts = f"{len(frames.train)} frames train and {len(frames.validation)} validate."
        resuming = ["Resuming an interrupted run."] if work.exists() else []
        report("\n".join([*frames.notes, counts, *resuming]))

    train, validation = _encode(dataset, frames, start, recipe, work, device)
    head, history = train_head(
        start, train, validation, frames.pixels[1:], recipe, work / CHECKPOINT, device
    )
    team.wait_for_everyone()
    if team.is_main_process:
        staged, card = (
            work / "model",
            _card(out.resolve().name, dataset, frames, start.card, recipe),
        )
        _write_model(staged, card, head, start)
        save_picture(staged / CURVES, _curves(history))
        if frames.validation:
            model = load(staged, threads=torch.get_num_threads(), backbone=start.backbone_folder)
            result = evaluate(model, dataset, frames.validation)
            reports.save_confusion_plots(result, staged, f"{card.name} on its validation frames")
            card = replace(card, scores={"validation": reports.as_record(result)})
            report(f"On the validation frames:\n{reports.as_text(result)}")
        _publish(staged, out, card, history)
    team.wait_for_everyone()


def _encode(
    dataset: StoredDataset,
    frames: TrainingFrames,
    start: ModelWeights,
    recipe: OwnRecipe,
    work: Path,
    device: str,
) -> tuple[FeatureCache, FeatureCache]:
    """On a CPU the int8 encoder makes the features, so the head learns what it will get."""
    team = processes(device)
    place = str(team.device) if team.device.type == "cuda" else "cpu"
    threads = torch.get_num_threads()
    model = load(start.folder, device=place, threads=threads, backbone=start.backbone_folder)
    segmenter = cast(TokenSegmenter, model.segmenter)
    check_unit(dataset, frames.train, segmenter)
    grid, views = (
        choose_grid(frames.size, segmenter.tokens),
        recipe.views_a_frame(len(frames.train)),
    )
    watched = frames.validation[:: len(frames.validation) // (_CURVE_FRAMES + 1) + 1]
    caches = (
        FeatureCache(work / "train", frames.train, grid, views, recipe.seed),
        FeatureCache(work / "validation", watched, grid, 0),
    )
    for cache in caches:
        cache.fill(dataset, segmenter, slice(team.process_index, None, team.num_processes))
    team.wait_for_everyone()
    return caches


def _card(
    name: str, dataset: StoredDataset, frames: TrainingFrames, start: Card, recipe: OwnRecipe
) -> Card:
    return replace(
        start,
        name=name,
        class_names=dataset.classes.names,
        coarser=dataset.coarser,
        recipe=asdict(recipe)
        | {
            "start": start.name,
            "steps": recipe.schedule(len(frames.train)).steps,
            "dataset": dataset.identity,
            "frames": len(frames.train),
            "held_out": frames.validation,
        },
        scores={},
        licence=f"The terms of its training data, and those of {start.name}: {start.licence}",
    )


def _write_model(folder: Path, card: Card, head: Head, start: ModelWeights) -> None:
    """The encoder keeps its tensors, and with them the ranges that make it int8."""
    trained = {f"head.{k}": v.detach().half().cpu().numpy() for k, v in head.state_dict().items()}
    write_tensors(folder, load_file(start.folder / TENSORS) | trained)
    shutil.copyfile(start.folder / ENCODER_GRAPH, folder / ENCODER_GRAPH)
    classes = len(card.class_names) - 1
    save_head_graph(head.project.in_channels, classes, NetShape.of(card).head, folder)
    card.write(folder)


def _curves(history: History) -> Array:
    steps = [row["step"] for row in history]
    plots = [
        line_plot({key: (steps, [row[key] for row in history])}, title, "step", unit)
        for key, title, unit in (("loss", "Training loss", ""), ("score", "Validation mIoU", "%"))
        if key in history[0]
    ]
    return np.hstack(plots)


def _publish(staged: Path, out: Path, card: Card, history: History) -> None:
    """An older model stays whole until now, and never mixes with the new one under a card."""
    (out / CARD).unlink(missing_ok=True)
    for path in staged.iterdir():
        if path.name != CARD and not path.name.startswith("."):
            path.replace(out / path.name)
    finish(out, card, history)
    shutil.rmtree(out / UNFINISHED)
