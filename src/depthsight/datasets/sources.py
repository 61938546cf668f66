"""Which of a folder's files are its labels, and which pictures they belong to."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from depthsight.datasets.drawn import DrawnLabels
from depthsight.datasets.exports import roboflow
from depthsight.datasets.exports.coco import read_coco
from depthsight.datasets.exports.cvat import read_label_map
from depthsight.datasets.exports.export import LabelledPicture
from depthsight.datasets.exports.formats import Reader
from depthsight.datasets.exports.matching import FrameFinder
from depthsight.datasets.instances import InstanceFolder, NoLabels
from depthsight.datasets.layout import ANNOTATION_FOLDER, Layout
from depthsight.datasets.lists import ClassList, read_class_list, read_frame_list
from depthsight.datasets.masks import MaskFolder, mask_index
from depthsight.errors import InputError
from depthsight.io.layouts import Streams, find_streams
from depthsight.io.pairing import FileIndex, subfolders, without_suffix
from depthsight.io.writers.coco import is_model_labelled

_EXPORTS = "an export of CVAT, Label Studio, Roboflow or LabelMe"


@dataclass(frozen=True)
class LabelSource:
    """A folder's labels.

    Attributes:
        subsets: of an export: the frames that it holds, each with the tool's name for its split.
    """

    labels: MaskFolder | DrawnLabels | NoLabels
    instances: InstanceFolder | DrawnLabels | None
    subsets: dict[str, str] | None = None
    notes: list[str] = field(default_factory=list)
    is_model_labelled: bool = False


def locate(folder: Path) -> tuple[Layout, Layout, Streams]:
    """The folder of the frames, the folder of their labels, and the frames' pictures.

    An export often unpacks into a folder of its own. It then labels the frames around it, unless
    it has all that they have.
    """
    outer = Layout(folder)
    inner = [] if outer.has_own_labels() else _labelled_folders(folder)
    if len(inner) > 1:
        names = " and ".join(x.root.name for x in inner[:4])
        raise InputError(f"{folder}: {names} each hold labels; give one of them, or keep one.")
    streams = _streams(folder)
    if not inner:
        return outer, outer, streams
    own = _streams(inner[0].root)
    has_frames = streams.colour.folder != folder or streams.partners or not own.colour.files
    if own.depth.files or not (has_frames or streams.depth.files):
        return locate(inner[0].root)
    return outer, inner[0], streams if has_frames else Streams(own.colour, streams.depth)


def open_labels(
    frames: Layout, parts: Layout, streams: Streams, classes: int | None
) -> LabelSource:
    """Masks with a class list come first, then COCO, then any other export."""
    counts = parts.class_counts()
    count = classes if classes in counts else max(counts, default=None)
    masks, list_path = parts.masks(count), parts.class_list(count) or frames.class_list(None)
    listed = read_class_list(list_path) if list_path else None
    exports = parts.own_exports() or parts.exports
    colours = parts.label_map() if listed is None or listed.is_only_background else None
    _refuse_moved(parts.root, streams)
    has_coco = read_coco in parts.own_exports()
    if masks and colours and not has_coco:
        used, source = [masks], _cvat_masks(parts, masks, read_label_map(colours), streams)
    elif masks and listed:
        used, source = [masks], _mask_folder(masks, listed, count, streams.colour)
    elif not has_coco and (found := roboflow.masked_pictures(parts.root)):
        used, source = [found[0].source.parent], _roboflow_masks(parts.root, found, streams)
    elif exports:
        read = _one_format(exports)
        used, source = exports[read], _drawn(parts, exports[read], read, listed, streams)
    elif masks:
        raise InputError(
            f"{parts.root / 'classes'}{count or ''}.txt: missing; write the class names in it, "
            'one a line, with "void" first for the value 0.'
        )
    elif instances := parts.instances():
        labels = NoLabels(mask_index(instances), streams.colour)
        return LabelSource(labels, labels)
    else:
        raise InputError(
            f"{parts.root}: has no labels; add a folder labels of masks with classes.txt, "
            f"or {_EXPORTS}."
        )
    if folder := parts.instances():
        source = replace(source, instances=InstanceFolder(mask_index(folder), streams.colour))
    return replace(source, notes=[*_unread(frames, parts, used), *source.notes])


def _unread(frames: Layout, parts: Layout, used: list[Path]) -> list[str]:
    """A note, if there are labels besides those that are used."""
    others = [paths[0] for paths in parts.own_exports().values()]
    if parts.own_exports():  # a later export may have unpacked into a folder of its own
        inner = (x.own_exports().values() for x in _labelled_folders(parts.root))
        others += [paths[0] for formats in inner for paths in formats if paths[0] not in used]
    others += filter(is_model_labelled, frames.exports.get(read_coco, ()))
    names = [x.relative_to(frames.root).as_posix() for x in (used[0], *others)]
    chosen, *unread = dict.fromkeys(names)
    return [f"The labels are those of {chosen}, not of {', '.join(unread)}."] if unread else []


def _labelled_folders(folder: Path) -> list[Layout]:
    """Those with a user's labels, or else those with a model's."""
    parts = [Layout(folder / name) for name in subfolders(folder) if name != "__MACOSX"]
    unclaimed = [x for x in parts if not re.fullmatch(ANNOTATION_FOLDER, x.root.name, re.I)]
    own = [x for x in unclaimed if x.has_own_labels()]
    return own or [x for x in unclaimed if x.exports]


def _streams(folder: Path) -> Streams:
    streams = find_streams(folder)
    if not streams.colour.files and (pictures := roboflow.split_pictures(folder)):
        return Streams(FileIndex(folder, pictures), streams.depth)
    return streams


def _refuse_moved(export: Path, streams: Streams) -> None:
    uses_originals = streams.depth.files or streams.colour.folder != export
    if uses_originals and (step := roboflow.moved_by(export)):
        raise InputError(
            f'{export}: Roboflow changed the pictures ("{step}"), so their labels do not fit the '
            "frames; export a version without that step. Training varies the frames by itself."
        )


def _one_format(exports: dict[Reader, list[Path]]) -> Reader:
    if read_coco in exports:  # the others are often what it was converted from
        return read_coco
    if len(exports) > 1:
        first, second, *_ = (paths[0] for paths in exports.values())
        raise InputError(f"{first}: this and {second.name} both hold labels; keep one of them.")
    return next(iter(exports))


def _drawn(
    parts: Layout, paths: list[Path], read: Reader, listed: ClassList | None, streams: Streams
) -> LabelSource:
    stretched = roboflow.is_stretched(parts.root)
    labels = DrawnLabels(paths, read, FrameFinder(streams), listed, stretched=stretched)
    subsets = {name: picture.subset for name, picture in labels.pictures.items()}
    return LabelSource(labels, labels, subsets, labels.notes, is_model_labelled(paths[0]))


def _mask_folder(
    masks: Path, listed: ClassList, count: int | None, colours: FileIndex
) -> LabelSource:
    labels = MaskFolder(mask_index(masks), colours, listed)
    if count not in (None, len(labels.classes)):
        raise InputError(
            f"{listed.path}: names {len(labels.classes)} classes besides void, and the masks "
            f"are in {masks.name}; list {count} classes, or rename that folder to labels."
        )
    return LabelSource(labels, None, None, labels.notes)


def _cvat_masks(parts: Layout, masks: Path, listed: ClassList, streams: Streams) -> LabelSource:
    lists = sorted(parts.root.glob("ImageSets/Segmentation/[!.]*.txt"))
    subsets = {without_suffix(name): x.stem for x in lists for name in read_frame_list(x)}
    files = mask_index(masks).files
    pictures = [
        LabelledPicture(masks / file, file, subset=subsets.get(name, ""))
        for name, file in files.items()
    ]
    return _exported_masks(masks, pictures, listed, streams)


def _roboflow_masks(root: Path, pictures: list[LabelledPicture], streams: Streams) -> LabelSource:
    listed = read_class_list(pictures[0].source.with_name(roboflow.CLASS_LIST))
    return _exported_masks(root, pictures, listed, streams, roboflow.is_stretched(root))


def _exported_masks(
    folder: Path,
    pictures: list[LabelledPicture],
    listed: ClassList,
    streams: Streams,
    stretched: bool = False,
) -> LabelSource:
    finder, index = FrameFinder(streams), FileIndex(folder, ())
    frames = finder.by_frame(pictures)
    index.files = {name: x.source.relative_to(folder).as_posix() for name, x in frames.items()}
    labels = MaskFolder(index, streams.colour, listed, stretched=stretched)
    others = finder.unlabelled(frames)
    notes = [f"{others} pictures have no mask and are left out."] if others else []
    return LabelSource(labels, None, {name: x.subset for name, x in frames.items()}, notes)
