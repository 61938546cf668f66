"""The file that holds a map: NumPy arrays in a zip, with a JSON header and no pickle."""

import json
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.files import whole_file
from depthsight.frame import Array
from depthsight.mapping.fusion import Fusion
from depthsight.mapping.parts import Part
from depthsight.mapping.surfaces import batches
from depthsight.mapping.views import View
from depthsight.mapping.voxels import VOXEL, Voxels, cells_of

FORMAT = 1
FILE = "map.npz"


@dataclass(frozen=True)
class Stamp:
    """What tells one save from another, and our files beside it from edited ones.

    Attributes:
        revision: a random name.
        outputs: checksums of the files that this save or the one before wrote.
    """

    revision: str
    outputs: list[str]


def write_fusion(path: Path, fusion: Fusion, stamp: Stamp) -> None:
    """The file is on the disk before it takes the place of the old one."""
    with whole_file(path) as partial, partial.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in _arrays(fusion, stamp):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def _arrays(fusion: Fusion, stamp: Stamp) -> Iterator[tuple[str, Array]]:
    """One at a time, and the voxels in pieces, so that saving needs little memory."""
    parts, rows = fusion.parts.by_number, fusion.voxels.grid.rows()
    rows = rows[fusion.voxels.field("belief", rows) > 0]  # Ctrl-C may have cut a frame short
    header = {
        "format": FORMAT,
        "stamp": asdict(stamp),
        **{name: getattr(fusion, name) for name in _PLAIN},
        "origin": fusion.origin.tolist(),
        "inputs": sorted(fusion.inputs),
        "up": fusion.up.tolist(),
        "pieces": len(list(batches(len(rows)))),
        "last_part": fusion.parts.last_number,
        "last_id": fusion.parts.last_id,
    }
    yield "header", _bytes(json.dumps(header).encode())
    described = [
        {
            "number": number,
            "peak": part.peak,
            "sightings": part.sightings,
            "id": part.id,
            "names": part.names,
            "links": [[other, *link] for other, link in part.links.items() if other in parts],
            "views": [[view.quality, len(view.jpeg), len(view.mask_bits)] for view in part.views],
        }
        for number, part in parts.items()
    ]
    yield "parts", _bytes(json.dumps(described).encode())
    views = (view for part in parts.values() for view in part.views)
    yield "views", _bytes(b"".join(view.jpeg + view.mask_bits for view in views))
    for number, at in enumerate(batches(len(rows))):
        yield f"voxels{number}", fusion.voxels.records(rows[at])
        yield f"classes{number}", fusion.voxels.classes(rows[at])


_PLAIN = "voxel", "reach", "class_names", "world", "frames", "skipped", "names"


def _bytes(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)


def read_stamp(path: Path) -> Stamp:
    """Without reading the voxels."""
    with _opened(path) as arrays:
        return Stamp(**json.loads(arrays["header"].tobytes())["stamp"])


def read_fusion(path: Path) -> tuple[Fusion, Stamp]:
    """A map's state as it was saved."""
    with _opened(path) as arrays:
        header = json.loads(arrays["header"].tobytes())
        fusion = Fusion(**{name: header[name] for name in _PLAIN})
        fusion.class_names, fusion.skipped = tuple(fusion.class_names), Counter(fusion.skipped)
        fusion.names = {int(number): name for number, name in fusion.names.items()}
        fusion.origin, fusion.up = np.array(header["origin"], np.int64), np.array(header["up"])
        fusion.inputs = set(header["inputs"])
        fusion.parts.last_number, fusion.parts.last_id = header["last_part"], header["last_id"]
        fusion.voxels = Voxels(max(0, len(fusion.class_names) - 1))
        parts = _parts(arrays)
        for piece in range(header["pieces"]):
            records = arrays[f"voxels{piece}"].astype(VOXEL, casting="no")
            records["part"] *= np.isin(records["part"], list(parts))
            rows = fusion.voxels.claim(cells_of(records["place"]))
            fusion.voxels.write(rows, records, arrays[f"classes{piece}"])
            numbers, sizes = np.unique(records["part"][records["part"] > 0], return_counts=True)
            for number, size in zip(numbers.tolist(), sizes.tolist(), strict=True):
                parts[number].size += size
        fusion.parts.by_number = {number: part for number, part in parts.items() if part.size}
        return fusion, Stamp(**header["stamp"])


def _parts(arrays: Mapping[str, Array]) -> dict[int, Part]:
    described, content = json.loads(arrays["parts"].tobytes()), arrays["views"].tobytes()
    lengths = (length for part in described for view in part["views"] for length in view[1:])
    blobs = (content[start:end] for start, end in pairwise(accumulate(lengths, initial=0)))
    return {
        part["number"]: Part(
            peak=part["peak"],
            sightings=part["sightings"],
            links={other: link for other, *link in part["links"]},
            names=Counter(part["names"]),
            views=[View(view[0], next(blobs), next(blobs)) for view in part["views"]],
            id=part["id"],
        )
        for part in described
    }


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Array]]:
    """The zip's checksums find any damage, so what passes them is as we wrote it."""
    if not path.is_file():
        raise InputError(
            f"{path.parent}: has no {FILE}; give a folder that `depthsight map` or Map.save wrote."
        )
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            version = json.loads(arrays["header"].tobytes())["format"]
            if version > FORMAT:
                raise InputError(
                    f"{path}: has format {version}, and this release reads up to {FORMAT}; "
                    "upgrade depthsight."
                )
            yield arrays
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{path}: is damaged, or no map of depthsight's ({error}); copy it again, or map anew."
        ) from error
