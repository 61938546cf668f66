"""`depthsight ros`."""

from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec
from typing import Annotated

import typer

from depthsight.cli import options
from depthsight.cli.options import flag, value
from depthsight.errors import DepthsightError, InputError, needs_extra

_ROS_ARGUMENTS = "--ros-args"


def ros(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[--ros-args ...]", show_default=False)
    ] = None,
    color_topic: Annotated[str | None, value("--color-topic", "TOPIC", "Default: found.")] = None,
    depth_topic: Annotated[str | None, value("--depth-topic", "TOPIC", "Default: found.")] = None,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    world: Annotated[
        str | None, value("--world", "FRAME", "The map's frame. Default: map, or else odom.")
    ] = None,
    camera_height: options.CameraHeightOption = None,
    up: options.UpOption = None,
    ignore: options.IgnoreOption = None,
    robot_height: options.RobotHeightOption = None,
    step_height: options.StepHeightOption = None,
    reach: Annotated[float | None, value("--reach", "M", "Of the obstacles.")] = None,
    timeout: Annotated[
        float | None, value("--timeout", "SECONDS", "Without images, the camera has stopped.")
    ] = None,
    mapping: Annotated[bool, flag("--mapping/--no-mapping", "Build the map, or do not.")] = True,
    extend: Annotated[str | None, value("--extend", "DIR", "A saved map to go on from.")] = None,
    out: Annotated[
        str | None, value("--out", "DIR", "Save maps in here, and also one at the end.")
    ] = None,
    gallery: options.GalleryOption = None,
    names: options.NamesOption = None,
    model: options.ModelOption = "fast",
    classes: options.ClassesOption = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
    share: Annotated[
        bool, flag("--share", "Print the folder of the launch, Nav2 and RViz files, and end.")
    ] = False,
) -> None:
    """Run as a live ROS 2 node. Each option is also a parameter, such as robot_height."""
    given = {name: x for name, x in locals().items() if name not in ("arguments", "share")}
    if share:
        print(files("depthsight.node") / "share")
        return
    if arguments and arguments[0] != _ROS_ARGUMENTS:
        raise InputError(f"{arguments[0]}: no such option; ROS's own come after {_ROS_ARGUMENTS}.")
    if find_spec("rclpy") is None:
        raise DepthsightError(
            "depthsight ros needs rclpy. Source ROS 2 first, as in "
            "`source /opt/ros/jazzy/setup.bash`, in an environment made from the system's Python."
        )
    with needs_extra("sensors", "depthsight ros"):
        import rosbags  # noqa: F401
    from depthsight.cli.runs import stop_request
    from depthsight.node.settings import Parameters

    parameters = Parameters().with_values(given)
    try:
        from depthsight.node.rclpy_node import run
    except ImportError as error:
        if "rclpy" not in str(error):
            raise
        raise DepthsightError(
            f"rclpy does not load: {error} Make the environment from the system's Python, for "
            "which ROS was built, and source ROS's setup.bash."
        ) from error
    with suppress(KeyboardInterrupt):  # while the model loads
        run(parameters, arguments or [], stop_request())


class RosCommand(typer.core.TyperCommand):
    """Leaves what follows --ros-args as it is, options and all."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        """Mark it as arguments."""
        at = args.index(_ROS_ARGUMENTS) if _ROS_ARGUMENTS in args else len(args)
        return super().parse_args(ctx, [*args[:at], "--", *args[at:]])
