"""The floor: the level that the camera stands over, as a frame shows it or a mount states it."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.judge import floor_chances
from depthsight.geometry.planes import Planes, Samples, find_planes, guess_ups
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import turn_vector, turns_to_upright
from depthsight.geometry.up import STEEPEST, likeliest_up

SURE_IF_VOTED, SURE, SURE_OF_A_SCRAP = 0.5, 0.7, 0.92
"""The judge's probability from which a plane is reported. `training.floor` prints the trade.

Less will do where most of the vote agrees. A scrap needs more: its height hangs on the room's tilt,
which real lenses bend in unseen ways. So does a plane that the vote is against.
"""
MOUNT_DEGREES, MOUNT_METRES = 5.0, 0.08
"""How far a seen floor may lie from a stated mount and still refine it."""

_LARGE = 0.02  # of the picture; a smaller plane is a scrap, too unsure to contradict a mount
_ALONE, _OVER_A_TABLE = 0.95, 1.0  # a plane's share of all surfaces, and metres
_VOTED_AGAINST, _VOTED_FOR = 0.1, 0.5  # a plane's mean vote
_BEYOND_DOUBT, _SURE_IF_VAST = 0.9, 0.8
_VAST = 4.0  # square metres: more than a bed or a table shows
_HIGHEST = 30.0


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

    def turned(self, turns: int) -> "Floor":
        """The same for a camera after so many quarter turns."""
        return replace(
            self,
            up=None if self.up is None else turn_vector(self.up, turns),
            contradiction=self.contradiction and self.contradiction.turned(turns),
        )


@dataclass(frozen=True, eq=False)
class Mount:
    """What is known of the camera's place.

    Attributes:
        camera_height, up: as the user stated them. A floor that shows close to them refines them.
        recorded_up: the frame's own. Nobody vouched for it, so it yields to any floor that shows.
    """

    camera_height: float | None = None
    up: Array | None = None
    recorded_up: Array | None = None

    @classmethod
    def checked(cls, camera_height: float | None, up: Sequence[float] | Array | None) -> "Mount":
        """A mount from a user's values; `up` may have any length."""
        if camera_height is not None and not 0 < camera_height <= _HIGHEST:
            raise InputError(
                f"The camera height is {camera_height}; give metres above the floor, "
                f"over 0 and at most {_HIGHEST:g}."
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

    @property
    def known_up(self) -> Array | None:
        """The stated up, or else the recorded one."""
        return self.recorded_up if self.up is None else self.up

    @property
    def quarter_turns(self) -> int | None:
        """Those that put the camera's picture upright, if up is known."""
        return None if self.known_up is None else turns_to_upright(self.known_up)

    def holding(self, frame: Frame) -> "Mount":
        """This mount with the frame's recorded up."""
        return replace(self, recorded_up=frame.up)

    def turned(self, turns: int) -> "Mount":
        """The same for a camera after so many quarter turns."""
        ups = (None if up is None else turn_vector(up, turns) for up in (self.up, self.recorded_up))
        return Mount(self.camera_height, *ups)

    def unseen(self) -> Floor:
        """The floor of a frame that shows none."""
        return Floor(False, self.camera_height, self.known_up)

    def fits(self, floor: Floor) -> bool:
        """Whether a seen floor is within the error of a mount that was measured by hand."""
        assert floor.camera_height is not None and floor.up is not None
        height = self.camera_height or floor.camera_height
        level = self.up is None or self.up @ floor.up > math.cos(math.radians(MOUNT_DEGREES))
        return bool(level) and abs(floor.camera_height - height) < MOUNT_METRES


def find_floor(
    surface: Surface, vote: Array | None = None, mount: Mount | None = None
) -> tuple[Floor, Array | None]:
    """The floor, and the best guess at up even where there is no floor.

    `vote` is each pixel's probability, from colour, of being floor. Without it a low camera over a
    floor cannot be told from a high one over a table, and the doubtful case is "not seen".
    """
    mount = mount or Mount()
    samples = Samples.from_surface(surface, vote)
    ups = guess_ups(samples, mount.known_up)
    candidates = _judged(samples, ups)
    sure = [candidate for candidate in candidates if candidate.is_sure]
    for candidate in sure:
        if mount.fits(candidate.floor):
            return candidate.floor, candidate.floor.up

    up = sure[0].floor.up if sure and mount.up is None else mount.known_up
    if up is None:
        up = likeliest_up(samples.known_normals, ups)
    if mount.camera_height is not None and up is not None:
        # A large plane where the mount puts the floor is the floor, whatever it looks like.
        mount = Mount(mount.camera_height, up)
        for candidate in candidates:
            if candidate.is_large and mount.fits(candidate.floor):
                return candidate.floor, candidate.floor.up
    contradiction = sure[0].floor if sure and sure[0].is_large else None
    return replace(mount.unseen(), contradiction=contradiction), up


@dataclass(frozen=True)
class _Candidate:
    floor: Floor
    chance: float
    is_large: bool
    is_sure: bool


def _needs_colour(samples: Samples, planes: Planes) -> Array:
    """(K,) true where geometry cannot know, whatever is likelier: it may be a wall or a table."""
    alone = planes.members.sum(1) > _ALONE * np.count_nonzero(samples.normals.any(0))
    return (-planes.ups[:, 2] > STEEPEST) | (alone & (planes.heights < _OVER_A_TABLE))


def _plain_floor_chances(samples: Samples, planes: Planes) -> Array:
    """(K,) the chances by geometry alone, where those leave no doubt; else 0.

    Colour may not know a floor, as a simulator's bare one. It has no veto on a plane that is too
    vast or too far below the camera for a table.
    """
    vast = samples.ray_area * (planes.members @ samples.points[2] ** 3) > _VAST * planes.heights
    plain = (vast | (planes.heights > _OVER_A_TABLE)) & ~planes.through_feet
    plain &= ~_needs_colour(samples, planes)
    if not plain.any():
        return np.zeros(len(plain))
    chances = floor_chances(replace(samples, vote=None, vote_in_holes=0), planes)
    return chances * (plain & (chances >= np.where(vast, _SURE_IF_VAST, _BEYOND_DOUBT)))


def _judged(samples: Samples, ups: Array) -> list[_Candidate]:
    """The planes that could be the floor, the likeliest first."""
    planes = find_planes(samples, ups)
    if planes is None:
        return []
    chances, counts = floor_chances(samples, planes), planes.members.sum(1)
    large = counts > _LARGE * samples.pixels
    needed = np.where(large, SURE, SURE_OF_A_SCRAP)
    if samples.vote is None:
        chances[_needs_colour(samples, planes)] = 0
    else:
        votes = planes.members @ samples.vote
        needed[large & (votes > _VOTED_FOR * counts)] = SURE_IF_VOTED
        needed[large & (votes < _VOTED_AGAINST * counts)] = _BEYOND_DOUBT
        if not (chances >= needed).any():
            plain = _plain_floor_chances(samples, planes) * large
            chances, needed = np.maximum(chances, plain), np.where(plain > 0, plain, needed)
    sure = chances >= needed
    normals, heights = planes.ups.astype(np.float64), planes.heights.tolist()
    return [
        _Candidate(Floor(True, heights[i], normals[i]), chances[i], large[i], sure[i])
        for i in np.argsort(-chances)
        if heights[i] > 0
    ]
