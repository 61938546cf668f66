"""Which parts a labelled folder has. Letter case does not matter."""

import re
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.layouts import ROBOFLOW_LABELS

_MASKS = r"(?:labels?|masks?|segmentationclass)[_-]?"
_INSTANCES = r"instances?(?:[_-]?(?:masks?|ids?))?|segmentationobject"
_CLASSES = r"(?:classes|class_names|labels)[_-]?"
_LIST_SUFFIX = r"\.(?:txt|csv|tsv|json|ya?ml)"


class Layout:
    """The entries of a folder, looked up by patterns of their names."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._entries = sorted(path for path in root.iterdir() if not path.name.startswith("."))

    def frame_list(self, pattern: str) -> Path | None:
        """The list of a split's frames, or the folder in which Roboflow keeps them."""
        folders = [path for path in self._matches(pattern) if (path / ROBOFLOW_LABELS).is_file()]
        return self._only(self._matches(rf"(?:{pattern})\.(?:txt|csv)") or folders)

    def class_counts(self) -> list[int]:
        """N for each folder `labelsN`, the largest first."""
        found = (re.fullmatch(rf"{_MASKS}(\d+)", path.name, re.I) for path in self._entries)
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def masks(self, count: int | None) -> Path | None:
        """The folder `labelsN`, or without a count the folder `labels`."""
        return next((p for p in self._matches(f"{_MASKS}{count or ''}") if p.is_dir()), None)

    def instances(self) -> Path | None:
        """The folder of pictures that number the objects."""
        return self._only([path for path in self._matches(_INSTANCES) if path.is_dir()])

    def class_list(self, count: int | None) -> Path | None:
        """The file `classesN.txt`, or else `classes.txt`."""
        for number in (count, "" if count else r"\d*"):
            found = self._matches(f"{_CLASSES}{number}{_LIST_SUFFIX}")
            if lists := [path for path in found if not _is_coco(path)]:
                return self._only(lists)
        return None

    def coco_files(self) -> list[Path]:
        """COCO JSON at the top, in `annotations`, or in the folders of Roboflow's splits."""
        inner = next(filter(Path.is_dir, self._matches("annotations?")), None)
        splits = [path / ROBOFLOW_LABELS for path in self._entries if path.is_dir()]
        paths = self._entries + sorted(inner.iterdir() if inner else ()) + splits
        return list(filter(_is_coco, paths))

    def _matches(self, pattern: str) -> list[Path]:
        return [path for path in self._entries if re.fullmatch(pattern, path.name, re.I)]

    def _only(self, paths: list[Path]) -> Path | None:
        if len(paths) > 1:
            names = " and ".join(path.name for path in paths)
            raise InputError(f"{self.root}: {names} have one purpose; keep only one of them.")
        return paths[0] if paths else None


def _is_coco(path: Path) -> bool:
    """By its keys, so that a cut-off file still counts and is then named as faulty."""
    if path.suffix.lower() != ".json" or path.name.startswith(".") or not path.is_file():
        return False
    return bool(re.search(rb'"(annotations|categories|images)"\s*:', path.read_bytes()))
