"""What is known of each patch, and of how two patches lie. Lengths are metres."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.objects.planes import Planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import Roles
from depthsight.objects.upright import Upright

SURE = 0.5
SCRAP = 14  # nodes; a smaller patch has no say of its own
HAND_HELD = 0.45  # anything longer is furniture or building
_LEDGE = 0.2
_SAME_HUE = 0.07


@dataclass(frozen=True, eq=False)
class Traits:
    """The last axis of each array runs over the patches. Methods take two arrays of patches.

    Attributes:
        unmeasured: it has no depth at all.
        bulging: it curves away from the camera on its left and right.
        topped: some of it faces up.
        plane: its value of `Planes.index`.
        level: things can stand on it.
        sure: the share of its nodes that have its `label`, times their confidence.
        low, high, extent: (3, patches) along `Upright.axes`; `length` is the greatest extent.
        before: (1 + planes, patches), the share of it that lies in front of each plane.
        away: likewise, its mean distance from each plane, in tolerances.
    """

    count: Array
    unmeasured: Array
    bulging: Array
    topped: Array
    plane: Array
    level: Array
    label: Array
    sure: Array
    colour: Array
    low: Array
    high: Array
    extent: Array
    length: Array
    before: Array
    away: Array

    @classmethod
    def of(cls, patches: Regions, planes: Planes, upright: Upright, roles: Roles) -> "Traits":
        """Sum up the nodes of each patch."""
        lattice, mean = patches.lattice, patches.mean
        low, high = patches.bounds(upright.places)
        extent = high - low
        votes = patches.tally(lattice.labels, len(roles.building), lattice.confidence)
        plane = patches.tally(planes.index, len(upright.level)).argmax(1)
        x, turned = lattice.surface.points[0], lattice.surface.normals[0]
        topped = mean(upright.normals[2] > 0.85) > 0.12
        # A ledge or a cabinet's top that is too narrow to be found as a plane still carries things.
        short, long = np.sort(extent[:2], 0)
        ledge = (long > _LEDGE) & (extent[2] < 0.04) & (short > 2 * extent[2])
        ledge |= topped & (short > _LEDGE) & (long > 2 * _LEDGE)
        level = upright.level[plane] | (ledge & (plane == 0))
        level[0] = False
        before, away = _sides(patches, planes)
        return cls(
            count=patches.count,
            unmeasured=patches.readings == 0,
            bulging=mean(x * turned) - mean(x) * mean(turned) > 0.05 * extent[0],
            topped=topped,
            plane=plane,
            level=level,
            label=votes.argmax(1),
            sure=votes.max(1) / np.maximum(patches.count, 1),
            colour=np.stack([mean(lattice.rgb[..., channel]) for channel in range(3)]),
            low=low,
            high=high,
            extent=extent,
            length=extent.max(0),
            before=before,
            away=away,
        )

    def mainland(self) -> Array:
        """For each patch, the largest one in its plane."""
        order, largest = np.argsort(self.count), np.zeros(len(self.before), np.intp)
        largest[self.plane[order]] = order
        return largest[self.plane]

    def alike(self, a: Array, b: Array) -> Array:
        """One colour, under more or less light."""
        total = self.colour.sum(0) + 60
        hue, shade = (self.colour + 20) / total, np.log(total)
        same_hue = np.abs(hue[:, a] - hue[:, b]).sum(0) < _SAME_HUE
        return same_hue & (np.abs(shade[a] - shade[b]) < 0.5)

    def could_be(self, a: Array, b: Array) -> Array:
        """`b` has the colour of `a`, or is dark enough to be `a` in deep shadow."""
        return self.alike(a, b) | (self.colour[:, b] < 0.6 * self.colour[:, a]).all(0)

    def side_by_side(self, a: Array, b: Array) -> Array:
        """Neither is a scrap, nor sits on the other as a lid does."""
        lower, taller = np.sort(self.extent[2, [a, b]], 0)
        same_footing = np.abs(self.low[2, a] - self.low[2, b]) < np.maximum(0.035, 0.4 * taller)
        sizeable = np.minimum(self.count[a], self.count[b]) >= 2 * SCRAP
        return sizeable & same_footing & (self._overlap(2, a, b) > 0.5 * lower)

    def lines(self, a: Array, b: Array) -> Array:
        """`b` is the far wall of a vessel, seen from within, and `a` is its near wall."""
        same_rim = np.abs(self.high[2, a] - self.high[2, b]) < 0.012
        shells = ~self.topped[a] & ~(self.bulging[b] & (self.count[b] > 4 * SCRAP))
        shells &= self.high[1, b] > self.high[1, a] - 0.01
        return shells & same_rim & (self._overlap(0, a, b) > 0.6 * self.extent[0, b])

    def stacked(self, a: Array, b: Array) -> Array:
        """From above, they overlap or nearly."""
        return np.minimum(self._overlap(0, a, b), self._overlap(1, a, b) + 0.08) > 0

    def encloses(self, a: Array, b: Array, margin: float) -> Array:
        """(3, pairs): along each axis, `b` stays within the bounds of `a`."""
        from_below = self.low[:, b] > self.low[:, a] - margin
        return from_below & (self.high[:, b] < self.high[:, a] + margin)

    def _overlap(self, axis: int, a: Array, b: Array) -> Array:
        low, high = self.low[axis], self.high[axis]
        return np.minimum(high[a], high[b]) - np.maximum(low[a], low[b])


def _sides(patches: Regions, planes: Planes) -> tuple[Array, Array]:
    """`before` and `away`, from every few nodes; the stride does not fall into columns."""
    stride = next((s for s in (3, 5, 7) if patches.numbers.shape[1] % s), 1)
    numbers = patches.numbers.ravel()[::stride].astype(np.intp)
    sums = np.zeros((2, len(planes.offsets) + 1, len(patches)))
    for plane, all_offsets in enumerate(planes.offsets, 1):
        offsets = all_offsets.ravel()[::stride]
        sums[:, plane] = [
            np.bincount(numbers, v, len(patches)) for v in (offsets > 1, abs(offsets))
        ]
    count = np.bincount(numbers, minlength=len(patches))
    before, away = sums / np.maximum(count, 1)
    return before, np.where(count > 0, away, np.inf)
