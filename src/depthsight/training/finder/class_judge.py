"""Trains the judge of `objects.labelling`: how likely a class is to be right for a thing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from depthsight.evaluation.objects import LEAST_SHARE, overlaps
from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.model.loading import load
from depthsight.objects.grouping import Groups
from depthsight.objects.joining import join
from depthsight.objects.labelling import class_evidence
from depthsight.objects.roles import roles_of
from depthsight.scene import Scene
from depthsight.training.finder.examples import ExampleMaker
from depthsight.training.finder.judge import segments_of
from depthsight.training.finder.loss import Learner

_FEW_TOKENS = (70, 54)
"""`fast` knows its training frames by heart. With so few tokens, it errs as on a new frame."""


def doubtful_frames(
    maker: ExampleMaker, names: Iterable[str], threads: int
) -> Iterator[tuple[Scene, Array, Array]]:
    """Each frame's scene with a weakened model's class scores, its regions, and their classes."""
    model = load("fast", threads=threads)
    weakened = [load("fast", threads=threads, tokens=tokens) for tokens in _FEW_TOKENS]
    for name, weak in zip(names, cycle(weakened)):
        frame, regions, classes = maker.read(name)
        scene = model.segment(frame)
        scores = cv2.resize(weak.segment(frame).scores, scene.scores.shape[1::-1])
        yield replace(scene, scores=scores), regions, classes


def fit_class_judge(
    learner: Learner, judge: Mapping[str, Array], frames: Iterable[tuple[Scene, Array, Array]]
) -> dict[str, Array]:
    """The tensors of a logistic regression, for a trained finder and the judge that joins parts.

    A class is right if the thing matches a region of that class, as panoptic quality has it.
    """
    rows, verdicts = [], []
    for scene, regions, classes in frames:
        if (segments := segments_of(learner, scene)) is None:
            continue
        roles, ids = roles_of(scene.class_names), segments.ids
        things = Groups.of(segments, join(segments, roles, judge))
        candidates, evidence = class_evidence(things, roles)
        counts = len(segments.areas), len(classes)
        shared = things.members @ overlaps(ids, resize_nearest(regions, ids.shape[::-1]), counts)
        union = shared[:, classes > 0].sum(1, keepdims=True) + shared.sum(0) - shared
        is_right = candidates == ((2 * shared > union) * classes).max(1, keepdims=True)
        counted = things.areas >= LEAST_SHARE * ids.size
        counted[0] = False
        rows += [*evidence[counted]]
        verdicts += [*is_right[counted]]
    fitted = LogisticRegression(max_iter=1000).fit(np.vstack(rows), np.concatenate(verdicts))
    tensors = {"class.weight": fitted.coef_[0], "class.bias": fitted.intercept_}
    return {name: value.astype(np.float32) for name, value in tensors.items()}
