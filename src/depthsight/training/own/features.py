"""The frozen encoder's output for views of each frame, kept on disk while a head trains."""

import math
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

from depthsight.datasets.check import read_all
from depthsight.datasets.dataset import Dataset, Sample
from depthsight.errors import InputError
from depthsight.files import whole_file
from depthsight.frame import Array, Frame, Size
from depthsight.geometry.floor import Mount
from depthsight.geometry.points import resize_nearest
from depthsight.geometry.turns import turn_frame, turn_image
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.model.inputs import cues
from depthsight.model.tokens import TokenEngine, observe
from depthsight.training.augment import Viewpoint, relight, wear
from depthsight.training.loop import Batch

_ATTEMPTS = 4  # to find a view that shows some of a sparsely labelled frame's labels

_Shot = tuple[Frame, Array, Array]
"""A frame for its geometry, the backbone's picture of it, and labels at the size of the cues."""


@dataclass(frozen=True)
class FeatureCache:
    """One file a frame, with the tokens, cues and labels of each of its views.

    Attributes:
        views: how many random views each frame has on `grid`; with 0, it has itself, unchanged.
    """

    folder: Path
    names: Sequence[str]
    grid: Size
    views: int
    seed: int = 0

    def __len__(self) -> int:
        return len(self.names) * max(1, self.views)

    def fill(self, dataset: Dataset, engine: TokenEngine[Any], share: slice) -> None:
        """Encode this process's share of the frames, unless an earlier run has."""
        paths = {name: self._path(index) for index, name in enumerate(self.names)}
        todo = [name for name in self.names[share] if not paths[name].exists()]

        def shoot(name: str) -> list[_Shot]:
            return self._shots(dataset.read(name), engine)

        for done, shots in enumerate(read_all(shoot, todo, "Encoding")):
            rows = [_encode(engine, *shot) for shot in shots]
            path = paths[todo[done]]
            with whole_file(path) as partial:
                save_file({key: np.stack([row[key] for row in rows]) for key in rows[0]}, partial)
            if done == 0:
                _need_room(self.folder, path.stat().st_size * (len(todo) - 1) * (share.step or 1))

    def batch(self, indices: Sequence[int] | Array) -> Batch:
        """Stacked views, of which only these are read."""
        rows = []
        for index in indices:
            view, frame = divmod(int(index), len(self.names))
            with safe_open(self._path(frame), "pt") as file:
                rows.append({key: file.get_slice(key)[view] for key in file.keys()})  # noqa: SIM118
        return {key: torch.stack([row[key] for row in rows]) for key in rows[0]}

    def _path(self, index: int) -> Path:
        return self.folder / f"{index}.safetensors"

    def _shots(self, sample: Sample, engine: TokenEngine[Any]) -> list[_Shot]:
        turns = engine.upright_turns(sample.frame)  # as `segment` will turn this camera's frames
        sample = Sample(turn_frame(sample.frame, turns), turn_image(sample.labels, turns))
        if not self.views:
            picture = engine.picture(sample.frame)
            size = inputs.cue_size((picture.shape[1] // PATCH, picture.shape[0] // PATCH))
            return [(sample.frame, picture, resize_nearest(sample.labels, size))]
        rng = np.random.default_rng([self.seed, zlib.crc32(sample.frame.name.encode())])
        sample = _at_most(sample, 4 * PATCH * max(self.grid))
        return [_random_shot(sample, self.grid, rng) for _ in range(self.views)]


def _at_most(sample: Sample, side: int) -> Sample:
    """Views sample the picture without averaging, so a large one is shrunk first."""
    frame = sample.frame
    if max(frame.size) <= side:
        return sample
    width, height = (math.ceil(length * side / max(frame.size)) for length in frame.size)
    size = width, height
    small = Frame(
        cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA),
        None if frame.depth is None else resize_nearest(frame.depth, size),
        frame.camera and frame.camera.resized(frame.size, size),
        cropped=frame.cropped,
    )
    return Sample(small, resize_nearest(sample.labels, size))


def _random_shot(sample: Sample, grid: Size, rng: np.random.Generator) -> _Shot:
    frame, size = sample.frame, inputs.cue_size(grid)
    for _ in range(_ATTEMPTS):
        view = Viewpoint.random(frame, (2 * PATCH * grid[0], 2 * PATCH * grid[1]), rng)
        if (labels := view.labels(sample.labels, size)).any():
            break
    picture = relight(inputs.colour_input(view.colour(frame.rgb), grid), rng)
    depth = None if frame.depth is None else wear(view.depth(frame.depth, size), rng)
    return Frame(cv2.resize(picture, size), depth, view.camera(size), cropped=True), picture, labels


def _encode(
    engine: TokenEngine[Any], frame: Frame, picture: Array, labels: Array
) -> dict[str, Array]:
    tokens, probe = engine.encode(picture[None])
    return {
        "tokens": engine.as_array(tokens)[0].astype(np.float16),
        "cues": cues(*observe(frame, picture, probe[0], Mount())).astype(np.float16),
        "labels": labels,
    }


def _need_room(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{folder}: the encoded frames need {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB are "
            "free; choose an output folder on a larger disk."
        )
