"""`depthsight demo`."""

from pathlib import Path
from typing import Annotated

import typer

from depthsight.cli import options


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path("out"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace edited files.")] = False,
    model: options.ModelOption = "fast",
    classes: options.ClassesOption = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Segment a real frame that comes with the install, and draw the result."""
    from depthsight.cli.report import Report
    from depthsight.pipeline.demo import motorcycle
    from depthsight.pipeline.job import Job
    from depthsight.pipeline.run import run_live
    from depthsight.pipeline.settings import Settings
    from depthsight.pipeline.sinks import Destination
    from depthsight.pipeline.stages import Stages

    outputs = ("labels", "overlay", "height", "instances", "objects", "summary", "figure")
    settings = Settings(model, classes, device, threads, backbone, outputs=outputs)
    frame = motorcycle()
    report = Report(out, as_json=as_json, in_full=True)
    report.follow(
        run_live([Job(frame.name, pending=frame)], Stages(settings), Destination(out, overwrite))
    )
    raise typer.Exit(report.finish())
