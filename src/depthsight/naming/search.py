"""How well things fit texts, on one scale for names and phrases, and for lists of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.model.backbone import SIGLIP
from depthsight.naming.siglip import NETWORKS, Siglip

EVERYDAY = NETWORKS / "everyday.safetensors"
MAX_DISTANCE = 3.3
"""A thing that is farther than this from a text does not fit it. Chosen on training frames."""

# A third of the network's own scale. At the full one, "chair" would leave no share to a phrase
# such as "something to sit on".
_SHARPNESS = 37.5


@dataclass(frozen=True)
class Ranked:
    """One thing's place in a search.

    Attributes:
        index: into the things that were given.
        score: from 0 to 1, its share for the text against everyday names; 0 without a view.
        fits: the score is high enough to say that the text describes the thing.
    """

    index: int
    score: float
    fits: bool


def rank(
    text: str, things: Sequence[Array], siglip: Siglip, max_distance: float = MAX_DISTANCE
) -> list[Ranked]:
    """Every thing, the best for `text` first. A thing is the (views, 768) of `embed_crops`."""
    texts = siglip.embed_texts([text])
    each = [float(distances(views, texts)[0]) for views in things]
    order = sorted(range(len(each)), key=each.__getitem__)
    return [Ranked(i, float(np.exp(-each[i])), each[i] <= max_distance) for i in order]


def distances(views: Array, texts: Array, weights: Sequence[float] | None = None) -> Array:
    """From one thing's views to each embedded text; infinite if there is no view.

    A distance is minus the log of the text's share in a softmax over it and some 240 everyday
    names. The other texts take no part, so that a list of one name can be answered with "no".
    """
    views = np.asarray(views, np.float32)
    if views.size == 0:
        return np.full(len(texts), np.inf)
    if views.ndim != 2 or views.shape[1] != SIGLIP.width:
        raise InputError(f"The views have shape {views.shape}; give (N, {SIGLIP.width}).")
    thing = _SHARPNESS * np.average(views, 0, weights).astype(np.float32)
    # Not by BLAS: its threads would spin on afterwards, and slow the network down.
    own, everyday = (np.einsum("td,d->t", rows, thing) for rows in (texts, _everyday()))
    return np.asarray(np.logaddexp(0, np.logaddexp.reduce(everyday) - own))


@cache
def _everyday() -> Array:
    return load_file(EVERYDAY)["embeddings"].astype(np.float32)
