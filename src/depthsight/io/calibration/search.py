"""Finding the calibration files among a folder's other files."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration.files import SUFFIXES
from depthsight.io.calibration.loading import load_calibration
from depthsight.io.calibration.sections import NoCameraError
from depthsight.io.pairing import FileIndex, frame_key, listing, subfolders
from depthsight.io.pictures.colour import COLOUR_WORD
from depthsight.io.pictures.depth import DEPTH_WORD

SURELY_CALIBRATION = re.compile(r"intrinsic|calib|camera_?info|^(cam_)?k$", re.IGNORECASE)
_MAYBE_CALIBRATION = re.compile(r"cam|info|meta|^scene\d", re.IGNORECASE)
_NO_CALIBRATION = re.compile(r"extrinsic|pose|traj|\.depthsight$", re.IGNORECASE)
_FRAME_NAME = re.compile(r".*\d\.json")  # as in cameras/traj1-000001.json
_MOST_CALIBRATIONS = 16  # files to try; more than that are one a frame


def find_calibration(folder: Path, taken: Collection[Path] = ()) -> Path | None:
    """The file in a folder that holds its colour camera, other than those `taken`."""
    paths = [path for path in _candidates(folder) if path not in taken]
    paths.sort(key=lambda x: (not SURELY_CALIBRATION.search(x.stem), "cam" not in x.stem.lower()))
    found = [path for path in paths[:_MOST_CALIBRATIONS] if _holds_camera(path)]
    found = (
        [path for path in found if COLOUR_WORD.search(path.stem)]
        or [path for path in found if not DEPTH_WORD.search(path.stem)]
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


def frame_calibrations(folder: Path, colour: FileIndex) -> dict[Path, Path]:
    """By colour file, the files that are named after a frame, if they hold cameras."""
    paths = {path.name: path for path in _candidates(folder) if frame_key(path.stem)}
    index = FileIndex(folder, paths)
    own = {colour.path(x): paths[index.files[y]] for x, y in index.partners(colour.files).items()}
    return own if own and _holds_camera(next(iter(own.values()))) else {}


def has_phone_pose(folder: Path, depth_name: str) -> bool:
    """Whether 3D Scanner App saved the depth picture: `depth_00001` has a `frame_00001.json`."""
    path = folder / f"{DEPTH_WORD.sub('frame', depth_name)}.json"
    calibration = load_calibration(path) if path.is_file() and _holds_camera(path) else None
    return calibration is not None and calibration.entries[0].pose is not None


def _candidates(folder: Path) -> Iterator[Path]:
    inner = [x for x in subfolders(folder) if re.search("intrinsic|calib|camera", x, re.IGNORECASE)]
    for parent in folder, *(folder / name for name in inner):
        for path in (parent / name for name in listing(parent, SUFFIXES)[0]):
            likely = SURELY_CALIBRATION.search(path.stem) or _MAYBE_CALIBRATION.search(path.stem)
            likely_anyway = parent != folder or path.suffix.lower() in (".yaml", ".yml", ".json")
            is_frames = parent != folder and _FRAME_NAME.fullmatch(path.name)
            if is_frames or ((likely or likely_anyway) and not _NO_CALIBRATION.search(path.stem)):
                yield path


def _holds_camera(path: Path) -> bool:
    """A file that is named as a calibration has to be one."""
    try:
        load_calibration(path)
    except InputError as error:
        named = SURELY_CALIBRATION.search(path.stem)
        if named or (path.stem.lower().startswith("cam") and not isinstance(error, NoCameraError)):
            raise
        return False
    return True
