"""What every kind of model is to the rest of the program: frames in, predictions out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount
from depthsight.scene import Features


@dataclass(frozen=True, eq=False)
class Prediction:
    """All that a model makes of a frame, before a set of classes is chosen.

    Attributes:
        scores: (h, w, classes) float32 log-probabilities, up to a constant a pixel, at any
            resolution that spans the frame.
        floor: the floor that the engine found or was given.
        features: what a token model's head read.
        windows: (N, 3) centre x, centre y and side, from a covering-window model.
    """

    scores: Array
    floor: Floor
    features: Features | None = None
    windows: Array | None = None


class Engine(Protocol):
    """One model on one device.

    Attributes:
        batch: how many frames it is worth giving at once.
    """

    batch: int

    def predict(self, frames: Sequence[Frame], mount: Mount) -> list[Prediction]:
        """A prediction for each of 1 to `batch` frames of one size."""
        ...
