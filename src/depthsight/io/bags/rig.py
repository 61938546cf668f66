"""A recording's two cameras, from their camera_info and the transform between them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.registration import rigid
from depthsight.io.bags.cameras import RecordedCameras, StreamCamera, stream_camera
from depthsight.io.bags.file import Bag
from depthsight.io.bags.realsense import sdk_depth_scale, sdk_prefix, stated_colour_from_depth
from depthsight.io.bags.topics import Stream
from depthsight.io.bags.transforms import RecordedTransforms
from depthsight.io.calibration import Calibration, Rig, choose_rig
from depthsight.io.calibration.rig import different_views
from depthsight.ros.camera_info import Rectification
from depthsight.ros.placement import optical_frame

_IDENTICAL_VIEW = 0.002


@dataclass(frozen=True, eq=False)
class RecordedRig:
    """How a recording's pictures become frames.

    Attributes:
        rectification: comes first, for raw colour beside rectified depth.
        frames: the colour's and the depth's, if it is tf that joins them.
        frame_from_depth: turns raw depth into its frame, which is the rectified camera's.
    """

    rig: Rig
    rectification: Rectification | None = None
    frames: tuple[str, str] | None = None
    frame_from_depth: Array = field(default_factory=lambda: np.eye(4))


class RecordedRigs:
    """The cameras of two streams over time. A calibration that is `given` replaces the colour's."""

    def __init__(
        self,
        bag: Bag,
        transforms: RecordedTransforms,
        colour: Stream,
        depth: Stream | None,
        given: Calibration | None,
    ) -> None:
        self._bag, self._transforms, self._given = bag, transforms, given
        self._colour, self._depth = colour, depth
        self.cameras = RecordedCameras(bag)
        self._current: RecordedRig | None = self._assemble()
        self._current.rig.check(colour.size, depth.size if depth else None, bag.path)

    def at(self, time_ns: int) -> RecordedRig:
        """The rig of a frame, or InputError for that frame alone. Ask in the frames' order."""
        if self.cameras.advance(time_ns):
            self._current = None
        found = self._current = self._current or self._assemble()
        tree = self._transforms.tree
        if found.frames is None or not tree.has_moved(*found.frames):
            return found
        if (transform := tree.lookup(*found.frames, time_ns)) is None:
            raise InputError("its cameras move, and /tf does not join them just then.")
        rig = replace(found.rig, colour_from_depth=transform @ found.frame_from_depth)
        return replace(found, rig=rig)

    def _assemble(self) -> RecordedRig:
        colour, depth, given = self._colour, self._depth, self._given
        depth_size = depth.size if depth else None
        user = choose_rig(given, colour.size, depth_size)
        if user.depth is not None:
            return RecordedRig(user)
        camera = None if given else stream_camera(self.cameras.info(colour), colour, depth_size)
        rig = Rig(camera.intrinsics if camera else user.colour)
        if depth is None:
            return RecordedRig(rig)
        rig = replace(rig, depth_scale=self._sdk_scale or user.depth_scale)
        if depth.named_aligned or (colour.frame_id == depth.frame_id and not sdk_prefix(depth)):
            return RecordedRig(rig) if given else self._in_one_frame(rig, camera, depth)
        return self._in_two_frames(rig, camera, depth)

    def _in_one_frame(self, rig: Rig, camera: StreamCamera | None, depth: Stream) -> RecordedRig:
        """Two pictures from one point may still differ in their crop or their rectification."""
        size = self._colour.size
        if camera and depth.named_aligned and depth.size == size and not depth.named_rectified:
            if not (camera.rectified and depth.named_raw):
                return RecordedRig(rig)
            own = stream_camera(camera.info, depth)
        else:
            own = stream_camera(self.cameras.info(depth), depth, size)
        if own is None or camera is None:
            return RecordedRig(replace(rig, colour=own.intrinsics) if own else rig)
        joined = _joined(rig, camera, own, np.eye(4))
        ours = (joined.rig.colour or camera.intrinsics).fitted(size, depth.size)
        same = ours.same_view(own.intrinsics.fitted(depth.size), _IDENTICAL_VIEW)
        is_turned = not np.array_equal(joined.frame_from_depth, np.eye(4))
        if (same or not self._colour.frame_id) and not is_turned:
            return replace(joined, rig=replace(joined.rig, colour_from_depth=None))
        return joined

    def _in_two_frames(self, rig: Rig, camera: StreamCamera | None, depth: Stream) -> RecordedRig:
        colour = self._colour
        try:
            own = stream_camera(self.cameras.info(depth), depth)
        except InputError:
            if not self._given:
                raise
            own = None
        transform, frames = self._link
        if rig.colour and own:
            return replace(_joined(rig, camera, own, transform), frames=frames)
        if transform is None and (self._given or not colour.frame_id or not depth.frame_id):
            return RecordedRig(rig)
        if transform is not None and np.allclose(transform, np.eye(4), atol=1e-3):
            return RecordedRig(rig)
        error = different_views(
            colour.size,
            depth.size,
            self._bag.path,
            f"{depth.topic} and {colour.topic} come from two cameras and a camera_info is missing",
        )
        advice = " If the depth is aligned after all, give the colour's calibration with --camera."
        raise InputError(f"{error}{advice if transform is None else ''}")

    @cached_property
    def _sdk_scale(self) -> float | None:
        return sdk_depth_scale(self._bag, self._depth) if self._depth else None

    @cached_property
    def _link(self) -> tuple[Array | None, tuple[str, str] | None]:
        """The first colour_from_depth, and the two frames if it is tf that states it."""
        colour, depth, tree = self._colour, self._depth, self._transforms.tree
        assert depth is not None
        frames = optical_frame(tree, colour.frame_id), optical_frame(tree, depth.frame_id)
        if not sdk_prefix(depth) and (from_tf := self._transforms.first(*frames)) is not None:
            return from_tf, frames
        return stated_colour_from_depth(self._bag, colour, depth), None


def _joined(
    rig: Rig, colour: StreamCamera | None, depth: StreamCamera, transform: Array | None
) -> RecordedRig:
    """Where one picture is rectified and the other raw, ROS's frames are the rectified ones."""
    rectification, frame_from_depth = None, np.eye(4)
    if colour and colour.rectified != depth.rectified:
        turn = (depth if colour.rectified else colour).info.rectified_from_raw
        if turn is not None and colour.rectified:
            frame_from_depth = rigid(turn, np.zeros(3))
        elif turn is not None:
            rig = replace(rig, colour=(rectified := colour.info.intrinsics(rectified=True)))
            rectification = Rectification(colour.intrinsics, rectified, tuple(turn.flat))
    transform = None if transform is None else transform @ frame_from_depth
    rig = replace(rig, depth=depth.intrinsics, colour_from_depth=transform)
    return RecordedRig(rig, rectification, frame_from_depth=frame_from_depth)
