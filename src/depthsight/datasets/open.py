"""From a path to a data set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from depthsight.datasets import official
from depthsight.datasets.dataset import Sample
from depthsight.datasets.folder import FolderDataset
from depthsight.datasets.labelled import StoredDataset, class_set
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.pictures.depth import DepthEncoding
from depthsight.io.read import CameraSpec
from depthsight.model.card import ClassSet


def open_dataset(
    path: str | Path,
    classes: int | None = None,
    *,
    camera: CameraSpec = None,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
) -> StoredDataset:
    """Open a labelled folder, or NYUv2's official `.mat` file.

    Args:
        classes: how many classes, if the data has several sets; by default the finest.
        camera: a folder's calibration, in place of the file that it holds.
        depth_unit, depth_kind: of a folder's depth pictures, as in `read_frame`.
    """
    dataset = _open(Path(path), classes, camera, DepthEncoding.parse(depth_unit, depth_kind))
    if classes in (None, len(dataset.classes)):
        return dataset
    for coarser in dataset.coarser:
        if len(coarser) == classes:
            return Regrouped(dataset, coarser)
    offered = " or ".join(str(len(s)) for s in (dataset.classes, *dataset.coarser))
    raise InputError(f"{path}: has no labels of {classes} classes; ask for {offered}.")


def _open(
    path: Path, classes: int | None, camera: CameraSpec, encoding: DepthEncoding
) -> StoredDataset:
    if not path.exists():
        raise InputError(f"{path}: no such folder; give a labelled folder or {official.FILE_NAME}.")
    if path.is_dir() and not ((path / official.FILE_NAME).exists() and not (path / "rgb").exists()):
        return FolderDataset(path, classes, camera, encoding)
    if path.is_file() and path.suffix.lower() != ".mat":
        raise InputError(f"{path}: is a file; give the folder that holds the pictures and labels.")
    if camera is not None or encoding != DepthEncoding():
        raise InputError(f"{path}: its camera and depth unit are known; leave those options out.")
    return official.OfficialNyuv2(path / official.FILE_NAME if path.is_dir() else path)


class Regrouped(StoredDataset):
    """Another data set's frames in `classes`, whose `from_model` maps that set's ids."""

    def __init__(self, source: StoredDataset, classes: ClassSet) -> None:
        self._source, self._ids = source, np.array(classes.from_model, np.uint8)
        self.classes, self.coarser = class_set(classes.names), ()
        self.path, self.notes, self.unit_assumed = source.path, source.notes, source.unit_assumed
        self.train, self.test = source.train, source.test
        self.listed_validation, self.has_instances = source.listed_validation, source.has_instances

    def read_instances(self, name: str, size: Size) -> Array:
        return self._source.read_instances(name, size)

    def read(self, name: str) -> Sample:
        sample = self._source.read(name)
        return replace(sample, labels=self._ids.take(sample.labels))
