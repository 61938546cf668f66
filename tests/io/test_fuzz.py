"""A damaged file gives a frame or an InputError, and never another exception or a hang."""

import contextlib
import json

import numpy as np
import OpenEXR
import pytest
from recordings import FORMATS, recording, rvl

import depthsight as ds

WORDS = [b"0", b"-1", b"nan", b"1e999", b"99999999999", b"\n", b":", b"[", b"{", b",", b"\xff" * 4]


def mutations(data, count):
    rng = np.random.default_rng(len(data))
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(min(len(changed), rng.choice([200, 10**9])) + 1)
            word = WORDS[rng.integers(len(WORDS))] if rng.random() < 0.6 else rng.bytes(1)
            changed[at : at + rng.choice([0, len(word), len(word), 6])] = word
        yield bytes(changed[: rng.integers(len(changed))] if rng.random() < 0.1 else changed)


def survive(path, read, count=150):
    read()
    refused = 0
    for data in mutations(path.read_bytes(), count):
        path.unlink()
        path.write_bytes(data)
        refused += 1
        with contextlib.suppress(ds.InputError):
            frame = read()
            assert frame.depth is None or np.isfinite(frame.depth).all()
            refused -= 1
    assert refused > 0


@pytest.fixture
def tiny(view, save):
    return save("rgb.png", view.rgb[::5, ::5]), view.mm[::5, ::5]


@pytest.mark.parametrize("suffix", ["png", "pgm", "pfm", "npy", "npz", "tif", "exr"])
def test_depth_files(suffix, tiny, save):
    path, metres = tiny[0].with_name(f"d.{suffix}"), tiny[1] / np.float32(1000)
    if suffix == "exr":
        OpenEXR.File({}, {"Y": metres}).write(str(path))
    elif suffix == "npz":
        np.savez_compressed(path, depth=metres)
    else:
        save(path.name, metres if suffix == "pfm" else tiny[1])
    survive(path, lambda: ds.read_frame(tiny[0], path))


@pytest.mark.parametrize("suffix", ["jpg", "bmp", "webp"])
def test_colour_files(suffix, view, save):
    path = save(f"c.{suffix}", view.rgb[::5, ::5])
    survive(path, lambda: ds.read_frame(path))


@pytest.mark.parametrize("bug", [NameError, ValueError, KeyError, TypeError])
@pytest.mark.parametrize(
    "place",
    [
        "calibration.sections._understand",
        "calibration.files._load_labelled",
        "pictures.images._check_array",
        "pictures.images._as_picture",
    ],
)
def test_a_bug_of_ours_is_not_blamed_on_the_file(place, bug, tiny, save, monkeypatch):
    def broken(*arguments):
        raise bug("ours")

    monkeypatch.setattr(f"depthsight.io.{place}", broken)
    with pytest.raises(bug, match="ours") as caught:
        ds.read_frame(tiny[0], save("d.npy", tiny[1]), save("c.txt", "26 26 15.5 11.5"))
    assert not isinstance(caught.value, ds.InputError)


@pytest.mark.parametrize(
    "text",
    [
        "26 0 15.5\n0 26 11.5\n0 0 1\n",
        "[rgb]\nfx = 26\nfy = 26\ncx = 15.5\ncy = 11.5\nk1 = 0.2\nwidth = 32\nheight = 24\n",
        "%YAML:1.0\nK: !!opencv-matrix\n  data: [26, 0, 15, 0, 26, 11, 0, 0, 1]\n"
        "D: [0.1, 0, 0, 0]\nmodel: fisheye\nresolution: [32, 24]\nDepthMapFactor: 1000\n",
        "<a><K><data>26 0 15 0 26 11 0 0 1</data></K><width>32</width><height>24</height></a>",
        json.dumps(
            {"color": {"K": [26, 26, 15, 11]}, "depth": {"K": [20, 20, 15, 11]}}
            | {"depth_to_color": np.eye(4, dtype=int).tolist(), "aligned": False}
        ),
    ],
)
def test_calibrations(text, tiny, save):
    path, depth = save("c.txt", text), save("d.npy", tiny[1])
    survive(path, lambda: ds.read_frame(tiny[0], depth, path), count=300)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_clouds(encoding, tmp_path):
    from pypcd4 import Encoding, PointCloud

    v, u = np.mgrid[-4:4, -5:5].reshape(2, -1) / 10
    cloud = PointCloud.from_xyzrgb_points(np.stack([u, v, np.ones(80), np.zeros(80)], 1))
    cloud.metadata = cloud.metadata.derive(width=10, height=8)
    cloud.save(tmp_path / "c.pcd", Encoding(encoding))
    survive(tmp_path / "c.pcd", lambda: ds.read_frame(tmp_path / "c.pcd"))


def test_tum_lists(tiny, save, tmp_path):
    save("depth/1.png", tiny[1])
    save("depth.txt", "1.01 depth/1.png\n")
    path = save("rgb.txt", "# colour\n1.00 rgb.png\n")
    survive(path, lambda: next(ds.read_frames(tmp_path)))


@pytest.mark.parametrize("kind", FORMATS)
def test_recordings(kind, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        bag.info("/color/camera_info", ds.Camera(13, 13, 7.5, 5.5), (16, 12))
        bag.info("/depth/camera_info", ds.Camera(11, 11, 7.5, 5.5), (16, 12), "depth")
        bag.image("/color/image", view.rgb[::10, ::10], "rgb8")
        bag.image("/depth/image", view.mm[::10, ::10], "16UC1", frame_id="depth")
        bag.link("colour", "depth", (0.02, 0, 0))
    survive(bag.path, lambda: next(ds.read_frames(bag.path)))


def test_rvl(view, tmp_path):
    mm = view.mm[::10, ::10]
    with recording(tmp_path, "bag") as bag:
        bag.image("/color/image", view.rgb[::10, ::10], "rgb8")
        bag.compressed("/depth/image", bytes(12) + rvl(mm), "16UC1; compressedDepth rvl")
    whole, path = bag.path.read_bytes(), tmp_path / "payload"
    path.write_bytes(rvl(mm))

    def read():
        payload = path.read_bytes().ljust(len(rvl(mm)), b"\0")[: len(rvl(mm))]
        bag.path.write_bytes(whole.replace(rvl(mm), payload))
        return next(ds.read_frames(bag.path))

    survive(path, read)
