"""Cuts a lattice into patches that each belong to one thing.

A patch ends at a jump in depth, in a hollow, at a large plane, and where a sure label changes
together with the colour. Bulges do not end it: the faces of a box are one patch.
"""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.lattice import ACROSS, DOWN, Lattice
from depthsight.objects.planes import Planes
from depthsight.objects.roles import Roles

_MIN_CORE = 6  # nodes
_MIN_LABELLED = 25
_THIN = np.ones((3, 3), np.uint8)
_SURE = 0.55
_VERY_SURE = 0.8
_OTHER_COLOUR = 8.0
_LARGE = 0.12  # square metres


def cut_patches(lattice: Lattice, planes: Planes, roles: Roles) -> Array:
    """(h, w) int32 patch numbers from 1; 0 is a node that fits nowhere."""
    # A gap in a line of hollows must not let one patch run into the next.
    smooth = cv2.morphologyEx((~lattice.hollows).view(np.uint8), cv2.MORPH_OPEN, _THIN).view(bool)
    inner = lattice.measured & (smooth | (planes.index > 0))
    cores = components(inner, planes.index, lattice.links, _MIN_CORE)
    patches = _grow(cores, planes.index, lattice)
    patches = _add(patches, components(lattice.solid & (patches == 0), None, lattice.links, 3))
    patches = _add(patches, _labelled_parts(patches, lattice, roles))
    if lattice.solid.all():
        return patches
    return _add(patches, components(~lattice.solid, lattice.labels, None, _MIN_CORE))


def components(
    nodes: Array, kinds: Array | None, links: tuple[Array, Array] | None, smallest: int
) -> Array:
    """Number, from 1, the sets of `smallest` or more `nodes` of one kind that `links` join."""
    woven = np.zeros((2 * nodes.shape[0] - 1, 2 * nodes.shape[1] - 1), bool)
    woven[::2, ::2] = nodes
    for axis, ((a, b), between) in enumerate(
        [(ACROSS, woven[::2, 1::2]), (DOWN, woven[1::2, ::2])]
    ):
        joined = nodes[a] & nodes[b]
        if kinds is not None:
            joined &= kinds[a] == kinds[b]
        between[...] = joined if links is None else joined & links[axis]
    numbers = cv2.connectedComponents(woven.view(np.uint8), connectivity=4)[1][::2, ::2]
    kept = np.bincount(numbers.ravel()) >= smallest
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept).take(numbers)


def _add(patches: Array, more: Array) -> Array:
    return np.where(more > 0, more + patches.max(), patches)


def _grow(cores: Array, plane: Array, lattice: Lattice) -> Array:
    """Give each loose node the patch of the linked neighbour that is most like it."""
    width = cores.shape[1]
    patches, depth = cores.ravel().copy(), lattice.depth.ravel()
    loose = np.flatnonzero((patches == 0) & lattice.solid.ravel())
    linked = np.zeros((4, *cores.shape), bool)
    linked[0][ACROSS[0]] = linked[1][ACROSS[1]] = lattice.links[0]
    linked[2][DOWN[0]] = linked[3][DOWN[1]] = lattice.links[1]
    steps = np.array([[1], [-1], [width], [-width]])
    neighbours = loose + steps * linked.reshape(4, -1).take(loose, 1)
    unlike = np.abs(depth.take(neighbours) - depth.take(loose))
    # A loose node is off the planes, so other patches have the first claim on it.
    planar = plane.take(neighbours) > 0
    for turn in range(6):
        offered = patches.take(neighbours)
        if turn < 3:
            offered *= ~planar
        best = np.where(offered > 0, unlike, np.inf).argmin(0)
        patches[loose] = taken = offered[best, np.arange(len(loose))]
        left = np.flatnonzero(taken == 0)
        loose = loose[left]
        neighbours, unlike, planar = (a.take(left, 1) for a in (neighbours, unlike, planar))
    return patches.reshape(cores.shape)


def _labelled_parts(patches: Array, lattice: Lattice, roles: Roles) -> Array:
    """Parts that only labels and colour set off from their patch, such as a picture on a wall."""
    classes = len(roles.building)
    cell = (patches.astype(np.intp) * classes + lattice.labels).ravel()
    shape = (int(patches.max()) + 1, classes)

    def total(values: Array | None) -> Array:
        weights = None if values is None else values.ravel()
        return np.bincount(cell, weights, shape[0] * classes).reshape(shape)

    count = total(None)
    rows, main = np.arange(shape[0]), count.argmax(1)
    sure = total(lattice.confidence) / np.maximum(count, 1)
    colour = np.stack([total(lattice.rgb[..., c]) for c in range(3)]) / np.maximum(count, 1)
    recoloured = np.abs(colour - colour[:, rows, main, None]).max(0) > _OTHER_COLOUR
    large = total(lattice.spacing**2).sum(1, keepdims=True) > _LARGE
    # On a small thing, a label is often right for one part and vague for the rest.
    named = (sure > _VERY_SURE) & ~(roles.any_prop | roles.building | roles.furniture)
    believed = np.where(large, sure > _SURE, named & named[rows, main, None])
    apart = believed & recoloured & (count >= _MIN_LABELLED)
    apart[0] = False
    nodes = apart.take(cell).reshape(patches.shape)
    # A label's outline is coarse, and spills onto the surface around a thing as a thin rim.
    nodes = cv2.morphologyEx(nodes.view(np.uint8), cv2.MORPH_OPEN, _THIN)
    return components(nodes.view(bool), cell.reshape(patches.shape), None, _MIN_LABELLED)
