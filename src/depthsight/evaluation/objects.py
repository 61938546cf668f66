"""Scores of found objects against true ones.

Both come as id maps: (H, W) integers, where 0 is no object.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.objects.measuring import measure_objects
from depthsight.scene import Scene, SceneObject, id_map

LONGEST_GOODS = 0.5  # metres; clutter data marks the goods, and not the furniture around them
FOUND_F = 0.75
LEAST_SHARE = 768 / (640 * 480)  # of the picture; smaller regions are left out of panoptic quality
PLACED_METRES = 0.3


def is_goods(thing: SceneObject) -> bool:
    """Whether the clutter measures score it: it is not measured to be over 0.5 m long."""
    return thing.size is None or max(thing.size) <= LONGEST_GOODS


def goods(objects: Sequence[SceneObject]) -> list[SceneObject]:
    """The objects that the clutter measures score."""
    return list(filter(is_goods, objects))


def scored_objects(scene: Scene, truth: Array) -> Array:
    """By found id, whether it counts against `truth`, whose ids have no gaps.

    Goods do. A larger object does if most of it lies on a true one that is as large, since a set
    that marks only goods does not mark the table under them.
    """
    marked = [
        SceneObject(0, 1.0, (x.start, y.start, x.stop, y.stop), truth[y, x] == number, truth.shape)
        for number, (y, x) in enumerate(ndimage.find_objects(truth), 1)
    ]
    is_large = np.array([False, *(not is_goods(x) for x in measure_objects(scene, marked, truth))])
    counts = overlaps(truth, scene.instances, (len(is_large), len(scene.objects) + 1))
    on_large = 2 * counts[is_large].max(0, initial=0) > counts.sum(0)
    return np.asarray(on_large | [False, *map(is_goods, scene.objects)])


def overlaps(truth: Array, found: Array, shape: tuple[int, int] | None = None) -> Array:
    """The pixels that each true id (row) shares with each found id (column), 0 included."""
    if truth.shape != found.shape:
        raise InputError(
            f"The true ids have shape {truth.shape} and the found ones {found.shape}; "
            "give id maps of one shape."
        )
    rows, columns = shape or (int(truth.max()) + 1, int(found.max()) + 1)
    pairs = truth.astype(np.intp) * columns + found
    return np.bincount(pairs.ravel(), minlength=rows * columns).reshape(rows, columns)


@dataclass
class OverlapScores:
    """The measures for clutter, which know no classes. Scores are per cent, as means over frames.

    True and found objects are paired by the Hungarian method on each pair's F.

    Attributes:
        frame_f: for each frame, twice the paired overlap over all true and found pixels.
        frame_found: for each frame, the share of its true objects with an F over 0.75.
    """

    frame_f: list[float] = field(default_factory=list)
    frame_found: list[float] = field(default_factory=list)

    def add(self, truth: Array, found: Array) -> None:
        """Score one frame. Without true objects it has no `found`, and an F only if any is seen."""
        counts = overlaps(truth, found)
        true_areas, found_areas, shared = counts.sum(1)[1:], counts.sum(0)[1:], counts[1:, 1:]
        pair_f = 2 * shared / np.maximum(true_areas[:, None] + found_areas, 1)
        pairs = linear_sum_assignment(pair_f, maximize=True)
        if pixels := true_areas.sum() + found_areas.sum():
            self.frame_f.append(float(200 * shared[pairs].sum() / pixels))
        if count := np.count_nonzero(true_areas):
            self.frame_found.append(100 * np.count_nonzero(pair_f[pairs] > FOUND_F) / count)

    @property
    def f(self) -> float:
        """The mean of `frame_f`; NaN without frames."""
        return _mean(self.frame_f)

    @property
    def found(self) -> float:
        """The mean of `frame_found`; NaN without frames."""
        return _mean(self.frame_found)


class PanopticScores:
    """Panoptic quality (Kirillov et al. 2019), in per cent, pooled over frames.

    A pair matches if it has one class and an IoU over 0.5. Void pixels do not count, nor does an
    unmatched object that is mostly void. True and found objects under 768 pixels of a 640x480
    picture, or that share of another, are left out.

    Attributes:
        is_object: by class id, whether the class is scored.
        matched, missed, spurious: by class id, counts of objects.
    """

    def __init__(self, is_object: Array) -> None:
        self.is_object = np.array(is_object, bool)
        self.is_object[0] = False
        self.matched, self.missed, self.spurious = np.zeros((3, len(is_object)), np.int64)
        self._iou = np.zeros(len(is_object))

    def add(self, truth: Array, true_classes: Array, found: Array, found_classes: Array) -> None:
        """Score one frame.

        Args:
            truth: here 0 is void, so walls and other background need ids too.
            true_classes, found_classes: the class of each id, entry 0 included. Class 0 is void.
        """
        true_classes, found_classes = np.asarray(true_classes), np.asarray(found_classes)
        counts = overlaps(truth, found, (len(true_classes), len(found_classes)))
        true_areas, found_areas = counts.sum(1), counts.sum(0)
        in_void = counts[0] + counts[1:][true_classes[1:] == 0].sum(0)
        least = LEAST_SHARE * truth.size
        is_true = self.is_object[true_classes] & (true_areas >= least)
        is_found = self.is_object[found_classes] & (found_areas >= least)
        is_true[0] = is_found[0] = False
        iou = counts / np.maximum(true_areas[:, None] + found_areas - in_void - counts, 1)
        pairs = (iou > 0.5) & (true_classes[:, None] == found_classes) & is_true[:, None] & is_found
        matched = true_classes[pairs.nonzero()[0]]
        np.add.at(self._iou, matched, iou[pairs])
        np.add.at(self.matched, matched, 1)
        np.add.at(self.missed, true_classes[is_true & ~pairs.any(1)], 1)
        spurious = is_found & ~pairs.any(0) & (2 * in_void <= found_areas)
        np.add.at(self.spurious, found_classes[spurious], 1)

    @property
    def by_class(self) -> Array:
        """The quality of each class id; NaN for a class that was neither true nor found."""
        count = self.matched + (self.missed + self.spurious) / 2
        return np.divide(100 * self._iou, count, out=np.full(len(count), np.nan), where=count > 0)

    @property
    def quality(self) -> float:
        """The mean of `by_class`; NaN without objects."""
        return _mean(self.by_class[~np.isnan(self.by_class)].tolist())


@dataclass
class PlacementScores:
    """How far along the line of sight objects are placed from their true region's median depth.

    Attributes:
        errors: metres, positive behind the region; infinite for an object that has no position.
        missed: regions of which no one object covers half.
    """

    errors: list[float] = field(default_factory=list)
    missed: int = 0

    def add(self, truth: Array, depth: Array, objects: Sequence[SceneObject]) -> None:
        """Score the true regions and the objects of one class, such as people, in one frame."""
        counts = overlaps(truth, id_map(objects, truth.shape))
        areas = counts.sum(1)
        for region in np.flatnonzero(areas[1:] >= LEAST_SHARE * truth.size) + 1:
            depths = depth[(truth == region) & (depth > 0)]
            covering = np.flatnonzero(2 * counts[region, 1:] > areas[region])
            if len(covering) == 0:
                self.missed += 1
            elif len(depths):
                position = objects[covering[0]].position
                self.errors.append(position[2] - float(np.median(depths)) if position else math.inf)

    @property
    def within(self) -> float:
        """Per cent of `errors` that are at most 0.3 m; NaN without any."""
        return _mean([100.0 * (abs(error) <= PLACED_METRES) for error in self.errors])


def region_classes(regions: Array, labels: Array) -> Array:
    """The commonest label in each id of `regions`; 0 for id 0 and for ids without pixels."""
    classes = overlaps(regions, labels).argmax(1)
    classes[0] = 0
    return classes


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if values else math.nan
