import errno
import shutil
from pathlib import Path

import painted
import pytest

from depthsight.io.pending import LeftOut
from depthsight.pipeline import sources
from depthsight.pipeline.results import ResultFolder


def test_a_run_ends_with_its_counts(segment, frames):
    assert "4 frames read: 4 written to out, 0 left out;" in segment(frames).stdout
    (frames / "depth/0001.png").unlink()
    run = segment(frames)
    assert run.status == 2 and "0001.png" in run.stderr
    assert run.stdout == (
        "4 frames read: 3 written to out (3 kept from an earlier run), "
        "1 left out (1 skipped for the errors above).\n"
    )


@pytest.mark.parametrize(
    ("count", "is_fault", "words"),
    [
        (2, False, "6 frames read: 4 written to out, 2 left out (2 for the notes above)"),
        (2, True, "6 frames read: 4 written to out, 2 left out (2 skipped for the errors above)"),
        (0, True, "0 left out (an unknown number more for the errors above)"),
    ],
)
def test_only_a_fault_of_the_source_is_an_error(
    segment, frames, monkeypatch, count, is_fault, words
):
    listed = [LeftOut("tape", count, "it tore", is_fault), *sources.list_frames(frames)]
    monkeypatch.setattr(sources, "list_frames", lambda *_, **__: listed)
    run = segment(frames, "--json", "--max-frames", 4)
    assert (run.status, len(run.records)) == (2 * is_fault, 4)
    assert "it tore" in run.stderr and words in run.stderr.splitlines()[-1]


def test_a_run_that_is_cut_short_says_how_far_it_came(segment, frames, monkeypatch):
    save = ResultFolder.save

    def filling(self, job):
        if job.name == "0002":
            raise OSError(errno.ENOSPC, "No space left on device", "out/0002_labels.png")
        save(self, job)

    monkeypatch.setattr(ResultFolder, "save", filling)
    count, error = segment(frames).stderr.splitlines()
    assert count.startswith("Stopped after 2 frames read: 2 written to out")
    assert error.startswith("error: out/0002_labels.png: No space left on device; make room")


def test_notes_that_differ_only_in_figures_are_one(segment, frames):
    painted.write_pair(frames, 3, painted.room(30))
    [note] = segment(frames, "--camera-height", 0.5).stderr.splitlines()
    assert note.startswith("note (4 of 4 frames): The floor shows 1.2 m")


def test_a_mount_that_the_floor_contradicts_is_reported(segment, pair, recwarn):
    up = ",".join(map(str, painted.room().up))
    assert segment(*pair, "--json").records[0]["floor"]["source"] == "seen"
    run = segment(*pair, "--camera-height", 0.5, f"--up={up}")
    assert "from the mount, 0.50 m" in run.stdout and "floor shows 1.2 m below" in run.stderr
    assert Path("out/0000_height.npy").exists()
    assert not [warning for warning in recwarn if "floor shows" in str(warning.message)]


def test_a_mask_beside_its_frame_is_named_and_not_counted_as_a_frame(segment):
    rgb, depth = painted.write_pair(Path("pair"), 0)
    Path("flat").mkdir()
    for source, name in (rgb, "1"), (depth, "1_depth"), (rgb, "1_mask"):
        shutil.copy(source, f"flat/{name}.png")
    run = segment("flat")
    assert run.status == 0 and "1_mask.png" in run.stderr
    assert run.stdout.startswith("1 frame read: 1 written to out, 0 left out;")
