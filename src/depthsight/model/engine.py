"""What every kind of model is to the rest of the program: frames in, predictions out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from depthsight.frame import Array, Frame, Size
from depthsight.geometry.floor import Floor, Mount
from depthsight.geometry.turns import turn_image, turn_size, turn_vector
from depthsight.model.card import ClassSet
from depthsight.scene import Features

Decider = Callable[[ClassSet, Size], Array]


@dataclass(frozen=True, eq=False)
class Prediction:
    """All that a model makes of a frame, before a set of classes is chosen.

    Attributes:
        scores: (h, w, classes) float32 log-probabilities, up to a constant a pixel, at any
            resolution that spans the frame.
        floor: the floor that the engine found or was given.
        features: what a token model's head read.
        windows: (N, 3) centre x, centre y and side, from a covering-window model.
        decider: gives `labels.decide` of the grouped scores, from their copy on a device.
    """

    scores: Array
    floor: Floor
    features: Features | None = None
    windows: Array | None = None
    decider: Decider | None = None

    def turned_back(self, turns: int, size: Size) -> "Prediction":
        """From a picture of `size`, which `turns` quarter turns made of a frame, to that frame."""
        if turns == 0:
            return self
        windows = self.windows
        if windows is not None:
            middle, new_middle = (np.subtract(x, 1) / 2 for x in (size, turn_size(size, turns)))
            centres = turn_vector((windows[:, :2] - middle).T, -turns).T + new_middle
            windows = np.hstack([centres, windows[:, 2:]], dtype=np.float32)
        return Prediction(
            turn_image(self.scores, -turns),
            self.floor.turned(-turns),
            self.features and replace(self.features, quarter_turns=turns),
            windows,
        )


class Engine(Protocol):
    """One model on one device.

    Attributes:
        batch: how many frames it is worth giving at once.
    """

    batch: int

    def predict(self, frames: Sequence[Frame], mount: Mount) -> list[Prediction]:
        """A prediction for each of 1 to `batch` frames of one size."""
        ...
