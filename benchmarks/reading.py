"""Time to read a 640x480 frame, and peak memory while streaming 500 and 5,000 frames.

python benchmarks/reading.py   (needs the `sensors` extra)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from timing import median_ms, yardstick

import depthsight as ds
from depthsight.geometry.registration import Lens, register, rigid

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from recordings import FORMATS, PERIOD, START, recording
from rooms import Box, render

COUNTS = (500, 5000)
STREAM = """
import re, sys, depthsight
assert sum(1 for _ in depthsight.read_frames(sys.argv[1])) == int(sys.argv[2])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def pictures(size):
    """A room with a sensor's noise, so that its files are as hard to decode as real ones."""
    frame = render([Box((0.2, 2.2), (0.6, 0.5, 0.7))], size=size).frame
    rng = np.random.default_rng(0)
    rgb = (frame.rgb + rng.normal(0, 3, frame.rgb.shape)).clip(0, 255).astype(np.uint8)
    mm = 1000 * frame.depth + rng.normal(0, 3, frame.depth.shape)
    return rgb, mm.astype(np.uint16), frame.camera


def time_reading(folder):
    rgb, mm, camera = pictures((640, 480))
    for name, pixels in ("c.png", rgb), ("c.jpg", rgb), ("d.png", mm):
        cv2.imwrite(str(folder / name), pixels)
    lens, shift = Lens(camera, (640, 480)), rigid(np.eye(3), np.array([0.03, 0, 0]))
    metres = mm / np.float32(1000)
    jobs = {
        "PNG pair": lambda: ds.read_frame(folder / "c.png", folder / "d.png", camera),
        "JPEG and PNG": lambda: ds.read_frame(folder / "c.jpg", folder / "d.png", camera),
        "registration": lambda: register(metres, lens, shift, lens),
    }
    unit = yardstick()
    for name, job in jobs.items():
        ms = median_ms(job)
        print(f"{name:14} {ms:6.1f} ms  {ms / unit:.2f} yardsticks")


def write_source(folder, kind, count):
    rgb, mm, _ = pictures((96, 72))
    folder.mkdir()
    if kind == "folder":
        for name, pixels in ("rgb", rgb), ("depth", mm):
            data = cv2.imencode(".png", pixels)[1].tobytes()
            for number in range(count):
                (folder / f"{number}.{name}.png").write_bytes(data)
        return folder
    with recording(folder, kind) as bag:
        for number in range(count):
            bag.image("/color/image", rgb, "rgb8", START + number * PERIOD)
            bag.image("/depth/image", mm, "16UC1", START + number * PERIOD)
    return bag.path


def peak_megabytes(kind, count):
    with tempfile.TemporaryDirectory() as scratch:
        source = write_source(Path(scratch, "source"), kind, count)
        return (
            int(subprocess.check_output([sys.executable, "-c", STREAM, source, str(count)])) / 1024
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_reading(Path(scratch))
    for kind in ["folder", *FORMATS]:
        peaks = (f"{count} frames {peak_megabytes(kind, count):.1f} MB" for count in COUNTS)
        print(f"{kind:14} {', '.join(peaks)}")
