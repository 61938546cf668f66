"""Where the camera is, in a world that does not jump.

Poses are followed as long as the pictures bear them out. Where they jump, the world stays and the
poses get an offset. Where there are none, views are aligned, and the doubt about the place grows.
Where nothing connects a view with the last, another world begins.
"""

import itertools
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from depthsight.frame import Array, Frame
from depthsight.mapping.tracking.alignment import Aligner, Alignment
from depthsight.mapping.tracking.difference import Difference, share
from depthsight.mapping.tracking.view import View
from depthsight.mapping.tracking.warp import Warp, same_pixels, travel

STILL_SHIFT = 0.25
"""Pixels of a view, under which the camera counts as standing still."""

# Motions, in metres and degrees.
_JUMP = 0.05, 4.0  # a false motion that is smaller does little harm, and late stamps make those
_LEAP = 0.5, 30.0  # so long a step is not believed against the depth
_STOPPED = 0.001, 0.05
_NEW_ANCHOR = 0.06, 4.0  # every new anchor adds an error, so one serves for several frames

_IN_PLACE, _OF_ALL_EDGES = 0.93, 0.15  # the edges that stay before a fixed camera
_ROUGHLY_IN_PLACE, _MOST_COVERED = 0.7, 0.7  # the same in other light; a share of the picture
_GOOD_FIT, _FAIR_FIT, _NO_FIT = 0.08, 0.3, 0.6  # shares of the overlap that differ
_LEAST_OVERLAP = 0.3
_ANCHOR_FRAMES = 60  # a fixed camera's scene changes bit by bit
_DRIFT_A_METRE, _DRIFT_A_DEGREE = 0.03, 0.0006  # metres; see docs/tracking.md
_STANDS_KEPT = 3


@dataclass(frozen=True, eq=False)
class Location:
    """A camera's place.

    Attributes:
        world: a number. Places in different worlds have nothing to do with each other.
        pose: world_from_camera.
        drift: metres of error that alignment may have gathered since the last pose.
    """

    world: int
    pose: Array
    drift: float = 0.0

    def from_camera_at(self, other: "Location") -> Array:
        """The 4x4 transform from the other camera's frame to this one's."""
        return np.asarray(np.linalg.inv(self.pose) @ other.pose)


@dataclass(eq=False)
class _Anchor:
    """A view that later ones are compared with.

    Attributes:
        stood: for how many frames without a pose the camera has stood there.
        checked: for how many frames with a pose it has served.
    """

    aligner: Aligner
    location: Location
    stood: int = 0
    checked: int = 0

    @property
    def view(self) -> View:
        return self.aligner.earlier


@dataclass(frozen=True, eq=False)
class _Poses:
    """The world that the frames' poses lie in: its name, our number for it, and their offset."""

    name: str | None
    world: int
    offset: Array


class Locator:
    """Give it each frame in order."""

    def __init__(self) -> None:
        self.last: Location | None = None
        self._numbers = itertools.count()
        self._anchor: _Anchor | None = None
        self._stands: deque[_Anchor] = deque(maxlen=_STANDS_KEPT)
        self._poses: _Poses | None = None
        self._step: Array = np.eye(4)
        self._had_pose = False

    @property
    def worlds(self) -> set[int]:
        """Those that a later frame may be in."""
        anchors = filter(None, [self._anchor, *self._stands])
        posed = {self._poses.world} if self._poses else set()
        return posed | {anchor.location.world for anchor in anchors}

    @property
    def stands_still(self) -> bool:
        """The last frame had no pose, and the camera had not moved."""
        return self._anchor is not None and self._anchor.stood > 0 and not self._had_pose

    def locate(self, frame: Frame, view: View, *, went_back: bool = False) -> Location:
        """If the clock `went_back`, the poses may be another run's, and the picture has to fit."""
        if frame.pose is None:
            found = self._by_picture(view)
            self._poses = None if went_back else self._poses
        else:
            found = self._by_pose(frame, view, went_back)
            if not self._serves_for(found, view):
                self._anchor = _Anchor(Aligner(view), found)
        last = self.last
        self._step = last.from_camera_at(found) if last and last.world == found.world else np.eye(4)
        self.last, self._had_pose = found, frame.pose is not None
        return found

    def _serves_for(self, found: Location, view: View) -> bool:
        """An anchor is kept while poses stay near it, so that their creep is checked too."""
        anchor = self._anchor
        if anchor is None or not self._had_pose or anchor.location.world != found.world:
            return False
        anchor.checked += 1
        is_near = not _exceeds(anchor.location.from_camera_at(found), _JUMP)
        return is_near and anchor.checked < _ANCHOR_FRAMES and same_pixels(view, anchor.view)

    def _by_pose(self, frame: Frame, view: View, went_back: bool) -> Location:
        assert frame.pose is not None
        poses, anchor = self._poses, self._anchor
        stated = None
        if poses and poses.name == frame.world:
            stated = Location(poses.world, poses.offset @ frame.pose)
        is_measured = frame.camera is not None and view.depth.any()
        if stated and anchor and is_measured and anchor.view.depth.any():
            found = self._checked(stated, anchor, view, went_back)
        elif stated:
            found = None if went_back else stated
        else:
            found = self._aligned(anchor, view) if anchor else None
        if found is None:
            found = Location(next(self._numbers), np.eye(4))
        if found is not stated:
            self._poses = _Poses(frame.world, found.world, found.pose @ np.linalg.inv(frame.pose))
        return replace(found, drift=0.0)

    def _checked(
        self, stated: Location, anchor: _Anchor, view: View, went_back: bool
    ) -> Location | None:
        """`stated`, another place if the poses have jumped, or None if the place is not known."""
        if anchor.location.world != stated.world:
            return None if went_back else stated
        motion = anchor.location.from_camera_at(stated)
        if not went_back and not _exceeds(motion, _JUMP):
            return stated
        fit = Difference.across(Warp(view, anchor.view, motion))
        overlaps = fit.overlap > _LEAST_OVERLAP
        if overlaps and fit.changed_share < _GOOD_FIT:
            return stated
        bar = min(fit.changed_share / 3, _GOOD_FIT) if overlaps else _GOOD_FIT
        aligned = self._aligned(anchor, view, bar)
        if aligned is not None:
            doubt = aligned.drift
            is_jump = _exceeds(aligned.from_camera_at(stated), (_JUMP[0] + doubt, _JUMP[1]))
            return aligned if is_jump and doubt < _JUMP[0] else stated
        if went_back:
            return stated if overlaps and fit.changed_share < _FAIR_FIT else None
        is_refuted = overlaps and fit.changed_share > _NO_FIT and _exceeds(motion, _LEAP)
        return None if is_refuted else stated

    def _by_picture(self, view: View) -> Location:
        anchor = self._anchor
        found = self._aligned(anchor, view) if anchor else None
        if anchor and found not in (None, anchor.location) and _relit_at(anchor, view, _IN_PLACE):
            return self._resume(anchor, view)
        if found is None:
            for stand in filter(None, [anchor, *self._stands]):
                if _relit_at(
                    stand, view, _ROUGHLY_IN_PLACE
                ):  # as when what covered the camera has gone
                    return self._resume(stand, view)
        if anchor is None or found is None:
            if anchor and anchor.stood:
                self._stands.append(anchor)
            found = Location(next(self._numbers), np.eye(4))
            self._anchor = _Anchor(Aligner(view), found)
        elif found is anchor.location:
            anchor.stood += 1
            if anchor.stood % _ANCHOR_FRAMES == 0:
                anchor.aligner = Aligner(view)
        elif _exceeds(anchor.location.from_camera_at(found), _NEW_ANCHOR) or self._has_stopped(
            found
        ):
            self._anchor = _Anchor(Aligner(view), found)
        else:
            anchor.stood = 0
        return found

    def _resume(self, stand: _Anchor, view: View) -> Location:
        if stand in self._stands:
            self._stands.remove(stand)
        self._anchor, stand.aligner = stand, Aligner(view)
        return stand.location

    def _has_stopped(self, found: Location) -> bool:
        assert self.last is not None
        return not _exceeds(self.last.from_camera_at(found), _STOPPED)

    def _aligned(self, anchor: _Anchor, view: View, bar: float = _FAIR_FIT) -> Location | None:
        """The place at which under `bar` of the view differs from the anchor's."""
        assert self.last is not None
        if _stands_at(anchor, view):
            return anchor.location
        best: tuple[float, Alignment, Warp] | None = None
        for start in (
            lambda: anchor.location.from_camera_at(self.last) @ self._step,  # type: ignore[arg-type]
            lambda: anchor.aligner.turn_towards(view),
        ):
            if alignment := anchor.aligner.align(view, start()):
                fit = Difference.across(Warp(view, anchor.view, alignment.earlier_from_view))
                if fit.overlap > _LEAST_OVERLAP and fit.changed_share < bar:
                    best, bar = (fit.changed_share, alignment, fit.warp), fit.changed_share
                    if bar < _GOOD_FIT:
                        break
        if best is None:
            return None
        _, alignment, warp = best
        if warp.shift < STILL_SHIFT:
            return anchor.location
        metres, degrees = travel(alignment.earlier_from_view)
        drift = alignment.deviation + _DRIFT_A_METRE * metres + _DRIFT_A_DEGREE * degrees
        if not (view.depth.any() and anchor.view.depth.any()):
            drift += metres + np.radians(degrees)  # without depth, a turn passes for a step
        before = anchor.location
        return Location(
            before.world, before.pose @ alignment.earlier_from_view, before.drift + drift
        )


def _stands_at(anchor: _Anchor, view: View) -> bool:
    if not same_pixels(view, anchor.view):
        return False
    of_open, of_all = Difference.across(Warp(view, anchor.view)).edges_in_place()
    return of_open > _IN_PLACE and of_all > _OF_ALL_EDGES


def _relit_at(anchor: _Anchor, view: View, in_place: float) -> bool:
    """A camera that stood there, and sees much of the same depth, may only have other light."""
    before = anchor.view
    if not anchor.stood or not same_pixels(view, before):
        return False
    if view.is_dark or before.is_dark:
        difference = Difference.across(Warp(view, before))
        return bool(view.depth.any()) and share(difference.nearer | difference.farther) < _GOOD_FIT
    difference = Difference.across(Warp(view.in_the_light_of(before), before))
    of_open, of_all = difference.edges_in_place()
    is_open = share(difference.nearer | difference.farther) < _MOST_COVERED
    return is_open and of_open > in_place and of_all > _OF_ALL_EDGES


def _exceeds(motion: Array, limits: tuple[float, float]) -> bool:
    metres, degrees = travel(motion)
    return metres > limits[0] or degrees > limits[1]
