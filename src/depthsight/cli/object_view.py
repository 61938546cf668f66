"""Reads the one view that `objects enrol` or `objects recognise` is given."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from depthsight.cli.options import numbers
from depthsight.errors import InputError
from depthsight.frame import Array, Frame, Size
from depthsight.io.calibration import load_calibration
from depthsight.io.calibration.rig import choose_rig, size_of
from depthsight.io.pictures.images import read_image
from depthsight.io.read import read_colour, read_frame, undistort_mask
from depthsight.model.loading import load
from depthsight.naming.picking import is_crop
from depthsight.scene import Scene

_BOX = "four numbers of pixels: x0,y0,x1,y1"


@dataclass(frozen=True, eq=False)
class ObjectView:
    """The arguments of `Gallery.enrol` and `Gallery.recognise`, and whether they give a size."""

    source: Frame | Scene
    mask: Array | None
    box: tuple[float, ...] | None
    has_size: bool


@dataclass(frozen=True)
class ViewRequest:
    """A command's files and options."""

    rgb: Path
    depth: Path | None
    camera: str | None
    depth_unit: str | None
    mask: Path | None
    box: str | None
    crop: bool
    depth_kind: str | None = None

    def read(self, model: str, backbone: Path | None, threads: int | None) -> ObjectView:
        """A whole frame goes through the model, which finds its objects and checks its unit."""
        if (self.mask is not None) + (self.box is not None) + self.crop > 1:
            raise InputError("--mask, --box and --crop each say where the object is; give one.")
        box = None if self.box is None else numbers(self.box, "--box", 4, _BOX)
        frame, camera = self._read_frame()
        mask = None if self.mask is None else self._read_mask(self.mask, frame, camera)
        has_size = frame.depth is not None and frame.camera is not None
        if self.crop:
            return ObjectView(frame, None, (0, 0, *frame.size), has_size)
        if is_crop(frame.size) or (mask is not None and not (has_size and frame.unit_assumed)):
            return ObjectView(frame, mask, box, has_size)
        scene = load(model, backbone=backbone, threads=threads).segment(frame)
        return ObjectView(scene, mask, box, has_size)

    def _read_frame(self) -> tuple[Frame, str | None]:
        """The frame, and the calibration by which its pixels were undistorted."""
        if self.camera is not None and self.rgb.suffix.lower() != ".pcd":
            size = size_of(read_colour(self.rgb))
            if self.crop or is_crop(size):
                return self._read_crop(size), None
        frame = read_frame(
            self.rgb,
            self.depth,
            self.camera,
            depth_unit=self.depth_unit,
            depth_kind=self.depth_kind,
        )
        return frame, self.camera

    def _read_crop(self, size: Size) -> Frame:
        """A crop has its camera's focal lengths, and size hardly depends on where it was cut."""
        if self.depth_kind not in (None, "z"):
            raise InputError(
                f"{self.rgb}: a crop does not say where its rays point; give the whole frame with "
                "--box, or a crop of z depth without --depth-kind."
            )
        rig = choose_rig(load_calibration(self.camera), size, None, self.rgb)
        frame = read_frame(self.rgb, self.depth, depth_unit=self.depth_unit or rig.depth_scale)
        if rig.colour is None:
            return frame
        camera = replace(rig.colour.camera, cx=(size[0] - 1) / 2, cy=(size[1] - 1) / 2)
        return replace(frame, camera=camera)

    def _read_mask(self, path: Path, frame: Frame, camera: str | None) -> Array:
        image = np.atleast_3d(read_image(path))
        if image.shape[:2] != frame.rgb.shape[:2]:
            raise InputError(
                f"{path}: is {image.shape[1]}x{image.shape[0]}; give a mask of the colour "
                f"picture's size, {frame.size[0]}x{frame.size[1]}."
            )
        is_cut_out = image.shape[2] == 4 and np.ptp(image[..., 3]) > 0
        values = image[..., 3] if is_cut_out else image[..., :3].max(2)
        if not values.any():
            raise InputError(f"{path}: is all black; paint the object white.")
        # Half the brightest value serves masks of 1 or of 255, and soft or JPEG edges.
        mask = (values > values.max() / 2).view(np.uint8)
        return undistort_mask(mask, self.rgb, camera)
