"""True objects from pictures in which each object has a value of its own, and 0 is background."""

from pathlib import Path

import numpy as np

from depthsight.datasets.labelled import class_set
from depthsight.datasets.masks import MaskFiles
from depthsight.frame import Array, Size
from depthsight.io.pairing import FileIndex


class InstanceFolder(MaskFiles):
    """A folder of id pictures."""

    def read_instances(self, name: str, size: Size) -> Array:
        """(H, W) uint16 ids, numbered from 1 without gaps."""
        return renumbered(self.read_values(name, size, 0)[1])


class NoLabels(InstanceFolder):
    """The labels of a set that has only instances: there are no classes, and all is void."""

    def __init__(self, folder: Path, colours: FileIndex) -> None:
        super().__init__(folder, colours)
        self.classes = class_set(["void"])
        self.notes: list[str] = []

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) zeros, if the frame has its id picture."""
        return np.zeros(self.read_values(name, size, 0)[1].shape, np.uint8)


def renumbered(ids: Array) -> Array:
    """The same objects in the same order, numbered from 1 without gaps."""
    is_used = np.bincount(ids.ravel()) > 0
    is_used[0] = False
    return is_used.cumsum().astype(np.uint16).take(ids)
