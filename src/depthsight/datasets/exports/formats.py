"""Which tool wrote a file. Its keys tell, so that a cut-off file is still named as faulty."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from depthsight.datasets.exports.coco import read_coco
from depthsight.datasets.exports.cvat import read_cvat
from depthsight.datasets.exports.export import Export
from depthsight.datasets.exports.label_studio import read_label_studio
from depthsight.datasets.exports.labelme import read_labelme

Reader: TypeAlias = Callable[[Path], Export]

# The first that matches decides.
_SIGNS: tuple[tuple[str, bytes, Reader], ...] = (
    (".json", rb'(?s)"result"\s*:\s*\[|\A[^{]*\[.*"annotation_id"', read_label_studio),
    (".json", rb'"(annotations|categories|images)"\s*:', read_coco),
    (".json", rb'"shapes"\s*:\s*\[', read_labelme),
    (".xml", rb"<annotations>\s*<(version|meta|image)", read_cvat),
)


def reader_of(path: Path) -> Reader | None:
    """What reads this file, if it is an export."""
    signs = [(sign, read) for suffix, sign, read in _SIGNS if suffix == path.suffix.lower()]
    if not signs or path.name.startswith(".") or not path.is_file():
        return None
    content = path.read_bytes()
    return next((read for sign, read in signs if re.search(sign, content)), None)
