"""True objects from pictures in which each object has a value or colour of its own; 0 is none."""

from pathlib import Path

import numpy as np

from depthsight.datasets.labelled import class_set
from depthsight.datasets.masks import MaskFiles, read_mask
from depthsight.frame import Array, Size
from depthsight.io.pairing import FileIndex


class InstanceFolder(MaskFiles):
    """A folder of id pictures."""

    def read_instances(self, name: str, size: Size) -> Array:
        """(H, W) uint16 ids, numbered from 1 without gaps."""
        return renumbered(self.read_values(name, size)[1])

    def _decode(self, path: Path) -> Array:
        return read_mask(path, 0, any_colours=True)


class NoLabels(InstanceFolder):
    """The labels of a set that has only instances: there are no classes, and all is void."""

    def __init__(self, index: FileIndex, colours: FileIndex) -> None:
        super().__init__(index, colours)
        self.classes = class_set(["void"])

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) zeros, if the frame has its id picture."""
        return np.zeros(self.read_values(name, size)[1].shape, np.uint8)


def renumbered(ids: Array) -> Array:
    """The same objects in the same order, numbered from 1 without gaps."""
    is_used = np.bincount(ids.ravel()) > 0
    is_used[0] = False
    return is_used.cumsum().astype(np.uint16).take(ids)
