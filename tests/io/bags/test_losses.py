"""Every frame of a recording is listed, or counted among those that are left out."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import numpy as np
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader
from mcap.writer import Writer
from recordings import ALIGNED, COLOUR, FORMATS, PERIOD, START, recording

import depthsight as ds
from depthsight.io.read import LeftOut, list_frames

FRAMES = 60
NOISE = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)


def record(folder, kind, depth_stamp=lambda n: START + n * PERIOD, compression=None):
    """Frame n is 1000 + n mm deep, and has no depth if its `depth_stamp` is None."""
    with recording(folder, kind, compression) as bag:
        for n in range(FRAMES):
            logged = START + n * PERIOD
            bag.image(COLOUR, NOISE + np.uint8(n), "rgb8", logged)
            if stamp := depth_stamp(n):
                mm = np.full((120, 160), 1000 + n, np.uint16)
                bag.image(ALIGNED, mm, "16UC1", stamp, logged=logged)
    return bag.path


def listed(path):
    """The numbers of the frames, by their stamps, and what is left out."""
    numbers, left_out = [], []
    for item in list_frames(path):
        if isinstance(item, LeftOut):
            left_out.append(item)
            continue
        try:
            frame = item.read()
        except ds.InputError as error:
            left_out.append(LeftOut(item.name, 1, str(error), is_fault=True))
            continue
        numbers.append((frame.stamp_ns - START) // PERIOD)
        assert round(frame.depth[0, 0] * 1000) in (1000 + numbers[-1], 0)
    return numbers, left_out


@pytest.mark.parametrize("stray", [0, 7, 20, 59])
@pytest.mark.parametrize("hours", [1, -1])
def test_a_stray_stamp_costs_one_frame(stray, hours, tmp_path):
    path = record(
        tmp_path, "db3", lambda n: START + n * PERIOD + (n == stray) * hours * 3600 * 10**9
    )
    numbers, left_out = listed(path)
    assert numbers == [n for n in range(FRAMES) if n != stray]
    assert [(x.count, x.is_fault) for x in left_out] == [(1, False)]


def test_dropped_frames_are_no_fault(tmp_path):
    path = record(tmp_path, "bag", lambda n: START + n * PERIOD if n % 10 else None)
    with pytest.warns(UserWarning, match="6 left out"):
        assert len(list(ds.read_frames(path))) == 54


@pytest.mark.parametrize("kind", FORMATS)
def test_depth_that_stops_early_is_a_fault(kind, tmp_path):
    numbers, [left_out] = listed(record(tmp_path, kind, lambda n: (n < 10) * (START + n * PERIOD)))
    assert numbers == list(range(10))
    assert (left_out.count, left_out.is_fault) == (50, True)
    assert f"{ALIGNED} stops early" in str(left_out)


@pytest.mark.parametrize(
    ("kind", "compression", "zeros"),
    [
        ("mcap", None, 200_000),
        ("mcap", None, 200_007),
        ("mcap", "STORAGE", 200_000),
        ("mcap", "MESSAGE", 200_000),
        ("bag", None, 200_000),
    ],
)
def test_reading_goes_on_past_a_zeroed_stretch(kind, compression, zeros, tmp_path):
    path = record(tmp_path, kind, compression=compression)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size * 46 // 100)
        file.write(bytes(zeros))
    numbers, left_out = listed(path)
    assert numbers == sorted(set(numbers)) and numbers[0] == 0 and numbers[-1] == FRAMES - 1
    assert FRAMES - 20 <= len(numbers) < FRAMES  # a chunk holds up to 20
    assert len(numbers) + sum(x.count for x in left_out) == FRAMES
    assert any(x.is_fault and "damaged" in x.reason for x in left_out)


@pytest.mark.parametrize("kind", ["db3", "mcap"])
def test_compressed_messages_are_read_from_the_file_as_from_its_folder(kind, tmp_path):
    path = record(tmp_path, kind, compression="MESSAGE")
    assert listed(path) == listed(path.parent) == (list(range(FRAMES)), [])


def test_messages_that_a_killed_recorder_left_in_its_log_are_not_forgotten(tmp_path):
    path, killed = record(tmp_path, "db3"), tmp_path / "killed"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        last = db.execute("SELECT * FROM messages WHERE id > 100").fetchall()
        db.execute("DELETE FROM messages WHERE id > 100")
        db.execute("PRAGMA journal_mode = WAL")
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
        shutil.copytree(path.parent, killed)
    numbers, [left_out] = listed(killed / path.name)
    assert len(numbers) == 50 and left_out.is_fault
    with closing(sqlite3.connect(killed / path.name)) as db:
        db.execute(left_out.reason.split('"')[1])
    assert listed(killed / path.name) == (list(range(FRAMES)), [])


def test_a_compressed_file_is_read_from_its_folder(tmp_path):
    assert listed(record(tmp_path, "db3", compression="FILE").parent) == (list(range(FRAMES)), [])


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs SQLite's command line")
def test_the_command_that_a_cut_database_names_mends_it(tmp_path):
    path = record(tmp_path, "db3")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(ds.InputError) as refusal:
        listed(path)
    command = str(refusal.value).split("`")[1].replace("FILE", path.name)
    subprocess.run(command, shell=True, cwd=path.parent, capture_output=True, check=True)
    numbers, _ = listed(path.with_name("mended.db3"))
    assert numbers[:30] == list(range(30))


def test_a_cut_mcap_is_read_once_foxgloves_library_has_rewritten_it(tmp_path):
    """`mcap recover` does the same: it copies the whole records, and adds the index."""
    path, mended = record(tmp_path, "mcap"), tmp_path / "mended.mcap"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(ds.InputError, match=r"mcap recover FILE -o mended\.mcap"):
        listed(path)
    with path.open("rb") as cut, mended.open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start("ros2")
        with suppress(EndOfFile, ValueError):
            for schema, old, message in NonSeekingReader(cut).iter_messages(log_time_order=False):
                if old.id not in channels:
                    kind = writer.register_schema(schema.name, schema.encoding, schema.data)
                    channels[old.id] = writer.register_channel(old.topic, "cdr", kind, old.metadata)
                writer.add_message(channels[old.id], message.log_time, message.data, 0)
        writer.finish()
    assert listed(mended)[0][:20] == list(range(20))
