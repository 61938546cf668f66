"""Scenes with given labels, as a model would have made them."""

import numpy as np

import depthsight as ds
from depthsight.objects.instances import RuleFinder


def scene_with(frame, labels, names, floor, sure=0.99):
    """`sure` is each pixel's probability of its label; the other classes share the rest."""
    classes, sure = len(names) - 1, np.float32(sure)[..., None]
    is_label = labels[..., None] == np.arange(1, classes + 1)
    chances = np.where(is_label, sure, (1 - sure) / max(1, classes - 1)) + 1e-9
    return ds.Scene(frame, labels, names, floor, np.log(chances, dtype=np.float32), RuleFinder())
