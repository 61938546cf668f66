"""A recording's two cameras, from their camera_info and the transform between them."""

from dataclasses import dataclass, field, replace

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.registration import rigid
from depthsight.io.bags.cameras import StreamCamera, camera_info, stream_camera
from depthsight.io.bags.file import Bag
from depthsight.io.bags.realsense import sdk_depth_scale, sdk_prefix, stated_colour_from_depth
from depthsight.io.bags.topics import Stream
from depthsight.io.bags.transforms import RecordedTransforms
from depthsight.io.calibration import Calibration, Rig, choose_rig
from depthsight.io.calibration.rig import different_views
from depthsight.ros.camera_info import Rectification
from depthsight.ros.placement import optical_frame
from depthsight.ros.transforms import TransformTree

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

    def at(self, tree: TransformTree, stamp_ns: int) -> Rig | None:
        """The rig at a time; None if one camera moves against the other, and tf has a gap."""
        if self.frames is None or not tree.has_moved(*self.frames):
            return self.rig
        if (transform := tree.lookup(*self.frames, stamp_ns)) is None:
            return None
        return replace(self.rig, colour_from_depth=transform @ self.frame_from_depth)


def recorded_rig(
    bag: Bag,
    transforms: RecordedTransforms,
    colour: Stream,
    depth: Stream | None,
    given: Calibration | None,
) -> RecordedRig:
    """The cameras of two streams. A calibration that the user gave replaces the colour's."""
    user = choose_rig(given, colour.size, depth.size if depth else None)
    if user.depth is not None:
        return RecordedRig(user)
    depth_size = depth.size if depth else None
    camera = None if given else stream_camera(camera_info(bag, colour), colour, depth_size)
    rig = Rig(camera.intrinsics if camera else user.colour)
    if depth is None:
        return RecordedRig(rig)
    rig = replace(rig, depth_scale=sdk_depth_scale(bag, depth) or user.depth_scale)
    if depth.named_aligned or (colour.frame_id == depth.frame_id and not sdk_prefix(depth)):
        return RecordedRig(rig) if given else _in_one_frame(bag, rig, camera, colour, depth)

    try:
        own = stream_camera(camera_info(bag, depth), depth)
    except InputError:
        if not given:
            raise
        own = None
    frames = (
        optical_frame(transforms.tree, colour.frame_id),
        optical_frame(transforms.tree, depth.frame_id),
    )
    from_tf = None if sdk_prefix(depth) else transforms.first(*frames)
    transform = stated_colour_from_depth(bag, colour, depth) if from_tf is None else from_tf
    if rig.colour and own:
        joined = _joined(rig, camera, own, transform)
        return joined if from_tf is None else replace(joined, frames=frames)
    if transform is None and (given or not colour.frame_id or not depth.frame_id):
        return RecordedRig(rig)
    if transform is not None and np.allclose(transform, np.eye(4), atol=1e-3):
        return RecordedRig(rig)
    error = different_views(
        colour.size,
        depth.size,
        bag.path,
        f"{depth.topic} and {colour.topic} come from two cameras and a camera_info is missing",
    )
    advice = " If the depth is aligned after all, give the colour's calibration with --camera."
    raise InputError(f"{error}{advice if transform is None else ''}")


def _in_one_frame(
    bag: Bag, rig: Rig, camera: StreamCamera | None, colour: Stream, depth: Stream
) -> RecordedRig:
    """Two pictures from one point may still differ in their crop or their rectification."""
    if camera and depth.named_aligned and depth.size == colour.size and not depth.named_rectified:
        if not (camera.rectified and depth.named_raw):
            return RecordedRig(rig)
        own = stream_camera(camera.info, depth)
    else:
        own = stream_camera(camera_info(bag, depth), depth, colour.size)
    if own is None or camera is None:
        return RecordedRig(replace(rig, colour=own.intrinsics) if own else rig)
    joined = _joined(rig, camera, own, np.eye(4))
    ours = (joined.rig.colour or camera.intrinsics).fitted(colour.size, depth.size)
    same = ours.same_view(own.intrinsics.fitted(depth.size), _IDENTICAL_VIEW)
    if (same or not colour.frame_id) and np.array_equal(joined.frame_from_depth, np.eye(4)):
        return replace(joined, rig=replace(joined.rig, colour_from_depth=None))
    return joined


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
