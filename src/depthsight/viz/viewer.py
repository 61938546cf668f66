"""Showing a run in Rerun: colour, labels, the cloud, the floor and the objects' named boxes."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import InputError, needs_extra
from depthsight.files import whole_file
from depthsight.io.writers.ply import labelled_points
from depthsight.ros.poses import box_of, camera_from_box, camera_from_floor, quaternion
from depthsight.scene import Floor, Scene, SceneObject
from depthsight.viz.palette import palette
from depthsight.viz.pictures import encode_picture

Show = Callable[[Scene], None]

_HOST = "127.0.0.1"
_START_SECONDS = _FLUSH_SECONDS = 30
_MOST_POINTS = 320 * 240
_LEVEL_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_FLOOR_LINES = [
    *([(x, -3, 0), (x, 3, 0)] for x in np.arange(0, 6.1, 0.5)),
    *([(0, y, 0), (6, y, 0)] for y in np.arange(-3, 3.1, 0.5)),
]


@contextmanager
def saved_view(path: Path, class_names: Sequence[str], tight: bool = False) -> Iterator[Show]:
    """Yield a function of a scene. `path` appears at the end, whole."""
    rr = _rerun()
    with ExitStack() as stack:

        @cache
        def view() -> _View:  # a run without frames leaves no file
            made = _View(
                rr, rr.FileSink(stack.enter_context(_checked_file(path))), class_names, tight
            )
            stack.callback(made.stream.disconnect)
            return made

        yield lambda scene: view().show(scene)


@contextmanager
def _checked_file(path: Path) -> Iterator[Path]:
    """`whole_file` behind a pipe, since Rerun only logs a write that fails."""
    with whole_file(path) as partial, ThreadPoolExecutor(1) as pool:
        if os.name != "posix":  # a pipe has no path there
            yield partial
            return
        outlet, inlet = os.pipe()
        copied = pool.submit(_drain, outlet, partial)
        try:
            yield Path(f"/dev/fd/{inlet}")
        finally:
            os.close(inlet)
        copied.result()


def _drain(outlet: int, path: Path) -> None:
    with os.fdopen(outlet, "rb") as pipe:
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        finally:
            while pipe.read1():  # or else Rerun would wait for ever
                pass


@contextmanager
def live_view(class_names: Sequence[str], tight: bool = False) -> Iterator[Show]:
    """Like `saved_view`, into a new window. It outlives the run, and the run outlives it."""
    rr = _rerun()
    window, port = _start_window()
    view = _View(rr, rr.GrpcSink(f"rerun+http://{_HOST}:{port}/proxy"), class_names, tight)

    def show(scene: Scene) -> None:
        if window.poll() is None:
            view.show(scene)

    try:
        yield show
    finally:
        with suppress(RuntimeError):
            view.stream.flush(timeout_sec=_FLUSH_SECONDS if window.poll() is None else 0)
        view.stream.disconnect()


def _rerun() -> Any:
    """Rerun has no switch for analytics but the user's own file, yet sends none if CI is set."""
    os.environ["CI"] = "1"
    os.environ.pop("FORCE_RERUN_ANALYTICS", None)
    with needs_extra("view", "The viewer"):
        import rerun
    return rerun


def window_command(port: int) -> list[str]:
    """The viewer's command line; it listens on this machine only."""
    options = "--bind", _HOST, "--port", str(port), "--hide-welcome-screen", "--memory-limit", "25%"
    return [sys.executable, "-m", "rerun_cli", *options]


def _start_window() -> tuple[subprocess.Popen[bytes], int]:
    advice = "Save the view with --rrd FILE, and open that where there is a screen."
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError(f"--view: there is no display. {advice}")
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        window = subprocess.Popen(
            window_command(port),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # so that Ctrl-C stops the run and leaves the window
        )
        deadline = time.monotonic() + _START_SECONDS
        while window.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((_HOST, port), 1):
                return window, port
            time.sleep(0.05)
        window.kill()
        log.seek(0)
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise InputError(f"--view: Rerun's window did not open ({said}). {advice}")


class _View:
    """The world stands on the floor under the camera, as the grid does."""

    def __init__(self, rr: Any, sink: Any, class_names: Sequence[str], tight: bool) -> None:
        self.rr, self.class_names, self.colours = rr, class_names, palette(class_names)
        self.frames, self.tight = 0, tight
        self.stream = rr.RecordingStream("depthsight")
        self.stream.set_sinks(sink, default_blueprint=_layout())
        classes = [(i, name, self.colours[i].tolist()) for i, name in enumerate(class_names)]
        self.stream.log("/", rr.AnnotationContext(classes), static=True)
        self.stream.log("world", rr.ViewCoordinates.FLU, static=True)

    def show(self, scene: Scene) -> None:
        self.stream.set_time("frame", sequence=self.frames)
        if scene.frame.timestamp is None:
            self.stream.disable_timeline("time")
        else:
            self.stream.set_time("time", timestamp=scene.frame.timestamp)
        self.frames += 1
        self._pictures(scene)
        self._floor(scene.floor)
        self._cloud(scene)
        self._boxes(scene.objects)

    def _pictures(self, scene: Scene) -> None:
        rr, log = self.rr, self.stream.log
        jpeg = encode_picture(scene.frame.rgb, ".jpg")
        log("picture/colour", rr.EncodedImage(contents=jpeg, media_type="image/jpeg"))
        log("picture/labels", rr.SegmentationImage(scene.labels, opacity=0.55))
        corners = np.reshape([thing.box for thing in scene.objects], (-1, 4))
        names = self._names(scene.objects)
        log("picture/objects", rr.Boxes2D(array=corners, array_format=rr.Box2DFormat.XYXY, **names))

    def _floor(self, floor: Floor) -> None:
        """Without a floor the camera is drawn level at the origin, over nothing."""
        rr, log = self.rr, self.stream.log
        pose = camera_from_floor(floor)
        camera = _LEVEL_CAMERA if pose is None else np.linalg.inv(pose)
        log("world/camera", rr.Transform3D(translation=camera[:3, 3], mat3x3=camera[:3, :3]))
        lines = [] if pose is None else _FLOOR_LINES
        log("world/floor", rr.LineStrips3D(lines, colors=(150, 220, 160), radii=0.002))

    def _cloud(self, scene: Scene) -> None:
        points = labelled_points(scene.frame, scene.labels, _MOST_POINTS)
        ids = np.ascontiguousarray(points["label"])
        tinted = points["rgb"] // 2 + self.colours.take(ids, 0) // 2
        cloud = self.rr.Points3D(points["xyz"], colors=tinted, class_ids=ids, show_labels=False)
        self.stream.log("world/camera/cloud", cloud)

    def _boxes(self, objects: list[SceneObject]) -> None:
        posed = [(thing, box) for thing in objects if (box := box_of(thing, self.tight))]
        boxes = self.rr.Boxes3D(
            centers=np.reshape([box.centre for _, box in posed], (-1, 3)),
            sizes=np.reshape([box.size for _, box in posed], (-1, 3)),
            quaternions=np.reshape([quaternion(camera_from_box(box)) for _, box in posed], (-1, 4)),
            **self._names([thing for thing, _ in posed]),
        )
        self.stream.log("world/camera/objects", boxes)

    def _names(self, objects: list[SceneObject]) -> dict[str, Any]:
        return {
            "labels": [thing.name or self.class_names[thing.label] for thing in objects],
            "class_ids": [thing.label for thing in objects],
            "show_labels": True,
        }


def _layout() -> Any:
    from rerun import blueprint as b

    colour = "picture/colour"
    pictures = b.Vertical(
        b.Spatial2DView(name="Objects", origin="picture", contents=[colour, "picture/objects"]),
        b.Spatial2DView(name="Labels", origin="picture", contents=[colour, "picture/labels"]),
    )
    eye = b.EyeControls3D(position=(-1.0, -0.8, 2.2), look_target=(2.0, 0, 0.4), eye_up=(0, 0, 1))
    world = b.Spatial3DView(name="Scene", origin="world", line_grid=False, eye_controls=eye)
    return b.Blueprint(b.Horizontal(pictures, world, column_shares=[2, 3]), collapse_panels=True)
