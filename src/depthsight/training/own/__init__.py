"""Trains a model for a user's own classes: the encoder stays as it is, and the head learns."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from safetensors.numpy import load_file

from depthsight.datasets.check import check_unit
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.io.read import CameraSpec
from depthsight.model.cache import digest
from depthsight.model.card import Card
from depthsight.model.folder import TENSORS, VARIANTS, open_model
from depthsight.model.inputs import choose_grid
from depthsight.model.loading import load
from depthsight.model.tokens import TokenEngine
from depthsight.model.torch.head import Head
from depthsight.model.torch.token_net import save_head_graph
from depthsight.model.weights import ENCODER_GRAPH, ModelWeights
from depthsight.progress import Display, displayed, hidden
from depthsight.training.loop import History, processes, thread_limit
from depthsight.training.own.features import FeatureCache
from depthsight.training.own.frames import TrainingFrames, select_frames
from depthsight.training.own.head import OwnRecipe, train_head
from depthsight.training.own.score import score_model
from depthsight.training.publishing import CHECKPOINT, publishing, refuse_existing
from depthsight.viz.pictures import save_picture
from depthsight.viz.plots import line_plot

UNFINISHED = ".unfinished"
"""In the output folder until the run ends: a folder of features and checkpoint for each run."""
CURVES = "curves.png"

_CURVE_FRAMES = 24  # the most validation frames that the curve is drawn from


def _unheard(text: str) -> None:
    pass


def train_own(
    dataset_path: str | Path,
    out: str | Path,
    *,
    start: str | Path = "fast",
    device: str = "cpu",
    classes: int | None = None,
    camera: CameraSpec = None,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
    steps: int | None = None,
    overwrite: bool = False,
    backbone: str | Path | None = None,
    threads: int | None = None,
    report: Callable[[str], object] = _unheard,
    progress: Display = hidden,
) -> None:
    """Teach the model `start` a labelled folder's classes, and write the model folder `out`.

    Calling it again after an interruption resumes, and ends with the same weights. It prints
    nothing.

    Args:
        classes, camera, depth_unit, depth_kind: as for `open_dataset`.
        steps: of training; by default they grow with the number of frames.
        threads: the most to compute on; by default all cores.
        report: gets the notes on the data, and the validation scores.
        progress: shows the stages, as `depthsight.progress.bar_or_lines` does.
    """
    if steps is not None and steps < 1:
        raise InputError(f"Asked for {steps} steps; give 1 or more.")
    refuse_existing(Path(out), overwrite)
    dataset = open_dataset(
        dataset_path, classes, camera=camera, depth_unit=depth_unit, depth_kind=depth_kind
    )
    weights = starting_weights(start, backbone)
    with (
        thread_limit(threads),
        displayed(progress if processes(device).is_main_process else hidden),
    ):
        teach(dataset, Path(out), weights, OwnRecipe(steps), device=device, report=report)


def starting_weights(start: str | Path, backbone: str | Path | None = None) -> ModelWeights:
    """The weights of a model that has a head to start from."""
    folder, card = open_model(start)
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
    report: Callable[[str], object] = _unheard,
) -> None:
    """`train_own` for an open data set and any recipe. It replaces a model in `out`."""
    team = processes(device)

    def work_folder(identity: str) -> Path:
        variant = {start.card.name} & VARIANTS.keys()  # it has the weights of another model
        return out / UNFINISHED / digest(identity, start.identity(), recipe, device, *variant)

    frames = select_frames(dataset, is_begun=lambda identity: work_folder(identity).exists())
    work = work_folder(frames.identity)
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
        card = _card(out.resolve().name, dataset, frames, start.card, recipe)
        with publishing(out, card, _tensors(head, start), history) as folder:
            shutil.copyfile(start.folder / ENCODER_GRAPH, folder / ENCODER_GRAPH)
            save_head_graph(
                head.project.in_channels, len(dataset.classes), start.shape.head, folder
            )
            save_picture(folder / CURVES, _curves(history))
            report(score_model(folder, dataset, frames, start.backbone_folder))
        shutil.rmtree(out / UNFINISHED)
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
    model = load(
        start.folder,
        device=place,
        threads=threads,
        backbone=start.backbone_folder,
        tokens=start.shape.tokens,
    )
    engine = cast(TokenEngine[Any], model.engine)
    check_unit(dataset, frames.train, engine)
    grid, views = (
        choose_grid(frames.size, engine.tokens),
        recipe.views_a_frame(len(frames.train)),
    )
    watched = frames.validation[:: len(frames.validation) // (_CURVE_FRAMES + 1) + 1]
    caches = (
        FeatureCache(work / "train", frames.train, grid, views, recipe.seed),
        FeatureCache(work / "validation", watched, grid, 0),
    )
    for cache in caches:
        cache.fill(dataset, engine, slice(team.process_index, None, team.num_processes))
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


def _tensors(head: Head, start: ModelWeights) -> dict[str, Array]:
    """The encoder keeps its tensors, and with them the ranges that make it int8."""
    trained = {f"head.{k}": v.detach().half().cpu().numpy() for k, v in head.state_dict().items()}
    return load_file(start.folder / TENSORS) | trained


def _curves(history: History) -> Array:
    steps = [row["step"] for row in history]
    plots = [
        line_plot({key: (steps, [row[key] for row in history])}, title, "step", unit)
        for key, title, unit in (("loss", "Training loss", ""), ("score", "Validation mIoU", "%"))
        if key in history[0]
    ]
    return np.hstack(plots)
