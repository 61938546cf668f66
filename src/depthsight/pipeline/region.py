"""A box in space, which chooses the objects that a run reports."""

from dataclasses import dataclass

from depthsight.errors import InputError
from depthsight.objects.within import lie_within
from depthsight.scene import Scene


@dataclass(frozen=True)
class Region:
    """A box along the axes of a coordinate frame.

    Attributes:
        corners: x0, y0, z0, x1, y1, z1 in metres.
        frame: of the recording, in which each frame's `pose` is given; None for the camera's.
    """

    corners: tuple[float, ...]
    frame: str | None = None

    def keep(self, scene: Scene) -> Scene:
        """The scene with only the objects whose middles lie inside.

        A frame that cannot tell is refused, since no objects would read as an empty shelf.
        """
        shown = scene.frame
        if shown.depth is None or shown.camera is None or not shown.depth.any():
            raise InputError(
                f"{shown.name}: objects have no place without depth and a calibration; give the "
                "depth and --camera, or leave out --within."
            )
        if self.frame is not None and shown.pose is None:
            raise InputError(
                f"{shown.name}: the transforms do not link the camera to {self.frame} at that "
                "time; give --within in the camera's frame."
            )
        pose = None if self.frame is None else shown.pose
        return scene.keeping(lie_within(scene.objects, self.corners[:3], self.corners[3:], pose))
