"""A folder of colour pictures, depth pictures and labels."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from depthsight.datasets import layout
from depthsight.datasets.coco import CocoLabels
from depthsight.datasets.dataset import Sample
from depthsight.datasets.instances import InstanceFolder, NoLabels
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.lists import read_class_list, read_frame_list
from depthsight.datasets.masks import MaskFolder
from depthsight.datasets.nyuv2 import coarser_sets
from depthsight.errors import InputError
from depthsight.frame import Array, Size
from depthsight.io.calibration import CameraSpec, load_calibration, size_of
from depthsight.io.folders import PictureFolder
from depthsight.io.layouts import find_streams
from depthsight.io.pairing import FileIndex, without_suffix
from depthsight.io.pictures.depth import DepthEncoding
from depthsight.io.read import read_colour, read_depth, undistort_mask

_SPLIT_FILES = ("train|training", "val|valid|validation", "test|testing")


class FolderDataset(StoredDataset):
    """`rgb/`, `depth/`, and either masks with a class list or COCO JSON; see docs/own-data.md.

    Opening reads the lists. A frame's own faults show when it is read, all in one error.
    """

    def __init__(
        self, root: Path, classes: int | None, camera: CameraSpec, encoding: DepthEncoding
    ) -> None:
        parts = layout.Layout(root)
        self._pictures = PictureFolder(root, find_streams(root), camera, encoding)
        self._colours, has_depth = self._pictures.colour, bool(self._pictures.depth.files)
        if not self._colours.files:
            raise InputError(
                f"{root}: has no pictures in rgb; give a folder with rgb/, depth/, labels/ and "
                "classes.txt, or with COCO JSON in place of the last two."
            )
        self.path, self._depth_unit = root, encoding.unit
        self._labels = _open_labels(parts, self._colours, classes)
        self.classes = self._labels.classes
        self._instances: InstanceFolder | CocoLabels | None = None
        if folder := parts.instances():
            self._instances = InstanceFolder(folder, self._colours)
        elif isinstance(self._labels, CocoLabels):
            self._instances = self._labels
        self.has_instances = self._instances is not None
        self.coarser = coarser_sets(self.classes)
        first = self._pictures.pair("", self._colours.path(next(iter(self._colours.files))))
        calibration = load_calibration(first.camera)
        cameras = calibration.entries if calibration else ()
        stated = encoding.unit is not None or any(c.depth_scale for c in cameras)
        self.unit_assumed = has_depth and not stated
        self.train, self.listed_validation, self.test = self._splits(parts)
        notes = list(self._labels.notes)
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

    def _splits(self, parts: layout.Layout) -> tuple[tuple[str, ...], ...]:
        """Without a list of training frames, every frame that is in no other list trains."""
        paths = [parts.frame_list(pattern) for pattern in _SPLIT_FILES]
        homes: dict[str, Path] = {}
        for path in filter(None, paths):
            if path.is_dir():
                names = [name for name in self._all_names() if name.startswith(f"{path.name}/")]
            else:
                names = [self._colours.find(entry) or entry for entry in read_frame_list(path)]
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

    def _all_names(self) -> list[str]:
        """Frames in recording order, then labels without a picture, which the check will name."""
        names = list(self._colours.files)
        if isinstance(self._labels, CocoLabels):
            labelled = self._labels.pictures
            return list(dict.fromkeys([*(name for name in names if name in labelled), *labelled]))
        used = set(self._labels.partners.values())
        return list(
            dict.fromkeys([*names, *(x for x in self._labels.index.files if x not in used)])
        )


def _missing(index: FileIndex, name: str, what: str) -> str:
    return (
        f"{index.folder / without_suffix(name)}.png: missing; "
        f"add this {what}, or remove the frame and its labels."
    )


def _open_labels(
    parts: layout.Layout, colours: FileIndex, classes: int | None
) -> MaskFolder | CocoLabels | NoLabels:
    counts = parts.class_counts()
    count = classes if classes in counts else max(counts, default=None)
    masks, list_path = parts.masks(count), parts.class_list(count)
    listed = read_class_list(list_path) if list_path else None
    if masks and listed:
        labels = MaskFolder(masks, colours, listed)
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
    if instances := parts.instances():
        return NoLabels(instances, colours)
    raise InputError(
        f"{parts.root}: has no labels; add a folder labels of masks with classes.txt, "
        "or a COCO JSON file."
    )
