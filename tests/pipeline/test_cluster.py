import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import painted
import pytest

from depthsight import Gallery
from depthsight.errors import InputError, ModelError
from depthsight.pipeline import cluster
from depthsight.pipeline.job import Job
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.stages import Stages

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def dask(model, tmp_path, monkeypatch):
    """A scheduler and two workers, in another working folder than the client's."""
    from distributed import Client

    home, processes = tmp_path / "dask", []
    home.mkdir()
    environment = os.environ | {"PAINTED_DELAY": "0.05", "DASK_TEMPORARY_DIRECTORY": str(home)}

    def launch(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *LOOPBACK,
            "--scheduler-file",
            "s.json",
        ]
        processes.append(subprocess.Popen(command, cwd=home, env=environment))

    try:
        launch("scheduler", "--port", "0")
        for _ in range(2):
            launch("worker", "--no-nanny", "--nthreads", "1", "--preload", "painted")
        deadline = time.monotonic() + 120
        while not (home / "s.json").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert (home / "s.json").exists()
        with Client(scheduler_file=home / "s.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_a_local_runs_results_though_a_worker_dies(dask, segment, start, contents):
    address, scheduler, doomed, survivor = dask
    frames = painted.write_folder(Path("frames"), 40)
    (frames / "rgb/0007.png").write_bytes(b"cut off")
    sources = frames, painted.write_bag(Path(), 6)

    client = start(*sources, "--ply", "--cluster", address)
    lines = [client.stdout.readline() for _ in range(4)]
    doomed.kill()
    first_writes = {path: path.stat().st_ino for path in Path("out").rglob("*_labels.png")}
    lines += client.stdout.readlines()
    assert client.wait() == 2 and "0007.png" in client.stderr.read()
    workers = {int(line.split()[0]) for line in Path("computed.log").read_text().splitlines()}
    assert workers == {doomed.pid, survivor.pid}
    assert 4 <= len(first_writes) < 40
    assert all(path.stat().st_ino == inode for path, inode in first_writes.items())

    # The results are the same, and each kind of run resumes the other's.
    assert segment(*sources, "--ply", "--cluster", address).computed == []
    assert segment(*sources, "--ply").computed == []
    spread = contents(Path("out").rename("spread"))
    local = segment(*sources, "--ply", "--json")
    assert len(local.records) == 45 and list(map(json.loads, lines)) == local.records
    assert contents("out") == spread

    client = start(*sources, "--cluster", address)
    client.stdout.readline()
    scheduler.kill()
    said = client.communicate(timeout=120)[1]
    assert "scheduler was lost" in said and client.returncode == 2
    assert all(line.startswith(("error: ", "Stopped after")) for line in said.splitlines()), said


@pytest.mark.parametrize("lost_at", [1, 2])
def test_a_scheduler_that_is_lost_between_two_frames_is_named(model, monkeypatch, lost_at):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_RECOUNT", 2)
    local = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")

    def jobs():
        for number in range(30):
            if number == lost_at:
                local.close()
            yield Job(str(number))

    stages = Stages(Settings("model"))
    with local, pytest.raises(InputError, match="scheduler was lost"):
        list(cluster.on_cluster(local.scheduler_address, print, stages, jobs()))


def test_a_worker_with_another_model_is_refused(model):
    with pytest.raises(ModelError, match="another version"):
        cluster._stages(Settings(str(model)), "the client's model", "")


def test_a_worker_with_a_stale_copy_of_the_gallery_is_refused(model):
    gallery, room = Gallery("shelf", threads=1), painted.room()
    gallery.enrol("crate", room.frame, mask=room.ids == 2)
    settings = Settings(str(model), gallery=Path("shelf"))
    clients = cluster._shared_identity(settings)
    assert cluster._stages(settings, clients, "first").settings == settings
    gallery.remove("crate")
    with pytest.raises(ModelError, match="gallery"):
        cluster._stages(settings, clients, "second")


def test_a_scheduler_that_does_not_answer_is_named(segment, frames, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        run = segment(frames, "--cluster", address)
    assert run.status == 2 and f"{address}: no Dask scheduler answers" in run.stderr


def test_a_task_holds_the_batch_of_the_workers_engine(segment, frames, monkeypatch):
    from distributed import LocalCluster

    predict, sizes = painted.Painted.predict, []
    monkeypatch.setattr(painted.Painted, "batch", 3)
    monkeypatch.setattr(
        painted.Painted, "predict", lambda s, f, m: sizes.append(len(f)) or predict(s, f, m)
    )
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    loopback["worker_dashboard_address"] = "127.0.0.1:0"
    with LocalCluster(n_workers=1, processes=False, **loopback) as local:
        run = segment(frames, "--device", "cuda", "--cluster", local.scheduler_address)
    assert run.status == 0 and sorted(sizes) == [1, 3]
