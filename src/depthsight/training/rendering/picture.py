"""From solids to a lit picture with its depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.points import unproject
from depthsight.training.rendering.rays import Hits, cast
from depthsight.training.rendering.solids import Solid, looking_at
from depthsight.training.rendering.textures import SIDE, Textures

_SHADOW_SIZE = (160, 160)
_SHADOW_CAMERA = Camera(110, 110, 79.5, 79.5)
_FLAT = 0.05  # the share of pictures without shadows or noise, as simple simulators give them


@dataclass(frozen=True, eq=False)
class Rendering:
    """A frame with exact depth and its pose, and for each pixel its solid's index, or -1."""

    frame: Frame
    solid: Array


def render(
    solids: Sequence[Solid],
    camera: Camera,
    pose: Array,
    size: Size,
    textures: Textures,
    rng: Generator,
) -> Rendering:
    """What a camera at `pose` sees under random light. It must stand outside every solid."""
    hits = cast(solids, camera, pose, size)
    looks = [
        (*s.look.tint, s.look.texture, s.look.tile, s.look.shine, s.look.lumps) for s in solids
    ]
    table = np.c_[looks, [s.size for s in solids]].astype(np.float32).take(hits.solid, 0)
    tint, texture, tile, shine, lumps, half = np.split(table, [3, 4, 5, 6, 7], 2)
    albedo = _albedo(hits, half / 2, texture[..., 0], tile[..., 0], textures) * tint
    depth, normal = _crumpled(hits, lumps[..., 0], rng)
    if rng.random() < _FLAT:
        rgb = albedo * (0.85 + 0.15 * normal @ rng.uniform(-1, 1, (3, 1)))
    else:
        points = unproject(hits.depth, camera).transpose(1, 2, 0)
        diffuse, glint = _light(solids, pose, points, normal, rng)
        diffuse *= _creases(hits, half / 2, camera, rng)
        rgb = _develop(albedo * diffuse[..., None] + 255 * shine * glint[..., None], rng)
    return Rendering(Frame(rgb.clip(0, 255).astype(np.uint8), depth, camera, pose=pose), hits.solid)


def _albedo(hits: Hits, half: Array, texture: Array, tile: Array, textures: Textures) -> Array:
    x, y, z = (hits.place * np.where(tile[..., None] > 0, half / (tile[..., None] + 1e-9), 1)).T
    face = hits.face.T
    around = np.arctan2(hits.place[..., 1], hits.place[..., 0]).T * np.float32(2 / np.pi)
    u, v = np.where(face == 3, around, np.where(face == 0, y, x)), np.where(face == 2, -y, -z)
    column, row = (
        ((1 - np.abs((w.T + 1) / 2 % 2 - 1)) * (SIDE - 0.01)).astype(int) for w in (u, v)
    )
    index = ((3 * texture.astype(int) + hits.face % 3) * SIDE + row) * SIDE + column
    return textures.pictures.reshape(-1, 3).take(index, 0).astype(np.float32)


def _crumpled(hits: Hits, lumps: Array, rng: Generator) -> tuple[Array, Array]:
    if not lumps.any():
        return hits.depth, hits.normal
    field = waves(lumps.shape, 7, rng) + waves(lumps.shape, 16, rng)
    slopes = np.dstack([*np.gradient(field)[::-1], np.zeros_like(field)])
    normal = hits.normal + 250 * lumps[..., None] * slopes
    return hits.depth + lumps * field, normal / (np.linalg.norm(normal, axis=2)[..., None] + 1e-9)


def waves(shape: tuple[int, ...], period: float, rng: Generator) -> Array:
    """Smooth noise of about unit size, which changes over `period` pixels."""
    cells = [2 + int(side / period) for side in shape[:2]]
    noise = rng.standard_normal(cells, np.float32)
    return cv2.resize(noise, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _light(
    solids: Sequence[Solid], pose: Array, points: Array, normal: Array, rng: Generator
) -> tuple[Array, Array]:
    """Diffuse light and highlights, from the sky and from two lamps on the camera's side."""
    sky = rng.uniform(0.25, 0.8)
    diffuse = sky * (0.8 + 0.2 * normal @ pose[2, :3].astype(np.float32))
    glint = np.zeros_like(diffuse)
    reach = float(np.median(points[::8, ::8, 2])) + 0.2
    target, heading = pose[:3] @ (0, 0, reach, 1), np.degrees(np.arctan2(pose[1, 0], pose[0, 0]))
    for power in rng.uniform(0.1, (0.8, 0.4)):
        yaw, pitch = heading + rng.uniform(-100, 100), rng.uniform(15, 85)
        lamp = looking_at(target, min(1.5 * reach, 2), yaw, pitch, 0)
        lamp_from_camera = (np.linalg.inv(lamp) @ pose).astype(np.float32)
        seen = cv2.transform(points + 0.015 * reach * normal, lamp_from_camera[:3])
        ahead = np.maximum(seen[..., 2], 1e-3)
        place = seen[..., :2] / ahead[..., None] * _SHADOW_CAMERA.fx + _SHADOW_CAMERA.cx
        blocker = cv2.remap(cast(solids, _SHADOW_CAMERA, lamp, _SHADOW_SIZE).depth, place, None, 0)  # type: ignore[call-overload]
        lit = ((blocker == 0) | (blocker > ahead - 0.01 * reach)).astype(np.float32)
        lit = power * cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.7, 4))
        towards = -lamp_from_camera[2, :3]
        diffuse += lit * np.maximum(normal @ towards, 0)
        halfway = towards + np.array([0, 0, -1], np.float32)
        mirrored = np.maximum(normal @ (halfway / np.linalg.norm(halfway)), 0.5)
        glint += lit * mirrored ** rng.uniform(10, 60)
    return diffuse, glint


def _creases(hits: Hits, half: Array, camera: Camera, rng: Generator) -> Array:
    """Less light in hollows, and a thin line along the edges of boxes, which are never sharp."""
    depth = np.maximum(hits.depth, 0.05)
    hollow = (1 - cv2.GaussianBlur(1 / depth, (0, 0), 4) * depth) * -camera.fx / 8
    margins = (1 - np.abs(hits.place)) * half
    to_edge = margins.sum(2) - margins.max(2) - margins.min(2)  # the least is the face's own 0
    rim = (hits.face < 3) & (to_edge < 0.6 * depth / camera.fx)
    # A far background gets no halo, which would give away every outline.
    shade = max(0, rng.uniform(-0.5, 0.7)) * hollow.clip(0) * np.exp(-hollow.clip(0))
    return np.asarray((1 - shade) * (1 - rng.uniform(-0.15, 0.35) * rim))


def _develop(light: Array, rng: Generator) -> Array:
    """A small camera's exposure, blur, sharpening and noise."""
    light *= np.exp(0.12 * waves(light.shape, 150, rng))[..., None]
    light = 255 * (light.clip(0) / 255) ** rng.uniform(0.65, 1.05)
    light *= (rng.uniform(85, 175) / (light[::4, ::4].mean() + 1)) ** 0.7
    blurred = cv2.GaussianBlur(light.astype(np.float32), (0, 0), rng.uniform(0.45, 0.8))
    blurred += rng.uniform(0, 0.8) * (blurred - cv2.GaussianBlur(blurred, (0, 0), 1.5))
    return np.asarray(blurred + rng.uniform(0, 3) * rng.standard_normal(light.shape, np.float32))
