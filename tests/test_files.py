import os

import pytest

from depthsight.files import write_together


def test_no_old_file_is_ever_beside_a_new_one(tmp_path, monkeypatch):
    a, b, c, stale = paths = [tmp_path / name for name in ("a", "b", "c", "stale")]
    write_together(dict.fromkeys(paths, b"old"))
    replace, states = os.replace, []

    def watched(*arguments):
        replace(*arguments)
        states.append({path.read_bytes() for path in paths if path.exists()})

    monkeypatch.setattr(os, "replace", watched)
    write_together(dict.fromkeys([a, b, c], b"new"), [stale])
    assert states == [{b"new"}] * 3 and sorted(tmp_path.iterdir()) == [a, b, c]


def test_a_full_disk_names_the_file_and_keeps_the_old_ones(tmp_path, full_disk):
    a, b = tmp_path / "a", tmp_path / "b"
    write_together({a: b"old", b: b"old"})
    with pytest.raises(OSError) as failure, full_disk(100_000):
        write_together({a: b"new", b: bytes(200_000)})
    assert failure.value.filename == str(b)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old", b"old"]
