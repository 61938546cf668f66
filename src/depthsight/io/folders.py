"""The frames of a folder: TUM, 7-Scenes, ScanNet, `rgb/` with `depth/`, and their relatives."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration import CameraSpec
from depthsight.io.calibration.search import (
    SURELY_CALIBRATION,
    find_calibration,
    frame_calibrations,
    has_phone_pose,
)
from depthsight.io.layouts import Streams, find_streams, has_depth, is_result
from depthsight.io.pair import Pair
from depthsight.io.pairing import (
    frame_key,
    list_pictures,
    listing,
    natural,
    subfolders,
    without_suffix,
)
from depthsight.io.pcd import pending_cloud
from depthsight.io.pending import LeftOut, Listed, PendingFrame
from depthsight.io.pictures.depth import DEPTH_WORD, MILLIMETRES, TUM, DepthEncoding
from depthsight.io.poses.placing import Posing
from depthsight.io.seven_scenes import registered
from depthsight.io.stamps import stamps_in_list, stamps_in_names
from depthsight.io.timing import pair_by_time, tolerance_ns

_TUM_LISTS = ("rgb.txt", "depth.txt", "associations.txt", "associate.txt")
_WHITE_SAMPLES = 5  # pictures, spread over the folder, that set its white level


class PictureFolder:
    """One folder's colour pictures, each with its depth and its calibration.

    Args:
        above: the folder of which this is one sequence.
    """

    def __init__(
        self,
        folder: Path,
        streams: Streams,
        camera: CameraSpec,
        encoding: DepthEncoding,
        above: Path | None = None,
    ) -> None:
        self.colour, self.depth = streams.colour, streams.depth
        self._folder, self._encoding = folder, encoding
        self._left_out = list(_no_frames(self.colour.folder, streams.others))
        self._cameras = frame_calibrations(folder, self.colour) if camera is None else {}
        if camera is None and len(self._cameras) < len(self.colour.files):
            taken = set(self._cameras.values())
            camera = find_calibration(folder, taken) or (above and find_calibration(above))
        self._camera = camera
        names = list(self.colour.files)
        self._samples = tuple(map(self.colour.path, names[:: 1 + len(names) // _WHITE_SAMPLES]))
        self._lists = tuple(folder / name for name in _TUM_LISTS if (folder / name).is_file())
        listed = tuple(path.name for path in self._lists[:2]) == _TUM_LISTS[:2]
        self._usual = TUM if listed or any("assoc" in x.name for x in self._lists) else MILLIMETRES
        self._partners = streams.partners  # names, which take far less memory than paths
        if len(names) == len(self.depth.files) == 1 and self.colour.folder == self.depth.folder:
            self._partners = dict(zip(names, self.depth.files, strict=True))
        self._timed: dict[Path, tuple[int, Path]] = {}
        if listed:
            self._pair_by_time(*map(stamps_in_list, self._lists[:2]))
        elif 2 * len(self._partners) < min(len(self.colour.files), len(self.depth.files)):
            colour, depth = map(stamps_in_names, (self.colour, self.depth))
            if colour and depth:
                self._pair_by_time(colour, depth)

    def pair(self, name: str, rgb: Path) -> Pair:
        """The frame of a colour file. Its depth is None if the folder has none for it."""
        stamp_ns, depth = self._timed.get(rgb, (None, None))
        if self._partners:
            own = without_suffix("/".join(rgb.parts[len(self.colour.folder.parts) :]))
            depth = self.depth.path(self._partners[own]) if own in self._partners else None
        return Pair(
            name,
            rgb,
            depth,
            self._cameras.get(rgb, self._camera),
            self._encoding,
            self._usual,
            stamp_ns,
            self._lists,
            self._samples,
        )

    def frames(self, prefix: str = "") -> Iterator[Listed]:
        """All frames in order, and then what is left out."""
        if self._timed:
            yield from (self.pair(prefix + x.stem, x).pending() for x in self._timed)
        elif self.colour.files:
            yield from registered(self._frames_by_name(prefix), next(iter(self.colour.files)))
        else:
            raise InputError(
                f"{self._folder}: found depth but no colour pictures; put them in rgb/."
            )
        yield from self._left_out

    def _frames_by_name(self, prefix: str) -> Iterator[Listed]:
        """A file without a partner of its name is a bad frame."""
        colour, depth = self.colour, self.depth
        lone = sorted(depth.files.keys() - self._partners.values())
        if lone and has_phone_pose(colour.folder, lone[0]):
            reason = "3D Scanner App saves colour with only some of its depth pictures."
            yield LeftOut(str(self._folder), len(lone), reason, is_fault=False)
            lone = []
        # Beside the frames, a subfolder without any pair holds something else, such as thumbnails.
        homes = {name.rpartition("/")[0] for pair in self._partners.items() for name in pair}
        strays = []
        files = [*((name, colour) for name in colour.files), *((name, depth) for name in lone)]
        for own, index in sorted(files, key=lambda item: _order(item[0])):
            name, path = prefix + own.replace("/", "-"), index.path(own)
            if index is colour and (own in self._partners or not depth.files):
                yield self.pair(name, path).pending()
            elif "" in homes and own.rpartition("/")[0] not in homes:
                strays.append(str(path.relative_to(self._folder)))
            else:
                role, other = ("depth", depth) if index is colour else ("colour", colour)
                cause = f"{other.folder} has no {role} picture of that name"
                yield PendingFrame.failed(name, path, f"{cause}; add it, or remove this one.")
        yield from _no_frames(self._folder, strays)

    def _pair_by_time(self, colour: list[tuple[int, Path]], depth: list[tuple[int, Path]]) -> None:
        tolerance = tolerance_ns(*([stamp for stamp, _ in x[:16]] for x in (colour, depth)))
        names = f"the colour of {self._folder}", f"the depth of {self._folder}"
        self._partners = {}
        for item in pair_by_time(colour, depth, tolerance, names):
            if isinstance(item, LeftOut):
                self._left_out.append(item)
            else:
                stamp_ns, rgb, partner = item
                self._timed[rgb] = stamp_ns, partner
        if not self._timed:
            raise InputError(
                f"{self._folder}: no depth picture is within {tolerance / 1e6:.0f} ms of a colour "
                "picture; stamp both from one clock, or give the two files of a frame one name."
            )
        if unlisted := {*map(self.colour.path, self.colour.files)} - {x for _, x in colour}:
            reason = "rgb.txt does not list them."
            self._left_out.append(LeftOut(names[0], len(unlisted), reason, is_fault=False))


def folder_frames(
    folder: Path, camera: CameraSpec, encoding: DepthEncoding, posing: Posing
) -> Iterator[Listed]:
    """A folder's pairs; failing that its clouds, its sequences one level down, or its colour.

    Where two frames would get one name, the later one gets `~2` after it.
    """
    taken: set[str] = set()
    for item in posing.with_given(_listed(folder, camera, encoding, posing)):
        if isinstance(item, PendingFrame):
            if item.name in taken:
                names = (f"{item.name}~{number}" for number in count(2))
                item = item.renamed(next(name for name in names if name not in taken))
            taken.add(item.name)
        yield item


def _listed(
    folder: Path, camera: CameraSpec, encoding: DepthEncoding, posing: Posing
) -> Iterator[Listed]:
    streams = find_streams(folder)
    clouds, folders = listing(folder, ".pcd")
    used = streams.colour.folder, streams.depth.folder
    inner = [folder / x for x in folders if folder / x not in used and _may_hold_frames(folder / x)]
    sequences = [x for x in inner if has_depth(x) and not DEPTH_WORD.search(x.name)]
    colour, depth = streams.colour, streams.depth
    has_pairs = depth.files and (depth.folder != folder or streams.partners)
    if has_pairs or ((colour.files or depth.files) and not clouds and not sequences):
        yield from posing.with_own(
            folder, PictureFolder(folder, streams, camera, encoding).frames()
        )
        yield from _no_frames(folder, clouds + [f"{x.name}/" for x in sequences])
        return
    if clouds:
        frames = (pending_cloud(folder / name, camera, encoding.unit) for name in clouds)
        yield from posing.with_own(folder, frames)
    elif sequences:
        for sequence in inner:
            yield from _sequence(
                sequence, camera, encoding, posing, is_only=sequences == [sequence]
            )
    else:
        if "rgbd" in folders:
            find_streams(folder / "rgbd")  # refuses Record3D's files by their name
        raise InputError(
            f"{folder}: found no frames; put the pictures in rgb/ and depth/ under the same "
            "names, or name them like 0001.color.png and 0001.depth.png. Give a recording by its "
            "own name."
        )
    yield from _no_frames(folder, [*colour.files.values(), *depth.files.values(), *streams.others])


def _sequence(
    folder: Path, camera: CameraSpec, encoding: DepthEncoding, posing: Posing, *, is_only: bool
) -> Iterator[Listed]:
    """One of several sequences. Its faults do not stop the others."""
    try:
        streams = find_streams(folder)
        if streams.depth.files:
            pictures = PictureFolder(folder, streams, camera, encoding, above=folder.parent)
            above = folder.parent if is_only else None
            for item in posing.with_own(folder, pictures.frames(f"{folder.name}-"), above):
                yield (
                    replace(item, sequence=folder.name) if isinstance(item, PendingFrame) else item
                )
        elif streams.colour.files:
            reason = "it has no depth; add that, or give this folder alone for labels from colour."
            is_loose = streams.colour.folder == folder  # such pictures may be anything
            is_sequence = not is_loose and not SURELY_CALIBRATION.search(folder.name)
            yield LeftOut(str(folder), len(streams.colour.files), reason, is_sequence)
    except InputError as error:
        yield LeftOut(str(folder), 0, str(error).removeprefix(f"{folder}: "), is_fault=True)


def _may_hold_frames(folder: Path) -> bool:
    pictures = list_pictures(folder)
    return not all(map(is_result, pictures)) if pictures else bool(subfolders(folder))


def _no_frames(folder: Path, names: list[str]) -> Iterator[LeftOut]:
    if names:
        shown = ", ".join(names[:4]) + ", ..." * (len(names) > 4)
        reason = f"not taken for frames: {shown}"
        yield LeftOut(str(folder), len(names), reason, is_fault=False, are_frames=False)


def _order(name: str) -> str:
    folder, _, stem = name.rpartition("/")
    return natural(f"{folder}\0{frame_key(stem)}\0{stem}")
