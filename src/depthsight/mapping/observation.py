"""What one scene tells a map: a measurement for each voxel in view.

It does not depend on what the map holds, so a cluster's workers can make it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.boxes import OrientedBox
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.geometry.region import Region
from depthsight.naming.views import upright_turns
from depthsight.objects.class_names import classes_among
from depthsight.ros.poses import box_of
from depthsight.scene import PEOPLE, Scene

FLAT_THING = 0.08
"""Metres. What is lower, such as a mat, may have its top at the floor's level."""
NEAR_FLOOR = 0.25
"""Metres. Heights are cut off here, so that one frame's wrong floor cannot outvote the others."""

_SAMPLES_A_VOXEL = 160 * 120 * 0.04**2  # samples times the square of the voxel's side
_FEWEST_SAMPLES, _MOST_SAMPLES = 160 * 120, 640 * 480
_SAMPLE_BITS, _CELL_BITS = 19, 14
_LIKELY_PERSON = 0.3
_PERSON_MARGIN = 0.015  # of the picture's width; an outline is off by about as much
_FLYING = 0.015  # of its depth, by which a pixel between two surfaces differs from both neighbours
_RIM, _RIM_TRUST = 0.12, 0.4  # classes in the outer part of the picture lack context
_SKIRT_TRUST = 0.2
_BOX_ERROR = 0.02  # metres for each metre of depth
_ANYWHERE = np.zeros(15)  # a box without axes, which holds every point
_LEVEL = 0.7  # the upward part of the normal of a floor
_ON_FLOOR, _FLOOR_ERROR = 0.025, 0.01  # metres, and more for each metre of depth


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object in one frame, as `SceneObject` describes it."""

    box: tuple[int, int, int, int]
    box_mask: Array = field(repr=False)
    name: str | None


@dataclass(frozen=True, eq=False)
class Sight:
    """Where a frame's rays end.

    Attributes:
        camera, depth: a small depth picture, with people and ignored things in it.
        pose: world_from_camera.
        voxels: (h, w) the index of the measurement that each pixel went into, or -1.
    """

    camera: Camera
    depth: Array
    pose: Array
    voxels: Array


@dataclass(frozen=True, eq=False, repr=False)
class Observation:
    """N measurements. Vectors are along the world's axes, and places are in voxels.

    Attributes:
        corner: (3,) int64, the camera's cell in the world.
        cells: (3, N) int32, from `corner`.
        offsets: (3, N) from 0 to 1, the mean point inside the cell.
        normals: (3, N), shorter where the surface is bent, and zero along edges.
        towards: (3, N) unit vectors to the camera.
        depths: (N,) metres.
        heights: (N,) metres above or below the frame's floor, up to NEAR_FLOOR; NaN without one.
        colours: (3, N) from 0 to 255.
        probabilities: (N, classes).
        trust: (N,) the weight of those, up to 1.
        objects: (N,) 0, or 1 + the index into `sightings`.
        up: against gravity, as long as it is sure.
        rgb: the picture without its people.
        quarter_turns: of `np.rot90`, that put it upright.
        world: the name of the world's frame, if a recording gives one.
    """

    sight: Sight
    corner: Array
    cells: Array
    offsets: Array
    normals: Array
    towards: Array
    depths: Array
    heights: Array
    colours: Array
    probabilities: Array
    trust: Array
    objects: Array
    sightings: tuple[Sighting, ...]
    up: Array
    rgb: Array
    quarter_turns: int
    class_names: tuple[str, ...]
    world: str | None
    name: str


def why_unusable(frame: Frame) -> str | None:
    """What keeps a frame out of a map."""
    if frame.pose is None:
        return "no pose"
    if frame.depth is None:
        return "no depth"
    return "no calibration" if frame.camera is None else None


def observe(scene: Scene, voxel: float, reach: float, ignore: Sequence[Region]) -> Observation:
    """The observation of a scene whose frame is usable."""
    frame = scene.frame
    assert frame.pose is not None and frame.depth is not None and frame.camera is not None
    size = _sample_size(frame.size, voxel)
    surface = Surface.from_depth(frame.depth, frame.camera, size)
    points, objects = surface.points.reshape(3, -1), resize_nearest(scene.instances, size)
    counts = (surface.depth > 0) & (surface.depth <= reach) & ~_is_flying(frame.depth, size)
    people = _people(scene, objects)
    counts &= ~people
    for region in ignore:
        counts &= ~region.holds(points.T, frame).reshape(counts.shape)

    rotation, position = frame.pose[:3, :3].astype(np.float32), frame.pose[:3, 3] / voxel
    corner = np.floor(position).astype(np.int64)
    eye = (position - corner).astype(np.float32)[:, None]
    places = turned(rotation / np.float32(voxel), points) + eye
    samples, starts = _by_cell(places, counts.ravel())
    sizes = np.diff(starts, append=len(samples))
    index = np.repeat(np.arange(len(starts), dtype=np.int32), sizes)
    voxels = np.full(counts.shape, -1, np.int32)
    voxels.put(samples, index)
    middles = samples.take(starts + sizes // 2)
    cells = np.floor(places.take(middles, 1))
    planes = (*places, *surface.normals.reshape(3, -1))
    sums = [np.bincount(index, plane.take(samples), len(starts)) for plane in planes]
    means = np.array(sums, np.float32) / sizes.astype(np.float32)
    towards = eye - means[:3]
    in_camera = turned(rotation.T * np.float32(-voxel), towards)

    rows, columns = np.divmod(middles, size[0])
    across, down = (columns + 0.5) / size[0], (rows + 0.5) / size[1]
    from_rim = np.minimum(np.minimum(across, 1 - across), np.minimum(down, 1 - down))
    trust = np.minimum(_RIM_TRUST + (1 - _RIM_TRUST) / _RIM * from_rim, 1).astype(np.float32)
    normals, heights, objects = means[3:], _heights(scene, in_camera), objects.take(middles)
    is_skirt = _is_skirt(scene, objects, in_camera, normals, heights, voxel)
    trust[is_skirt] *= _SKIRT_TRUST
    return Observation(
        Sight(surface.camera, surface.depth.copy(), frame.pose, voxels),
        corner,
        cells.astype(np.int32),
        means[:3] - cells,
        turned(rotation, normals),
        towards / np.sqrt(np.maximum(dot(towards, towards), 1e-12)),
        in_camera[2],
        heights,
        resize_nearest(frame.rgb, size).reshape(-1, 3).take(middles, 0).T.astype(np.float32),
        _at(scene.probabilities, across, down),
        trust,
        objects * ~is_skirt,
        tuple(Sighting(thing.box, thing.box_mask, thing.name) for thing in scene.objects),
        frame.pose[:3, :3] @ _up(scene),
        _without(frame.rgb, people),
        upright_turns(scene),
        scene.class_names,
        frame.world,
        frame.name,
    )


def turned(matrix: Array, vectors: Array) -> Array:
    """`matrix @ vectors` for (3, N), without waking BLAS's threads beside the network's."""
    return np.asarray(np.einsum("ac,cn->an", matrix, vectors))


def dot(a: Array, b: Array) -> Array:
    """Of (3, N) vectors."""
    return np.asarray(np.einsum("cn,cn->n", a, b))


def _sample_size(size: Size, voxel: float) -> Size:
    wanted = min(max(_SAMPLES_A_VOXEL / voxel**2, _FEWEST_SAMPLES), _MOST_SAMPLES)
    scale = min(1, math.sqrt(wanted / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _is_flying(depth: Array, size: Size) -> Array:
    """Samples that hang between a near and a far surface, as blurred depth has along edges."""
    (height, width), flying = depth.shape, np.zeros(size[::-1], bool)
    rows = (2 * np.arange(size[1]) + 1) * height // (2 * size[1])
    columns = (2 * np.arange(size[0]) + 1) * width // (2 * size[0])
    pixels = (rows[:, None] * width + columns).ravel()
    own = depth.take(pixels)
    for step in (1, width):
        before, after = (depth.take(pixels + side * step, mode="clip") for side in (-1, 1))
        near, far = np.minimum(before, after), np.maximum(before, after)
        between = np.flatnonzero((near > 0) & (np.minimum(own - near, far - own) > _FLYING * own))
        # A floor that is seen from low down is as steep, but goes on so.
        before, after = (depth.take(pixels[between] + 4 * s * step, mode="clip") for s in (-1, 1))
        flying.put(between[np.abs(after - before) < 2.5 * (far - near)[between]], True)
    return flying


def _people(scene: Scene, objects: Array) -> Array:
    """Which samples may be of a person."""
    is_person, size = classes_among(scene.class_names, PEOPLE), objects.shape[::-1]
    chances = scene.probabilities[..., is_person[1:]].sum(2, dtype=np.float32)
    people = is_person[[0, *(thing.label for thing in scene.objects)]].take(objects)
    people |= cv2.resize(chances, size) > _LIKELY_PERSON
    side = 2 * round(_PERSON_MARGIN * size[0]) + 1
    return cv2.dilate(people.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)


def _is_skirt(
    scene: Scene, objects: Array, points: Array, normals: Array, heights: Array, voxel: float
) -> Array:
    """What a mask takes in from behind its object, or from the floor between its legs."""
    boxes = [None, *(box_of(thing) for thing in scene.objects)]
    is_skirt, masked = np.zeros(len(objects), bool), np.flatnonzero(objects != 0)
    table = np.array([_ANYWHERE if box is None else _packed(box) for box in boxes], np.float32)
    own, points = table.T.take(objects.take(masked), 1), points.take(masked, 1)
    local = np.einsum("acn,cn->an", own[:9].reshape(3, 3, -1), points - own[9:12])
    margin = voxel + _BOX_ERROR * points[2]
    is_skirt[masked] = (np.abs(local) > own[12:] / 2 + margin).any(0)
    if scene.floor.up is not None:
        upward = turned(scene.floor.up[None].astype(np.float32), normals.take(masked, 1))[0]
        on_floor = lies_on_floor(heights.take(masked), upward, points[2])
        is_skirt[masked] |= on_floor & (own[14] > FLAT_THING)
    return is_skirt


def _packed(box: OrientedBox) -> Array:
    return np.concatenate([box.axes.ravel(), box.centre, box.size])


def lies_on_floor(heights: Array, upward: Array, depths: Array) -> Array:
    """Whether level surfaces lie on the floor, as far as one can tell from these depths."""
    return np.asarray((upward > _LEVEL) & (np.abs(heights) < _ON_FLOOR + _FLOOR_ERROR * depths))


def _without(rgb: Array, people: Array) -> Array:
    if not people.any():
        return rgb
    mask = resize_nearest(people.view(np.uint8), (rgb.shape[1], rgb.shape[0]))
    return cv2.copyTo(np.full_like(rgb, 128), mask, rgb.copy())


def _by_cell(places: Array, counts: Array) -> tuple[Array, Array]:
    """The samples that count, sorted by cell, and where in that order each cell starts."""
    middle = 1 << _CELL_BITS - 1
    samples = np.flatnonzero(counts & (np.abs(places).max(0) < middle - 1))
    x, y, z = np.floor(places.take(samples, 1)).astype(np.int64) + middle
    keys = np.sort(((x << _CELL_BITS | y) << _CELL_BITS | z) << _SAMPLE_BITS | samples)
    starts = np.flatnonzero(np.diff(keys >> _SAMPLE_BITS, prepend=-1) != 0)
    return keys & (1 << _SAMPLE_BITS) - 1, starts


def _at(coarse: Array, across: Array, down: Array) -> Array:
    """(N, classes) of (h, w, classes), at places from 0 to 1 over the picture."""
    rows, columns, classes = coarse.shape
    index = (down * rows).astype(np.intp) * columns + (across * columns).astype(np.intp)
    return coarse.reshape(-1, classes).take(index, 0)


def _heights(scene: Scene, points: Array) -> Array:
    floor = scene.floor
    if floor.up is None or floor.camera_height is None:
        return np.full(points.shape[1], np.nan, np.float32)
    heights = turned(floor.up[None].astype(np.float32), points)[0] + np.float32(floor.camera_height)
    return np.asarray(heights.clip(-NEAR_FLOOR, NEAR_FLOOR))


def _up(scene: Scene) -> Array:
    """A floor or gravity counts fully. What the objects stand along, or the picture, hardly."""
    for known in (scene.floor.up, scene.frame.up):
        if known is not None:
            return known
    guess = next((thing.up for thing in scene.objects if thing.up is not None), None)
    return np.array([0, -1e-6, 0]) if guess is None else 1e-3 * np.array(guess)
