"""Scores a model on labelled frames: each class set that both have, and the floor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from depthsight.datasets.check import check_unit, read_all
from depthsight.datasets.dataset import Sample
from depthsight.datasets.labelled import StoredDataset, plain_name
from depthsight.errors import InputError
from depthsight.evaluation.conditions import apply_condition, condition
from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.geometry.floor import Mount
from depthsight.model.card import ClassSet
from depthsight.model.model import Model
from depthsight.scene import Scene

FLOOR_SHARE = 0.03
FLOOR_METRES = 0.05


@dataclass(frozen=True, eq=False)
class SetScores:
    """The counts in one of the model's class sets; `from_data` maps the data's ids into it."""

    classes: ClassSet
    from_data: Array
    confusion: Confusion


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


class Evaluation:
    """The scores of one model on one data set.

    Attributes:
        sets: one for each shared class set, the finest first.
        clean: under a condition, the scores on the same pixels of the unchanged frames.
    """

    def __init__(self, model: Model, dataset: StoredDataset) -> None:
        self.model = model
        self.frames = 0
        self.sets = _shared_sets(model, dataset)
        self.floor = FloorScores()
        self.clean: Evaluation | None = None
        self._is_floor = np.array([plain_name(name) == "floor" for name in dataset.classes.names])

    def add(self, sample: Sample) -> Scene:
        """Score a frame with one run of the network; return its scene in the first class set."""
        (prediction,) = self.model.engine.predict([sample.frame], Mount())
        scenes = [self.model.scene(sample.frame, prediction, s.classes) for s in self.sets]
        for scores, scene in zip(self.sets, scenes, strict=True):
            scores.confusion.add(scores.from_data.take(sample.labels), scene.labels)
        self.floor.add(scenes[0], self._is_floor.take(sample.labels))
        self.frames += 1
        return scenes[0]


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

    def read(name: str) -> tuple[Sample, Sample]:
        sample = dataset.read(name)
        return apply_condition(degrade, sample) if degrade else (sample, sample)

    for sample, clean in read_all(read, names, "Scoring"):
        scene = result.add(sample)
        if result.clean is not None:
            result.clean.add(clean)
        if on_scene is not None:
            on_scene(scene, result.sets[0].from_data.take(sample.labels))
    return result


def _shared_sets(model: Model, dataset: StoredDataset) -> list[SetScores]:
    """Sets match by their names, in any order. Failing that, the data may have only some."""
    finest = model.card.class_set()
    own = [finest, *model.card.coarser] if model.classes == finest else [model.classes]
    pairs = [(mine, theirs) for mine in own for theirs in (dataset.classes, *dataset.coarser)]
    within = [(mine, theirs) for mine, theirs in pairs if _ids(theirs).keys() <= _ids(mine).keys()]
    if not within:
        foreign = [n for n in dataset.classes.names[1:] if plain_name(n) not in _ids(own[0])]
        raise InputError(
            f"{dataset.path}: has classes that model {model.card.name} does not know "
            f"({', '.join(foreign[:8])}{', ...' * (len(foreign) > 8)}); choose another --model or "
            "--classes, or train a model on this data."
        )
    shared = []
    for mine, theirs in [pair for pair in within if len(pair[0]) == len(pair[1])] or within[:1]:
        ids = np.array([0, *map(_ids(mine).get, _ids(theirs))], np.uint8)
        shared.append(SetScores(mine, ids.take(theirs.from_model), Confusion(len(mine))))
    return sorted(shared, key=lambda scores: -len(scores.classes))


def _ids(classes: ClassSet) -> dict[str, int]:
    return {plain_name(name): index for index, name in enumerate(classes.names[1:], 1)}
