"""Which cell of a top-down grid each pixel falls in, and which pixel each cell falls on."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array, Camera
from depthsight.geometry.points import rays

_AROUND = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)


@dataclass(frozen=True, eq=False)
class PixelCells:
    """Each pixel's cell in a square grid around the camera.

    Attributes:
        index: (H, W), flat, into that grid with a rim of one cell for what lies outside.
        side: cells, without the rim.
    """

    index: Array
    side: int

    @classmethod
    def from_depth(
        cls, depth: Array, camera: Camera, grid_from_camera: Array, resolution: float, side: int
    ) -> "PixelCells":
        x, y = rays(camera, (depth.shape[1], depth.shape[0]))
        places = np.empty_like(depth)
        index = np.zeros_like(depth)
        for a, b, c in (grid_from_camera[1::-1, :3] / resolution).tolist():  # rows, then columns
            np.add(a * x + c, b * y, out=places)
            places *= depth
            places += side // 2 + 1
            index *= side + 2  # exact in float32, up to the largest grid
            index += np.floor(places.clip(0, side + 1, out=places), out=places)
        return cls(index.astype(np.intp), side)

    def total(self, pixels: Array, weights: Array | None = None) -> Array:
        """(side, side): how many of these flat indices each cell holds, or their total weight."""
        sums = np.bincount(self.index.take(pixels), weights, minlength=(self.side + 2) ** 2)
        return sums.reshape(self.side + 2, -1)[1:-1, 1:-1]

    def at_pixels(self, cells: Array, pixels: Array | None = None) -> Array:
        """The value of each pixel's cell, 0 outside the grid; of all, or of these flat indices."""
        return np.pad(cells, 1).take(self.index if pixels is None else self.index.take(pixels))


@dataclass(frozen=True, eq=False)
class CellPixels:
    """The cells whose floor would be in the picture.

    Attributes:
        cells: (N,) flat indices into the grid.
        rows, columns, depths: (N,) where the picture would show the middle of each.
        shape: of the picture.
    """

    cells: Array
    rows: Array
    columns: Array
    depths: Array
    shape: tuple[int, ...]

    @classmethod
    def project(
        cls,
        centres: tuple[Array, Array],
        ground: Array,
        grid_from_camera: Array,
        camera: Camera,
        shape: tuple[int, ...],
    ) -> "CellPixels":
        """`centres` are x and y of the cells, and `ground` their heights."""
        ahead, left = (metres.astype(np.float32) for metres in centres)
        below, axes = ground - float(grid_from_camera[2, 3]), grid_from_camera[:3, :3].T.tolist()
        x, y, z = (a * ahead + b * left + c * below for a, b, c in axes)
        z = np.maximum(z, 1e-6)
        u, v = np.rint(camera.fx * x / z + camera.cx), np.rint(camera.fy * y / z + camera.cy)
        cells = np.flatnonzero((u >= 0) & (u < shape[1]) & (v >= 0) & (v < shape[0]))
        rows, columns = v.take(cells).astype(np.intp), u.take(cells).astype(np.intp)
        return cls(cells, rows, columns, z.take(cells), shape)

    @property
    def pixels(self) -> Array:
        """(N,) flat indices into the picture."""
        return np.asarray(self.rows * self.shape[1] + self.columns)

    def around(self) -> Array:
        """(9, N) flat indices of each cell's pixel and its neighbours."""
        rows = (self.rows + _AROUND[0]).clip(0, self.shape[0] - 1)
        columns = (self.columns + _AROUND[1]).clip(0, self.shape[1] - 1)
        return np.asarray(rows * self.shape[1] + columns)

    def where(self, flags: Array) -> "CellPixels":
        """Only the flagged cells."""
        parts = self.cells, self.rows, self.columns, self.depths
        cells, rows, columns, depths = (part[flags] for part in parts)
        return CellPixels(cells, rows, columns, depths, self.shape)
