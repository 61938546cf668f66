"""Inputs of other people's cameras and programs, against the values that come with them."""

import json
import sys

import numpy as np
import pytest

from depthsight.cli.main import main
from depthsight.model.model import Model

CASES = """
    depth_times_256 depth_0_to_1 eight_bit_with_scale isaac_ray_length isaac_writer_folder
    nerfstudio_per_frame nerfcapture_folder scanner_app_folder one_flat_folder record3d_unzipped
    realsense_viewer_raw rs_enumerate_dump gazebo_stale_camera_info sofa_seat low_robot_1
    orbbec_nan_camera_info
    sideways_bag sideways_pair upside_down ceiling_as_floor step_down
    low_robot_2 low_robot_3 floor_sliver
"""


@pytest.fixture
def run(data, fast, monkeypatch, capsys, tmp_path):
    """Runs a case's command in this process: its case, status, records, errors and depth."""
    cases = {case["name"]: case for case in json.loads((data / "faults/cases.json").read_text())}
    frames, scene = [], Model.scene

    def spy(model, frame, *rest):
        frames.append(frame)
        return scene(model, frame, *rest)

    monkeypatch.setattr(Model, "scene", spy)
    monkeypatch.setattr("depthsight.pipeline.stages.load", lambda *_, **__: fast)

    def command(name, *options):
        monkeypatch.chdir(data / "faults" / name)
        arguments = *cases[name]["args"], *options, "--json", "--labels-only", "--out", tmp_path
        monkeypatch.setattr(sys, "argv", ["", "segment", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, errors = capsys.readouterr()
        records = [json.loads(line) for line in out.splitlines()]
        return cases[name], stop.value.code or 0, records, errors, frames

    return command


def assert_right(case, status, records, errors, frames):
    assert (status, len(records)) == (0, case["frames"]), errors
    depth = next(frame.depth for frame in frames if frame.depth is not None)
    assert np.median(depth[depth > 0]) == pytest.approx(case["median_depth_m"], rel=0.04)
    height, expected = records[0]["floor"]["camera_height_m"], case["camera_height_m"]
    if height is not None or not case.get("may_be_unseen"):
        assert height == (expected and pytest.approx(expected, abs=0.08))


@pytest.mark.parametrize("name", CASES.split())
def test_a_case_is_read_right_or_refused_for_its_cause(name, run):
    case, status, _, errors, _ = outcome = run(name)
    if status == 2 and "may_refuse_with" in case:
        assert case["may_refuse_with"] in errors
    else:
        assert_right(*outcome)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("depth_times_256", "--depth-unit 256"),
        ("depth_0_to_1", "--depth-unit 0.1"),
        ("gazebo_stale_camera_info", "--camera 482.5,482.5,322.2,230.7"),
    ],
)
def test_the_remedy_that_a_refusal_names_works(name, remedy, run):
    assert_right(*run(name, *remedy.split()))
