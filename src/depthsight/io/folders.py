"""The frames of a folder: TUM, 7-Scenes, ScanNet, `rgb/` with `depth/`, and their relatives."""

from collections.abc import Iterator
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration import CameraSpec
from depthsight.io.calibration.search import find_calibration, frame_calibrations
from depthsight.io.layouts import find_streams, has_depth
from depthsight.io.pair import Pair
from depthsight.io.pairing import frame_key, listing, natural
from depthsight.io.pcd import pending_cloud
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures.depth import MILLIMETRES, TUM, DepthEncoding
from depthsight.io.stamps import stamps_in_list, stamps_in_names
from depthsight.io.timing import match_by_time, tolerance_ns

_TUM_LISTS = ("rgb.txt", "depth.txt", "associations.txt", "associate.txt")


class PictureFolder:
    """One folder's colour pictures, each with its depth and its calibration.

    Args:
        above: the folder of which this is one sequence.
        deep: also take the pictures in folders below `rgb/` and `depth/`.

    Attributes:
        partners: the depth file of each colour file that has one.
        stamps: each of those colour files' time in nanoseconds, if they were paired by time.
    """

    def __init__(
        self,
        folder: Path,
        camera: CameraSpec,
        encoding: DepthEncoding,
        above: Path | None = None,
        deep: bool = False,
    ) -> None:
        self.colour, self.depth = find_streams(folder, deep)
        self._folder, self._encoding = folder, encoding
        self._cameras = frame_calibrations(folder, self.colour) if camera is None else {}
        if camera is None and len(self._cameras) < len(self.colour.files):
            taken = set(self._cameras.values())
            camera = find_calibration(folder, taken) or (above and find_calibration(above))
        self._camera = camera
        self._lists = tuple(folder / name for name in _TUM_LISTS if (folder / name).is_file())
        listed = tuple(path.name for path in self._lists[:2]) == _TUM_LISTS[:2]
        self._usual = TUM if listed or any("assoc" in x.name for x in self._lists) else MILLIMETRES
        self.partners = self._pair_by_name()
        self.stamps: dict[Path, int] = {}
        if listed:
            self._pair_by_time(*map(stamps_in_list, self._lists[:2]))
        elif 2 * len(self.partners) < min(len(self.colour.files), len(self.depth.files)):
            colour, depth = map(stamps_in_names, (self.colour, self.depth))
            if colour and depth:
                self._pair_by_time(colour, depth)

    def pair(self, name: str, rgb: Path) -> Pair:
        """The frame of a colour file."""
        camera, stamp_ns = self._cameras.get(rgb, self._camera), self.stamps.get(rgb)
        depth = self.partners.get(rgb)
        return Pair(name, rgb, depth, camera, self._encoding, self._usual, stamp_ns, self._lists)

    def frames(self, prefix: str = "") -> Iterator[PendingFrame]:
        """All frames in order. A file without a partner of its name is a bad frame."""
        if not self.colour.files and not self.stamps:
            raise InputError(
                f"{self._folder}: found depth but no colour pictures; put them in rgb/."
            )
        if self.stamps:
            yield from (self.pair(prefix + x.stem, x).pending() for x in self.stamps)
            return
        colours, depths = ({*map(x.path, x.files)} for x in (self.colour, self.depth))
        files = colours | (depths - set(self.partners.values()))
        for path in sorted(files, key=lambda x: (natural(frame_key(x.stem)), natural(x.stem))):
            if path in self.partners or not depths:
                yield self.pair(prefix + path.stem, path).pending()
                continue
            role, other = ("depth", self.depth) if path in colours else ("colour", self.colour)
            cause = (
                f"{other.folder} has no {role} picture of that name; add it, or remove this one."
            )
            yield PendingFrame.failed(prefix + path.stem, path, cause)

    def _pair_by_name(self) -> dict[Path, Path]:
        colour, depth = self.colour, self.depth
        names = depth.partners(colour.files)
        if len(colour.files) == len(depth.files) == 1 and colour.folder == depth.folder:
            names = dict(zip(colour.files, depth.files, strict=True))
        return {colour.path(name): depth.path(partner) for name, partner in names.items()}

    def _pair_by_time(self, colour: list[tuple[int, Path]], depth: list[tuple[int, Path]]) -> None:
        tolerance = tolerance_ns(*([stamp for stamp, _ in x[:16]] for x in (colour, depth)))
        matched = list(match_by_time(colour, depth, tolerance))
        if not matched:
            raise InputError(
                f"{self._folder}: no depth picture is within {tolerance / 1e6:.0f} ms of a colour "
                "picture; stamp both from one clock, or give the two files of a frame one name."
            )
        self.partners = {rgb: partner for _, rgb, partner in matched}
        self.stamps = {rgb: stamp for stamp, rgb, _ in matched}


def folder_frames(
    folder: Path, camera: CameraSpec, encoding: DepthEncoding
) -> Iterator[PendingFrame]:
    """A folder's pairs; failing that its clouds, its sequences one level down, or its colour."""
    colour, depth = find_streams(folder)
    files, folders = listing(folder)
    if not depth.files and (clouds := [x for x in files if x.lower().endswith(".pcd")]):
        yield from (pending_cloud(folder / name, camera, encoding.unit) for name in clouds)
    elif not depth.files and (inner := [x for x in folders if has_depth(folder / x)]):
        for name in inner:
            yield from PictureFolder(folder / name, camera, encoding, above=folder).frames(
                f"{name}-"
            )
    elif depth.files or colour.files:
        yield from PictureFolder(folder, camera, encoding).frames()
    else:
        raise InputError(
            f"{folder}: found no frames; put the pictures in rgb/ and depth/ under the same "
            "names, or name them like 0001.color.png and 0001.depth.png. Give a recording by its "
            "own name."
        )
