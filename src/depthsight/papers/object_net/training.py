"""Training the 32x32 object network."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.model.card import Card
from depthsight.model.preprocessing import CropInputs
from depthsight.model.torch.graph import save_graph
from depthsight.objects.classifier import CHANNELS, GRAPH, METRES_A_LEVEL, SIDE
from depthsight.papers.object_net.network import HIDDEN, ObjectNet
from depthsight.papers.object_net.protocols import Protocol, choose_protocol
from depthsight.papers.object_net.scores import SEEN, Examples, score
from depthsight.papers.object_net.views import View, fingerprints, list_views
from depthsight.training.loop import Batch, History, Schedule, fit, processes
from depthsight.training.publishing import CHECKPOINT, publishing, refuse_existing

_SCORING_BATCH = 256


@dataclass(frozen=True)
class ObjectRecipe:
    """How to train. The paper states the epochs and the width; the rest is ours.

    Attributes:
        warp: how far a training view is shifted, stretched and turned, as a share of its side.
        exposure: how much lighter or darker it gets.
        steps: stop after so many steps, whatever `epochs` says.
    """

    inputs: str = "rgbd"
    epochs: int = 200
    seed: int = 0
    batch: int = 128
    learning_rate: float = 5e-4
    weight_decay: float = 0.05
    warp: float = 0.06
    exposure: float = 0.3
    hidden: int = HIDDEN
    steps: int | None = None

    def __post_init__(self) -> None:
        if self.inputs not in CHANNELS:
            raise InputError(f"The inputs are {self.inputs!r}; give rgbd or rgb.")


@dataclass(frozen=True, eq=False)
class ObjectData:
    """A protocol's views in memory."""

    protocol: Protocol
    names: tuple[str, ...]
    train: Examples
    validation: Examples
    test: Examples

    @classmethod
    def load(cls, views: list[View], protocol: Protocol, channels: int = 4) -> "ObjectData":
        """Split and read `views`."""
        split = protocol.split(views)
        names = tuple(dict.fromkeys(map(protocol.label, split.train)))
        if len(names) < 2:
            raise InputError(
                f"{Path(views[0].colour).parent.parent}: the {protocol.name} protocol leaves "
                f"{len(names)} classes to train on; give views of at least two."
            )
        parts = split.train, split.validation, split.test
        return cls(protocol, names, *(Examples.load(p, protocol, names, channels) for p in parts))


def train_objects(
    folder: Path,
    out: Path,
    recipe: ObjectRecipe,
    protocol: str | None = None,
    trial: int = 1,
    trials: Path | None = None,
    *,
    device: str = "cpu",
    overwrite: bool = False,
) -> Card | None:
    """Train on a folder of objects and write a model folder. A killed run resumes.

    Of several processes, the first writes and returns the card.
    """
    refuse_existing(out, overwrite)
    team = processes(device)
    views = list_views(folder)
    data = ObjectData.load(
        views, choose_protocol(views, protocol, trial, trials), CHANNELS[recipe.inputs]
    )
    seen = np.concatenate([fingerprints(e.views, e.pixels) for e in (data.train, data.validation)])
    identity = (
        f"{recipe} {hashlib.sha256(seen.tobytes() + data.train.labels.tobytes()).hexdigest()}"
    )
    net, history = fit_objects(data, recipe, device, out / CHECKPOINT, identity)
    if not team.is_main_process:
        return None
    card = _card(out.resolve().name, data, recipe, net, history)
    example = {"views": torch.zeros(1, len(net.mean), SIDE, SIDE)}
    tensors = {k: v.numpy() for k, v in net.cpu().state_dict().items()} | {SEEN: seen}
    with publishing(out, card, tensors, history) as staged:
        save_graph(net, example, ["logits"], staged / GRAPH, {"views": [0]})
    return card


def fit_objects(
    data: ObjectData,
    recipe: ObjectRecipe,
    device: str = "cpu",
    checkpoint: Path | None = None,
    identity: str = "",
) -> tuple[ObjectNet, History]:
    """The network of the epoch that was best on validation, and each epoch's loss and score."""
    place, channels = processes(device).device, CHANNELS[recipe.inputs]
    torch.manual_seed(recipe.seed)
    net = ObjectNet(len(data.names), channels, recipe.hidden)
    means = data.train.pixels.mean((0, 2, 3))[:channels]
    net.mean.copy_(torch.from_numpy(means)[:, None, None])
    held, truth = _tensors(data.validation, channels, place)

    def accuracy(net: nn.Module) -> float:
        return 100 * float((_logits(net, held).argmax(1) == truth).float().mean())

    def loss(net: nn.Module, batch: Batch) -> Tensor:
        return functional.cross_entropy(net(batch["views"]), batch["labels"])

    epoch = math.ceil(len(data.train.labels) / recipe.batch)
    steps = recipe.steps or recipe.epochs * epoch
    schedule = Schedule(
        steps,
        recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        checks=math.ceil(steps / epoch),
        keep="best",
        seed=recipe.seed,
    )
    history = fit(
        net,
        _batches(*_tensors(data.train, channels, place), recipe),
        loss,
        schedule,
        validate=accuracy if len(held) else None,
        checkpoint=checkpoint,
        identity=identity,
        device=device,
    )
    return net, history


def score_network(net: ObjectNet, examples: Examples, names: tuple[str, ...]) -> dict[str, Any]:
    """Accuracies of a network that is still in PyTorch."""
    pixels, _ = _tensors(examples, len(net.mean), net.mean.device)
    logits: Array = _logits(net, pixels).cpu().numpy()
    return score(logits, examples.labels, names)


def _tensors(examples: Examples, channels: int, place: torch.device) -> tuple[Tensor, Tensor]:
    pixels = torch.from_numpy(examples.pixels)[:, :channels]
    return pixels.to(place), torch.from_numpy(examples.labels).to(place)


@torch.no_grad()
def _logits(net: nn.Module, pixels: Tensor) -> Tensor:
    return torch.cat([net(part.float()) for part in pixels.split(_SCORING_BATCH)])


def _batches(pixels: Tensor, labels: Tensor, recipe: ObjectRecipe) -> Callable[[int, slice], Batch]:
    """Batches made on the device that holds the views; each epoch is a new permutation."""
    count, place = len(labels), labels.device
    epoch, size = math.ceil(count / recipe.batch), min(recipe.batch, count)
    rng = torch.Generator(place)

    @lru_cache(maxsize=1)
    def order(number: int) -> Tensor:
        rng.manual_seed(hash((recipe.seed, number, 0)))
        return torch.randperm(count, generator=rng, device=place).repeat(2)  # fills the last batch

    def batch(step: int, share: slice) -> Batch:
        chosen = order(step // epoch)[step % epoch * size :][:size][share]
        rng.manual_seed(hash((recipe.seed, step, 1)))
        draws = torch.empty(size, 7, device=place).uniform_(-1, 1, generator=rng)[share]
        return {"views": _vary(pixels[chosen].float(), draws, recipe), "labels": labels[chosen]}

    return batch


def _vary(views: Tensor, draws: Tensor, recipe: ObjectRecipe) -> Tensor:
    """Warp and expose each view by its seven `draws` from -1..1."""
    warp = torch.eye(2, 3, device=views.device) + 2 * recipe.warp * draws[:, :6].view(-1, 2, 3)
    grid = functional.affine_grid(warp, list(views.shape), align_corners=False)
    views = functional.grid_sample(views, grid, padding_mode="border", align_corners=False)
    views[:, :3] *= 1 + recipe.exposure * draws[:, 6, None, None, None]
    return views.clamp_(max=255)


def _card(
    name: str, data: ObjectData, recipe: ObjectRecipe, net: ObjectNet, history: History
) -> Card:
    validated = [row["score"] for row in history if "score" in row]
    scores: dict[str, Any] = {"validation": max(validated, default=None)}
    if len(data.test.labels):
        scores["test"] = score_network(net, data.test, data.names)
    return Card(
        name,
        ("void", *data.names),
        CropInputs(recipe.inputs, SIDE, METRES_A_LEVEL),
        recipe=asdict(recipe)
        | {"protocol": asdict(data.protocol), "views": len(data.train.labels)},
        scores=scores,
        licence="The terms of the training pictures apply.",
    )
