import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tours import CRATE, record_tour, write_tour
from walks import box, circling

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED
from depthsight.pipeline import mapping

POSES = list(circling(12))
OUTPUTS = ("objects.json", "cloud.ply", "plan.png", "map.pgm", "map.yaml")


@pytest.fixture
def fuse(segment):
    return partial(segment, command="map")


@pytest.fixture
def tour(model):
    return write_tour(Path("tour"), POSES)


def contents(folder):
    return [Path(folder, name).read_bytes() for name in OUTPUTS]


def places(folder="room"):
    return [t["position"] for t in json.loads(Path(folder, "objects.json").read_text())["objects"]]


def test_a_folder_with_poses_becomes_a_map(fuse, tour):
    np.savetxt(tour / "frame-000005.pose.txt", np.full((4, 4), -np.inf))
    done = fuse(tour, "--out", "room", "--rrd", "room.rrd")
    assert done.status == 0 and "11 fused, 1 skipped (no pose)" in done.stdout
    assert "1 x box" in done.stdout and places() == [pytest.approx((0, 0, 0.25), abs=0.03)]
    grid = ds.Map.open("room").grid()
    assert (grid.at(0, 0), grid.at(1, 0)) == (OCCUPIED, FREE)
    assert Path("room.rrd").stat().st_size > 50_000


def test_a_recording_takes_its_odometry_and_leaves_out_the_robots_arm(fuse, model):
    def with_arm(pose):
        middle = pose[:3] @ (0.15, 0.1, 0.5, 1)
        return CRATE, box(middle - 0.04, middle + 0.04)

    bag = record_tour(Path(), POSES, with_arm)
    done = fuse(bag, "--out", "room", "--ignore", "base_link:0,-0.4,-0.4,0.7,0.4,0.4")
    assert done.status == 0 and "in odom" in done.stdout
    assert places() == [pytest.approx((0, 0, 0.25), abs=0.03)]
    arm = [np.add(with_arm(POSES[-1])[1].item.parts[0].centre, (0, 0, 0.04))]
    assert not ds.Map.open("room").labels_at(arm).any()
    assert fuse(bag, "--out", "plain").status == 0 and ds.Map.open("plain").labels_at(arm).all()


def test_a_run_goes_on_where_it_stopped_and_does_nothing_twice(fuse, tour):
    fuse(tour, "--out", "whole")
    assert len(fuse(tour, "--out", "room", "--max-frames", 1).computed) == 1
    assert len(fuse(tour, "--out", "room").computed) == 11
    assert contents("room") == contents("whole")
    again = fuse(tour, "--out", "room")
    assert (again.status, again.computed) == (0, []) and "12 in the map already" in again.stdout
    assert contents("room") == contents("whole") and not Path("room/before").exists()
    assert len(fuse(tour, "--out", "room", "--overwrite").computed) == 12


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_killed_or_interrupted_ends_with_the_same_map(fuse, tour, stop):
    quick = "import depthsight.pipeline.mapping as m, runpy; m._CHECKPOINT_SECONDS = m._REST = 0; "
    command = [sys.executable, "-c", quick + "runpy.run_module('painted', run_name='__main__')"]
    command += ["map", "--model", "model", "tour", "--out", "room"]
    with subprocess.Popen(command, env=os.environ | {"PAINTED_DELAY": "0.5"}) as process:
        while not Path("room/map.npz").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    fused = ds.Map.open("room").frames
    assert 0 < fused < 12 and len(fuse(tour, "--out", "room").computed) == 12 - fused
    fuse(tour, "--out", "whole")
    assert contents("room") == contents("whole")


def test_a_second_recording_extends_the_map_and_the_old_one_is_kept(fuse, tour):
    fuse(tour, "--out", "room")
    later = write_tour(Path("later"), POSES, [CRATE, box((0.8, 0.5, 0), (1.2, 0.9, 0.4))])
    assert fuse(later, "--out", "room").status == 0
    assert places() == [pytest.approx(p, abs=0.04) for p in ((0, 0, 0.25), (1, 0.7, 0.2))]
    assert ds.Map.open(Path("room", mapping.BEFORE)).frames == 12


def test_frames_that_add_nothing_are_skipped_but_a_change_is_not(fuse, model):
    still = write_tour(Path("still"), POSES[:1] * 41)
    write_tour(still, POSES[:1] * 12, [box((-0.2, 0.6, 0), (0.2, 1, 0.5))], first=41)
    done = fuse(still, "--out", "room")
    assert len(done.computed) < 10 and "that add nothing" in done.stdout
    assert places() == [pytest.approx((0, 0.8, 0.25), abs=0.04)]


def test_a_bad_frame_is_reported_and_the_rest_is_mapped(fuse, tour):
    (tour / "frame-000007.depth.png").write_bytes(b"cut off")
    done = fuse(tour, "--out", "room")
    assert done.status == 2 and "frame-000007" in done.stderr and ds.Map.open("room").frames == 11


def test_what_cannot_give_a_map_is_refused_before_any_work(fuse, tour, frames):
    fuse(tour, "--out", "room", "--max-frames", 1)
    inverted = write_tour(Path("inverted"), circling(32))
    for file in inverted.glob("*.pose.txt"):
        np.savetxt(file, np.linalg.inv(np.loadtxt(file)))
    refusals = {
        "--poses": (frames, "--out", "new"),
        "do not fit the depth": (inverted, "--out", "new"),
        "give metres": (tour, "--out", "new", "--voxel", 40),
        "--resolution is 0": (tour, "--out", "new", "--resolution", 0),
        "its voxel is 0.04 m": (tour, "--out", "room", "--voxel", 0.02),
        "give --out a folder": (tour, "--out", "room/map.pgm"),
    }
    for message, arguments in refusals.items():
        done = fuse(*arguments)
        assert (done.status, done.computed) == (2, []) and message in done.stderr
    assert not Path("new").exists()


def test_a_cluster_gives_the_same_map(fuse, tour):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        assert fuse(tour, "--out", "far", "--cluster", cluster.scheduler_address).status == 0
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 12
    fuse(tour, "--out", "near")
    assert contents("far") == contents("near")
