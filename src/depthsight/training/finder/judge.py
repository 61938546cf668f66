"""Trains the small network of `objects.joining`, on frames that the finder has not seen."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

from depthsight.evaluation.objects import overlaps
from depthsight.frame import Array, Frame
from depthsight.geometry.points import resize_nearest
from depthsight.model.inputs import DEPTH_CUES
from depthsight.model.model import Model
from depthsight.model.torch.finder import FinderGraph
from depthsight.objects.finder import on_seeds
from depthsight.objects.joining import pairs
from depthsight.objects.masks import Proposals, Segments
from depthsight.objects.roles import Kind, roles_of
from depthsight.scene import Scene
from depthsight.training.finder.examples import SIZE, Example
from depthsight.training.finder.loss import Learner
from depthsight.training.rendering.sensor import sensed

_HIDDEN, _JUDGES = 24, 8  # one judge varies with its seed, so several become one wide one
_DECAY = 3.0
_MOSTLY = 0.5  # of a segment, that has to lie on one true segment for it to count as that one's


def judged_frames(model: Model, examples: Iterable[Example]) -> Iterator[tuple[Scene, Array, bool]]:
    """Each example as the model sees it, its true segments, and whether it is real."""
    rng = np.random.default_rng(3)
    for example in examples:
        depth, camera = example.depth, example.camera
        is_real = bool(example.classes.any())
        depth = depth if is_real else sensed(depth, camera, rng)
        rgb = cv2.resize(example.picture, SIZE, interpolation=cv2.INTER_CUBIC)
        yield model.segment(Frame(rgb, depth, camera, cropped=True)), example.segments, is_real


@torch.no_grad()
def segments_of(learner: Learner, scene: Scene) -> Segments | None:
    """What a finder that is not yet saved makes of a scene; None if the scene was turned."""
    if (features := scene.features) is None or features.quarter_turns:
        return None
    tokens, cues = features.tokens[None], features.cues[None, :DEPTH_CUES]
    layer = learner.project.parameters()
    maps = FinderGraph(learner.net)(torch.tensor(tokens), torch.tensor(cues), *layer)
    proposals = Proposals.of((values.numpy() for values in maps), cues)
    return Segments.choose(proposals, on_seeds(scene, proposals))


def fit_judge(learner: Learner, frames: Iterable[tuple[Scene, Array, bool]]) -> dict[str, Array]:
    """The judge's tensors, for a trained finder and what `judged_frames` gives."""
    rows, verdicts = [], []
    for scene, truth, is_real in frames:
        if (segments := segments_of(learner, scene)) is None:
            continue
        roles = roles_of(scene.class_names)
        first, second, evidence = pairs(segments, roles)
        truth = resize_nearest(truth, segments.ids.shape[::-1])
        shared = overlaps(segments.ids, truth, (len(segments.areas), int(truth.max()) + 1))
        owners = np.where(shared.max(1) > _MOSTLY * segments.areas, shared.argmax(1), 0)
        is_thing = segments.kinds.argmax(1) != Kind.STRUCTURE
        known = (owners[first] > 0) & (owners[second] > 0) & (is_thing[first] | is_thing[second])
        same, alike = (
            owners[first] == owners[second],
            roles.side_by_side[1:][segments.classes.argmax(1)],
        )
        if is_real:  # NYUv2's regions join chairs that touch
            known &= ~(same & alike[first] & alike[second])
        rows.append(evidence[known])
        verdicts.append(same[known])
    evidence, same = np.vstack(rows).astype(float), np.concatenate(verdicts)
    judges = [
        MLPClassifier([_HIDDEN], solver="lbfgs", alpha=_DECAY, max_iter=3000, random_state=seed)
        for seed in range(_JUDGES)
    ]
    weights, biases = zip(
        *((j.fit(evidence, same).coefs_, j.intercepts_) for j in judges), strict=True
    )
    tensors = {
        "hidden.weight": np.hstack([layers[0] for layers in weights]),
        "hidden.bias": np.hstack([layers[0] for layers in biases]),
        "out.weight": np.vstack([layers[1] for layers in weights]) / _JUDGES,
        "out.bias": np.mean([layers[1] for layers in biases], 0),
    }
    return {name: value.astype(np.float32) for name, value in tensors.items()}
