"""Scenes with given labels, as a model would have made them."""

import numpy as np

import depthsight as ds
from depthsight.objects.finder import Finder


def scene_with(frame, labels, names, floor, sure=0.99, model=None):
    """`sure` is each pixel's probability of its label; the other classes share the rest.

    The finder reads the tokens of `model`, if there is one.
    """
    classes, sure = len(names) - 1, np.float32(sure)[..., None]
    is_label = labels[..., None] == np.arange(1, classes + 1)
    chances = np.where(is_label, sure, (1 - sure) / max(1, classes - 1)) + 1e-9
    scores = np.log(chances, dtype=np.float32)
    if model is None:
        return ds.Scene(frame, labels, names, floor, scores, Finder())
    features = model.segment(frame).features
    return ds.Scene(frame, labels, names, floor, scores, model.finder, features)
