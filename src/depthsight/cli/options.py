"""Options that several commands share. A command gives each its default."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from depthsight.errors import InputError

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


def numbers(text: str, option: str, count: int, wanted: str) -> tuple[float, ...]:
    """An option's `count` numbers, apart by commas or spaces."""
    with suppress(ValueError):
        if len(values := tuple(map(float, text.replace(",", " ").split()))) == count:
            return values
    raise InputError(f"{option} is {text!r}; give {wanted}.")
