"""Things that the labels show and the finder overlooks, such as flat ones of a user's class."""

from collections.abc import Iterator

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import ranked
from depthsight.objects.roles import Roles

_FEWEST_SEEDS = 8
_SURE = 0.65  # the mean probability that an area's label needs
_GAIN = 8.0  # logits for a probability of 1


def overlooked(
    probabilities: Array, owners: Array, is_settled: Array, roles: Roles
) -> Iterator[tuple[int, float, Array]]:
    """Each connected area of a sure label that is mostly not yet a thing of that class.

    Yields its class id, its confidence, and its (h, w) lead in logits over all other things.

    Args:
        owners: (h, w), the likeliest class id of the thing that holds each seed.
        is_settled: (h, w), its label does not matter. Print on a pack gets all kinds of labels.
    """
    best = probabilities.argmax(2)
    sureness = ranked(probabilities, best)
    areas = _connected(best)
    sizes = np.bincount(areas.ravel())
    confidence, taken = (
        np.bincount(areas.ravel(), values.ravel()) / np.maximum(sizes, 1)
        for values in (sureness, (owners == best + 1) | is_settled)
    )
    labels = np.zeros(len(sizes), np.intp)
    labels[areas] = best + 1
    is_new = (
        (sizes >= _FEWEST_SEEDS) & (confidence > _SURE) & (taken < 0.5) & ~roles.building[labels]
    )
    for area in np.flatnonzero(is_new):
        inside = areas == area
        near = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8))
        lead = probabilities[..., labels[area] - 1] - np.where(inside, (1 - sureness) / 2, sureness)
        yield int(labels[area]), float(confidence[area]), _GAIN * np.where(near, lead, -1)


def _connected(ids: Array) -> Array:
    """A number from 1 for each connected area of one id."""
    linked = np.zeros((2 * ids.shape[0] - 1, 2 * ids.shape[1] - 1), np.uint8)
    linked[::2, ::2] = 1
    linked[::2, 1::2], linked[1::2, ::2] = ids[:, 1:] == ids[:, :-1], ids[1:] == ids[:-1]
    return np.ascontiguousarray(cv2.connectedComponents(linked, connectivity=4)[1][::2, ::2])
