"""`depthsight segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from depthsight.cli import options
from depthsight.errors import InputError

if TYPE_CHECKING:
    from depthsight.pipeline.region import Region

_INPUTS = (
    "A colour file and its depth file; a colour file alone; a .pcd cloud; folders of pairs; "
    "recordings (.bag, .db3, .mcap); or `realsense`, for a live camera."
)
_BOX = "x0,y0,z0,x1,y1,z1 in metres, in the camera's frame, or after FRAME: in a recording's"
_UP = "the up direction as three numbers, such as 0,-1,0"


def _value(metavar: str, text: str, **checks: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **checks)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def segment(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help=_INPUTS)],
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    camera_height: Annotated[
        float | None, _value("M", "Of a fixed mount; a seen floor refines it.")
    ] = None,
    up: Annotated[str | None, _value("x,y,z", "Of a fixed mount; 0,-1,0 is level.")] = None,
    color_topic: Annotated[str | None, _value("TOPIC", "A recording's colour stream.")] = None,
    depth_topic: Annotated[str | None, _value("TOPIC", "A recording's depth stream.")] = None,
    max_frames: Annotated[int | None, _value("N", "Stop after N frames.", min=1)] = None,
    model: options.ModelOption = "fast",
    classes: options.ClassesOption = None,
    gallery: Annotated[Path | None, _value("DIR", "Name the objects, and count them.")] = None,
    within: Annotated[str | None, _value("BOX", f"Keep only the objects inside {_BOX}.")] = None,
    tight_boxes: Annotated[bool, _flag("--tight-boxes", "Also fit boxes that may lean.")] = False,
    out: Annotated[Path | None, _value("DIR", "Where the files go. Default: out.")] = None,
    as_json: options.JsonOption = False,
    labels_only: Annotated[bool, _flag("--labels-only", "No overlay and no heights.")] = False,
    summary: Annotated[bool, _flag("--summary", "Draw four panels for every frame.")] = False,
    objects: Annotated[bool, _flag("--objects", "Write and draw every frame's objects.")] = False,
    ply: Annotated[bool, _flag("--ply", "Write a labelled point cloud.")] = False,
    grid: Annotated[bool, _flag("--grid", "Write an occupancy map for Nav2.")] = False,
    robot_height: Annotated[float | None, _value("M", "Lower things block the map.")] = None,
    step_height: Annotated[float | None, _value("M", "The robot drives over less.")] = None,
    resolution: Annotated[float | None, _value("M", "The side of the map's cells.")] = None,
    reach: Annotated[float | None, _value("M", "From the camera to the map's edges.")] = None,
    mcap: Annotated[Path | None, _value("FILE", "Write a ROS 2 recording.")] = None,
    view: Annotated[bool, _flag("--view", "Show the run in a Rerun window.")] = False,
    rrd: Annotated[Path | None, _value("FILE", "Save what --view shows, for later.")] = None,
    overwrite: Annotated[
        bool, _flag("--overwrite", "Replace earlier results, even if edited or of other input.")
    ] = False,
    cluster: Annotated[str | None, _value("ADDRESS", "Run on this Dask scheduler.")] = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
) -> None:
    """Label frames, and measure their floor and objects."""
    from depthsight.cli import runs
    from depthsight.pipeline.settings import Settings
    from depthsight.pipeline.sinks import Destination
    from depthsight.pipeline.sources import Reading, Sources

    lengths = {"robot_height": robot_height, "step_height": step_height}
    lengths |= {"resolution": resolution, "reach": reach}
    given = tuple((name, metres) for name, metres in lengths.items() if metres is not None)
    if given and not grid:
        raise InputError(f"--{given[0][0].replace('_', '-')} only shapes the map; add --grid.")
    region = None if within is None else _region(within)
    world = None if region is None else region.frame
    reading = Reading(camera, depth_unit, color_topic, depth_topic, depth_kind, world)
    sources = Sources(tuple(map(Path, inputs)), reading)
    live = runs.is_live(inputs)
    if sources.is_one_frame and not live and not labels_only:
        summary = objects = True
    wanted = {
        "labels": True,
        "overlay": not labels_only,
        "height": not labels_only,
        "instances": objects,
        "objects": objects,
        "summary": summary,
        "figure": summary,
        "ply": ply,
        "grid": grid,
    }
    if out is None and (not live or labels_only or summary or objects or ply or grid):
        out = Path("out")
    settings = Settings(
        model,
        classes,
        device,
        threads,
        backbone,
        gallery,
        camera_height,
        None if up is None else options.numbers(up, "--up", 3, _UP),
        outputs=tuple(kind for kind in wanted if wanted[kind] and out is not None),
        objects=not labels_only or any([as_json, gallery, summary, objects, ply, mcap, view, rrd]),
        grid=given,
        within=region,
        tight_boxes=tight_boxes,
    )
    destination = Destination(out, overwrite, mcap, rrd, view)
    if live and (cluster is not None or sources.reading != Reading()):
        raise InputError(
            f"{inputs[0]}: the camera states its own calibration, unit and streams, and runs "
            "here; leave out --camera, --depth-unit, --depth-kind, the topics, --cluster and "
            "the FRAME: of --within."
        )
    if live:
        status = runs.segment_live(inputs[0], settings, destination, max_frames, as_json)
    else:
        status = runs.segment_files(sources, settings, destination, max_frames, as_json, cluster)
    raise typer.Exit(status)


def _region(text: str) -> "Region":
    from depthsight.pipeline.region import Region

    frame, _, numbers = text.rpartition(":")
    corners = options.numbers(numbers, "--within", 6, _BOX)
    if not all(abs(high - low) > 0 for low, high in zip(corners[:3], corners[3:], strict=True)):
        raise InputError(f"--within is {text!r}, which holds no space; give {_BOX}.")
    return Region(corners, frame.strip() or None)
