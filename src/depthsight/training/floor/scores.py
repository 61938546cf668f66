"""Tables for the validation views, from which the two thresholds are chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.judge import floor_logits
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import turn_camera, turn_image
from depthsight.model.turning import apparent_up, looks_turned
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.judge import Case
from depthsight.training.floor.probe import AddedUnits

_WRONG_METRES = 0.15
_SHOWN = 0.03  # of the picture, as in the floor score of `evaluate`
_LOW_CAMERA = 0.7
_HAS_UPRIGHT = 0.75  # the part of up that points to the picture's top


def turn_table(held: Sequence[Encoded], units: AddedUnits) -> str:
    """Per cent of the views that have an upright and would get a second pass, by `LEAST_SIGN`."""
    upright: list[Array] = []
    turned: list[Array] = []
    for seen in held:
        view = seen.view
        if -view.up[1] > _HAS_UPRIGHT:
            camera = turn_camera(view.camera, view.depth.shape[::-1], seen.turns)
            depth = turn_image(view.depth, seen.turns)
            up = apparent_up(units.read(seen), Surface.from_depth(depth, camera, depth.shape[::-1]))
            (turned if seen.turns else upright).append(up)
    lines = ["least sign  of upright   of turned"]
    for sign in (0.0, 0.15, 0.25, 0.35):
        rates = (np.mean([looks_turned(up, sign) for up in ups]) for ups in (upright, turned))
        lines.append(f"{sign:<10}" + "".join(f"{100 * rate:12.1f}" for rate in rates))
    return "\n".join(lines)


def floor_table(cases: Sequence[Case], weights: Mapping[str, Array]) -> str:
    """Per cent of upright views, by `SURE`: wrong of all, and right of those that show floor."""
    cases = [case for case in cases if case.turns == 0]
    logits = [floor_logits(case.descriptions, weights) for case in cases]
    chances = 1 / (1 + np.exp(-np.array([own.max() for own in logits], float)))
    errors = np.array([case.errors[own.argmax()] for case, own in zip(cases, logits, strict=True)])
    voted, shown, low = np.array(
        [
            (case.voted, case.floor_share > _SHOWN, case.camera_height < _LOW_CAMERA)
            for case in cases
        ]
    ).T
    lines = ["sure  vote   wrong   right  right if low"]
    for name, group in (("yes", voted), ("no", ~voted)):
        for sure in (0.5, 0.6, 0.7, 0.8, 0.85, 0.9):
            right, wrong = (
                (chances >= sure) & x for x in (errors <= _WRONG_METRES, errors > _WRONG_METRES)
            )
            rates = wrong[group], right[group & shown], right[group & shown & low]
            lines.append(f"{sure:<6}{name:4}" + "".join(f"{100 * x.mean():8.2f}" for x in rates))
    return "\n".join(lines)
