"""Options that several commands share. A command gives each its default."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from depthsight.errors import InputError

if TYPE_CHECKING:
    from depthsight.geometry.region import Region

_BOX = "x0,y0,z0,x1,y1,z1 in metres, in the camera's frame or after FRAME:"


def value(name: str, metavar: str, text: str, **checks: Any) -> Any:
    """An option that takes a value, and has no default to show."""
    return typer.Option(name, metavar=metavar, help=text, show_default=False, **checks)


def flag(name: str, text: str) -> Any:
    """An option that takes no value."""
    return typer.Option(name, help=text)


ModelOption = Annotated[
    str,
    typer.Option("--model", metavar="NAME|DIR", help="A shipped model's name, or a model folder."),
]
ClassesOption = Annotated[
    int | None,
    typer.Option(
        "--classes", metavar="N", help="Tell 4, 13 or 40 classes apart. Default: all the model has."
    ),
]
DeviceOption = Annotated[
    str, typer.Option("--device", metavar="cpu|cuda", help="Where the network runs.")
]
ThreadsOption = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", min=1, help="CPU threads. Default: one a core."),
]
BackboneOption = Annotated[
    Path | None,
    typer.Option(
        "--backbone",
        metavar="DIR",
        help="A folder that holds the backbone's model.safetensors, in place of the download.",
    ),
]
CameraOption = Annotated[
    str | None,
    typer.Option(
        "--camera", metavar="FILE|fx,fy,cx,cy", help="A calibration file, or intrinsics in pixels."
    ),
]
DepthUnitOption = Annotated[
    str | None,
    typer.Option(
        "--depth-unit",
        metavar="UNIT",
        help="mm, cm, m, tum, sun3d, kinect-raw, or a number of units a metre.",
    ),
]
DepthKindOption = Annotated[
    str | None,
    typer.Option(
        "--depth-kind", metavar="z|ray", help="ray: depth is the distance along each pixel's ray."
    ),
]
OverwritePlotsOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace plots, even if edited or of other input.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")
]
CameraHeightOption = Annotated[
    float | None, value("--camera-height", "M", "Of a fixed mount; a seen floor refines it.")
]
UpOption = Annotated[str | None, value("--up", "x,y,z", "Of a fixed mount; 0,-1,0 is level.")]
ColorTopicOption = Annotated[
    str | None, value("--color-topic", "TOPIC", "A recording's colour stream.")
]
DepthTopicOption = Annotated[
    str | None, value("--depth-topic", "TOPIC", "A recording's depth stream.")
]
WorldOption = Annotated[
    str | None, value("--world", "FRAME", "Take poses in this frame of a recording, such as odom.")
]
PosesOption = Annotated[
    Path | None, value("--poses", "FILE", "The camera's poses. Default: a folder's own; or none.")
]
WithinOption = Annotated[
    str | None, value("--within", "BOX", f"Keep only the objects inside {_BOX}.")
]
IgnoreOption = Annotated[
    list[str] | None,
    value("--ignore", "BOX", f"Leave out the robot's own body, inside {_BOX}. May be repeated."),
]
GalleryOption = Annotated[
    Path | None, value("--gallery", "DIR", "Name the objects by their enrolled views.")
]
NamesOption = Annotated[
    Path | None, value("--names", "FILE", "Name the objects by these words, one name a line.")
]
MaxFramesOption = Annotated[int | None, value("--max-frames", "N", "Stop after N frames.", min=1)]
ClusterOption = Annotated[str | None, value("--cluster", "ADDRESS", "Run on this Dask scheduler.")]
ViewOption = Annotated[bool, flag("--view", "Show the run in a Rerun window.")]
RrdOption = Annotated[Path | None, value("--rrd", "FILE", "Save what --view shows, for later.")]
RobotHeightOption = Annotated[
    float | None, value("--robot-height", "M", "Lower things block the map.")
]
StepHeightOption = Annotated[
    float | None, value("--step-height", "M", "The robot drives over less.")
]
ResolutionOption = Annotated[
    float | None, value("--resolution", "M", "The side of the map's cells.")
]


def up_direction(text: str | None) -> tuple[float, ...] | None:
    """The numbers of `--up`."""
    wanted = "the up direction as three numbers, such as 0,-1,0"
    return None if text is None else numbers(text, "--up", 3, wanted)


def ignored_regions(texts: list[str] | None) -> tuple["Region", ...]:
    """The boxes of `--ignore`."""
    from depthsight.geometry.region import Region

    return tuple(Region.parse(text, "--ignore") for text in texts or ())


def listed_names(path: Path | None) -> tuple[str, ...]:
    """The names in the file of `--names`."""
    if path is None:
        return ()
    from depthsight.naming.name_files import read_names

    return tuple(read_names(path))


def numbers(text: str, option: str, count: int, wanted: str) -> tuple[float, ...]:
    """An option's `count` numbers, apart by commas or spaces."""
    with suppress(ValueError):
        if len(values := tuple(map(float, text.replace(",", " ").split()))) == count:
            return values
    raise InputError(f"{option} is {text!r}; give {wanted}.")
