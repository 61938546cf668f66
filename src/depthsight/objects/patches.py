"""Cuts a lattice into patches that each belong to one thing.

A patch ends at a jump in depth, in a hollow, at a large plane, and where a sure label changes
together with the colour. Bulges do not end it: the faces of a box are one patch.
"""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.lattice import ACROSS, DOWN, Lattice
from depthsight.objects.planes import Planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import Roles

_MIN_CORE = 6  # nodes
_MIN_THIN = 10
_MIN_LABELLED = 25
_GROWTH = 7, 7, np.inf, np.inf  # how unlike a neighbour may be, in each round
_THIN = np.ones((3, 3), np.uint8)
_SURE = 0.55
_VERY_SURE = 0.8
_OTHER_COLOUR = 14.0
_RING = np.ones((5, 5), np.uint8)
_HALO = 0.25  # of a ring
_LARGE = 0.2  # square metres


def cut_patches(lattice: Lattice, planes: Planes, roles: Roles) -> Array:
    """(h, w) int32 patch numbers from 1; 0 is a node that fits nowhere."""
    # A gap in a line of hollows must not let one patch run into the next.
    smooth = cv2.morphologyEx((~lattice.hollows).view(np.uint8), cv2.MORPH_OPEN, _THIN).view(bool)
    inner = (lattice.measured & smooth) | (planes.index > 0)
    cores = components(inner, planes.index, lattice.links, _MIN_CORE)
    # What is left over lies off the planes, so other patches have the first claim on it.
    patches = _grow(cores, planes.index == 0, lattice)
    loose = lattice.measured & (patches == 0)
    patches = _add(patches, components(loose, None, lattice.links, _MIN_THIN))
    patches = _grow(patches, lattice.solid, lattice)
    patches = _add(patches, components(lattice.solid & (patches == 0), None, lattice.links, 3))
    patches = _add(patches, _labelled_parts(patches, lattice, roles))
    if lattice.solid.all():
        return patches
    return _add(patches, components(~lattice.solid, lattice.labels, None, _MIN_CORE))


def components(
    nodes: Array, kinds: Array | None, links: tuple[Array, Array] | None, smallest: int
) -> Array:
    """Number, from 1, the sets of `smallest` or more `nodes` of one kind that `links` join."""
    if np.count_nonzero(nodes) < smallest:
        return np.zeros(nodes.shape, np.int32)
    woven = np.zeros((2 * nodes.shape[0] - 1, 2 * nodes.shape[1] - 1), bool)
    woven[::2, ::2] = nodes
    for axis, ((a, b), between) in enumerate(
        [(ACROSS, woven[::2, 1::2]), (DOWN, woven[1::2, ::2])]
    ):
        joined = nodes[a] & nodes[b]
        if kinds is not None:
            joined &= kinds[a] == kinds[b]
        between[...] = joined if links is None else joined & links[axis]
    numbers = cv2.connectedComponents(woven.view(np.uint8), connectivity=4)[1]
    numbers = numbers[::2, ::2].astype(np.intp)
    kept = np.bincount(numbers.ravel()) >= smallest
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept).take(numbers)


def _add(patches: Array, more: Array) -> Array:
    return np.where(more > 0, more + patches.max(), patches)


def _grow(cores: Array, may_spread: Array, lattice: Lattice) -> Array:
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
    neighbours = np.where(may_spread.take(neighbours), neighbours, loose)
    colours = lattice.rgb.reshape(-1, 3)
    change = np.abs(colours.take(neighbours, 0) - colours.take(loose, 0).astype(np.float32))
    unlike = unlike / lattice.spacing.take(loose) + change @ np.full(3, 1 / 20, np.float32)
    for limit in _GROWTH:
        offered = patches.take(neighbours) * (unlike < limit)
        best = np.where(offered > 0, unlike, np.inf).argmin(0)
        patches[loose] = taken = offered[best, np.arange(len(loose))]
        left = np.flatnonzero(taken == 0)
        loose, neighbours, unlike = loose[left], neighbours.take(left, 1), unlike.take(left, 1)
    return patches.reshape(cores.shape)


def _labelled_parts(patches: Array, lattice: Lattice, roles: Roles) -> Array:
    """Parts that only labels and colour set off from their patch, such as a picture on a wall."""
    classes, whole = len(roles.building), Regions(patches, lattice)
    count = whole.tally(lattice.labels, classes)
    sure = whole.tally(lattice.labels, classes, lattice.confidence) / np.maximum(count, 1)
    main = np.arange(len(whole)), count.argmax(1)
    large = whole.mean(lattice.spacing**2) * whole.count > _LARGE
    large &= (roles.building | roles.furniture)[main[1]] | (whole.count > 0.03 * patches.size)
    # On a small thing, a label is often right for one part and vague for the rest.
    named = (sure > _VERY_SURE) & roles.named
    apart = np.where(large[:, None], sure > _SURE, named & named[main][:, None])
    apart &= count >= _MIN_LABELLED
    apart[main] = apart[0] = False
    cell = patches * classes + lattice.labels
    nodes = cv2.morphologyEx(apart.take(cell).view(np.uint8), cv2.MORPH_OPEN, _THIN)
    if not nodes.any():
        return np.zeros_like(patches)
    parts = components(nodes.view(bool), cell, None, _MIN_LABELLED)
    kept = _stand_out(parts, patches, lattice, roles)
    return (np.cumsum(kept, dtype=np.int32) * kept).take(parts)


def _stand_out(parts: Array, patches: Array, lattice: Lattice, roles: Roles) -> Array:
    """A label's outline is coarse and spills around a thing; such a halo is no part of its own.

    A true part has another colour than the ring of its patch around it, and its label ends there.
    """
    count, inner = int(parts.max()) + 1, np.flatnonzero(parts > 0)
    around: Array = cv2.dilate(parts.astype(np.uint16), _RING)
    ring = np.flatnonzero((around > 0) & (parts == 0))
    of_inner, of_ring = parts.take(inner), around.take(ring)
    sample = np.zeros(count, np.intp)
    sample[of_inner] = inner
    same_patch = patches.take(ring) == patches.take(sample)[of_ring]
    spilled = ~same_patch & (lattice.labels.take(ring) == lattice.labels.take(sample)[of_ring])

    def colour(nodes: Array, owners: Array) -> Array:
        channels = lattice.rgb.reshape(-1, 3).take(nodes, 0).T
        sums = np.stack([np.bincount(owners, channel, count) for channel in channels])
        return sums / np.maximum(np.bincount(owners, minlength=count), 1)

    contrast = colour(inner, of_inner) - colour(ring[same_patch], of_ring[same_patch])
    halo = np.bincount(of_ring, spilled, count) > _HALO * np.bincount(of_ring, minlength=count)
    building = roles.building[lattice.labels.take(sample)]
    contrast = np.abs(contrast).max(0)
    return np.where(building, contrast > _OTHER_COLOUR / 4, (contrast > _OTHER_COLOUR) & ~halo)
