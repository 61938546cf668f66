import json
import pickle

import numpy as np
import OpenEXR
import pytest

import depthsight as ds
from depthsight.io.read import LeftOut, list_frames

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
        ("{:05}.jpg", "{:05}.png", "camera.txt"),
        ("images/{}.png", "images/{}.depth.png", "camera.txt"),
        ("rgb/a/{}.png", "depth/a/{}.png", "camera.txt"),
        ("rgb_{:04}.png", "distance_to_image_plane_{:04}.npy", "camera.txt"),
        ("rgb/rgb_{}.png", "distance_to_image_plane/distance_to_image_plane_{}.npy", "K.txt"),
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
    while isinstance(listed[-1], LeftOut):
        assert not listed.pop().is_fault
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
    with pytest.warns(UserWarning, match=r"cover\.png"):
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


@pytest.mark.filterwarnings("ignore:.*2 left out")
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
        (["metadata", "rgbd/0.jpg", "rgbd/0.depth"], "Record3D"),
        (["0.jpg", "0.depth"], "Record3D"),
        (["a_Color.png", "a_Depth.raw"], "Viewer"),
        (["rgb/1.png", "depth/1.raw"], "no depth pictures in a known format"),
        (["rgb/1305031102.1000.png", "depth/1305031107.1000.png"], "within 100 ms"),
    ],
)
def test_folders_without_frames(files, message, save, tmp_path):
    for name in files:
        save(name, b"x")
    with pytest.raises(ds.InputError, match=message):
        list(list_frames(tmp_path))


def outcomes(files, view, save, tmp_path):
    """The frames that read, those that do not, and the lines of what is left out."""
    for name in files.split():
        save(name, view.mm if "depth" in name else view.rgb)
    good, bad, left = [], [], []
    for item in list_frames(tmp_path):
        if isinstance(item, LeftOut):
            left.append("fault " * item.is_fault + str(item).replace(str(tmp_path), ""))
            continue
        try:
            assert item.read().name == item.name
            good.append(item.name)
        except ds.InputError:
            bad.append(item.name)
    return " ".join(good), " ".join(bad), "\n".join(left)


@pytest.mark.parametrize(
    ("files", "good", "bad", "left"),
    [
        ("1.png 1_depth.png 2.png 3.png 3_depth.png", "1 3", "2", ""),
        ("hall.png hall_depth.png room.png", "hall", "room", ""),
        ("1.png 1_depth.png colorful.png", "1", "colorful", ""),
        ("bed.jpg face_mask.jpg", "bed face_mask", "", ""),
        ("face.jpg face_mask.jpg", "face", "", "face_mask.jpg"),
        ("1.png mask_1.png depth_1.png thumb_1.jpg", "1", "", "mask_1.png, thumb_1.jpg"),
        ("rgb/1.png rgb/1.jpg depth/1.png", "1", "", "1.jpg"),
        ("rgb/1.png rgb/small/1.png depth/1.png", "1", "", "small/1.png"),
        ("rgb/a/1.png depth/a/1.png rgb/b/1.png", "a-1", "b-1", ""),
        ("rgb_television.png depth_television.png", "rgb_television", "", ""),
        (
            "rgb/jet.png depth/depth_jet.png rgb/jetty.png depth/depth_jetty.png",
            "jet jetty",
            "",
            "",
        ),
        ("rgb_colorful.png depth_colorful.png", "rgb_colorful", "", ""),
        ("a/rgb/b-1.png a/depth/b-1.png a-b/rgb/1.png a-b/depth/1.png", "a-b-1 a-b-1~2", "", ""),
        (
            "a/rgb/1.png a/depth/1.png b/rgb/1.png",
            "a-1",
            "",
            "fault /b: 1 left out: it has no depth",
        ),
        ("a/depth/1.png b/rgb/1.png b/depth/1.png", "b-1", "", "fault /a: some left out"),
        ("a/rgb/1.png a/depth/1.png out/a-1_labels.png", "a-1", "", ""),
        ("rgb/1.png depth/1.png old/rgb/1.png old/depth/1.png", "1", "", "old/"),
        ("a_1_crop.png a_1_depthcrop.png a_1_maskcrop.png", "a_1_crop", "", "a_1_maskcrop.png"),
        ("hall.png hall_depth.png hall_seg.png", "hall", "", "hall_seg.png"),
        ("a.png a_depth.png a_normal.png a_normal_depth.png", "a a_normal", "", ""),
        ("rgb_1.png depth_1.png aligned_depth_1.png", "rgb_1", "", ": depth_1.png"),
        ("a/rgb/1.png a/depth/1.png calibration/images/1.png", "a-1", "", "/calibration: 1"),
    ],
)
def test_each_picture_is_read_or_named(files, good, bad, left, view, save, tmp_path):
    found = outcomes(files, view, save, tmp_path)
    assert found[:2] == (good, bad)
    assert left in found[2] and bool(left) == bool(found[2])
    assert left.startswith("fault") == found[2].startswith("fault")


def test_a_stream_that_stops_is_an_error_after_the_last_frame(view, save, tmp_path):
    for stream, pixels, count in ("rgb", view.rgb, 8), ("depth", view.mm * np.uint16(5), 2):
        save(f"{stream}.txt", "".join(f"{n / 30:.3f} {stream}/{n}.png\n" for n in range(count)))
        for number in range(count):
            save(f"{stream}/{number}.png", pixels)
    frames = ds.read_frames(tmp_path)
    assert [next(frames).name, next(frames).name] == ["0", "1"]
    with pytest.raises(ds.InputError, match=r"6 left out: the depth of .* stops early"):
        next(frames)


@pytest.mark.parametrize("listed", ["./images/{}.png", "images/{}"])
def test_transforms_json_gives_each_picture_its_camera(listed, view, save, tmp_path):
    frames = []
    for name, focal in ("b", 140), ("A", 130):
        save(f"images/{name}.png", view.rgb)
        save(f"depth/{name}.png", view.mm)
        frames.append({"file_path": listed.format(name), "fl_x": focal, "fl_y": focal})
    shared = {"fl_x": 1, "fl_y": 1, "cx": 79.5, "cy": 59.5, "w": 160, "h": 120}
    save("transforms.json", json.dumps(shared | {"frames": frames}))
    assert [frame.camera.fx for frame in ds.read_frames(tmp_path)] == [130, 140]


def test_a_phones_pose_gives_up(view, save, tmp_path):
    on_its_side = [0, -1, 0, 1, 1, 0, 0, 2, 0, 0, 1, 3, 0, 0, 0, 1]
    frame = {"intrinsics": view.camera.matrix.ravel().tolist(), "cameraPoseARFrame": on_its_side}
    for number in range(3):
        save(f"frame_{number}.json", json.dumps(frame))
        save(f"depth_{number}.png", view.mm)
    save("frame_0.jpg", view.rgb)
    save("frame_2.jpg", view.rgb)
    with pytest.warns(UserWarning, match="1 left out: 3D Scanner App"):
        first, _ = ds.read_frames(tmp_path)
    assert first.up.tolist() == [1, 0, 0] and first.pose[:3, 3].tolist() == [1, 2, 3]
    assert all(
        x.read().pose is None
        for x in list_frames(tmp_path, poses="none")
        if not isinstance(x, LeftOut)
    )
    other = ds.read_frame(tmp_path / "frame_2.jpg", camera=tmp_path / "frame_0.json")
    assert other.up is None and other.pose is None


def test_the_export_that_record3d_is_sent_to(view, save, tmp_path):
    save("rgb/0.jpg", view.rgb)
    (tmp_path / "depth").mkdir()
    OpenEXR.File({}, {"R": view.metres}).write(str(tmp_path / "depth/0.exr"))
    sizes = {"w": 160, "h": 120, "dw": 160, "dh": 120, "fps": 30, "poses": [[0, 0, 0, 1, 0, 0, 0]]}
    save("metadata.json", json.dumps(sizes | {"K": view.camera.matrix.T.ravel().tolist()}))
    (frame,) = ds.read_frames(tmp_path)
    assert frame.camera == view.camera and np.array_equal(frame.depth, view.metres)


@pytest.mark.parametrize(
    ("name", "is_ray"),
    [
        ("distance_to_camera/1.npy", True),
        ("Distance_To_Camera/depth_1.npy", True),
        ("distance_to_image_plane/1.npy", False),
    ],
)
def test_a_folders_name_says_that_its_depth_is_along_the_ray(name, is_ray, view, save, tmp_path):
    rgb, depth = save("rgb/1.png", view.rgb), save(name, view.metres)
    right = ds.read_frame(rgb, depth, view.camera, depth_kind="ray" if is_ray else "z")
    [frame] = ds.read_frames(tmp_path, view.camera)
    assert np.array_equal(frame.depth, right.depth)
