import json
import pickle

import numpy as np
import pytest

import depthsight as ds
from depthsight.io.read import list_frames

NUMBERS = [1, 2, 10]


def matrix(camera):
    return "\n".join(" ".join(map(str, row)) for row in camera.matrix)


@pytest.mark.parametrize(
    ("colour", "depth", "calibration"),
    [
        ("rgb/{}.png", "depth/{}.png", "intrinsics.txt"),
        ("RGB/{:04}.JPG", "Depth/{}.npy", "K.txt"),
        ("color/{}.jpg", "depth/{}.png", "intrinsic/intrinsic_color.txt"),
        ("images/color_{}.png", "depth_raw/depth_{}.png", "cam_K.txt"),
        ("frame-{:06}.color.png", "frame-{:06}.depth.png", "camera-intrinsics.txt"),
        ("seq-01/frame-{:06}.color.png", "seq-01/frame-{:06}.depth.png", "camera-intrinsics.txt"),
        ("results/frame{:06}.jpg", "results/depth{:06}.png", "cam_params.txt"),
        ("{}.jpg", "{}_depth.png", "calibration.txt"),
        ("rgb_{}.png", "depth_{}.png", "camera.txt"),
    ],
)
def test_layouts(colour, depth, calibration, view, save, tmp_path):
    for number in NUMBERS:
        save(colour.format(number), view.rgb)
        save(depth.format(number), np.full_like(view.mm, 1000 + number))
    save(calibration, matrix(view.camera))
    for clutter in (
        "._rgb_1.png",
        "frame-000001.pose.txt",
        "notes.json",
        "intrinsic/extrinsic_color.txt",
    ):
        save(clutter, "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1")
    for result in "depth_1_colormap.png", "rgb_1_labels.png", "rgb_1_overlay.jpg":
        save(result, view.rgb)
    listed = pickle.loads(pickle.dumps(list(list_frames(tmp_path))))
    frames = [pending.read() for pending in listed]
    assert [round(frame.depth[0, 0] * 1000) - 1000 for frame in frames] == NUMBERS
    assert {frame.camera for frame in frames} == {view.camera}
    assert [frame.name for frame in frames] == [pending.name for pending in listed]
    assert listed[0].files == tuple(tmp_path / x.format(1) for x in (colour, depth, calibration))


def test_a_bad_frame_fails_alone(view, save, tmp_path):
    for name in "abce":
        save(f"rgb/{name}.png", view.rgb)
    for name in "ade":
        save(f"depth/{name}.png", view.mm)
    save("depth/b.png", b"\x89PNG cut")
    a, b, c, d, e = list_frames(tmp_path)
    assert a.read().name == "a" and e.read().name == "e"
    for pending, message in (b, r"b\.png.*cut off"), (c, "no depth picture"), (d, "no colour"):
        with pytest.raises(ds.InputError, match=message):
            pending.read()


@pytest.mark.parametrize("pattern", ["{:010}", "1305031102.{}00000"])
def test_a_missing_partner_is_named_even_if_names_look_like_times(pattern, view, save, tmp_path):
    for number in range(3):
        save(f"rgb/{pattern.format(number)}.png", view.rgb)
        if number:
            save(f"depth/{pattern.format(number)}.png", view.mm)
    with pytest.raises(ds.InputError, match="no depth picture of that name"):
        list(ds.read_frames(tmp_path))


def test_a_loose_picture_does_not_hide_the_sequences(view, save, tmp_path):
    for name, pixels in (
        ("cover.png", view.rgb),
        ("a/rgb/1.png", view.rgb),
        ("a/depth/1.png", view.mm),
    ):
        save(name, pixels)
    assert [frame.name for frame in ds.read_frames(tmp_path)] == ["a-1"]


def test_similar_names_are_not_mixed_up(view, save, tmp_path):
    names = ["1", "01", "a-1", "a_1", "frame1", "img1", "A1"]
    for index, name in enumerate(names):
        save(f"rgb/{name}.png", view.rgb)
        save(f"depth/{name}.png", np.full_like(view.mm, 1000 + index))
    found = {
        frame.name: round(frame.depth[0, 0] * 1000) - 1000 for frame in ds.read_frames(tmp_path)
    }
    assert found == {name: index for index, name in enumerate(names)}


@pytest.mark.parametrize("lists", [True, False])
def test_tum_is_matched_by_time(lists, view, save, tmp_path):
    times = {"rgb": [0.100, 0.133, 0.166, 0.200, 0.233], "depth": [0.011, 0.108, 0.174, 0.241]}
    for stream, offsets in times.items():
        stamps = [f"{1305031102 + offset:.6f}" for offset in offsets]
        for stamp, offset in zip(stamps, offsets, strict=True):
            pixels = view.rgb if stream == "rgb" else np.full_like(view.mm, round(offset * 10000))
            save(f"{stream}/{stamp}.png", pixels)
        if lists:
            save(
                f"{stream}.txt",
                "# timestamp filename\r\n" + "".join(f"{x} {stream}/{x}.png\r\n" for x in stamps),
            )
    frames = list(ds.read_frames(tmp_path))
    assert [frame.stamp_ns % 10**9 for frame in frames] == [100_000_000, 166_000_000, 233_000_000]
    per_metre = 5000 if lists else 1000
    assert [round(frame.depth[0, 0] * per_metre) for frame in frames] == [1080, 1740, 2410]
    save("camera.yaml", json.dumps(vars(view.camera) | {"DepthMapFactor": 2000}))
    assert next(ds.read_frames(tmp_path)).depth[0, 0] == pytest.approx(0.54)


def test_millimetres_in_tums_layout_are_refused(view, save, tmp_path):
    for stream, pixels in ("rgb", view.rgb), ("depth", view.mm // 2):
        save(f"{stream}/1.png", pixels)
        save(f"{stream}.txt", f"1.0 {stream}/1.png")
    with pytest.raises(ds.InputError, match="--depth-unit 1000 "):
        next(ds.read_frames(tmp_path))
    assert np.allclose(next(ds.read_frames(tmp_path, depth_unit="mm")).depth, view.mm // 2 / 1000)


def test_a_calibration_for_each_frame(view, save, tmp_path):
    for number in NUMBERS:
        save(f"rgb/{number}.png", view.rgb)
        save(f"calib/{number}.yaml", json.dumps(vars(view.camera) | {"fx": 130 + number}))
    frames = list(ds.read_frames(tmp_path))
    assert [(frame.camera.fx - 130, frame.depth) for frame in frames] == [
        (n, None) for n in NUMBERS
    ]


def test_doubtful_calibrations_are_refused_unless_the_user_gives_one(view, save, pair, tmp_path):
    save("a.yaml", json.dumps(vars(view.camera)))
    save("b.yaml", json.dumps(vars(view.camera) | {"fx": 150}))
    with pytest.raises(ds.InputError, match=r"a\.yaml and b\.yaml.*--camera"):
        next(list_frames(tmp_path))
    save("intrinsics.txt", "131 0 80\n0 131")
    with pytest.raises(ds.InputError, match=r"intrinsics\.txt"):
        next(list_frames(tmp_path))
    assert next(ds.read_frames(tmp_path, view.camera)).camera == view.camera


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["notes.txt"], "found no frames"),
        (["depth/1.png"], "no colour"),
        (["rgb/1.png", "depth/1.raw"], "no depth pictures in a known format"),
        (["rgb/1305031102.1000.png", "depth/1305031107.1000.png"], "within 100 ms"),
    ],
)
def test_folders_without_frames(files, message, save, tmp_path):
    for name in files:
        save(name, b"x")
    with pytest.raises(ds.InputError, match=message):
        list(list_frames(tmp_path))
