"""Random scenes of many things: a shop's aisle, a full table or bin, a pallet."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from depthsight.frame import Array
from depthsight.objects.roles import Kind
from depthsight.training.finder.arranging import Layout, Pile, random_roll
from depthsight.training.rendering import furniture
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.products import at_rest, product
from depthsight.training.rendering.solids import Look, Solid, looking_at
from depthsight.training.rendering.textures import Textures

_PITCHES = (1 / 20, 1 / 6)  # from one thing to the next, over the distance; 26 to 88 pixels of 640
_CARDBOARD = np.array([0.72, 0.55, 0.36])
_CARTONS = (0.45, 0.25, 0.15, 0.15)  # bare, printed on brown, printed, and of one colour
_PLAIN = 0.25  # the share of the laid-out scenes that hold bare boxes, as in a simulator


def aisle(textures: Textures, rng: Generator) -> Layout:
    """A whole rack of packs, from so far that most of it shows."""
    distance, deep, gap = rng.uniform((1.1, 0.25, 0.18), (2.4, 0.45, 0.36))
    width, levels = distance * rng.uniform(0.6, 1.3), int(min(distance, 2) / gap)
    items = furniture.room((-4, -4), (4, deep / 2 + rng.choice([0.03, 1])), textures, rng)
    rack = furniture.shelving((width, deep, levels * gap), levels, 1, textures, rng)
    items.append(rack.moved((0, 0, 0.1)))
    for level in range(levels):
        pile = Pile((width / 2 - 0.01, deep / 2), textures, rng, gap - 0.02)
        if rng.random() < 0.85:
            pile.rows(most=120, widest=int(rng.choice([1, 3, 6])))
        else:
            pile.scatter(int(rng.integers(3, 14)), width)
        items += [item.moved((0, 0, 0.1 + level * gap)) for item in pile.items]
    target = rng.normal((0, -deep / 2, 0.1 + levels * gap / 2), (0.1, 0, 0.1))
    pitch = rng.uniform(-6, 22)
    return items, looking_at(target, distance, rng.normal(0, 14), pitch, random_roll(rng))


def full_table(textures: Textures, rng: Generator) -> Layout:
    """Things that are laid out in a grid or strewn, on a table or the floor."""
    if rng.random() < 0.65:
        distance = rng.uniform(0.6, 2)
        reach = distance * rng.uniform((0.25, 0.2), (0.65, 0.5))
        pitch = distance * math.exp(rng.uniform(*np.log(_PITCHES)))
        things, scale = _laid_out((2 * reach / pitch).astype(int), pitch, textures, rng), 1.0
    else:
        count, scale = int(rng.integers(25, 90)), rng.uniform(0.4, 1)
        reach = rng.uniform(0.07, 0.1) * math.sqrt(count) * np.array([1.15, 0.85])
        pile = Pile((reach[0], reach[1]), textures, rng, 0.35)
        pile.scatter(count, reach[0])
        things, distance = pile.items, reach[0] * rng.uniform(1.6, 2.4)
    height = rng.uniform(0.45, 0.9) if rng.random() < 0.7 else 0
    size = *(2 * reach * rng.uniform(1.03, 1.6, 2)), height
    items = furniture.room((-4, -4), (4, size[1] / 2 + rng.uniform(0.1, 2)), textures, rng)
    items += [furniture.table(size, textures, rng)] if height else []
    items += [thing.moved((0, 0, height)) for thing in things]
    yaw = rng.normal(0, 3 if rng.random() < 0.4 else 20)
    down = math.degrees(math.asin(min(1, (2.4 - height) / distance)))  # under the ceiling
    angles = yaw, min(down, rng.triangular(8, 90, 90)), random_roll(rng)
    return _shrunk((items, looking_at((0, 0, height), distance, *angles)), scale)


def _laid_out(counts: Array, pitch: float, textures: Textures, rng: Generator) -> list[Item]:
    """Of one kind, a few or many, from nearly flush to well apart."""
    is_plain, fill = rng.random() < _PLAIN, rng.uniform(0.5, 0.98)
    shape = rng.uniform((0.7, 0.7, 0.3), (1, 1, 1.6))

    def thing() -> Item:
        if is_plain:
            made = Item((Solid((0, 0, 0), shape, textures.plain(rng)),)).tipped()
        else:
            made = at_rest(product(textures, rng, packed=rng.random() < 0.5), rng)
        return made.scaled(fill * pitch / max(made.size() / (1, 1, 2)))

    kinds = [thing() for _ in range(rng.choice([1, 4, 40, 40]))]
    is_tidy, kept = rng.random() < 0.6 or fill > 0.8, min(1, rng.uniform(0.5, 1.5))
    places = (np.indices(tuple(counts)).reshape(2, -1).T - (counts - 1) / 2) * pitch
    places += rng.uniform(-0.5, 0.5, places.shape) * (1 - fill) * pitch * (0.1 if is_tidy else 1)
    return [
        kinds[rng.integers(len(kinds))].moved((*place, 0), rng.normal(0, 1 if is_tidy else 90))
        for place in places[rng.random(len(places)) < kept]
    ]


def full_bin(textures: Textures, rng: Generator) -> Layout:
    """A heap of small things."""
    size = rng.uniform((0.8, 0.6, 0.12), (1.4, 1, 0.3))
    items = furniture.room((-3, -3), (3, 3), textures, rng)
    items += [furniture.tote(size, textures, rng)] if rng.random() < 0.7 else []
    pile = Pile((size[0] / 2, size[1] / 2), textures, rng, 0.28)
    pile.heap(int(rng.uniform(35, 90) * size[0] * size[1]))
    items += [item.moved((0, 0, 0.004)) for item in pile.items]
    angles = rng.uniform(0, 360), rng.uniform(55, 90), random_roll(rng)
    pose = looking_at(rng.normal((0, 0, 0.08), 0.03), size[0] * rng.uniform(1, 1.5), *angles)
    return _shrunk((items, pose), rng.uniform(0.4, 0.9))


def pallet(textures: Textures, rng: Generator) -> Layout:
    """Stacks of cartons, or a single one, from above or from the side."""
    size, gap = rng.uniform((0.18, 0.18, 0.12), (0.55, 0.5, 0.42)), rng.uniform(0.04, 0.2) ** 2
    most = (1.4 / size[:2]).astype(int)
    columns, rows = (1, 1) if rng.random() < 0.15 else rng.integers(1, most + 1)
    layers, base = int(rng.integers(1, 1.5 // size[2] + 1)), rng.choice([0, 0.14])
    span = (columns, rows) * (size[:2] + gap)
    items = furniture.room((-5, -5), (5, span[1] / 2 + rng.uniform(0.3, 3)), textures, rng)[:2]
    if base:
        board = furniture.block((*(-span / 1.9), 0), (*(span / 1.9), base), textures.material(rng))
        items.append(Item((board,), Kind.FURNITURE))
    kinds = [_carton(size, textures, rng) for _ in range(rng.choice([1, 1, 6]))]
    is_level = rng.random() < 0.4
    for place in np.ndindex(columns, rows):
        middle = np.add(place, 0.5) * (size[:2] + gap) - span / 2
        for layer in range(layers - (0 if is_level else int(rng.integers(min(3, layers + 1))))):
            shift = *(middle + rng.normal(0, gap / 4, 2)), base + layer * (size[2] + 0.002)
            items.append(kinds[rng.integers(len(kinds))].moved(shift, rng.normal(0, 30 * gap)))
    top, is_above = base + layers * size[2], rng.random() < 0.5
    pitch = rng.uniform(65, 90) if is_above else rng.uniform(3, 45)
    distance = max(*span, 0 if is_above else top) * rng.uniform(1.1, 2.2) + 0.15
    distance += 0 if is_above else span[1] / 2
    target = rng.normal((0, 0, top if is_above else 0.6 * top), 0.05 * distance)
    yaw = rng.normal(0, 3 if rng.random() < 0.4 else 25)
    return items, looking_at(target, distance, yaw, pitch, random_roll(rng))


def _carton(size: Array, textures: Textures, rng: Generator) -> Item:
    """Mostly brown, and often with tape and a label, which do not part it."""
    brown = Look(tint=tuple(_CARDBOARD * rng.uniform(0.75, 1.25) + rng.normal(0, 0.02, 3)))
    looks = brown, replace(textures.printed(rng), tint=brown.tint), textures.printed(rng)
    parts = [Solid((0, 0, 0), size, (*looks, textures.plain(rng))[rng.choice(4, p=_CARTONS)])]
    if rng.random() < 0.5:
        tape = Look(tint=tuple(_CARDBOARD * rng.uniform(0.5, 1.38)), shine=rng.random())
        down = rng.uniform(0.2, 1) * size[2]
        parts.append(Solid((0, 0, (size[2] - down) / 2 + 5e-4), (0.05, size[1] + 1e-3, down), tape))
    if rng.random() < 0.5:
        label = np.array([0.1, 0.08, 0.06])
        through = int(rng.integers(3))
        label[through] = size[through] + 0.002
        middle = rng.uniform(-0.4, 0.4, 3) * (size - label)
        parts.append(Solid(middle, label, Look() if rng.random() < 0.5 else textures.printed(rng)))
    return Item(tuple(parts)).tipped()


def _shrunk(layout: Layout, scale: float) -> Layout:
    """The same picture, of a smaller and nearer scene."""
    items, pose = layout
    pose[:3, 3] *= scale
    return [item.scaled(scale) for item in items], pose
