"""Which views of a found object are worth naming it by, and which way up they are."""

import math

import numpy as np

from depthsight.frame import Frame
from depthsight.geometry.turns import turns_to_upright
from depthsight.naming.crops import Crop, crop_of
from depthsight.scene import Scene, SceneObject

_EDGE = 0.01  # of the picture's side; a found outline can stop this far short of the edge
_CUT_OFF = 0.7  # what each edge that cuts a thing leaves of a view's quality: half of its pixels


def view_quality(scene: Scene, thing: SceneObject) -> float:
    """How much of the thing shows: the root of its pixels, and less if it leaves the picture."""
    (x0, y0, x1, y1), (width, height) = thing.box, scene.frame.size
    gaps = x0 / width, y0 / height, 1 - x1 / width, 1 - y1 / height
    cuts = sum(gap < _EDGE for gap in gaps)
    return math.sqrt(np.count_nonzero(thing.box_mask)) * _CUT_OFF**cuts


def crop_in(scene: Scene, thing: SceneObject) -> Crop:
    """The upright view of one of the scene's objects."""
    return crop_of(scene.frame.rgb, thing.box, thing.box_mask, upright_turns(scene, thing.up))


def upright_turns(view: Frame | Scene, up: tuple[float, float, float] | None = None) -> int:
    """The quarter turns that set the picture upright: the model's, or by what is known to be up."""
    if isinstance(view, Frame):
        ups = [view.up, up]
    elif view.features is None:
        ups = [view.floor.up, view.frame.up, up]
    else:
        return view.features.quarter_turns
    return next((turns_to_upright(np.asarray(known)) for known in ups if known is not None), 0)
