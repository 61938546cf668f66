"""From NYUv2's training frames and rendered places to the probe's added units and the judge."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from depthsight.datasets.dataset import Dataset, hold_out
from depthsight.frame import Array
from depthsight.geometry.turns import turn_image
from depthsight.model.probe import FLOOR_LOGIT
from depthsight.model.tokens import TokenEngine
from depthsight.training.floor import encoded, faults
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.judge import Case
from depthsight.training.floor.moved import Room
from depthsight.training.floor.probe import AddedUnits
from depthsight.training.floor.rendered import Place
from depthsight.training.floor.views import FLOOR, View, random_grid
from depthsight.training.rendering.picture import waves
from depthsight.training.rendering.textures import Textures

_PLACES_A_FILE = 10
_CEILING_VIEWS = 4  # of a frame that shows one, as few do
_LEFT_TURNED = 0.2  # the turn is not always found, and then a wall lies where a floor would
_LOW_CAMERA, _NEARLY_LEVEL = 0.8, 0.1  # such views show the least of their floor, so count twice
_HIGH_CAMERA = 2.0
_SCRAP = 0.02
_SHRUNK = (0.15, 0.6)  # brings such a wall as near as a robot's floor
_PHOTOS, _TEXTURES = 60, 300


@dataclass(frozen=True)
class FloorRecipe:
    """How much is made and learned.

    Attributes:
        every: takes every so many of the training frames, seven or more views of each.
        places: rendered for the encoder.
        bare_places: rendered as depth alone, for the judge.
        tokens: of a view; by default the model's own.
    """

    every: int = 1
    places: int = 1300
    bare_places: int = 5000
    tokens: int | None = None
    probe_epochs: int = 12
    judge_epochs: int = 25
    validation: float = 0.15
    seed: int = 0


def draw_textures(dataset: Dataset, recipe: FloorRecipe) -> Textures:
    """For the rendered places, with pieces of training pictures."""
    names = dataset.train[:: len(dataset.train) // _PHOTOS + 1]
    photos = [dataset.read(name).frame.rgb for name in names]
    return Textures.draw(photos, _TEXTURES, np.random.default_rng(recipe.seed))


def encode_views(
    dataset: Dataset, textures: Textures, engine: TokenEngine[Any], recipe: FloorRecipe, work: Path
) -> tuple[list[Path], list[Path]]:
    """The files of the training and of the validation views. Those that `work` has are kept."""
    frames, places = [], []
    for name in dataset.train[:: recipe.every]:
        paths = work / f"{name}.safetensors", work / f"{name}-turned.safetensors"
        if not all(path.exists() for path in paths):
            room = Room.surveyed(dataset.read(name), dataset.classes.names)
            if not room.is_plausible:
                continue
            for path, mostly_turned in zip(paths, (False, True), strict=True):
                if not path.exists():
                    _encode_room(room, mostly_turned, engine, _generator(recipe, path.stem), path)
        frames.append(paths)
    for number in range(recipe.places // _PLACES_A_FILE):
        path = work / f"places-{number:04}.safetensors"
        if not path.exists():
            rng = _generator(recipe, path.stem)
            views = (
                Place.random(textures, rng).view(random_grid(engine.tokens, rng), textures, rng)
                for _ in range(_PLACES_A_FILE)
            )
            encoded.encode(views, engine, rng, path)
        places.append(path)
    (seen_frames, held_frames), (seen_places, held_places) = (
        hold_out(tuple(frames), recipe.validation),
        hold_out(tuple(places), recipe.validation),
    )
    return [*chain(*seen_frames), *seen_places], [*chain(*held_frames), *held_places]


def _encode_room(
    room: Room, mostly_turned: bool, engine: TokenEngine[Any], rng: Generator, path: Path
) -> None:
    if mostly_turned:  # upside down, a ceiling is what passes for a floor
        kinds = ["held", "low", *["ceiling"] * (_CEILING_VIEWS * room.has_ceiling)]
    else:
        more = rng.choice(("high", "upward", "close", "overhead"), 2, replace=False)
        kinds = ["held", "low", "overhead", *more]
    views = (room.view(kind, random_grid(engine.tokens, rng), rng) for kind in kinds)
    chances = encoded.MOSTLY_TURNED if mostly_turned else encoded.MOSTLY_UPRIGHT
    encoded.encode(views, engine, rng, path, chances)


def judge_cases(
    seen: Sequence[Encoded],
    held: Sequence[Encoded],
    units: AddedUnits,
    textures: Textures,
    recipe: FloorRecipe,
) -> tuple[list[Case], list[Case]]:
    """The cases to train the judge on, and those to validate it on."""
    rng, tokens = _generator(recipe, "cases"), seen[0].tokens[..., 0].size
    bare = _bare_cases(recipe.bare_places, textures, tokens, rng)
    low = _low_cases(recipe.bare_places // 2, textures, tokens, rng)
    return [*_encoded_cases(seen, units, rng), *bare, *low], list(_encoded_cases(held, units, rng))


def _encoded_cases(seen: Iterable[Encoded], units: AddedUnits, rng: Generator) -> Iterator[Case]:
    """Each view upright with its vote and with none, and as the encoder saw it."""
    for one in seen:
        logit = turn_image(units.read(one)[FLOOR_LOGIT], -one.turns)
        yield from _cases(one.view, [(logit, 0), (None, 0)], rng)
        if one.turns == 0 or rng.random() < _LEFT_TURNED:
            yield from _cases(one.view, [(logit, one.turns)], rng)


def _bare_cases(count: int, textures: Textures, tokens: int, rng: Generator) -> Iterator[Case]:
    """Places that no encoder saw, each with a vote made from the truth, and with none."""
    for _ in range(count):
        view = Place.random(textures, rng).view(random_grid(tokens, rng), None, rng)
        logit = faults.ideal_logit(view, rng)
        yield from _cases(view, [(logit, 0), (None, 0)], rng)
        if view.camera_height < _LOW_CAMERA and -view.up[2] < _NEARLY_LEVEL:
            yield from _cases(view, [(logit, 0)], rng)
        elif np.mean(view.parts == FLOOR) < _SCRAP or rng.random() < _LEFT_TURNED:
            scale = float(rng.uniform(*_SHRUNK))
            near = replace(view, depth=scale * view.depth, camera_height=scale * view.camera_height)
            doubtful = logit + rng.uniform(0, 5)  # a bare wall seen so is much like a floor
            yield from _cases(near, [(doubtful, int(rng.integers(1, 4)))], rng)


def _low_cases(count: int, textures: Textures, tokens: int, rng: Generator) -> Iterator[Case]:
    """What a low camera meets: glossy floors, and surfaces that only colour tells from a floor.

    A shrunk room is a table against a wall. A wall beside a camera that looks up, or a long
    counter, is just like a robot's floor. These get the votes of surfaces that the probe doubts.
    """
    for _ in range(count):
        place = Place.random(textures, rng)
        if place.pose[2, 3] > _HIGH_CAMERA or len(place.levels) > 1:
            continue
        view = place.view(random_grid(tokens, rng), None, rng)
        logit, low = faults.ideal_logit(view, rng), view.camera_height < _LOW_CAMERA
        if low and -view.up[2] < 2 * _NEARLY_LEVEL:
            for _ in range(3):
                yield from _cases(view, [(logit, 0)], rng, glossy=True)
        scale = 1.0 if low else rng.uniform(0.25, 0.7) / view.camera_height
        other = replace(view, depth=np.float32(scale) * view.depth, camera_height=math.nan)
        doubted = np.minimum(logit, rng.uniform(-4, -1 if low else 1.5))
        doubted += 0.7 * waves(logit.shape, 6, rng)
        yield from _cases(other, [(doubted, 0)] if low else [(doubted, 0), (None, 0)], rng)


def _cases(
    view: View, variants: Sequence[tuple[Array | None, int]], rng: Generator, glossy: bool = False
) -> Iterator[Case]:
    depth = faults.worn_depth(view, rng, glossy)
    for logit, turns in variants:
        vote = None if logit is None else faults.mistaken_vote(logit, view, rng)
        if case := Case.from_view(view, depth, vote, turns):
            yield case


def _generator(recipe: FloorRecipe, name: str) -> Generator:
    return np.random.default_rng([recipe.seed, zlib.crc32(name.encode())])
