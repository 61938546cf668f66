"""Pixels exactly as a file stores them: (H, W) or (H, W, channels), with red first.

The format is told from the first bytes, and the size is checked before anything is decoded.
"""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np

from depthsight.errors import InputError, needs_extra
from depthsight.frame import Array
from depthsight.io.limits import MAX_CHANNELS, check_file, check_size, parsing

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Where two files hold the same picture, the earlier suffix is the more exact one.
SUFFIXES = (
    *(".npy", ".npz", ".exr", ".pfm", ".tiff", ".tif", ".pgm", ".ppm", ".pnm"),
    *(".png", ".bmp", ".webp", ".jpg", ".jpeg"),
)
_GAP = rb"(?:\s|#[^\r\n]*+)++"
_NETPBM = re.compile(rb"P([2356fF])%b(\d+)%b(\d+)%b([-+.\deE]+)\s" % (_GAP, _GAP, _GAP))
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = {3: 2, 6: 3, 8: 1}


def read_image(path: Path, keys: Sequence[str] = ()) -> Array:
    """A file's pixels. `keys` name the array to take from an NPZ that holds several."""
    check_file(path)
    with parsing(path, "a picture"), path.open("rb") as file:
        start = file.read(8)
        file.seek(0)
        if start.startswith(b"v/1\x01"):
            return _read_exr(file, path)
        if start.startswith(b"PK"):
            return _read_npz(file, path, keys)
        if start.startswith(b"\x93NUMPY"):
            return _read_npy(file, path)
        return _decode(file, path)


def decode_image(data: bytes, name: str) -> Array:
    """The pixels of a compressed picture in memory."""
    with parsing(name, "a picture"):
        return _decode(BytesIO(data), name)


def quarter_turns(path: Path) -> int:
    """How often a JPEG's EXIF tag asks a viewer to turn it anticlockwise."""
    with parsing(path, "a picture"), path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return 0
        file.seek(0)
        return _QUARTER_TURNS.get(_open(file, path).getexif().get(_EXIF_ORIENTATION, 1), 0)


def _decode(file: IO[bytes], name: object) -> Array:
    start = file.read(1024)
    file.seek(0)
    if header := _NETPBM.match(start):
        return _read_netpbm(file, name, header)
    if start.startswith(_TIFF):
        return _read_tiff(file, name)
    image = _open(file, name)
    check_size(name, *image.size)
    if image.format == "PNG" and start[24] == 16 and start[25] != 0:
        image.verify()  # Pillow would cut 16-bit colour to 8, and OpenCV prints its errors
        return _read_with_opencv(file)
    if image.mode not in ("L", "RGB", "RGBA", "I;16", "I"):
        return np.array(image.convert("RGB"))
    return np.array(image)


def _open(file: IO[bytes], name: object) -> "ImageFile":
    """Open by the plugin itself, so that our limit speaks before Pillow's own."""
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

    start = file.read(12)
    file.seek(0)
    if start.startswith(b"\x89PNG"):
        return PngImagePlugin.PngImageFile(file)
    if start.startswith(b"\xff\xd8"):
        return JpegImagePlugin.JpegImageFile(file)
    if start.startswith(b"BM"):
        return BmpImagePlugin.BmpImageFile(file)
    if start[8:] == b"WEBP":
        from PIL import WebPImagePlugin

        return WebPImagePlugin.WebPImageFile(file)
    raise InputError(
        f"{name}: not a picture in a known format; give PNG, JPEG, WebP, BMP, TIFF, PGM, PPM, "
        "PFM, EXR, NPY or NPZ. A calibration goes after --camera (camera= in Python)."
    )


def _read_with_opencv(file: IO[bytes]) -> Array:
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels do not decode")
    return pixels[..., 2::-1] if pixels.ndim == 3 else pixels


def _read_tiff(file: IO[bytes], name: object) -> Array:
    import tifffile

    with tifffile.TiffFile(file, name="picture.tif") as tiff:
        page = tiff.pages.first
        _check_shape(name, page.shape)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise ValueError("it ends before its pixels do")
        plain = page.compression in (1, 8, 32946) and page.predictor != 3 and page.photometric < 3
        # Without imagecodecs, tifffile has neither LZW nor the floating-point predictor.
        return _as_picture(page.asarray()) if plain else _read_with_opencv(file)


def _read_netpbm(file: IO[bytes], name: object, header: re.Match[bytes]) -> Array:
    """Image libraries stretch these values to the stated maximum, which would scale depth."""
    kind, width, height, top = header[1].decode(), int(header[2]), int(header[3]), float(header[4])
    check_size(name, width, height)
    shape = (height, width, 3) if kind in "36F" else (height, width)
    count = int(np.prod(shape))
    file.seek(header.end())
    if kind in "fF":
        floats = np.frombuffer(file.read(4 * count), "<f4" if top < 0 else ">f4")
        return floats.reshape(shape)[::-1].astype(np.float32)
    dtype = np.dtype(np.uint8 if top < 256 else np.uint16)
    if kind in "23":
        return np.fromstring(file.read(8 * count), dtype, sep=" ")[:count].reshape(shape)
    stored = np.frombuffer(file.read(dtype.itemsize * count), dtype.newbyteorder(">"))
    pixels = stored.reshape(shape).astype(dtype)
    return _smoother_byte_order(pixels) if dtype == np.uint16 else pixels


def _smoother_byte_order(pixels: Array) -> Array:
    """PGM is big-endian, but Kinect tools wrote it little-endian; swapped bytes jump about."""
    rows = pixels[:: max(1, len(pixels) // 32)]
    if len(np.unique(rows)) < 16:
        return pixels
    stated, swapped = (np.abs(np.diff(x.astype(np.int32), axis=1)) for x in (rows, rows.byteswap()))
    steps = stated > 0
    if steps.any() and np.median(stated[steps]) > 8 * np.median(swapped[steps]):
        return pixels.byteswap()
    return pixels


def _read_exr(file: IO[bytes], path: Path) -> Array:
    with needs_extra("sensors", f"{path}: reading EXR"):
        import OpenEXR

    for part in OpenEXR.File(str(path), header_only=True).parts:
        low, high = part.header["dataWindow"]
        check_size(path, int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1)
    _check_exr_length(file)
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    planes = {name.lower(): channel.pixels for name, channel in channels.items()}
    named = [name for name in planes if "depth" in name] or [name for name in planes if name == "z"]
    names = named or [name for name in ("r", "g", "b") if name in planes] or list(planes)
    return _as_picture(np.dstack([planes[name] for name in names if name != "a"]))


def _check_exr_length(file: IO[bytes]) -> None:
    """Look for the last rows of a scan-line file, since OpenEXR prints its errors."""
    start = file.read(2**20)
    if start[5] & 0x1A:  # tiled, deep or in several parts
        return
    at = 8
    while start[at]:  # an attribute is a name, a type, a length and a value
        at = start.index(0, start.index(0, at) + 1) + 1
        at += 4 + int.from_bytes(start[at : at + 4], "little")
    offsets = np.frombuffer(start, "<u8", (len(start) - at - 1) // 8, at + 1)
    ends = at + 1 + 8 * np.arange(1, len(offsets) + 1, dtype=np.uint64)
    count = np.argmax(np.minimum.accumulate(offsets) <= ends) + 1  # chunks follow their table
    file.seek(int(offsets[:count].max()) + 4)
    if file.tell() + 4 + int.from_bytes(file.read(4), "little") > file.seek(0, 2):
        raise ValueError("it ends before its pixels do")


def _read_npz(file: IO[bytes], path: Path, keys: Sequence[str]) -> Array:
    from zipfile import ZipFile

    with ZipFile(file) as archive:
        names = archive.namelist()
        exact = [name for name in names if name.lower().removesuffix(".npy") in keys]
        similar = [name for name in names if any(key in name.lower() for key in keys)]
        chosen = exact or similar or names
        if len(chosen) != 1:
            raise InputError(
                f"{path}: it holds the arrays {', '.join(names[:8]) or '(none)'}; "
                f"save the one that you mean as {keys[0] if keys else 'the only one'}."
            )
        with archive.open(chosen[0]) as member:
            return _read_npy(member, path)


def _read_npy(file: IO[bytes], path: Path) -> Array:
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.kind not in "uif":
        raise InputError(f"{path}: the array holds {dtype}; save plain integers or floats.")
    _check_shape(path, shape)
    file.seek(0)
    return _as_picture(npy.read_array(file).astype(dtype.newbyteorder("="), copy=False))


def _check_shape(name: object, shape: tuple[int, ...]) -> None:
    sides = [side for side in shape if side != 1] if len(shape) > 2 else list(shape)
    if len(sides) == 3 and min(sides[0], sides[2]) <= MAX_CHANNELS:
        sides.pop(2 if sides[2] <= MAX_CHANNELS else 0)
    if len(sides) != 2:
        raise InputError(
            f"{name}: the array has shape {shape}; give one picture, (height, width) for depth "
            "or (height, width, 3) for colour."
        )
    check_size(name, sides[1], sides[0])


def _as_picture(array: Array) -> Array:
    """Drop the axes of length one that networks add, and put channels last."""
    array = array.squeeze() if array.ndim > 2 else array
    channels_first = array.ndim == 3 and array.shape[2] > MAX_CHANNELS
    return np.moveaxis(array, 0, 2) if channels_first else array
