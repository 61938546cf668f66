"""The node, a camera and this process as three DDS participants. `make test-ros` runs these."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import player
import pytest

PATIENCE = 180  # seconds; only a failure waits so long


@pytest.fixture(scope="session")
def rclpy():
    if not os.environ.get("DEPTHSIGHT_DDS"):
        pytest.skip("needs rclpy and a network namespace of its own; run make test-ros")
    player.require_isolation()
    import rclpy

    rclpy.init()
    yield rclpy
    rclpy.shutdown()


class Robot:
    """Starts processes, and listens. `heard` holds each topic's messages."""

    def __init__(self, rclpy, folder, data):
        self.rclpy, self.folder, self.data = rclpy, folder, data
        self.node = rclpy.create_node("checker")
        self.heard, self.processes, self.subscriptions = defaultdict(list), [], {}
        self.environment = dict(os.environ)
        self.log = folder / "node.log"

    def start(self, *command, log):
        with log.open("a") as file:
            command = [sys.executable, *map(str, command)]
            options = {"stdout": file, "stderr": file, "cwd": self.folder, "env": self.environment}
            self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def start_node(self, *arguments):
        return self.start("-m", "depthsight", "ros", "--threads", 1, *arguments, log=self.log)

    def start_camera(self, *arguments):
        sequence = self.data / "sequences" / "kitchen_30hz"
        log = self.folder / "camera.log"
        return self.start(Path(player.__file__), sequence, "--every", 3, *arguments, log=log)

    def listen(self, topic, kind, qos=50):
        self.ignore(topic)
        heard = self.heard[topic] = []
        self.subscriptions[topic] = self.node.create_subscription(
            kind, topic, lambda message: heard.append(message), qos
        )
        return heard

    def first(self, topic, kind, qos=50):
        heard = self.listen(topic, kind, qos)
        return self.until(lambda: heard)[0]

    def ignore(self, *topics):
        for topic in set(topics) & set(self.subscriptions):
            self.node.destroy_subscription(self.subscriptions.pop(topic))

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (outcome := condition()):
            crashed = any((process.poll() or 0) > 0 for process in self.processes)
            if crashed or time.monotonic() > deadline:
                logs = (path.read_text()[-4000:] for path in self.folder.glob("*.log"))
                pytest.fail("\n".join(["Waited in vain.", *logs]))
            self.rclpy.spin_once(self.node, timeout_sec=0.1)
        return outcome

    def says(self, part, level, words=""):
        """Wait for diagnostics, from now on, in which a part is so."""
        heard = self.heard["/diagnostics"]
        heard.clear()

        def found():
            statuses = (status for message in heard for status in message.status)
            matching = (x for x in statuses if x.name.endswith(f": {part}") and words in x.message)
            return next((status for status in matching if status.level == bytes([level])), None)

        return self.until(found)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.node.destroy_node()


@pytest.fixture(scope="class")
def robot(rclpy, data, tmp_path_factory):
    from diagnostic_msgs.msg import DiagnosticArray

    made = Robot(rclpy, tmp_path_factory.mktemp("robot"), data)
    made.listen("/diagnostics", DiagnosticArray)
    yield made
    made.close()
