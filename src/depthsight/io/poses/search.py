"""Finding the pose files among a folder's other files."""

import re
from contextlib import suppress
from pathlib import Path

from depthsight.io.pairing import listing, subfolders
from depthsight.io.poses.formats import PHONE_POSE
from depthsight.io.poses.matching import POSE_WORD

_TABLES = (".txt", ".csv", ".tsv", ".tum", ".log", ".npy")
_SUFFIXES = (*_TABLES, ".json")
_FOLDER = re.compile(r"(cam(era)?_?)?poses?", re.IGNORECASE)
_NUMBERED = re.compile(r"(\D*\d[\d.]*[._-]pose|pose[._-]?\d[\d.]*)", re.IGNORECASE)
_PHONE_FILE = re.compile(r"frame_\d+\.json", re.IGNORECASE)
_TRUTH = re.compile(r"ground_?truth", re.IGNORECASE)
_LIST = re.compile(
    rf"{_TRUTH.pattern}|(cam|camera|(?<![a-z]))poses?(?![a-z])|traj|odometry", re.IGNORECASE
)
_JSON_KEYS = {"transforms.json": "transform_matrix", "metadata.json": '"poses"'}


def own_pose_files(folder: Path, above: Path | None) -> tuple[list[Path], list[Path]]:
    """Its files of one pose each, or else those that may hold all. Replica's lie `above` it."""
    if files := frame_pose_files(folder):
        return files, []
    return [], _pose_lists(folder) or (_pose_lists(above) if above else [])


def frame_pose_files(folder: Path) -> list[Path]:
    """Files of one pose each: `frame-000001.pose.txt`, `pose/1.txt`, `frame_00001.json`."""
    names = listing(folder, _SUFFIXES)[0]
    if named := [name for name in names if _NUMBERED.fullmatch(name.rpartition(".")[0])]:
        return [folder / name for name in named]
    for inner in filter(_FOLDER.fullmatch, subfolders(folder)):
        if files := files_in(folder / inner):
            return files
    phone = [folder / name for name in names if _PHONE_FILE.fullmatch(name)]
    return phone if phone and _mentions(phone[0], PHONE_POSE) else []


def files_in(folder: Path) -> list[Path]:
    """The files of a folder that is said to hold one for each frame."""
    names = listing(folder, _SUFFIXES)[0]
    return [folder / name for name in [*filter(POSE_WORD.search, names)] or names]


def _pose_lists(folder: Path) -> list[Path]:
    """Files that are named as all frames' poses. Ground truth goes before any estimate."""
    found = [
        path
        for path in (folder / name for name in listing(folder, _SUFFIXES)[0])
        if (path.suffix.lower() in _TABLES and _LIST.search(path.stem))
        or (path.name.lower() in _JSON_KEYS and _mentions(path, _JSON_KEYS[path.name.lower()]))
    ]
    return [path for path in found if _TRUTH.search(path.stem)] or found


def _mentions(path: Path, key: str) -> bool:
    with suppress(OSError):
        return key.encode() in path.read_bytes()
    return False
