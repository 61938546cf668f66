"""A colour for each class."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from depthsight.frame import Array

# The large classes look the same in every class set.
_FIXED = {
    "floor": (70, 170, 90),
    "ground": (70, 170, 90),
    "wall": (170, 195, 230),
    "structure": (170, 195, 230),
    "ceiling": (240, 235, 190),
    "furniture": (245, 150, 50),
    "objects": (215, 55, 95),
    "props": (215, 55, 95),
    "prop": (215, 55, 95),
    "otherprop": (215, 55, 95),
    "table": (100, 50, 160),
    "chair": (245, 215, 50),
    "bed": (45, 105, 205),
    "sofa": (140, 85, 60),
    "window": (60, 215, 225),
    "otherfurniture": (245, 150, 50),
    "otherstructure": (110, 110, 130),
    "cabinet": (0, 130, 140),
    "shelves": (175, 120, 220),
    "door": (250, 170, 190),
    "box": (190, 220, 60),
}
_LEVELS = np.linspace(30, 245, 9).astype(np.uint8)


def palette(class_names: Sequence[str]) -> Array:
    """(N, 3) uint8 RGB, one distinct row a name. Entry 0, which is void, is black."""
    return _palette(tuple(class_names))


@lru_cache(maxsize=16)
def _palette(class_names: tuple[str, ...]) -> Array:
    """Each class without a fixed colour takes the one that looks least like those taken."""
    taken = {0: (0, 0, 0)}
    for index, name in enumerate(class_names[1:], 1):
        if (fixed := _FIXED.get(name.lower())) and fixed not in taken.values():
            taken[index] = fixed
    choices = np.stack(np.meshgrid(_LEVELS, _LEVELS, _LEVELS), -1).reshape(-1, 3)
    choices = np.concatenate([np.array(list(taken.values()), np.uint8), choices])
    # Not OpenCV's Lab, whose tables take 0.1 s to build.
    luma_chroma = cv2.cvtColor(choices[None], cv2.COLOR_RGB2YCrCb)[0] * [0.8, 1.0, 0.8]
    apart = np.linalg.norm(luma_chroma[:, None] - luma_chroma[: len(taken)], axis=2).min(1)
    colours = np.zeros((len(class_names), 3), np.uint8)
    for index in range(len(class_names)):
        if index in taken:
            colours[index] = taken[index]
            continue
        best = apart.argmax()
        colours[index] = choices[best]
        apart = np.minimum(apart, np.linalg.norm(luma_chroma - luma_chroma[best], axis=1))
    colours.flags.writeable = False
    return colours
