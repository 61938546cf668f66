"""Reading frames from a pair of files, a folder, a recording or a cloud."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import WORLD, Array, Camera, Frame, Size
from depthsight.geometry.registration import undistort_depth
from depthsight.io.calibration import CameraSpec, choose_rig, load_calibration, size_of
from depthsight.io.limits import as_path, check_file
from depthsight.io.pair import Pair
from depthsight.io.pending import LeftOut, Listed, PendingFrame
from depthsight.io.pictures.colour import KEYS as COLOUR_KEYS
from depthsight.io.pictures.colour import to_rgb
from depthsight.io.pictures.depth import KEYS as DEPTH_KEYS
from depthsight.io.pictures.depth import DepthEncoding, parse_unit, to_metres
from depthsight.io.pictures.images import read_image
from depthsight.io.poses.placing import Posing

__all__ = [
    "CameraSpec",
    "LeftOut",
    "Listed",
    "PendingFrame",
    "list_frames",
    "pending_pair",
    "read_camera",
    "read_colour",
    "read_depth",
    "read_frame",
    "read_frames",
    "undistort_mask",
]

_ROS2 = (".db3", ".mcap")


def read_frame(
    rgb: str | Path,
    depth: str | Path | None = None,
    camera: CameraSpec = None,
    *,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
) -> Frame:
    """Read one frame, as one pinhole image at the colour picture's size.

    Args:
        rgb: a colour picture, or an organised `.pcd` cloud.
        depth: 16-bit PNG or PGM, or TIFF, EXR, PFM, NPY or NPZ. It may be smaller than the colour.
        camera: a calibration file, "fx,fy,cx,cy", those four numbers, a 3x3 matrix or a `Camera`,
            for either picture. Lens distortion and a depth scale in the file are used.
        depth_unit: "mm", "cm", "m", "tum", "sun3d", "kinect-raw", or the units in a metre. By
            default the calibration's, or else millimetres for integers and metres for floats.
        depth_kind: "z", along the optical axis, or "ray", the distance from the camera. By default
            z, unless the file is named as Isaac Sim's `distance_to_camera`.

    Raises:
        InputError: the files cannot be read, or cannot be one frame.
    """
    return pending_pair(rgb, depth, camera, depth_unit=depth_unit, depth_kind=depth_kind).read()


def read_frames(
    path: str | Path,
    camera: CameraSpec = None,
    *,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
    color_topic: str | None = None,
    depth_topic: str | None = None,
    world: str | None = None,
    poses: str | Path | None = None,
    links: Sequence[str] = (),
) -> Iterator[Frame]:
    """Read the frames of a folder, a `.bag`, `.db3` or `.mcap` recording or a cloud, one by one.

    `camera`, `depth_unit` and `depth_kind` are as in `read_frame`, and replace what the source
    says. The topics of a recording are found if they are not given.

    Each frame gets its `pose`, where that is not lost: from a folder's own pose files, from the
    file or folder `poses`, or in `world`, a frame of a recording's transforms such as "odom".
    Poses that do not fit the depth are refused; a folder's own are left out, with a warning,
    and `poses="none"` leaves them unread. `links` names further frames of the transforms, for
    `Frame.links`.

    A bad frame raises `InputError`; to go on past it, use `list_frames`. So does a source that
    turns out incomplete, after its last good frame. Ordinary dropped frames give a warning.
    """
    listed = list_frames(
        path,
        camera,
        depth_unit=depth_unit,
        depth_kind=depth_kind,
        color_topic=color_topic,
        depth_topic=depth_topic,
        world=world,
        poses=poses,
        links=links,
    )
    return _decoded(listed)


def _decoded(listed: Iterator[Listed]) -> Iterator[Frame]:
    faults, refusal = [], None
    for item in listed:
        if isinstance(item, PendingFrame):
            if item.place and item.place.refusal not in (None, refusal):
                refusal = item.place.refusal
                warnings.warn(f"The frames get no poses. {refusal}", stacklevel=2)
            yield item.read()
        elif item.is_fault:
            faults.append(str(item))
        else:
            warnings.warn(str(item), stacklevel=2)
    if faults:
        raise InputError("\n".join(faults))


def list_frames(
    path: str | Path,
    camera: CameraSpec = None,
    *,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
    color_topic: str | None = None,
    depth_topic: str | None = None,
    world: str | None = None,
    poses: str | Path | None = None,
    links: Sequence[str] = (),
    uses_poses: bool = False,
) -> Iterator[Listed]:
    """The frames of `read_frames`, not decoded yet, and among them what is left out.

    With `uses_poses`, a folder's own poses that cannot be used are refused, as given ones are,
    and a recording's `world` is by default its `map` or else its `odom`.
    """
    source, encoding = as_path(path), DepthEncoding.parse(depth_unit, depth_kind)
    load_calibration(camera)  # a bad one is refused once, not with every frame
    if not source.is_dir():
        check_file(source)
    posing = Posing.from_options(poses, world, links, uses_poses)
    world, links = posing.world, posing.links
    if recording := _recording(source):
        from depthsight.io.bags.frames import bag_frames, usual_world

        if posing.file is not None:  # the file's world is none of the transforms
            world, links = None, tuple(name for name in links if name != posing.world_name)
        elif world is None and posing.required:
            world = usual_world(recording, color_topic, depth_topic)
            posing = replace(posing, world=world)
        options = camera, encoding, color_topic, depth_topic, world, links
        return posing.in_recording(source, partial(bag_frames, recording, *options))
    if posing.file is None and (world not in (None, WORLD) or (links and not source.is_dir())):
        raise posing.no_transforms(source, world or links[0])
    if color_topic or depth_topic:
        raise InputError(f"{source}: only a recording has topics; leave the topic options out.")
    if source.is_dir():
        from depthsight.io.folders import folder_frames

        return folder_frames(source, camera, encoding, posing)
    return posing.with_given([pending_pair(source, None, camera, depth_unit=depth_unit)])


def pending_pair(
    rgb: str | Path,
    depth: str | Path | None = None,
    camera: CameraSpec = None,
    *,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
) -> PendingFrame:
    """The frame of `read_frame`, not decoded yet."""
    path, encoding = as_path(rgb), DepthEncoding.parse(depth_unit, depth_kind)
    if _recording(path):
        raise InputError(f"{path}: a recording holds many frames; give it alone, to read_frames.")
    if path.suffix.lower() != ".pcd":
        return Pair(
            path.stem, path, None if depth is None else as_path(depth), camera, encoding
        ).pending()
    if depth is not None:
        raise InputError(f"{path}: a cloud holds its own depth; leave {depth} out.")
    from depthsight.io.pcd import pending_cloud

    return pending_cloud(path, camera, encoding.unit)


def read_colour(path: str | Path) -> Array:
    """A colour file as (H, W, 3) uint8 RGB."""
    return to_rgb(read_image(as_path(path), COLOUR_KEYS), path)


def read_depth(path: str | Path, depth_unit: str | float | None = None) -> Array:
    """A depth file as (H, W) float32 metres, with 0 in holes."""
    return to_metres(read_image(as_path(path), DEPTH_KEYS), path, parse_unit(depth_unit)).metres


def read_camera(camera: CameraSpec, size: Size) -> Camera | None:
    """The intrinsics of a picture of `size` (width, height), without its lens distortion."""
    intrinsics = choose_rig(load_calibration(camera), size, None).colour
    return intrinsics.fitted(size).camera if intrinsics else None


def undistort_mask(mask: Array, rgb: str | Path, camera: CameraSpec) -> Array:
    """Move a mask that was drawn on the file `rgb` as `read_frame` moves that file's pixels."""
    size = size_of(mask)
    intrinsics = choose_rig(load_calibration(camera), size, None, as_path(rgb)).colour
    if intrinsics is None or not (intrinsics.distortion or intrinsics.fisheye):
        return mask
    return undistort_depth(mask, intrinsics.fitted(size))


def _recording(path: Path) -> Path | None:
    """`path` if it is a recording: a file, or the folder that ROS 2 writes."""
    if not path.is_dir():
        return path if path.suffix.lower() in (".bag", *_ROS2) else None
    if (path / "metadata.yaml").is_file():
        parts = (part for suffix in _ROS2 for part in path.glob(f"*{suffix}*"))
        return path if next(parts, None) else None
    return None
