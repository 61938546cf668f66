"""Rendered places with what NYUv2 lacks: robots' views, halls, table tops, steps and drops."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from depthsight.frame import Array, Size
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.training.floor import views
from depthsight.training.floor.views import FLOOR, NOT_FLOOR, UNLABELLED, View
from depthsight.training.rendering import furniture
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.picture import render
from depthsight.training.rendering.products import at_rest, product
from depthsight.training.rendering.rays import cast
from depthsight.training.rendering.solids import Solid, camera_pose
from depthsight.training.rendering.textures import Textures

# For each kind of camera: its share, and the ranges of its height and of its degrees below level.
_CAMERAS = {
    "robot": (0.3, (0.1, 0.8), (-20, 30)),
    "tall robot": (0.1, (0.7, 1.3), (-10, 50)),
    "hand": (0.17, (1.1, 1.9), (-5, 60)),
    "over a table": (0.22, (0.3, 1.1), (15, 90)),  # its height is over the table's top
    "down": (0.07, (0.2, 2.0), (45, 100)),
    "high": (0.07, (2.0, 6.0), (15, 100)),
    "up": (0.07, (0.2, 1.7), (-85, -15)),
}
# Shares of the places:
_STEPPED = 0.2
_HALL = 0.2
_OUTDOORS = 0.07
_BARE = 0.15
_LITTERED = 0.15
_IN_VIEW = 0.003  # of the picture; a level that shows less cannot be known to be underfoot


@dataclass(frozen=True, eq=False)
class Place:
    """Solids around a camera that is over the origin.

    Attributes:
        levels: the heights of the first solids, which are floors; the camera is over the first.
    """

    solids: list[Solid]
    levels: list[float]
    pose: Array

    @classmethod
    def random(cls, textures: Textures, rng: Generator) -> "Place":
        """A furnished room, hall or yard."""
        kind = rng.choice(list(_CAMERAS), p=[share for share, _, _ in _CAMERAS.values()])
        height, pitch = (rng.uniform(*bounds) for bounds in _CAMERAS[kind][1:])
        pitch, yaw = min(pitch, 90), rng.uniform(-50, 50)
        scale = 3.5 if rng.random() < _HALL or height > 2.4 else 1.0
        left, right, ahead = scale * rng.uniform((0.6, 0.6, 1.0), (3.5, 3.5, 6))
        (floor,), walls, ceiling = (
            item.parts
            for item in furniture.room((-left, -2 * scale), (right, ahead), textures, rng)
        )
        shell = [*walls, *ceiling] if rng.random() > _OUTDOORS else []
        if height > 2.4:
            shell = [*walls, *(wall.moved(np.eye(3), (0, 0, 2.4)) for wall in walls)]
        floors, levels, items = [floor], [0.0], []
        reach = min(height / math.tan(math.radians(max(pitch, 1))), 1.3)
        if kind == "over a table":
            top = rng.uniform(0.35, 0.6) if rng.random() < 0.15 else rng.uniform(0.68, 0.95)
            items.append(_laid_table(top, textures, rng).moved((0, reach, 0)).moved((0, 0, 0), yaw))
            height += top
        elif rng.random() < _STEPPED and kind != "up":
            floors, levels = _steps(floor, height, pitch, yaw, textures, rng)
            shell += [wall.moved(np.eye(3), (0, 0, -2.4)) for wall in walls if shell]
        elif rng.random() < _LITTERED:
            items.append(
                _litter((1.0, 1.0), textures, rng).moved((0, reach, 0)).moved((0, 0, 0), yaw)
            )
        for _ in range(0 if rng.random() < _BARE else rng.integers(1, 12)):
            item = _furnishing(textures, rng)
            spot = rng.uniform((-min(left, 4), 0), (min(right, 4), min(ahead, 7)))
            if len(levels) == 1 and math.hypot(*spot) > 0.6 * math.hypot(*item.size()[:2]) + 0.1:
                facing = rng.choice([0, 0, 90, -90, rng.uniform(0, 360)])
                items.append(item.moved((*spot, 0), facing))
            elif len(levels) > 1 and spot[1] > 2:
                items.append(item.moved((*spot, levels[-1]), rng.uniform(0, 360)))
        pose = camera_pose((0, 0, height), yaw, pitch, views.random_roll(abs(pitch), rng))
        return cls(
            [*floors, *shell, *(part for item in items for part in item.parts)], levels, pose
        )

    def view(self, grid: Size, textures: Textures | None, rng: Generator) -> View:
        """What the camera sees. Without `textures` the picture is black, which is quicker."""
        size, picture_size = inputs.cue_size(grid), (grid[0] * PATCH, grid[1] * PATCH)
        lens = views.random_lens(size, rng)
        picture = np.zeros((picture_size[1], picture_size[0], 3), np.uint8)
        if textures is not None:
            fine = lens.resized(size, picture_size)
            picture = render(self.solids, fine, self.pose, picture_size, textures, rng).frame.rgb
        hits = cast(self.solids, lens, self.pose, size)
        on_floor = (hits.solid < len(self.levels)) & (hits.face == 2)
        parts = np.select([hits.solid < 0, on_floor], [UNLABELLED, FLOOR], NOT_FLOOR)
        shares = np.bincount(hits.solid[parts == FLOOR], minlength=len(self.levels)) / parts.size
        underfoot = self.levels[int(np.argmax(shares > _IN_VIEW))]
        height = self.pose[2, 3] - underfoot
        return View(picture, hits.depth, lens, parts.astype(np.uint8), self.pose[2, :3], height)


def _steps(
    floor: Solid, height: float, pitch: float, yaw: float, textures: Textures, rng: Generator
) -> tuple[list[Solid], list[float]]:
    """A step or stairs, up or down, or the edge of a platform, a little way into the view."""
    count = 1 if rng.random() < 0.65 else int(rng.integers(2, 9))
    rise = rng.uniform(0.1, 0.24) * (1 if rng.random() < 0.35 else -1)
    if count == 1 and rise < 0 and rng.random() < 0.3:
        rise = -rng.uniform(0.25, 1.4)
    nearest = height / math.tan(math.radians(np.clip(pitch + 24, 12, 89)))
    edge = nearest + rng.uniform(0.05, 1.2) ** 2 * (0.5 + height)
    edges = [-30, *(edge + 0.28 * np.arange(count)), 40]
    levels = [rise * step for step in range(count + 1)]
    beyond = floor.look if rng.random() < 0.6 else textures.material(rng)
    heading = camera_pose((0, 0, 0), yaw + rng.normal(0, 25), -90)[:3, :3]
    return [
        furniture.block((-30, near, -4), (30, far, level), beyond if level else floor.look).moved(
            heading, (0, 0, 0)
        )
        for near, far, level in zip(edges, edges[1:], levels, strict=False)
    ], levels


def _laid_table(top: float, textures: Textures, rng: Generator) -> Item:
    size = rng.uniform((0.6, 0.5), (2.4, 1.4))
    table, things = furniture.table((*size, top), textures, rng), _litter(size, textures, rng)
    laid = Item(table.parts + things.moved((0, 0, top)).parts)
    return laid.moved((*rng.normal(0, 0.15, 2), 0), rng.normal(0, 25))


def _litter(size: ArrayLike, textures: Textures, rng: Generator) -> Item:
    """Up to a dozen small things on a rectangle around the origin."""
    parts: list[Solid] = []
    for _ in range(rng.integers(0, 12)):
        spot = np.clip(rng.normal(0, 0.25, 2), np.multiply(size, -0.4), np.multiply(size, 0.4))
        parts += at_rest(product(textures, rng), rng).moved((*spot, 0), rng.uniform(0, 360)).parts
    return Item(tuple(parts))


def _furnishing(textures: Textures, rng: Generator) -> Item:
    def crate(low: tuple[float, ...], high: tuple[float, ...]) -> Item:
        return Item((Solid((0, 0, 0), rng.uniform(low, high), textures.material(rng)),)).tipped()

    makers = (
        lambda: furniture.table(rng.uniform((0.6, 0.5, 0.4), (2.2, 1.1, 0.95)), textures, rng),
        lambda: furniture.chair(textures, rng),
        lambda: furniture.chair(textures, rng),
        lambda: furniture.sofa(textures, rng),
        lambda: furniture.person(textures, rng),
        lambda: furniture.shelving(
            rng.uniform((0.6, 0.3, 0.8), (2, 0.7, 2.2)), 4, 1, textures, rng
        ),
        lambda: crate((0.2, 0.2, 0.1), (1.2, 0.8, 1.9)),
        lambda: crate((0.9, 1.8, 0.3), (2.0, 2.1, 0.65)),  # a bed
        lambda: at_rest(product(textures, rng), rng),
    )
    return makers[rng.integers(len(makers))]()
