"""Ways to put things on a surface: apart, touching, stacked, leaning, in rows and in heaps."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.frame import Array
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.products import at_rest, product
from depthsight.training.rendering.textures import Textures

Layout = tuple[list[Item], Array]
"""The items, and world_from_camera."""

_SHARED = 2e-5  # square metres by which two footprints may overlap and only touch
_SLIDES = 24


@dataclass
class Pile:
    """Things on the plane z = 0, within `reach` of the origin along x and y, and under `roof`."""

    reach: tuple[float, float]
    textures: Textures
    rng: Generator
    roof: float = 0.6
    items: list[Item] = field(default_factory=list)
    _taken: list[tuple[Array, float]] = field(default_factory=list)  # footprints and tops

    def drop(self, item: Item, place: Array, stack: bool = False, sink: float = 0) -> bool:
        """Lower `item` at `place` until it lands, on another only with `stack`. False if unfit."""
        corners = item.corners()
        footprint = cv2.convexHull((corners[:, :2] + place).astype(np.float32))[:, 0]
        base = max(0, self._height_under(footprint) - sink)
        top = base + corners[:, 2].max()
        if (base > 0 and not stack) or top > self.roof or (np.abs(footprint) > self.reach).any():
            return False
        self.items.append(item.moved((*place, base)))
        self._taken.append((footprint, top))
        return True

    def slide(self, item: Item, start: Array, direction: Array) -> bool:
        """Stand `item` at the first free place from `start` on."""
        footprint = cv2.convexHull(item.corners()[:, :2].astype(np.float32))[:, 0]
        for place in start + 0.014 * np.arange(_SLIDES)[:, None] * direction:
            if not self._height_under((footprint + place).astype(np.float32)):
                return self.drop(item, place)
        return False

    def scatter(self, count: int, spread: float) -> None:
        """Things of all kinds around the origin, often against or on one another."""
        rng, ways = self.rng, (self._beside, self._on_top, self._leaning, self._in_front)
        apart, *moods = rng.dirichlet([0.9, 1, 1, 0.4, 0.7])
        yaw = rng.normal(0, 25)
        for _ in range(3 * count):
            if len(self.items) >= count:
                break
            item = at_rest(product(self.textures, rng, packed=rng.random() < 0.25), rng)
            # People line things up, or lay them across one another.
            turned = rng.choice([0, 0, 90]) + rng.normal(0, 3)
            item = item.tipped(z=yaw + turned if rng.random() < 0.5 else rng.uniform(0, 360))
            if not self.items or rng.random() < apart:
                self.drop(item, rng.uniform(-1, 1, 2) * np.minimum(self.reach, spread))
            else:
                other = self._taken[-1 if rng.random() < 0.5 else rng.integers(len(self._taken))][0]
                ways[rng.choice(len(ways), p=np.divide(moods, sum(moods)))](item, other)

    def _beside(self, item: Item, other: Array) -> None:
        self.slide(item, _middle(other), _direction(self.rng.uniform(0, 360)))

    def _on_top(self, item: Item, other: Array) -> None:
        self.drop(item, _middle(other) + self.rng.normal(0, 0.012, 2), stack=True)

    def _leaning(self, item: Item, other: Array) -> None:
        yaw = self.rng.uniform(0, 360)
        leaning, away = item.tipped(x=-self.rng.uniform(15, 55)).tipped(z=yaw), _direction(yaw)
        reach = ((other - _middle(other)) @ away).max() + 0.15 * leaning.size()[:2].max()
        self.drop(leaning, _middle(other) + reach * away, stack=True, sink=self.roof)

    def _in_front(self, item: Item, _: Array) -> None:
        """With its narrow side to the front, it hides the middle of the widest thing."""
        widest = max((footprint for footprint, _ in self._taken), key=lambda f: np.ptp(f[:, 0]))
        narrow = min(item, item.tipped(z=90), key=lambda turned: turned.size()[0])
        self.slide(narrow, _middle(widest), _direction(self.rng.normal(0, 8)))

    def rows(self, most: int = 24, widest: int = 5) -> None:
        """Blocks of identical packs, flush or a little apart, as in a shop. Add nothing after.

        No block starts after `most` packs, and none has more than `widest` side by side.
        """
        rng, x = self.rng, -self.reach[0] + 0.01
        roof = min(self.roof, 0.4)
        for _ in range(most // 3):
            pack = product(self.textures, rng, packed=True)
            pack = (
                at_rest(pack, rng) if rng.random() < 0.3 else pack.tipped(z=rng.choice([0, 0, 90]))
            )
            pack = pack.scaled(min(1, 0.8 * roof / pack.size()[2]))
            size = pack.size() + rng.choice([0.003, 0.006, rng.uniform(0.005, 0.05)])
            height = pack.size()[2]
            columns, layers = int(rng.integers(widest) + 1), rng.choice([1, 1, 2, 3])
            for column, row in np.ndindex(columns, int(rng.integers(1, 4))):
                corner = x + column * size[0], row * size[1] - self.reach[1] + 0.01
                stacked = layers if rng.random() < 0.8 else rng.integers(layers + 1)
                for layer in range(min(stacked, int(roof / size[2]))):
                    place = corner + size[:2] / 2 + rng.normal(0, (0.0005, 0.003))
                    if (np.abs(place) + size[:2] / 2 <= self.reach).all():
                        self.items.append(pack.moved((*place, layer * height), rng.normal(0, 1.2)))
            x += columns * size[0] + rng.choice([0, 0.03])
            if x > self.reach[0] or len(self.items) > most:
                break

    def heap(self, count: int) -> None:
        """Things thrown in, tilted and pressed a little into one another; at times all alike."""
        rng = self.rng
        same = product(self.textures, rng) if rng.random() < 0.25 else None
        for _ in range(2 * count):
            item = same or product(self.textures, rng)
            flat = item.tipped(x=90) if item.size()[2] > item.size()[1] else item
            tilt = rng.normal(0, 20 if len(self.items) > 2 else 3, 2)
            tilted = flat.tipped(tilt[0], tilt[1], rng.uniform(0, 360))
            sink = 0.6 * (tilted.size()[2] - flat.size()[2]) + 0.015
            self.drop(tilted, rng.uniform(-0.75, 0.75, 2) * self.reach, True, sink)
            if len(self.items) >= count:
                break

    def _height_under(self, footprint: Array) -> float:
        shared = (
            top
            for other, top in self._taken
            if cv2.intersectConvexConvex(footprint, other)[0] > _SHARED
        )
        return max(shared, default=0)


def random_roll(rng: Generator) -> float:
    """Degrees about a camera's axis; most are held nearly level."""
    return rng.normal(0, 3 if rng.random() < 0.8 else 15)


def _middle(footprint: Array) -> Array:
    return np.asarray((footprint.min(0) + footprint.max(0)) / 2)


def _direction(yaw: float) -> Array:
    """Where the front of a thing faces that is turned by so many degrees."""
    return np.array([np.sin(np.radians(yaw)), -np.cos(np.radians(yaw))])
