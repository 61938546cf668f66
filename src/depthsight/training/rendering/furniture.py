"""Random furniture, people and empty rooms. Fronts face -y, and sizes are metres."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from depthsight.objects.roles import Kind
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.solids import BOX, CYLINDER, ELLIPSOID, Look, Solid, cone, turn
from depthsight.training.rendering.textures import Textures

_SIDES = (-1, 1)


def block(low: ArrayLike, high: ArrayLike, look: Look) -> Solid:
    """The box between two corners."""
    return Solid(np.add(low, high) / 2, np.subtract(high, low), look)


def room(
    low: tuple[float, float], high: tuple[float, float], textures: Textures, rng: Generator
) -> list[Item]:
    """The floor at z = 0, the walls, and the ceiling, between two corners of the plan."""
    (x0, y0), (x1, y1), top = low, high, rng.uniform(2.5, 3.4)
    paint = (
        textures.material(rng) if rng.random() < 0.5 else Look(tint=(rng.uniform(0.6, 0.95),) * 3)
    )
    walls = [block((x, y0, 0), (x + 0.1, y1, top), paint) for x in (x0 - 0.1, x1)]
    walls += [block((x0, y, 0), (x1, y + 0.1, top), paint) for y in (y0 - 0.1, y1)]
    if rng.random() < 0.5:  # a skirting board, or a rail
        z = rng.choice([0, 0, rng.uniform(0.75, 1.1)])
        walls.append(block((x0, y1 - 0.02, z), (x1, y1, z + 0.09), textures.material(rng)))
    floor = block((x0, y0, -0.1), (x1, y1, 0), textures.material(rng))
    ceiling = block((x0, y0, top), (x1, y1, top + 0.1), paint)
    return [Item(tuple(parts), Kind.STRUCTURE) for parts in ([floor], walls, [ceiling])]


def table(size: ArrayLike, textures: Textures, rng: Generator) -> Item:
    """A top on four legs, or now and then a closed block such as a counter."""
    (length, width, height), look = np.asarray(size), textures.material(rng)
    thickness = height if rng.random() < 0.2 else rng.uniform(0.02, 0.07)
    top = Solid((0, 0, height - thickness / 2), (length, width, thickness), look)
    legs = _legs(
        length, width, height - 0.01, look if rng.random() < 0.5 else textures.plain(rng), rng
    )
    return Item((top, *legs), Kind.FURNITURE)


def chair(textures: Textures, rng: Generator) -> Item:
    """A seat and a back, on legs or on a swivel's column."""
    side, seat, top, pad = rng.uniform((0.38, 0.42, 0.75, 0.02), (0.52, 0.5, 1.05, 0.09))
    cloth = textures.material(rng) if rng.random() < 0.5 else textures.plain(rng)
    frame = cloth if rng.random() < 0.4 else textures.plain(rng)
    back, corners = (top - seat) * rng.uniform(0.35, 1), (rng.uniform(1.2, 2.2), 0, 0)
    parts = [
        Solid((0, 0, seat), (side, side, pad), cloth, corners),
        Solid((0, side / 2, top - back / 2), (side, back, pad), cloth, corners, axes=turn(x=82)),
    ]
    parts += [
        Solid((x * 0.4 * side, side / 2, seat + 0.15), (0.03, 0.03, 0.35), frame) for x in _SIDES
    ]
    if rng.random() < 0.35:
        parts += [
            Solid((x * side / 2, 0.05, seat + 0.2), (0.04, 0.35, 0.03), frame) for x in _SIDES
        ]
    if rng.random() < 0.65:
        return Item((*parts, *_legs(side, side, seat, frame, rng)), Kind.FURNITURE)
    spoke = Solid((0.15, 0, 0.05), (0.3, 0.04, 0.05), frame)
    parts += [spoke.moved(turn(z=angle), (0, 0, 0)) for angle in range(0, 360, 72)]
    parts.append(Solid((0, 0, seat / 2), (0.05, 0.05, seat), frame, CYLINDER))
    return Item(tuple(parts), Kind.FURNITURE)


def sofa(textures: Textures, rng: Generator) -> Item:
    """A seat between two arms."""
    half, cloth = rng.uniform(0.4, 1.1), replace(textures.material(rng), lumps=0.004)
    parts = [block((-half, -0.4, 0), (half, 0.4, 0.43), cloth)]
    parts.append(block((-half, 0.2, 0), (half, 0.45, rng.uniform(0.7, 0.95)), cloth))
    parts += [Solid((x * half, 0, 0.3), (0.2, 0.85, 0.6), cloth) for x in _SIDES]
    return Item(tuple(parts), Kind.FURNITURE)


def shelving(size: ArrayLike, levels: int, bays: int, textures: Textures, rng: Generator) -> Item:
    """Boards at the heights `size[2] * i / levels`, with sides, dividers and mostly a back."""
    x, y, height = np.asarray(size) * (0.5, 0.5, 1)
    boards = textures.material(rng)
    sides = boards if rng.random() < 0.5 else textures.material(rng)
    edge = boards if rng.random() < 0.5 else textures.plain(rng)
    thickness, lip = rng.uniform(0.008, 0.035), rng.choice([0, 0, rng.uniform(0.005, 0.03)])
    parts = [block((-x, y, 0), (x, y + 0.01, height), sides)] if rng.random() < 0.8 else []
    for z in np.linspace(0, height, levels + 1):
        parts.append(block((-x, -y, z - thickness), (x, y, z), boards))
        parts.append(block((-x, -y - 0.004, z - thickness - lip), (x, -y, z + lip), edge))
    for across in np.linspace(-x, x, bays + 1):
        parts.append(Solid((across, 0, height / 2), (thickness / 2, 2 * y, height), sides))
    return Item(tuple(parts), Kind.FURNITURE)


def tote(size: ArrayLike, textures: Textures, rng: Generator) -> Item:
    """An open bin with a rim."""
    length, width, height = np.asarray(size)
    look = textures.plain(rng) if rng.random() < 0.6 else textures.material(rng)
    parts = [Solid((0, 0, height / 2 + 0.002), (length, width, height), look, hollow=True)]
    for side in (-1, 1):
        parts.append(
            Solid((side * (length / 2 + 0.01), 0, height), (0.02, width + 0.04, 0.02), look)
        )
        parts.append(Solid((0, side * (width / 2 + 0.01), height), (length, 0.02, 0.02), look))
    return Item(tuple(parts), Kind.FURNITURE)


def person(textures: Textures, rng: Generator) -> Item:
    """Someone who stands or strides."""
    trousers, shirt = (
        replace(look(rng), lumps=0.005) for look in (textures.material, textures.plain)
    )
    shoes, tone = textures.plain(rng), rng.uniform(0.3, 0.95)
    skin, stride = Look(tint=(tone, 0.76 * tone, 0.62 * tone)), rng.normal(0, 10)
    parts = [
        Solid((0, 0, 0.9), (0.38, 0.25, 0.25), trousers, (1.2, 0, -0.5)),
        Solid((0, 0, 1.23), (0.42, 0.27, 0.56), shirt, (1.05, 0.1, -0.45)),
        Solid((0, 0, 1.61), (0.17, 0.2, 0.25), skin, ELLIPSOID),
        Solid((0, 0.02, 1.65), (0.18, 0.2, 0.2), textures.plain(rng), ELLIPSOID),
    ]
    for side in _SIDES:
        hip = turn(x=side * stride, y=-side * rng.uniform(0, 6)), (0.09 * side, 0, 0.9)
        leg = Solid((0, 0, -0.42), (0.19, 0.2, 0.84), trousers, cone(0.62, 1))
        foot = Solid((0, -0.06, -0.86), (0.1, 0.28, 0.09), shoes, (1.1, -0.3, -0.5))
        shoulder = turn(x=rng.normal(-10, 25), y=-side * rng.uniform(3, 20)), (0.21 * side, 0, 1.42)
        arm = Solid((0, 0, -0.28), (0.11, 0.11, 0.58), shirt, cone(0.65, 1))
        hand = Solid((0, 0, -0.62), (0.06, 0.09, 0.17), skin, ELLIPSOID)
        parts += [leg.moved(*hip), foot.moved(*hip), arm.moved(*shoulder), hand.moved(*shoulder)]
    return Item(tuple(parts))


def _legs(length: float, width: float, height: float, look: Look, rng: Generator) -> list[Solid]:
    side, profile = rng.uniform(0.025, 0.06), BOX if rng.random() < 0.6 else CYLINDER
    reach = length / 2 - side, width / 2 - side
    return [
        Solid((x * reach[0], y * reach[1], height / 2), (side, side, height), look, profile)
        for x, y in product(_SIDES, _SIDES)
    ]
