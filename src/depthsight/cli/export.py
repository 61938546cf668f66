"""`depthsight export`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from depthsight.cli import options
from depthsight.errors import InputError, needs_extra


def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    model: options.ModelOption = "fast",
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The frames' size; its proportions fix the shapes.")
    ] = "640x480",
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="float32", help="Keep the weights unrounded, not as in the int8 model."
        ),
    ] = None,
    backbone: options.BackboneOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier export in that folder.")
    ] = False,
) -> None:
    """Write a model as self-contained float32 ONNX, with its card."""
    sides = re.fullmatch(r"\s*(\d{1,9})\s*[xX,]\s*(\d{1,9})\s*", size)
    if sides is None:
        raise InputError(f"The size is {size!r}; give width and height, such as 640x480.")
    with needs_extra("export", "Export"):
        from depthsight.model.export import export_model

    frame_size = int(sides[1]), int(sides[2])
    paths = export_model(
        model, out, size=frame_size, precision=precision, backbone=backbone, overwrite=overwrite
    )
    print(*paths, sep="\n")
