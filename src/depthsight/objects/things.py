"""From the network's proposals and a model's classes to things, each with a class and a mask."""

from collections.abc import Iterator, Mapping
from functools import reduce

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.grouping import Groups
from depthsight.objects.joining import join
from depthsight.objects.labelling import choose_labels, is_out_of_range
from depthsight.objects.masks import Proposals, Segments
from depthsight.objects.outlines import Contest, Window
from depthsight.objects.overlooked import overlooked
from depthsight.objects.roles import Kind, Roles
from depthsight.scene import SceneObject

# Around a small thing, its support's mask has a wide hole, which the thing would fill. So its
# logits are made steeper, by this over the root of its seeds.
_STEEPER = 10.0
_UNCLAIMED = -2.5  # a pixel at which every such logit is lower belongs to no thing
_MARGIN = 2  # a mask competes only this near to the box of the seeds that it holds


def find_things(
    proposals: Proposals, probabilities: Array, roles: Roles, judge: Mapping[str, Array], rgb: Array
) -> list[SceneObject]:
    """Unmeasured objects in the picture `rgb`, the largest first."""
    segments = Segments.choose(proposals, probabilities)
    groups = Groups.of(segments, join(segments, roles, judge))
    labels = choose_labels(groups, roles, judge)

    contest, named = Contest(proposals.terms.shape[:2], _UNCLAIMED), []
    for index, window, logits in _logits(proposals.terms, segments, groups):
        if label := int(labels[index]):
            contest.enter(window, logits)
            named.append((label, min(1.0, float(groups.classes[index, label - 1]))))
        else:
            contest.oppose(window, logits)
    holders = groups.members.argmax(0)
    owners = ((groups.classes.argmax(1) + 1)[holders] * (holders > 0)).take(segments.ids)
    is_goods = (groups.kinds[:, Kind.PROP] > 0.5) & (labels > 0)
    is_settled = (is_goods | is_out_of_range(groups))[holders].take(segments.ids)
    for label, confidence, lead in overlooked(probabilities, owners, is_settled, roles):
        contest.enter(np.s_[0:, 0:], contest.best + cv2.resize(lead, contest.best.shape[::-1]))
        named.append((label, confidence))
    things = [
        SceneObject(*name, *outline, rgb.shape[:2])
        for name, outline in zip(named, contest.outlines(rgb), strict=True)
        if outline
    ]
    return sorted(things, key=lambda thing: -np.count_nonzero(thing.box_mask))


def _logits(
    terms: Array, segments: Segments, groups: Groups
) -> Iterator[tuple[int, Window, Array]]:
    """Each thing's index, its window on the grid of `terms`, and there the best of its masks."""
    holders = groups.members.argmax(0)
    steepness = 1 + _STEEPER / np.sqrt(np.maximum(groups.areas, 4, dtype=np.float32))
    coefficients = segments.coefficients * steepness[holders, None]
    parts: list[list[Array]] = [[] for _ in groups.areas]
    for holder, row in zip(holders.tolist(), coefficients, strict=True):
        parts[holder].append(row)
    flags, bounds = groups.members.astype(np.float32), []
    for counts in segments.rows, segments.columns:
        is_in = flags @ counts > 0
        start, end = is_in.argmax(1) - _MARGIN, is_in.shape[1] - is_in[:, ::-1].argmax(1) + _MARGIN
        bounds.append(map(slice, (2 * start.clip(0)).tolist(), (2 * end).tolist()))
    for index, window in enumerate(zip(*bounds, strict=True)):
        if index and groups.areas[index]:
            inside = terms[window]
            yield index, window, reduce(np.maximum, [inside @ row for row in parts[index]])
