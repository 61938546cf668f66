"""Starts `depthsight ros`, and RViz if asked. `ros2 launch FILE --show-args` lists the choices."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

ARGUMENTS = {
    "executable": ("depthsight", "The command, with its path if its environment is not active."),
    "namespace": ("", "The robot's. It then also has its own tf and tf_static, as in Nav2."),
    "params_file": ("", "A YAML file of the node's parameters."),
    "use_sim_time": ("false", "Follow /clock."),
    "rviz": ("false", "Open RViz."),
}
SAVING = "60"  # seconds that the node may take to save its map after Ctrl-C


def processes(context: LaunchContext) -> list[ExecuteProcess]:
    """The node and RViz, with the same namespace and clock."""
    given = context.launch_configurations
    shared = ["--ros-args", "-p", f"use_sim_time:={given['use_sim_time'].lower()}"]
    if namespace := given["namespace"].strip("/"):
        shared += ["-r", f"__ns:=/{namespace}", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    own = ["--params-file", given["params_file"]] if given["params_file"] else []
    node = [given["executable"], "ros", *shared, *own]
    started = [ExecuteProcess(cmd=node, name="depthsight", output="screen", sigterm_timeout=SAVING)]
    if given["rviz"].lower() == "true":
        view = Path(__file__).with_name("depthsight.rviz")
        started.append(ExecuteProcess(cmd=["rviz2", "-d", str(view), *shared]))
    return started


def generate_launch_description() -> LaunchDescription:
    """What `ros2 launch` calls."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=processes)])
