"""The node's ties to rclpy. Messages cross as bytes, which spares their conversion in Python."""

import sys
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from functools import partial
from importlib import import_module
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from depthsight.errors import InputError
from depthsight.io.bags.file import CAMERA_INFO, COMPRESSED, IMAGE, Message
from depthsight.model.model import MountWarning
from depthsight.node.health import Level
from depthsight.node.live import Live
from depthsight.node.outlet import DIAGNOSTICS, MAP, TF, TOPICS
from depthsight.node.settings import Parameters
from depthsight.ros.cdr import serialised

_TICK = 0.25  # seconds on the monotonic clock, which goes on when a simulation's stands still
_SWITCH = 0.0005  # seconds for which another thread may keep Python's lock from the obstacles
_LATCHED = DurabilityPolicy.TRANSIENT_LOCAL
_DEPTHS = {TF: 100, DIAGNOSTICS: 10}  # tf2's, and enough for every change of state
_OPTIONAL = "detections"  # vision_msgs is no part of ros-base
_REMAPPABLE = {"color_topic": "color/image", "depth_topic": "depth/image"}


def run(
    given: Parameters, arguments: Sequence[str], stopping: AbstractContextManager[threading.Event]
) -> None:
    """Run the node until the event of `stopping` is set. ROS's parameters replace `given`."""
    try:
        rclpy.init(args=["depthsight", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS does not start: {error}") from error
    sys.setswitchinterval(_SWITCH)
    warnings.simplefilter("ignore", MountWarning)  # the diagnostics say it
    try:
        node = rclpy.create_node("depthsight")
        try:
            ties = _Ties(node, _parameters(node, given))
            with stopping as stop:
                ties.spin(stop)
        finally:
            node.destroy_node()
    finally:
        rclpy.try_shutdown()


def _parameters(node: Any, given: Parameters) -> Parameters:
    values = {}
    for field in fields(given):
        about = {"description": field.metadata["meaning"], "read_only": True}
        default = getattr(given, field.name)
        default = list(default or [""]) if isinstance(default, tuple) else default
        descriptor = ParameterDescriptor(dynamic_typing=True, **about)
        values[field.name] = node.declare_parameter(field.name, default, descriptor).value
    parameters = given.with_values(values)
    topics: dict[str, Any] = {}
    for name, remappable in _REMAPPABLE.items():
        unmapped = node.resolve_topic_name(remappable, only_expand=True)
        if topic := getattr(parameters, name):
            try:
                topics[name] = node.resolve_topic_name(topic)
            except RuntimeError as error:
                raise InputError(f"{name} is {topic!r}; give the name of a topic.") from error
        elif (remapped := node.resolve_topic_name(remappable)) != unmapped:
            topics[name] = remapped
    return replace(parameters, **topics)


def _type(kind: str) -> Any:
    package, folder, name = kind.split("/")
    try:
        return getattr(import_module(f"{package}.{folder}"), name)
    except ModuleNotFoundError as error:
        remedy = f"apt install ros-$ROS_DISTRO-{package.replace('_', '-')}"
        raise InputError(f"The ROS package {package} is missing; run: {remedy}") from error


class _Ties:
    """The subscriptions, the publishers and the service. It is `Live`'s outlet."""

    def __init__(self, node: Any, parameters: Parameters) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._publishers: dict[str, Any] = {}
        self._subscriptions: dict[str, tuple[Any, QoSProfile]] = {}
        self._log_lock = threading.Lock()
        for topic, kind in TOPICS.items():
            try:
                self._advertise(topic, _type(kind))
            except InputError as error:
                if topic != _OPTIONAL:
                    raise
                self._log(Level.OK, f"No {topic} are published. {error}")
        transforms, trigger = _type(TOPICS[TF]), _type("std_srvs/srv/Trigger")
        self._log(Level.OK, f"Loading the model {parameters.model}.")
        self._live = Live(parameters, node.get_fully_qualified_name(), self, self._log)
        for topic, static in ((TF, False), (f"{TF}_static", True)):
            qos = QoSProfile(depth=_DEPTHS[TF], **({"durability": _LATCHED} if static else {}))
            hear = partial(self._hear_transforms, topic, static)
            node.create_subscription(transforms, topic, _callback(hear), qos, raw=True)
        node.create_service(trigger, "~/save_map", self._save_map)

    def spin(self, stop: threading.Event) -> None:
        """Take messages and tick, until `stop` is set."""
        self._executor.add_node(self._node)
        self._live.start()
        try:
            while not stop.is_set():
                self._tick()
                due = time.monotonic() + _TICK
                while time.monotonic() < due:
                    self._executor.spin_once(_TICK / 2)
        finally:
            self._live.close()
            self._executor.shutdown()

    def wanted(self) -> set[str]:
        """The topics that have a subscriber."""
        return {
            x for x, publisher in self._publishers.items() if publisher.get_subscription_count()
        }

    def publish(self, topic: str, message: Any) -> None:
        """Send a message of rosbags."""
        self._publishers[topic].publish(bytes(serialised(message)))

    def _advertise(self, topic: str, kind: Any) -> None:
        """Reliable, which serves subscribers of both kinds; the map is latched (REP 2003)."""
        qos = QoSProfile(depth=1, durability=_LATCHED) if topic == MAP else _DEPTHS.get(topic, 2)
        name = topic if topic.startswith("/") else f"~/{topic}"
        self._publishers[topic] = self._node.create_publisher(kind, name, qos)

    def _tick(self) -> None:
        node, offered, qos = self._node, {}, {}
        for topic, kinds in node.get_topic_names_and_types():
            if kinds[0] in (IMAGE, COMPRESSED, CAMERA_INFO) and node.count_publishers(topic):
                offered[topic] = kinds[0]
        for topic in self._live.tick(offered, node.get_clock().now().nanoseconds):
            if topic in offered:
                qos[topic] = _fitting(node.get_publishers_info_by_topic(topic), offered[topic])
            elif topic in self._subscriptions:
                qos[topic] = self._subscriptions[topic][1]
        for topic, (subscription, own) in list(self._subscriptions.items()):
            if topic not in qos or qos[topic] != own:
                node.destroy_subscription(subscription)
                del self._subscriptions[topic]
        for topic in qos.keys() - self._subscriptions.keys():
            kind, hear = _type(offered[topic]), partial(self._hear_camera, topic, offered[topic])
            made = node.create_subscription(kind, topic, _callback(hear), qos[topic], raw=True)
            self._subscriptions[topic] = made, qos[topic]

    def _hear_camera(self, topic: str, kind: str, data: bytes) -> None:
        now_ns = self._node.get_clock().now().nanoseconds
        self._live.hear_camera(Message(topic, kind, data, False, now_ns))

    def _hear_transforms(self, topic: str, static: bool, data: bytes) -> None:
        self._live.hear_transforms(Message(topic, TOPICS[TF], data, False, 0), static)

    async def _save_map(self, _: Any, response: Any) -> Any:
        saved = Future(executor=self._executor)
        self._live.mapper.requests.put(lambda *outcome: saved.set_result(outcome))
        response.success, response.message = await saved
        return response

    def _log(self, level: Level, text: str) -> None:
        """rclpy ties a severity to each line that logs."""
        with self._log_lock:
            if level == Level.OK:
                self._node.get_logger().info(text)
            else:
                self._node.get_logger().warning(text)


def _callback(hear: Any) -> Any:
    """rclpy tells by a callback's signature whether it also wants the message's details."""
    return lambda data: hear(data)


def _fitting(publishers: Sequence[Any], kind: str) -> QoSProfile:
    """Reliable where every publisher is, since best effort loses an image with any one packet."""
    offers = [publisher.qos_profile for publisher in publishers]
    qos = QoSProfile(depth=2, reliability=ReliabilityPolicy.BEST_EFFORT)
    if offers and all(x.reliability == ReliabilityPolicy.RELIABLE for x in offers):
        qos.reliability = ReliabilityPolicy.RELIABLE
        if kind == CAMERA_INFO and all(x.durability == _LATCHED for x in offers):
            qos.durability = _LATCHED  # a calibration may be sent once; an old image is stale
    return qos
