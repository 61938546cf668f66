"""The real SDK plays the shared recording in the place of a camera."""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.rosbag1 import Reader, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from depthsight.io.read import read_frames
from depthsight.io.realsense import open_realsense

PERIOD_NS = 166_666_667


@pytest.fixture(scope="module")
def bag(sensors):
    return sensors / "realsense_bag/single_depth_color_640x480.bag"


def repeated(bag, path, times, streams=("Depth", "Color")):
    """The shared recording's one frame, several times at its own rate of six a second."""
    store, topics = get_typestore(Stores.EMPTY), tuple(f"/{s}_0/image/data" for s in streams)
    with Reader(bag) as reader, Writer(path) as writer:
        copies = {}
        for old in reader.connections:
            store.register(get_types_from_msg(old.msgdef.data, old.msgtype))
            definition = {"msgdef": old.msgdef.data, "md5sum": old.digest}
            copies[old.id] = writer.add_connection(old.topic, old.msgtype, **definition)
        messages = list(reader.messages())
        for old, logged, data in messages:
            if "/image/" not in old.topic:
                writer.write(copies[old.id], logged, data)
        for number in range(times):
            for old, _, data in (m for m in messages if m[0].topic.endswith(topics)):
                image, when = store.deserialize_ros1(data, old.msgtype), (number + 1) * PERIOD_NS
                stamp = type(image.header.stamp)(*divmod(when, 10**9))
                image.header = replace(image.header, seq=number + 1, stamp=stamp)
                writer.write(copies[old.id], when, store.serialize_ros1(image, old.msgtype))
    return path


@pytest.fixture(scope="module")
def long_bag(bag, tmp_path_factory):
    return repeated(bag, tmp_path_factory.mktemp("sdk") / "long.bag", 24)


def test_the_sdk_and_the_bag_reader_agree(bag):
    sizes = []
    with open_realsense(str(bag), sizes.append) as frames:
        [live] = [pending.read() for pending in frames]
    assert sizes == [live.size]
    [read] = read_frames(bag)
    assert np.array_equal(live.rgb, read.rgb)
    assert live.camera.matrix == pytest.approx(read.camera.matrix, abs=1e-3)
    both = (live.depth > 0) & (read.depth > 0)
    assert both.mean() > 0.9 and np.median(np.abs(live.depth - read.depth)[both]) < 0.01
    assert live.stamp_ns == pytest.approx(read.stamp_ns, abs=1000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs threads that are held to one core")
def test_the_first_frame_of_a_recording_is_never_lost(bag):
    """The SDK starts its sensors in turn, and threads that compete for one core widen the gap."""
    core = {min(os.sched_getaffinity(0))}

    def count(_):
        with open_realsense(str(bag)) as frames:
            return len(list(frames))

    with ThreadPoolExecutor(8, initializer=os.sched_setaffinity, initargs=(0, core)) as pool:
        assert set(pool.map(count, range(48))) == {1}


def test_a_recording_that_gives_no_frame_is_refused(segment, bag, tmp_path):
    run = segment(f"realsense:{repeated(bag, tmp_path / 'depth.bag', 2, ['Depth'])}")
    assert run.status == 2 and "ended without a frame" in run.stderr


def test_a_slow_consumer_gets_the_newest_frame_and_no_backlog(long_bag):
    numbers = []
    with open_realsense(str(long_bag)) as frames:
        for pending in frames:
            numbers.append(int(pending.name.rpartition("-")[2]))
            time.sleep(6 * PERIOD_NS / 10**9)
    steps = [b - a for a, b in pairwise(numbers)]
    assert 2 <= len(numbers) <= 8 and min(steps) > 0 and steps[0] >= 3


def test_a_live_run_writes_no_files_unless_asked(segment, bag):
    [record] = segment(f"realsense:{bag}", "--json").records
    assert record["depth"]["median_m"] == pytest.approx(1.54, abs=0.03)
    assert record["files"] == {} and not Path("out").exists()
    [record] = segment(f"realsense:{bag}", "--json", "--out", "kept").records
    assert Path(record["files"]["labels"]).parent == Path("kept")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_live_run_completes_its_recording(start, long_bag, stop):
    process = start(f"realsense:{long_bag}", "--mcap", "live.mcap")
    lines = [process.stdout.readline()]
    process.send_signal(stop)
    lines += process.stdout.readlines()
    assert process.wait() == 0 and len(lines) < 20
    with Path("live.mcap").open("rb") as file:
        written = [m.log_time for *_, m in make_reader(file).iter_messages("/depthsight/labels")]
    assert written == pytest.approx([json.loads(line)["timestamp"] * 1e9 for line in lines])


@pytest.mark.parametrize(
    ("device", "words"), [("gone.bag", "no such file"), ("model/card.json", "cannot be started")]
)
def test_what_the_sdk_cannot_open_is_named(segment, device, words):
    run = segment(f"realsense:{device}")
    assert run.status == 2 and device in run.stderr and words in run.stderr


def test_a_missing_sdk_names_its_extra(segment, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrealsense2", None)
    assert '".[realsense]"' in segment("realsense").stderr
