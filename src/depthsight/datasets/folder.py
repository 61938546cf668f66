"""A folder of colour pictures, depth pictures and labels."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from depthsight.datasets.dataset import Sample
from depthsight.datasets.drawn import DrawnLabels
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.layout import Layout
from depthsight.datasets.lists import read_frame_list
from depthsight.datasets.nyuv2 import coarser_sets
from depthsight.datasets.sources import LabelSource, locate, open_labels
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.calibration import CameraSpec, load_calibration, size_of
from depthsight.io.folders import PictureFolder
from depthsight.io.pairing import FileIndex, without_suffix
from depthsight.io.pictures.depth import DepthEncoding
from depthsight.io.read import read_colour, read_depth, undistort_mask

_SPLIT_NAMES = ("train|training", "val|valid|validation", "test|testing")


class FolderDataset(StoredDataset):
    """`rgb/`, `depth/`, and either masks with a class list or an export; see docs/own-data.md.

    Opening reads the lists. A frame's own faults show when it is read, all in one error.
    """

    def __init__(
        self, root: Path, classes: int | None, camera: CameraSpec, encoding: DepthEncoding
    ) -> None:
        parts, label_parts, streams = locate(root)
        self._pictures = PictureFolder(parts.root, streams, camera, encoding)
        self._colours, has_depth = self._pictures.colour, bool(self._pictures.depth.files)
        if not self._colours.files:
            raise InputError(
                f"{parts.root}: has no pictures in rgb; give a folder with rgb/, depth/, and "
                "either labels/ and classes.txt or an annotation tool's export."
            )
        self.path, self._depth_unit = parts.root, encoding.unit
        source = open_labels(parts, label_parts, streams, classes)
        self._labels, self._instances = source.labels, source.instances
        self.classes = self._labels.classes
        self.is_model_labelled = source.is_model_labelled
        self.has_instances = self._instances is not None
        self.coarser = coarser_sets(self.classes)
        first = self._pictures.pair("", self._colours.path(next(iter(self._colours.files))))
        calibration = load_calibration(first.camera)
        cameras = calibration.entries if calibration else ()
        stated = encoding.unit is not None or any(c.depth_scale for c in cameras)
        self.unit_assumed = has_depth and not stated
        self._names = self._all_names(source)
        self.train, self.listed_validation, self.test = self._splits(parts, source.subsets or {})
        self.without_subsets = self._splits(parts, {})[:2]
        notes = list(source.notes)
        if not has_depth:
            notes.append("There is no folder depth, so only colour is used.")
        elif calibration is None:
            notes.append("There is no calibration (camera.yaml or --camera), so no height is used.")
        self.notes = tuple(notes)

    def read(self, name: str) -> Sample:
        faults: list[str] = []

        def attempt(step: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            try:
                return step(*arguments, **options)
            except InputError as error:
                faults.append(str(error))
                return None

        own = attempt(self._colour_name, name)
        colour = depth = frame = size = None
        if own:
            pair = self._pictures.pair(name, self._colours.path(own))
            colour, depth, frame = pair.rgb, pair.depth, attempt(pair.read)
        if own and not depth and self._pictures.depth.files:
            attempt(self._pictures.depth.find, own)
            faults.append(_missing(self._pictures.depth, name, "depth picture"))
        if frame:
            size = frame.size
        elif colour and (rgb := attempt(read_colour, colour)) is not None:
            size = size_of(rgb)
        elif depth:
            attempt(read_depth, depth, self._depth_unit)
        labels = attempt(self._labels.read, own or name, size)
        if faults or frame is None:
            raise InputError("\n".join(dict.fromkeys(faults)))
        frame = replace(frame, unit_assumed=False)
        return Sample(frame, undistort_mask(labels, pair.rgb, pair.camera))

    def read_instances(self, name: str, size: Size) -> Array:
        if self._instances is None:
            return super().read_instances(name, size)
        own = self._colour_name(name)
        pair = self._pictures.pair(name, self._colours.path(own))
        return undistort_mask(self._instances.read_instances(own, size), pair.rgb, pair.camera)

    def _colour_name(self, name: str) -> str:
        if own := self._colours.find(name):
            return own
        raise InputError(_missing(self._colours, name, "colour picture"))

    def _splits(self, parts: Layout, subsets: dict[str, str]) -> tuple[tuple[str, ...], ...]:
        """By the lists, or else by an export's subsets. By default, a frame trains."""
        paths = [parts.frame_list(pattern) for pattern in _SPLIT_NAMES]
        homes: dict[str, Path] = {}
        for path in filter(None, paths):
            names = [self._colours.find(entry) or entry for entry in read_frame_list(path)]
            if shared := [name for name in names if homes.setdefault(name, path) != path]:
                raise InputError(
                    f"{path}: {', '.join(shared[:10])} also stand in {homes[shared[0]].name}, "
                    "which would make the scores too good; put each frame in one list."
                )
        splits = [[name for name, home in homes.items() if home == path] for path in paths]
        for name in (name for name in self._names if name not in homes):
            subset = subsets.get(name, "")
            part = next((i for i in (1, 2) if re.fullmatch(_SPLIT_NAMES[i], subset, re.I)), 0)
            if paths[part] is None:
                splits[part].append(name)
        if not any(splits):
            raise InputError(f"{self.path}: holds no labelled frames; add pictures and labels.")
        return tuple(map(tuple, splits))

    def _all_names(self, source: LabelSource) -> tuple[str, ...]:
        """Frames in recording order, then labels without a picture, which the check will name."""
        names, labels = list(self._colours.files), source.labels
        if isinstance(labels, DrawnLabels) or source.subsets is not None:
            exported = source.subsets or {}
            return tuple(dict.fromkeys([*(name for name in names if name in exported), *exported]))
        used = set(labels.partners.values())
        return tuple(dict.fromkeys([*names, *(x for x in labels.index.files if x not in used)]))


def _missing(index: FileIndex, name: str, what: str) -> str:
    return (
        f"{index.folder / without_suffix(name)}.png: missing; "
        f"add this {what}, or remove the frame and its labels."
    )
