"""Printed packs and the materials of rooms, drawn at random with pieces of photographs."""

import colorsys
import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.frame import Array
from depthsight.training.rendering.solids import Look

SIDE = 96
_DRAWN = 192  # drawn larger, and shrunk

Colour = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Textures:
    """(N, 3, SIDE, SIDE, 3) uint8, a picture for each axis: white, the prints, the materials."""

    pictures: Array
    prints: int

    @classmethod
    def draw(cls, photos: Sequence[Array], count: int, rng: Generator) -> "Textures":
        """`count` prints and half as many materials."""
        drawn = [[np.full((_DRAWN, _DRAWN, 3), 255, np.uint8)] * 3]
        drawn += [_pack(photos, rng) for _ in range(count)]
        drawn += [[_material(photos, rng)] * 3 for _ in range(count // 2)]
        small = [
            [cv2.resize(face, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for face in faces]
            for faces in drawn
        ]
        return cls(np.array(small), count)

    def plain(self, rng: Generator) -> Look:
        """One colour."""
        red, green, blue = np.divide(colour(rng), 255)
        return Look(0, (red, green, blue), shine=rng.uniform(0, 1) ** 2)

    def printed(self, rng: Generator) -> Look:
        """A pack, a label or a cover."""
        return Look(int(rng.integers(1, self.prints + 1)), shine=rng.uniform(0, 1) ** 2)

    def material(self, rng: Generator) -> Look:
        """Wood, cloth, tiles, cardboard or paint."""
        texture, light = (
            int(rng.integers(self.prints + 1, len(self.pictures))),
            rng.uniform(0.6, 1.1),
        )
        return Look(texture, (light,) * 3, rng.uniform(0.25, 1.5), rng.uniform(0, 0.7) ** 3)


def colour(rng: Generator, vivid: float = 0.65) -> Colour:
    """A strong colour with the chance `vivid`, or else white, grey, black or a shade of wood."""
    if rng.random() < vivid:
        hsv = rng.choice([rng.random(), rng.uniform(0, 0.17)]), *rng.uniform((0.3, 0.3), (1, 1))
    elif rng.random() < 0.45:
        hsv = tuple(rng.uniform((0.04, 0.1, 0.35), (0.12, 0.6, 0.95)))
    else:
        hsv = rng.random(), rng.uniform(0, 0.1), rng.choice([0.12, 0.3, 0.55, 0.8, 0.9, 0.97])
    red, green, blue = colorsys.hsv_to_rgb(*hsv)
    return 255 * red, 255 * green, 255 * blue


def _pack(photos: Sequence[Array], rng: Generator) -> list[Array]:
    """Three faces in one set of colours. Panels and bands make edges that are no object's."""
    inks = [colour(rng) for _ in range(4)] + [(240, 240, 235), (25, 25, 25)]
    faces = []
    for _ in range(3):
        ground = inks[0 if rng.random() < 0.8 else rng.integers(len(inks))]
        face = np.full((_DRAWN, _DRAWN, 3), ground, np.uint8)
        if rng.random() < 0.15:
            face[:] = _piece(photos, rng)
        for _ in range(rng.integers(0, 6)):
            _shape(face, inks[rng.integers(len(inks))], photos, rng)
        for _ in range(rng.integers(0, 5)):
            _text(face, inks[rng.integers(1, len(inks))], rng)
        faces.append(np.ascontiguousarray(np.rot90(face, rng.choice(4, p=[0.7, 0.1, 0.1, 0.1]))))
    return faces


def _shape(face: Array, ink: Colour, photos: Sequence[Array], rng: Generator) -> None:
    mask = np.zeros(face.shape[:2], np.uint8)
    (x, y), (width, height) = rng.integers(0, _DRAWN, 2), rng.integers(8, _DRAWN // 2, 2)
    kind = rng.random()
    if kind < 0.3:
        mask[max(0, y - height // 2) : y + height // 2] = 1
    elif kind < 0.55:
        mask[max(0, y - height) : y + height // 2, max(0, x - width) : x + width // 2] = 1
    elif kind < 0.85:
        cv2.ellipse(mask, (x, y), (width, height), rng.uniform(0, 180), 0, 360, (1,), -1)
    else:
        for spot in rng.integers(0, _DRAWN, (rng.integers(5, 40), 2)).tolist():
            cv2.circle(mask, spot, int(width) // 10 + 2, (1,), -1)
    fill = _piece(photos, rng) if rng.random() < 0.4 else np.full_like(face, ink)
    cv2.copyTo(fill, mask, face)


def _text(face: Array, ink: Colour, rng: Generator) -> None:
    scale = rng.choice([0.35, 0.7, 1.1, 1.6])
    x, y, font = int(rng.integers(0, 70)), int(rng.integers(20, _DRAWN)), int(rng.integers(0, 8))
    for line in range(rng.integers(2, 8) if scale < 0.5 else 1):
        word = "".join(rng.choice(list(string.ascii_letters + "  "), int(8 / scale)))
        cv2.putText(face, word, (x, y + 12 * line), font, scale, ink, 1 + int(2 * scale))


def _piece(photos: Sequence[Array], rng: Generator, largest: float = 0.6) -> Array:
    photo = photos[int(rng.integers(len(photos)))]
    side = int(min(photo.shape[:2]) * rng.uniform(0.08, largest))
    y, x = (rng.integers(0, length - side) for length in photo.shape[:2])
    return cv2.resize(photo[y : y + side, x : x + side], (_DRAWN, _DRAWN))


def _material(photos: Sequence[Array], rng: Generator) -> Array:
    kind = rng.random()
    if kind < 0.12:
        return _piece(photos, rng, 0.2)
    shades = np.ones((_DRAWN, _DRAWN), np.float32)
    grain = [(3, 40), (6, 150)] if kind < 0.5 else [(5, 5), (30, 30), (120, 120)]
    for cells in grain:
        noise = rng.normal(0, rng.uniform(0, 0.3) ** 2, cells).astype(np.float32)
        shades += cv2.resize(noise, shades.shape, interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.25:  # planks or tiles
        period, joint = int(rng.choice([24, 48, 96])), rng.uniform(0.5, 1.2)
        shades *= rng.normal(1, 0.06, _DRAWN // period).repeat(period)
        shades[:, ::period] *= joint
        shades[:: period * int(rng.choice([1, 4]))] *= joint
    return np.clip(shades[..., None] * colour(rng, 0.15), 0, 255).astype(np.uint8)
