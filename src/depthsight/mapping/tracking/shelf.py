"""What is put down and taken away before a standing camera.

The pixels decide, and the finder only says which of them make one thing. So an object that the
finder misses, splits or finds late is no change, and one of a row that it took for a whole is.
"""

from dataclasses import replace

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.mapping.tracking.difference import (
    MOVING,
    STANDING,
    Difference,
    grown,
    patches,
    share,
)
from depthsight.mapping.tracking.locator import STILL_SHIFT, Location
from depthsight.mapping.tracking.stock import (
    FEWEST_PIXELS,
    MOST,
    StockItem,
    as_wholes,
    claimed_share,
    object_at,
    solid_pieces,
)
from depthsight.mapping.tracking.view import View
from depthsight.mapping.tracking.warp import Warp, same_pixels
from depthsight.objects.class_names import classes_among
from depthsight.scene import PEOPLE, Change, Scene, SceneObject

_MOST_SHIFT = 6.0  # pixels of a view; a camera that has moved further starts anew
_RIM = 3  # pixels of a view; many cameras give no depth in the outermost
# Shares of a thing's pixels.
_CALM = 0.85
_LEAST_VISIBLE = 0.25
_HELD = 0.3
_SHIFTED = 0.08  # that lie in new space, or have left the old, if it was pushed
_LISTED = 0.3
_WHOLE = 0.8
_MOST_ITEMS, _MOST_TAKEN = 500, 32


class Shelf:
    """The stock before a camera, and the view as it was where it was last at rest."""

    def __init__(self, scene: Scene, view: View, location: Location) -> None:
        self._location, self._rest = location, view
        self._items = _stock(scene, view, resize_nearest(scene.instances, view.size))
        self._taken: list[StockItem] = []

    def update(
        self, scene: Scene, view: View, location: Location, is_calm: Array
    ) -> tuple[Change, ...] | None:
        """The changes that have settled; None if the camera no longer looks at this shelf.

        `is_calm` flags the pixels of the view that have not changed for a while.
        """
        warp = Warp(self._rest, view, location.from_camera_at(self._location))
        if not same_pixels(view, self._rest) or warp.shift > _MOST_SHIFT:
            return None
        if view.is_dark or not view.depth.any():
            return ()
        if self._rest.is_dark or not self._rest.depth.any():
            return None
        if warp.shift < STILL_SHIFT:
            warp = Warp(self._rest, view)
        else:
            view = _from_the_old_place(warp)
        is_calm = warp.pull(is_calm.view(np.uint8)).view(bool) & warp.inside
        difference = Difference.across(
            Warp(view, self._rest), STANDING if warp.is_still else MOVING
        )
        present = _stock(scene, view, warp.pull(resize_nearest(scene.instances, view.size)))
        reaching_in = _reaching_in(difference)
        self._items = [item.relit(difference.gain) for item in self._items]
        self._taken = [item.relit(difference.gain) for item in self._taken[-_MOST_TAKEN:]]
        taken = self._take(scene, present, difference, is_calm, reaching_in)
        present += _overlooked(scene, present, taken, difference, is_calm & ~reaching_in)
        put, accepted = [], np.zeros(view.depth.shape, bool)
        for item in present:
            is_held = share(reaching_in.take(item.pixels)) > _HELD
            is_held = is_held and not any(map(item.is_back, self._taken))
            if is_held or share(is_calm.take(item.pixels)) < _CALM:
                continue
            accepted.flat[item.pixels] = True
            if new := self._list(item, scene, difference):
                put.append(new)
                displaced = [old for old in self._items if new.displaces(old, view)]
                taken += [old for old in displaced if old.thing is not item.thing]
                self._items = [old for old in self._items if old not in taken]
        del self._items[:-_MOST_ITEMS]
        is_open = ~reaching_in & ~difference.nearer
        self._settle(view, is_calm & (is_open | grown(accepted, 2)), difference)
        return (
            *(Change("taken", replace(x, rests_on=None)) for x in as_wholes(taken, view, scene)),
            *(Change("put", x) for x in as_wholes(put, view, scene)),
        )

    def _take(
        self,
        scene: Scene,
        present: list[StockItem],
        difference: Difference,
        is_calm: Array,
        reaching_in: Array,
    ) -> list[StockItem]:
        """Strike what has gone off the list."""
        view, taken, staying = difference.warp.view, [], []
        covered = reaching_in | grown(patches(difference.nearer, STANDING.patch), 1)
        for item in self._items:
            before, behind = item.against(difference)
            visible = ~before & ~covered.take(item.pixels)
            is_plain = share(visible) > _LEAST_VISIBLE
            is_plain &= share(is_calm.take(item.pixels[visible])) > _CALM
            same = _with_its_id(item, present) if is_plain else None
            was_pushed = same and share(difference.nearer.take(same.pixels)) > _SHIFTED
            if not is_plain or was_pushed:
                staying.append(item)
            elif same is None and item.is_gone(difference, visible):
                taken.append(item)
            elif (part := item.solid_part(behind, view)) is not None:
                taken.append(item.measured_part(part, view, scene))
                rest = ~grown(item.mask(view, part), 1).take(item.pixels)
                if np.count_nonzero(rest) >= FEWEST_PIXELS:
                    staying.append(item.part(rest))
            else:
                staying.append(item)
        self._items = staying
        self._taken.extend(taken)
        return taken

    def _list(self, item: StockItem, scene: Scene, difference: Difference) -> StockItem | None:
        """Enter a thing that shows. What is new of it is returned."""
        old = _with_its_id(item, self._items)
        others = [other for other in self._items if other is not old]
        claimed = claimed_share(item, others, difference)
        if old is not None:
            new = self._new_part(item, scene, difference)
            is_whole = len(item.pixels) > _WHOLE * len(old.pixels) and claimed < _LISTED / 2
            if new or is_whole or share(difference.changed.take(item.pixels)) > _SHIFTED:
                self._items = [*others, item]
            return new
        if item.has_come(difference) or (
            claimed < _LISTED and any(map(item.replaces, self._taken))
        ):
            new = item
        else:
            new = self._new_part(item, scene, difference)
        if new or claimed < _LISTED:  # if it is not new, it was hidden or the finder had missed it
            listed = new or item
            parts = [x for x in others if claimed_share(x, [listed], difference) > _WHOLE]
            parts = [x for x in parts if share(x.against(difference)[0]) < _LISTED]
            self._items = [*(x for x in others if x not in parts), listed]
        if new:
            self._taken = [taken for taken in self._taken if new.overlap(taken) < _LISTED]
        return new

    def _new_part(self, item: StockItem, scene: Scene, difference: Difference) -> StockItem | None:
        """What was added to listed things, with which the finder makes one object of it."""
        view = difference.warp.view
        part = item.solid_part(difference.nearer.take(item.pixels), view)
        if part is None:
            return None
        sharing = (old for old in self._items if old.overlap(item) > 0)
        was_pushed = any(share(old.against(difference)[1]) > _SHIFTED for old in sharing)
        return None if was_pushed else item.measured_part(part, view, scene)

    def _settle(self, view: View, settled: Array, difference: Difference) -> None:
        """Take the settled pixels into the view at rest, and bring the others to their light."""
        rest = self._rest
        colour = cv2.transform(rest.colour, np.diag(difference.gain))
        cv2.copyTo(view.colour, settled.view(np.uint8), colour)
        is_flicker = (view.depth == 0) & ~difference.recoloured
        depth = np.where(settled & ~is_flicker, view.depth, rest.depth)
        self._rest = View(colour, depth, rest.camera)


def _stock(scene: Scene, view: View, instances: Array) -> list[StockItem]:
    """The scene's objects that can be put and taken. `instances` is their id map on the view."""
    is_person = classes_among(tuple(scene.class_names), PEOPLE)
    order = np.argsort(instances, None, "stable")
    ends = np.cumsum(np.bincount(instances.ravel(), minlength=len(scene.objects) + 1))
    return [
        StockItem.cut_out(thing, order[start:end].copy(), view)
        for thing, start, end in zip(scene.objects, ends[:-1], ends[1:], strict=True)
        if end - start >= FEWEST_PIXELS
        and not (thing.is_support or is_person[thing.label] or _juts_in(thing, view))
    ]


def _overlooked(
    scene: Scene,
    present: list[StockItem],
    taken: list[StockItem],
    difference: Difference,
    is_open: Array,
) -> list[StockItem]:
    """Things without an id, where the depth shows one and the finder does not."""
    view, found = difference.warp.view, []
    for item in taken:
        stays = ~item.against(difference)[1] & (view.depth.take(item.pixels) > 0)
        is_swapped = not item.is_flat and share(stays) > _WHOLE
        if is_swapped and not any(other.overlap(item) > MOST for other in present):
            thing = replace(item.thing, id=None, rests_on=None)
            found.append(StockItem.cut_out(thing, item.pixels, view))
    if not (difference.nearer & is_open).any():
        return found
    is_person = classes_among(tuple(scene.class_names), PEOPLE)
    is_known = is_person.take(resize_nearest(scene.labels, view.size))
    for item in present + found:
        is_known.flat[item.pixels] = True
    for piece in solid_pieces(difference.nearer):
        if share(is_open[piece]) > _CALM and share(is_known[piece]) < _SHIFTED:
            mask = resize_nearest(piece.view(np.uint8), scene.frame.size)
            if mask.any():
                label = int(np.bincount(scene.labels[mask > 0]).argmax())
                thing = object_at(mask, label, float(scene.confidence[mask > 0].mean()), scene)
                if not thing.is_support:
                    found.append(StockItem.cut_out(thing, np.flatnonzero(piece), view))
    return found


def _juts_in(thing: SceneObject, view: View) -> bool:
    """It comes from outside the picture, and stands on nothing."""
    (height, width), (x0, y0, x1, y1) = thing.frame_shape, thing.box
    at_rim = min(x0, y0, width - x1, height - y1) < _RIM * width / view.size[0]
    return at_rim and thing.height_above_support is None


def _with_its_id(item: StockItem, others: list[StockItem]) -> StockItem | None:
    """The same thing among the others, unless it has left its place."""
    if item.thing.id is None:
        return None
    return next((x for x in others if x.thing.id == item.thing.id and item.overlap(x) > 0), None)


def _from_the_old_place(warp: Warp) -> View:
    """The later view on the pixels of the view at rest, after a slight move of the camera."""
    rest, view = warp.view, warp.earlier
    depth = warp.pull(view.depth)
    depth = (depth + rest.depth - warp.depth) * ((depth > 0) & warp.inside)
    return View(warp.pull(view.colour, blend=True), np.maximum(depth, 0), rest.camera)


def _reaching_in(difference: Difference) -> Array:
    """The pixels of all that is new and joins the rim of the picture: an arm, and what it holds."""
    view, rest = difference.warp.view, difference.warp.earlier
    is_unmeasured = difference.recoloured & ((rest.depth == 0) != (view.depth == 0))
    new = grown(patches(difference.nearer | is_unmeasured, STANDING.patch), 2)
    count, numbered = cv2.connectedComponents(new.view(np.uint8))
    parts, joined = np.asarray(numbered, np.intp), np.zeros(count, bool)
    for rim in parts[:_RIM], parts[-_RIM:], parts[:, :_RIM], parts[:, -_RIM:]:
        joined[rim] = True
    joined[0] = False
    return joined.take(parts)
