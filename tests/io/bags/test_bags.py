import pickle
import struct
import tracemalloc

import cv2
import numpy as np
import pytest
from mcap_ros2.writer import Writer
from recordings import (
    ALIGNED,
    COLOUR,
    DEPTH,
    FORMATS,
    OPTICAL,
    PERIOD,
    START,
    png,
    recording,
    rvl,
    types,
)

import depthsight as ds
from depthsight.io.read import list_frames

WIDE = ds.Camera(100, 100, 79.5, 59.5)


def flat(mm):
    return np.full((120, 160), mm, np.uint16)


def only_frame(path, *arguments, **options):
    (frame,) = ds.read_frames(path, *arguments, **options)
    return frame


@pytest.mark.parametrize("kind", FORMATS)
def test_topics_are_found_and_matched_by_their_stamps(kind, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        bag.info("/camera/color/camera_info", view.camera, view.size)
        for n in range(5):
            stamp = START + n * PERIOD
            bag.image(COLOUR, view.rgb, "rgb8", stamp)
            bag.image("/camera/infra1/image_rect_raw", view.mm, "mono16", stamp, "depth")
            bag.image("/camera/depth/colorized", view.rgb[::-1], "rgb8", stamp, "depth")
            bag.image(DEPTH, flat(9000), "16UC1", stamp, "depth")
            if n != 2:
                late = stamp + 5 * 10**9
                bag.image(ALIGNED, flat(1000 + n), "16UC1", stamp + 4 * 10**6, logged=late)
    for path in {bag.path, bag.path if kind == "bag" else bag.path.parent}:
        *listed, dropped = list_frames(path)
        assert (dropped.count, dropped.is_fault) == (1, False)
        frames = [pickle.loads(pickle.dumps(x)).read() for x in listed]
        assert [x.name for x in frames] == [f"run-00000{n}" for n in (0, 1, 3, 4)]
        assert [round(x.depth[0, 0] * 1000) for x in frames] == [1000, 1001, 1003, 1004]
    last = frames[-1]
    assert (last.stamp_ns, last.frame_id, last.camera) == (
        START + 4 * PERIOD,
        "colour",
        view.camera,
    )
    assert np.array_equal(last.rgb, view.rgb)
    chosen = ds.read_frames(bag.path, view.camera, depth_topic=DEPTH[1:])
    assert next(chosen).depth[0, 0] == 9
    with pytest.raises(ds.InputError, match=f"no images on /nothing.*{ALIGNED}"):
        next(list_frames(bag.path, color_topic="/nothing"))


def test_an_mcap_from_its_own_library(view, tmp_path):
    """Compressed in chunks, and with the type's short name."""
    definition = types(False).generate_msgdef("sensor_msgs/msg/Image", ros_version=2)[0]
    with Writer(str(tmp_path / "run.mcap")) as writer:
        schema = writer.register_msgdef("sensor_msgs/Image", definition)
        for topic, pixels, encoding in (COLOUR, view.rgb, "rgb8"), (DEPTH, view.mm, "16UC1"):
            fields = {"height": 120, "width": 160, "encoding": encoding, "data": pixels.tobytes()}
            writer.write_message(topic, schema, fields | {"step": pixels.strides[0]}, START)
    assert np.array_equal(only_frame(tmp_path / "run.mcap").depth, view.metres)


def inverse_depth(metres, gain=10100.0, offset=-1009.0):
    coded = np.where(metres > 0, gain / np.maximum(metres, 0.1) + offset, 0).astype(np.uint16)
    return struct.pack("<iff", 0, gain, offset) + png(coded)


DEPTH_ENCODINGS = {
    "16UC1": lambda v: v.mm,
    "mono16": lambda v: v.mm.astype(">u2"),
    "32FC1": lambda v: np.where(v.mm > 0, v.metres, np.nan),
    "16UC1; compressedDepth": lambda v: bytes(12) + png(v.mm),
    "16UC1; compressedDepth png": lambda v: png(v.mm),
    "16UC1; compressedDepth rvl": lambda v: bytes(12) + rvl(v.mm),
    "32FC1; compressedDepth png": lambda v: inverse_depth(v.metres),
    "16UC1; png compressed ": lambda v: png(v.mm),
}
COLOUR_ENCODINGS = {
    "bgr8": lambda v: v.rgb[..., ::-1],
    "bgra8": lambda v: cv2.cvtColor(v.rgb, cv2.COLOR_RGB2BGRA),
    "rgba8": lambda v: cv2.cvtColor(v.rgb, cv2.COLOR_RGB2RGBA),
    "yuv422": lambda v: cv2.cvtColor(v.rgb, cv2.COLOR_RGB2YUV_UYVY),
    "YUYV": lambda v: cv2.cvtColor(v.rgb, cv2.COLOR_RGB2YUV_YUY2),
    "bayer_grbg8": lambda v: np.choose(
        np.tile([[1, 0], [2, 1]], (60, 80)), v.rgb.transpose(2, 0, 1)
    ),
    "rgb8; jpeg compressed bgr8": lambda v: cv2.imencode(".jpg", v.rgb[..., ::-1])[1].tobytes(),
    "bgr8; png compressed rgb8": lambda v: png(v.rgb),
    "png": lambda v: png(v.rgb[..., ::-1]),
}


@pytest.mark.parametrize(
    ("colour", "depth"), list(zip(COLOUR_ENCODINGS, [*DEPTH_ENCODINGS, "16UC1"], strict=True))
)
def test_encodings(colour, depth, view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        for topic, name, table in (
            (COLOUR, colour, COLOUR_ENCODINGS),
            (ALIGNED, depth, DEPTH_ENCODINGS),
        ):
            content = table[name](view)
            if isinstance(content, bytes):
                bag.compressed(f"{topic}/compressed", content, name)
            else:
                bag.image(topic, content, name, pad=3)
    frame = only_frame(bag.path)
    assert np.abs(frame.rgb.astype(int) - view.rgb).mean() < 2
    assert np.allclose(frame.depth, view.metres, rtol=1e-3)


def unaligned(bag, view, colour=COLOUR, depth=DEPTH, frames=("colour", "depth"), **options):
    """A post at 1 m before a wall, seen by a wider camera 10 cm to the colour camera's right."""
    mm = flat(3000)
    mm[:, 70:90] = 1000
    bag.image(colour, view.rgb, "rgb8", frame_id=frames[0], **options)
    bag.image(depth, mm, "16UC1", frame_id=frames[1], **options)


def assert_registered(frame, view, metres=1):
    post = np.flatnonzero(np.isclose(frame.depth[60], metres))
    assert frame.camera == view.camera
    assert post.mean() == pytest.approx(79.5 + 131.25 * 0.1 / metres, abs=1)
    assert len(post) == pytest.approx(20 * 1.3125, abs=2)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("topic", ["/tf_static", "/tf", None])
def test_unaligned_streams_are_registered_or_refused(kind, topic, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        bag.info("/camera/color/camera_info", view.camera, view.size)
        bag.info("/camera/depth/camera_info", WIDE, view.size, "depth")
        if topic:
            bag.link("/link", "mount", (0, 0.1, 0), topic=topic)
            bag.link("mount", "colour", (0, 0, 0), OPTICAL, topic=topic)
            bag.link("link", "depth", (0, 0, 0), OPTICAL, topic=topic)
        unaligned(bag, view)
    if topic:
        assert_registered(only_frame(bag.path), view)
    else:
        with pytest.raises(ds.InputError, match=r"160x120.*160x120.*cannot show the same view"):
            next(list_frames(bag.path))


@pytest.mark.parametrize("kind", ["bag", "db3"])
def test_the_realsense_sdk(kind, view, tmp_path):
    """Its bags end each image with the depth unit; its databases state things as text."""
    depth, colour = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    with recording(tmp_path, kind) as bag:
        for stream, camera, x in (depth, WIDE, 0), (colour, view.camera, 0.1):
            bag.info(
                f"{stream}/{'info' if bag.ros1 else 'image'}/camera_info", camera, view.size, ""
            )
            text = bag.make("std_msgs/String", f"rotation=1,0,0,0,1,0,0,0,1;translation={x},0,0")
            bag.write(f"{stream}/tf/0", bag.transform((x, 0, 0)) if bag.ros1 else text)
        if not bag.ros1:
            bag.write(
                "/device_0/sensor_0/option/Depth_Units/value",
                bag.make("std_msgs/String", "0.000500"),
            )
        tail = struct.pack("<f", 0.0005) * bag.ros1
        topics = f"{colour}/image/data", f"{depth}/image/data"
        unaligned(bag, view, *topics, ("0", "0"), edit=lambda data: data + tail)
    frame = only_frame(bag.path)
    assert_registered(frame, view, metres=0.5)
    assert not frame.unit_assumed


def test_rectified_topics_use_the_projection(view, tmp_path):
    with recording(tmp_path, "bag") as bag:
        bag.info(
            "/rgb/camera_info", WIDE, view.size, distortion=[0.3, 0, 0, 0, 0], rectified=view.camera
        )
        bag.image("/rgb/image_rect_color", view.rgb, "rgb8")
        bag.image("/depth_registered/image_rect", view.mm, "16UC1")
    frame = only_frame(bag.path)
    assert frame.camera == view.camera and np.array_equal(frame.depth, view.metres)


@pytest.mark.parametrize("stamps", [(0, 0), (START, 5000)])
def test_stamps_that_cannot_be_compared_give_way_to_arrival(stamps, view, tmp_path):
    with recording(tmp_path, "db3") as bag:
        for n in range(3):
            logged = START + n * PERIOD
            bag.image(COLOUR, view.rgb, "rgb8", stamps[0] and stamps[0] + n * PERIOD, logged=logged)
            bag.image(
                ALIGNED,
                flat(1000 + n),
                "16UC1",
                stamps[1] and stamps[1] + n * PERIOD,
                logged=logged,
            )
    assert [round(x.depth[0, 0] * 1000) for x in ds.read_frames(bag.path)] == [1000, 1001, 1002]


def test_a_bad_message_fails_alone(view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        for n in range(3):
            bag.image(COLOUR, view.rgb, "rgb8", START + n * PERIOD)
            bag.image(
                ALIGNED, view.mm, "16UC1", START + n * PERIOD, edit=bytes if n else lambda x: x[:99]
            )
    bad, *good = list_frames(bag.path)
    with pytest.raises(ds.InputError, match="frame run-000000"):
        bad.read()
    assert [x.read().name for x in good] == ["run-000001", "run-000002"]


def test_colour_alone_under_an_odd_name(view, tmp_path):
    with recording(tmp_path, "db3") as bag:
        bag.image(COLOUR, view.rgb, "rgb8")
    frame = only_frame(bag.path.rename(tmp_path / "take #2 100%.db3"))
    assert frame.depth is None and frame.camera is None


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([(DEPTH, "16UC1", {})], "no colour topic"),
        ([(COLOUR, "rgb8", {}), (DEPTH, "mono8", {})], "8-bit"),
        ([(COLOUR, "rgb8", {}), (ALIGNED, "mono8", {})], "8-bit"),
        ([(COLOUR, "rgb8", {}), (ALIGNED, "8SC4", {})], "8SC4"),
        ([(COLOUR, "rgb8", {}), (DEPTH, "16UC1", {"frame_id": "depth"})], "camera_info is missing"),
        ([(COLOUR, "rgb8", {}), (ALIGNED, "16UC1", {"stamp": START + 10**9})], "within 100 ms"),
        (
            [
                (f"/{x}/{y}", z, {"frame_id": x})
                for x in "ab"
                for y, z in [("rgb", "rgb8"), ("depth", "16UC1")]
            ],
            "several cameras",
        ),
    ],
)
def test_refusals(images, message, view, tmp_path):
    pixels = {"rgb8": view.rgb, "16UC1": view.mm}
    with recording(tmp_path, "bag") as bag:
        for topic, encoding, options in images:
            bag.image(topic, pixels.get(encoding, view.rgb[..., 0]), encoding, **options)
    with pytest.raises(ds.InputError, match=message):
        list(ds.read_frames(bag.path))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_off_recording(kind, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        unaligned(bag, view)
    bag.path.write_bytes(bag.path.read_bytes()[:30000])
    with pytest.raises(ds.InputError, match=f"run.{kind}.*cut off"):
        list(ds.read_frames(bag.path))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_recording_is_streamed(kind, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        for n in range(300):
            bag.image(COLOUR, view.rgb, "rgb8", START + n * PERIOD)
            bag.image(ALIGNED, view.mm, "16UC1", START + n * PERIOD)
    next(list_frames(bag.path)).read()
    tracemalloc.start()
    count = sum(1 for _ in list_frames(bag.path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < bag.path.stat().st_size / 3


def test_wide_colour_has_one_white_level(tmp_path):
    with recording(tmp_path, "bag") as bag:
        for n in range(12):
            twelve_bits = np.full((12, 16, 3), 803 if n < 9 else 4095, np.uint16)
            bag.image(COLOUR, twelve_bits, "rgb16", START + n * PERIOD)
    assert [x.rgb[0, 0, 0] for x in ds.read_frames(bag.path)] == [50] * 9 + [255] * 3
