import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

import depthsight as ds
from depthsight.io.read import read_colour, read_depth


def netpbm(header, pixels):
    return f"{header[0]}\n# a comment\n160 120\n{header[1]}\n".encode() + pixels.tobytes()


DEPTH_FILES = {
    "mm.png": lambda v: v.mm,
    "three-channels.png": lambda v: np.dstack([v.mm] * 3),
    "mm.pgm": lambda v: v.mm,
    "small-maximum.pgm": lambda v: netpbm(("P5", 8191), v.mm.astype(">u2")),
    "little-endian.pgm": lambda v: netpbm(("P5", 65535), v.mm.astype("<u2")),
    "text.pgm": lambda v: "P2 160 120 65535\n" + " ".join(map(str, v.mm.ravel())),
    "metres.pfm": lambda v: v.metres,
    "lzw.tif": lambda v: v.mm,
    "metres.tiff": lambda v: v.metres,
    "mm.npy": lambda v: v.mm,
    "signed.npy": lambda v: np.where(v.mm > 0, v.mm.astype(np.int32), -1),
    "big-endian.npy": lambda v: v.mm.astype(">u2"),
    "float-mm.npy": lambda v: v.mm.astype(np.float32),
    "metres.npy": lambda v: np.asfortranarray(v.metres.astype(np.float64)),
    "batch.npy": lambda v: v.metres[None, None],
    "last-axis.npy": lambda v: v.metres[..., None],
}


@pytest.mark.parametrize("name", DEPTH_FILES)
def test_every_depth_format_gives_the_same_metres(name, view, save, capfd):
    assert np.allclose(read_depth(save(name, DEPTH_FILES[name](view))), view.metres, atol=1e-6)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}])
def test_double_tiff(options, view, tmp_path):
    tifffile.imwrite(tmp_path / "d.tif", view.metres.astype(np.float64), **options)
    assert np.allclose(read_depth(tmp_path / "d.tif"), view.metres)


@pytest.mark.parametrize("channels", ["Y", "Z", "RGB", "R"])
def test_exr(channels, view, tmp_path):
    planes = dict.fromkeys(channels, view.metres)
    if channels == "Z":
        planes |= {name: view.rgb[..., i] / np.float32(255) for i, name in enumerate("RGB")}
    OpenEXR.File({}, planes).write(str(tmp_path / "d.exr"))
    assert np.array_equal(read_depth(tmp_path / "d.exr"), view.metres)


def test_one_npz_holds_both_pictures(view, tmp_path):
    path = tmp_path / "frame.npz"
    np.savez_compressed(
        path, rgb=view.rgb, depth=view.metres, depth_confidence=view.mm, K=view.camera.matrix
    )
    frame = ds.read_frame(path, path, path)
    assert np.array_equal(frame.rgb, view.rgb) and np.array_equal(frame.depth, view.metres)
    assert frame.camera == view.camera
    np.savez(path, a=view.mm, b=view.mm)
    with pytest.raises(ds.InputError, match=r"a\.npy, b\.npy.*as depth"):
        read_depth(path)


COLOUR_FILES = {
    "rgba.png": lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 90)]),
    "16-bit.png": lambda rgb: rgb * np.uint16(257),
    "12-bit.png": lambda rgb: np.rint(rgb * (4095 / 255)).astype(np.uint16),
    "16-bit.tif": lambda rgb: rgb * np.uint16(257),
    "16-bit.ppm": lambda rgb: rgb * np.uint16(257),
    "plain.ppm": lambda rgb: rgb,
    "plain.bmp": lambda rgb: rgb,
    "plain.webp": lambda rgb: rgb,
    "floats.npy": lambda rgb: rgb / 255,
    "channels-first.npy": lambda rgb: rgb.transpose(2, 0, 1),
}


@pytest.mark.parametrize("name", COLOUR_FILES)
def test_every_colour_format_gives_the_same_rgb(name, view, save):
    assert np.array_equal(read_colour(save(name, COLOUR_FILES[name](view.rgb))), view.rgb)


@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(257)])
def test_grey(gain, view, save, pair):
    frame = ds.read_frame(save("grey.png", view.rgb[..., 0] * gain), pair[1])
    assert np.array_equal(frame.rgb, view.rgb[..., [0, 0, 0]])


def test_a_hot_pixel_does_not_darken_the_picture(save):
    pixels = np.full((60, 80, 3), 803, np.uint16)
    pixels[:20], pixels[0, 0] = 4095, 4096
    assert read_colour(save("c.png", pixels))[-1, -1, 0] == 50


def test_one_white_level_for_a_folder(save, tmp_path):
    for number, top in enumerate([900, 4095, 1000]):
        pixels = np.full((60, 80, 3), 803, np.uint16)
        pixels[:20] = top
        save(f"rgb/{number}.png", pixels)
    assert [frame.rgb[-1, -1, 0] for frame in ds.read_frames(tmp_path)] == [50] * 3


def test_palette(view, tmp_path):
    Image.fromarray(view.rgb).quantize().save(tmp_path / "p.png")
    assert np.array_equal(read_colour(tmp_path / "p.png"), view.rgb)


def test_exif_turns_the_colour_only_where_depth_does_not_describe_it(view, save, pair, tmp_path):
    exif, path = Image.Exif(), tmp_path / "phone.jpg"
    exif[0x0112] = 6
    Image.fromarray(view.rgb).save(path, exif=exif, quality=95)
    assert ds.read_frame(path, pair[1]).size == (160, 120)
    for depth in None, save("turned.png", np.rot90(view.mm, -1)):
        turned = ds.read_frame(path, depth).rgb.astype(int)
        assert np.abs(turned - np.rot90(view.rgb, -1)).mean() < 3


@pytest.mark.parametrize(
    ("dtype", "holes"),
    [(np.uint16, [0, 65535]), (np.float32, [np.nan, np.inf, -np.inf, -1, 65.535, 1e10])],
)
def test_holes_stay_holes_at_any_size(dtype, holes, view, save):
    small = np.full((30, 40), 2000 if dtype == np.uint16 else 2, dtype)
    small[5, : len(holes)] = holes
    depth = ds.read_frame(save("rgb.png", view.rgb), save("d.npy", small)).depth
    assert set(np.unique(depth)) == {0, 2}
    assert np.count_nonzero(depth == 0) == 16 * len(holes)


@pytest.mark.parametrize(
    ("colour", "depth"),
    [((1296, 968), (640, 480)), ((1920, 1440), (256, 192)), ((320, 240), (640, 480))],
)
def test_depth_of_the_same_view_takes_the_colour_size(colour, depth, save):
    rgb = save("c.bmp", np.zeros((*colour[::-1], 3), np.uint8))
    assert ds.read_frame(rgb, save("d.npy", np.full(depth[::-1], 2.0))).depth.shape == colour[::-1]


@pytest.mark.parametrize("depth", [(848, 480), (640, 480), (512, 424), (640, 576)])
def test_depth_of_another_view_is_refused_with_both_sizes(depth, save):
    rgb = save("c.bmp", np.zeros((720, 1280, 3), np.uint8))
    with pytest.raises(ds.InputError, match=f"{depth[0]}x{depth[1]}.*1280x720"):
        ds.read_frame(rgb, save("d.npy", np.full(depth[::-1], 2.0)))


def test_mistaken_arguments(view, save, pair, tmp_path):
    rgb, depth = pair
    for arguments, message in [
        ((depth, rgb), "swapped"),
        ((save("m.npy", view.metres), rgb), "swapped"),
        ((depth,), "looks like depth"),
        ((depth, depth), "looks like depth"),
        ((rgb, rgb), "no distances"),
        ((rgb, tmp_path / "gone.png"), r"gone\.png: no such file"),
        ((rgb, tmp_path), "is a folder"),
        ((rgb, save("empty.png", b"")), "is empty"),
        ((rgb, save("k.txt", "1 2 3")), "--camera"),
        ((rgb, save("stack.npy", np.zeros((9, 120, 160)))), r"shape \(9, 120, 160\)"),
        ((rgb, save("row.npy", np.zeros(9))), r"shape \(9,\)"),
        ((rgb, save("pickle.npy", np.array([{}]))), "holds object"),
        ((view.rgb, view.metres), r"use Frame\("),
        ((tmp_path / "run.bag",), "read_frames"),
    ]:
        with pytest.raises(ds.InputError, match=message):
            ds.read_frame(*arguments)


@pytest.mark.parametrize(
    "suffix", ["png", "jpg", "ppm", "tif", "bmp", "webp", "npy", "16.png", "exr"]
)
def test_a_cut_off_file_gets_one_message(suffix, view, save, tmp_path, capfd):
    path = tmp_path / f"cut.{suffix}"
    if suffix == "exr":
        OpenEXR.File({}, {"Y": view.metres}).write(str(path))
    else:
        save(path.name, view.rgb * np.uint16(257) if suffix == "16.png" else view.rgb)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ds.InputError, match=f"cut.{suffix}.*cut off"):
        read_colour(path)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err == "" or suffix == "exr"  # OpenEXR adds a line of its own


def claiming(suffix, side, save, view, tmp_path):
    """A small file whose header claims a square of `side`."""
    path = tmp_path / f"huge.{suffix}"
    if suffix == "pgm":
        return save(path.name, f"P5 {side} {side} 65535\n")
    if suffix == "exr":
        OpenEXR.File({}, {"Y": view.metres}).write(str(path))
    else:
        save(path.name, view.rgb)
    data = bytearray(path.read_bytes())
    if suffix == "png":
        data[16:24] = struct.pack(">II", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    elif suffix == "jpg":
        data = data.replace(struct.pack(">HH", 120, 160), struct.pack(">HH", side, side), 1)
    elif suffix == "npy":
        data = data.replace(b"(120, 160, 3), }    ", f"({side:5}, {side:5}, 3), }}".encode())
    elif suffix == "exr":
        data = data.replace(struct.pack("<ii", 159, 119), struct.pack("<ii", side - 1, side - 1))
        data += bytes(8 * side)
    path.write_bytes(data)
    if suffix == "tif":
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in "ImageWidth", "ImageLength":
                tiff.pages.first.tags[tag].overwrite(side)
    return path


@pytest.mark.parametrize("side", [8000, 30000])
@pytest.mark.parametrize("suffix", ["png", "jpg", "pgm", "npy", "tif", "exr"])
def test_limits_are_refused_from_the_header(suffix, side, save, view, tmp_path):
    path = claiming(suffix, side, save, view, tmp_path)
    tracemalloc.start()
    what = f"({side}x{side}|the picture)" if suffix == "jpg" else f"{side}x{side}"
    with pytest.raises(ds.InputError, match=f"{what} is past the limit of 50 megapixels"):
        read_depth(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize(
    ("name", "module"), [("a.exr", "OpenEXR"), ("a.pcd", "pypcd4"), ("a.bag", "rosbags")]
)
def test_a_missing_extra_gives_the_line_that_installs_it(name, module, save, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ds.MissingExtraError, match=r"pip install.*\[sensors\]"):
        list(ds.read_frames(save(name, b"v/1\x01 and so on")))


def test_a_png_pair_imports_no_other_parser(pair):
    script = (
        "import sys, depthsight; depthsight.read_frame(*sys.argv[1:], '131,131,80,60');"
        "print(*{'scipy', 'yaml', 'rosbags', 'tifffile', 'OpenEXR', 'pypcd4'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *pair]).strip() == b""
