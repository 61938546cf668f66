import os
import signal
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import painted
import psutil
import pytest

from depthsight.viz import streams, viewer


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user who has never run Rerun, and is not in CI."""
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("CI", "")  # so that it is put back
    monkeypatch.delenv("CI")
    return tmp_path / "home"


@pytest.fixture
def window(monkeypatch):
    """Rerun's own program and command line, saving what it receives in the place of drawing it."""
    command, start, started = streams.window_command, streams._start_window, []

    def watched():
        process, port = start()
        started.extend([*psutil.Process(process.pid).children(), psutil.Process(process.pid)])
        return process, port

    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(streams, "window_command", lambda p: [*command(p), "--save", "shown.rrd"])
    monkeypatch.setattr(streams, "_start_window", watched)
    yield started
    for process in started:
        if process.is_running():
            process.kill()


def read(path):
    """For each entity and component, its value in each frame."""
    from rerun.chunk import RrdReader

    values = defaultdict(dict)
    for chunk in RrdReader(path).stream():
        if chunk.is_static:
            continue
        table = chunk.to_record_batch()
        for row in table.select([x for x in table.column_names if x != "log_time"]).to_pylist():
            for column, value in row.items():
                values[chunk.entity_path, column.rpartition(":")[2]][row["frame"]] = value
    return values


def test_a_saved_view_stands_the_room_on_its_floor(segment, frames, home):
    assert segment(frames, "--rrd", "run.rrd").status == 0
    values, room = read("run.rrd"), painted.room(3)
    assert sorted(values["/picture/colour", "blob"]) == [0, 1, 2, 3]
    assert values["/picture/labels", "buffer"][3] == [(room.ids + 1).ravel().tolist()]
    rotation = np.reshape(values["/world/camera", "mat3x3"][3], (3, 3)).T
    shift = values["/world/camera", "translation"][3]
    cloud = values["/world/camera/cloud", "positions"][3] @ rotation.T + shift
    assert cloud[:, 2] == pytest.approx(room.height.ravel(), abs=0.02)
    [centre] = values["/world/camera/objects", "centers"][3] @ rotation.T + shift
    assert centre == pytest.approx([2.2, -0.1, 0.25], abs=0.12)
    assert values["/world/camera/objects", "labels"][3] == ["box"]
    assert len(values["/world/floor", "strips"][3]) > 10
    assert not list(home.rglob("analytics*"))


def test_colour_alone_is_shown_without_invented_geometry(segment, frames):
    assert segment(frames / "rgb", "--rrd", "run.rrd").status == 0
    values = read("run.rrd")
    assert values["/world/floor", "strips"][0] == []
    assert not values["/world/camera/cloud", "positions"].get(0)


@pytest.mark.filterwarnings("ignore:RRD file has no footer")
def test_the_window_gets_the_run_on_loopback_without_analytics(segment, frames, window, home):
    os.environ["FORCE_RERUN_ANALYTICS"] = "1"
    assert segment(frames, "--view", "--rrd", "run.rrd").status == 0
    program = window[0]
    assert {link.laddr.ip for link in program.net_connections()} == {"127.0.0.1"}
    assert program.environ()["CI"] and "FORCE_RERUN_ANALYTICS" not in program.environ()
    assert not list(home.rglob("analytics*"))
    program.send_signal(signal.SIGINT)
    psutil.wait_procs(window, 30)
    shown, saved = (read(name)["/picture/colour", "blob"] for name in ("shown.rrd", "run.rrd"))
    assert len(saved) == 4 and shown == saved


def test_closing_the_window_does_not_stop_the_run(segment, frames, window, monkeypatch):
    show = viewer._View.show

    def closing(self, *shown):
        show(self, *shown)
        if self.frames == 1:
            window[0].kill()

    monkeypatch.setattr(viewer._View, "show", closing)
    run = segment(frames, "--view", "--json")
    assert run.status == 0 and len(run.records) == 4


def test_a_window_that_cannot_open_is_one_message(segment, frames, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    failing = [sys.executable, "-c", "raise SystemExit('no graphics')"]
    monkeypatch.setattr(streams, "window_command", lambda _: failing)
    run = segment(frames, "--view")
    assert run.status == 2 and "no graphics" in run.stderr and "--rrd" in run.stderr


def test_a_full_disk_is_named_and_leaves_the_old_view(segment, frames, full_disk):
    Path("run.rrd").write_text("old")
    with full_disk(100_000):
        run = segment(frames, "--labels-only", "--rrd", "run.rrd", "--overwrite")
    assert run.status == 2 and "error: run.rrd: " in run.stderr
    assert Path("run.rrd").read_text() == "old" and not list(Path().glob(".partial*"))
