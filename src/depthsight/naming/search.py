"""How well things fit texts, on one scale for names and phrases, and for lists of any length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.model.backbone import SIGLIP
from depthsight.naming.siglip import NETWORKS, Siglip, unit

EVERYDAY = NETWORKS / "everyday.safetensors"
MAX_DISTANCE = 3.3
"""A thing that is farther than this from a text does not fit it. Chosen on training frames."""

# A third of the network's own scale. At the full one, "chair" would leave no share to a phrase
# such as "something to sit on".
_SHARPNESS = 37.5
_NEARNESS = 20  # a name whose cosine with a search is 0.05 less than the best counts a third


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
    """Every thing, the best for `text` first. A thing is the (views, 768) of `embed_crops`.

    The network knows what a chair looks like better than what "something to sit on" does. So a
    thing is also judged by the everyday names that are near the text, here chair, stool and bench.
    """
    query = siglip.embed_texts([text])
    usual = _everyday().mean(0)
    nearness = _NEARNESS * np.einsum("td,d->t", unit(_everyday() - usual), unit(query[0] - usual))

    def distance(views: Array) -> float:
        own, everyday = _logits(views, query)
        by_related = np.logaddexp.reduce(everyday + nearness - nearness.max())
        return float(_distances((own + by_related) / 2, everyday)[0])

    each = [distance(views) if len(views) else math.inf for views in things]
    order = sorted(range(len(each)), key=each.__getitem__)
    return [Ranked(i, float(np.exp(-each[i])), each[i] <= max_distance) for i in order]


def distances(views: Array, texts: Array, weights: Sequence[float] | None = None) -> Array:
    """From one thing's views to each embedded text; infinite if there is no view.

    A distance is minus the log of the text's share in a softmax over it and some 240 everyday
    names. The other texts take no part, so that a list of one name can be answered with "no".
    """
    return (
        _distances(*_logits(views, texts, weights)) if len(views) else np.full(len(texts), np.inf)
    )


def _logits(
    views: Array, texts: Array, weights: Sequence[float] | None = None
) -> tuple[Array, Array]:
    """Of the texts and of the everyday names, as means over the views."""
    if np.shape(views)[1:] != (SIGLIP.width,):
        raise InputError(f"The views have shape {np.shape(views)}; give (N, {SIGLIP.width}).")
    thing = _SHARPNESS * np.average(views, 0, weights).astype(np.float32)
    # Not by BLAS: its threads would spin on afterwards, and slow the network down.
    return np.einsum("td,d->t", texts, thing), np.einsum("td,d->t", _everyday(), thing)


def _distances(logits: Array, everyday: Array) -> Array:
    return np.asarray(np.logaddexp(0, np.logaddexp.reduce(everyday) - logits))


@cache
def _everyday() -> Array:
    return load_file(EVERYDAY)["embeddings"].astype(np.float32)
