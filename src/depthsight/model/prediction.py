"""What every kind of segmenter gives back."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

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


@runtime_checkable
class BatchSegmenter(Protocol):
    """A segmenter that may be quicker on several frames at once."""

    @property
    def batch(self) -> int:
        """How many frames it is worth giving at once."""
        ...

    def predict_many(
        self, frames: Sequence[Frame], mount: Mount, pool: Executor
    ) -> list[Prediction]:
        """Score frames of one size, doing each frame's own work on `pool`."""
        ...
