"""The live node's delay at 30 Hz, or its memory over some minutes. It needs `make test-ros` once.

    bash .ci/isolated .venv-ros/bin/python benchmarks/ros.py DATA/sequences
    bash .ci/isolated .venv-ros/bin/python benchmarks/ros.py DATA/sequences --memory 10

The node, the camera and this listener are three processes. A delay runs from the moment when this
one gets a frame's depth, which is sent last, until it gets that frame's obstacles.
"""

import argparse
import itertools
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
from timing import side_by_side

import depthsight as ds
from depthsight.node.outlet import TOPICS

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import player

NAV2 = ("obstacles", "clearing")
RVIZ = (*NAV2, "people", "labels_color", "markers", "map")


class Listener:
    def __init__(self, rclpy):
        self.rclpy, self.node = rclpy, rclpy.create_node("listener")
        self.times, self.subscriptions = defaultdict(dict), {}

    def listen(self, topics):
        """To these alone. `times[topic][stamp]` is when a message came."""
        for topic in self.subscriptions.keys() - set(topics):
            self.node.destroy_subscription(self.subscriptions.pop(topic))
        for topic in set(topics) - self.subscriptions.keys():
            package, _, name = TOPICS.get(topic, TOPICS["labels"]).split("/")
            kind = getattr(import_module(f"{package}.msg"), name)
            path = f"/depthsight/{topic}" if topic in TOPICS else topic
            noting = self.noting(topic)
            self.subscriptions[topic] = self.node.create_subscription(
                kind, path, noting, 5, raw=True
            )

    def noting(self, topic):
        def note(data):
            self.times[topic][struct.unpack_from("<II", data, 4)] = time.time()

        return note

    def spin(self, seconds, until=lambda: False):
        self.times.clear()
        end = time.monotonic() + seconds
        while time.monotonic() < end and not until():
            self.rclpy.spin_once(self.node, timeout_sec=0.1)


def in_memory_ms(folder, threads):
    """`segment` alone, and with the objects."""
    model = ds.load(threads=threads)
    frames = itertools.cycle([frame for frame, _ in player.posed_frames(folder, 5)])
    return side_by_side(
        [lambda: model.segment(next(frames)), lambda: model.segment(next(frames)).objects]
    )


def delays(listener, camera, options, frame_ms):
    from std_srvs.srv import Trigger

    def row(name, topics, each_second=lambda: None):
        listener.listen([*topics, player.DEPTH])
        listener.spin(3)
        timer = listener.node.create_timer(1, each_second)
        listener.spin(options.seconds)
        listener.node.destroy_timer(timer)
        depth, marks = listener.times[player.DEPTH], listener.times["obstacles"]
        both = depth.keys() & marks.keys()
        delay = 1000 * np.quantile([marks[x] - depth[x] for x in both] or np.nan, [0.5, 0.95])
        age = 1000 * np.median([marks[x] - x[0] - x[1] / 1e9 for x in both] or np.nan)
        rates = (len(x) / options.seconds for x in (marks, listener.times["labels_color"]))
        figures = *delay / frame_ms, delay[0], age, *rates
        print(f"| {name} | {' | '.join(f'{x:.2f}' for x in figures)} |", flush=True)

    print("| subscribers | frames, median | 95% | ms | ms from the stamp | clouds/s | labels/s |")
    row("Nav2", NAV2)
    row("Nav2 and RViz", RVIZ)
    saver = listener.node.create_client(Trigger, "/depthsight/save_map")
    row("Nav2, saving each second", NAV2, lambda: saver.call_async(Trigger.Request()))
    camera.send_signal(signal.SIGUSR1)
    row("Nav2, without TF", NAV2)


def memory(listener, node, minutes):
    listener.listen([topic for topic in TOPICS if not topic.startswith("/")])
    print("| minute | resident MB | clouds | labels |")
    for minute in range(1, minutes + 1):
        listener.spin(60)
        pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
        counts = (len(listener.times[topic]) for topic in ("obstacles", "labels"))
        megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        print("| {} | {:.0f} | {} | {} |".format(minute, megabytes, *counts), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--seconds", type=float, default=6, help="of each row of delays")
    parser.add_argument("--memory", type=int, metavar="MINUTES", help="with every topic subscribed")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    player.require_isolation()
    os.environ.update(player.LARGE_IMAGES, OPENBLAS_NUM_THREADS="1")
    folder = options.sequences.resolve() / "kitchen_30hz"
    if not options.memory:
        frame_ms, with_objects = in_memory_ms(folder, options.threads)
        print(f"A frame in memory: {frame_ms:.1f} ms; with its objects, {with_objects:.1f}.")

    with ExitStack() as stack:
        work = stack.enter_context(tempfile.TemporaryDirectory())

        def start(*command):
            process = subprocess.Popen([sys.executable, *map(str, command)], cwd=work)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        threads = ["--threads", options.threads] if options.threads else []
        node = start("-m", "depthsight", "ros", *threads, "--ros-args", "--log-level", "error")
        camera = start(player.__file__, folder, "--rate", options.rate)
        rclpy = import_module("rclpy")
        rclpy.init()
        listener = Listener(rclpy)
        listener.listen(NAV2)
        listener.spin(120, until=lambda: listener.times["obstacles"])
        if options.memory:
            memory(listener, node, options.memory)
        else:
            delays(listener, camera, options, frame_ms)


if __name__ == "__main__":
    main()
