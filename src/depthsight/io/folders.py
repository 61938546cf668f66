"""The frames of a folder: TUM, 7-Scenes, ScanNet, `rgb/` with `depth/`, and their relatives."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration import files as calibration_files
from depthsight.io.calibration.fields import CameraSpec, NoCameraError, load_calibration
from depthsight.io.limits import parsing
from depthsight.io.pair import Pair
from depthsight.io.pcd import pending_cloud
from depthsight.io.pending import PendingFrame, match_by_time, tolerance_ns
from depthsight.io.pictures import images
from depthsight.io.pictures.depth import MILLIMETRES, TUM, Unit

# Folder names without case or punctuation, the likeliest first.
_COLOUR_FOLDERS = (
    "rgb rgbs color colour colors rgbimages colorimages image images img lowreswide left"
)
_DEPTH_FOLDERS = (
    "aligneddepthtocolor aligneddepth depthaligned depthregistered transformeddepth "
    "depth depths depthimages depthimage depthmaps lowresdepth"
)
_TUM_LISTS = ("rgb.txt", "depth.txt", "associations.txt", "associate.txt")
_COLOUR = re.compile(r"colou?r|rgb(?!d)", re.IGNORECASE)
_DEPTH = re.compile(r"depth", re.IGNORECASE)
_PREVIEW = re.compile(r"depth.*(colou?r(?<!to_color)|vis|preview|jet)", re.IGNORECASE)
_RESULT = re.compile(r"[._-](labels?|mask|overlay|height|summary|figure|confidence)\.\w+$")
_ROLE = re.compile(r"aligned|to_color|colou?r|rgb|depth(16(?!\d))?|image|img|frame|raw|meta")
_STAMP = re.compile(r"[1-9]\d{9,18}(\.\d+)?|\d+\.\d{3,}")
_SURELY_CALIBRATION = re.compile(r"intrinsic|calib|camera_?info|^(cam_)?k$", re.IGNORECASE)
_MAYBE_CALIBRATION = re.compile(r"cam|info|meta|^scene\d", re.IGNORECASE)
_NO_CALIBRATION = re.compile(r"extrinsic|pose|traj", re.IGNORECASE)
_MOST_CALIBRATIONS = 16  # files to try; more than that are one a frame


@dataclass(frozen=True)
class _Files:
    """File names in one folder, by the key that a frame's files share."""

    folder: Path
    names: dict[str, str]

    @classmethod
    def of(cls, folder: Path, names: list[str]) -> "_Files":
        worst_first = sorted(names, key=lambda name: -images.SUFFIXES.index(_suffix(name)))
        best = {_stem(name): name for name in worst_first}.values()
        by_key = {_key(name): name for name in best}
        if len(by_key) < len(best):  # the names differ only in what a key leaves out
            by_key = {_DEPTH.sub("", _COLOUR.sub("", _stem(name))): name for name in best}
        if len(by_key) < len(best):
            by_key = {_stem(name): name for name in best}
        return cls(folder, by_key)

    def path(self, key: str) -> Path:
        return self.folder / self.names[key]


def folder_frames(folder: Path, camera: CameraSpec, unit: Unit | None) -> Iterator[PendingFrame]:
    """A folder's pairs; failing that its clouds, its sequences one level down, or its colour."""
    colour, depth = _streams(folder)
    files, folders = _listing(folder)
    if depth.names:
        yield from _frames(folder, colour, depth, camera, unit)
    elif clouds := [folder / name for name in files if _suffix(name) == ".pcd"]:
        yield from (pending_cloud(path, camera, unit) for path in clouds)
    elif inner := [folder / name for name in folders if _has_depth(folder / name)]:
        for sequence in inner:
            yield from _frames(sequence, *_streams(sequence), camera, unit, above=folder)
    elif colour.names:
        yield from _frames(folder, colour, depth, camera, unit)
    else:
        raise InputError(
            f"{folder}: found no frames; put the pictures in rgb/ and depth/ under the same "
            "names, or name them like 0001.color.png and 0001.depth.png. Give a recording by its "
            "own name."
        )


def _frames(
    folder: Path,
    colour: _Files,
    depth: _Files,
    camera: CameraSpec,
    unit: Unit | None,
    above: Path | None = None,
) -> Iterator[PendingFrame]:
    if not colour.names:
        raise InputError(f"{folder}: found depth but no colour pictures; put them in rgb/.")
    own = _frame_calibrations(folder, colour) if camera is None else {}
    if camera is None and len(own) < len(colour.names):
        camera = find_calibration(folder, set(own.values())) or (above and find_calibration(above))
    lists = tuple(folder / name for name in _TUM_LISTS if (folder / name).is_file())
    timed = tuple(path.name for path in lists[:2]) == _TUM_LISTS[:2]
    usual = TUM if timed or any("assoc" in path.name for path in lists) else MILLIMETRES
    prefix = f"{folder.name}-" if above else ""

    def pair(rgb: Path, partner: Path | None, stamp_ns: int | None = None) -> PendingFrame:
        lens = own.get(_key(rgb.name), camera) if own else camera
        return Pair(prefix + rgb.stem, rgb, partner, lens, unit, usual, stamp_ns, lists).pending()

    if timed or _named_by_time(colour, depth):
        streams = map(_read_list, lists[:2]) if timed else map(_by_time, (colour, depth))
        for stamp_ns, rgb, partner in _matched(folder, *streams):
            yield pair(folder / rgb, folder / partner, stamp_ns)
        return
    if len(colour.names) == len(depth.names) == 1 and colour.folder == depth.folder:
        depth = _Files(folder, dict(zip(colour.names, depth.names.values(), strict=True)))
    for key in sorted(colour.names | depth.names, key=_natural):
        name = prefix + _stem(colour.names.get(key) or depth.names[key])
        if key not in colour.names:
            yield PendingFrame.failed(name, depth.path(key), _alone("colour", colour))
        elif depth.names and key not in depth.names:
            yield PendingFrame.failed(name, colour.path(key), _alone("depth", depth))
        else:
            yield pair(colour.path(key), depth.path(key) if depth.names else None)


def _alone(missing: str, files: _Files) -> str:
    return f"{files.folder} has no {missing} picture of that name; add it, or remove this one."


def _listing(folder: Path) -> tuple[list[str], list[str]]:
    """The names of a folder's files and of its folders, in order, without hidden ones."""
    files: list[str] = []
    folders: list[str] = []
    with parsing(folder, "a folder", "Check the path."), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                (folders if entry.is_dir() else files).append(entry.name)
    return sorted(files, key=_natural), sorted(folders, key=_natural)


def _natural(name: str) -> str:
    """A sorting key that puts 9 before 10, and leaves the digits after a point alone."""
    return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), name)


def _suffix(name: str) -> str:
    return name[len(_stem(name)) :].lower()


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _key(name: str) -> str:
    """What is left of a name without its role, its punctuation and its leading zeros."""
    words = re.findall(r"\d+\.\d+|\d+|[^\W\d_]+", _ROLE.sub(" ", _stem(name).lower()))
    return " ".join(word.lstrip("0") or "0" for word in words)


def _pictures(names: list[str]) -> list[str]:
    return [name for name in names if _suffix(name) in images.SUFFIXES]


def _subfolder(folder: Path, names: list[str], wanted: str) -> _Files | None:
    plain = {re.sub(r"[\W_]", "", name.lower()): name for name in names}
    found = next((folder / plain[name] for name in wanted.split() if name in plain), None)
    if found is None:
        return None
    pictures = _pictures(_listing(found)[0])
    return _Files.of(found, [name for name in pictures if not _PREVIEW.search(name)])


def _streams(folder: Path) -> tuple[_Files, _Files]:
    files, folders = _listing(folder)
    loose = [name for name in _pictures(files) if not _PREVIEW.search(name)]
    loose = [name for name in loose if not _RESULT.search(name)]
    depth = _subfolder(folder, folders, _DEPTH_FOLDERS)
    colour = _subfolder(folder, folders, _COLOUR_FOLDERS)
    if colour and not depth and (others := [x for x in folders if _DEPTH.search(x)]):
        if len(others) > 1:
            raise InputError(f"{folder}: {', '.join(others)} could be the depth; name one depth.")
        depth = _Files.of(folder / others[0], _pictures(_listing(folder / others[0])[0]))
    if depth and not depth.names:
        raise InputError(
            f"{depth.folder}: no depth pictures in a known format; give 16-bit PNG or PGM, or "
            "TIFF, EXR, NPY or NPZ. For labels from colour alone, name the colour folder."
        )
    depth = depth or _Files.of(folder, [name for name in loose if _DEPTH.search(name)])
    if colour is None:
        rest = [
            x for x in loose if not _DEPTH.search(x) and not _SURELY_CALIBRATION.search(_stem(x))
        ]
        named = [name for name in rest if _COLOUR.search(name)]
        partnered = [name for name in rest if _key(name) in depth.names]
        colour = _Files.of(folder, (named or partnered or rest) if depth.names else rest)
    return colour, depth


def _has_depth(folder: Path) -> bool:
    files, folders = _listing(folder)
    return any(map(_DEPTH.search, folders + _pictures(files)))


def _stamp_ns(text: str) -> int:
    """Seconds, or an epoch in milliseconds, microseconds or nanoseconds."""
    seconds = Decimal(text)
    while seconds > 10**11:
        seconds /= 1000
    return int(seconds * 10**9)


def _named_by_time(colour: _Files, depth: _Files) -> bool:
    names = [*colour.names.values(), *depth.names.values()]
    stamped = all(_STAMP.search(name) for name in names)
    shared = len(colour.names.keys() & depth.names.keys())
    return stamped and 2 * shared < min(len(colour.names), len(depth.names))


def _by_time(files: _Files) -> list[tuple[int, str]]:
    stamps = ((_STAMP.search(name), name) for name in files.names.values())
    return sorted((_stamp_ns(x[0]), str(files.folder.absolute() / name)) for x, name in stamps if x)


def _read_list(path: Path) -> list[tuple[int, str]]:
    """TUM's lines of `timestamp file`."""
    with parsing(path, "a TUM list", "Each line is a time in seconds and a file."):
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        rows = {}
        for number, line in enumerate(lines, 1):
            if row := re.fullmatch(r"(\d{1,19}(?:\.\d*)?)[\s,;]+(.+)", line):
                rows[row[2].replace("\\", "/")] = _stamp_ns(row[1])
            elif line and not line.startswith("#"):
                raise ValueError(f"line {number} is {line[:40]!r}")
        return sorted((stamp, name) for name, stamp in rows.items())


def _matched(
    folder: Path, colour: list[tuple[int, str]], depth: list[tuple[int, str]]
) -> Iterator[tuple[int, str, str]]:
    tolerance = tolerance_ns(*([stamp for stamp, _ in stream[:16]] for stream in (colour, depth)))
    if next(match_by_time(colour, depth, tolerance), None) is None:
        raise InputError(
            f"{folder}: no depth picture is within {tolerance / 1e6:.0f} ms of a colour picture; "
            "stamp both from one clock, or give the two files of a frame the same name."
        )
    return match_by_time(colour, depth, tolerance)


def _calibration_candidates(folder: Path) -> Iterator[Path]:
    files, folders = _listing(folder)
    inner = [name for name in folders if re.search("intrinsic|calib|camera", name, re.IGNORECASE)]
    for parent, names in [(folder, files), *((folder / x, _listing(folder / x)[0]) for x in inner)]:
        for name in names:
            stem, suffix = _stem(name), _suffix(name)
            likely = _SURELY_CALIBRATION.search(stem) or _MAYBE_CALIBRATION.search(stem)
            likely_anyway = parent != folder or suffix in (".yaml", ".yml", ".json")
            readable = suffix in calibration_files.SUFFIXES and not _NO_CALIBRATION.search(stem)
            if readable and (likely or likely_anyway):
                yield parent / name


def _frame_calibrations(folder: Path, colour: _Files) -> dict[str, Path]:
    """The files that are named after a frame, if they hold cameras."""
    own = {_key(path.name): path for path in _calibration_candidates(folder)}
    own = {key: path for key, path in own.items() if key and key in colour.names}
    return own if own and _holds_camera(next(iter(own.values()))) else {}


def _holds_camera(path: Path) -> bool:
    """A file that is named as a calibration has to be one."""
    try:
        load_calibration(path)
    except InputError as error:
        named = _SURELY_CALIBRATION.search(path.stem)
        if named or (path.stem.lower().startswith("cam") and not isinstance(error, NoCameraError)):
            raise
        return False
    return True


def find_calibration(folder: Path, taken: Collection[Path] = ()) -> Path | None:
    """The file in a folder that holds its colour camera, other than those `taken`."""
    paths = [path for path in _calibration_candidates(folder) if path not in taken]
    paths.sort(key=lambda x: (not _SURELY_CALIBRATION.search(x.stem), "cam" not in x.stem.lower()))
    found = [path for path in paths[:_MOST_CALIBRATIONS] if _holds_camera(path)]
    found = (
        [path for path in found if _COLOUR.search(path.stem)]
        or [path for path in found if not _DEPTH.search(path.stem)]
        or found
    )
    firsts = {path: x.entries[0] for path in found if (x := load_calibration(path))}
    cameras = {tuple(map(round, vars(x.intrinsics.camera).values())) for x in firsts.values()}
    if len(cameras) > 1:
        raise InputError(
            f"{folder}: {' and '.join(path.name for path in found[:4])} hold different cameras; "
            "choose one with --camera (camera= in Python)."
        )
    return max(found, key=lambda path: firsts[path].depth_scale is not None, default=None)
