import pickle

import h5py
import numpy as np
import pytest
from rooms import Box, render
from scipy.io import loadmat, savemat

from depthsight.datasets import nyuv2
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError

RAW_FLOOR, RAW_WALL, RAW_CHAIR = 11, 21, 5


@pytest.fixture
def rooms(tmp_path):
    """Three frames in MATLAB's 7.3 layout: HDF5 after a header, with the axes reversed."""
    rooms = [render([Box((x, 2.5), (1, 1, 1))], size=(64, 48)) for x in (-1, 0, 1)]
    raw = np.array([RAW_FLOOR, RAW_WALL, RAW_CHAIR], np.uint16)
    with h5py.File(tmp_path / "nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"] = np.stack([room.frame.rgb for room in rooms], 3).T
        file["depths"] = np.stack([room.frame.depth for room in rooms], 2).T
        file["labels"] = np.stack([raw[room.ids] for room in rooms], 2).T
    splits = {"trainNdxs": np.uint16([[1], [3]]), "testNdxs": np.uint16([[2]])}
    savemat(tmp_path / "splits.mat", splits)
    return rooms


@pytest.mark.parametrize("name", ["", "nyu_depth_v2_labeled.mat"])
@pytest.mark.parametrize(
    ("classes", "names"),
    [(None, ["floor", "wall", "chair"]), (4, ["floor", "structure", "furniture"])],
)
def test_the_official_file(tmp_path, rooms, name, classes, names):
    data = pickle.loads(pickle.dumps(open_dataset(tmp_path / name, classes)))
    assert (data.train, data.test) == (("0001", "0003"), ("0002",))
    sample = data.read("0003")
    assert np.array_equal(sample.frame.rgb, rooms[2].frame.rgb)
    assert np.array_equal(sample.frame.depth, rooms[2].frame.depth)
    assert np.array_equal(np.take(data.classes.names, sample.labels), np.take(names, rooms[2].ids))


def test_the_table_of_raw_classes_is_the_published_one(data):
    published = loadmat(data / "nyuv2" / "classMapping40.mat")["mapClass"].ravel()
    assert list(nyuv2.FROM_RAW) == [0, *published]


@pytest.mark.parametrize("name", ["nyu_depth_v2_labeled.mat", "splits.mat"])
def test_a_cut_off_file_is_named(tmp_path, rooms, name):
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:150])
    with pytest.raises(InputError, match=f"{name}: "):
        open_dataset(tmp_path)


def test_splits_of_another_release_are_refused(tmp_path, rooms, data):
    (tmp_path / "splits.mat").write_bytes((data / "nyuv2" / "splits.mat").read_bytes())
    with pytest.raises(InputError, match="outside the 1 to 3"):
        open_dataset(tmp_path)
