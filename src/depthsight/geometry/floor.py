"""Finding the floor: the lowest well-supported level surface that also looks like one."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.geometry.up import STEEPEST, dominant_normal, estimate_up, refine_up

MOUNT_DEGREES, MOUNT_METRES = 5.0, 0.08
"""How far a seen floor may lie from a stated mount and still refine it."""

_MIN_SHARE = 0.004  # of the picture, that a floor has to fill
_MIN_VOTE = 0.35
_LEVEL = math.cos(math.radians(25))
_BIN = 0.02
_DEEPEST = 30.0
_SMALL_PATCH = 0.15  # metres; a smaller patch takes its tilt from the rest of the room
_HIGHER_THAN_OVER_A_TABLE = 0.95
_HIGHEST_BY_HAND = 2.1  # a far scrap that only geometry vouches for is more often a piece of wall
_LARGER_THAN_A_TABLE = 4.0  # square metres
_NO_VOTE = 0.25  # what a model without a vote counts as
_REFLECTED = 1.0  # a sure floor may have as many points below it as on it: stairs, mirrors, shine
_ON_PLANE = 0.1  # the least share of what surely looks like floor that has to lie on it


@dataclass(frozen=True, eq=False)
class Floor:
    """The floor under the camera. What is neither seen nor given by a `Mount` is None.

    Attributes:
        seen: the floor shows in the frame's depth.
        camera_height: metres from the floor to the camera.
        up: a unit vector in the camera's frame.
        contradiction: a large floor that the frame shows and the stated mount does not fit. The
            mount is kept, and `seen` is false.
        carried: it was seen in an earlier frame, and moved by the poses.
    """

    seen: bool = False
    camera_height: float | None = None
    up: Array | None = None
    _: KW_ONLY
    contradiction: "Floor | None" = None
    carried: bool = False

    @property
    def source(self) -> Literal["seen", "carried", "mount"] | None:
        """Where the floor comes from; None if there is none to measure heights from."""
        if self.camera_height is None or self.up is None:
            return None
        return "seen" if self.seen else "carried" if self.carried else "mount"


@dataclass(frozen=True, eq=False)
class Mount:
    """What is known of the camera's place. A floor that shows close to it refines it."""

    camera_height: float | None = None
    up: Array | None = None

    @classmethod
    def checked(cls, camera_height: float | None, up: Sequence[float] | Array | None) -> "Mount":
        """A mount from a user's values; `up` may have any length."""
        if camera_height is not None and not 0 < camera_height <= _DEEPEST:
            raise InputError(
                f"The camera height is {camera_height}; give metres above the floor, "
                f"over 0 and at most {_DEEPEST:g}."
            )
        camera_height = None if camera_height is None else float(camera_height)
        if up is None:
            return cls(camera_height)
        vector = np.asarray(up, np.float64)
        if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
            raise InputError(
                f"The up direction is {vector.tolist()}; give x, y and z in the camera's frame, "
                "such as 0,-1,0 for a level camera or 0,0,-1 for one that looks straight down."
            )
        return cls(camera_height, vector / np.linalg.norm(vector))

    def unseen(self) -> Floor:
        """The floor of a frame that shows none."""
        return Floor(False, self.camera_height, self.up)

    def fits(self, floor: Floor) -> bool:
        """Whether a seen floor is within the error of a mount that was measured by hand."""
        assert floor.camera_height is not None and floor.up is not None
        height = self.camera_height or floor.camera_height
        level = self.up is None or self.up @ floor.up > math.cos(math.radians(MOUNT_DEGREES))
        return bool(level) and abs(floor.camera_height - height) < MOUNT_METRES


@dataclass(frozen=True, eq=False)
class _Samples:
    points: Array  # (3, N)
    normals: Array  # (3, N)
    vote: Array | None  # (N,)
    enough: float  # samples that make a surface
    ray_area: float  # square metres that a sample covers, facing the camera at 1 m


def find_floor(
    surface: Surface, vote: Array | None = None, mount: Mount | None = None
) -> tuple[Floor, Array | None]:
    """The floor, and the best guess at up even where there is no floor.

    `vote` is each pixel's probability, from colour, of being floor. Without it a low camera over a
    floor cannot be told from a high one over a table, and the doubtful case is "not seen".
    """
    mount = mount or Mount()
    samples = _sample(surface, vote)
    up = mount.up
    # A shiny floor's own normals can be far off; then the rest of the room knows better.
    for guess in (_voted_up, _room_up, *([] if up is None else [lambda _: mount.up])):
        up = guess(samples)
        if up is not None and (plane := _floor_plane(samples, up, may_tilt=True)):
            seen = Floor(True, plane[1], plane[0])
            if mount.fits(seen):
                return seen, seen.up
            up = seen.up if mount.up is None else mount.up
            return Floor(False, mount.camera_height, up, contradiction=seen), up
    if up is None or mount.camera_height is None:
        return mount.unseen(), up
    there = np.abs(up @ samples.points + mount.camera_height) < 0.08
    shows = np.count_nonzero(there & (up @ samples.normals > _LEVEL)) >= samples.enough
    return Floor(bool(shows), mount.camera_height, up), up


def _sample(surface: Surface, vote: Array | None) -> _Samples:
    every = np.s_[..., 1::2, 1::2]
    normals = surface.normals[every].reshape(3, -1)
    keep = np.flatnonzero(normals.any(0))
    return _Samples(
        surface.points[every].reshape(3, -1).take(keep, 1),
        normals.take(keep, 1),
        None if vote is None else vote[every].take(keep),
        max(8.0, _MIN_SHARE * normals.shape[1]),
        4 / (surface.camera.fx * surface.camera.fy),
    )


def _voted_up(samples: _Samples) -> Array | None:
    if samples.vote is None:
        return None
    voted = samples.normals[:, (samples.vote > _MIN_VOTE) & (samples.normals[1] < 0.3)]
    if voted.shape[1] < samples.enough:
        return None
    return refine_up(samples.normals, dominant_normal(voted))


def _room_up(samples: _Samples) -> Array | None:
    return estimate_up(samples.normals)


def _floor_plane(samples: _Samples, up: Array, may_tilt: bool) -> tuple[Array, float] | None:
    """Up and the camera's height, if the lowest level surface passes for a floor."""
    along = up.astype(np.float32)
    drop = -(along @ samples.points)
    level = (along @ samples.normals > _LEVEL) & (drop > _BIN) & (drop < _DEEPEST)
    votes = None if samples.vote is None else samples.vote[level]
    height = _lowest_level(drop[level], votes, samples.enough)
    if height is None:
        return None
    points = samples.points[:, level]
    up, height, inside = _fit_plane(points, up, height, may_tilt)
    if np.count_nonzero(inside) < samples.enough or height <= 0:
        return None
    above = up.astype(np.float32) @ samples.points + height
    below = above < -0.15 - 0.03 * samples.points[2]
    vote = None if votes is None else float(votes[inside].mean())
    if np.count_nonzero(below) > samples.enough + _REFLECTED * (vote or 0.2) * inside.sum():
        return None
    if samples.vote is not None:
        # Colour sees floor, and the depth there is mostly not on this plane: it is not trusted.
        voted = samples.vote > 0.8
        if voted.sum() > 5 * samples.enough and np.mean(np.abs(above[voted]) < 0.1) < _ON_PLANE:
            return None
    raised = np.count_nonzero(level & (above > 0.35) & (above < 1.2)) / len(above)
    needed = _needed_vote(samples, points[2, inside], up, height, raised)
    return (up, height) if (_NO_VOTE if vote is None else vote) >= needed else None


def _lowest_level(drops: Array, votes: Array | None, enough: float) -> float | None:
    """How far below the camera the lowest well-supported surface lies, to a few centimetres."""
    if len(drops) < enough:
        return None
    bins, window = (drops / _BIN).astype(np.intp), [0.5, 1, 1, 1, 1, 1, 0.5]
    support = np.convolve(np.bincount(bins), window)[3:-3]
    supported = support >= enough
    if votes is not None:
        voted = np.convolve(np.bincount(bins, votes), window)[3:-3]
        supported &= support >= 0.1 * voted.max()
    if not supported.any():
        return None
    first = max(0, np.flatnonzero(supported)[-1] - 12)  # noise smears a surface over some 25 cm
    return float(first + support[first:].argmax() + 0.5) * _BIN


def _needed_vote(
    samples: _Samples, depths: Array, up: Array, height: float, raised: float
) -> float:
    """The more a surface could be a table or a wall, the surer colour has to be.

    `raised` is the share of the samples that lie on level surfaces above it, as furniture's do.
    """
    area = samples.ray_area * float((depths**3).sum()) / height
    high = height > _HIGHER_THAN_OVER_A_TABLE
    if -up[2] > STEEPEST:
        return 0.6 if high else 0.9
    if len(depths) < 3 * samples.enough:
        return _NO_VOTE + 0.05 if high else 0.6
    if area > _LARGER_THAN_A_TABLE or (high and height < _HIGHEST_BY_HAND and raised > 0.015):
        return 0.0
    if high or raised > 0.1:
        return 0.05
    if area > 2.5:
        return _NO_VOTE
    return 0.35 if area > 0.7 or height > 0.75 else 0.95


def _fit_plane(
    points: Array, up: Array, height: float, may_tilt: bool
) -> tuple[Array, float, Array]:
    hold = _SMALL_PATCH**2 * (np.eye(3) - np.outer(up, up))
    noise = 0.02 + 0.01 * points[2]
    for reach in (2.0, 1.5, 1.0):
        inside = np.abs(up @ points + height) < reach * noise
        if not inside.any():
            break
        near, weight = points[:, inside], noise[inside] ** -2
        weight /= weight.sum()
        centre = near @ weight
        if may_tilt:
            near = near - centre[:, None]
            normal = np.linalg.eigh((near * weight) @ near.T + hold)[1][:, 0]
            up = normal if normal @ up > 0 else -normal
        height = -float(up @ centre)
    return up, height, inside
