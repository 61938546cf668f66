"""What is put down and taken away before a standing camera.

The pixels decide, and the finder only says which of them make one thing. So an object that the
finder misses, splits or finds late is no change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.mapping.tracking.carrying import box_of
from depthsight.mapping.tracking.difference import (
    MOVING,
    STANDING,
    Difference,
    grown,
    middle,
    patches,
    share,
)
from depthsight.mapping.tracking.identities import PEOPLE
from depthsight.mapping.tracking.locator import STILL_SHIFT, Location
from depthsight.mapping.tracking.view import View
from depthsight.mapping.tracking.warp import Warp, same_pixels
from depthsight.objects.class_names import classes_among
from depthsight.scene import Change, Scene, SceneObject

_MOST_SHIFT = 6.0  # pixels of a view; a camera that has moved further starts anew
_FEWEST_PIXELS = 9
_CALM = 0.85  # of a thing's pixels, that have to have settled
_MOST = 0.6  # of a thing's visible pixels, that have to differ
_LEAST_VISIBLE = 0.25
_FLAT = 0.015  # metres
_RING = 3  # pixels around a thing, that show the light which falls on it
_OWN_DEPTH = 0.6  # of a thing's thickness; what shows less far behind its front is in its place
_MOST_GAIN = 3.0  # in so much more or less light, colours tell nothing
_MOST_ITEMS = 500


@dataclass(frozen=True, eq=False)
class _Item:
    """A thing on the shelf: its flat indices into the view, and its depth and colour at those."""

    thing: SceneObject
    pixels: Array
    depth: Array
    colour: Array
    light: Array


class Shelf:
    """The stock before a camera, and the view as it was when all was last at rest."""

    def __init__(self, scene: Scene, view: View, location: Location) -> None:
        self._location, self._rest = location, view
        self._items = list(self._stock(scene, view, resize_nearest(scene.instances, view.size)))

    def update(
        self, scene: Scene, view: View, location: Location, is_calm: Array
    ) -> tuple[Change, ...] | None:
        """The changes that have settled; None if the camera no longer looks at this shelf.

        `is_calm` flags the pixels of the view that have not changed for a while.
        """
        warp = Warp(self._rest, view, location.from_camera_at(self._location))
        if not same_pixels(view, self._rest) or warp.shift > _MOST_SHIFT:
            return None
        if warp.shift < STILL_SHIFT:
            warp = Warp(self._rest, view)
        else:
            view = _from_the_old_place(warp)
        is_calm = warp.pull(is_calm.view(np.uint8)).view(bool) & warp.inside
        if not is_calm.any():
            return ()
        instances = warp.pull(resize_nearest(scene.instances, view.size))
        slack = STANDING if warp.is_still else MOVING
        difference = Difference.across(Warp(view, self._rest), slack)
        present = self._stock(scene, view, instances)
        taken = [x for x in self._items if _is_gone(x, present, difference, is_calm)]
        if taken:
            self._vacate(taken, difference)
            difference = Difference.across(Warp(view, self._rest), slack)

        reaching_in = _reaching_in(difference, scene, instances)
        put, accepted = [], np.zeros(view.depth.shape, bool)
        for item in present:
            if (
                share(is_calm.take(item.pixels)) < _CALM
                or share(reaching_in.take(item.pixels)) > 0.3
            ):
                continue
            if self._renew(item, difference):
                accepted.flat[item.pixels] = True
            elif _has_come(item, difference):
                put.append(item)
                taken += self._displaced_by(item, difference)
                self._items.append(item)
                accepted.flat[item.pixels] = True
            elif not self._is_listed(item, difference):
                self._items.append(item)  # it was hidden, or the finder had missed it
        del self._items[:-_MOST_ITEMS]
        settled = is_calm & ~reaching_in & (~difference.nearer | grown(accepted, 2))
        self._settle(view, settled, difference)
        changes = [Change("taken", item.thing) for item in taken]
        changes += [Change("put", scene.objects[_index_of(scene, x.thing)]) for x in put]
        return tuple(changes)

    def _stock(self, scene: Scene, view: View, instances: Array) -> list[_Item]:
        """The scene's objects that can be put and taken."""
        is_person = classes_among(tuple(scene.class_names), PEOPLE)
        order = np.argsort(instances, None, "stable")
        ends = np.cumsum(np.bincount(instances.ravel(), minlength=len(scene.objects) + 1))
        light, items = _light(view), []
        for index, thing in enumerate(scene.objects):
            pixels = order[ends[index] : ends[index + 1]].copy()
            if len(pixels) < _FEWEST_PIXELS or thing.is_support or is_person[thing.label]:
                continue
            if _touches_rim(thing) and not _stands(thing):
                continue
            colour = view.colour.reshape(-1, 3)[pixels]
            items.append(
                _Item(replace(thing, rests_on=None), pixels, view.depth.take(pixels), colour, light)
            )
        return items

    def _vacate(self, taken: Sequence[_Item], difference: Difference) -> None:
        """Empty their places, so that whatever shows in those has come."""
        depth, now = self._rest.depth.copy(), difference.warp.view.depth
        for item in taken:
            self._items.remove(item)
            if not _is_flat(item.thing):
                assert item.thing.size is not None
                tolerance = difference.tolerance.take(item.pixels)
                room = tolerance + np.maximum(tolerance, _OWN_DEPTH * min(item.thing.size))
                behind = np.maximum(item.depth + room, now.take(item.pixels))
                depth.flat[item.pixels] = behind * (item.depth > 0)
        self._rest = replace(self._rest, depth=depth)

    def _renew(self, item: _Item, difference: Difference) -> bool:
        """Whether it is a listed thing that has at most been nudged. Its entry is renewed."""
        for index, old in enumerate(self._items):
            if old.thing.id == item.thing.id and _overlap(old, item) > 0:
                is_partly_hidden = len(item.pixels) < 0.8 * len(old.pixels)
                others = [x for x in self._items if x is not old]
                if not is_partly_hidden and _claimed(item, others, difference) < 0.15:
                    self._items[index] = item
                return True
        return False

    def _is_listed(self, item: _Item, difference: Difference) -> bool:
        return _claimed(item, self._items, difference) > 0.3

    def _displaced_by(self, item: _Item, difference: Difference) -> list[_Item]:
        """Remove the hidden things whose place a new one fills."""
        box, view = box_of(item.thing), difference.warp.view
        if box is None:
            return []
        displaced = []
        for old in self._items:
            if _overlap(old, item) > _MOST:
                scale = old.depth / view.filled.take(old.pixels)
                points = view.points.reshape(-1, 3)[old.pixels] * scale[:, None]
                if share(box.contains(points, -0.1 * float(box.size.min()))) > 0.5:
                    displaced.append(old)
        self._items = [old for old in self._items if old not in displaced]
        return displaced

    def _settle(self, view: View, settled: Array, difference: Difference) -> None:
        """Take the settled pixels into the view at rest, and bring the others to their light."""
        rest = self._rest
        colour = cv2.transform(rest.colour, np.diag(difference.gain))
        cv2.copyTo(view.colour, settled.view(np.uint8), colour)
        is_flicker = (view.depth == 0) & ~difference.recoloured
        self._rest = View(
            colour, np.where(settled & ~is_flicker, view.depth, rest.depth), rest.camera
        )


def _from_the_old_place(warp: Warp) -> View:
    """The later view on the pixels of the view at rest, after a slight move of the camera."""
    rest, view = warp.view, warp.earlier
    depth = warp.pull(view.depth)
    depth = (depth + rest.depth - warp.depth) * ((depth > 0) & warp.inside)
    return View(warp.pull(view.colour, blend=True), np.maximum(depth, 0), rest.camera)


def _is_gone(item: _Item, present: Sequence[_Item], difference: Difference, is_calm: Array) -> bool:
    view, pixels = difference.warp.view, item.pixels
    if any(x.thing.id == item.thing.id and _overlap(item, x) > 0 for x in present):
        return False
    least, greatest = view.depth_range.reshape(-1, 2)[pixels].T
    both, tolerance = (least > 0) & (item.depth > 0), difference.tolerance.take(pixels)
    visible = ~(both & (greatest + tolerance < item.depth))
    if share(visible) < _LEAST_VISIBLE or share(is_calm.take(pixels[visible])) < _CALM:
        return False
    farther = both & (least - tolerance > item.depth)
    if share(farther[visible & both]) > _MOST and share(both[visible]) > _LEAST_VISIBLE:
        return True
    before = item.colour * (_light(view) / item.light)
    return _looks_different(item, before, visible, farther, difference)


def _has_come(item: _Item, difference: Difference) -> bool:
    rest, pixels = difference.warp.earlier, item.pixels
    both = (item.depth > 0) & (rest.depth.take(pixels) > 0)
    nearer, farther = difference.nearer.take(pixels), difference.farther.take(pixels)
    if share(nearer[both]) > _MOST and share(both) > _LEAST_VISIBLE:
        return True
    before = rest.colour.reshape(-1, 3)[pixels] * difference.gain
    return share(farther) < 1 - _MOST and _looks_different(
        item, before, ~farther, nearer, difference
    )


def _looks_different(
    item: _Item, before: Array, counted: Array, moved: Array, difference: Difference
) -> bool:
    """Whether the `counted` pixels have `moved`, or changed in a way that light cannot explain."""
    view, rest = difference.warp.view, difference.warp.earlier
    if share(grown_at(difference.changed, item.pixels[counted])) < 0.3:
        return False
    if max(difference.gain.max(), 1 / difference.gain.min()) > _MOST_GAIN:
        return False
    own = np.zeros(view.depth.shape, bool)
    own.flat[item.pixels] = True
    ring = grown(own, _RING) & ~grown(own, 1) & ~difference.nearer & ~difference.farther
    lit = middle((view.colour[ring] + 4.0) / (rest.colour[ring] * difference.gain + 4))
    now, before = view.colour.reshape(-1, 3)[item.pixels][counted], before[counted] + 1
    shading = middle(now.sum(1) / before.sum(1))
    gains = [lit if ring.any() else 1.0]
    if not _is_flat(item.thing):  # a thing that stands can be in another's shadow
        gains += [shading, gains[0] * shading / np.mean(gains[0])]
    allowed = difference.colour_tolerance + 0.1 * now.max(1)
    differs = (np.abs(np.minimum(before * gain, 255) - now).max(1) > allowed for gain in gains)
    return all(share(flags | moved[counted]) > 0.45 for flags in differs)


def grown_at(flags: Array, pixels: Array) -> Array:
    """Whether there is a flag at or beside each of the flat indices."""
    return grown(flags, 1).take(pixels)


def _reaching_in(difference: Difference, scene: Scene, instances: Array) -> Array:
    """The pixels of all that is new and joins the rim of the picture: an arm, and what it holds."""
    view, rest = difference.warp.view, difference.warp.earlier
    unmeasured = difference.recoloured & ((rest.depth == 0) | (view.depth == 0))
    new = patches(difference.nearer | unmeasured, 4)
    count, numbered = cv2.connectedComponents(grown(new, 1).view(np.uint8))
    parts = np.asarray(numbered, np.int32)
    joined = np.zeros(count, bool)
    for rim in parts[:3], parts[-3:], parts[:, :3], parts[:, -3:]:
        joined[rim] = True
    joined[0] = False
    return joined.take(parts)


def _claimed(item: _Item, others: Sequence[_Item], difference: Difference) -> float:
    """The share of the item's surface that belongs to one of the others."""
    claimed = np.zeros(difference.tolerance.size, bool)
    now = difference.warp.view.depth
    for other in others:
        depth = now.take(other.pixels)
        is_same = np.abs(depth - other.depth) < 2 * difference.tolerance.take(other.pixels)
        claimed[other.pixels[is_same | (depth == 0) | (other.depth == 0)]] = True
    return share(claimed[item.pixels])


def _overlap(item: _Item, other: _Item) -> float:
    """The share of the item's pixels that are the other's too."""
    return share(np.isin(item.pixels, other.pixels, assume_unique=True, kind="table"))


def _light(view: View) -> Array:
    return middle(view.colour[2::6, 2::6].reshape(-1, 3)) + 4.0


def _touches_rim(thing: SceneObject) -> bool:
    (height, width), (x0, y0, x1, y1) = thing.frame_shape, thing.box
    return min(x0, y0, width - x1, height - y1) < 0.01 * width


def _stands(thing: SceneObject) -> bool:
    return thing.height_above_support is not None


def _is_flat(thing: SceneObject) -> bool:
    return thing.size is None or thing.size[2] < _FLAT


def _index_of(scene: Scene, thing: SceneObject) -> int:
    return [x.id for x in scene.objects].index(thing.id)
