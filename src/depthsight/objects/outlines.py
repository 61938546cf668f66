"""From objects on the lattice to objects in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import rays
from depthsight.objects.lattice import Lattice
from depthsight.objects.planes import Planes

_COLOUR_WEIGHT = 0.025  # node spacings of depth that one level of colour is worth
_STRAY = 4.0  # node spacings; a pixel farther from its object's surface is not measured
_SAME_COLOUR = 20
_CORNERS = (0, 0), (0, 1), (1, 0), (1, 1)


@dataclass(frozen=True, eq=False)
class Outlines:
    """Object numbers for `Lattice.pixels`, and the points by which to measure the objects.

    Attributes:
        numbers: (H, W) uint8; 0 is no object.
        points: (3, N) in the camera's frame: the nodes, and every pixel near an edge.
        owners: (N,) uint8, their objects.
    """

    numbers: Array
    points: Array
    owners: Array


def trace_outlines(numbers: Array, lattice: Lattice, planes: Planes, up: Array) -> Outlines:
    """Colour settles the doubtful nodes; then the cells on a border are shared out by pixel."""
    settled = _flood(_trim_skirts(numbers, lattice, planes), lattice, planes).astype(np.uint8)
    reliable = lattice.measured & (settled == numbers)
    cells = _Cells.on_borders(settled, lattice)
    corner, miss = _best_corners(cells, lattice, planes)
    owner = settled.take(corner)

    step, (height, width) = lattice.step, lattice.pixels.depth.shape
    traced = cv2.resize(settled, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
    traced.ravel()[cells.row * traced.shape[1] + cells.column] = owner
    at_nodes = lattice.surface.points.reshape(3, -1)
    rise = (up[0] * cells.ray_x + up[1] * cells.ray_y + up[2]) * cells.depth
    rise -= (up @ at_nodes).take(corner)
    # A top seen at a grazing angle runs far in depth from one pixel to the next, but stays level.
    near = (miss < _STRAY) | ((miss < 2.5 * _STRAY) & (np.abs(rise) < 0.004))
    edge = np.flatnonzero(near & reliable.take(corner) & (owner > 0) & (cells.depth > 0))
    z, nodes = cells.depth.take(edge), np.flatnonzero(reliable & (settled > 0))
    at_edge = np.stack([cells.ray_x.take(edge) * z, cells.ray_y.take(edge) * z, z])
    points = at_nodes.take(nodes, 1), at_edge
    owners = np.concatenate([settled.take(nodes), owner.take(edge)])
    return Outlines(traced[:height, :width], np.hstack(points), owners)


@dataclass(frozen=True, eq=False)
class _Cells:
    """Squares between four nodes. `corners` is (4, cells); the rest are (pixels, cells)."""

    corners: Array
    row: Array
    column: Array
    ray_x: Array
    ray_y: Array
    depth: Array

    @classmethod
    def on_borders(cls, numbers: Array, lattice: Lattice) -> "_Cells":
        pixels, step = lattice.pixels, lattice.step
        (rows, columns), (height, width) = numbers.shape, pixels.depth.shape
        block = np.ones((2, 2), np.uint8)
        spread = cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, block, anchor=(0, 0))
        y, x = np.divmod(np.flatnonzero(spread > 0), columns)
        corners = [
            np.minimum(y + down, rows - 1) * columns + np.minimum(x + right, columns - 1)
            for down, right in _CORNERS
        ]
        down, right = np.divmod(np.arange(step * step)[:, None], step)
        row = np.minimum(y * step + down, height - 1)
        column = np.minimum(x * step + right, width - 1)
        ray_x, ray_y = rays(pixels.camera, (width, height))
        depth = pixels.depth.take(row * width + column)
        return cls(np.stack(corners), row, column, ray_x.take(column), ray_y.take(row), depth)


def _best_corners(cells: _Cells, lattice: Lattice, planes: Planes) -> tuple[Array, Array]:
    """The node whose surface each pixel continues, and by how many node spacings it misses."""
    step, depth = lattice.step, cells.depth
    shade = _shade(lattice.pixels.rgb).take(
        cells.row * lattice.pixels.depth.shape[1] + cells.column
    )
    shade = shade * np.float32(_COLOUR_WEIGHT)
    node_shade = _shade(lattice.rgb) * np.float32(_COLOUR_WEIGHT)
    focal = (depth > 0) * np.float32(lattice.surface.camera.fx)
    noise = (3 * lattice.noise * depth + 0.002) * focal
    down, right = np.divmod(np.arange(step * step, dtype=np.float32)[:, None], step)
    # Near a node, inverse depth is `slopes @ ray`; off the planes it is taken to be constant.
    slopes = np.zeros((3, len(planes.normals) + 1), np.float32)
    slopes[:, 1:] = -planes.normals.T / planes.distances
    misses = np.empty((4, *depth.shape), np.float32)
    best, chosen = np.full(depth.shape, np.inf, np.float32), np.zeros(depth.shape, np.uint8)
    for number, (corner, (y, x)) in enumerate(zip(cells.corners, _CORNERS, strict=True)):
        plane = planes.index.take(corner)
        a, b, c = slopes.take(plane, 1)
        c += (plane == 0) / lattice.depth.take(corner)
        miss = np.abs((a * cells.ray_x + b * cells.ray_y + c) * depth - 1, out=misses[number])
        miss *= focal
        # A plane says exactly where its pixels are, so a miss beyond the noise counts for more.
        cost = miss + np.maximum(miss - noise, 0) * ((plane > 0) * np.float32(4))
        cost += 0.2 * np.hypot(down / step - y, right / step - x)
        cost += np.abs(shade - node_shade.take(corner))
        chosen = np.maximum(chosen, (cost < best).view(np.uint8) * np.uint8(number))
        best = np.minimum(best, cost)
    which, count = chosen.astype(np.intp), depth.shape[1]
    pixel = np.arange(depth.size).reshape(depth.shape)
    return cells.corners.take(which * count + pixel[0]), misses.take(which * depth.size + pixel)


def _shade(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _trim_skirts(numbers: Array, lattice: Lattice, planes: Planes) -> Array:
    """Stereo depth hangs a skirt around a thing, in the colour of the plane behind it."""
    planar = planes.index > 0
    place = np.arange(1, planar.size + 1, dtype=np.float32).reshape(planar.shape)
    nearby = cv2.dilate(place * (planar & lattice.measured), _square(9))
    things = ~planar & (numbers > 0)
    rim = np.flatnonzero(things & (nearby > 0))
    behind = nearby.take(rim).astype(np.intp) - 1
    folded = cv2.dilate((lattice.hollows | ~lattice.measured).view(np.uint8), _square(3))
    doubtful = (folded.take(rim) > 0) | (planes.offsets_at(rim, behind) < 3)
    colours, inner = lattice.rgb.reshape(-1, 3), np.flatnonzero(things)
    owners, plane_colour = numbers.take(inner), colours.take(behind, 0).T.astype(np.float32)
    sums = np.stack([np.bincount(owners, channel) for channel in colours.take(inner, 0).T])
    own_colour = (sums / np.maximum(np.bincount(owners), 1)).take(numbers.take(rim), 1)
    skirt = doubtful & (np.abs(colours.take(rim, 0).T - plane_colour).max(0) < _SAME_COLOUR)
    skirt &= np.abs(own_colour - plane_colour).max(0) > 2 * _SAME_COLOUR
    # What is left of a skirt in specks goes with it.
    cut = np.zeros(numbers.shape, bool)
    cut.put(rim, skirt)
    solid = cv2.morphologyEx((things & ~cut).view(np.uint8), cv2.MORPH_OPEN, _square(3))
    skirt |= (cv2.dilate(cut.view(np.uint8), _square(5)) > solid).take(rim)
    trimmed = numbers.copy()
    trimmed.put(rim[skirt], numbers.take(behind[skirt]))
    return trimmed


def _flood(numbers: Array, lattice: Lattice, planes: Planes) -> Array:
    """Let colour decide who owns the nodes that depth leaves open.

    Those are nodes that only borrow their depth, and a thing's foot, which is within the tolerance
    of the plane under it.
    """
    borrowed = lattice.solid & ~lattice.measured
    things = ((numbers > 0) & (planes.index == 0)).view(np.uint8)
    beside = np.flatnonzero(cv2.dilate(things, _square(5)).view(bool) & (planes.index > 0))
    feet = np.zeros(numbers.shape, bool)
    feet.put(beside, planes.offsets_at(beside, beside) > 0.2)
    # Depth spills over an object's edge, so the nodes on a hole's rim are no guide to colour.
    marked = (cv2.dilate(borrowed.view(np.uint8), _square(3)) == 0) & ~feet
    markers = cv2.copyMakeBorder((numbers + 1) * marked, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.watershed(cv2.copyMakeBorder(lattice.rgb, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    flooded = markers[1:-1, 1:-1]
    return np.where((borrowed | feet) & (flooded > 0), flooded - 1, numbers)
