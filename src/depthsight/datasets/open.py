"""From a path to a data set."""

from pathlib import Path

import cv2
import numpy as np

from depthsight.datasets.dataset import Dataset, Sample
from depthsight.datasets.nyuv2 import coarser_sets
from depthsight.frame import Camera, Frame
from depthsight.models.card import ClassSet


class _Folder(Dataset):
    def __init__(self, root: Path, count: int) -> None:
        self.root, self.count = root, count
        names = tuple((root / f"classes{count}.txt").read_text().split())
        self.classes = ClassSet(names, tuple(range(len(names))))
        self.coarser = coarser_sets(self.classes)
        self.train = tuple((root / "train.txt").read_text().split())
        self.test = tuple((root / "test.txt").read_text().split())
        k = np.loadtxt(root / "intrinsics.txt")
        self.camera = Camera(k[0, 0], k[1, 1], k[0, 2], k[1, 2])

    def read(self, name: str) -> Sample:
        rgb, depth, labels = (
            np.asarray(cv2.imread(str(self.root / part / f"{name}.png"), cv2.IMREAD_UNCHANGED))
            for part in ("rgb", "depth", f"labels{self.count}")
        )
        metres = depth / np.float32(1000)
        return Sample(Frame(rgb[..., ::-1], metres, self.camera, name=name), labels)


def open_dataset(path: str | Path, classes: int | None = None) -> Dataset:
    """Open a labelled folder, with `classes` classes or else its finest set."""
    return _Folder(Path(path), classes or 40)
