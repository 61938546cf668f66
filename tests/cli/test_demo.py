import json
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest

from depthsight.pipeline.demo import motorcycle


def test_the_demo_frame_has_the_motorcycles_distances():
    frame = motorcycle().read()
    assert frame.size == (741, 500)
    assert np.percentile(frame.depth[frame.depth > 0], [0, 100]) == pytest.approx([2.1, 5.0], 0.02)


def test_the_demo_opens_no_socket(segment, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    [record] = segment("--json", command="demo").records
    assert cv2.imread(record["files"]["summary"]).shape[1] > 1200


def test_the_demo_runs_the_shipped_model_without_any_extra(tmp_path):
    extras = [
        "torch",
        "onnx",
        "rosbags",
        "rerun",
        "distributed",
        "pyrealsense2",
        "pooch",
        "sklearn",
        "matplotlib",
    ]
    script = f"import sys; sys.modules.update(dict.fromkeys({extras})); import runpy; "
    script += "runpy.run_module('depthsight', run_name='__main__')"
    command = [sys.executable, "-c", script, "demo", "--json", "--out", tmp_path, "--threads", "1"]
    record = json.loads(subprocess.check_output(command))
    assert record["floor"]["camera_height_m"] == pytest.approx(1.08, abs=0.05)
    assert record["classes"]["floor"] > 0.15
