"""Frames with true segments and the frozen encoder's tokens, kept on disk for training."""

import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image
from safetensors.numpy import save_file

from depthsight.datasets.dataset import Dataset
from depthsight.evaluation.objects import region_classes
from depthsight.files import whole_file
from depthsight.frame import Array, Camera, Frame
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.model.tokens import TokenEngine
from depthsight.objects.roles import Kind
from depthsight.training.augment import Viewpoint, relight
from depthsight.training.finder.layouts import random_layout
from depthsight.training.rendering.picture import render
from depthsight.training.rendering.textures import Textures

GRID = (18, 13)
SIZE = (2 * inputs.CUE_SCALE * GRID[0], 2 * inputs.CUE_SCALE * GRID[1])
"""Of depth and segments: twice the cues', so that an outline is known between their pixels."""
IDS = 256
SHARD = 32
"""Examples in a file."""

_PRINTS, _PHOTOS = 1500, 200
_FEWEST_SEGMENTS = 2


@dataclass(frozen=True, eq=False)
class Example:
    """A frame whose depth is of `SIZE`.

    Attributes:
        picture: the encoder's input.
        segments: uint8 ids at `SIZE`; 0 is not known.
        kinds: the `Kind` of each id.
        classes: of each id in a real frame, whose segments may be parts of one thing; else 0.
    """

    picture: Array
    depth: Array
    camera: Camera
    segments: Array
    kinds: Array
    classes: Array


@dataclass(frozen=True)
class ExampleMaker:
    """Rendered scenes, and views of the `names` of NYUv2, whose segments are in `regions`."""

    dataset: Dataset
    names: Sequence[str]
    regions: Path

    def rendered(self, shard: int) -> Iterator[Example]:
        """One file's scenes."""
        rng = np.random.default_rng([0, shard])
        for _ in range(SHARD):
            while len(np.unique((example := self._scene(rng)).segments)) < _FEWEST_SEGMENTS:
                pass
            yield example

    def real(self, shard: int) -> Iterator[Example]:
        """One file's views. The shards take the frames in turn."""
        rng = np.random.default_rng([1, shard])
        coarse = next(classes for classes in self.dataset.coarser if len(classes) == 4)
        kinds = [Kind.__members__.get(name.upper(), Kind.STRUCTURE) for name in coarse.names]
        kind_of_class = np.take(kinds, coarse.from_model)
        for number in range(shard * SHARD, (shard + 1) * SHARD):
            frame, regions, classes = self.read(self.names[number % len(self.names)])
            assert frame.depth is not None
            view = Viewpoint.random(frame, (2 * PATCH * GRID[0], 2 * PATCH * GRID[1]), rng)
            yield Example(
                relight(inputs.colour_input(view.colour(frame.rgb), GRID), rng),
                view.depth(frame.depth, SIZE),
                view.camera(SIZE),
                view.labels(regions * (classes > 0)[regions], SIZE),
                kind_of_class[classes],
                classes,
            )

    def read(self, name: str) -> tuple[Frame, Array, Array]:
        """A frame of the data set, its regions, and the class of each."""
        sample = self.dataset.read(name)
        with zipfile.ZipFile(self.regions) as archive:
            regions = np.asarray(Image.open(io.BytesIO(archive.read(f"{name}.webp"))).convert("L"))
        return sample.frame, regions, region_classes(regions, sample.labels)

    @cached_property
    def _textures(self) -> Textures:
        shown = self.names[:: len(self.names) // _PHOTOS + 1]
        photos = [self.dataset.read(name).frame.rgb for name in shown]
        return Textures.draw(photos, min(_PRINTS, 8 * len(photos)), np.random.default_rng(2))

    def _scene(self, rng: Generator) -> Example:
        items, pose = random_layout(self._textures, rng)
        usual, zoom = Camera.usual(SIZE), math.exp(rng.uniform(-0.3, 0.3) + rng.uniform(0, 0.15))
        camera = Camera(usual.fx * zoom, usual.fy * zoom, usual.cx, usual.cy)
        solids = [part for item in items for part in item.parts]
        view = render(solids, camera, pose, SIZE, self._textures, rng)
        frame: Frame = view.frame
        assert frame.depth is not None
        owners = np.array([i for i, item in enumerate(items) for _ in item.parts] + [len(items)])
        areas = np.bincount(owners[view.solid].ravel(), minlength=len(items))[: len(items)]
        shown, ids = np.argsort(-areas)[: IDS - 1], np.zeros(len(items) + 1, np.uint8)
        ids[shown] = 1 + np.arange(len(shown))
        return Example(
            relight(inputs.colour_input(frame.rgb, GRID), rng),
            frame.depth,
            camera,
            ids[owners][view.solid],
            np.array([0, *(items[index].kind for index in shown)]),
            np.zeros(0),
        )


def store(examples: Iterator[Example], engine: TokenEngine[Any], path: Path) -> None:
    """Encode examples into one file, unless an earlier run has."""
    if path.exists():
        return
    rows = [
        {
            "tokens": engine.as_array(engine.encode(e.picture[None])[0])[0].astype(np.float16),
            "picture": e.picture,
            "millimetres": np.rint(1000 * e.depth).clip(0, 65535).astype(np.uint16),
            "camera": np.array(list(vars(e.camera).values())),
            "segments": e.segments,
            "kinds": np.pad(e.kinds, (0, IDS - len(e.kinds))).astype(np.uint8),
            "classes": np.pad(e.classes, (0, IDS - len(e.classes))).astype(np.uint8),
        }
        for e in examples
    ]
    with whole_file(path) as partial:
        save_file({key: np.stack([row[key] for row in rows]) for key in rows[0]}, partial)
