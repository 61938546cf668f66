"""The floor that earlier frames saw, for the frames that do not see it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.floor import Floor, Mount
from depthsight.mapping.tracking.difference import share
from depthsight.mapping.tracking.locator import Location
from depthsight.mapping.tracking.view import View

_WELL_SEEN = 0.04  # of the picture
_LEAST_WEIGHT, _MOST_WEIGHT = 0.05, 4.0  # of one sighting, by the square of its share of that
_MOST_EVIDENCE = 6.0  # sightings that are well seen
_LOWER = 2.0  # of two levels the lower counts so much more, as a table is over the floor
_RAMP = math.cos(math.radians(15))
_MOST_DRIFT = 0.08  # metres
_STOREY = 2.2  # metres; a camera that has risen so far is over another floor
_SAMPLE = np.s_[1::3, 1::3]


@dataclass(frozen=True, eq=False)
class _Level:
    """A plane in the world.

    Attributes:
        plane: (4,); its product with a point's x, y, z and 1 is the point's height.
        weight: of the plane against the next sighting.
        evidence: that it is the floor.
        camera_height, drift: the camera's when it was last seen.
    """

    plane: Array
    weight: float
    evidence: float
    camera_height: float
    drift: float

    def below(self, location: Location) -> Floor:
        *up, height = (self.plane @ location.pose).tolist()
        length = math.hypot(*up)
        return Floor(False, height / length, np.array(up) / length, carried=True)

    def joined(self, sighting: "_Level") -> "_Level":
        plane = self.weight * self.plane + sighting.weight * sighting.plane
        return replace(
            sighting,
            plane=plane / np.linalg.norm(plane[:3]),
            weight=min(self.weight + sighting.weight, _MOST_WEIGHT),
            evidence=min(self.evidence + sighting.evidence, _MOST_EVIDENCE),
        )


class FloorMemory:
    """The floor of one world, and one rival to it."""

    def __init__(self) -> None:
        self._level: _Level | None = None
        self._rival: _Level | None = None
        self._shown = 0.0

    def carried(self, location: Location) -> Floor | None:
        """The floor under a camera at this place, if it can be vouched for."""
        level = self._level
        if level is None or location.drift - level.drift > _MOST_DRIFT:
            return None
        floor = level.below(location)
        assert floor.camera_height is not None
        return floor if 0 < floor.camera_height < level.camera_height + _STOREY else None

    def observe(self, floor: Floor, view: View, location: Location, mount: Mount) -> Floor:
        """The floor of a frame in which the model found `floor`."""
        self._shown = 0.0
        if not floor.seen:
            return self._unseen(floor, location, mount)
        assert floor.up is not None and floor.camera_height is not None
        shown = _share_on(floor, view)
        weight = float(np.clip((shown / _WELL_SEEN) ** 2, _LEAST_WEIGHT, _MOST_WEIGHT))
        plane = np.r_[floor.up, floor.camera_height] @ np.linalg.inv(location.pose)
        sighting = _Level(plane, weight, min(weight, 1), floor.camera_height, location.drift)
        level, rival, carried = self._level, self._rival, self.carried(location)
        if level is None or carried is None or not mount.fits(carried):
            self._level, self._rival = sighting, None
        elif _agree(carried, floor):
            self._level, self._rival = level.joined(sighting), None
        else:
            is_known = rival is not None and _agree(rival.below(location), floor)
            rival = rival.joined(sighting) if rival and is_known else sighting
            if not _prevails(rival, level, location, shown):
                self._rival = rival
                return carried
            self._level, self._rival = rival, level
        self._shown = shown
        return replace(self._level.below(location), seen=True, carried=False)

    def follow(self, last: Floor, view: View, location: Location, mount: Mount) -> Floor:
        """The floor of a frame that the model did not run on. `last` is as the mount gives it."""
        carried = self.carried(location)
        if carried and self._shown and _share_on(carried, view) > self._shown / 2:
            return replace(carried, seen=True, carried=False)
        return self._unseen(last, location, mount)

    def _unseen(self, stated: Floor, location: Location, mount: Mount) -> Floor:
        """A whole mount does not drift, so it comes first."""
        carried = self.carried(location)
        is_whole = mount.camera_height is not None and mount.up is not None
        if carried is None or is_whole or stated.contradiction or not mount.fits(carried):
            return stated
        return carried


def _agree(known: Floor, seen: Floor) -> bool:
    return Mount(known.camera_height, known.up).fits(seen)


def _prevails(rival: _Level, level: _Level, location: Location, shown: float) -> bool:
    """After a lift or a ramp, the camera is at its old height over the new level."""
    new, old = rival.below(location), level.below(location)
    assert new.camera_height is not None and old.camera_height is not None
    assert new.up is not None and old.up is not None
    off_new, off_old = (
        abs(x - level.camera_height) for x in (new.camera_height, old.camera_height)
    )
    is_ramp = _agree(replace(new, camera_height=level.camera_height), new)
    if shown > _WELL_SEEN and new.up @ old.up > _RAMP and (off_new < off_old / 2 or is_ramp):
        return True
    is_lower = new.camera_height > old.camera_height and new.up @ old.up > _RAMP
    return rival.evidence * (_LOWER if is_lower else 1 / _LOWER) >= min(
        level.evidence, _MOST_EVIDENCE / _LOWER
    )


def _share_on(floor: Floor, view: View) -> float:
    """The share of the picture whose depth lies in the floor."""
    depth = view.depth[_SAMPLE]
    heights = view.points[_SAMPLE] @ floor.up + floor.camera_height
    return share((depth > 0) & (np.abs(heights) < 0.02 + 0.01 * depth))
