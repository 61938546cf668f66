"""Segmentation scores from one pooled confusion matrix."""

import math

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array

_EXACT_COUNT = 2**24  # in float32


class Confusion:
    """Counts of pixels by true and predicted class. Scores are per cent.

    Ids run from 1, and pixels whose truth is 0 (void) are left out. A class that is absent from the
    truth has no score (NaN) and is left out of the means; predicting it still costs the true class.

    Attributes:
        matrix: (classes, classes) int64; row `i - 1` holds the pixels whose true id is `i`.
    """

    def __init__(self, class_count: int) -> None:
        self.matrix: Array = np.zeros((class_count, class_count), np.int64)

    def add(self, truth: Array, predicted: Array) -> None:
        """Count integer labels of one shape, such as one frame or a batch."""
        truth, predicted = np.asarray(truth), np.asarray(predicted)
        side = len(self.matrix) + 1
        if truth.shape != predicted.shape:
            raise InputError(
                f"The truth has shape {truth.shape} and the prediction {predicted.shape}; "
                "give labels of one shape."
            )
        for name, labels, lowest in (("truth", truth, 0), ("prediction", predicted, 1)):
            if labels.size and not lowest <= labels.min() <= labels.max() < side:
                raise InputError(
                    f"The {name} holds ids {labels.min()} to {labels.max()}; "
                    f"give ids from {lowest} to {side - 1}."
                )
        narrow = np.min_scalar_type(side - 1)
        rows = [labels.astype(narrow).reshape(1, -1) for labels in (truth, predicted)]
        for start in range(0, truth.size, _EXACT_COUNT):
            parts = [row[:, start : start + _EXACT_COUNT] for row in rows]
            counts = cv2.calcHist(parts, [0, 1], None, [side, side], [0, side, 0, side])
            self.matrix += counts[1:, 1:].astype(np.int64)

    @property
    def pixels(self) -> Array:
        """How many pixels each class truly has."""
        return self.matrix.sum(1)

    @property
    def iou(self) -> Array:
        """Each class's intersection over union."""
        return self._hits_among(self.pixels + self.matrix.sum(0) - self.matrix.diagonal())

    @property
    def accuracy(self) -> Array:
        """The share of each class's pixels that is right."""
        return self._hits_among(self.pixels)

    @property
    def miou(self) -> float:
        """The mean of `iou` over the classes that are present."""
        return self._mean(self.iou)

    @property
    def class_accuracy(self) -> float:
        """The mean of `accuracy` over the classes that are present."""
        return self._mean(self.accuracy)

    @property
    def pixel_accuracy(self) -> float:
        """The share of all labelled pixels that is right."""
        total = self.matrix.sum()
        return float(100 * self.matrix.trace() / total) if total else math.nan

    def _hits_among(self, counts: Array) -> Array:
        absent = np.full(len(counts), np.nan)
        return np.divide(100 * self.matrix.diagonal(), counts, out=absent, where=self.pixels > 0)

    def _mean(self, scores: Array) -> float:
        return float(np.nanmean(scores)) if self.matrix.any() else math.nan
