"""The one training loop.

A step's batch and random numbers depend on the step alone, so a run that resumes ends with the
weights of one that never stopped, and several processes see the same data as one.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from depthsight.errors import InputError
from depthsight.model.torch.device import torch_device
from depthsight.progress import track
from depthsight.training.checkpoint import Groups, load_checkpoint, save_checkpoint
from depthsight.training.muon import Muon

Batch = dict[str, Tensor]
Batches = Callable[[int, slice], Batch]
"""From a step, and this process's share of that step's samples, to a batch."""
History = list[dict[str, float]]
"""One row a check: "step", "loss" and, with validation, "score"."""

_CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        decay: a cosine or a line to 0 after `warmup` (a share of the steps), or an exponential
            to `end` times the learning rate.
        clip: the largest gradient norm, or 0 for any.
        checks: how many times to record the loss and validate.
        keep: end with the last weights, or with those of the best validation score.
    """

    steps: int
    learning_rate: float
    optimiser: Literal["adamw", "sgd", "muon"] = "adamw"
    weight_decay: float = 0.0
    momentum: float = 0.9
    decay: Literal["cosine", "linear", "exponential"] = "cosine"
    warmup: float = 0.03
    end: float = 0.01
    clip: float = 0.0
    checks: int = 10
    keep: Literal["last", "best"] = "last"
    seed: int = 0

    def factor(self, step: int) -> float:
        """The share of the learning rate at a step."""
        if self.decay == "exponential":
            return self.end ** (step / self.steps)
        rise = min(1.0, (step + 1) / max(1.0, self.warmup * self.steps))
        if self.decay == "linear":
            return rise * (1 - step / self.steps)
        return rise * (1 + math.cos(math.pi * step / self.steps)) / 2


class _Steps(Dataset[Batch]):
    def __init__(self, batches: Batches, share: slice) -> None:
        self.batches, self.share = batches, share

    def __getitem__(self, step: int) -> Batch:
        return self.batches(step, self.share)


def processes(device: str = "cpu") -> Accelerator:
    """The processes that `torchrun` or `accelerate launch` started, or this one alone."""
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=torch_device(device).type == "cpu", kwargs_handlers=[unused])


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Keep PyTorch and OpenCV to so many threads within the block; None changes nothing."""
    if threads is None:
        yield
        return
    if threads < 1:
        raise InputError(f"Asked for {threads} threads; give 1 or more.")
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


def fit(
    net: nn.Module,
    batches: Batches,
    loss: Callable[[nn.Module, Batch], Tensor],
    schedule: Schedule,
    *,
    validate: Callable[[nn.Module], float] | None = None,
    checkpoint: Path | None = None,
    identity: str = "",
    rates: Mapping[str, float] | None = None,
    device: str = "cpu",
    workers: int = 0,
) -> History:
    """Train `net` in place, on `device`; CUDA computes in bfloat16.

    Args:
        loss: calls the network once, and returns a mean over the batch's samples.
        validate: a score that is higher for a better network.
        checkpoint: a file to resume from and to keep up to date.
        identity: names the data and recipe, so that another run's checkpoint is refused.
        rates: multiplies the learning rate of parameters whose names start with a key.
        workers: processes that prepare batches.
    """
    team = processes(device)
    cuda = team.device.type == "cuda"
    net.to(team.device)
    trained = {name: p for name, p in net.named_parameters() if p.requires_grad}
    run = _Run(
        net, trained, _optimiser(trained, schedule, rates or {}, cuda), f"{identity} {schedule}"
    )
    if checkpoint is not None and checkpoint.exists():
        run.restore(checkpoint)
    shared = team.prepare_model(net) if team.num_processes > 1 else net
    steps = range(run.step, schedule.steps)
    source = _Steps(batches, slice(team.process_index, None, team.num_processes))
    loader = DataLoader(
        source, None, sampler=steps, num_workers=workers, pin_memory=cuda and workers > 0
    )
    checks = {round(schedule.steps * (i + 1) / schedule.checks) for i in range(schedule.checks)}
    saved = time.monotonic()
    net.train()
    for batch in track(loader, "Training", len(steps)) if team.is_main_process else loader:
        draw = run.step * team.num_processes + team.process_index
        torch.manual_seed(schedule.seed * 10_000_019 + draw)  # the CPU's generator keeps 32 bits
        for group in run.optimiser.param_groups:
            group["lr"] = group["rate"] * schedule.factor(run.step)
        with torch.autocast("cuda", torch.bfloat16, enabled=cuda):
            value = loss(
                shared, {k: v.to(team.device, non_blocking=True) for k, v in batch.items()}
            )
        run.descend(value, schedule.clip)
        if run.step in checks:
            run.check(validate, schedule.keep == "best")
        due = time.monotonic() - saved > _CHECKPOINT_SECONDS or run.step == schedule.steps
        if checkpoint is not None and due and team.is_main_process:
            run.save(checkpoint)
            saved = time.monotonic()
    net.load_state_dict(run.best, strict=False)
    net.eval()
    return run.history


def _optimiser(
    trained: dict[str, nn.Parameter], schedule: Schedule, rates: Mapping[str, float], cuda: bool
) -> torch.optim.Optimizer:
    members: dict[tuple[float, bool], list[nn.Parameter]] = {}
    for name, parameter in trained.items():
        rate = next((rates[start] for start in rates if name.startswith(start)), 1.0)
        members.setdefault((rate, parameter.ndim > 1), []).append(parameter)
    groups: list[dict[str, Any]] = [
        {
            "params": group,
            "rate": rate * schedule.learning_rate,
            "weight_decay": schedule.weight_decay * decays,
        }
        for (rate, decays), group in members.items()
    ]
    if schedule.optimiser == "muon":
        return Muon(groups, schedule.momentum)
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=schedule.momentum)
    return torch.optim.AdamW(groups, betas=(schedule.momentum, 0.99), fused=cuda)


class _Run:
    """Everything that changes while training."""

    def __init__(
        self,
        net: nn.Module,
        trained: dict[str, nn.Parameter],
        optimiser: torch.optim.Optimizer,
        identity: str,
    ) -> None:
        self.net, self.trained, self.optimiser, self.identity = net, trained, optimiser, identity
        self.step = 0
        self.loss_sum: Tensor | float = 0.0
        self.history: History = []
        self.best: dict[str, Tensor] = {}

    def descend(self, loss: Tensor, clip: float) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        if clip:
            nn.utils.clip_grad_norm_(self.trained.values(), clip)
        self.optimiser.step()
        self.loss_sum = self.loss_sum + loss.detach()
        self.step += 1

    def check(self, validate: Callable[[nn.Module], float] | None, keep_best: bool) -> None:
        since = self.step - (self.history[-1]["step"] if self.history else 0)
        row = {"step": self.step, "loss": float(self.loss_sum) / since}
        self.loss_sum = 0.0
        if validate is not None:
            with torch.no_grad():
                row["score"] = float(validate(self.net.eval()))
            self.net.train()
            if keep_best and all(row["score"] >= earlier["score"] for earlier in self.history):
                self.best = {name: value.detach().clone() for name, value in self._state().items()}
        self.history.append(row)

    def _state(self) -> dict[str, Tensor]:
        stored = self.net.state_dict().keys()
        return self.trained | {k: v for k, v in self.net.named_buffers() if k in stored}

    def save(self, path: Path) -> None:
        groups: Groups = {"net": self._state(), "best": self.best}
        for index, state in self.optimiser.state_dict()["state"].items():
            groups[f"optimiser {index}"] = {k: v for k, v in state.items() if v is not None}
        notes = {"step": self.step, "loss_sum": float(self.loss_sum), "history": self.history}
        save_checkpoint(path, self.identity, groups, notes)

    def restore(self, path: Path) -> None:
        groups, notes = load_checkpoint(path, self.identity)
        self.net.load_state_dict(groups.pop("net"), strict=False)
        self.best = groups.pop("best", {})
        state = {int(name.split()[1]): group for name, group in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        self.step, self.loss_sum, self.history = notes["step"], notes["loss_sum"], notes["history"]
