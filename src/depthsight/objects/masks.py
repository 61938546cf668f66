"""From the mask that each seed proposes to a few segments that share the picture between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import ranked
from depthsight.geometry.turns import turn_image

_MOST_MASKS = 255
_BLOCK = 2  # of so many seeds each way, only the best is heard
_LEAST_QUALITY = 0.5  # the expected IoU under which a seed starts no mask
_LEAST_NEW = 0.6  # of a mask's seeds, on which it has to beat the masks before it
_NO_MASK = -4.0  # a seed at which every mask's logit is lower belongs to none
_CORE = (0.1, 6.0)  # logits; a seed outside this range weighs no less and no more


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
        sides: (2, n), the flat indices of neighbouring seeds that two masks hold.
        borders: (count, count), how many of those each pair of masks has.
        rows, columns: (count, h) and (count, w), each mask's seeds in each.
        quality, areas: (count,), the expected IoU, and the number of seeds.
        classes, cores: each mask's probabilities of classes, and the weight behind them. A seed
            weighs the square of its logit, since classes spread across a thing's outline.
        kinds, claims, looks, centres: for each mask, the mean over its seeds of the probabilities
            of kinds, every mask's logit, the cues, and row and column.
    """

    coefficients: Array
    logits: Array
    cues: Array
    ids: Array
    sides: Array
    borders: Array
    rows: Array
    columns: Array
    quality: Array
    areas: Array
    classes: Array
    cores: Array
    kinds: Array
    claims: Array
    looks: Array
    centres: Array

    @classmethod
    def choose(cls, proposals: Proposals, probabilities: Array) -> "Segments":
        """`probabilities` are the classes', on the grid of seeds."""
        terms = proposals.terms[::2, ::2] + proposals.terms[1::2, 1::2]
        terms *= 0.5
        coefficients, quality = _choose_masks(terms, proposals)
        # Row by row, products are too small for BLAS to wake its threads, which would spin on.
        logits = terms @ coefficients.T
        best, count = logits.argmax(2), len(quality)
        ids = best.astype(np.uint8)
        held = (ids[:, None] == np.arange(count, dtype=np.uint8)[:, None]).astype(np.float32)
        rows, columns = np.einsum("ykx->ky", held), held.sum(0)
        areas = rows.sum(1)
        divisors = np.maximum(areas, 1)[:, None]
        cues = np.ascontiguousarray(proposals.cues[::2, ::2])
        kinds, claims, looks = (
            (held @ values).sum(0) / divisors for values in (proposals.kinds, logits, cues)
        )
        centres = np.array([sums @ np.arange(sums.shape[1]) for sums in (rows, columns)]).T
        held *= np.square(ranked(logits, best).clip(*_CORE))[:, None]
        classes = (held @ probabilities).sum(0)
        cores = classes.sum(1)
        sides = _sides(ids)
        ours, theirs = best.take(sides)
        borders = np.bincount(ours * count + theirs, minlength=count**2).reshape(count, count)
        return cls(
            coefficients=coefficients,
            logits=logits,
            cues=cues,
            ids=ids,
            sides=sides,
            borders=borders + borders.T,
            rows=rows,
            columns=columns,
            quality=quality,
            areas=areas.astype(np.intp),
            classes=classes / np.maximum(cores, 1e-9)[:, None],
            cores=cores,
            kinds=kinds,
            claims=claims,
            looks=looks,
            centres=centres / divisors,
        )


def _sides(ids: Array) -> Array:
    width, flat = ids.shape[1], ids.ravel()
    differs = flat[1:] != flat[:-1]
    differs[width - 1 :: width] = False
    above, left = (flat[width:] != flat[:-width]).nonzero()[0], differs.nonzero()[0]
    return np.concatenate([above, left, above + width, left + 1]).reshape(2, -1)


def _choose_masks(terms: Array, proposals: Proposals) -> tuple[Array, Array]:
    """The best seed that no mask holds yet starts the next, and its seeds decide it together."""
    heard = _best_of_blocks(proposals.quality[..., 0])
    terms, coefficients = (
        values.reshape(-1, values.shape[2]).take(heard, 0)
        for values in (terms, proposals.coefficients)
    )
    terms, quality = terms.T.copy(), proposals.quality.take(heard)
    waiting, votes = quality * (quality > _LEAST_QUALITY), quality**2
    ballots = coefficients.T * votes
    masks, qualities = [np.zeros(len(terms), np.float32)], [0.0]
    masks[0][-1] = _NO_MASK
    best = np.zeros(len(heard), np.float32)
    while waiting[seed := waiting.argmax()] and len(masks) <= _MOST_MASKS:
        is_voter = coefficients[seed].dot(terms) > best
        is_voter[seed] = True
        voters = is_voter.astype(np.float32)
        mask = ballots.dot(voters) / votes.dot(voters)
        logits = mask.dot(terms)
        inside = logits > 0
        waiting[is_voter | inside] = 0
        if np.count_nonzero(logits > best) > _LEAST_NEW * np.count_nonzero(inside):
            masks.append(mask)
            qualities.append(quality[seed])
            np.maximum(best, logits, out=best)
    return np.array(masks, np.float32), np.array(qualities, np.float32)


def _best_of_blocks(quality: Array) -> Array:
    """Flat indices."""
    blocks = _blocks(*quality.shape)
    return ranked(blocks, quality.take(blocks).argmax(1))


@lru_cache(maxsize=16)
def _blocks(rows: int, columns: int) -> Array:
    """The flat indices of each block's seeds."""
    blocks = np.arange(rows * columns).reshape(rows // _BLOCK, _BLOCK, columns // _BLOCK, _BLOCK)
    return blocks.swapaxes(1, 2).reshape(-1, _BLOCK**2)
