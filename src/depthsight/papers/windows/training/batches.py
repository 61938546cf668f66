"""Training windows, cut on the training device from maps that are computed once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.model.preprocessing import MAPS, WindowSettings
from depthsight.papers.windows.covering import pyramid, radial_weight, window_sides
from depthsight.papers.windows.maps import FrameMaps
from depthsight.papers.windows.settings import HEIGHT, HOD, INPUT_SIDE, OUTPUT_SIDE
from depthsight.training.loop import Batch

_MAX_TURN = math.radians(5)
_MAX_ZOOM = 0.05
_MIRRORED = (0, 1, 2, 3, 6, 5, 4, 7)  # a mirror exchanges the two diagonal orientations
_WINDOWS_AT_ONCE = {"cuda": 2048, "cpu": 1}


@dataclass(frozen=True, eq=False)
class Example:
    """A frame's maps and its labels, where 0 is void."""

    maps: FrameMaps
    labels: Array


@dataclass(frozen=True)
class Augmentation:
    """What is done to a window besides the published turn, zoom and flip.

    Attributes:
        colour: the spread of a random change of brightness, contrast and tint.
        without_depth: the share of windows that are shown in colour alone.
    """

    colour: float = 0.0
    without_depth: float = 0.0


def map_statistics(examples: Sequence[Example]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and deviation of each map, over the frames and their mirror images."""
    values = np.concatenate([e.maps.values[:, ::8, ::8].reshape(MAPS, -1) for e in examples], 1)
    both = np.concatenate([values, values[list(_MIRRORED)]], 1, dtype=np.float64)
    known = np.ma.masked_invalid(both)
    mean, deviation = known.mean(1).filled(0), np.maximum(known.std(1).filled(1), 1e-3)
    return tuple(mean.round(5).tolist()), tuple(deviation.round(5).tolist())


def class_shares(examples: Sequence[Example], classes: int) -> Array:
    """Each class's share of the labelled pixels; never quite 0."""
    counts = np.ones(classes)
    for example in examples:
        counts += np.bincount(example.labels[::4, ::4].ravel(), minlength=classes + 1)[1:]
    return counts / counts.sum()


class WindowBatches:
    """Random windows for `loop.fit`, with a target and a weight for each output pixel.

    The frames are stacked into one volume, so one `grid_sample` cuts windows from all of them.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        settings: WindowSettings,
        shares: Array,
        *,
        batch_size: int,
        augmentation: Augmentation,
        device: torch.device,
        seed: int = 0,
    ) -> None:
        self.scales, self.augmentation = settings.scales, augmentation
        self.batch_size, self.device, self.seed = batch_size, device, seed
        self.steps_at_once = max(1, _WINDOWS_AT_ONCE[device.type] // batch_size)
        self.radial = self._tensor(radial_weight())
        self.class_weight = self._tensor(np.array([0, *(1 / shares)], np.float32))
        self.mirrored = self._tensor(np.array(_MIRRORED))
        self.sizes = self._tensor(np.array([e.maps.size for e in examples], np.float32))
        size = examples[0].maps.size
        self.labels = self._tensor(np.stack([resize_nearest(e.labels, size) for e in examples]))
        sides = (window_sides(e.maps, settings.depth_normalised) for e in examples)
        self.sides = self._tensor(np.stack([resize_nearest(s, size) for s in sides]))
        self.volumes: list[Tensor] = []
        for index, example in enumerate(examples):
            levels = pyramid(resize_nearest(example.maps.standardised(settings), size), self.scales)
            self.volumes = self.volumes or [
                torch.empty(len(examples), *level.shape, device=device) for level in levels
            ]
            for volume, level in zip(self.volumes, levels, strict=True):
                volume[index] = torch.from_numpy(level)
        self._drawn: tuple[int, Batch] = -1, {}

    def __call__(self, step: int, share: slice) -> Batch:
        draw, part = divmod(step, self.steps_at_once)
        if self._drawn[0] != draw:
            self._drawn = draw, self._draw(draw)
        rows = slice(part * self.batch_size, (part + 1) * self.batch_size)
        return {name: value[rows][share] for name, value in self._drawn[1].items()}

    def cut(self, frames: Tensor, centres: Tensor, axes: Tensor) -> Batch:
        """Windows of `frames`, in coordinates that run from -1 to 1 across a picture.

        `centres` is (N, 2). The rows of the (N, 2, 2) `axes` lead from there to the middles of the
        window's right and lower edges.
        """
        count = len(self.labels)
        layer = ((2 * frames + 1) / count - 1)[:, None, None, None]
        cuts = []
        for volume, scale in zip(self.volumes, self.scales, strict=True):
            points = _lattice(centres, axes * scale, INPUT_SIDE)
            grid = torch.cat([points, layer.expand(-1, INPUT_SIDE, INPUT_SIDE, 1)], 3)
            sampled = functional.grid_sample(
                volume.permute(3, 0, 1, 2)[None], grid[None], "bilinear", "reflection", False
            )
            cuts.append(sampled[0].permute(1, 2, 3, 0))
        points = _lattice(centres, axes, OUTPUT_SIDE)
        labels = _at(self.labels, frames[:, None, None], points).long() * (points.abs() < 1).all(3)
        return {
            "windows": torch.stack(cuts, 1),
            "targets": (labels - 1).clamp(min=0),
            "weights": self.class_weight[labels] * self.radial,
        }

    def _draw(self, draw: int) -> Batch:
        generator = torch.Generator(self.device).manual_seed(self.seed * 1_000_003 + draw)
        count = self.steps_at_once * self.batch_size
        frames = torch.randint(len(self.labels), (count,), generator=generator, device=self.device)
        random = 2 * torch.rand(count, 11, generator=generator, device=self.device) - 1
        centres, turn, zoom, flip = random[:, :2], random[:, 2], random[:, 3], random[:, 4] < 0
        side = _at(self.sides, frames, centres) * (1 + _MAX_ZOOM * zoom)
        cos, sin = side * (_MAX_TURN * turn).cos(), side * (_MAX_TURN * turn).sin()
        sign = 1 - 2 * flip
        axes = torch.stack([sign * cos, sign * sin, -sin, cos], 1).view(-1, 2, 2)
        batch = self.cut(frames, centres, axes / self.sizes[frames, None])
        windows = batch["windows"]
        windows = torch.where(flip.view(-1, 1, 1, 1, 1), windows[..., self.mirrored], windows)
        return batch | {"windows": self._disturbed(windows, random[:, 5:])}

    def _disturbed(self, windows: Tensor, random: Tensor) -> Tensor:
        contrast, brightness, tint, chance = random.split([1, 1, 3, 1], 1)
        gain, offset = random.new_ones(len(random), MAPS), random.new_zeros(len(random), MAPS)
        gain[:, : HOD.start] += self.augmentation.colour * contrast
        offset[:, : HOD.start] = self.augmentation.colour * (brightness + tint / 3)
        gain[:, HOD.start : HEIGHT + 1] = (chance + 1) / 2 >= self.augmentation.without_depth
        return torch.addcmul(offset[:, None, None, None], windows, gain[:, None, None, None])

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.device)


def _lattice(centres: Tensor, axes: Tensor, side: int) -> Tensor:
    """(N, side, side, 2): the middle of each of the windows' pixels."""
    ticks = (2 * torch.arange(side, device=centres.device) + 1) / side - 1
    across = centres[:, None, None] + ticks[:, None] * axes[:, None, None, 0]
    return across + ticks[:, None, None] * axes[:, None, None, 1]


def _at(stack: Tensor, frames: Tensor, points: Tensor) -> Tensor:
    """The pixels of (frames, H, W) pictures that are nearest to the points."""
    row, column = (
        ((points[..., axis] + 1) * (length / 2)).long().clamp(0, length - 1)
        for axis, length in ((1, stack.shape[1]), (0, stack.shape[2]))
    )
    return stack[frames, row, column]
