"""The `depthsight` command."""

import errno
import os
import sys

import typer

from depthsight.cli import demo, evaluate, export, objects, ros, segment, train
from depthsight.cli.map import find, make_map
from depthsight.errors import DepthsightError

app = typer.Typer(
    help="Classes, floor, height and objects from colour-and-depth frames.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(segment.segment)
app.command("map")(make_map)
app.command()(find)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(export.export)
app.command(cls=ros.RosCommand)(ros.ros)
app.add_typer(objects.app, name="objects")


def main() -> None:
    """Run a command; a fault that the user can mend is one message and exit status 2."""
    # NumPy's matrices here are small, and its idle threads would spin on the network's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="depthsight")
    except (DepthsightError, OSError) as error:
        print(f"error: {_message(error)}", file=sys.stderr)
        sys.exit(2)


def _message(error: Exception) -> str:
    if not isinstance(error, OSError) or error.filename is None:
        return str(error)
    remedy = "; make room, and run the command again" if error.errno == errno.ENOSPC else ""
    return f"{error.filename}: {error.strerror}{remedy}."
