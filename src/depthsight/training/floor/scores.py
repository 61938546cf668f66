"""Tables for the validation views, from which the two thresholds are chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.judge import floor_logits
from depthsight.model.turn_judge import ANY_TURN, right_turns, turn_chances
from depthsight.model.turning import looks_turned
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.judge import Case
from depthsight.training.floor.probe import AddedUnits

_WRONG_METRES = 0.15
_SHOWN = 0.03  # of the picture, as in the floor score of `evaluate`
_LOW_CAMERA = 0.7
_CLEARLY = 0.9  # the share of `right_turns` that one answer has


def turn_table(held: Sequence[Encoded], units: AddedUnits, weights: Mapping[str, Array]) -> str:
    """Per cent of the upright, turned and steep views that get a second pass, by `LOOKS_TURNED`."""
    upright, turned, steep = groups = list[Array](), list[Array](), list[Array]()
    for seen in held:
        view = seen.view
        chances = turn_chances(units.read(seen), view.surface(view.depth, seen.turns), weights)
        right = right_turns(view.up)
        if right[0] > _CLEARLY:
            (turned if seen.turns else upright).append(chances)
        elif right[ANY_TURN] > _CLEARLY:
            steep.append(chances)
    lines = ["chance  of upright   of turned    of steep"]
    for least in (0.3, 0.4, 0.5, 0.7):
        rates = (sum(looks_turned(x, least) for x in xs) / max(1, len(xs)) for xs in groups)
        lines.append(f"{least:<6}" + "".join(f"{100 * rate:12.1f}" for rate in rates))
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
