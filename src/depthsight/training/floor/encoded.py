"""Views that went through an encoder, kept on disk: a file for each frame or few rooms."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from safetensors.numpy import load_file, save_file

from depthsight.files import whole_file
from depthsight.frame import Array, Camera
from depthsight.geometry.turns import turn_image
from depthsight.model.tokens import TokenEngine
from depthsight.training.augment import relight
from depthsight.training.floor.views import View

MOSTLY_UPRIGHT, MOSTLY_TURNED = (0.52, 0.16, 0.16, 0.16), (0.19, 0.25, 0.31, 0.25)
"""The chances of 0 to 3 quarter turns. Upside down is the hardest to tell from upright."""


@dataclass(frozen=True, eq=False)
class Encoded:
    """An upright view, and what the encoder made of its picture after `turns` quarter turns.

    Attributes:
        tokens: (rows, columns, width) float16.
        floor_logit: (2 * rows, 2 * columns), from the probe that the encoder was trained with.
    """

    view: View
    turns: int
    tokens: Array
    floor_logit: Array


def encode(
    views: Iterable[View],
    engine: TokenEngine[Any],
    rng: Generator,
    path: Path,
    turn_chances: Sequence[float] = MOSTLY_UPRIGHT,
) -> None:
    """Write the views to `path`, each with the tokens of a random turn and light."""
    arrays: dict[str, Array] = {}
    for index, view in enumerate(views):
        turns = int(rng.choice(4, p=turn_chances))
        tokens, probe = engine.encode(turn_image(relight(view.picture, rng), turns)[None])
        parts = {
            "picture": view.picture,
            "depth": view.depth,
            "parts": view.parts,
            "numbers": np.r_[astuple(view.camera), view.up, view.camera_height, turns],
            "tokens": engine.as_array(tokens)[0].astype(np.float16),
            "floor_logit": probe[0, 0],
        }
        arrays |= {f"{index}.{name}": np.ascontiguousarray(part) for name, part in parts.items()}
    with whole_file(path) as partial:
        save_file(arrays, partial)


def read(path: Path) -> list[Encoded]:
    """What `encode` wrote."""
    arrays, found = load_file(path), []
    for index in sorted({name.partition(".")[0] for name in arrays}):
        picture, depth, parts, numbers, tokens, floor_logit = (
            arrays[f"{index}.{name}"]
            for name in ("picture", "depth", "parts", "numbers", "tokens", "floor_logit")
        )
        view = View(picture, depth, Camera(*numbers[:4]), parts, numbers[4:7], float(numbers[7]))
        found.append(Encoded(view, int(numbers[8]), tokens, floor_logit))
    return found
