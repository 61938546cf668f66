"""From the mask that each seed proposes to a few segments that share the picture between them."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.turns import turn_image

_MOST_MASKS = 255
_BLOCK = 2  # of so many seeds each way, only the best is heard
_LEAST_QUALITY = 0.5  # the expected IoU under which a seed starts no mask
_LEAST_NEW = 0.6  # of a mask's seeds, on which it has to beat the masks before it
NO_MASK = -4.0
"""A pixel at which every mask's logit is lower belongs to none."""


@dataclass(frozen=True, eq=False)
class Proposals:
    """What the network gives. The logit of a seed's mask at a pixel is `terms @ coefficients`.

    Attributes:
        terms: (2h, 2w, n), for each pixel.
        coefficients: (h, w, n), for each seed.
        quality: (h, w, 1), the IoU that the seed's mask is expected to have.
        kinds: (h, w, 3), the probability of each `Kind`.
        cues: (2h, 2w, DEPTH_CUES), what the network was given.
    """

    terms: Array
    coefficients: Array
    quality: Array
    kinds: Array
    cues: Array

    @classmethod
    def of(cls, outputs: Iterable[Array], cues: Array, turns: int = 0) -> "Proposals":
        """From the graph's outputs and its input, which were turned so often from the frame."""
        maps = [turn_image(values[0], -turns) for values in outputs]
        return cls(*[*maps, np.rot90(cues[0].transpose(1, 2, 0), -turns)])


@dataclass(frozen=True, eq=False)
class Segments:
    """Masks on the grid of seeds. Number 0 holds what no mask does.

    Attributes:
        coefficients: (count, n), as in `Proposals`.
        logits: (h, w, count).
        cues: (h, w, DEPTH_CUES).
        ids: (h, w), the mask with the highest logit.
        quality, areas: (count,), the expected IoU, and the number of seeds.
        kinds, classes, claims, looks, centres: for each mask, the mean over its seeds of the
            probabilities of kinds and of classes, every mask's logit, the cues, and row and column.
    """

    coefficients: Array
    logits: Array
    cues: Array
    ids: Array
    quality: Array
    areas: Array
    kinds: Array
    classes: Array
    claims: Array
    looks: Array
    centres: Array

    @classmethod
    def choose(cls, proposals: Proposals, probabilities: Array) -> "Segments":
        """`probabilities` are the classes', on the grid of seeds."""
        terms = cv2.resize(proposals.terms, proposals.quality.shape[1::-1])
        coefficients, quality = _choose_masks(terms, proposals)
        # Row by row, products are too small for BLAS to wake its threads, which would spin on.
        logits = terms @ coefficients.T
        ids = logits.argmax(2).astype(np.uint8)
        areas, order = np.bincount(ids.ravel(), minlength=len(quality)), ids.argsort(None, "stable")
        starts = (np.cumsum(areas) - areas)[areas > 0]

        def means(values: Array) -> Array:
            sums = np.zeros((len(areas), values.shape[2]), np.float32)
            sums[areas > 0] = np.add.reduceat(values.reshape(ids.size, -1).take(order, 0), starts)
            return sums / np.maximum(areas, 1, dtype=np.float32)[:, None]

        cues = np.ascontiguousarray(proposals.cues[::2, ::2])
        places = np.indices(ids.shape, np.float32).transpose(1, 2, 0)
        averaged = map(means, (proposals.kinds, probabilities, logits, cues, places))
        return cls(coefficients, logits, cues, ids, quality, areas, *averaged)


def _choose_masks(terms: Array, proposals: Proposals) -> tuple[Array, Array]:
    """The best seed that no mask holds yet starts the next, and its seeds decide it together."""
    heard = _best_of_blocks(proposals.quality[..., 0])
    terms, coefficients = (
        values.reshape(-1, values.shape[2]).take(heard, 0)
        for values in (terms, proposals.coefficients)
    )
    quality = proposals.quality.take(heard)
    waiting, votes = np.where(quality > _LEAST_QUALITY, quality, 0), quality**2
    masks, qualities = [np.r_[np.zeros(terms.shape[1] - 1), NO_MASK]], [0.0]
    best = np.zeros(len(heard), np.float32)
    while waiting[seed := waiting.argmax()] and len(masks) <= _MOST_MASKS:
        voters = terms @ coefficients[seed] > best
        voters[seed] = True
        weights = votes[voters]
        mask = weights @ coefficients[voters] / weights.sum()
        logits = terms @ mask
        inside = logits > 0
        waiting[voters | inside] = 0
        if np.count_nonzero(logits > best) > _LEAST_NEW * np.count_nonzero(inside):
            masks.append(mask)
            qualities.append(quality[seed])
            np.maximum(best, logits, out=best)
    return np.array(masks, np.float32), np.array(qualities, np.float32)


def _best_of_blocks(quality: Array) -> Array:
    """Flat indices."""
    rows, columns = (side // _BLOCK for side in quality.shape)
    blocks: Array = np.arange(quality.size).reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)
    blocks = blocks.reshape(rows * columns, -1)
    return np.asarray(blocks[np.arange(len(blocks)), quality.take(blocks).argmax(1)])
