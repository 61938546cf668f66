"""`depthsight map` and `depthsight find`."""

from pathlib import Path
from typing import Annotated

import typer

from depthsight.cli import options
from depthsight.errors import InputError

_SOURCES = "Recordings (.bag, .db3, .mcap) or folders of frames, with poses in one world."
_OUT = "The map's folder. A map that is there is extended."


def make_map(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help=_SOURCES)],
    out: Annotated[Path, options.value("--out", "DIR", _OUT)],
    world: options.WorldOption = None,
    poses: options.PosesOption = None,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    camera_height: options.CameraHeightOption = None,
    up: options.UpOption = None,
    color_topic: options.ColorTopicOption = None,
    depth_topic: options.DepthTopicOption = None,
    max_frames: options.MaxFramesOption = None,
    ignore: options.IgnoreOption = None,
    voxel: Annotated[float | None, options.value("--voxel", "M", "Default: 0.04.")] = None,
    reach: Annotated[
        float | None, options.value("--reach", "M", "Greater depths are left out. Default: 6.")
    ] = None,
    robot_height: options.RobotHeightOption = None,
    step_height: options.StepHeightOption = None,
    resolution: options.ResolutionOption = None,
    model: options.ModelOption = "fast",
    gallery: options.GalleryOption = None,
    names: options.NamesOption = None,
    view: options.ViewOption = False,
    rrd: options.RrdOption = None,
    overwrite: Annotated[
        bool, options.flag("--overwrite", "Start a new map, and replace what is in the folder.")
    ] = False,
    cluster: options.ClusterOption = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
) -> None:
    """Fuse frames with poses into a map, a list of things and a grid for Nav2."""
    from depthsight.cli.mapping import open_or_start, run_map
    from depthsight.geometry.region import frames_of
    from depthsight.pipeline.settings import Settings
    from depthsight.pipeline.sinks import Destination
    from depthsight.pipeline.sources import Reading, Sources

    regions = options.ignored_regions(ignore)
    lengths = {"robot_height": robot_height, "step_height": step_height, "resolution": resolution}
    settings = Settings(
        model,
        device=device,
        threads=threads,
        backbone=backbone,
        gallery=gallery,
        camera_height=camera_height,
        up=options.up_direction(up),
        outputs=(),
        grid=tuple((name, metres) for name, metres in lengths.items() if metres is not None),
        ignore=regions,
    )
    streams = camera, depth_unit, color_topic, depth_topic, depth_kind
    inputs = Sources(tuple(sources), Reading(*streams, world, poses, frames_of(regions), True))
    destination = Destination(out, overwrite, rrd=rrd, view=view)
    inputs.check()
    settings.check()
    destination.check(sources)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; give --out a folder.")
    room = open_or_start(out, voxel, reach, settings.class_names(), overwrite)
    raise typer.Exit(run_map(room, inputs, settings, destination, names, max_frames, cluster))


def find(
    folder: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to look for.")],
    as_json: options.JsonOption = False,
    threads: options.ThreadsOption = None,
    backbone: Annotated[
        Path | None, options.value("--backbone", "DIR", "SigLIP's files, in place of the download.")
    ] = None,
) -> None:
    """Rank a map's things by how well some words describe them."""
    from depthsight.cli.mapping import print_found
    from depthsight.mapping.map import Map

    room = Map.open(folder)
    print_found(room, room.find(" ".join(text), threads=threads, backbone=backbone), as_json)
