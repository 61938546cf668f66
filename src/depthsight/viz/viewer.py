"""Showing a run in Rerun: colour, labels, the cloud, the floor and the objects' named boxes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.io.writers.ply import labelled_points
from depthsight.ros.poses import box_of, camera_from_box, camera_from_floor, quaternion
from depthsight.scene import Floor, Scene, SceneObject
from depthsight.viz.palette import palette
from depthsight.viz.pictures import encode_picture
from depthsight.viz.streams import live_stream, load_rerun, saved_stream

Show = Callable[[Scene], None]

_MOST_POINTS = 320 * 240
_LEVEL_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_FLOOR_LINES = [
    *([(x, -3, 0), (x, 3, 0)] for x in np.arange(0, 6.1, 0.5)),
    *([(0, y, 0), (6, y, 0)] for y in np.arange(-3, 3.1, 0.5)),
]


@contextmanager
def saved_view(path: Path, class_names: Sequence[str], tight: bool = False) -> Iterator[Show]:
    """Yield a function of a scene. `path` appears at the end, whole."""
    load_rerun()
    with ExitStack() as stack:

        @cache
        def view() -> _View:  # a run without frames leaves no file
            return _View(stack.enter_context(saved_stream(path, _layout())), class_names, tight)

        yield lambda scene: view().show(scene)


@contextmanager
def live_view(class_names: Sequence[str], tight: bool = False) -> Iterator[Show]:
    """Like `saved_view`, into a new window. It outlives the run, and the run outlives it."""
    with live_stream(_layout()) as (stream, is_open):
        view = _View(stream, class_names, tight)
        yield lambda scene: view.show(scene) if is_open() else None


class _View:
    """The world stands on the floor under the camera, as the grid does."""

    def __init__(self, stream: Any, class_names: Sequence[str], tight: bool) -> None:
        self.rr, self.class_names, self.colours = load_rerun(), class_names, palette(class_names)
        self.stream, self.frames, self.tight = stream, 0, tight
        classes = [(i, name, self.colours[i].tolist()) for i, name in enumerate(class_names)]
        self.stream.log("/", self.rr.AnnotationContext(classes), static=True)
        self.stream.log("world", self.rr.ViewCoordinates.FLU, static=True)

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
    b = load_rerun().blueprint
    colour = "picture/colour"
    pictures = b.Vertical(
        b.Spatial2DView(name="Objects", origin="picture", contents=[colour, "picture/objects"]),
        b.Spatial2DView(name="Labels", origin="picture", contents=[colour, "picture/labels"]),
    )
    eye = b.EyeControls3D(position=(-1.0, -0.8, 2.2), look_target=(2.0, 0, 0.4), eye_up=(0, 0, 1))
    world = b.Spatial3DView(name="Scene", origin="world", line_grid=False, eye_controls=eye)
    return b.Blueprint(b.Horizontal(pictures, world, column_shares=[2, 3]), collapse_panels=True)
