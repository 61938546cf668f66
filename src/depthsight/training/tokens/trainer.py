"""Trains a token model from a recipe, and saves its folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import nn

from depthsight.datasets.check import read_all
from depthsight.datasets.dataset import Dataset, Sample, hold_out
from depthsight.errors import InputError
from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.model.cache import digest
from depthsight.model.card import Card
from depthsight.model.folder import open_model
from depthsight.model.model import Model
from depthsight.model.torch.engine import TorchEngine
from depthsight.model.torch.token_net import TokenNet, save_graphs
from depthsight.model.weights import ModelWeights, vit_weights
from depthsight.training import losses
from depthsight.training.loop import History, fit, processes
from depthsight.training.publishing import CHECKPOINT, publishing, refuse_existing
from depthsight.training.tokens.batches import TokenBatches
from depthsight.training.tokens.calibrate import calibrate
from depthsight.training.tokens.loss import Student, TokenLoss
from depthsight.training.tokens.recipes import TokenRecipe

_FLOOR_NAMES = ("floor", "floor mat")
_FRAMES_IN_MEMORY = 1500
_CALIBRATION_BATCHES = 6
_RARE = 0.1  # a class in a smaller share of the frames has its frames drawn more often
LICENCE = (
    "Apache-2.0 for the tensors that depthsight trained and for the DINOv2 backbone. The shipped "
    "models learned from NYU Depth V2 (Silberman et al. 2012), which states no licence."
)


def train_tokens(
    dataset: Dataset,
    name: str,
    recipe: TokenRecipe,
    out: Path,
    *,
    device: str = "cpu",
    workers: int = 0,
    overwrite: bool = False,
    backbone: Path | None = None,
) -> History:
    """Train adapters, probe and head on the training split, and write the model folder `out`."""
    refuse_existing(out, overwrite)
    names, held_out = hold_out(dataset.train, recipe.validation)
    read = _reader(dataset)
    teacher = _teacher(recipe.teacher, dataset, device, backbone) if recipe.teacher else None
    batches, pixels = token_batches(dataset, read, names, recipe, teacher)

    torch.manual_seed(recipe.schedule.seed)
    adapters = {"rank": recipe.rank, "first_adapted": recipe.first_adapted, "skip": recipe.skip}
    net = TokenNet(recipe.backbone, recipe.shape, len(dataset.classes), **adapters)
    net.fill_encoder(vit_weights(recipe.backbone, backbone))
    card = Card(
        name,
        dataset.classes.names,
        recipe.shape,
        dataset.coarser,
        recipe.backbone,
        {k: v for k, v in asdict(recipe).items() if k not in ("backbone", "shape")},
        licence=LICENCE,
    )
    model = Model(card, TorchEngine(net), dataset.classes)

    def validate(_: nn.Module) -> float:
        confusion = Confusion(len(dataset.classes))
        for sample in map(read, held_out):
            confusion.add(batches.relabel[sample.labels], model.segment(sample.frame).labels)
        return confusion.miou

    history = fit(
        Student(net, teacher.backbone.width if teacher else 0),
        batches,
        TokenLoss(recipe, losses.class_weights(pixels, recipe.balance), teacher),
        recipe.schedule,
        validate=validate if held_out else None,
        checkpoint=out / CHECKPOINT,
        identity=digest(recipe, names, pixels.tolist()),
        rates={"net.encoder.vit": recipe.adapter_rate},
        device=device,
        workers=workers,
    )
    if processes(device).is_main_process:
        pictures = (batches(i, slice(16))["picture"] for i in range(_CALIBRATION_BATCHES))
        trained = {
            k: p.detach().cpu().numpy() for k, p in net.named_parameters() if p.requires_grad
        }
        tensors = {k: v.astype(np.float16) for k, v in (trained | calibrate(net, pictures)).items()}
        with publishing(out, card, tensors, history) as folder:
            save_graphs(recipe.backbone, recipe.shape, len(dataset.classes), folder)
    return history


def _reader(dataset: Dataset) -> Callable[[str], Sample]:
    if len(dataset.train) > _FRAMES_IN_MEMORY:
        return dataset.read
    samples = read_all(dataset.read, dataset.train, "Reading")
    return dict(zip(dataset.train, samples, strict=True)).__getitem__


def _teacher(model: str, dataset: Dataset, device: str, backbone: Path | None) -> TokenNet:
    folder, card = open_model(model)
    if card.class_names != dataset.classes.names:
        raise InputError(
            f"This recipe learns from the model {model}, whose classes are not the data set's; "
            "leave out --recipe to train your own classes."
        )
    net = TokenNet.load(ModelWeights(folder, card, backbone)).requires_grad_(False)
    net.head.follow.passes = 0  # the student's own scores are not filtered in training either
    place = processes(device).device
    return net.to(place, torch.bfloat16 if place.type == "cuda" else torch.float32)


def token_batches(
    dataset: Dataset,
    read: Callable[[str], Sample],
    names: Sequence[str],
    recipe: TokenRecipe,
    teacher: TokenNet | None,
) -> tuple[TokenBatches, Array]:
    """The batches, and how many pixels each class has in them."""
    classes = dataset.classes.names
    relabel = np.array([i * (c not in recipe.withheld) for i, c in enumerate(classes)], np.uint8)
    coarse = (relabel[read(name).labels[::4, ::4]].ravel() for name in names)
    pixels = np.array([np.bincount(labels, minlength=len(classes))[1:] for labels in coarse])
    shows = pixels > 0.003 * pixels.sum(1, keepdims=True)
    chance = (shows * np.sqrt(_RARE / np.maximum(shows.mean(0), 1e-3))).max(1).clip(1, 3)
    batches = TokenBatches(
        read,
        names,
        chance / chance.sum(),
        np.array([name.lower() in _FLOOR_NAMES for name in classes], np.float32),
        relabel,
        recipe.batch,
        recipe.token_counts,
        teacher.shape.tokens if teacher else None,
        recipe.schedule.seed,
    )
    return batches, chance @ pixels
