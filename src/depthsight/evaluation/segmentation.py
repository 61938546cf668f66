"""Scores a model on labelled frames: each class set that both have, the floor, and objects."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from depthsight.datasets.check import check_unit, read_all
from depthsight.datasets.dataset import Sample
from depthsight.datasets.instances import renumbered
from depthsight.datasets.labelled import StoredDataset, plain_name
from depthsight.datasets.lists import is_background
from depthsight.errors import InputError
from depthsight.evaluation.conditions import apply_condition, condition
from depthsight.evaluation.metrics import Confusion
from depthsight.evaluation.objects import (
    OverlapScores,
    PanopticScores,
    region_classes,
    scored_objects,
)
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Mount
from depthsight.model.card import ClassSet
from depthsight.model.model import Model
from depthsight.objects.roles import roles_of
from depthsight.scene import Scene

FLOOR_SHARE = 0.03
FLOOR_METRES = 0.05


@dataclass(frozen=True, eq=False)
class SetScores:
    """The counts in one of the model's class sets.

    Attributes:
        from_data: maps the data's ids into it.
        frames: how many show each class.
    """

    classes: ClassSet
    from_data: Array
    confusion: Confusion
    frames: Array

    def add(self, labels: Array, predicted: Array) -> None:
        """Count one frame, whose `labels` are in the data's ids."""
        before = self.confusion.pixels
        self.confusion.add(self.from_data.take(labels), predicted)
        self.frames[self.confusion.pixels > before] += 1


@dataclass
class FloorScores:
    """How the floor was found on frames that are over 3% floor and have depth and a camera.

    Attributes:
        errors: by frame, the median absolute height of its true floor pixels; inf if not seen.
    """

    errors: dict[str, float] = field(default_factory=dict)

    def add(self, scene: Scene, is_floor: Array) -> None:
        """Measure one frame, if it counts."""
        depth = scene.frame.depth
        if depth is None or scene.frame.camera is None or is_floor.mean() <= FLOOR_SHARE:
            return
        error, measured = np.inf, is_floor & (depth > 0)
        if scene.floor.seen and scene.height is not None and measured.any():
            error = float(np.median(np.abs(scene.height[measured])))
        self.errors[scene.frame.name] = error

    @property
    def missed(self) -> list[str]:
        """The frames whose floor is not seen, or is over 5 cm off."""
        return [name for name, error in self.errors.items() if error > FLOOR_METRES]

    @property
    def within(self) -> float:
        """Per cent of the frames that are not missed; NaN without frames."""
        return 100 - 100 * len(self.missed) / len(self.errors) if self.errors else np.nan


class ObjectScores:
    """How the objects match those that a data set marks.

    Attributes:
        overlap: whatever their classes.
        panoptic: in `classes`, if the model knows the data's.
    """

    def __init__(self, dataset: StoredDataset, classes: SetScores | None) -> None:
        self.overlap, self.classes = OverlapScores(), classes
        self.panoptic: PanopticScores | None = None
        self._is_building = roles_of(dataset.classes.names).building.copy()
        self._is_building[0] = False  # an object of no known class is still one
        if classes is not None:
            is_marked = np.isin(np.arange(len(classes.classes) + 1), classes.from_data)
            self.panoptic = PanopticScores(is_marked & ~roles_of(classes.classes.names).building)

    def add(self, scene: Scene, labels: Array, marked: Array) -> None:
        """Score one frame. `marked` is 1 + each pixel's true object, or 0 out of view."""
        truth = np.maximum(marked, 1) - 1
        truth = renumbered(truth * ~self._is_building[region_classes(truth, labels)][truth])
        found = scene.instances * (marked > 0)
        self.overlap.add(truth, found * scored_objects(scene, truth)[found])
        if self.panoptic is not None and self.classes is not None:
            labels = self.classes.from_data.take(labels)
            background = (truth == 0) & (labels > 0) & ~self.panoptic.is_object[labels]
            truth[background] = truth.max() + 1
            found_classes = np.array([0, *(thing.label for thing in scene.objects)])
            self.panoptic.add(truth, region_classes(truth, labels), found, found_classes)


class Evaluation:
    """The scores of one model on one data set.

    Attributes:
        sets: one for each shared class set, the finest first. With objects, there may be none.
        objects: if the data set marks them.
        clean: under a condition, the scores on the same pixels of the unchanged frames.
    """

    def __init__(self, model: Model, dataset: StoredDataset) -> None:
        self.model = model
        self.frames = self.pixels = 0
        self.sets = _shared_sets(model, dataset)
        self.floor = FloorScores()
        self.objects: ObjectScores | None = None
        if dataset.has_instances:
            self.objects = ObjectScores(dataset, self.sets[0] if self.sets else None)
        self.clean: Evaluation | None = None
        self._is_floor = np.array([plain_name(name) == "floor" for name in dataset.classes.names])

    def see(self, frame: Frame) -> list[Scene]:
        """From one run of the network, its scene in each class set; at least one. Thread-safe."""
        (prediction,) = self.model.engine.predict([frame], Mount())
        sets = [scores.classes for scores in self.sets] or [self.model.classes]
        scenes = [self.model.scene(frame, prediction, classes) for classes in sets]
        if self.objects is not None:
            _ = scenes[0].instances  # found on this thread
        return scenes

    def add(self, sample: Sample, scenes: Sequence[Scene], marked: Array | None = None) -> None:
        """Score what `see` made of the sample. `marked` is as for `ObjectScores.add`."""
        for scores, scene in zip(self.sets, scenes, strict=False):
            scores.add(sample.labels, scene.labels)
        scene = scenes[0]
        self.floor.add(scene, self._is_floor.take(sample.labels))
        if self.objects is not None and marked is not None:
            self.objects.add(scene, sample.labels, marked)
        self.frames += 1
        self.pixels += sample.labels.size


def evaluate(
    model: Model,
    dataset: StoredDataset,
    names: Sequence[str] | None = None,
    *,
    degrade: str | None = None,
    on_scene: Callable[[Scene, Array], None] | None = None,
) -> Evaluation:
    """Score `model` at full size, with one confusion matrix pooled over all frames.

    Args:
        model: loaded with `classes=`, it is scored in that set alone.
        names: the frames; by default the test split.
        degrade: "holes", "roll", "wide" or "no-depth".
        on_scene: gets each scene, and its true labels in the same classes.
    """
    names = dataset.test if names is None else names
    if not names:
        raise InputError(f"{dataset.path}: this split has no frames; choose another with --split.")
    result = Evaluation(model, dataset)
    if degrade is not None:
        condition(degrade)
        result.clean = Evaluation(model, dataset)
    check_unit(dataset, names, model.engine)

    runs = [result] if result.clean is None else [result, result.clean]

    def changed_and_clean(sample: Sample) -> Sequence[Sample]:
        return apply_condition(degrade, sample) if degrade else [sample]

    def read(name: str) -> list[tuple[Sample, Array | None]]:
        sample = dataset.read(name)
        if not dataset.has_instances:
            return [(part, None) for part in changed_and_clean(sample)]
        marked = Sample(sample.frame, dataset.read_instances(name, sample.frame.size) + 1)
        pairs = zip(changed_and_clean(sample), changed_and_clean(marked), strict=True)
        return [(part, marks.labels) for part, marks in pairs]

    def see(name: str) -> list[tuple[Sample, list[Scene], Array | None]]:
        try:
            parts = read(name)
        except InputError:
            is_faulty.set()
            raise
        if is_faulty.is_set():  # the rest are read only to name their faults too
            return []
        return [(sample, result.see(sample.frame), marked) for sample, marked in parts]

    is_faulty = threading.Event()
    for seen in filter(None, read_all(see, names, "Scoring", model.cores)):
        for run, arguments in zip(runs, seen, strict=True):
            run.add(*arguments)
        if on_scene is not None and result.sets:
            sample, scenes, _ = seen[0]
            on_scene(scenes[0], result.sets[0].from_data.take(sample.labels))
    return result


def _shared_sets(model: Model, dataset: StoredDataset) -> list[SetScores]:
    """Sets match by their names, in any order. Failing that, the data may have only some."""
    finest = model.card.class_set()
    own = [finest, *model.card.coarser] if model.classes == finest else [model.classes]
    pairs = [(mine, theirs) for mine in own for theirs in (dataset.classes, *dataset.coarser)]
    within = [(mine, theirs) for mine, theirs in pairs if _things(theirs) <= _ids(mine).keys()]
    if dataset.has_instances and not (within and len(dataset.classes)):
        return []
    if not within:
        foreign = [n for n in dataset.classes.names[1:] if plain_name(n) not in _ids(own[0])]
        raise InputError(
            f"{dataset.path}: has classes that model {model.card.name} does not know "
            f"({', '.join(foreign[:8])}{', ...' * (len(foreign) > 8)}); choose another --model or "
            "--classes, or train a model on this data."
        )
    shared = []
    for mine, theirs in [pair for pair in within if len(pair[0]) == len(pair[1])] or within[:1]:
        ids = np.array([0, *(_ids(mine).get(name, 0) for name in _ids(theirs))], np.uint8)
        counts = Confusion(len(mine)), np.zeros(len(mine), int)
        shared.append(SetScores(mine, ids.take(theirs.from_model), *counts))
    return sorted(shared, key=lambda scores: -len(scores.classes))


def _things(classes: ClassSet) -> set[str]:
    """For a model that has no class of everything else, the data's is void."""
    return {name for name in _ids(classes) if not is_background(name)}


def _ids(classes: ClassSet) -> dict[str, int]:
    return {plain_name(name): index for index, name in enumerate(classes.names[1:], 1)}
