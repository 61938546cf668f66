"""Frames from a live RealSense camera, through its SDK, with the depth aligned to the colour."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import InputError, MissingExtraError, needs_extra
from depthsight.frame import Camera, Frame, Size
from depthsight.geometry.registration import Lens, undistort_colour, undistort_depth
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures.colour import to_rgb

FRAME_ID = "camera_color_optical_frame"  # as realsense-ros calls it

_PATIENCE = 10.0  # seconds without a frame
_POLL_MS = 200


@contextmanager
def open_realsense(
    device: str = "", prepare: Callable[[Size], None] = lambda _: None
) -> Iterator[Iterator[PendingFrame]]:
    """Yield the frames of the first camera, a serial number, or a recording played in real time.

    The SDK keeps one waiting frame and drops the older, so each one drawn is the newest.
    `prepare` gets the colour's size before the camera starts.
    """
    rs = _sdk()
    name = f"realsense:{device}" if device else "realsense"
    with _starting(name):
        pipeline, config = rs.pipeline(), _config(rs, device)
        profile = config.resolve(rs.pipeline_wrapper(pipeline))  # `start` takes this one
        picture = profile.get_stream(rs.stream.color).as_video_stream_profile()
        opened = profile.get_device()
        playback = opened.as_playback() if opened.is_playback() else None
    prepare((picture.width(), picture.height()))
    with _starting(name):
        _start(pipeline, config, playback)
    try:
        yield _frames(rs, pipeline, playback, name)
    finally:
        with suppress(RuntimeError):  # a camera that was pulled out has stopped already
            pipeline.stop()


def _config(rs: Any, device: str) -> Any:
    config = rs.config()
    if device and not device.isdigit():
        if not Path(device).is_file():
            raise InputError(f"{device}: no such file; give a serial number or an SDK recording.")
        config.enable_device_from_file(device, repeat_playback=False)
    else:
        if device:
            config.enable_device(device)
        config.enable_stream(rs.stream.color, rs.format.rgb8)
        config.enable_stream(rs.stream.depth, rs.format.z16)
    return config


def _start(pipeline: Any, config: Any, playback: Any) -> None:
    """Hold a recording until both sensors run: it would play from the first one's start."""
    if playback:
        playback.pause()
    pipeline.start(config)
    if playback:
        playback.resume()


@contextmanager
def _starting(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise InputError(
            f"{name}: cannot be started ({error}). Plug the camera into USB 3 and close other "
            "programs that use it, or name a recording of the RealSense SDK."
        ) from error


def _sdk() -> Any:
    with needs_extra("realsense", "A live camera"):
        try:
            import pyrealsense2
        except ModuleNotFoundError:
            raise
        except ImportError as error:
            raise MissingExtraError(
                f"pyrealsense2 cannot be loaded ({error}). On Debian and Ubuntu, run: "
                "apt install libusb-1.0-0"
            ) from error
    return pyrealsense2


def _frames(rs: Any, pipeline: Any, playback: Any, name: str) -> Iterator[PendingFrame]:
    align, last = rs.align(rs.stream.color), None
    # Names start with the time, so that a second run replaces nothing of the first.
    prefix = Path(playback.file_name()).stem if playback else time.strftime("%Y%m%d-%H%M%S")
    while (both := _next(rs, pipeline, playback, name)) is not None:
        colour = both.get_color_frame()
        # The SDK offers a set again when only one of its streams has moved on.
        if (number := colour.get_frame_number()) != last:
            last, title = number, f"{prefix}-{number:06d}"
            yield PendingFrame(title, (), partial(_read, rs, align, both, title))
    if last is None:
        raise InputError(f"{name}: the recording ended without a frame of colour and depth.")


def _next(rs: Any, pipeline: Any, playback: Any, name: str) -> Any:
    """The newest set of colour and depth; None at the end of a recording."""
    deadline, cause = time.monotonic() + _PATIENCE, f"none for {_PATIENCE:g} s"
    try:
        while time.monotonic() < deadline:
            # Asked first, as the last frame can come between the wait and the question.
            ended = playback and playback.current_status() == rs.playback_status.stopped
            came, both = pipeline.try_wait_for_frames(_POLL_MS)
            if came and both.get_color_frame() and both.get_depth_frame():
                return both
            if ended and not came:
                return None
    except RuntimeError as error:
        cause = str(error)
    raise InputError(f"{name}: no more colour and depth frames ({cause}); check the cable.")


def _read(rs: Any, align: Any, both: Any, name: str) -> Frame:
    aligned = align.process(both)
    colour, depth = aligned.get_color_frame(), aligned.get_depth_frame()
    pixels, layout = np.array(colour.get_data()), colour.profile.format()
    if layout not in (rs.format.rgb8, rs.format.rgba8, rs.format.bgr8, rs.format.bgra8):
        raise InputError(f"{name}: the colour is {layout.name}; record it as RGB8.")
    rgb = to_rgb(pixels, name)
    if layout in (rs.format.bgr8, rs.format.bgra8):
        rgb = np.ascontiguousarray(rgb[..., ::-1])
    raw = np.asarray(depth.get_data())
    metres = raw * (raw < 0xFFFF) * np.float32(depth.get_units())
    own = colour.profile.as_video_stream_profile().intrinsics
    # The SDK projects all its Brown-Conrady models as OpenCV does, to a fraction of a pixel.
    distortion = tuple(own.coeffs) if "brown_conrady" in own.model.name else ()
    lens = Lens(Camera(own.fx, own.fy, own.ppx, own.ppy), (own.width, own.height), distortion)
    stamp_ns = round(colour.get_timestamp() * 1000) * 1000
    return Frame(
        undistort_colour(rgb, lens),
        undistort_depth(metres, lens),
        lens.camera,
        stamp_ns / 10**9,
        name=name,
        frame_id=FRAME_ID,
        stamp_ns=stamp_ns,
    )
