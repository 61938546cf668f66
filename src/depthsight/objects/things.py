"""From the network's proposals and a model's classes to things, each with a class and a mask."""

from collections.abc import Mapping

import cv2
import numpy as np

from depthsight.frame import Array, Size
from depthsight.objects.joining import join
from depthsight.objects.masks import Proposals, Segments
from depthsight.objects.outlines import outlines
from depthsight.objects.overlooked import overlooked
from depthsight.objects.roles import Kind, Roles
from depthsight.scene import SceneObject

# These were chosen on the validation frames, with the table and shelf frames in view.
_CLASS_PULL, _UNLIKE = 2.0, 0.03  # logits for each factor e by which a pixel's class fits a thing
_SURE_KIND, _SURE_CLASS = 0.8, 0.6  # whether a thing is part of the building, a sure kind decides
_KNOWN_CLASS = 0.4  # a less likely class gives way to the catch-all class, if there is one
_RIM, _BACKDROP = 0.12, 0.45  # furniture on more of the picture's edge needs a class this likely


def find_things(
    proposals: Proposals, probabilities: Array, roles: Roles, judge: Mapping[str, Array], size: Size
) -> list[SceneObject]:
    """Unmeasured objects in a frame of `size`, the largest first."""
    segments = Segments.choose(proposals, probabilities)
    numbers = join(segments, roles, judge)
    members = np.equal.outer(np.unique(numbers), numbers)
    shares = members * np.maximum(segments.areas, 1e-6, dtype=np.float32)
    shares /= shares.sum(1, keepdims=True)
    classes, kinds = shares @ segments.classes, shares @ segments.kinds
    ids = segments.ids
    rim = np.bincount(np.r_[ids[0], ids[-1], ids[:, 0], ids[:, -1]], minlength=len(numbers))
    labels = _labels(classes, kinds, members @ rim / rim.sum(), roles)

    logits = _logits(proposals.terms, segments.coefficients, members, classes, probabilities)
    named = [
        (int(label), float(row[label - 1])) for label, row in zip(labels, classes, strict=True)
    ]
    holders = members.argmax(0).take(ids)
    owners = (classes.argmax(1) + 1).take(holders) * (holders > 0)
    is_goods = ((kinds[:, Kind.PROP] > 0.5) & (labels > 0)).take(holders)
    if more := list(overlooked(probabilities, owners, is_goods, roles)):
        best = logits.max(0)
        logits = np.vstack(
            [logits, [best + cv2.resize(lead, best.shape[::-1]) for *_, lead in more]]
        )
        named += [(label, confidence) for label, confidence, _ in more]
    things = [
        SceneObject(*named[i], box, mask, size[::-1])
        for i, (box, mask) in outlines(logits, np.array([label for label, _ in named]), size)
    ]
    return sorted(things, key=lambda thing: -np.count_nonzero(thing.box_mask))


def _labels(classes: Array, kinds: Array, rim: Array, roles: Roles) -> Array:
    """Each thing's class id, or 0 for no object. `rim` is its share of the picture's edge."""
    chances = np.c_[np.zeros(len(classes)), classes]
    as_object = np.where(roles.building, -1, chances)
    labels, sureness = as_object.argmax(1), as_object.max(1)
    is_prop = kinds[:, Kind.PROP] > 0.5
    for which, catch_all in ((is_prop, roles.any_prop), (~is_prop, roles.any_furniture)):
        if catch_all.any():
            labels[which & (sureness < _KNOWN_CLASS)] = catch_all.argmax()
    structure = kinds[:, Kind.STRUCTURE]
    is_body = (structure < 1 - _SURE_KIND) & (is_prop | (rim < _RIM))
    labels[(chances @ roles.building > 0.5) & ~is_body] = 0
    labels[(structure > _SURE_KIND) & (sureness < _SURE_CLASS)] = 0
    surrounds = (rim > _RIM) | (structure > 0.5)
    labels[surrounds & ~is_prop & (sureness < _BACKDROP)] = 0
    labels[0] = 0
    return labels


def _logits(
    terms: Array, coefficients: Array, members: Array, classes: Array, probabilities: Array
) -> Array:
    """(things, 2h, 2w): the best of each thing's masks, drawn to the pixels of its classes."""
    parts = (coefficients @ terms.swapaxes(1, 2)).swapaxes(0, 1)
    likeness = classes / np.maximum(classes.max(1, keepdims=True), 1e-9)
    fit = likeness @ probabilities.swapaxes(1, 2)
    pull = _CLASS_PULL * np.log(fit + _UNLIKE)
    pull[:, 0] = pull.max(1)
    logits = np.empty((len(members), *terms.shape[:2]), np.float32)
    for index, (plane, own) in enumerate(zip(logits, members, strict=True)):
        cv2.resize(pull[:, index], terms.shape[1::-1], plane)
        first, *others = np.flatnonzero(own)
        plane += parts[own].max(0) if others else parts[first]
    return logits
