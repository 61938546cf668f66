"""Which of a folder's frames an export's pictures are. Tools rename, copy and move them."""

import filecmp
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from depthsight.datasets.exports.export import LabelledPicture
from depthsight.errors import InputError
from depthsight.io.layouts import Streams
from depthsight.io.pairing import FileIndex


class FrameFinder:
    """Finds the colour picture of a labelled one, and of two copies the one that has depth."""

    def __init__(self, streams: Streams) -> None:
        self._colours, self._partners = streams.colour, streams.partners

    def by_frame(self, pictures: Iterable[LabelledPicture]) -> dict[str, LabelledPicture]:
        """Each under its frame's name. A missing frame keeps the tool's, for the check to name."""
        found: dict[str, LabelledPicture] = {}
        for picture in pictures:
            first = found.setdefault(name := self.frame_of(picture), picture)
            if first is picture:
                continue
            if replace(first, shapes=[]) != replace(picture, shapes=[]):
                raise InputError(
                    f"{picture.source}: its {picture.file_name} and {first.file_name} of "
                    f"{first.source.name} both label the frame {name}; keep one of them."
                )
            # Label Studio's COCO lists a picture once for each person who labelled it.
            found[name] = replace(first, shapes=first.shapes + picture.shapes)
        return found

    def frame_of(self, picture: LabelledPicture) -> str:
        """The name of its colour picture."""
        inside = f"{picture.subset}/{picture.file_name}"
        own = inside.rpartition(".")[0]
        if own not in self._colours.files:
            names = filter(None, (picture.file_name, picture.other_name))
            own = next(filter(None, map(self._colours.find, names)), "")
        if not own:
            return self._undotted.get(_undotted(picture.file_name)) or picture.file_name
        return own if own in self._partners else self._original_of(own)

    def unlabelled(self, labelled: Iterable[str]) -> int:
        """How many other frames there are."""
        return len((self._partners or self._colours.files).keys() - set(labelled))

    def _original_of(self, name: str) -> str:
        other, path = self._with_depth.find(name), self._colours.path
        return other if other and filecmp.cmp(path(name), path(other), shallow=False) else name

    @cached_property
    def _with_depth(self) -> FileIndex:
        return FileIndex(self._colours.folder, map(self._colours.files.__getitem__, self._partners))

    @cached_property
    def _undotted(self) -> dict[str, str]:
        return {_undotted(file): name for name, file in self._colours.files.items()}


def _undotted(file: str) -> str:
    """Roboflow makes `12.50.png` into `12-50_png.rf.HASH.jpg`."""
    return re.sub(r"[._]", "-", file.partition(".rf.")[0])
