import gc
import json
import os
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path

import painted
import pytest

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.pipeline import results, stages

ALL = ["0000", "0001", "0002", "0003"]


def test_a_folder_gives_what_its_pairs_give(segment, frames, pair, contents):
    records = segment(frames, "--json").records
    assert [record["frame"] for record in records] == ALL
    heights = [record["floor"]["camera_height_m"] for record in records]
    assert heights == pytest.approx([1.2, 1.21, 1.22, 1.23], abs=0.004)
    segment(*pair, "--out", "alone")
    first = {k: v for k, v in contents("out").items() if k.name.startswith("0000")}
    assert len(first) == 3 and first.items() <= contents("alone").items()


def test_labels_only_looks_for_nothing_else(segment, frames, contents, monkeypatch):
    monkeypatch.setattr("depthsight.objects.finder.Finder.find", None)
    assert segment(frames, "--labels-only", "--max-frames", 2).status == 0
    assert sorted(map(str, contents("out"))) == ["0000_labels.png", "0001_labels.png"]


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_a_recording_gives_what_its_frames_give(segment, frames, contents, kind):
    bag = painted.write_bag(Path(), 4, kind)
    run = segment(bag, "--json", "--out", "bag", "--color-topic", "/camera/color/image_raw")
    assert run.records[0]["timestamp"] == 1_700_000_000
    segment(frames)
    assert sorted(contents("bag").values()) == sorted(contents("out").values())
    assert "/nothing" in segment(bag, "--depth-topic", "/nothing").stderr


def test_sources_of_one_name_get_a_folder_each(segment, frames):
    shutil.copytree(frames, "monday/frames")
    shutil.copytree(frames, "tuesday/frames")
    Path("empty").mkdir()
    run = segment("monday/frames", "empty", "tuesday/frames", "--json")
    names = [f"{day}/frames/{name}" for day in ("monday", "tuesday") for name in ALL]
    assert [record["frame"] for record in run.records] == names
    assert all(Path("out", f"{name}_labels.png").exists() for name in names)
    assert run.status == 2 and "empty: found no frames" in run.stderr


def test_a_bad_frame_is_named_and_skipped_until_it_is_mended(segment, frames):
    bad = frames / "depth/0001.png"
    bad.write_bytes(bad.read_bytes()[:500])
    run = segment(frames, "--json")
    assert run.status == 2 and str(bad) in run.stderr and "1 skipped" in run.stderr
    assert [record["frame"] for record in run.records] == ["0000", "0002", "0003"]
    assert not list(Path("out").glob("0001*"))
    painted.write_pair(frames, 1)
    run = segment(frames)
    assert (run.status, run.computed) == (0, ["0001"])


def fail_on_the_second_frame(monkeypatch, error):
    paint = painted.Painted.paint

    def failing(self, frame, mount):
        if frame.name == "0001":
            raise error
        return paint(self, frame, mount)

    monkeypatch.setattr(painted.Painted, "paint", failing)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_frame_that_the_model_refuses_spoils_no_batch(segment, frames, monkeypatch, device):
    predict, sizes = painted.Painted.predict, []
    fail_on_the_second_frame(monkeypatch, InputError("0001: too dark"))
    monkeypatch.setattr(painted.Painted, "batch", 3 if device == "cuda" else 1)
    monkeypatch.setattr(
        painted.Painted, "predict", lambda s, f, m: sizes.append(len(f)) or predict(s, f, m)
    )
    run = segment(frames, "--json", "--device", device)
    assert run.status == 2 and "0001: too dark" in run.stderr
    assert [record["frame"] for record in run.records] == ["0000", "0002", "0003"]
    assert max(sizes) == (3 if device == "cuda" else 1)


def test_a_bug_surfaces_in_a_frame(segment, frames, monkeypatch):
    fail_on_the_second_frame(monkeypatch, NameError())
    with pytest.raises(NameError):
        segment(frames)


def test_a_bug_surfaces_in_a_batch(segment, frames, monkeypatch):
    monkeypatch.setattr(painted.Painted, "batch", 3)
    monkeypatch.setattr(painted.Painted, "predict", lambda s, f, m: {1: [s.paint(f[0], m)]}[len(f)])
    with pytest.raises(KeyError):
        segment(frames, "--device", "cuda")


def test_a_rerun_computes_nothing_and_prints_the_same(segment, frames, monkeypatch):
    first = segment(frames, "--json")
    monkeypatch.setattr(stages, "load", None)
    again = segment(frames.absolute(), "--json", "--threads", 1)
    assert (again.status, again.stdout) == (0, first.stdout)
    assert "4 kept from an earlier run" in again.stderr


@pytest.mark.parametrize(
    "options",
    ["--classes 2", "--camera-height 2", "--up 0,-1,0", "--depth-unit 900", "--ply", "--overwrite"],
)
def test_other_options_are_computed_again(segment, frames, options):
    segment(frames)
    assert segment(frames, *options.split()).computed == ALL


def test_another_model_calibration_or_input_is_computed_again(segment, frames, model):
    segment(frames)
    replace(painted.CARD, licence="retrained").write(model)
    assert segment(frames).computed == ALL
    (frames / "intrinsics.txt").write_text("140 0 79.5\n0 140 59.5\n0 0 1\n")
    assert segment(frames).computed == ALL
    depth = frames / "depth/0002.png"
    before = depth.stat()
    depth.write_bytes(depth.read_bytes())
    os.utime(depth, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` leaves it
    assert segment(frames).computed == ["0002"]
    assert segment(shutil.copytree(frames, "other")).computed == ALL


def test_results_of_other_code_are_computed_again(segment, frames, monkeypatch):
    segment(frames)
    monkeypatch.setattr("depthsight.pipeline.settings.code_identity", lambda: "upgraded")
    assert segment(frames).computed == ALL


def test_lost_or_damaged_results_are_made_again(segment, frames, contents):
    segment(frames)
    whole = contents("out")
    Path("out/0000_labels.png").unlink()
    Path("out/0001_height.npy").write_bytes(b"")
    Path("out/0002.depthsight.json").write_bytes(b"")
    Path("out/0003.depthsight.json").unlink()
    run = segment(frames)
    assert (run.status, run.computed, contents("out")) == (0, ALL, whole)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_where_it_stopped(segment, start, contents, monkeypatch, stop):
    frames = painted.write_folder(Path("frames"), 20)
    with monkeypatch.context() as patch:
        patch.setenv("PAINTED_DELAY", "0.1")
        process = start(frames)
    done = [json.loads(process.stdout.readline())["frame"] for _ in range(3)]
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    rest = segment(frames, "--json")
    assert len(rest.records) == 20 and rest.computed and not set(done) & set(rest.computed)
    segment(frames, "--out", "unbroken")
    assert contents("out") == contents("unbroken")


@pytest.mark.parametrize("write", [painted.write_folder, painted.write_bag])
def test_only_a_few_frames_are_held_at_a_time(segment, monkeypatch, write):
    source, paint, held = write(Path("frames"), 60), painted.Painted.paint, []
    monkeypatch.setattr(os, "cpu_count", lambda: 2)

    def count_frames():
        return sum(type(thing) is Frame for thing in gc.get_objects())

    def counting(self, frame, mount):
        if frame.name.endswith(("20", "50")):
            held.append(count_frames() - before)
        return paint(self, frame, mount)

    monkeypatch.setattr(painted.Painted, "paint", counting)
    gc.collect()
    before = count_frames()
    segment(source, "--labels-only")
    assert len(held) == 2 and 0 < max(held) <= 14


def test_reading_and_encoding_go_on_while_the_network_runs(segment, frames, monkeypatch):
    events = {"read": threading.Event(), "encode": threading.Event()}
    running, paint, waited = threading.Event(), painted.Painted.paint, []

    def watch(stage, name):
        work = getattr(stages.Stages, stage)

        def watched(self, job):
            if job.name == name and running.wait(5):
                events[stage].set()
            return work(self, job)

        monkeypatch.setattr(stages.Stages, stage, watched)

    def waiting(self, frame, mount):
        if frame.name == "0001":
            running.set()
            waited.extend(event.wait(5) for event in events.values())
        return paint(self, frame, mount)

    watch("read", "0002")
    watch("encode", "0000")
    monkeypatch.setattr(painted.Painted, "paint", waiting)
    assert segment(frames).status == 0 and waited == [True, True]


def test_a_run_that_fails_leaves_no_thread_behind(segment, monkeypatch):
    frames, before = painted.write_folder(Path("frames"), 20), set(threading.enumerate())
    monkeypatch.setattr(results.ResultFolder, "save", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as failure:  # it holds on to the run's generators
        segment(frames)
    assert failure.traceback and set(threading.enumerate()) <= before
