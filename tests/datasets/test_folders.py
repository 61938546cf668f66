import pickle
import shutil

import cv2
import numpy as np
import pytest
import yaml
from labelled import NAMES, edit_masks, write_folder
from PIL import Image

from depthsight import read_frames
from depthsight.datasets import nyuv2
from depthsight.datasets.check import survey
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError


@pytest.fixture
def rooms(tmp_path):
    return write_folder(tmp_path)


def test_a_folder_gives_its_frames_and_labels(tmp_path, rooms):
    data = pickle.loads(pickle.dumps(open_dataset(tmp_path)))
    assert (data.classes.names, data.train, data.test) == (NAMES, tuple(rooms), ())
    sample, room = data.read("0002"), rooms["0002"]
    assert np.array_equal(sample.labels, room.ids + 1)
    assert np.array_equal(sample.frame.rgb, room.frame.rgb)
    assert np.allclose(sample.frame.depth, room.frame.depth, atol=1e-3)
    assert sample.frame.camera == room.frame.camera
    assert data.unit_assumed and not sample.frame.unit_assumed


def test_nyuv2_groups_into_its_own_coarser_masks(unpacked):
    data = open_dataset(unpacked / "nyuv2")
    assert data.classes == nyuv2.CLASSES_40
    for coarser in data.coarser:
        stored = open_dataset(unpacked / "nyuv2", len(coarser))
        assert stored.classes.names == coarser.names
        for name in data.test[:8]:
            grouped = np.take(coarser.from_model, data.read(name).labels)
            assert np.array_equal(grouped, stored.read(name).labels)
    assert [len(coarser) for coarser in data.coarser] == [13, 4]


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


MASK_FORMS = {
    "palette": lambda m: with_palette(m, [(0, 0, 0), (128, 0, 0), (0, 128, 0), (9, 9, 200)]),
    "palette of visible greys": lambda m: with_palette(m, np.repeat([0, 80, 160, 240], 3)),
    "optimised grey": lambda m: with_palette(3 - m, np.repeat([3, 2, 1, 0], 3)),
    "16 bits": lambda m: m.astype(np.uint16),
    "grey as colour": lambda m: np.dstack([m, m, m]),
    "with alpha": lambda m: np.dstack([m, m, m, np.full_like(m, 255)]),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_every_form_of_mask_gives_the_same_labels(tmp_path, rooms, form):
    edit_masks(tmp_path, MASK_FORMS[form])
    assert np.array_equal(open_dataset(tmp_path).read("0001").labels, rooms["0001"].ids + 1)


@pytest.mark.parametrize("void", [0, 255])
@pytest.mark.parametrize("names", [NAMES, NAMES[1:], (*NAMES, "unused")])
def test_0_and_255_are_void(tmp_path, rooms, void, names):
    edit_masks(tmp_path, lambda m: np.where(m == 2, np.uint8(void), m))
    (tmp_path / "classes.txt").write_text("\n".join(names))
    ids = rooms["0001"].ids + 1
    assert np.array_equal(open_dataset(tmp_path).read("0001").labels, ids * (ids != 2))


@pytest.mark.parametrize("listed", ["background\nwall\ncrate", "0 background\n1 wall\n2 crate"])
def test_a_class_of_value_0_takes_the_last_id(tmp_path, rooms, listed):
    edit_masks(tmp_path, lambda m: m - 1)
    (tmp_path / "classes.txt").write_text(listed)
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", "wall", "crate", "background")
    assert np.array_equal(data.read("0001").labels, np.take([3, 1, 2], rooms["0001"].ids))


@pytest.mark.parametrize("void", [0, 255])
def test_ids_from_0_are_not_guessed_and_both_remedies_work(tmp_path, rooms, void):
    edit_masks(tmp_path, lambda m: np.where(np.eye(*m.shape, dtype=bool), np.uint8(void), m - 1))
    (tmp_path / "classes.txt").write_text("floor\nwall\ncrate")
    with pytest.raises(InputError, match="whether 'floor' is 0 or 1"):
        open_dataset(tmp_path)
    crate = (rooms["0001"].ids == 2) & ~np.eye(48, 64, dtype=bool)
    for listed, name in ("void\nfloor\nwall\ncrate", "wall"), ("0 floor\n1 wall\n2 crate", "crate"):
        (tmp_path / "classes.txt").write_text(listed)
        data = open_dataset(tmp_path)
        assert {data.classes.names[x] for x in data.read("0001").labels[crate]} == {name}


def test_labelmes_list_counts_from_minus_one(tmp_path, rooms):
    edit_masks(tmp_path, lambda m: m - 1)
    (tmp_path / "classes.txt").write_text("__ignore__\n_background_\nwall\ncrate")
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", "wall", "crate", "_background_")
    assert np.array_equal(data.read("0001").labels, np.take([3, 1, 2], rooms["0001"].ids))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "2 litre bottle\n1 litre carton\n3 kg bag",
            ("2 litre bottle", "1 litre carton", "3 kg bag"),
        ),
        ("2-seater\n3-seater\nbed", ("2-seater", "3-seater", "bed")),
        ("1: 2 door chest\n2: 1 door chest\n3: bed", ("2 door chest", "1 door chest", "bed")),
        ("2: door chest\n1: drawer chest\n3: bunk bed", ("drawer chest", "door chest", "bunk bed")),
        ("1 floor mat\n2 side wall\n3 wooden crate", ("floor mat", "side wall", "wooden crate")),
    ],
)
def test_a_number_in_a_name_is_no_id(tmp_path, rooms, text, names):
    (tmp_path / "classes.txt").write_text(text)
    assert open_dataset(tmp_path).classes.names == ("void", *names)


@pytest.mark.parametrize(
    ("colour", "depth"),
    [
        ("color/{}.png", "aligned_depth_to_color/{}.png"),
        ("rgb/img_{}.png", "depth/depth_{}.png"),
        ("rgb/rgb_{}.png", "distance_to_image_plane/distance_to_image_plane_{}.png"),
        ("frame-{}.color.png", "frame-{}.depth.png"),
    ],
)
def test_a_data_set_is_paired_as_segment_pairs_it(tmp_path, rooms, colour, depth):
    for part, pattern in ("rgb", colour), ("depth", depth):
        old = (tmp_path / part).rename(tmp_path / "old")
        (tmp_path / pattern).parent.mkdir(exist_ok=True)
        for name in rooms:
            (old / f"{name}.png").rename(tmp_path / pattern.format(name))
        old.rmdir()
    data = open_dataset(tmp_path, depth_kind="ray")
    frames = read_frames(tmp_path, depth_kind="ray")
    for name, frame, room in zip(data.train, frames, rooms.values(), strict=True):
        sample = data.read(name)
        assert name == frame.name and np.array_equal(sample.frame.depth, frame.depth)
        assert 0 < frame.depth[0, 0] < 0.9 * room.frame.depth[0, 0]
        assert np.array_equal(sample.labels, room.ids + 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "\ufeffVoid\r\n\r\n floor \r\nwall\r\ncrate\r\n\r\n"),
        ("classes.txt", "# ours\nname\nfloor\nwall\ncrate"),
        ("classes.txt", "floor, wall, crate"),
        ("classes.txt", "3: crate\n1: floor\n2: wall\n255: ignore"),
        ("classes.txt", "floor=1\nwall=2\ncrate=3"),
        ("Classes.CSV", 'Our classes\n\nid;name\n0;void\n1;"floor"\n2;wall\n3;crate\n;\n'),
        ("classes.csv", "name,id\nfloor,1\nwall,2\ncrate,3"),
        ("labels.txt", "1\tfloor\n2\twall\n3\tcrate"),
        ("classes.json", '["void", "floor", "wall", "crate"]'),
        ("classes.json", '{"floor": 1, "wall": 2, "crate": 3}'),
        ("classes.yaml", "names:\n  1: floor\n  2: wall\n  3: crate"),
    ],
)
def test_every_form_of_class_list_gives_the_same_classes(tmp_path, rooms, name, text):
    (tmp_path / "classes.txt").unlink()
    (tmp_path / name).write_bytes(text.encode())
    data = open_dataset(tmp_path)
    assert data.classes.names == NAMES
    assert np.array_equal(data.read("0001").labels, rooms["0001"].ids + 1)


def test_names_keep_their_spaces_and_digits(tmp_path, rooms):
    names = ("void", "floor mat", "2 seater", "Küche [b]")
    (tmp_path / "classes.txt").write_text("\n".join(names), "utf-8")
    assert open_dataset(tmp_path).classes.names == names


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "names 0 classes"),
        (b"floor\nwall\nFloor", "more than once"),
        (b"1 floor\n1 wall", "the id 1 more than once"),
        (b"1 floor\n2 wall\ncrate", "'crate' has no id"),
        (b"2 door chest\n1 drawer chest", "whether '2 door chest' starts with an id"),
        (b"floor\nwall\nvoid", "not the first line"),
        ("floor\nwall".encode("utf-16"), "UTF-8"),
        ("\n".join(f"c{i}" for i in range(255)).encode(), "from 1 to 254"),
    ],
)
def test_an_unclear_class_list_is_refused(tmp_path, rooms, content, cause):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"classes\.txt: .*{cause}"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "0001\n0003\n",
        "\ufeffname\r\n1\r\n\r\n3\r\n1\r\n",
        "0001.PNG, 0003.png",
        "rgb/0001.png depth/0001.png\nrgb\\0003.png depth\\0003.png",
    ],
)
def test_every_form_of_split_gives_the_same_frames(tmp_path, rooms, text):
    (tmp_path / "test.txt").write_bytes(text.encode())
    data = open_dataset(tmp_path)
    assert (data.train, data.test) == (("0002",), ("0001", "0003"))


def test_a_frame_in_two_splits_is_refused(tmp_path, rooms):
    (tmp_path / "train.txt").write_text("0001\n0002")
    (tmp_path / "test.txt").write_text("0002.png\n0003")
    with pytest.raises(InputError, match=r"test\.txt: 0002 also .* train\.txt"):
        open_dataset(tmp_path)


def test_files_match_by_the_names_that_tools_give(tmp_path, rooms):
    for name in rooms:
        (tmp_path / f"labels/{name}.png").rename(tmp_path / f"labels/{name}_mask.PNG")
        (tmp_path / f"depth/{name}.png").rename(tmp_path / f"depth/depth_{int(name)}.png")
    (tmp_path / "labels").rename(tmp_path / "Masks")
    (tmp_path / "rgb/._0001.png").write_bytes(b"a resource fork")
    data = open_dataset(tmp_path)
    assert data.train == tuple(rooms)
    assert np.array_equal(data.read("0003").labels, rooms["0003"].ids + 1)


def test_sequences_do_not_borrow_each_others_masks(tmp_path, rooms):
    for part, sequences in {"rgb": "ab", "depth": "ab", "labels": "a"}.items():
        old = (tmp_path / part).rename(tmp_path / f"old-{part}")
        for sequence in sequences:
            shutil.copytree(old, tmp_path / part / sequence)
    data = open_dataset(tmp_path)
    assert np.array_equal(data.read("a/0002").labels, rooms["0002"].ids + 1)
    with pytest.raises(InputError, match=r"b/0002\.png: missing"):
        data.read("b/0002")


def test_the_check_names_every_faulty_file(tmp_path):
    write_folder(tmp_path, 10)
    for path in ("rgb/0001.png", "depth/0001.png", "labels/0001.png", "depth/0002.png"):
        (tmp_path / path).write_bytes((tmp_path / path).read_bytes()[:90])
    for path in ("depth/0003.png", "labels/0004.png", "rgb/0005.png"):
        (tmp_path / path).unlink()
    Image.new("L", (32, 24)).save(tmp_path / "labels/0006.png")
    Image.new("L", (64, 48), 7).save(tmp_path / "labels/0007.png")
    Image.new("RGB", (64, 48), "red").save(tmp_path / "labels/0008.png")
    Image.new("L", (64, 48), 90).save(tmp_path / "depth/0009.png")
    data = open_dataset(tmp_path)
    with pytest.raises(InputError) as caught:
        survey(data, data.train)
    named = {line.split(":")[0].strip() for line in str(caught.value).splitlines()[1:]}
    faulty = {"rgb": "15", "depth": "1239", "labels": "14678"}
    assert named == {str(tmp_path / part / f"000{n}.png") for part in faulty for n in faulty[part]}


def test_labels_are_undistorted_with_the_colour(tmp_path):
    rooms = write_folder(tmp_path, 1, (320, 240))
    camera = {
        "camera_matrix": {"data": rooms["0001"].frame.camera.matrix.ravel().tolist()},
        "distortion_coefficients": {"data": [0.5, 0, 0, 0, 0]},
    }
    (tmp_path / "lens.yaml").write_text(yaml.safe_dump(camera))
    shades = ((rooms["0001"].ids + 1) * 60).astype(np.uint8)
    cv2.imwrite(str(tmp_path / "rgb/0001.png"), np.dstack([shades] * 3))
    sample = open_dataset(tmp_path, camera=tmp_path / "lens.yaml").read("0001")
    seen, shown = sample.labels > 0, np.rint(sample.frame.rgb[..., 0] / 60)
    assert (shown != sample.labels)[seen].mean() < (shown != shades // 60)[seen].mean() / 3
