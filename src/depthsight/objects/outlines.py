"""From objects on the lattice to objects in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import rays
from depthsight.objects.lattice import Lattice
from depthsight.objects.planes import Planes

_COLOUR_WEIGHT = 0.01  # node spacings of depth that one level of colour is worth
_AROUND = np.ones((3, 3), np.uint8)
_STRAY = 4.0  # node spacings; a pixel farther from its object's surface is not measured


@dataclass(frozen=True, eq=False)
class Outlines:
    """Object numbers for `Lattice.pixels`, and the trusted points near the objects' edges.

    Attributes:
        numbers: (H, W) uint8; 0 is no object.
        edge_points: (3, N) in the camera's frame.
        edge_numbers: (N,) their objects.
    """

    numbers: Array
    edge_points: Array
    edge_numbers: Array


def trace_outlines(numbers: Array, lattice: Lattice, planes: Planes) -> Outlines:
    """Where a cell's corners disagree, each pixel goes to the corner whose surface it continues."""
    pixels, step = lattice.pixels, lattice.step
    rows, columns = numbers.shape
    height, width = pixels.depth.shape
    settled = _settle(numbers, lattice, planes)
    reliable = lattice.measured & (settled == numbers)
    numbers = settled.astype(np.uint8)
    node = np.pad(np.arange(numbers.size).reshape(rows, columns), (0, 1), "edge")
    padded = numbers.take(node)
    mixed = (numbers != padded[:-1, 1:]) | (numbers != padded[1:, :-1])
    y, x = np.nonzero(mixed | (numbers != padded[1:, 1:]))
    corners = np.stack([node[y, x], node[y, x + 1], node[y + 1, x], node[y + 1, x + 1]])

    down, across = np.divmod(np.arange(step * step)[:, None], step)
    v, u = np.minimum(y * step + down, height - 1), np.minimum(x * step + across, width - 1)
    ray_x, ray_y = rays(pixels.camera, (width, height))
    ray_x, ray_y, depth = ray_x.take(u), ray_y.take(v), pixels.depth.take(v * width + u)
    colour = cv2.split(pixels.rgb.reshape(-1, 3).take(v * width + u, 0)) if len(y) else ()

    slopes = _slopes(lattice, planes)
    spacings = depth * np.float32(lattice.surface.camera.fx)
    best = np.full(depth.shape, np.inf, np.float32)
    owner, trusted = np.zeros(depth.shape, np.uint8), np.zeros(depth.shape, bool)
    for corner, (top, left) in zip(corners, [(0, 0), (0, 1), (1, 0), (1, 1)], strict=True):
        a, b, c = slopes.take(corner, 1)
        # The miss in inverse depth, as node spacings along the ray; 0 in a hole.
        miss = np.abs((a * ray_x + b * ray_y + c) * depth - 1) * (spacings > 0)
        miss *= np.float32(lattice.surface.camera.fx)
        cost = miss + np.hypot(down / step - top, across / step - left).astype(np.float32) * 0.2
        for channel, own in zip(colour, lattice.rgb.reshape(-1, 3).take(corner, 0).T, strict=False):
            cost += _COLOUR_WEIGHT * np.abs(channel - own.astype(np.float32))
        better = cost < best
        best = np.minimum(best, cost)
        owner += better.view(np.uint8) * (numbers.take(corner) - owner)
        trusted ^= better & (trusted ^ ((miss < _STRAY) & reliable.take(corner)))

    traced = cv2.resize(numbers, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
    traced.put(v * traced.shape[1] + u, owner)
    kept = np.flatnonzero(trusted & (owner > 0) & (depth > 0))
    z = depth.take(kept)
    points = np.stack([ray_x.take(kept) * z, ray_y.take(kept) * z, z])
    return Outlines(traced[:height, :width], points, owner.take(kept))


def _slopes(lattice: Lattice, planes: Planes) -> Array:
    """(3, nodes): inverse depth near a node is `slopes @ ray`. Off the planes it is constant."""
    table = np.zeros((3, len(planes.normals) + 1), np.float32)
    table[:, 1:] = -planes.normals.T / planes.distances
    index = planes.index.ravel()
    slopes = table.take(index, 1)
    slopes[2] += (index == 0) / lattice.depth.ravel()
    return slopes


def _settle(numbers: Array, lattice: Lattice, planes: Planes) -> Array:
    """Let colour decide who owns the nodes that depth leaves open.

    Those are nodes that only borrow their depth, and a thing's foot, which is within the tolerance
    of the plane under it.
    """
    unsure = lattice.solid & ~lattice.measured
    # Depth spills over an object's edge, so the nodes on a hole's rim are no guide to colour.
    unmarked = cv2.dilate(unsure.view(np.uint8), _AROUND).view(bool)
    if len(planes.offsets):
        flat = np.arange(numbers.size).reshape(numbers.shape)
        raised = planes.offsets.take((planes.index.astype(np.intp) - 1) * flat.size + flat) > 0.2
        things = (numbers > 0) & (planes.index == 0)
        feet = (
            raised
            & (planes.index > 0)
            & (cv2.dilate(things.view(np.uint8), _AROUND, iterations=2) > 0)
        )
        unsure, unmarked = unsure | feet, unmarked | feet
    if not unsure.any():
        return numbers
    markers = cv2.copyMakeBorder((numbers + 1) * ~unmarked, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.watershed(cv2.copyMakeBorder(lattice.rgb, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    flooded = markers[1:-1, 1:-1]
    return np.where(unsure & (flooded > 0), flooded - 1, numbers)
