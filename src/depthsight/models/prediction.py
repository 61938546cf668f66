"""What every kind of segmenter gives back."""

from dataclasses import dataclass
from typing import Protocol

from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount


@dataclass(frozen=True, eq=False)
class Prediction:
    """Class scores at any resolution that spans the frame.

    Attributes:
        scores: (h, w, classes) float32 log-probabilities, up to a constant a pixel.
        floor: the floor that the segmenter found or was given.
        windows: (N, 3) centre x, centre y and side, for a covering-window segmenter.
    """

    scores: Array
    floor: Floor
    windows: Array | None = None


class Segmenter(Protocol):
    """One kind of model, ready to run."""

    def predict(self, frame: Frame, mount: Mount) -> Prediction:
        """Score one frame."""
        ...
