"""A folder of colour pictures, depth pictures and labels."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from depthsight.datasets import layout
from depthsight.datasets.coco import CocoLabels
from depthsight.datasets.dataset import Sample
from depthsight.datasets.index import FileIndex, without_suffix
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.lists import read_class_list, read_frame_list
from depthsight.datasets.masks import MaskFolder
from depthsight.datasets.nyuv2 import coarser_sets
from depthsight.errors import InputError
from depthsight.io.calibration.fields import CameraSpec, load_calibration
from depthsight.io.calibration.rig import size_of
from depthsight.io.folders import find_calibration
from depthsight.io.pictures.depth import parse_unit
from depthsight.io.read import read_colour, read_depth, read_frame, undistort_mask

_SPLIT_FILES = ("train|training", "val|valid|validation", "test|testing")


class FolderDataset(StoredDataset):
    """`rgb/`, `depth/`, and either masks with a class list or COCO JSON; see docs/own-data.md.

    Opening reads the lists. A frame's own faults show when it is read, all in one error.
    """

    def __init__(
        self, root: Path, classes: int | None, camera: CameraSpec, depth_unit: str | float | None
    ) -> None:
        parts = layout.Layout(root)
        colour, depth = parts.folder(layout.COLOUR), parts.folder(layout.DEPTH)
        if colour is None:
            raise InputError(
                f"{root}: has no folder rgb; give a folder with rgb/, depth/, labels/ and "
                "classes.txt, or with COCO JSON in place of the last two."
            )
        self.path, self._depth_unit = root, depth_unit
        self._camera = find_calibration(root) if camera is None else camera
        self._colours = FileIndex(colour)
        self._depths = FileIndex(depth) if depth else None
        self._labels = _open_labels(parts, self._colours, classes)
        self.classes = self._labels.classes
        self.coarser = coarser_sets(self.classes)
        calibration = load_calibration(self._camera)
        cameras = calibration.entries if calibration else ()
        stated = parse_unit(depth_unit) is not None or any(c.depth_scale for c in cameras)
        self.unit_assumed = depth is not None and not stated
        self.train, self.listed_validation, self.test = self._splits(parts)
        notes = list(self._labels.notes)
        if depth is None:
            notes.append("There is no folder depth, so only colour is used.")
        elif self._camera is None:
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

        colour, depth = attempt(self._colour_file, name), attempt(self._depth_file, name)
        frame = size = None
        if colour:
            frame = attempt(read_frame, colour, depth, self._camera, depth_unit=self._depth_unit)
        if frame:
            size = frame.size
        elif colour and (rgb := attempt(read_colour, colour)) is not None:
            size = size_of(rgb)
        elif depth:
            attempt(read_depth, depth, self._depth_unit)
        labels = attempt(self._labels.read, name, size)
        if faults or frame is None:
            raise InputError("\n".join(dict.fromkeys(faults)))
        frame = replace(frame, name=name, unit_assumed=False)
        return Sample(frame, undistort_mask(labels, colour, self._camera))

    def _colour_file(self, name: str) -> Path:
        return _needed(self._colours, name, "colour picture")

    def _depth_file(self, name: str) -> Path | None:
        return _needed(self._depths, name, "depth picture") if self._depths else None

    def _splits(self, parts: layout.Layout) -> tuple[tuple[str, ...], ...]:
        """Without a list of training frames, every frame that is in no other list trains."""
        paths = [parts.frame_list(pattern) for pattern in _SPLIT_FILES]
        homes: dict[str, Path] = {}
        for path in filter(None, paths):
            names = [self._own_name(entry) for entry in read_frame_list(path)]
            if shared := [name for name in names if homes.setdefault(name, path) != path]:
                raise InputError(
                    f"{path}: {', '.join(shared[:10])} also stand in {homes[shared[0]].name}, "
                    "which would make the scores too good; put each frame in one list."
                )
        train, *held = (tuple(n for n, home in homes.items() if home == path) for path in paths)
        if paths[0] is None:
            train = tuple(name for name in self._all_names() if name not in homes)
        if not train and not any(held):
            raise InputError(f"{self.path}: holds no labelled frames; add pictures and labels.")
        return train, *held

    def _own_name(self, entry: str) -> str:
        path = self._colours.find(entry)
        return self._colours.names[path] if path else entry

    def _all_names(self) -> list[str]:
        """Frames in recording order, then labels without a picture, which the check will name."""
        names = list(self._colours.names.values())
        if isinstance(self._labels, CocoLabels):
            labelled = self._labels.pictures
            return list(dict.fromkeys([*(name for name in names if name in labelled), *labelled]))
        orphans = dict(self._labels.index.names)
        for name in names:
            with suppress(InputError):
                orphans.pop(self._labels.index.find(name) or Path(), None)
        return list(dict.fromkeys([*names, *orphans.values()]))


def _needed(index: FileIndex, name: str, what: str) -> Path:
    path = index.find(name)
    if path is None:
        raise InputError(
            f"{index.folder / without_suffix(name)}.png: missing; "
            f"add this {what}, or remove the frame and its labels."
        )
    return path


def _open_labels(
    parts: layout.Layout, colours: FileIndex, classes: int | None
) -> MaskFolder | CocoLabels:
    counts = parts.class_counts()
    count = classes if classes in counts else max(counts, default=None)
    masks, list_path = parts.masks(count), parts.class_list(count)
    listed = read_class_list(list_path) if list_path else None
    if masks and listed:
        labels = MaskFolder(masks, listed)
        if count not in (None, len(labels.classes)):
            raise InputError(
                f"{listed.path}: names {len(labels.classes)} classes besides void, and the masks "
                f"are in {masks.name}; list {count} classes, or rename that folder to labels."
            )
        return labels
    if coco := parts.coco_files():
        return CocoLabels(coco, colours, listed)
    if masks:
        raise InputError(
            f"{parts.root / 'classes'}{count or ''}.txt: missing; write the class names in it, "
            'one a line, with "void" first for the value 0.'
        )
    raise InputError(
        f"{parts.root}: has no labels; add a folder labels of masks with classes.txt, "
        "or a COCO JSON file."
    )
