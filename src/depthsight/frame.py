"""The values that go in: a pinhole camera and a colour-and-depth frame.

Lengths are metres, in the camera's optical frame (x right, y down, z forward). Depth is z, not
ray length. Pixel centres are whole numbers.
"""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from depthsight.errors import InputError

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]
"""Width, height."""

MAX_PIXELS = 50_000_000
WORLD = "world"
"""What the frame of poses is called where their source gives it no name."""

_USUAL_FOCAL = 0.94  # a Kinect's, in units of the root of the picture's area
_OFF_CENTRE = 0.11  # of the picture; no whole picture has its principal point further out
_CENTRED = 0.035  # the same, for most cameras
_NARROWEST, _WIDEST = 40, 170  # degrees across the picture of a depth camera
_USUAL_SIZES = (
    *((256, 192), (320, 240), (640, 480), (960, 720), (1280, 960), (1920, 1440), (2048, 1536)),
    *((424, 240), (640, 360), (848, 480), (960, 540), (1280, 720), (1920, 1080), (3840, 2160)),
)
_RIGID = 1e-2  # pose files round their numbers


@dataclass(frozen=True)
class Camera:
    """Pinhole intrinsics in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, int | float | np.number) or not math.isfinite(value):
                raise InputError(f"Camera {name} is {value!r}; give a finite number of pixels.")
            object.__setattr__(self, name, float(value))
        if min(self.fx, self.fy) <= 0:
            raise InputError(
                f"Camera focal lengths are {self.fx:g} and {self.fy:g}; give positive pixels."
            )

    @classmethod
    def usual(cls, size: Size) -> "Camera":
        """A camera of common proportions: good enough for labels, never for measurements."""
        focal = _USUAL_FOCAL * math.sqrt(size[0] * size[1])
        return cls(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)

    def resized(self, old: Size, new: Size) -> "Camera":
        """The camera of the same view after its picture is resized from `old` to `new`."""
        x, y = new[0] / old[0], new[1] / old[1]
        return Camera(
            self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        )

    def off_centre(self, size: Size) -> tuple[float, float]:
        """How far the principal point is from the middle, in shares of the width and height."""
        return abs((self.cx + 0.5) / size[0] - 0.5), abs((self.cy + 0.5) / size[1] - 0.5)

    def field_of_view(self, width: int) -> float:
        """Degrees across a picture of this width."""
        return math.degrees(2 * math.atan(width / 2 / self.fx))

    def other_size(self, size: Size) -> Size | None:
        """The size of the picture that this camera evidently describes, if that is not `size`."""
        if min(self.off_centre(size)) <= _OFF_CENTRE:
            return None
        scaled = [
            (size[0] * a // b, size[1] * a // b) for n in (2, 3, 4) for a, b in ((n, 1), (1, n))
        ]
        for other in (*scaled, *_USUAL_SIZES):
            is_usual = min(other) > 0 and self.field_of_view(other[0]) >= _NARROWEST
            if is_usual and max(self.off_centre(other)) <= _CENTRED:
                return other
        return None

    @property
    def matrix(self) -> Array:
        """The 3x3 intrinsic matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])


def is_rigid_motion(poses: Array) -> Array:
    """For (..., 4, 4) finite matrices, whether each only turns and moves."""
    rotations = poses[..., :3, :3].clip(-2, 2)  # so that no product overflows
    skew = np.abs(rotations @ rotations.swapaxes(-1, -2) - np.eye(3)).max((-1, -2))
    last_row = np.abs(poses[..., 3, :] - (0, 0, 0, 1)).max(-1)
    return np.asarray((np.maximum(skew, last_row) <= _RIGID) & (np.linalg.det(rotations) > 0))


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One pinhole image in colour and depth. It keeps copies of the arrays that it is given.

    Attributes:
        rgb: (H, W, 3) uint8.
        depth: (H, W) float metres, or None. Zero, negative, NaN, infinite and masked values are
            holes. The frame keeps it as float32, in which every hole is 0.
        camera: the intrinsics, or None if they are not known.
        timestamp: seconds, if the source has a clock.
        pose: world_from_camera, 4x4 in metres, if it is known.
        world: the name of the frame that the source's poses are in. With it, no `pose` means a
            lost one.
        links: named_frame_from_camera, 4x4, for other frames of a recording, at this one's time.
        pose_refusal: why the poses that lie beside the pictures cannot be used. What needs poses
            raises it.
        up: the unit vector against gravity, in the camera's frame, if the source knows it.
        cropped: the picture was cut from a larger one, so the principal point may lie anywhere.
        name: what messages and output files call this frame.
        frame_id: the coordinate frame that a recording gave it.
        stamp_ns: a recording's time stamp, exactly.
        unit_assumed: a reader had to assume the depth's unit, so a model checks it.
    """

    rgb: Array
    depth: Array | None = None
    camera: Camera | None = None
    timestamp: float | None = None
    _: KW_ONLY
    pose: Array | None = None
    world: str | None = None
    links: Mapping[str, Array] = field(default_factory=dict)
    pose_refusal: str | None = None
    up: Array | None = None
    cropped: bool = False
    name: str = "frame"
    frame_id: str | None = None
    stamp_ns: int | None = None
    unit_assumed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rgb", self._checked_rgb())
        if self.depth is not None:
            object.__setattr__(self, "depth", self._checked_depth())
        if self.camera is not None:
            self._check_camera(self.camera)
        if self.pose is not None:
            object.__setattr__(self, "pose", self._checked_pose(self.pose, "pose"))
        links = {name: self._checked_pose(x, f"link {name}") for name, x in self.links.items()}
        object.__setattr__(self, "links", links)
        if self.up is not None:
            object.__setattr__(self, "up", self._checked_up())

    @property
    def size(self) -> Size:
        """Width and height in pixels."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def __repr__(self) -> str:
        depth = "no depth" if self.depth is None else "depth"
        return f"Frame({self.name!r}, {self.size[0]}x{self.size[1]}, {depth}, {self.camera})"

    def _checked_rgb(self) -> Array:
        rgb = np.asarray(self.rgb)
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or rgb.size == 0:
            raise InputError(
                f"{self.name}: rgb is {rgb.dtype} of shape {rgb.shape}; give uint8 of shape "
                "(height, width, 3), colour first and depth second."
            )
        if rgb.size > 3 * MAX_PIXELS:
            raise InputError(
                f"{self.name}: {rgb.shape[1]}x{rgb.shape[0]} is past the limit of "
                f"{MAX_PIXELS // 10**6} megapixels; scale the frame down."
            )
        return rgb.copy()

    def _checked_depth(self) -> Array:
        depth = np.asarray(self.depth)
        if depth.shape != self.rgb.shape[:2]:
            raise InputError(
                f"{self.name}: depth has shape {depth.shape} and rgb {self.rgb.shape}; give "
                f"depth of shape {self.rgb.shape[:2]}, registered to the colour."
            )
        if depth.dtype.kind != "f":
            raise InputError(
                f"{self.name}: depth is {depth.dtype}; give float metres "
                "(for millimetres, depth / 1000)."
            )
        with np.errstate(over="ignore"):
            metres = np.array(depth, np.float32, order="C")
        # Naming NumPy's masked arrays imports them, which takes as long as a frame.
        if hasattr(self.depth, "mask") and isinstance(self.depth, np.ma.MaskedArray):
            metres[np.ma.getmaskarray(self.depth)] = 0
        if not (metres.min() >= 0 and metres.max() < np.inf):
            metres[~((metres > 0) & (metres < np.inf))] = 0
        return metres

    def _checked_pose(self, given: Array, role: str) -> Array:
        pose = np.array(given)
        if pose.shape != (4, 4) or pose.dtype.kind not in "fiu" or not np.isfinite(pose).all():
            raise InputError(
                f"{self.name}: {role} is {pose.dtype} of shape {pose.shape}; give "
                "world_from_camera as 4x4 finite numbers, or None if it is not known."
            )
        if not is_rigid_motion(pose):
            raise InputError(
                f"{self.name}: {role} is not a rigid motion; give a rotation without scale or "
                "mirroring, the position in the last column, and 0, 0, 0, 1 as the last row."
            )
        return pose.astype(np.float64)

    def _checked_up(self) -> Array:
        up = np.asarray(self.up)
        if up.shape != (3,) or up.dtype.kind not in "fiu" or not 0 < math.hypot(*up) < math.inf:
            raise InputError(
                f"{self.name}: up is {self.up!r}; give three finite numbers, such as (0, -1, 0) "
                "for a level camera."
            )
        return up.astype(np.float64) / math.hypot(*up)

    def _check_camera(self, camera: Camera) -> None:
        if not isinstance(camera, Camera):
            raise InputError(
                f"{self.name}: camera is a {type(camera).__name__}; give Camera(fx, fy, cx, cy)."
            )
        if self.cropped:
            return
        if other := camera.other_size(self.size):
            raise InputError(
                f"{self.name}: the camera is that of a picture of about {other[0]}x{other[1]}, and "
                f"this one is {self.size[0]}x{self.size[1]}. If it was resized, give "
                f"camera.resized({other}, {self.size}); if it was cropped, add cropped=True."
            )
        if camera.field_of_view(self.size[0]) > _WIDEST:
            raise InputError(
                f"{self.name}: a focal length of {camera.fx:g} cannot belong to a picture "
                f"{self.size[0]} wide; give fx, fy, cx and cy in pixels."
            )
