"""Random things of the kinds that lie on tables, shelves and in bins. Sizes are metres."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from depthsight.training.rendering.items import Item
from depthsight.training.rendering.solids import (
    BOWL,
    BOX,
    CYLINDER,
    ELLIPSOID,
    Look,
    Solid,
    cone,
    turn,
)
from depthsight.training.rendering.textures import Textures

Maker = Callable[[Textures, Generator], list[Solid]]


def product(textures: Textures, rng: Generator, packed: bool = False) -> Item:
    """An upright thing. A `packed` one is of a kind that shops put in rows, or that stacks."""
    makers = _PACKS if packed else _PACKS | _OTHERS
    shares = np.array(list(makers.values()))
    maker = list(makers)[rng.choice(len(makers), p=shares / shares.sum())]
    return Item(tuple(maker(textures, rng))).tipped()


def at_rest(item: Item, rng: Generator) -> Item:
    """Mostly upright; or on a side, or upside down."""
    poses = (0, 0), (90, 0), (0, 90), (180, 0)
    length, _, height = item.size()
    is_dish = height < 0.5 * length and item.parts[0].profile != BOX
    return item.tipped(
        *poses[rng.choice(4, p=[0.8, 0, 0, 0.2] if is_dish else [0.6, 0.22, 0.12, 0.06])]
    )


def _look(textures: Textures, rng: Generator, printed: float) -> Look:
    if rng.random() < printed:
        return textures.printed(rng)
    return textures.plain(rng) if rng.random() < 0.7 else textures.material(rng)


def _between(rng: Generator, low: tuple[float, ...], high: tuple[float, ...]) -> list[float]:
    return list(np.exp(rng.uniform(np.log(low), np.log(high))))


def _box(textures: Textures, rng: Generator) -> list[Solid]:
    size = _between(rng, (0.05, 0.03, 0.06), (0.3, 0.13, 0.33))
    corners = BOX if rng.random() < 0.85 else (rng.uniform(1.4, 1.9), 0, 0)
    parts = [Solid((0, 0, 0), size, _look(textures, rng, 0.8), corners)]
    if rng.random() < 0.1:  # a lid, or a carton's cap
        lid = np.multiply(size, (1.04, 1.04, 0.2)) if rng.random() < 0.5 else (0.03, 0.03, 0.025)
        parts.append(Solid((0, 0, size[2] / 2), lid, textures.plain(rng), corners))
    return parts


def _book(textures: Textures, rng: Generator) -> list[Solid]:
    size = _between(rng, (0.09, 0.008, 0.14), (0.22, 0.05, 0.3))
    cover = Solid((0, 0, 0), size, _look(textures, rng, 0.85))
    pages = Solid((0.003, 0, 0), np.multiply(size, (1, 0.8, 1.005)), Look(tint=(0.9, 0.9, 0.85)))
    return [cover, pages] if rng.random() < 0.6 else [cover]


def _can(textures: Textures, rng: Generator) -> list[Solid]:
    width, height = _between(rng, (0.045, 0.05), (0.11, 0.28))
    if rng.random() < 0.2:  # a tin of biscuits
        width, height = _between(rng, (0.1, 0.03), (0.24, 0.12))
    parts = [Solid((0, 0, 0), (width, width, height), _look(textures, rng, 0.85), CYLINDER)]
    if rng.random() < 0.65:
        rim, lid = width * rng.uniform(0.9, 1.06), rng.uniform(0.004, 0.025)
        parts.append(
            Solid((0, 0, height / 2), (rim, rim, lid), _look(textures, rng, 0.2), CYLINDER)
        )
    return parts


def _bottle(textures: Textures, rng: Generator) -> list[Solid]:
    width, body, shoulder, neck = _between(
        rng, (0.045, 0.08, 0.015, 0.015), (0.11, 0.2, 0.08, 0.08)
    )
    deep, narrow = width * min(1, rng.uniform(0.5, 1.5)), rng.uniform(0.25, 0.6)
    plastic, cap, top = textures.plain(rng), narrow * width, body + shoulder
    label = 1.02 * width, 1.02 * deep, body * rng.uniform(0.4, 0.9)
    return [
        Solid((0, 0, body / 2), (width, deep, body), plastic, CYLINDER),
        Solid((0, 0, body / 2), label, textures.printed(rng), CYLINDER),
        Solid((0, 0, body + shoulder / 2), (width, deep, shoulder), plastic, cone(1, narrow)),
        Solid((0, 0, top + neck / 2), (cap, cap, neck), plastic, CYLINDER),
        Solid((0, 0, top + neck), (1.1 * cap, 1.1 * cap, 0.02), textures.plain(rng), CYLINDER),
    ]


def _bag(textures: Textures, rng: Generator) -> list[Solid]:
    size = _between(rng, (0.08, 0.03, 0.1), (0.24, 0.1, 0.3))
    look = replace(_look(textures, rng, 0.8), lumps=rng.uniform(0.0005, 0.004))
    pillow = Solid((0, 0, 0), size, look, (rng.uniform(1.1, 1.6), 0, -rng.uniform(0.5, 1.1)))
    return [pillow, Solid((0, 0, 0), (1.02 * size[0], 0.004, 1.12 * size[2]), look)]


def _vessel(textures: Textures, rng: Generator) -> list[Solid]:
    """A cup, a mug, a pot, a bowl or a plate."""
    is_cup, look = rng.random() < 0.55, _look(textures, rng, 0.3)
    low, high = ((0.06, 0.07), (0.1, 0.13)) if is_cup else ((0.11, 0.018), (0.26, 0.13))
    width, height = _between(rng, low, high)
    profile = BOWL if not is_cup and rng.random() < 0.5 else cone(rng.uniform(0.6, 1), 1)
    parts = [Solid((0, 0, 0), (width, width, height), look, profile, hollow=True)]
    if rng.random() < 0.4:  # another colour inside
        lining = 0.94 * width, 0.94 * width, height
        parts.append(Solid((0, 0, 0.002), lining, textures.plain(rng), profile, hollow=True))
    if rng.random() < (0.65 if is_cup else 0.15):
        reach = 0.3 * min(height, 0.1)
        for angle in range(-90, 91, 45):
            bar = Solid((reach, 0, 0), (0.009, 0.014, reach), look)
            parts.append(bar.moved(turn(y=angle), (0.48 * width, 0, 0)))
    return parts


def _tray(textures: Textures, rng: Generator) -> list[Solid]:
    size = _between(rng, (0.08, 0.07, 0.02), (0.3, 0.22, 0.12))
    return [Solid((0, 0, 0), size, _look(textures, rng, 0.3), hollow=True)]


def _fruit(textures: Textures, rng: Generator) -> list[Solid]:
    size = rng.uniform(0.04, 0.11) * rng.uniform((0.85, 0.85, 0.85), (1.6, 1.1, 1.1))
    return [Solid((0, 0, 0), size, _look(textures, rng, 0.2), ELLIPSOID)]


def _tool(textures: Textures, rng: Generator) -> list[Solid]:
    """Joined pieces in two colours: a pen, a brush, a drill or a toy."""
    thickness, looks = rng.choice([0.012, 0.025, 0.05]), [_look(textures, rng, 0.2) for _ in "ab"]
    parts, joint, axes = [], np.zeros(3), np.eye(3)
    for _ in range(rng.integers(1, 5)):
        size = *(thickness * rng.uniform(0.7, 1.6, 2)), rng.uniform(0.04, 0.13)
        profile = (BOX, CYLINDER, (1.2, 0, -0.9))[rng.integers(3)]
        middle = joint + axes[:, 2] * size[2] * 0.4
        parts.append(Solid(middle, size, looks[int(rng.random() < 0.25)], profile, axes=axes))
        joint, axes = 2 * middle - joint, axes @ turn(y=rng.choice([0, 0, 30, -60, 90]))
    return list(Item(tuple(parts)).tipped(x=90 if thickness < 0.04 else 0).parts)


_PACKS: dict[Maker, float] = {_box: 38, _book: 8, _can: 17, _bottle: 9, _bag: 7}
_OTHERS: dict[Maker, float] = {_vessel: 15, _tray: 1.5, _fruit: 4, _tool: 7}
