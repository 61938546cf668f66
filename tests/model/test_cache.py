import os
import time

import numpy as np
import pytest
from rooms import render

import depthsight as ds
from depthsight.model.cache import keep, recall


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: b"",
        lambda x: bytes(4),
        lambda x: x[:-1],
        lambda x: x + b"\0",
        lambda x: x[:99] + bytes(9) + x[108:],
    ],
)
def test_a_changed_entry_is_not_recalled(damage, tmp_path):
    path, content = tmp_path / "new" / "entry", bytes(range(256))
    assert recall(path) is None
    keep(path, content)
    assert recall(path) == content
    path.write_bytes(damage(path.read_bytes()))
    assert recall(path) is None


def test_a_compiled_graph_with_a_zeroed_stretch_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPTHSIGHT_CACHE", str(tmp_path))
    frame = ds.Frame(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8))
    right = ds.load("fast").segment(frame).probabilities
    largest = max((tmp_path / "compiled").iterdir(), key=lambda path: path.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(bytes(2**20))
    assert np.array_equal(ds.load("fast").segment(frame).probabilities, right)
    assert recall(largest) is not None
    written = largest.stat().st_mtime_ns
    assert np.array_equal(ds.load("fast").segment(frame).probabilities, right)
    assert largest.stat().st_mtime_ns == written


def test_compiling_drops_the_graphs_that_a_month_has_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPTHSIGHT_CACHE", str(tmp_path))
    ages = {"stale.blob": 40, "recalled.blob": 40, "recent.blob": 20, "notes.txt": 40}
    paths = {name: tmp_path / "compiled" / name for name in ages}
    for name, days in ages.items():
        keep(paths[name], b"graph")
        os.utime(paths[name], (time.time() - days * 24 * 3600,) * 2)
    recall(paths["recalled.blob"])
    ds.load("fast", tokens=16).segment(render([], 1.0, 20).frame)
    assert [name for name, path in paths.items() if not path.exists()] == ["stale.blob"]
