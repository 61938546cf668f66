"""What is known of each thing once its segments are joined."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.model.inputs import CUES
from depthsight.objects.masks import Segments

_HAS_DEPTH = CUES.index("has depth")


@dataclass(frozen=True, eq=False)
class Groups:
    """A row for each thing. The first holds what no mask does.

    Attributes:
        members: (things, segments) bool.
        areas, quality: the number of seeds, and the best expected IoU of a part.
        classes, kinds: the probabilities, as in `Segments`.
        around: the neighbours' `classes`, weighted by the lengths of the borders.
        rim: the thing's share of the picture's edge.
        has_depth: the share of the thing that has depth.
    """

    members: Array
    areas: Array
    quality: Array
    classes: Array
    kinds: Array
    around: Array
    rim: Array
    has_depth: Array

    @classmethod
    def of(cls, segments: Segments, numbers: Array) -> "Groups":
        """`numbers` is, for each segment, the lowest number among the parts of its thing."""
        members = np.flatnonzero(numbers == np.arange(len(numbers)))[:, None] == numbers
        flags, ids = members.astype(np.float32), segments.ids
        shares = _shares(flags * segments.areas.astype(np.float32))
        classes = _shares(flags * segments.cores) @ segments.classes
        borders = flags @ segments.borders.astype(np.float32) @ flags.T
        np.fill_diagonal(borders, 0)
        edge = np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])
        return cls(
            members,
            members @ segments.areas,
            (flags * segments.quality).max(1),
            classes,
            shares @ segments.kinds,
            _shares(borders) @ classes,
            members @ np.bincount(edge, minlength=len(numbers)) / len(edge),
            shares @ segments.looks[:, _HAS_DEPTH],
        )


def _shares(weights: Array) -> Array:
    return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-9))
