"""The list of a map's things: each once, with its class and its box."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from depthsight.frame import Array
from depthsight.geometry.boxes import OrientedBox
from depthsight.mapping.grouping import group_parts
from depthsight.mapping.parts import Part, Parts
from depthsight.mapping.surfaces import Surfaces
from depthsight.mapping.views import View, best_views
from depthsight.mapping.voxels import UNIT, vectors
from depthsight.objects.class_names import classes_among
from depthsight.objects.roles import roles_of
from depthsight.scene import PEOPLE

_FOUND = 0.35  # of a voxel's views, for it to belong to a thing
_SHELL = 0.8  # a voxel that is so sure to be wall or floor is in a mask only by its skirt
_SHELLS = frozenset({"floor", "ground", "wall", "ceiling"})
_FLAT = 0.6  # of a part's voxels on the floor
_NEIGHBOURS = 1.8  # voxels between two that touch
_REMAINS = 0.3  # of the most voxels that a thing has had
_LEAST_VOXELS = 4
_PIECE = 0.2  # of the views of a thing's main piece; a lesser one must lie over or under the rest
_BESIDE = 0.08  # metres from above, that still count as over or under
_NAMED = 0.3  # of a thing's sightings
_TRIM = 0.005  # of the voxels, at each end of each axis
_STANDS = 2.5  # voxels; the lowest ones of what stands on the floor are the floor's
_SQUARE = 0.1  # about the share of its surface that faces one of four ways
_YAWS = np.radians(np.arange(-44, 46))


@dataclass(frozen=True, eq=False)
class MapObject:
    """One thing in a map. Places and directions are in the world's frame, in metres.

    Attributes:
        id: from 1. A thing keeps it while the map grows, and when it is saved.
        label: its class id, an index into `Map.class_names`.
        confidence: of that class, from 0 to 1.
        sightings: the frames in which it was found.
        box: the upright box around what was seen of it.
        yaw: radians about `up`, from the grid's x to the box's length.
        elevation: of its base above the floor; None in a map without a floor.
        name: from a gallery or a vocabulary.
        points: (N, 3), one for each of its voxels.
        views: its few best pictures.
        score, fits: from `Map.find`: how well it fits the text, from 0 to 1, and if well enough.
    """

    id: int
    label: int
    confidence: float
    sightings: int
    box: OrientedBox = field(repr=False)
    yaw: float
    elevation: float | None
    name: str | None
    points: Array = field(repr=False)
    views: tuple[View, ...] = field(repr=False)
    score: float | None = None
    fits: bool | None = None

    @property
    def position(self) -> tuple[float, float, float]:
        """The centre of its box."""
        return tuple(self.box.centre.tolist())

    @property
    def size(self) -> tuple[float, float, float]:
        """Length, width and height of its box."""
        return tuple(self.box.size.tolist())

    @property
    def up(self) -> tuple[float, float, float]:
        """The unit vector along which its box stands."""
        return tuple(self.box.axes[2].tolist())


@dataclass(frozen=True, eq=False)
class Thing:
    """A group of parts.

    Attributes:
        members: indices into `Surfaces`.
        classes: their mean probabilities, without those of the building.
    """

    id: int
    parts: tuple[Part, ...]
    members: Array
    classes: Array


def find_things(surfaces: Surfaces, parts: Parts) -> list[Thing]:
    """The things, by id. One that is listed for the first time gets its id now."""
    names, records = surfaces.class_names, surfaces.records
    members = np.flatnonzero((records["part"] > 0) & (records["found"] > _FOUND))
    members = members[surfaces.chances(members, classes_among(names, _SHELLS)) < _SHELL]
    # Only a part that lies flat, such as a mat, may hold voxels of the floor.
    index, is_floor = (
        np.unique(records["part"][members], return_inverse=True)[1],
        surfaces.is_floor[members],
    )
    is_flat = np.bincount(index, is_floor) > _FLAT * np.bincount(index)
    members = members[~is_floor | is_flat[index]]
    if not len(members):
        return []
    numbers, index = np.unique(records["part"][members], return_inverse=True)
    own = [parts.by_number[number] for number in numbers.tolist()]
    pairs = KDTree(records["place"][members]).query_pairs(_NEIGHBOURS, output_type="ndarray").T
    sides = index[pairs]
    classes = surfaces.mean_classes(members, index)
    leaders = group_parts(numbers, own, np.bincount(index), classes, sides[:, sides[0] != sides[1]])

    inner = pairs[:, leaders[sides[0]] == leaders[sides[1]]]
    graph = coo_array((np.ones(inner.shape[1], bool), inner), (len(members),) * 2)
    pieces = connected_components(graph, directed=False)[1]
    is_no_object = (roles_of(names).building | classes_among(names, PEOPLE))[1:]
    found = []
    for of_parts, of_voxels in zip(_split(leaders), _split(leaders[index]), strict=True):
        group = tuple(sorted((own[at] for at in of_parts), key=lambda part: -part.size))
        remains = sum(part.size for part in group) / max(part.peak for part in group)
        if max(part.sightings for part in group) < surfaces.least_views or remains < _REMAINS:
            continue
        kept = members[of_voxels]
        kept = kept[_is_no_stray(surfaces, kept, pieces[of_voxels])]
        mean = surfaces.mean_classes(kept, np.zeros(len(kept), np.intp))[0]
        if len(kept) >= _LEAST_VOXELS and mean[is_no_object].sum() < _SHELL:
            found.append((group, kept, mean * ~is_no_object))
    found.sort(key=lambda thing: -len(thing[1]))
    ids = _ids([group for group, _, _ in found], parts)
    things = (Thing(number, *thing) for number, thing in zip(ids, found, strict=True))
    return sorted(things, key=lambda thing: thing.id)


def _split(keys: Array) -> list[Array]:
    """The indices of each value, from the least."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def _is_no_stray(surfaces: Surfaces, members: Array, pieces: Array) -> Array:
    """A chair's thin legs come apart from its seat. What a mask took from behind lies elsewhere."""
    records, index = surfaces.records[members], np.unique(pieces, return_inverse=True)[1]
    weights = np.bincount(index, records["views"] * records["found"])
    is_kept = weights[index] >= _PIECE * weights.max()
    plan = surfaces.level_points[:2, members].T
    if not is_kept.all():
        apart = KDTree(plan[is_kept]).query(plan[~is_kept], distance_upper_bound=_BESIDE)[0]
        is_kept[~is_kept] = apart <= _BESIDE
    return np.asarray(is_kept)


def _ids(groups: Sequence[Sequence[Part]], parts: Parts) -> list[int]:
    """A group inherits the id of its largest part that has one, unless a larger group has."""
    ids: dict[int, None] = {}
    for group in groups:
        number = next((part.id for part in group if part.id and part.id not in ids), 0)
        if not number:
            number = parts.last_id = parts.last_id + 1
        ids[number] = None
        for part in group:
            part.id = number
    return list(ids)


def measure(thing: Thing, surfaces: Surfaces, names: dict[int, str]) -> MapObject:
    """The thing with its box. `names` are by id, and yield to the frames' own."""
    points = surfaces.level_points[:, thing.members].astype(float)
    yaw = _yaw(points, surfaces.level @ vectors(surfaces.records[thing.members], "normal") / UNIT)
    spans = np.ptp(_turn(yaw) @ points, axis=1)
    if spans[1] > spans[0]:
        yaw += math.pi / 2 if yaw <= 0 else -math.pi / 2
    trim = int(_TRIM * len(thing.members))
    low, high = np.sort(_turn(yaw) @ points)[:, [trim, -1 - trim]].T
    elevation = float(low[2] - surfaces.ground.at(points.mean(1, keepdims=True))[0])
    if elevation < _STANDS * surfaces.voxel:
        low[2], elevation = min(low[2] - elevation, high[2]), 0.0
    axes, sightings = _turn(yaw) @ surfaces.level, max(part.sightings for part in thing.parts)
    return MapObject(
        thing.id,
        int(thing.classes.argmax()) + 1,
        float(thing.classes.max()),
        sightings,
        OrientedBox((low + high) / 2 @ axes + surfaces.origin, axes, high - low),
        yaw,
        None if math.isnan(elevation) else elevation,
        _voted_name(thing.parts, sightings) or names.get(thing.id),
        surfaces.world_points(thing.members),
        tuple(best_views([view for part in thing.parts for view in part.views])),
    )


def _turn(yaw: float) -> Array:
    """Rows length, width and up."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _yaw(points: Array, normals: Array) -> float:
    """Within 45 degrees of 0: along its sides if they are square, or else its shortest outline."""
    sideways = normals[0] + 1j * normals[1]
    squareness = (sideways**4).mean()
    if abs(squareness) > _SQUARE:
        return float(np.angle(squareness)) / 4
    plan = (points[:2] - points[:2].mean(1, keepdims=True)).astype(np.float32)
    hull = cv2.convexHull(np.ascontiguousarray(plan.T))[:, 0] @ (1, 1j)
    turned = hull * np.exp(-1j * _YAWS[:, None])
    return float(_YAWS[(np.ptp(turned.real, axis=1) + np.ptp(turned.imag, axis=1)).argmin()])


def _voted_name(parts: Sequence[Part], sightings: int) -> str | None:
    votes = sum((part.names for part in parts), Counter[str]()).most_common(1)
    return votes[0][0] if votes and votes[0][1] >= _NAMED * sightings else None
