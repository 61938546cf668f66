"""The node's parameters. As in ROS, an empty text or a zero means that none was given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from depthsight.errors import InputError
from depthsight.geometry.floor import Mount
from depthsight.geometry.region import Region
from depthsight.ros.obstacles import Robot


def _parameter(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Parameters:
    """Each field is a ROS parameter, and an option of the command."""

    color_topic: str = _parameter("", "The colour images. Default: found.")
    depth_topic: str = _parameter("", "The depth images. Default: found.")
    camera: str = _parameter("", "A calibration file or fx,fy,cx,cy, in place of camera_info.")
    depth_unit: str = _parameter("", "Of depth that does not follow REP 118.")
    world: str = _parameter("", "The map's frame. Default: map, or else odom or world.")
    camera_height: float = _parameter(0.0, "Metres above the floor, in place of TF's.")
    up: str = _parameter("", "x,y,z in the camera's frame, in place of TF's.")
    ignore: tuple[str, ...] = _parameter((), "Boxes around the robot's own body.")
    robot_height: float = _parameter(Robot.height, "Metres; it passes under what is higher.")
    step_height: float = _parameter(Robot.step_height, "Metres; it drives over what is lower.")
    reach: float = _parameter(Robot.reach, "Metres within which obstacles are looked for.")
    timeout: float = _parameter(1.0, "Seconds without images after which the camera has stopped.")
    mapping: bool = _parameter(True, "Build the map.")
    extend: str = _parameter("", "A saved map to go on from.")
    out: str = _parameter("", "The folder that saved maps go into. Default: maps.")
    gallery: str = _parameter("", "Name the objects by their enrolled views.")
    names: str = _parameter("", "Name the objects by the words of this file.")
    model: str = _parameter("fast", "A shipped model's name, or a model folder.")
    classes: int = _parameter(0, "Tell 4, 13 or 40 classes apart.")
    device: str = _parameter("cpu", "cpu or cuda.")
    threads: int = _parameter(0, "Of the network. Default: one a core.")
    backbone: str = _parameter("", "A folder that holds the backbone, in place of the download.")

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError(f"The timeout is {self.timeout}; give a positive number of seconds.")
        if self.extend and not self.mapping:
            raise InputError("extend is given, and mapping is off; leave out one of them.")
        _ = self.robot, self.mount

    def with_values(self, values: Mapping[str, object]) -> "Parameters":
        """With values as YAML reads them: 1 may stand for 1.0, and a list for `x,y,z`."""
        kinds = {x.name: type(x.default) for x in fields(self)}
        given = {name: value for name, value in values.items() if value is not None}
        return replace(self, **{name: _as(kinds[name], x, name) for name, x in given.items()})

    @property
    def robot(self) -> Robot:
        """What is an obstacle."""
        body = tuple(Region.parse(text, "ignore") for text in self.ignore)
        return Robot(self.robot_height, self.step_height, self.reach, body)

    @property
    def mount(self) -> Mount:
        """As the user states it."""
        try:
            up = [float(part) for part in self.up.replace(",", " ").split()]
        except ValueError:
            raise InputError(f"up is {self.up!r}; give three numbers, such as 0,-1,0.") from None
        return Mount.checked(self.camera_height or None, up or None)


def _as(kind: type, value: Any, name: str) -> Any:
    if isinstance(value, Sequence) and not isinstance(value, str):
        are_texts = all(isinstance(item, str) for item in value)
        if kind is tuple and are_texts:
            return tuple(filter(None, value))
        value = ",".join(map(str, value))
    if kind is tuple and isinstance(value, str):
        return (value,) if value else ()
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is kind:
        return value
    if kind is str and not isinstance(value, bool):
        return str(value)
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, "a text")
    raise InputError(f"The parameter {name} is {value!r}; give {wanted}.")
