"""Pixels exactly as a file stores them: (H, W) or (H, W, channels), with red first.

The format is told from the first bytes, and the size is checked before anything is decoded.
"""

import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from zipfile import ZipFile

import cv2
import numpy as np

from depthsight.errors import InputError, needs_extra
from depthsight.frame import Array
from depthsight.io.limits import (
    ARRAY_ERRORS,
    MAX_CHANNELS,
    check_file,
    check_size,
    decoding,
    too_large,
    unreadable,
)

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Where two files hold the same picture, the earlier suffix is the more exact one.
SUFFIXES = (
    *(".npy", ".npz", ".exr", ".pfm", ".tiff", ".tif", ".pgm", ".ppm", ".pnm"),
    *(".png", ".bmp", ".webp", ".jpg", ".jpeg"),
)
_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_NETPBM = re.compile(
    rb"P([2356fF])%b(\d+)%b(\d+)%b(-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)\s" % (_GAP, _GAP, _GAP)
)
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_KIND = "a picture"
_PILLOW_ERRORS = (SyntaxError, ValueError, EOFError, struct.error)
# tifffile computes with the tags as they come, of whatever type and length.
_TIFF_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError, struct.error, zlib.error)
_RECORD3D = (
    "this is Record3D's own format; in Record3D, export the recording as EXR + JPG sequence, "
    "and give that folder."
)
_KNOWN_DUMPS = {
    ".r3d": _RECORD3D,
    ".depth": _RECORD3D,
    ".raw": "a raw dump states no size or unit, and the RealSense Viewer's is not aligned to its "
    "colour. Press Record in the Viewer and give the .bag or .db3, or save aligned depth as PNG.",
}
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = {3: 2, 6: 3, 8: 1}


def read_image(path: Path, keys: Sequence[str] = ()) -> Array:
    """A file's pixels. `keys` name the array to take from an NPZ that holds several."""
    check_file(path)
    refuse_known_dump(path)
    with decoding(path, _KIND), path.open("rb") as file:
        start = file.read(8)
        file.seek(0)
        if start.startswith(b"v/1\x01"):
            return _read_exr(path)
        if start.startswith(b"PK"):
            return _read_npz(file, path, keys)
        if start.startswith(b"\x93NUMPY"):
            return _read_npy(file, path)
        return _decode(file, path)


def refuse_known_dump(path: Path) -> None:
    """Refuse a file that a known program writes and that is not read, with the way out."""
    if advice := _KNOWN_DUMPS.get(path.suffix.lower()):
        raise InputError(f"{path}: {advice}")


def decode_image(data: bytes, name: str) -> Array:
    """The pixels of a compressed picture in memory."""
    return _decode(BytesIO(data), name)


def quarter_turns(path: Path) -> int:
    """How often a JPEG's EXIF tag asks a viewer to turn it anticlockwise."""
    with decoding(path, _KIND), path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return 0
        file.seek(0)
        image = _open(file, path)
        with decoding(path, _KIND, *_PILLOW_ERRORS):
            orientation = image.getexif().get(_EXIF_ORIENTATION, 1)
    return _QUARTER_TURNS.get(orientation, 0)


def _decode(file: IO[bytes], name: object) -> Array:
    start = file.read(1024)
    file.seek(0)
    if header := _NETPBM.match(start):
        return _read_netpbm(file, name, header)
    if start.startswith(_TIFF):
        return _read_tiff(file, name)
    image = _open(file, name)
    check_size(name, *image.size)
    deep_colour = image.format == "PNG" and start[24] == 16 and start[25] != 0
    with decoding(name, _KIND, *_PILLOW_ERRORS, IndexError):
        if not deep_colour:
            plain = image.mode in ("L", "RGB", "RGBA", "I;16", "I")
            return np.array(image if plain else image.convert("RGB"))
        image.verify()  # Pillow would cut 16-bit colour to 8, and OpenCV prints its errors
    return _read_with_opencv(file, name)


def _open(file: IO[bytes], name: object) -> "ImageFile":
    """Open by the plugin itself, so that our limit speaks before Pillow's own."""
    from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

    start = file.read(12)
    file.seek(0)
    with decoding(name, _KIND, *_PILLOW_ERRORS):
        if start.startswith(b"\x89PNG"):
            return PngImagePlugin.PngImageFile(file)
        if start.startswith(b"\xff\xd8"):
            try:
                return JpegImagePlugin.JpegImageFile(file)
            except Image.DecompressionBombError as error:  # this plugin checks the size itself
                raise too_large(name, "the picture") from error
        if start.startswith(b"BM"):
            return BmpImagePlugin.BmpImageFile(file)
        if start[8:] == b"WEBP":
            from PIL import WebPImagePlugin

            return WebPImagePlugin.WebPImageFile(file)
    raise InputError(
        f"{name}: not a picture in a known format; give PNG, JPEG, WebP, BMP, TIFF, PGM, PPM, "
        "PFM, EXR, NPY or NPZ. A calibration goes after --camera (camera= in Python)."
    )


def _read_with_opencv(file: IO[bytes], name: object) -> Array:
    file.seek(0)
    with decoding(name, _KIND, cv2.error):
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise unreadable(name, _KIND, "its pixels do not decode")
    return pixels[..., 2::-1] if pixels.ndim == 3 else pixels


def _read_tiff(file: IO[bytes], name: object) -> Array:
    import tifffile

    with decoding(name, _KIND, tifffile.TiffFileError, *_TIFF_ERRORS):
        tiff = tifffile.TiffFile(file, name="picture.tif")
        page = tiff.pages.first
        shape = tuple(map(int, page.shape))
        is_cut = max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size
    _check_array(name, shape, page.dtype)
    if is_cut:
        raise unreadable(name, _KIND, "it ends before its pixels do")
    # Without imagecodecs, tifffile has neither LZW nor the floating-point predictor.
    if (
        page.compression not in (1, 8, 32946)
        or page.predictor == 3
        or page.photometric not in (0, 1, 2)
    ):
        return _read_with_opencv(file, name)
    with decoding(name, _KIND, tifffile.TiffFileError, *_TIFF_ERRORS, NotImplementedError):
        pixels = page.asarray()
    return _as_picture(pixels)


def _read_netpbm(file: IO[bytes], name: object, header: re.Match[bytes]) -> Array:
    """Image libraries stretch these values to the stated maximum, which would scale depth."""
    kind, width, height, top = header[1].decode(), int(header[2]), int(header[3]), float(header[4])
    check_size(name, width, height)
    shape = (height, width, 3) if kind in "36F" else (height, width)
    count = int(np.prod(shape))
    file.seek(header.end())
    stored = np.dtype(
        ("<f4" if top < 0 else ">f4") if kind in "fF" else ">u2" if top > 255 else "u1"
    )
    dtype = stored.newbyteorder("=")
    with decoding(name, _KIND, ValueError):
        if kind in "23":
            return np.fromstring(file.read(8 * count), dtype, sep=" ")[:count].reshape(shape)
        values = np.frombuffer(file.read(dtype.itemsize * count), stored).reshape(shape)
    pixels = (values[::-1] if kind in "fF" else values).astype(dtype)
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


def _read_exr(path: Path) -> Array:
    with needs_extra("sensors", f"{path}: reading EXR"):
        import Imath
        import OpenEXR

    with decoding(path, _KIND, RuntimeError, ValueError):
        header = OpenEXR.File(str(path), header_only=True).parts[0].header
        channels = [channel.name for channel in header["channels"]]
    low, high = header["dataWindow"]
    width, height = int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1
    check_size(path, width, height)
    names = (
        [name for name in channels if "depth" in name.lower()]
        or [name for name in channels if name.lower() == "z"]
        or [name for name in "RGBrgb" if name in channels]
        or [name for name in channels if name.lower() != "a"]
    )[:MAX_CHANNELS]
    # OpenEXR.File would print a cut-off file's error among our results, and not raise it.
    with (
        decoding(path, _KIND, ValueError, TypeError),
        closing(OpenEXR.InputFile(str(path))) as file,
    ):
        planes = file.channels(names, Imath.PixelType(Imath.PixelType.FLOAT))
        pixels = np.dstack([np.frombuffer(x, np.float32).reshape(height, width) for x in planes])
    return _as_picture(pixels)


def _read_npz(file: IO[bytes], path: Path, keys: Sequence[str]) -> Array:
    with decoding(path, _KIND, *ARRAY_ERRORS):
        archive = ZipFile(file)
    names = archive.namelist()
    exact = [name for name in names if name.lower().removesuffix(".npy") in keys]
    similar = [name for name in names if any(key in name.lower() for key in keys)]
    chosen = exact or similar or names
    if len(chosen) != 1:
        raise InputError(
            f"{path}: it holds the arrays {', '.join(names[:8]) or '(none)'}; "
            f"save the one that you mean as {keys[0] if keys else 'the only one'}."
        )
    with decoding(path, _KIND, *ARRAY_ERRORS):
        member = archive.open(chosen[0])
    return _read_npy(member, path)


def _read_npy(file: IO[bytes], path: Path) -> Array:
    npy = np.lib.format
    with decoding(path, _KIND, *ARRAY_ERRORS):
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    _check_array(path, shape, dtype)
    with decoding(path, _KIND, *ARRAY_ERRORS):
        file.seek(0)
        array = npy.read_array(file)
    return _as_picture(array.astype(dtype.newbyteorder("="), copy=False))


def _check_array(name: object, shape: tuple[int, ...], dtype: np.dtype[Any] | None) -> None:
    if dtype is None or dtype.kind not in "uif":
        raise InputError(f"{name}: the array holds {dtype}; save plain integers or floats.")
    sides = [side for side in shape if side != 1] if len(shape) > 2 else list(shape)
    if len(sides) == 3 and 0 < min(sides[0], sides[2]) <= MAX_CHANNELS:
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
