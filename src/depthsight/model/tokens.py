"""A frame through a token model: the encoder, then the floor's geometry, then the head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Generic, TypeVar

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.points import Surface
from depthsight.model import inputs
from depthsight.model.engine import Prediction
from depthsight.model.units import check_units
from depthsight.scene import Features
from depthsight.threads import each

Tokens = TypeVar("Tokens")


class TokenEngine(ABC, Generic[Tokens]):
    """Runs `fast`, `best` and the models trained from them. `Tokens` are a device's own arrays."""

    batch = 1

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    @abstractmethod
    def encode(self, pictures: Array) -> tuple[Tokens, Array]:
        """From (N, h, w, 3) uint8 to tokens, (N, rows, columns, width), and the probe.

        The probe is (N, 2, 2 * rows, 2 * columns): the logit of floor, and log metres.
        """

    @abstractmethod
    def decode(self, tokens: Tokens, cues: Array) -> Array:
        """(N, 4 * rows, 4 * columns, classes) scores."""

    @abstractmethod
    def as_array(self, tokens: Tokens) -> Array:
        """The tokens in main memory."""

    def picture(self, frame: Frame) -> Array:
        """The backbone's input for a frame."""
        return inputs.colour_input(frame.rgb, inputs.choose_grid(frame.size, self.tokens))

    def predict(self, frames: Sequence[Frame], mount: Mount) -> list[Prediction]:
        pictures = each(self.picture, frames)
        tokens, probes = self.encode(np.stack(pictures))
        observed = each(partial(observe, mount=mount), frames, pictures, list(probes))
        cues, floors = zip(*observed, strict=True)
        scores = self.decode(tokens, np.stack(cues) if len(cues) > 1 else cues[0][None])
        return list(map(Prediction, scores, floors, map(Features, self.as_array(tokens), cues)))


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
