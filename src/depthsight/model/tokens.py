"""The token segmenter: colour votes for the floor, geometry fits it, and the head joins both."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from itertools import repeat
from typing import Any

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.points import Surface
from depthsight.model import inputs
from depthsight.model.card import Card
from depthsight.model.openvino.engine import Engine
from depthsight.model.prediction import Prediction
from depthsight.model.units import check_units


class TokenSegmenter:
    """Runs `fast`, `best` and the models that are trained from them."""

    def __init__(self, card: Card, engine: Engine) -> None:
        self.tokens: int = card.preprocessing["tokens"]
        self.engine = engine

    @property
    def batch(self) -> int:
        return self.engine.batch

    def picture(self, frame: Frame) -> Array:
        """The backbone's input for a frame."""
        return inputs.colour_input(frame.rgb, inputs.choose_grid(frame.size, self.tokens))

    def predict(self, frame: Frame, mount: Mount) -> Prediction:
        return self._predict([frame], mount, map)[0]

    def predict_many(
        self, frames: Sequence[Frame], mount: Mount, pool: Executor
    ) -> list[Prediction]:
        return self._predict(frames, mount, pool.map)

    def _predict(
        self, frames: Sequence[Frame], mount: Mount, each: Callable[..., Iterable[Any]]
    ) -> list[Prediction]:
        pictures = np.stack(list(each(self.picture, frames)))
        tokens, probes = self.engine.encode(pictures)
        cues, floors = zip(*each(observe, frames, pictures, probes, repeat(mount)), strict=True)
        scores = self.engine.decode(tokens, np.stack(cues) if len(cues) > 1 else cues[0][None])
        return list(map(Prediction, scores, floors))


def observe(frame: Frame, picture: Array, probe: Array, mount: Mount) -> tuple[Array, Floor]:
    """The head's cues and the floor to report, given the encoder's probe for `picture`."""
    if frame.depth is None:
        return inputs.cues(picture, None, Floor(), None), mount.unseen()
    size = inputs.cue_size((probe.shape[2] // 2, probe.shape[1] // 2))
    surface = Surface.from_depth(frame.depth, frame.camera or Camera.usual(frame.size), size)
    vote = cv2.resize(0.5 + 0.5 * np.tanh(probe[0] / 2), size)
    floor, up = find_floor(surface, vote, mount)
    expected = cv2.resize(np.exp(probe[1]) * inputs.magnification(surface.camera, size), size)
    check_units(frame, surface.depth, expected, floor)
    return inputs.cues(picture, surface, floor, up), floor if frame.camera else mount.unseen()
