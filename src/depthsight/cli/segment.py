"""`depthsight segment`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from depthsight.cli import options
from depthsight.cli.options import flag, value
from depthsight.errors import InputError

_INPUTS = (
    "A colour file and its depth file; a colour file alone; a .pcd cloud; folders of pairs; "
    "recordings (.bag, .db3, .mcap); or `realsense`, for a live camera."
)


def segment(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help=_INPUTS)],
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    camera_height: options.CameraHeightOption = None,
    up: options.UpOption = None,
    color_topic: options.ColorTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    world: options.WorldOption = None,
    poses: options.PosesOption = None,
    max_frames: options.MaxFramesOption = None,
    every: Annotated[int, value("--every", "N", "Take only every Nth frame.", min=1)] = 1,
    track: Annotated[bool, flag("--track", "Follow the floor and the objects over time.")] = False,
    model: options.ModelOption = "fast",
    classes: options.ClassesOption = None,
    gallery: options.GalleryOption = None,
    names: options.NamesOption = None,
    within: options.WithinOption = None,
    ignore: options.IgnoreOption = None,
    tight_boxes: Annotated[bool, flag("--tight-boxes", "Also fit boxes that may lean.")] = False,
    out: Annotated[Path | None, value("--out", "DIR", "Where the files go. Default: out.")] = None,
    as_json: options.JsonOption = False,
    labels_only: Annotated[bool, flag("--labels-only", "No overlay and no heights.")] = False,
    summary: Annotated[bool, flag("--summary", "Draw four panels for every frame.")] = False,
    objects: Annotated[bool, flag("--objects", "Write and draw every frame's objects.")] = False,
    ply: Annotated[bool, flag("--ply", "Write a labelled point cloud.")] = False,
    coco: Annotated[bool, flag("--coco", "Write a COCO data set, in OUT/coco.")] = False,
    grid: Annotated[bool, flag("--grid", "Write an occupancy map for Nav2.")] = False,
    robot_height: options.RobotHeightOption = None,
    step_height: options.StepHeightOption = None,
    resolution: options.ResolutionOption = None,
    reach: Annotated[
        float | None, value("--reach", "M", "From the camera to the map's edges.")
    ] = None,
    mcap: Annotated[Path | None, value("--mcap", "FILE", "Write a ROS 2 recording.")] = None,
    view: options.ViewOption = False,
    rrd: options.RrdOption = None,
    overwrite: Annotated[
        bool, flag("--overwrite", "Replace earlier results, even if edited or of other input.")
    ] = False,
    cluster: options.ClusterOption = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
) -> None:
    """Label frames, and measure their floor and objects."""
    from depthsight.cli import runs
    from depthsight.geometry.region import Region, frames_of
    from depthsight.pipeline.settings import Settings
    from depthsight.pipeline.sinks import Destination
    from depthsight.pipeline.sources import Reading, Sources

    lengths = _grid_lengths(
        grid, robot_height=robot_height, step_height=step_height, resolution=resolution, reach=reach
    )
    region = None if within is None else Region.parse(within, "--within")
    ignored = options.ignored_regions(ignore)
    links = frames_of([region, *ignored])
    reading = Reading(camera, depth_unit, color_topic, depth_topic, depth_kind, world, poses, links)
    sources = Sources(tuple(map(Path, inputs)), replace(reading, uses_poses=track), every)
    live = runs.is_live(inputs)
    if sources.is_one_frame and not live and not labels_only:
        summary = objects = True
    wanted = {
        "labels": True,
        "overlay": not labels_only,
        "height": not labels_only,
        "instances": objects or coco,  # a finished frame's outlines are read back from it
        "objects": objects,
        "summary": summary,
        "figure": summary,
        "ply": ply,
        "grid": grid,
    }
    if out is None and (not live or labels_only or summary or objects or ply or grid or coco):
        out = Path("out")
    shown = as_json, track, gallery, names, summary, objects, ply, coco, mcap, view, rrd
    settings = Settings(
        model,
        classes,
        device,
        threads,
        backbone,
        gallery,
        camera_height,
        options.up_direction(up),
        outputs=tuple(kind for kind in wanted if wanted[kind] and out is not None),
        objects=not labels_only or any(shown),
        grid=lengths,
        within=region,
        ignore=ignored,
        tight_boxes=tight_boxes,
        names=options.listed_names(names),
        track=track,
    )
    destination = Destination(out, overwrite, mcap, rrd, view, coco)
    if live and (cluster is not None or reading != Reading()):
        raise InputError(
            f"{inputs[0]}: the camera states its own calibration, unit and streams, and runs "
            "here; leave out --camera, --depth-unit, --depth-kind, the topics, --world, "
            "--poses, --cluster and the FRAME: of a box."
        )
    if live:
        status = runs.segment_live(inputs[0], settings, destination, max_frames, as_json, every)
    else:
        status = runs.segment_files(sources, settings, destination, max_frames, as_json, cluster)
    raise typer.Exit(status)


def _grid_lengths(grid: bool, **lengths: float | None) -> tuple[tuple[str, float], ...]:
    given = tuple((name, metres) for name, metres in lengths.items() if metres is not None)
    if given and not grid:
        raise InputError(f"--{given[0][0].replace('_', '-')} only shapes the map; add --grid.")
    return given
