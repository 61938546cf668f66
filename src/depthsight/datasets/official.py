"""NYUv2 as its authors publish it: `nyu_depth_v2_labeled.mat` with `splits.mat` beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.datasets import nyuv2
from depthsight.datasets.dataset import Sample
from depthsight.datasets.labelled import StoredDataset
from depthsight.errors import InputError, needs_extra
from depthsight.frame import Frame

FILE_NAME = "nyu_depth_v2_labeled.mat"
SPLITS_NAME = "splits.mat"


class OfficialNyuv2(StoredDataset):
    """The 40 classes on in-painted depth. Frames are named by their MATLAB index, as "0001".

    The file is HDF5 with MATLAB's axes reversed: `images` is (N, 3, W, H), and `depths` (metres)
    and `labels` (894 raw classes) are (N, W, H).
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.classes = nyuv2.CLASSES_40
        self.coarser = nyuv2.coarser_sets(self.classes)
        with self._opened() as file:
            count, colours, *size = file["images"].shape
            if colours != 3 or {file[part].shape for part in ("depths", "labels")} != {
                (count, *size)
            }:
                raise ValueError("images, depths and labels differ in shape")
        self.train, self.test = _read_splits(path.with_name(SPLITS_NAME), count)

    def read(self, name: str) -> Sample:
        with self._opened() as file:
            rgb, depth, raw = (
                file[part][int(name) - 1].T for part in ("images", "depths", "labels")
            )
            labels = np.array(nyuv2.FROM_RAW, np.uint8)[raw]
        camera = nyuv2.CAMERA.resized((640, 480), labels.shape[::-1])
        return Sample(Frame(rgb, depth, camera, name=name), np.ascontiguousarray(labels))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with needs_extra("mat", f"Reading {self.path.name}"):
            import h5py
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                yield file
        except (OSError, KeyError, ValueError, IndexError) as error:
            raise InputError(
                f"{self.path}: not NYUv2's labelled set, or cut off ({error}); "
                f"give the whole {FILE_NAME}, which has 2.8 GB."
            ) from error


def _read_splits(path: Path, count: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with path.open("rb") as file:
            stored = loadmat(file)
        train, test = (stored[key].ravel().astype(int) for key in ("trainNdxs", "testNdxs"))
    except (OSError, KeyError, ValueError, IndexError, NotImplementedError, MatReadError) as error:
        raise InputError(
            f"{path}: cannot read trainNdxs and testNdxs ({error}); "
            f"put the official {SPLITS_NAME} beside {FILE_NAME}."
        ) from error
    if not all(1 <= index <= count for index in (*train, *test)):
        raise InputError(
            f"{path}: lists frames outside the 1 to {count} that the labelled file holds; "
            "give the two files of one release."
        )
    return tuple(f"{index:04}" for index in train), tuple(f"{index:04}" for index in test)
