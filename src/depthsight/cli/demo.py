"""`depthsight demo`."""

from pathlib import Path
from typing import Annotated

import typer

from depthsight.cli.options import (
    BackboneOption,
    ClassesOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    ThreadsOption,
)


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path("out"),
    model: ModelOption = "fast",
    classes: ClassesOption = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
    backbone: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Segment a real frame that comes with the install, and draw the result."""
    from depthsight.cli.report import Report
    from depthsight.pipeline.demo import motorcycle
    from depthsight.pipeline.job import Job
    from depthsight.pipeline.run import run_live
    from depthsight.pipeline.settings import Settings
    from depthsight.pipeline.sinks import Destination
    from depthsight.pipeline.stages import Stages

    outputs = ("labels", "overlay", "height", "summary", "figure")
    settings = Settings(model, classes, device, threads, backbone, outputs=outputs)
    frame = motorcycle()
    report = Report(as_json=as_json, in_full=True)
    report.follow(run_live([Job(frame.name, pending=frame)], Stages(settings), Destination(out)))
    raise typer.Exit(report.finish())
