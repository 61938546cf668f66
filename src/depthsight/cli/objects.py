"""`depthsight objects`: the gallery, and the published object network."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from depthsight.cli import object_net, options

if TYPE_CHECKING:
    from depthsight.naming.gallery import Gallery

app = typer.Typer(
    help="Name objects from a few enrolled views, or train the published object network.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The object's name: any text.")]
Rgb = Annotated[Path, typer.Argument(metavar="RGB", help="A colour picture, or a .pcd cloud.")]
Depth = Annotated[Path | None, typer.Argument(metavar="[DEPTH]", help="Its depth picture.")]
Folder = Annotated[Path, typer.Option("--gallery", metavar="DIR", help="The gallery's folder.")]
Mask = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A picture that is black but for the object.")
]
Box = Annotated[str | None, typer.Option(metavar="x0,y0,x1,y1", help="Pixels around the object.")]
Crop = Annotated[bool, typer.Option("--crop", help="The object fills the picture.")]


@app.command()
def enrol(
    name: Name,
    rgb: Rgb,
    folder: Folder,
    depth: Depth = None,
    mask: Mask = None,
    box: Box = None,
    crop: Crop = False,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    model: options.ModelOption = "fast",
    backbone: options.BackboneOption = None,
    threads: options.ThreadsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Add a view of an object to a gallery: by default, the object nearest the middle."""
    from depthsight.cli.object_view import ViewRequest

    view = ViewRequest(rgb, depth, camera, depth_unit, mask, box, crop, depth_kind).read(
        model, backbone, threads
    )
    gallery = _open(folder, create=True, backbone=backbone, threads=threads)
    taken = gallery.enrol(name, view.source, view.mask, view.box)
    views = gallery.names().get(name, 0)
    text = f"Enrolled {_quoted(name)} from box {_corners(taken)}; it has {_views(views)}."
    if not view.has_size:
        text += " Its size is not known: that needs depth and --camera."
    _say(text, {"name": name, "views": views, "box": taken, "sized": view.has_size}, as_json)


@app.command()
def recognise(
    rgb: Rgb,
    folder: Folder,
    depth: Depth = None,
    mask: Mask = None,
    box: Box = None,
    crop: Crop = False,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    model: options.ModelOption = "fast",
    backbone: options.BackboneOption = None,
    threads: options.ThreadsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Name one object: by default, the one nearest the middle. `segment --gallery` names all."""
    from depthsight.cli.object_view import ViewRequest

    gallery = _open(folder, backbone=backbone, threads=threads)
    view = ViewRequest(rgb, depth, camera, depth_unit, mask, box, crop, depth_kind).read(
        model, backbone, threads
    )
    match = gallery.recognise(view.source, view.mask, view.box)
    text = (
        f"{'unknown' if match.name is None else _quoted(match.name)} in box {_corners(match.box)}"
    )
    if match.nearest is None:
        text += " (the gallery is empty)"
    else:
        text += f" (distance {match.distance:.2f}, known up to {gallery.max_distance:.2f})"
    distance = round(match.distance, 4) if math.isfinite(match.distance) else None
    _say(text, vars(match) | {"distance": distance, "sized": view.has_size}, as_json)


@app.command("list")
def list_names(folder: Folder, as_json: options.JsonOption = False) -> None:
    """List a gallery's names, and how many views each has."""
    counts = _open(folder).names()
    text = "\n".join(f"{_quoted(name)}: {_views(count)}" for name, count in counts.items())
    objects = [{"name": name, "views": count} for name, count in counts.items()]
    _say(text or "The gallery is empty.", {"objects": objects}, as_json)


@app.command()
def remove(name: Name, folder: Folder, as_json: options.JsonOption = False) -> None:
    """Erase every view of one name from a gallery."""
    views = _open(folder).remove(name)
    _say(f"Removed {_views(views)} of {_quoted(name)}.", {"name": name, "views": views}, as_json)


app.command()(object_net.train)
app.command()(object_net.evaluate)
app.command()(object_net.inspect)


def _open(folder: Path, create: bool = False, **settings: Any) -> "Gallery":
    from depthsight.naming.gallery import Gallery

    return Gallery(folder, create=create, **settings)


def _say(text: str, record: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(record) if as_json else text)


def _quoted(name: str) -> str:
    """So that an object called unknown is told from an unknown one, and controls are inert."""
    from depthsight.cli.report import printable

    return f'"{printable(name)}"'


def _corners(box: tuple[int, ...] | None) -> str:
    return ",".join(map(str, box or ()))


def _views(count: int) -> str:
    return f"{count} view{'' if count == 1 else 's'}"
