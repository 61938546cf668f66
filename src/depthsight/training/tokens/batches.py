"""Augmented batches for a token model, and for its teacher if it has one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import default_collate

from depthsight.datasets.dataset import Sample
from depthsight.frame import Array, Size
from depthsight.geometry.floor import Floor, find_floor
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.training.augment import Viewpoint, relight, wear
from depthsight.training.loop import Batch

_SHAPES = [(4, 3)] * 7 + [(16, 9)] * 2 + [(3, 4)]
_LARGEST_VIEW = 640
_FLOOR_WITHHELD = 0.15
_OVERHEAD = 0.06


@dataclass(frozen=True, eq=False)
class TokenBatches:
    """Call it with a step. All of a batch shares one grid, of one of the `tokens` counts.

    Attributes:
        read: gives a training frame by name.
        chance: of drawing each of `names`.
        is_floor: for each class id, 1 if it is floor or lies flat on it.
        relabel: for each class id, the id to train on; 0 withholds a class.
    """

    read: Callable[[str], Sample]
    names: Sequence[str]
    chance: Array
    is_floor: Array
    relabel: Array
    size: int
    tokens: tuple[int, ...]
    teacher_tokens: int | None
    seed: int

    def __call__(self, step: int, share: slice) -> Batch:
        cv2.setNumThreads(0)
        rng = np.random.default_rng([self.seed, step])
        shape = _SHAPES[rng.integers(len(_SHAPES))]
        grid = inputs.choose_grid(shape, int(rng.choice(self.tokens)))
        draws = list(
            zip(
                rng.choice(len(self.names), self.size, p=self.chance),
                rng.spawn(self.size),
                strict=True,
            )
        )
        rows = [self._row(self.read(self.names[i]), shape, grid, own) for i, own in draws[share]]
        return default_collate(rows)

    def _row(self, sample: Sample, shape: Size, grid: Size, rng: Generator) -> dict[str, Array]:
        patch = min(2 * PATCH, _LARGEST_VIEW // max(grid))
        make = Viewpoint.overhead if rng.random() < _OVERHEAD else Viewpoint.random
        view = make(sample.frame, (grid[0] * patch, grid[1] * patch), rng)
        rgb, size = view.colour(sample.frame.rgb), inputs.cue_size(grid)
        picture = relight(inputs.colour_input(rgb, grid), rng)
        labels = view.labels(sample.labels, size)
        vote = self.is_floor[labels]

        source = sample.frame.depth
        source = np.zeros(sample.labels.shape, np.float32) if source is None else source
        clean = view.depth(source, size)
        surface, floor, up = None, Floor(), None
        if (depth := wear(clean, rng)) is not None:
            surface = Surface.from_depth(depth, view.camera(size), size)
            floor, up = find_floor(surface, vote)
            floor = floor if rng.random() > _FLOOR_WITHHELD else Floor()
        probe_size = 2 * grid[0], 2 * grid[1]
        row = {
            "picture": picture,
            "cues": inputs.cues(picture, surface, floor, up),
            "labels": self.relabel[labels],
            "floor": cv2.resize(vote, probe_size, interpolation=cv2.INTER_AREA),
            "distance": resize_nearest(clean, probe_size)
            / inputs.magnification(view.lens, view.size),
        }
        if self.teacher_tokens:
            teacher_grid = inputs.choose_grid(shape, self.teacher_tokens)
            row["teacher picture"] = inputs.colour_input(rgb, teacher_grid)
        return row
