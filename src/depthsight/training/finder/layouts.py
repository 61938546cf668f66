"""Random tables, shelves, bins and rooms, each with a camera that looks at it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from depthsight.frame import Array
from depthsight.objects.roles import Kind
from depthsight.training.finder import crowds
from depthsight.training.finder.arranging import Layout, Pile, random_roll
from depthsight.training.rendering import furniture
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.products import product
from depthsight.training.rendering.solids import BOX, CYLINDER, Solid, camera_pose, looking_at, turn
from depthsight.training.rendering.textures import Textures

_ON_A_WRIST = (0.2, 0.06)  # the share of the cameras at shelves and bins, and at tables


def random_layout(textures: Textures, rng: Generator) -> Layout:
    """One of all kinds."""
    maker = list(_SHARES)[rng.choice(len(_SHARES), p=list(_SHARES.values()))]
    items, pose = maker(textures, rng)
    if maker is not _room and rng.random() < _ON_A_WRIST[maker is _table]:
        items.append(_fingers(pose, textures, rng))
    return items, pose


def _fingers(pose: Array, textures: Textures, rng: Generator) -> Item:
    """A wrist camera sees its own gripper at the picture's edge. That is no object."""
    ahead, width, length, apart = rng.uniform((0.12, 0.02, 0.03, 0.15), (0.28, 0.07, 0.1, 0.55))
    shade = rng.uniform(0.08, 0.7) ** 2 + 0.1
    look = replace(textures.material(rng), tint=(shade,) * 3, tile=0.1)
    edge = rng.choice([-1, 1]) * (0.5 * ahead - rng.uniform(0, 0.3) * length)
    size, tilt = (width, length, rng.uniform(0.01, 0.04)), rng.uniform(-30, 30)
    pads = [Solid((x * apart * ahead, edge, ahead), size, look, axes=turn(x=tilt)) for x in (-1, 1)]
    return Item(tuple(pad.moved(pose[:3, :3], pose[:3, 3]) for pad in pads), Kind.STRUCTURE)


def _table(textures: Textures, rng: Generator) -> Layout:
    size = rng.uniform((0.7, 0.6, 0.45), (2, 2.2, 0.9))
    height = size[2] if rng.random() < 0.88 else 0  # or the things stand on the floor
    pile = Pile((size[0] / 2, size[1] / 2), textures, rng)
    if rng.random() < 0.13:
        pile.reach = rng.uniform(0.2, 0.35), 0.25
        pile.rows()
    else:
        count = round(math.exp(rng.uniform(0.5, 3.1)))
        pile.scatter(count, rng.uniform(0.04, 0.09) * math.sqrt(count))
    walls = size[:2] / 2 + rng.choice([0.02, 0.5, 1.5], 2)
    items = furniture.room((-3, -3), (walls[0] + 1, walls[1]), textures, rng)
    items += [furniture.table(size, textures, rng)] if height else []
    items += [item.moved((0, 0, height)) for item in pile.items]
    for side in rng.choice([-1, 1], rng.integers(3)):
        place = side * (size[0] / 2 + 0.3), rng.uniform(0, size[1] / 2), 0
        items.append(furniture.chair(textures, rng).moved(place, rng.uniform(0, 360)))
    pitch = rng.uniform(20, 60) if rng.random() < 0.7 else rng.uniform(5, 90)
    target = rng.normal((0, 0, height + 0.08), (0.06, 0.06, 0.03))
    distance = math.exp(rng.uniform(math.log(0.5), math.log(1.3))) + 0.01 * len(pile.items)
    return items, looking_at(target, distance, rng.normal(0, 14), pitch, random_roll(rng))


def _shelf(textures: Textures, rng: Generator) -> Layout:
    is_shop = rng.random() < 0.55  # or else a warehouse's small compartments
    bay, deep, gap = rng.uniform((0.22, 0.22, 0.2), (0.42, 0.45, 0.42))
    bay, bays = (rng.uniform(0.5, 1), 1) if is_shop else (bay, 3)
    base = rng.uniform(0.05, 0.9)
    items = furniture.room((-3, -3), (3, deep / 2 + rng.choice([0.03, 1])), textures, rng)
    unit = furniture.shelving((bay * bays, deep, 3 * gap), 3, bays, textures, rng)
    items.append(unit.moved((0, 0, base)))
    for level, column in np.ndindex(3, bays):
        pile = Pile((bay / 2 - 0.01, deep / 2), textures, rng, gap - 0.02)
        if is_shop and rng.random() < 0.7:
            pile.rows()
        elif is_shop or (level, column) == (1, 1) or rng.random() < 0.5:
            for side in (side for side in (-1, 1) if rng.random() < 0.4):  # against a side
                pack = product(textures, rng, packed=True).tipped(x=-rng.uniform(0, 25))
                pack = pack.tipped(z=-90 * side + rng.normal(0, 6))
                pile.drop(pack, np.array([side * (bay / 2 - 0.012 - pack.size()[0] / 2), 0]))
            pile.scatter(len(pile.items) + int(rng.integers(1, 8 if is_shop else 4)), 0.35 * bay)
        shift = (column - (bays - 1) / 2) * bay, 0, base + level * gap
        items += [item.moved(shift) for item in pile.items]
    target = rng.normal((0, -deep / 4, base + 1.4 * gap), (0.04, 0, 0.04))
    distance = rng.uniform(0.5, 1.3) if is_shop else rng.uniform(0.34, 0.7)
    return items, looking_at(
        target, distance, rng.normal(0, 16), rng.uniform(-6, 28), random_roll(rng)
    )


def _bin(textures: Textures, rng: Generator) -> Layout:
    length, width, height = rng.uniform((0.35, 0.28, 0.08), (0.65, 0.45, 0.25))
    items = furniture.room((-2, -2), (2, 2), textures, rng)
    items += [furniture.tote((length, width, height), textures, rng)] if rng.random() < 0.7 else []
    pile = Pile((length / 2, width / 2), textures, rng, 0.28)
    pile.heap(int(rng.integers(3, 20)))
    items += [item.moved((0, 0, 0.004)) for item in pile.items]
    angles = rng.uniform(0, 360), rng.uniform(50, 90), random_roll(rng)
    return items, looking_at(rng.normal((0, 0, 0.08), 0.03), rng.uniform(0.5, 1.1), *angles)


def _room(textures: Textures, rng: Generator) -> Layout:
    side, far = rng.uniform((1.6, 2.6), (3.5, 6))
    items = furniture.room((-side, -1), (side, far), textures, rng)
    floor = Pile((side, far), textures, rng, 3)
    for _ in range(rng.integers(3, 9)):
        group = _group(textures, rng)
        ahead, yaw = rng.uniform(1, far), rng.uniform(0, 360)
        place = np.array([rng.uniform(-0.55, 0.55) * ahead, ahead])
        whole = Item(sum((item.parts for item in group), ())).moved((0, 0, 0), yaw)
        if (whole.corners()[:, 1] + ahead).min() > 0.45 and floor.drop(whole, place):
            items += [item.moved((*place, 0), yaw) for item in group]
    for x in rng.permutation([-1, 0, 1])[: rng.integers(3)]:
        size = rng.uniform((0.3, 0.002, 0.3), (0.9, 0.04, 0.9))
        items.append(Item((Solid((x, far, rng.uniform(1, 1.8)), size, textures.printed(rng)),)))
    height = rng.uniform(0.25, 0.6) if rng.random() < 0.4 else rng.uniform(0.6, 1.8)
    pitch = math.degrees(math.atan((height - 0.4) / 2.2)) + rng.normal(0, 6)
    return items, camera_pose((0, 0, height), rng.normal(0, 10), pitch, random_roll(rng))


def _group(textures: Textures, rng: Generator) -> list[Item]:
    """What stands together on a room's floor."""
    kind = rng.random()
    if kind < 0.2:
        return [furniture.person(textures, rng)]
    if kind < 0.27:
        return [furniture.sofa(textures, rng)]
    if kind < 0.52:  # crates and bins, some with another on top
        size = rng.uniform(0.15, (0.8, 0.6, 0.9))
        look = (textures.plain, textures.material, textures.printed)[rng.integers(3)](rng)
        profile = BOX if rng.random() < 0.85 else CYLINDER
        crate = Solid((0, 0, size[2] / 2), size, look, profile, hollow=rng.random() < 0.15)
        upper = replace(crate, size=size * rng.uniform(0.3, 1, 3), look=textures.material(rng))
        stacked = Item((upper,)).tipped(z=rng.normal(0, 15)).moved((0, 0, size[2]))
        return [Item((crate,)), stacked][: 1 + (not crate.hollow and rng.random() < 0.35)]
    seat = furniture.chair(textures, rng)
    if kind < 0.68:
        gap, count = rng.uniform(0.5, 0.7), int(rng.integers(1, 4))
        return [seat.moved((gap * i - 0.3, 0, 0), rng.normal(0, 15)) for i in range(count)]
    size = rng.uniform((0.7, 0.55, 0.4), (1.8, 1, 0.8))
    top = Pile((size[0] / 2, size[1] / 2), textures, rng)
    top.scatter(int(rng.integers(6)), 0.6)
    group = [furniture.table(size, textures, rng), *(i.moved((0, 0, size[2])) for i in top.items)]
    for x, y in [(x, y) for x in np.arange(0.3, size[0], 0.6) for y in (-1, 1)]:
        if rng.random() < 0.55 and size[2] > 0.6:
            place = x - size[0] / 2, y * (size[1] / 2 + rng.uniform(0, 0.35)), 0
            group.append(seat.moved(place, 90 - 90 * y + rng.normal(0, 15)))
    return group


_SHARES: dict[Callable[[Textures, Generator], Layout], float] = {
    _table: 0.35,
    _shelf: 0.16,
    _bin: 0.07,
    _room: 0.1,
    crowds.aisle: 0.1,
    crowds.full_table: 0.12,
    crowds.full_bin: 0.03,
    crowds.pallet: 0.07,
}
