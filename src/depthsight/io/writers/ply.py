"""Labelled point clouds, and binary PLY files of them."""

import json
import math
from collections.abc import Sequence

import numpy as np

from depthsight.frame import Array, Frame
from depthsight.geometry.motions import moved
from depthsight.geometry.points import rays

_VERTEX = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3), ("label", "u1"), ("instance", "<u2")])
_TYPES = {"<f4": "float", "<f8": "double", "|u1": "uchar", "<u2": "ushort", "<u4": "uint"}
_PARTS = {"xyz": ("x", "y", "z"), "rgb": ("red", "green", "blue")}
_BAND_PIXELS = 32_000  # so that their records stay in the cache
_FLOAT_REACH = 1000  # metres from the origin, up to which float32 keeps a tenth of a millimetre


def labelled_points(
    frame: Frame, labels: Array, most: int | None = None, instances: Array | None = None
) -> Array:
    """A record of `xyz`, `rgb`, `label` and `instance` for each pixel that has depth, row by row.

    A frame of more than `most` pixels is thinned evenly. One without depth or camera gives none.
    """
    ids = np.broadcast_to(np.uint16(0), labels.shape) if instances is None else instances
    return point_records(frame, _VERTEX, most, rgb=frame.rgb, label=labels, instance=ids)


def point_records(frame: Frame, record: np.dtype, most: int | None, **maps: Array) -> Array:
    """As `labelled_points`, for any `record`: its `xyz`, and a field for each of the `maps`."""
    if frame.depth is None or frame.camera is None:
        return np.empty(0, record)
    step = 1 if most is None else math.ceil(math.sqrt(frame.depth.size / most))
    every = np.s_[::step, ::step]
    x, y = (ray[every] for ray in rays(frame.camera, frame.size))
    points, filled = np.empty(np.count_nonzero(frame.depth[every] > 0), record), 0
    rows = max(1, _BAND_PIXELS // x.size)
    for band in (np.s_[top : top + rows] for top in range(0, len(y), rows)):
        depth = frame.depth[every][band]
        records = np.empty(depth.shape, record)
        for axis, ray in enumerate((x, y[band], np.ones((), np.float32))):
            np.multiply(ray, depth, out=records["xyz"][..., axis])
        for name, values in maps.items():
            field, part = np.atleast_3d(records[name], values[every][band])
            for channel in range(part.shape[2]):  # quicker than three bytes at a time
                field[..., channel] = part[..., channel]
        kept = np.flatnonzero(depth > 0)
        records.take(kept, out=points[filled : filled + len(kept)], mode="clip")
        filled += len(kept)
    return points


def in_world(points: Array, world_from_camera: Array) -> Array:
    """`labelled_points` in the world's frame. Far from its origin, `xyz` is float64."""
    xyz = "<f4" if np.abs(world_from_camera).max() < _FLOAT_REACH else "<f8"
    placed = points.astype([("xyz", xyz, 3), *_VERTEX.descr[1:]]) if xyz == "<f8" else points.copy()
    placed["xyz"] = moved(np.ascontiguousarray(placed["xyz"]), world_from_camera.astype(xyz))
    return placed


def encode_ply(
    points: Array, class_names: Sequence[str], axes: str = "x right, y down, z forward"
) -> bytes:
    """The PLY file of records like `labelled_points`, with `axes` and the classes as comments."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment metres; {_quoted(axes)[1:-1]}",
        *(f"comment label {i} {_quoted(name)}" for i, name in enumerate(class_names)),
        f"element vertex {len(points)}",
        *(
            f"property {_TYPES[points.dtype[field].base.str]} {name}"
            for field in points.dtype.names or ()
            for name in _PARTS.get(field, [field])
        ),
        "end_header\n",
    ]
    return b"".join(["\n".join(header).encode("ascii"), points.view(np.uint8).data])


def _quoted(name: str) -> str:
    """A JSON string in which no reader can find the end of the header."""
    return json.dumps(name).replace("end_header", "end\\u005fheader")
