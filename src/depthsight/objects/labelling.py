"""Which things are objects, and of which class."""

from collections.abc import Mapping

import numpy as np

from depthsight.frame import Array
from depthsight.objects.grouping import Groups
from depthsight.objects.roles import Kind, Roles

_CANDIDATES = 3
_SMOOTH = 0.01  # of a probability, so that its logit ends near 4.6
# A class that is right one time in four adds to panoptic quality.
_LEAST_ODDS = float(np.log(1 / 3))
# These were chosen on the validation frames, with the table and shelf frames in view.
_SURE_KIND, _SURE_CLASS = 0.7, 0.6  # whether a thing is part of the building, a sure kind decides
_RIM, _BACKDROP = 0.12, 0.45  # furniture on more of the picture's edge needs a class this likely
_LEAST_DEPTH = 0.1  # of a mask; less is only its rim on the surface beside it


def choose_labels(things: Groups, roles: Roles, judge: Mapping[str, Array]) -> Array:
    """Each thing's class id, or 0 for no object.

    A thing gets the class that the judge trusts most. If it trusts none, a thing that still looks
    like an object gets the catch-all class of its kind, or else its likeliest class.
    """
    candidates, evidence = class_evidence(things, roles)
    odds = evidence @ judge["class.weight"] + judge["class.bias"]
    labels = np.zeros(len(odds), np.intp)
    if candidates.size:
        is_prop = things.kinds[:, Kind.PROP] > 0.5
        labels[:] = candidates[:, 0]
        for which, catch_all in ((is_prop, roles.any_prop), (~is_prop, roles.any_furniture)):
            if catch_all.any():
                labels[which] = catch_all.argmax()
        rows = np.arange(len(odds))
        is_room = _is_room(things, things.classes[rows, candidates[:, 0] - 1], roles)
        labels = np.where(odds.max(1) > _LEAST_ODDS, candidates[rows, odds.argmax(1)], labels)
        labels[is_room & ((odds.max(1) <= _LEAST_ODDS) | (things.rim > _RIM))] = 0
    labels[is_out_of_range(things)] = 0
    labels[0] = 0
    return labels


def is_out_of_range(things: Groups) -> Array:
    """What has no depth and runs out of the picture is a room past the range, and not a glass."""
    return (things.has_depth < _LEAST_DEPTH) & (things.rim > 0) & things.has_depth.any()


def class_evidence(things: Groups, roles: Roles) -> tuple[Array, Array]:
    """(things, k) ids of the likeliest classes of objects, and their (things, k, n) evidence.

    A class that is as likely next to a thing has usually spread to it from there.
    """
    ids = np.flatnonzero(~roles.building[1:])
    chosen = ids[(-things.classes[:, ids]).argsort(1, "stable")[:, :_CANDIDATES]]
    chances = np.array([things.classes, things.around])[:, np.arange(len(chosen))[:, None], chosen]
    evidence = np.empty((6, *chosen.shape), np.float32)
    evidence[:2] = np.log((chances + _SMOOTH) / (1 + _SMOOTH - chances))
    evidence[2] = (roles.any_prop | roles.any_furniture)[chosen + 1]
    of_thing = things.kinds[:, Kind.STRUCTURE], np.sqrt(things.rim), things.quality
    evidence[3:] = np.array(of_thing)[..., None]
    return chosen + 1, evidence.transpose(1, 2, 0)


def _is_room(things: Groups, sureness: Array, roles: Roles) -> Array:
    """Part of the building, or a backdrop. `sureness` is of the likeliest class of objects."""
    structure, is_prop = things.kinds[:, Kind.STRUCTURE], things.kinds[:, Kind.PROP] > 0.5
    is_body = (structure < 1 - _SURE_KIND) & (is_prop | (things.rim < _RIM))
    surrounds = (things.rim > _RIM) | (structure > 0.5)
    return np.asarray(
        (things.classes @ roles.building[1:] > 0.5) & ~is_body
        | (structure > _SURE_KIND) & (sureness < _SURE_CLASS)
        | surrounds & ~is_prop & (sureness < _BACKDROP)
    )
