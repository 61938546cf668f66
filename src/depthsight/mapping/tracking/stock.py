"""One thing on a shelf, and whether the pixels say that it has come or gone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.mapping.tracking.difference import Difference, grown, share
from depthsight.mapping.tracking.matching import look_alike
from depthsight.mapping.tracking.view import NEIGHBOURS, View, middle
from depthsight.objects.measuring import measure_objects
from depthsight.ros.poses import box_of
from depthsight.scene import Scene, SceneObject, id_map

FEWEST_PIXELS = 9
MOST = 0.6
"""Of a thing's visible pixels, that have to differ."""

_LEAST_MEASURED = 0.25  # of its pixels, for the depth to decide
_LEAST_PART, _SMALLEST_PART = 0.08, 30  # of an object that is several things, and pixels
_THINNEST = np.ones((5, 5), np.uint8)
_FLAT = 0.015  # metres
_RING = 3  # pixels around a thing, that show the light which falls on it
_TOUCHED, _REPAINTED = 0.3, 0.4  # of its pixels: at changed patches, and of another colour
_PLAIN = 5.0  # grey levels of spread
_SAME_PRINT = 0.7  # the correlation of two pictures of one thing in other light
_COLOUR_ERROR = 0.08  # of a colour, which light of another hue or angle leaves unexplained
_MOST_GAIN = 3.0  # in so much more or less light, colours tell nothing
_OWN_DEPTH = 0.6  # of a thing's thickness; what shows less far behind its front is in its place
_LEAST_ROOM = 0.03  # metres, the same for a thing whose thickness does not show
_SAME_PLACE = 0.7
_AS_WIDE, _FLUSH = 0.7, 0.3  # of the wider of two bands: the other's width, and its way aside


@dataclass(frozen=True, eq=False)
class StockItem:
    """A thing as a standing camera saw it.

    Attributes:
        pixels: (N,) flat indices into the view.
        depth, colour: at those.
        bounds: x0, y0, x1, y1 on the view, outside which it has no pixel.
    """

    thing: SceneObject
    pixels: Array
    depth: Array
    colour: Array
    bounds: tuple[int, ...]

    @classmethod
    def cut_out(cls, thing: SceneObject, pixels: Array, view: View) -> "StockItem":
        """From the view that shows it."""
        colour = view.colour.reshape(-1, 3)[pixels]
        y, x = np.divmod(pixels, view.size[0])
        bounds = int(x.min()), int(y.min()), int(x.max()), int(y.max())
        return cls(thing, pixels, view.depth.take(pixels), colour, bounds)

    @property
    def is_flat(self) -> bool:
        """It is not known to rise from what it lies on."""
        return self.thing.size is None or self.thing.size[2] < _FLAT

    def part(self, flags: Array, thing: SceneObject | None = None) -> "StockItem":
        """Only its flagged pixels."""
        columns = self.pixels[flags], self.depth[flags], self.colour[flags]
        return StockItem(thing or self.thing, *columns, self.bounds)

    def relit(self, gain: Array) -> "StockItem":
        """In light that has grown by the (3,) `gain`."""
        return replace(self, colour=self.colour * gain)

    def is_near(self, other: "StockItem") -> bool:
        """Whether they may share a pixel; a quick test, as a full shelf has many pairs."""
        (x0, y0, x1, y1), (left, top, right, bottom) = self.bounds, other.bounds
        return x0 <= right and left <= x1 and y0 <= bottom and top <= y1

    def overlap(self, other: "StockItem") -> float:
        """The share of its pixels that are the other's too."""
        if not self.is_near(other):
            return 0.0
        return share(np.isin(self.pixels, other.pixels, kind="table"))

    def mask(self, view: View, flags: Array | bool = True) -> Array:
        """(h, w) bool: its pixels, or the flagged ones."""
        mask = np.zeros(view.depth.shape, bool)
        mask.flat[self.pixels] = flags
        return mask

    def against(self, difference: Difference) -> tuple[Array, Array]:
        """For each of its pixels, whether the later view shows something before it, or behind."""
        least, greatest = difference.warp.view.depth_range.reshape(-1, 2)[self.pixels].T
        both, tolerance = (least > 0) & (self.depth > 0), difference.tolerance.take(self.pixels)
        return both & (greatest + tolerance < self.depth), both & (least - tolerance > self.depth)

    def is_gone(self, difference: Difference, visible: Array) -> bool:
        """Whether its `visible` pixels show what lay behind it, or another thing."""
        view, (_, farther) = difference.warp.view, self.against(difference)
        measured = (self.depth > 0) & (view.depth.take(self.pixels) > 0)
        if _mostly(farther[visible], measured[visible]):
            return True
        return share(visible) > MOST and self._looks_different(
            self.colour, visible, farther, difference
        )

    def has_come(self, difference: Difference) -> bool:
        """Whether it stands before what the earlier view showed, or covers that."""
        earlier, pixels = difference.warp.earlier, self.pixels
        nearer, farther = difference.nearer.take(pixels), difference.farther.take(pixels)
        if _mostly(nearer, (self.depth > 0) & (earlier.depth.take(pixels) > 0)):
            return True
        before = earlier.colour.reshape(-1, 3)[pixels] * difference.gain
        is_revealed = share(farther) > 1 - MOST
        return not is_revealed and self._looks_different(before, ~farther, nearer, difference)

    def replaces(self, taken: "StockItem") -> bool:
        """Whether it is another kind of thing, in the space that a taken one filled."""
        thickness = min(taken.thing.size or (0.0,))
        gap = self._gap_behind(taken)
        is_within = gap < max(_LEAST_ROOM, _OWN_DEPTH * thickness) and self.overlap(taken) > MOST
        return is_within and not self._is_like(taken)

    def is_back(self, taken: "StockItem") -> bool:
        """Whether it is a taken thing, or its like, exactly where that stood."""
        is_there = min(self.overlap(taken), taken.overlap(self)) > _SAME_PLACE
        return is_there and abs(self._gap_behind(taken)) < _LEAST_ROOM and self._is_like(taken)

    def displaces(self, hidden: "StockItem", view: View) -> bool:
        """Whether it fills the space of another kind of thing that it hides."""
        box = box_of(self.thing)
        if box is None or hidden.overlap(self) < MOST or self._is_like(hidden):
            return False
        scale = hidden.depth / view.filled.take(hidden.pixels)
        points = view.points.reshape(-1, 3)[hidden.pixels] * scale[:, None]
        return share(box.contains(points, -0.1 * float(box.size.min()))) > 0.5

    def solid_part(self, flags: Array, view: View) -> Array | None:
        """The largest piece of its flagged pixels, if that is enough to be a thing of its own."""
        if np.count_nonzero(flags) < _SMALLEST_PART:
            return None
        pieces = (piece.take(self.pixels) for piece in solid_pieces(self.mask(view, flags)))
        largest = max(pieces, key=np.count_nonzero, default=None)
        return largest if largest is not None and share(largest) > _LEAST_PART else None

    def measured_part(self, flags: Array, view: View, scene: Scene) -> "StockItem":
        """Its flagged pixels as a thing, measured in the depth that it was seen with."""
        thing, frame = self.thing, scene.frame
        mask = resize_nearest(grown(self.mask(view, flags), 1).view(np.uint8), frame.size)
        mask = mask & thing.mask
        if not mask.any():
            return self.part(flags)
        part = object_at(mask, thing.label, thing.confidence, _as_seen(scene, [thing]))
        return self.part(flags, replace(part, id=thing.id))

    def continues(self, other: "StockItem", view: View) -> bool:
        """Whether the two are bands of one body: as wide, flush, one on the other, and unalike.

        Things that are stacked so exactly are nearly always of one kind.
        """
        ours, theirs = self.thing, other.thing
        if not (ours.size and theirs.size and ours.up and ours.position and theirs.position):
            return False
        narrow, wide = sorted([ours.size[0], theirs.size[0]])
        aside = np.linalg.norm(np.cross(np.subtract(ours.position, theirs.position), ours.up))
        aside -= abs(ours.size[1] - theirs.size[1]) / 2  # of a lower band, only the front shows
        if narrow < _AS_WIDE * wide or aside > _FLUSH * wide:
            return False
        usual = (middle(item.colour)[None] for item in (self, other))  # whatever a lid looks like
        if self._is_like(other) or look_alike(*usual):
            return False
        return bool(grown(self.mask(view), _RING).take(other.pixels).any())

    def joined(self, other: "StockItem", scene: Scene) -> "StockItem":
        """Both as one thing, which has this one's id and class."""
        thing, both = self.thing, (self, other)
        mask, seen = thing.mask | other.thing.mask, _as_seen(scene, [thing, other.thing])
        whole = object_at(mask.view(np.uint8), thing.label, thing.confidence, seen)
        columns = zip(*((x.pixels, x.depth, x.colour) for x in both), strict=True)
        pixels, depth, colour = map(np.concatenate, columns)
        pairs = list(zip(self.bounds, other.bounds, strict=True))
        bounds = *map(min, pairs[:2]), *map(max, pairs[2:])
        return StockItem(replace(whole, id=thing.id), pixels, depth, colour, bounds)

    def _gap_behind(self, other: "StockItem") -> float:
        _, own, others = np.intersect1d(self.pixels, other.pixels, True, return_indices=True)
        depth, other_depth = self.depth[own], other.depth[others]
        return float(middle((depth - other_depth)[(depth > 0) & (other_depth > 0)]))

    def _is_like(self, other: "StockItem") -> bool:
        return look_alike(np.minimum(other.colour, 255), self.colour)

    def _looks_different(
        self, before: Array, counted: Array, moved: Array, difference: Difference
    ) -> bool:
        """Whether the `counted` pixels have `moved`, or changed in a way that light cannot."""
        view, earlier = difference.warp.view, difference.warp.earlier
        is_touched = grown(difference.changed, 1).take(self.pixels[counted])
        if share(is_touched) < _TOUCHED or difference.light_change > _MOST_GAIN:
            return False
        own = self.mask(view)
        ring = grown(own, _RING) & ~grown(own, 1) & ~difference.nearer & ~difference.farther
        now, before = view.colour.reshape(-1, 3)[self.pixels[counted]], before[counted] + 1
        if _correlation(before, now) > _SAME_PRINT and share(moved[counted]) < _REPAINTED:
            return False
        gains = [np.ones(3)]
        if ring.any():
            gains.append(middle((view.colour[ring] + 1.0) / (earlier.colour[ring] + 1.0)))
            gains[-1] /= difference.gain
        if not self.is_flat:  # it can be in a shadow
            shading = middle(now.sum(1) / before.sum(1))
            gains += [gain * shading / gain.mean() for gain in gains]
        allowed = difference.colour_tolerance + _COLOUR_ERROR * now.max(1)
        errors = (np.abs(np.minimum(before * gain, 255) - now).max(1) for gain in gains)
        return all(share((error > allowed) | moved[counted]) > _REPAINTED for error in errors)


def object_at(mask: Array, label: int, confidence: float, scene: Scene) -> SceneObject:
    """The measured object of an (H, W) uint8 mask, which must not be empty."""
    x, y, width, height = cv2.boundingRect(mask)
    box, own = (x, y, x + width, y + height), mask[y : y + height, x : x + width] > 0
    thing = SceneObject(label, confidence, box, own, scene.labels.shape[:2])
    return measure_objects(scene, [thing], id_map([thing], thing.frame_shape))[0]


def _as_seen(scene: Scene, things: Sequence[SceneObject]) -> Scene:
    """The scene with the depth that these things were seen with."""
    if scene.frame.depth is None:
        return scene
    depth = scene.frame.depth.copy()
    for thing in things:
        if thing.crop is not None:
            x0, y0, x1, y1 = thing.box
            depth[y0:y1, x0:x1] = thing.crop.depth
    return replace(scene, frame=replace(scene.frame, depth=depth))


def as_wholes(items: Sequence[StockItem], view: View, scene: Scene) -> list[SceneObject]:
    """The things that came or went together, where the finder may have cut one into bands."""
    wholes: list[StockItem] = []
    for item in sorted(items, key=lambda item: -len(item.pixels)):
        at = next((i for i, whole in enumerate(wholes) if whole.continues(item, view)), None)
        if at is None:
            wholes.append(item)
        else:
            wholes[at] = wholes[at].joined(item, scene)
    return [whole.thing for whole in wholes]


def solid_pieces(flags: Array) -> list[Array]:
    """The (h, w) masks of the pieces that are large and thick enough to be things."""
    mask = cv2.morphologyEx(flags.view(np.uint8), cv2.MORPH_CLOSE, NEIGHBOURS)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _THINNEST)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[1:, cv2.CC_STAT_AREA].tolist()
    return [pieces == number for number, area in enumerate(areas, 1) if area >= _SMALLEST_PART]


def claimed_share(item: StockItem, others: Sequence[StockItem], difference: Difference) -> float:
    """The share of the item's surface that belongs to one of the others."""
    if not (near := list(filter(item.is_near, others))):
        return 0.0
    claimed = np.zeros(difference.tolerance.size, bool)
    for other in near:
        before, behind = other.against(difference)
        claimed[other.pixels[~before & ~behind]] = True
    return share(claimed[item.pixels])


def _correlation(first: Array, second: Array) -> float:
    """Of the patterns in two sets of (N, 3) colours. Plain ones have none."""
    first, second = first - first.mean(0), second - second.mean(0)
    spreads = [np.mean(x * x) + _PLAIN**2 for x in (first, second)]
    return float(np.mean(first * second) / np.sqrt(spreads[0] * spreads[1]))


def _mostly(flags: Array, measured: Array) -> bool:
    return share(measured) > _LEAST_MEASURED and share(flags[measured]) > MOST
