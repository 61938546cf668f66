"""Where the node's messages go."""

from typing import Any, Protocol

from depthsight.ros.outputs import OBSTACLE_TOPICS, SCENE_TOPICS

TF, DIAGNOSTICS, MAP = "/tf", "/diagnostics", "map"
TOPICS = {
    **OBSTACLE_TOPICS,
    **SCENE_TOPICS,
    MAP: "nav_msgs/msg/OccupancyGrid",
    TF: "tf2_msgs/msg/TFMessage",
    DIAGNOSTICS: "diagnostic_msgs/msg/DiagnosticArray",
}
"""With their types. A name without a slash lies under the node's own."""


class Outlet(Protocol):
    """Any thread may call it."""

    def wanted(self) -> set[str]:
        """Those of `TOPICS` that have a subscriber."""
        ...

    def publish(self, topic: str, message: Any) -> None:
        """Send a message that `Messages` has built."""
        ...
