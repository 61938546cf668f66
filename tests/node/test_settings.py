import ast
import inspect
import re
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from depthsight.cli.ros import ros
from depthsight.errors import InputError
from depthsight.node.outlet import TOPICS
from depthsight.node.settings import Parameters


def test_values_are_taken_as_yaml_gives_them():
    values = {"robot_height": 2, "up": [0, -1.0, 0], "ignore": [0, 0, 0, 1, 1, 1], "out": 2027}
    given = Parameters().with_values(values | {"camera": [500, 500, 320, 240], "world": None})
    assert (given.robot.height, given.mount.up.tolist(), given.out) == (2.0, [0, -1, 0], "2027")
    assert given.camera == "500,500,320,240" and given.robot.body[0].corners == (0, 0, 0, 1, 1, 1)
    assert Parameters().with_values({"ignore": [""]}) == Parameters()


@pytest.mark.parametrize(
    "values",
    [
        *({"reach": x} for x in (0, 1e9, "far", True)),
        *({"robot_height": 0.01}, {"up": "high"}, {"up": [1, 2]}, {"ignore": "1,2,3"}),
        *({"timeout": float("nan")}, {"mapping": "no"}, {"threads": 1.5}, {"camera_height": -1}),
    ],
)
def test_a_bad_value_is_refused_at_the_start(values):
    with pytest.raises(InputError, match="give"):
        Parameters().with_values(values)


def test_every_parameter_is_an_option_and_is_in_the_manual_with_every_topic():
    names = {field.name for field in fields(Parameters)}
    assert set(inspect.signature(ros).parameters) == names | {"arguments", "share"}
    page = (Path(__file__).parents[2] / "docs" / "ros.md").read_text("utf-8")
    assert names | set(TOPICS) <= set(re.findall(r"`([\w/]+)`", page))


def test_the_shipped_files_are_found_and_name_real_topics(cli):
    folder = Path(cli("ros", "--share").stdout.strip())
    assert ast.parse((folder / "depthsight.launch.py").read_text())
    for name in ("costmap.yaml", "depthsight.rviz"):
        named = re.findall(r"depthsight/(\w+)", str(yaml.safe_load((folder / name).read_text())))
        assert {"obstacles", "clearing"} <= set(named) <= set(TOPICS)


@pytest.mark.skipif(bool(find_spec("rclpy")), reason="ROS is sourced")
def test_without_rclpy_it_says_to_source_ros(cli):
    done = cli("ros", "--ros-args", "-p", "reach:=3", "--help")
    assert done.returncode == 2 and "source /opt/ros" in done.stderr
    assert "no such option" in cli("ros", "reach:=3").stderr
