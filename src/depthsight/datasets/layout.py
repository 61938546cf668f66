"""Which parts a labelled folder has. Letter case does not matter."""

import re
from functools import cached_property
from pathlib import Path

from depthsight.datasets.exports.formats import Reader, reader_of
from depthsight.datasets.exports.roboflow import masked_pictures
from depthsight.errors import InputError
from depthsight.io.layouts import ROBOFLOW_LABELS
from depthsight.io.pairing import list_pictures
from depthsight.io.writers.coco import is_model_labelled

ANNOTATION_FOLDER = "annotations?"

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
        """The list of a split's frames."""
        return self._only(self._matches(rf"(?:{pattern})\.(?:txt|csv)"))

    def class_counts(self) -> list[int]:
        """N for each folder `labelsN`, the largest first."""
        found = (re.fullmatch(rf"{_MASKS}(\d+)", path.name, re.I) for path in self._entries)
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def masks(self, count: int | None) -> Path | None:
        """The folder `labelsN`, or without a count `labels`, unless it holds only other files."""
        folders = filter(Path.is_dir, self._matches(f"{_MASKS}{count or ''}"))
        return next((x for x in folders if list_pictures(x, True) or not any(x.iterdir())), None)

    def instances(self) -> Path | None:
        """The folder of pictures that number the objects."""
        return self._only([path for path in self._matches(_INSTANCES) if path.is_dir()])

    def class_list(self, count: int | None) -> Path | None:
        """The file `classesN.txt`, or else `classes.txt`."""
        for number in (count, "" if count else r"\d*"):
            found = self._matches(f"{_CLASSES}{number}{_LIST_SUFFIX}")
            if lists := [path for path in found if not reader_of(path)]:
                return self._only(lists)
        return None

    def label_map(self) -> Path | None:
        """CVAT's list of the masks' colours."""
        return self._only(self._matches(r"labelmap\.txt"))

    @cached_property
    def exports(self) -> dict[Reader, list[Path]]:
        """By format, the exports at the top, in `annotations`, or in Roboflow's splits."""
        folders = filter(Path.is_dir, self._matches(ANNOTATION_FOLDER))
        inner = sorted(path for folder in folders for path in folder.iterdir())
        splits = [path / ROBOFLOW_LABELS for path in self._entries if path.is_dir()]
        found: dict[Reader, list[Path]] = {}
        for path in self._entries + inner + splits:
            if read := reader_of(path):
                found.setdefault(read, []).append(path)
        return found

    def own_exports(self) -> dict[Reader, list[Path]]:
        """Without what `segment --coco` wrote, of which any other labels are the correction."""
        own = {
            x: [p for p in paths if not is_model_labelled(p)] for x, paths in self.exports.items()
        }
        return {read: paths for read, paths in own.items() if paths}

    def has_own_labels(self) -> bool:
        """Whether it has labels of any kind, other than those of `segment --coco`."""
        masks = self.class_counts() or self.masks(None) or self.instances()
        return bool(masks or self.own_exports() or masked_pictures(self.root))

    def _matches(self, pattern: str) -> list[Path]:
        return [path for path in self._entries if re.fullmatch(pattern, path.name, re.I)]

    def _only(self, paths: list[Path]) -> Path | None:
        if len(paths) > 1:
            names = " and ".join(path.name for path in paths)
            raise InputError(f"{self.root}: {names} have one purpose; keep only one of them.")
        return paths[0] if paths else None
