"""The pixels of ROS `Image` and `CompressedImage` messages, with red first."""

import struct
from typing import Any

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.io.limits import check_size, decoding, unreadable
from depthsight.io.pictures.images import decode_image

# An encoding's type and channels. OpenCV's names say nothing of the order; ROS takes them as BGR.
_LAYOUTS = {
    **dict.fromkeys(("mono8", "8uc1", "y8"), ("u1", 1)),
    **dict.fromkeys(("rgb8", "bgr8", "8uc3"), ("u1", 3)),
    **dict.fromkeys(("rgba8", "bgra8", "8uc4"), ("u1", 4)),
    **dict.fromkeys(("rgb16", "bgr16", "16uc3"), ("u2", 3)),
    **dict.fromkeys(("rgba16", "bgra16"), ("u2", 4)),
    **dict.fromkeys(("mono16", "16uc1", "z16"), ("u2", 1)),
    **{"16sc1": ("i2", 1), "32sc1": ("i4", 1), "32fc1": ("f4", 1), "64fc1": ("f8", 1)},
}
# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_CONVERSIONS = {
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: a format number and two constants
_RVL_HEADER = struct.Struct("<II")  # width and height
_LONGEST_RVL_NUMBER = 11  # nibbles, for 32 bits


def encoding_of(message: Any) -> str:
    """The encoding of the picture before any compression, in lower case."""
    text: str = message.format if hasattr(message, "format") else message.encoding
    return text.partition(";")[0].strip().lower()


def decode_message(message: Any, name: str) -> Array:
    """(H, W) or (H, W, channels)."""
    if not hasattr(message, "format"):
        return _decode_raw(message, name)
    data, details = message.data.tobytes(), message.format.lower()
    if "compresseddepth" in details:
        return _decode_depth(data, details, name)
    pixels, encoding = decode_image(data, name), encoding_of(message)
    if encoding in _CONVERSIONS and pixels.ndim == 2:
        return _convert(pixels, encoding, name)
    # The publisher hands OpenCV's encoder the order that it names last, and that expects BGR.
    return pixels[..., 2::-1] if "compressed rgb" in details and pixels.ndim == 3 else pixels


def _decode_raw(message: Any, name: str) -> Array:
    encoding, width, height = encoding_of(message), message.width, message.height
    if encoding not in _LAYOUTS and encoding not in _CONVERSIONS:
        raise InputError(
            f"{name}: the encoding {message.encoding!r} is not supported; record rgb8 or bgr8 "
            "colour and 16UC1 or 32FC1 depth."
        )
    check_size(name, width, height)
    kind, channels = _LAYOUTS.get(encoding) or ("u1", _CONVERSIONS[encoding][0])
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    row = width * channels * dtype.itemsize
    step = len(message.data) // height if message.step < row else message.step
    if step < row or len(message.data) < step * height:
        raise unreadable(
            name, "an image", f"{len(message.data)} bytes for {width}x{height} {encoding}"
        )
    rows = np.array(message.data[: step * height].reshape(height, step)[:, :row])
    pixels = rows.view(dtype).astype(kind, copy=False).reshape(height, width, channels)
    if encoding in _CONVERSIONS:
        return _convert(pixels, encoding, name)
    if channels == 1:
        return pixels[..., 0]
    return pixels if encoding.startswith("rgb") else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _convert(pixels: Array, encoding: str, name: str) -> Array:
    with decoding(name, encoding, cv2.error):
        return cv2.cvtColor(pixels, _CONVERSIONS[encoding][1])


def _decode_depth(data: bytes, details: str, name: str) -> Array:
    if data.startswith(b"\x89PNG"):  # some publishers leave the header out
        return decode_image(data, name)
    if len(data) < _DEPTH_HEADER.size + _RVL_HEADER.size:
        raise unreadable(name, "an image", f"only {len(data)} bytes")
    _, gain, offset = _DEPTH_HEADER.unpack_from(data)
    body = data[_DEPTH_HEADER.size :]
    values = _decode_rvl(body, name) if "rvl" in details else decode_image(body, name)
    if not details.startswith("32f"):
        return values
    inverse = values - np.float32(offset)
    return np.divide(gain, inverse, out=np.zeros_like(inverse), where=(values > 0) & (inverse > 0))


def _decode_rvl(data: bytes, name: str) -> Array:
    """Wilson's RVL: a count of holes, a count of values, those values as differences, and again."""
    width, height = _RVL_HEADER.unpack_from(data)
    check_size(name, width, height)
    numbers = _rvl_numbers(np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8), name)
    is_value = np.zeros(len(numbers), bool)
    measured = np.zeros(width * height, bool)
    pixel = at = 0
    while pixel < len(measured) and at + 2 <= len(numbers):
        holes, count = numbers[at : at + 2].tolist()
        pixel, at = pixel + holes + count, at + 2 + count
        measured[pixel - count : pixel] = is_value[at - count : at] = True
    if pixel != len(measured) or at > len(numbers):
        raise unreadable(name, "an image", f"its RVL code does not give {width}x{height} pixels")
    zigzag = numbers[is_value]
    values = np.zeros(width * height, np.uint16)
    values[measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return values.reshape(height, width)


def _rvl_numbers(words: Array, name: str) -> Array:
    """Each nibble gives three bits, the low ones first; its top bit says that more follow."""
    nibbles = ((words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if len(ends) == 0 or lengths.max() > _LONGEST_RVL_NUMBER:
        raise unreadable(name, "an image", "not RVL")
    starts = ends - lengths
    place = np.arange(ends[-1]) - np.repeat(starts, lengths)
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << 3 * place, starts)
