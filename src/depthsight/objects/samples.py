"""A fixed number of samples of each object, so that all objects are measured at once.

A learned mask is off by a few pixels, which at a grazing angle is many centimetres. So its inside
is sampled apart from its outline, and the outline is moved to where the depth shows the surface to
end. Arrays are (objects, samples), points and normals (3, objects, samples); NaN is no sample.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array, Camera
from depthsight.scene import SceneObject

INSIDE_SAMPLES = 160
OUTLINE_SAMPLES = 96
# Distances in the picture count pixels of 640x480, since the finder's grid scales with the picture.
MASK_ERROR = 3
_USUAL_SIDE = math.sqrt(640 * 480)
_FINEST = 0.5  # in a smaller picture, its own pixels are what limits a mask
_CROSSING = np.arange(-MASK_ERROR - 2, MASK_ERROR + 3, dtype=np.float32)  # outward; 0 is the edge
_EDGE = MASK_ERROR + 2  # the index of that 0
_CLEAR = MASK_ERROR + 1
_BASELINE = 5  # between the points that give a normal
_TANGENT = np.array([-3, 0, 3], np.int32)[:, None, None]  # along the outline, for its direction
_LARGE_MASK = 80 * 80  # its outline is traced at half size
_STEEPEST = 14.0  # metres of depth a metre sideways; anything steeper is a jump
_LEAST_BEND = 0.6  # the least change of that slope that counts as a hollow
_BEND_DEVIATIONS = 3.0
_GOLDEN = (
    math.sqrt(5) - 1
) / 2  # shifts each sample a little, as a fixed stride falls into columns
_SPREAD = (np.arange(INSIDE_SAMPLES) + np.arange(INSIDE_SAMPLES) * _GOLDEN % 1) / INSIDE_SAMPLES
_AROUND = (np.arange(OUTLINE_SAMPLES) + 0.5) / OUTLINE_SAMPLES
_CROSS = _CLEAR * np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]], np.float32)[..., None, None]


@dataclass(frozen=True, eq=False)
class Samples:
    """Points in the camera's frame.

    Attributes:
        inside: spread evenly over each mask.
        is_core: which of those lie clear of the mask's edge and of jumps in depth.
        is_thin: which lie on a part that is too narrow to have a core.
        gradient: (2, objects, samples), of inverse depth by x / z and y / z. A plane has one.
        outline: where each object's surface ends.
        ring, ring_normals, ring_ids: the surfaces just beyond `outline`, and their instance ids.
        area: (objects,) of each mask, in square metres at a depth of 1 m.
        noise: the deviation of inverse depth.
        pixel: the size in this picture of a pixel of 640x480.
    """

    inside: Array
    is_core: Array
    is_thin: Array
    gradient: Array
    outline: Array
    ring: Array
    ring_normals: Array
    ring_ids: Array
    area: Array
    noise: float
    pixel: float


@dataclass(frozen=True, eq=False)
class _Picture:
    depth: Array
    instances: Array
    camera: Camera

    def read(self, places: Array) -> tuple[Array, Array]:
        """Depth (NaN in holes) and ids at (2, ...) places, which are moved onto pixels."""
        height, width = self.depth.shape
        np.rint(places, out=places)
        for values, side in zip(places, (width, height), strict=True):
            values.clip(0, side - 1, out=values)
        x, y = places.astype(np.int32)
        index = (y * width + x).astype(np.intp)
        depth = self.depth.take(index)
        depth[depth == 0] = np.nan
        return depth, self.instances.take(index)

    def points(self, places: Array, depth: Array) -> Array:
        camera = self.camera
        x, y = (places[0] - camera.cx) / camera.fx, (places[1] - camera.cy) / camera.fy
        return np.array([x * depth, y * depth, depth])


def sample_objects(
    things: Sequence[SceneObject], instances: Array, depth: Array, camera: Camera
) -> Samples:
    """Sample `things`, whose id map is `instances`."""
    picture = _Picture(depth, np.ascontiguousarray(instances), camera)
    pixel = max(_FINEST, math.sqrt(depth.size) / _USUAL_SIDE)
    stride = max(1.0, pixel)
    ids = np.arange(1, len(things) + 1, dtype=instances.dtype)[:, None]
    inside, area = _inside_places(things)
    edge, outward = _outline_places(things, int(stride))

    cross = inside[:, None] + pixel * _CROSS
    z, owners = picture.read(cross)
    own, inverse = owners == ids, 1 / z
    bends = inverse[1::2] + inverse[2::2] - 2 * inverse[0]
    is_core = own.all(0)
    noise = _deviation(bends[0][is_core])
    steepest = _STEEPEST * _CLEAR * pixel / camera.fx * inverse[0] + 5 * noise
    is_core &= ~(np.abs(inverse[1:] - inverse[0]) > steepest).any(0)
    gradient = (inverse[2::2] - inverse[1::2]) * (camera.fx / (2 * _CLEAR * pixel))
    is_thin = ~(own[1] | own[2]) | ~(own[3] | own[4])

    outline = _surface_ends(picture, ids, edge, stride * outward, stride / camera.fx)
    ring, normals, ring_ids = _ring(picture, edge, pixel * outward)
    return Samples(
        picture.points(cross[:, 0], z[0]),
        is_core,
        is_thin,
        gradient,
        outline,
        ring,
        normals,
        ring_ids,
        area / (camera.fx * camera.fy),
        noise,
        pixel,
    )


def _inside_places(things: Sequence[SceneObject]) -> tuple[Array, Array]:
    """(2, objects, samples) x and y, and each mask's area in pixels."""
    found, layouts = [], []
    for thing in things:
        step = max(1, math.isqrt(thing.box_mask.size // (4 * INSIDE_SAMPLES)))
        mask = thing.box_mask[::step, ::step]
        at = mask.ravel().nonzero()[0]
        if len(at) < INSIDE_SAMPLES // 2 and step > 1:  # a thin thing in a wide box
            step = max(1, math.isqrt(np.count_nonzero(thing.box_mask) // (4 * INSIDE_SAMPLES)))
            mask = thing.box_mask[::step, ::step]
            if not mask.any():
                step, mask = 1, thing.box_mask
            at = mask.ravel().nonzero()[0]
        found.append(at)
        layouts.append((len(at), mask.shape[1], step, *thing.box[:2]))
    count, width, step, x0, y0 = np.array(layouts).T[..., None]
    chosen = count.cumsum(0) - count + (_SPREAD * count).astype(np.intp)
    rows, columns = np.divmod(np.concatenate(found).take(chosen), width)
    places = np.array([x0 + step * columns, y0 + step * rows], np.float32)
    return places, (count * step**2)[:, 0].astype(np.float32)


def _outline_places(things: Sequence[SceneObject], pixel: int) -> tuple[Array, Array]:
    """(2, objects, samples) places along each mask's outer edges, and unit vectors outward."""
    traced: list[Array] = []
    layouts = []
    for thing in things:
        step = pixel * (2 if thing.box_mask.size > _LARGE_MASK * pixel**2 else 1)
        mask = thing.box_mask[::step, ::step].view(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        contours = contours or [np.zeros((1, 1, 2), np.int32)]
        traced.extend(contours)
        layouts.append((sum(map(len, contours)), step, *thing.box[:2]))
    layout = np.array(layouts, np.int32).T[..., None]
    count, (steps, *corners) = layout[0], layout[1:].astype(np.float32)
    along = ((_AROUND * count).astype(np.int32) + _TANGENT) % count + count.cumsum(0) - count
    path = np.concatenate(traced)[:, 0].T.astype(np.float32, order="C")
    before, edge, after = path.take(along, 1).swapaxes(0, 1)
    x, y = after - before
    outward = np.array([-y, x]) / np.sqrt(x * x + y * y + 1e-9)
    return corners + steps * edge, outward


def _deviation(bends: Array) -> float:
    """Of single values, from their second differences. Real folds are the largest of those."""
    sizes = np.sort(np.abs(bends[bends == bends]))
    # The upper quartile, since a sensor's depth comes in steps and is often constant between them.
    return float(sizes[3 * len(sizes) // 4]) / (1.15 * math.sqrt(6)) if len(sizes) else 0.0


def _surface_ends(picture: _Picture, ids: Array, edge: Array, step: Array, angle: float) -> Array:
    """Walk outward across the mask's edge, up to the first jump, hollow or hole.

    Inverse depth is linear on a plane. Its second difference is positive in a hollow, before a
    jump toward the camera, and after a jump away. A surface that goes on ends where the mask does.
    """
    across = _CROSSING[:, None, None]
    # Whole steps along the steeper axis, so that no pixel is read twice.
    step = step * (np.hypot(*step) / np.maximum(np.abs(step).max(0), 1e-9))
    places = edge[:, None] + across * step[:, None]
    z, owners = picture.read(places)
    inverse = 1 / z
    slopes = inverse[1:] - inverse[:-1]
    bends = slopes[1:] - slopes[:-1]
    scatter = _BEND_DEVIATIONS * math.sqrt(6) * _deviation(bends[0])
    unit = angle * inverse[0]
    # Rounding to pixels moves a sample sideways, which bends a steep plane too.
    least = scatter + _LEAST_BEND * unit + np.abs(slopes[0]) * step.all(0)
    stops = ~(np.abs(slopes) < _STEEPEST * unit + scatter)  # stops[i]: no step from i to i + 1
    hollow = bends > least
    stops[1:] |= hollow
    stops[1:-1] |= hollow[1:] & (bends[:-1] < -least)
    stops[0] |= hollow[0]
    reached = np.zeros(edge.shape[1:], np.intp)
    walking = np.ones(edge.shape[1:], bool)
    for stop in stops[:-1]:
        walking &= ~stop
        reached += walking
    reached[walking] = _EDGE - 1  # a box takes the outermost of many uncertain samples
    at = reached * reached.size + np.arange(reached.size).reshape(reached.shape)
    # Across a thin part, the walk starts in the background.
    trusted = (owners[0] == ids) & (owners[2] == ids) & (reached > 0)
    return picture.points(places.reshape(2, -1).take(at, 1), np.where(trusted, z.take(at), np.nan))


def _ring(picture: _Picture, edge: Array, step: Array) -> tuple[Array, Array, Array]:
    """Points beyond the edge, their normals (toward the camera) and their ids."""
    near = edge + _CLEAR * step
    sideways = _BASELINE * np.array([-step[1], step[0]])
    places = np.stack([near, near + _BASELINE * step, near + sideways], 1)
    z, owners = picture.read(places)
    points = picture.points(places, z)
    (a, b, c), (d, e, f) = points[:, 2] - points[:, 0], points[:, 1] - points[:, 0]
    normals = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    normals /= np.sqrt(np.einsum("cns,cns->ns", normals, normals)) + 1e-20
    return points[:, 0], normals, owners[0]
