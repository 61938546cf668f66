"""A colour camera and a depth camera, and how their pictures become one `Frame`."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera, Size
from depthsight.geometry.points import resize_nearest
from depthsight.geometry.registration import Lens, register, undistort_colour, undistort_depth
from depthsight.io.calibration.intrinsics import Intrinsics, same_shape
from depthsight.io.calibration.loading import Calibration, Entry
from depthsight.io.calibration.sections import COLOUR, DEPTH
from depthsight.io.limits import show

_SAME_VIEW = 0.03  # of the picture; ScanNet's two calibrations of one view differ by 0.01
HOW_TO_ALIGN = (
    "Save depth that is aligned to the colour (rs.align, transformed_depth, "
    "aligned_depth_to_color), or give both cameras and the transform between them."
)


def size_of(image: Array) -> Size:
    """Width and height."""
    return image.shape[1], image.shape[0]


@dataclass(frozen=True, eq=False)
class Rig:
    """What is known of the two cameras.

    Attributes:
        depth: the depth picture's own camera; None if it is the colour's.
        colour_from_depth: 4x4, in metres, if the depth still has to be registered.
        depth_scale: units a metre.
        ray_depth: the depth is the length of each pixel's ray, not z.
    """

    colour: Intrinsics | None = None
    depth: Intrinsics | None = None
    colour_from_depth: Array | None = None
    depth_scale: float | None = None
    ray_depth: bool = False

    def check(
        self, colour: Size, depth: Size | None, name: object
    ) -> tuple[Lens | None, Lens | None]:
        """The lenses of pictures of these sizes. Raises if they cannot become one frame."""
        if depth is not None and self.depth is None and not same_shape(colour, depth):
            raise different_views(colour, depth, name, "their shapes differ")
        lens = self.colour.fitted(colour, depth) if self.colour else None
        if lens is None or depth is None:
            return lens, None
        own = self.depth.fitted(depth) if self.depth else lens.resized(depth)
        if self.colour_from_depth is None and not lens.same_view(own, _SAME_VIEW):
            raise different_views(colour, depth, name, "their calibrations differ")
        return lens, own

    def combine(
        self, rgb: Array, depth: Array | None, name: object
    ) -> tuple[Array, Array | None, Camera | None]:
        """Colour, depth and camera of one pinhole image, at the colour picture's size."""
        size = size_of(rgb)
        lens, own = self.check(size, None if depth is None else size_of(depth), name)
        if depth is not None and self.ray_depth:
            if own is None:
                raise InputError(
                    f"{name}: depth along the ray needs the intrinsics; give them with --camera "
                    "(camera= in Python)."
                )
            depth = depth * _ray_cosines(own)
        if depth is not None and lens and own and self.colour_from_depth is not None:
            depth = register(depth, own, self.colour_from_depth, lens)
        elif depth is not None:
            depth = resize_nearest(undistort_depth(depth, own) if own else depth, size)
        return (undistort_colour(rgb, lens), depth, lens.camera) if lens else (rgb, depth, None)


@lru_cache(maxsize=2)
def _ray_cosines(lens: Lens) -> Array:
    """(H, W): the z of each pixel's unit ray."""
    pixels = np.indices(lens.size, np.float32).T.reshape(-1, 1, 2)
    undistort = cv2.fisheye.undistortPoints if lens.fisheye else cv2.undistortPoints
    slopes = undistort(pixels, lens.camera.matrix, lens.coefficients).reshape(*lens.size[::-1], 2)
    return 1 / np.sqrt(1 + np.square(slopes).sum(2))


def different_views(colour: Size, depth: Size, name: object, reason: str) -> InputError:
    """The refusal of a pair that would have to be registered."""
    return InputError(
        f"{name}: the depth ({show(depth)}) and the colour ({show(colour)}) cannot show the same "
        f"view, since {reason}. {HOW_TO_ALIGN}"
    )


def choose_rig(
    calibration: Calibration | None, colour: Size, depth: Size | None, picture: Path | None = None
) -> Rig:
    """The cameras of a calibration that took pictures of these sizes."""
    if calibration is None:
        return Rig()
    listed = calibration.entry_of(picture) if picture else None
    main = listed or _only(calibration, (COLOUR, "", DEPTH), colour)
    own = None if listed or main.stream == DEPTH else _only_depth(calibration, depth)
    scale = main.depth_scale or (own.depth_scale if own else None)
    if own is None or main.aligned:
        return Rig(main.intrinsics, depth_scale=scale)
    transform = own.colour_from_depth if main.colour_from_depth is None else main.colour_from_depth
    if depth == colour and main.aligned is None:
        if transform is not None and own.intrinsics.size in (None, depth):
            raise InputError(
                f"{calibration.source}: it has depth_to_color, and both pictures are "
                f"{show(colour)}, so the depth may be aligned already. Add `aligned: true` or "
                "`aligned: false` to it."
            )
        return Rig(main.intrinsics, depth_scale=scale)
    if depth and own.intrinsics.size and not same_shape(own.intrinsics.size, depth):
        return Rig(main.intrinsics, depth_scale=scale)  # not that camera's own picture
    return Rig(main.intrinsics, own.intrinsics, transform, scale)


def _only_depth(calibration: Calibration, size: Size | None) -> Entry | None:
    if size is None or not any(entry.stream == DEPTH for entry in calibration.entries):
        return None
    return _only(calibration, (DEPTH,), size)


def _only(calibration: Calibration, streams: tuple[str, ...], size: Size) -> Entry:
    """The one camera of the first stream that has any; the size breaks a tie."""
    groups = ([x for x in calibration.entries if x.stream == stream] for stream in streams)
    entries = next(filter(None, groups), list(calibration.entries))
    entries = [entry for entry in entries if entry.intrinsics.size == size] or entries
    if len({(entry.intrinsics, entry.depth_scale) for entry in entries}) > 1:
        names = ", ".join(".".join(filter(None, entry.names)) for entry in entries[:6])
        raise InputError(
            f"{calibration.source}: it holds several cameras ({names}); give a file with the "
            "colour camera alone, or its fx,fy,cx,cy."
        )
    return entries[0]
