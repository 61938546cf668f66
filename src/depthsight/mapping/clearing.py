"""What a frame says against the voxels that it does not see.

A ray that ends behind a voxel shows that its place is empty. That clears what has moved, and a wall
that a wrong pose drew in front of the real one. A wall that was drawn behind the real one is never
seen through. It gives itself away otherwise: a newer surface, parallel and close by, blocks the
very line along which it was seen.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.mapping.observation import Sight, dot, turned
from depthsight.mapping.sparse import BLOCK
from depthsight.mapping.voxels import UNIT, Voxels, vectors

_DEPTH_ERROR = 0.002  # metres at 1 m; it grows with the square of the depth
_NEARER = 0.7  # of the depth; against what was seen from so near, twice that error is allowed for
_GRAZING = 0.15  # the least cosine between a ray and a normal that is reckoned with
_FLAT = 0.5  # the length of a mean normal, below which it says nothing
_MISS = 1.4  # of belief, so that three frames clear anything
_LONGEST_JUMP = 0.6  # metres between a surface and its double
_PARALLEL = 0.85
_MOSTLY_GONE = 0.65  # of the voxels of a part that a frame can test
_LEAST_TESTED = 0.25  # of those in the frame's field of view
_NEAREST = 0.1  # metres
_FAR = 1e4  # metres, for holes among a pixel's neighbours


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A frame's `sight` in the map's coordinates.

    Attributes:
        eye: (3,) the camera's place, in voxels from the map's origin.
    """

    sight: Sight
    eye: Array
    voxel: float
    reach: float

    def project(self, places: Array) -> tuple[Array, Array, Array]:
        """Column, row and metres of depth of (3, N) places."""
        camera, rotation = self.sight.camera, self.sight.pose[:3, :3].T * self.voxel
        matrix = (camera.matrix @ rotation).astype(np.float32)
        u, v, z = turned(matrix, places - self.eye.astype(np.float32)[:, None])
        ahead = np.maximum(z, _NEAREST)
        return u / ahead, v / ahead, z

    def pixels(self, places: Array) -> tuple[Array, Array, Array]:
        """Which of the places are in the picture, and their flat pixels and depths."""
        (u, v, z), (height, width) = self.project(places), self.sight.depth.shape
        u, v = np.rint(u), np.rint(v)
        is_inside = (u >= 0) & (u < width) & (v >= 0) & (v < height) & (z > _NEAREST)
        inside = np.flatnonzero(is_inside & (z <= self.reach))
        return inside, (v * width + u).take(inside).astype(np.intp), z.take(inside)

    def blocks(self, voxels: Voxels) -> Array:
        """The blocks that may reach into the picture, unless they lie far behind what it shows."""
        camera, (height, width) = self.sight.camera, self.sight.depth.shape
        reach = min(self.reach, float(self.sight.depth.max()) + 2 * _LONGEST_JUMP)
        outline = np.array([[0, width, 0, width, 0], [0, 0, height, height, 0], [1, 1, 1, 1, 0]])
        cone = self.sight.pose[:3, :3] @ np.linalg.solve(camera.matrix, outline)
        cone = self.eye[:, None] + cone * reach / self.voxel
        blocks, middles = voxels.grid.blocks_between(cone.min(1), cone.max(1))
        (u, v, z), radius = self.project(middles), BLOCK * self.voxel
        margin = radius * max(camera.fx, camera.fy) / np.maximum(z - radius, _NEAREST)
        is_near = (np.abs(u - width / 2) < width / 2 + margin) & (z > -radius)
        is_near &= (np.abs(v - height / 2) < height / 2 + margin) & (z < reach + radius)
        return np.asarray(blocks[is_near])


def clear(voxels: Voxels, view: Viewpoint, seen_rows: Array, number: int) -> Array:
    """Weaken what frame `number` contradicts, and return the parts of the voxels that this ends.

    `seen_rows` are those of its own measurements, which are fused already.
    """
    rows = voxels.grid.rows_in(view.blocks(voxels))
    records = voxels.records(rows)
    inside, pixels, z = view.pixels(vectors(records, "place"))
    rows, parts = rows.take(inside), records["part"].take(inside)
    is_missed = records["last"].take(inside) != number
    depth = view.sight.depth
    # An outline lies a pixel off in the next frame, so a ray has to pass with room to spare.
    nearest = cv2.erode(np.where(depth > 0, depth, _FAR), np.ones((3, 3), np.uint8)) * (depth > 0)
    beyond, before = nearest.take(pixels) - z, z - depth.take(pixels)
    error = _DEPTH_ERROR * z * z
    tolerance = view.voxel / 2 + error + error * (records["nearest"].take(inside) < _NEARER * z)

    misses = np.zeros(len(rows), np.float32)
    through = np.flatnonzero(is_missed & (beyond > tolerance))
    gaps = beyond[through] * _facing(view, voxels.records(rows[through]))
    misses[through] = (gaps / tolerance[through] - 1).clip(0, 1)
    is_gone = _is_of_a_part_that_left(parts, misses > 0, ~is_missed)

    hiders = view.sight.voxels.take(pixels)
    hidden = np.flatnonzero(is_missed & (before > view.voxel / 2 + tolerance) & (hiders >= 0))
    since = voxels.field("since", seen_rows).take(hiders[hidden])
    hidden = hidden[since > records["last"].take(inside[hidden])]
    misses[hidden] = _are_doubles(voxels, view, rows[hidden], seen_rows.take(hiders[hidden]))
    misses[is_gone & is_missed] = 1

    weakened = np.flatnonzero(misses > 0)
    rows, records = rows[weakened], voxels.records(rows[weakened])
    records["belief"] -= _MISS * misses[weakened]
    records["since"] = number
    voxels.write(rows, records)
    has_ended = records["belief"] <= 0
    voxels.remove(rows[has_ended])
    return np.asarray(records["part"][has_ended])


def _facing(view: Viewpoint, records: Array) -> Array:
    """Metres along each voxel's normal for a metre along the ray through it."""
    normals = vectors(records, "normal") / UNIT
    rays = vectors(records, "place") - view.eye.astype(np.float32)[:, None]
    length = np.sqrt(dot(normals, normals))
    cosine = np.abs(dot(normals, rays)) / (length * np.sqrt(dot(rays, rays)) + 1e-9)
    return np.where(length > _FLAT, np.maximum(cosine, _GRAZING), 1)


def _is_of_a_part_that_left(parts: Array, is_through: Array, is_seen: Array) -> Array:
    """A thing's back and feet are hard to see through, so they go with the rest of it."""
    owned = np.flatnonzero(parts != 0)
    _, index = np.unique(parts.take(owned), return_inverse=True)
    through, seen = (np.bincount(index, flags.take(owned)) for flags in (is_through, is_seen))
    tested = through + seen
    has_left = (through > _MOSTLY_GONE * tested) & (tested > _LEAST_TESTED * np.bincount(index))
    is_gone = np.zeros(len(parts), bool)
    is_gone[owned] = has_left[index]
    return is_gone


def _are_doubles(voxels: Voxels, view: Viewpoint, rows: Array, hiders: Array) -> Array:
    """Whether each voxel is an older copy of the surface that hides it."""
    old, new = voxels.records(rows), voxels.records(hiders)
    normals, places = vectors(new, "normal") / UNIT, vectors(old, "place")
    towards = vectors(old, "toward") / UNIT
    apart = dot(vectors(new, "place") - places, normals)
    is_double = (apart > 1) & (apart < _LONGEST_JUMP / view.voxel)
    own = vectors(old, "normal") / UNIT
    # Along an edge there is no normal, and the direction from which it was seen has to do.
    is_double &= np.where(
        dot(own, own) > _FLAT**2,
        dot(own, normals) > _PARALLEL * np.sqrt(dot(own, own) * dot(normals, normals)),
        dot(towards, normals) > _GRAZING,
    )
    # A box that is put on the floor does not make the floor a double.
    things = np.flatnonzero(is_double & (new["found"] > 0.5))
    old_class, new_class = (voxels.classes(some[things]).argmax(1) for some in (rows, hiders))
    is_double[things] = old_class == new_class

    crossings = places + towards * (apart / np.maximum(dot(towards, normals), _GRAZING))
    inside, pixels, z = view.pixels(crossings)
    is_blocked = np.zeros_like(is_double)
    error = np.abs(view.sight.depth.take(pixels) - z)
    is_blocked[inside] = error < view.voxel + 4 * _DEPTH_ERROR * z * z
    return np.asarray(is_double & is_blocked)
