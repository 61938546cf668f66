"""Batches for the finder: stored examples, mirrored and cropped, through a new sensor each time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from safetensors import safe_open
from torch.utils.data import default_collate

from depthsight.frame import Array, Camera
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import Surface
from depthsight.model import inputs
from depthsight.objects.roles import Kind
from depthsight.training.augment import relight, wear
from depthsight.training.finder.examples import GRID, IDS, SHARD, SIZE
from depthsight.training.loop import Batch
from depthsight.training.rendering.picture import waves
from depthsight.training.rendering.sensor import sensed

_CROP = (16, 12)  # patches
_SEEDS = 24
_AREA_POWER = -0.8  # of a segment, in its pixels' chance to be a seed
_SPECK = 12  # seed pixels; segments smaller than this are not favoured further
_WITHOUT_TOKENS, _WITHOUT_DEPTH, _WITHOUT_ROOM, _WITH_SHINY_THINGS = 0.1, 0.05, 0.1, 0.25
_TOKEN_DROPOUT = 0.1


@dataclass(frozen=True, eq=False)
class FinderBatches:
    """Call it with a step.

    Attributes:
        rendered, real: files of examples.
        real_share: of each batch.
        often_hidden: by class id, whether two regions of it in a frame may well be one thing.
    """

    rendered: Sequence[Path]
    real: Sequence[Path]
    size: int
    real_share: float
    often_hidden: Array
    seed: int

    def __call__(self, step: int, share: slice) -> Batch:
        cv2.setNumThreads(0)
        generators = np.random.default_rng([self.seed, step]).spawn(self.size)
        rows = [self._row(i < self.real_share * self.size, r) for i, r in enumerate(generators)]
        return default_collate(rows[share])

    def _row(self, is_real: bool, rng: Generator) -> dict[str, Array]:
        files, index = self.real if is_real else self.rendered, int(rng.integers(SHARD))
        with safe_open(files[int(rng.integers(len(files)))], "np") as file:
            stored = {key: file.get_slice(key)[index : index + 1][0] for key in file.keys()}  # noqa: SIM118
        fx, fy, cx, cy = stored["camera"]
        if rng.random() < 0.5:
            cx = SIZE[0] - 1 - cx
            stored |= {k: np.ascontiguousarray(v[:, ::-1]) for k, v in stored.items() if v.ndim > 1}
        camera, segments = Camera(fx, fy, cx, cy), stored["segments"]
        depth = stored["millimetres"] * np.float32(rng.uniform(0.85, 1.15) / 1000)
        if is_real and rng.random() < 0.6:
            depth = wear(depth, rng)
        elif rng.random() > _WITHOUT_DEPTH:
            depth = sensed(depth, camera, rng) * _returned(segments, stored["kinds"], rng)
        else:
            depth = None
        size = inputs.cue_size(GRID)
        surface = None if depth is None else Surface.from_depth(depth, camera, size)
        picture = relight(stored["picture"], rng) if rng.random() < 0.5 else stored["picture"]
        cues = inputs.cues(picture, surface, Floor(), None)[: inputs.DEPTH_CUES]

        x, y = (rng.integers(whole - part + 1) for whole, part in zip(GRID, _CROP, strict=True))

        def window(scale: int) -> tuple[slice, slice]:
            return np.s_[scale * y : scale * (y + _CROP[1]), scale * x : scale * (x + _CROP[0])]

        kept = rng.random(stored["tokens"].shape[2]) >= _TOKEN_DROPOUT
        return {
            "cues": np.ascontiguousarray(cues[(..., *window(inputs.CUE_SCALE))]),
            "tokens": np.ascontiguousarray(stored["tokens"][window(1)]),
            "kept": (kept / (1 - _TOKEN_DROPOUT) * (rng.random() > _WITHOUT_TOKENS)).astype("f4"),
            **self._targets(segments[window(2 * inputs.CUE_SCALE)], stored, rng),
        }

    def _targets(
        self, segments: Array, stored: dict[str, Array], rng: Generator
    ) -> dict[str, Array]:
        """Seeds, and for each the quarters of every pixel that are its segment, and that count."""
        at_seeds = segments[2::4, 2::4].ravel()
        chance = (np.bincount(at_seeds) + _SPECK) ** _AREA_POWER
        chance[0] = 1e-12
        chance = chance[at_seeds]
        seeds = rng.choice(len(at_seeds), _SEEDS, p=chance / chance.sum())
        own = at_seeds[seeds]
        quarters = np.stack([segments[y::2, x::2].ravel() for y in (0, 1) for x in (0, 1)])
        rows, columns = np.indices((len(segments) // 2, len(segments.T) // 2))
        pixels = np.flatnonzero((rows + columns) % 2 == rng.integers(2))  # half is enough to learn
        quarters = quarters.take(pixels, 1)
        classes, ids = stored["classes"], np.arange(IDS)
        doubtful = (
            (classes == classes[own, None]) & self.often_hidden[classes] & (ids != own[:, None])
        )
        counts = ~doubtful & (ids > 0) & (own[:, None] > 0)
        return {
            "seeds": seeds,
            "pixels": pixels,
            "inside": (quarters[:, None] == own[:, None]).sum(0, np.uint8),
            "counts": counts.take(quarters[0], 1) & (quarters > 0).all(0),
            "kinds": np.where(at_seeds > 0, stored["kinds"][at_seeds].astype(int), -1),
        }


def _returned(segments: Array, kinds: Array, rng: Generator) -> Array:
    """The pixels that keep their depth: shiny and black things lose it, and users crop rooms."""
    chance = np.ones(IDS, np.float32)
    if rng.random() < _WITH_SHINY_THINGS:
        chance = np.where(rng.random(IDS) < 0.15, rng.uniform(-0.2, 0.8, IDS), 1).astype("f4")
    if rng.random() < _WITHOUT_ROOM:
        chance[kinds == Kind.STRUCTURE] = 0
    return np.asarray(0.5 + 0.49 * np.tanh(waves(segments.shape, 8, rng)) < chance.take(segments))
