"""Whether two segments are parts of one thing, as a small trained network judges it."""

from collections.abc import Mapping

import numpy as np

from depthsight.frame import Array
from depthsight.model.inputs import CUES
from depthsight.objects.masks import Segments
from depthsight.objects.roles import Kind, Roles

_SURE = 6.0  # logits beyond this say no more
_NEAR = -7.0  # segments that do not touch are a pair if one's mean logit on the other is higher
_HAS_DEPTH, _LOG_DEPTH, _NORMAL = map(CUES.index, ("has depth", "log depth", "normal x"))
_LEANING = 0.5  # towards one thing: a split costs two objects, the part and the whole
_STEP = 0.04  # of log depth, that counts as a clear one


def join(segments: Segments, roles: Roles, judge: Mapping[str, Array]) -> Array:
    """For each segment, the lowest number among the parts of its thing.

    The surest pair is joined first, and the parts' verdicts on every other segment then add up. So
    a chain of doubtful links cannot join two things that are clearly apart.
    """
    first, second, evidence = pairs(segments, roles)
    hidden = np.maximum(evidence @ judge["hidden.weight"] + judge["hidden.bias"], 0)
    things = np.arange(len(segments.areas))
    verdicts = np.zeros((len(things),) * 2)
    verdicts[first, second] = (hidden @ judge["out.weight"] + judge["out.bias"])[:, 0]
    verdicts[first, second] += _LEANING
    verdicts += verdicts.T
    while verdicts.max() > 0:
        low, high = divmod(int(verdicts.argmax()), len(things))
        things[things == high] = low
        verdicts[low] = verdicts[:, low] = verdicts[low] + verdicts[high]
        verdicts[high] = verdicts[:, high] = verdicts[low, low] = 0
    return things


def pairs(segments: Segments, roles: Roles) -> tuple[Array, Array, Array]:
    """The two numbers of each pair that could be one thing, and its (pairs, n) evidence."""
    lengths, along_border = segments.borders, _along_borders(segments)
    claims = segments.claims.clip(-2 * _SURE, _SURE)
    possible = (lengths > 0) | (np.maximum(claims, claims.T) > _NEAR)
    possible &= np.outer(segments.areas, segments.areas) > 0
    possible[0] = False
    first, second = np.nonzero(np.triu(possible, 1))
    both = np.stack([first, second])
    labels = segments.classes.argmax(1) + 1
    tells = ~(roles.any_prop | roles.any_furniture | roles.side_by_side)[labels]
    roots, areas = np.sqrt(segments.classes), segments.areas[both]
    evidence = [
        lengths[first, second] > 0,
        np.minimum(lengths[first, second] / np.sqrt(areas.min(0)), 4),
        *(values[first, second] for values in along_border),
        np.einsum("pc,pc->p", roots[first], roots[second]),
        (labels[first] == labels[second]) & tells[first],
        roles.side_by_side[labels[both]].all(0),
        *np.sort(claims[both, both[::-1]], 0) / _SURE,
        *np.sort(segments.quality[both], 0),
        *np.sort(segments.kinds[both, Kind.PROP], 0),
        *np.log(np.sort(areas, 0) / segments.ids.size) / 4,
        *_likeness(segments, both),
    ]
    return first, second, np.array(evidence, np.float32).T


def _likeness(segments: Segments, both: Array) -> list[Array]:
    """How two segments differ in colour, depth and slant, and what lies halfway between them."""
    looks = segments.looks[both]
    depths = looks[..., _LOG_DEPTH] / np.maximum(looks[..., _HAS_DEPTH], 1e-3)
    normals = looks[..., _NORMAL : _NORMAL + 3]
    normals = normals / (np.linalg.norm(normals, axis=2, keepdims=True) + 1e-3)
    row, column = np.rint(segments.centres[both].mean(0)).astype(np.intp).T
    between = segments.cues[row, column]
    is_third = (segments.ids[row, column] != both).all(0) * between[:, _HAS_DEPTH]
    return [
        np.tanh(np.linalg.norm(looks[0, :, :3] - looks[1, :, :3], axis=1)),
        looks[..., _HAS_DEPTH].min(0),
        np.tanh(np.abs(depths[0] - depths[1]) / (2 * _STEP)),
        np.einsum("pc,pc->p", *normals),
        is_third * np.tanh((depths.mean(0) - between[:, _LOG_DEPTH]) / _STEP),
    ]


def _along_borders(segments: Segments) -> list[Array]:
    """For each pair, how both masks cross their border, and how depth steps and bends there."""
    ids, count, (here, there) = segments.ids, len(segments.areas), segments.sides
    ours, theirs = ids.take(segments.sides).astype(np.intp)
    logits, cues = (values.reshape(ids.size, -1) for values in (segments.logits, segments.cues))
    crossing = np.minimum(logits[here, theirs], logits[there, ours]).clip(-_SURE, _SURE) / _SURE
    near, far = cues.take(here, 0), cues.take(there, 0)
    step = np.tanh(np.abs(near[:, _LOG_DEPTH] - far[:, _LOG_DEPTH]) / _STEP)
    flat = np.einsum("pc,pc->p", near[:, _NORMAL:], far[:, _NORMAL:]).clip(0) ** 8
    pair = ours * count + theirs
    sums = (np.bincount(pair, v, count**2).reshape(count, -1) for v in (crossing + 1, step, flat))
    return [(total + total.T) / (segments.borders + 1) for total in sums]
