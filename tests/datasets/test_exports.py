"""Small files with the quirks of real exports, unpacked into a folder of `segment --coco`."""

import base64
import io
import json
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rooms import Box, render

import depthsight as ds
from depthsight.datasets.check import survey
from depthsight.datasets.exports.label_studio import decode_brush
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.io.writers.coco import open_coco
from depthsight.io.writers.record import stored_scene
from depthsight.scene import SceneObject

WIDTH, HEIGHT = 64, 48
FRAMES = "0001", "0002", "12.50"
HASH = "0adff2cdd3e01a5d9b561ae772866bd5"
SQUARE = [(10, 5), (20, 5), (20, 15), (10, 15)]
PATCH = np.tri(6, 8, dtype=bool)  # at 30, 20


def truth():
    names = np.full((HEIGHT, WIDTH), "background", object)
    names[5:15, 10:20] = "mug"
    names[20:26, 30:38][PATCH] = "Tür & Tor"
    return names


def names_in(data, name):
    return np.array(data.classes.names, object)[data.read(name).labels]


def png(array):
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, "PNG")
    return buffer.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def runs_of(values):
    values = np.ravel(values)
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return values[starts].tolist(), np.diff([*starts, len(values)]).tolist()


def brush(alpha):
    """Runs of one are stored as they are, and longer ones as repeats."""
    rgba = np.dstack([alpha // 2, alpha // 3, 0 * alpha + 7, alpha])
    bits = f"{rgba.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, length in zip(*runs_of(rgba), strict=True):
        bits += f"111{length - 1:016b}{value:08b}" if length > 1 else f"000000{value:08b}"
    return np.packbits(list(map(int, bits))).tolist()


@pytest.fixture
def folder(tmp_path):
    """The model has taken a corner of each frame for a box."""
    wrong = SceneObject(1, 0.9, (50, 40, 60, 46), np.ones((6, 10), bool), (HEIGHT, WIDTH))
    with open_coco(tmp_path / "out/coco") as add:
        for index, name in enumerate(FRAMES):
            frame = render([Box((0.3 * index, 2.2), (0.9, 0.7, 0.8))], size=(WIDTH, HEIGHT)).frame
            labels = np.ones((HEIGHT, WIDTH), np.uint8)
            add(stored_scene(frame, labels, ("void", "box"), ds.Floor(), [wrong]), {"frame": name})
    return tmp_path / "out/coco"


def coco(file_names, scale=1):
    values, lengths = runs_of((truth() == "Tür & Tor").repeat(scale, 0).T)
    runs = {"size": [HEIGHT * scale, WIDTH], "counts": [0] * values[0] + lengths}
    outlines = [[(np.array(SQUARE) * (1, scale)).ravel().tolist()], runs]
    size = {"width": WIDTH, "height": HEIGHT * scale}
    return {
        "categories": [{"id": 1, "name": "mug"}, {"id": 2, "name": "Tür & Tor"}],
        "images": [{"id": i, "file_name": name} | size for i, name in enumerate(file_names)],
        "annotations": [
            {"id": 2 * i + k, "image_id": i, "category_id": k + 1, "segmentation": outline}
            for i in range(len(file_names))
            for k, outline in enumerate(outlines)
        ],
    }


def cvat_coco(root, originals):
    for subset, name in zip(("Train", "Validation", "Test"), FRAMES, strict=True):
        put(root / f"annotations/instances_{subset}.json", coco([f"{name}.png"]))
        put(root / f"images/{subset}/{name}.png", originals[name])


def cvat_xml(root, originals, shapes=None):
    runs = ", ".join(map(str, [0, *runs_of(PATCH)[1]]))
    shapes = shapes or (
        '<polygon label="mug" z_order="0" points="10.00,5.00;20.00,5.00;20.00,15.00;10.00,15.00">'
        '<attribute name="full">true</attribute></polygon><tag label="night"/>'
        '<box label="mug" xtl="1" ytl="1" xbr="5" ybr="5" z_order="0"/>'
        f'<mask label="Tür &amp; Tor" rle="{runs}" left="30" top="20" width="8" height="6"/>'
    )
    images = (f'<image name="{x}.png" width="64" height="48">{shapes}</image>' for x in FRAMES)
    labels = "<label><name>night</name><type>tag</type></label><label><name>mug</name></label>"
    meta = f"<version>1.1</version><meta><job><labels>{labels}</labels></job></meta>"
    put(root / "annotations.xml", f"<annotations>\n  {meta}{''.join(images)}</annotations>")


def cvat_masks(root, originals):
    colours = {"background": (0, 0, 0), "mug": (250, 50, 83), "Tür & Tor": (128, 128, 128)}
    lines = (f"{name}:{','.join(map(str, rgb))}::\r\n" for name, rgb in colours.items())
    put(root / "labelmap.txt", "# label:color_rgb:parts:actions\r\n" + "".join(lines))
    put(root / "ImageSets/Segmentation/default.txt", "\n".join(FRAMES))
    (root / "Annotations").mkdir(exist_ok=True)
    mask = png(np.array([[colours[x] for x in row] for row in truth()], np.uint8))
    for name in FRAMES:
        put(root / f"SegmentationClass/{name}.png", mask)
        put(root / f"SegmentationObject/{name}.png", mask)
        put(root / f"JPEGImages/{name}.png", originals[name])


def label_studio_coco(root, originals):
    names = [f"images/9f8e7d6c-{name}.png" for name in FRAMES]
    put(root / "result.json", coco([*names, names[0]]))
    for path, name in zip(names, FRAMES, strict=True):
        put(root / path, originals[name])


def regions():
    alpha = np.where(truth() == "Tür & Tor", 255, 0)
    alpha[19, 30:38] = 40
    return [
        {"points": (np.array(SQUARE) / (0.64, 0.48)).tolist(), "polygonlabels": ["mug"]},
        {"format": "rle", "rle": brush(alpha), "brushlabels": ["Tür & Tor"]},
        {"x": 1, "y": 1, "width": 9, "height": 9, "rotation": 0, "rectanglelabels": ["mug"]},
        {"choices": ["night"]},
    ]


def label_studio_json(root, originals):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    results = [{"id": f"r{i}", "value": x} | size for i, x in enumerate(regions())]
    results.append({"id": "r0", "value": {"labels": results[0]["value"].pop("polygonlabels")}})
    results.append({"type": "relation", "from_id": "r0", "to_id": "r1"})
    annotations = [
        {"result": results, "was_cancelled": False, "updated_at": "2025-02-01T10:00:00Z"},
        {"result": results[1:2], "was_cancelled": False, "updated_at": "2025-01-01T10:00:00Z"},
        {"result": [], "was_cancelled": True, "updated_at": "2025-03-01T10:00:00Z"},
    ]
    tasks = [
        {"data": {"image": f"/data/upload/3/9f8e7d6c-{name}.png"}, "annotations": annotations}
        for name in FRAMES
    ]
    put(root / "project-3-at-2025.json", [*tasks, {"data": {"image": "x.png"}, "annotations": []}])


def label_studio_min(root, originals):
    shared = {"label": regions(), "annotator": 1, "annotation_id": 4}
    tasks = [{"photo": f"/data/local-files/?d=coco/images/{x}.png"} | shared for x in FRAMES]
    put(root / "project-3-at-2025.json", tasks)


def labelme(root, originals, shapes=None, home="images"):
    mask = base64.b64encode(png(PATCH.astype(np.uint8))).decode()
    shapes = shapes or [
        {"label": "mug", "points": [SQUARE[2], SQUARE[0]], "shape_type": "rectangle"},
        {"label": "Tür & Tor", "points": [[30.4, 20], [37.4, 25]], "shape_type": "mask"}
        | {"mask": mask},
    ]
    for name in FRAMES:
        stated = {"imagePath": "..\\old name.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}
        put(root / home / f"{name}.json", {"version": "5.7.0", "shapes": shapes} | stated)


def roboflow_names(root, originals, steps="Resize to 64x96 (Stretch)"):
    heading = "The following pre-processing was applied to each image:"
    put(root / "README.roboflow.txt", f"* crop and more\n{heading}\n* {steps}\n")
    for split, name in zip(("train", "valid", "test"), FRAMES, strict=True):
        path = root / split / f"{name.replace('.', '-')}_png.rf.{HASH}.jpg"
        path.parent.mkdir()
        Image.open(io.BytesIO(originals[name])).resize((WIDTH, 2 * HEIGHT)).save(path)
        yield path


def roboflow_coco(root, originals, **options):
    for path in roboflow_names(root, originals, **options):
        put(path.with_name("_annotations.coco.json"), coco([path.name], scale=2))


def roboflow_masks(root, originals):
    mask = ((truth() == "mug") + 2 * (truth() == "Tür & Tor")).astype(np.uint8)
    for path in roboflow_names(root, originals):
        put(path.with_name(f"{path.stem}_mask.png"), png(mask.repeat(2, 0)))
        put(
            path.with_name("_classes.csv"),
            "Pixel Value, Class\n0, background\n1, mug\n2, Tür & Tor",
        )


def unpack(export, folder, into="", **options):
    originals = {name: (folder / f"images/{name}.png").read_bytes() for name in FRAMES}
    export(folder / into, originals, **options)


WITH_SPLITS = cvat_coco, roboflow_coco, roboflow_masks
OTHERS = cvat_xml, cvat_masks, label_studio_coco, label_studio_json, label_studio_min


@pytest.mark.parametrize("into", ["", "job 7"])
@pytest.mark.parametrize("export", [*WITH_SPLITS, *OTHERS, labelme])
def test_a_correction_replaces_the_model_s_labels_and_keeps_the_depth(folder, export, into):
    before = open_dataset(folder.parent)
    assert before.is_model_labelled and before.classes.names == ("void", "box", "background")
    frames = [before.read(name).frame for name in FRAMES]
    unpack(export, folder, into, **{"home": ""} if into and export is labelme else {})
    data = pickle.loads(pickle.dumps(open_dataset(folder.parent)))
    assert data.split("all") == FRAMES and not data.is_model_labelled
    assert data.test == (FRAMES[2:] if export in WITH_SPLITS else ())
    assert data.listed_validation == (FRAMES[1:2] if export in WITH_SPLITS else ())
    assert set(data.classes.names) == {"void", "mug", "Tür & Tor", "background"}
    assert "not of annotations/instances_default.json" in data.notes[0]
    assert not any("pictures have no" in note for note in data.notes)
    for name, frame in zip(FRAMES, frames, strict=True):
        assert np.array_equal(names_in(data, name), truth())
        read = data.read(name).frame
        assert np.array_equal(read.depth, frame.depth) and read.camera == frame.camera
    if export is not roboflow_masks:
        assert data.read_instances("0001", (WIDTH, HEIGHT)).max() == 2


@pytest.mark.parametrize("export", [*WITH_SPLITS, cvat_masks, label_studio_coco])
def test_an_export_with_its_pictures_is_a_data_set(folder, tmp_path, export):
    unpack(export, folder, tmp_path / "download/export")
    data = open_dataset(tmp_path / "download")
    assert len(survey(data, data.split("all"))) == 3
    names = names_in(data, data.train[0])
    assert np.array_equal(names[:: len(names) // HEIGHT] == "mug", truth() == "mug")


def test_a_folder_of_labels_alone_labels_the_pictures_beside_it(folder):
    unpack(labelme, folder, "images", home="json")
    data = open_dataset(folder / "images")
    assert data.train == FRAMES
    assert np.array_equal(names_in(data, "0001") == "mug", truth() == "mug")


def test_an_earlier_run_knew_no_subsets_of_cvat(folder):
    unpack(cvat_coco, folder)
    assert open_dataset(folder).without_subsets == (FRAMES, ())


def test_frames_that_were_not_corrected_are_left_out(folder):
    unpack(cvat_masks, folder)
    (folder / "SegmentationClass/0002.png").unlink()
    data = open_dataset(folder)
    assert data.train == ("0001", "12.50") and "1 pictures have no mask" in data.notes[1]


def test_cvat_s_layers_groups_and_ellipses(folder):
    shapes = (
        '<polygon label="mat" z_order="1" group_id="4" points="0,0;32,0;32,48;0,48"/>'
        '<polygon label="mat" z_order="1" group_id="4" points="60,0;64,0;64,4;60,4"/>'
        '<ellipse label="mug" z_order="0" cx="32" cy="24" rx="20" ry="4" rotation="45"/>'
        '<polygon label="background" z_order="2" points="0,0;2,0;2,2;0,2"/>'
    )
    unpack(cvat_xml, folder, shapes=shapes)
    data = open_dataset(folder)
    names = names_in(data, "0001")
    assert (names[2:, :32] == "mat").all() and names[0, 0] == names[24, 45] == "background"
    assert names[34, 42] == "mug" and (names == "mug").sum() == pytest.approx(np.pi * 40, abs=6)
    objects = data.read_instances("0001", (WIDTH, HEIGHT))
    assert objects[0, 63] == objects[9, 9] != objects[34, 42]


def test_labelme_s_other_shapes_in_their_order(folder):
    kinds = {
        "polygon": [[0, 0], [20, 0], [20, 20], [0, 20]],
        "circle": [[10, 10], [13, 14]],
        "line": [[30, 6], [60, 6]],
        "linestrip": [[30, 20], [50, 20], [50, 30]],
        "point": [[10, 40]],
        "oriented_rectangle": [[24, 40], [30, 34], [36, 40], [30, 46]],
    }
    shapes = [{"label": x, "shape_type": x, "points": points} for x, points in kinds.items()]
    hidden = {"label": "hidden", "points": [[1, 1], [3, 1], [3, 3]]}
    ignored = {"label": "__ignore__", "shape_type": "rectangle", "points": [[60, 44], [64, 48]]}
    unpack(labelme, folder, shapes=[hidden, *shapes, ignored], home="labels")
    names = names_in(open_dataset(folder), "0001")
    areas = [400 - 79, 79, 310, 300, 79, 72, 0, 16]
    assert [(names == x).sum() for x in (*kinds, "hidden", "void")] == pytest.approx(areas, rel=0.1)


def test_label_studio_s_ellipse_is_in_per_cent_of_each_side(folder):
    ellipse = {"x": 50, "y": 50, "radiusX": 25, "radiusY": 10, "rotation": 90}
    task = {"image": "0001.png", "annotation_id": 1, "a": [ellipse | {"ellipselabels": ["mug"]}]}
    put(folder / "tasks.json", [task])
    rows, columns = np.nonzero(names_in(open_dataset(folder), "0001") == "mug")
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (8, 39, 27, 36)


def test_a_name_typed_in_other_ways_is_one_class(folder):
    spellings = "T\u00fcr", "tu\u0308r", " T\u00dcR "
    unpack(labelme, folder, shapes=[{"label": x, "points": SQUARE} for x in spellings])
    assert len(open_dataset(folder).classes) == 2


def test_one_class_is_told_from_the_background(folder):
    unpack(labelme, folder, shapes=[{"label": "mug", "points": SQUARE}])
    (folder / "classes.txt").unlink()
    assert set(names_in(open_dataset(folder), "0001").flat) == {"mug", "background"}


@pytest.mark.parametrize(
    "step", ["50% probability of horizontal flip", "Resize to 9x9 (Fit within)"]
)
def test_labels_that_no_longer_fit_the_frames_are_refused(folder, step):
    unpack(roboflow_coco, folder, steps=step)
    with pytest.raises(InputError, match="Roboflow changed the pictures"):
        open_dataset(folder)


@pytest.mark.parametrize(
    "exports",
    [
        [(cvat_xml, ""), (label_studio_json, "")],
        [(cvat_coco, ""), (label_studio_coco, "")],
        [(cvat_xml, "first"), (cvat_xml, "second")],
    ],
)
def test_two_corrections_are_not_mixed(folder, exports):
    for export, into in exports:
        unpack(export, folder, into)
    with pytest.raises(InputError, match="keep one"):
        open_dataset(folder)


def test_an_export_that_is_not_read_is_named(folder):
    unpack(label_studio_coco, folder)
    unpack(cvat_xml, folder, "later")
    assert "of result.json, not of later/annotations.xml" in open_dataset(folder).notes[0]


def test_two_versions_of_one_frame_are_not_mixed(folder):
    put(folder / "result.json", coco([f"0001_png.rf.{x}.jpg" for x in "ab"]))
    with pytest.raises(InputError, match="both label the frame 0001"):
        open_dataset(folder)


def test_another_picture_of_a_like_name_does_not_lend_its_depth(folder):
    put(folder / "result.json", coco(["9f8e7d6c-0001.png"]))
    shutil.copy(folder / "images/0002.png", folder / "images/9f8e7d6c-0001.png")
    data = open_dataset(folder)
    with pytest.raises(InputError, match="add this depth picture"):
        survey(data, data.train)


@pytest.mark.parametrize(
    ("export", "file", "old", "new", "cause"),
    [
        (cvat_xml, "annotations.xml", "</annotations>", "", "not CVAT's XML"),
        (cvat_xml, "annotations.xml", "</meta>", "</meta><track/>", "CVAT for images"),
        (cvat_xml, "annotations.xml", 'width="8"', 'width="9"', "annotation 4 of 0001.png"),
        (cvat_masks, "labelmap.txt", "250,50,83", "250,50,84", r"colour \(250, 50, 83\)"),
        (cvat_masks, "labelmap.txt", "250,50,83", "0,0,0", "more than once"),
        (cvat_masks, "labelmap.txt", "250,50,83", "", "has no colour"),
        (label_studio_json, "project-3-at-2025.json", "[0, 0, 48", "[0, 1, 48", "do not fill"),
        (label_studio_json, "project-3-at-2025.json", "[0, 0, 48", "[0, 999, 48", "not Label"),
        (labelme, "images/0002.json", "iVBOR", "AAAAA", "not a picture"),
        (labelme, "images/0002.json", '"label"', '"name"', r"0002\.json: not LabelMe"),
    ],
)
def test_a_damaged_export_is_named(folder, export, file, old, new, cause):
    unpack(export, folder)
    put(folder / file, (folder / file).read_text("utf-8").replace(old, new))
    with pytest.raises(InputError, match=cause):
        survey(open_dataset(folder), FRAMES)


def test_a_brush_as_label_studio_s_own_encoder_packs_it():
    packed = bytes([0, 0, 0, 48, 57, 27, 252, 96, 19, 255, 198, 1, 127, 254, 216, 4, 127, 224])
    assert decode_brush(packed, (4, 3)).astype(int).tolist() == [
        [0, 1, 1, 0],
        [1] * 4,
        [0, 0, 0, 1],
    ]


@given(st.integers(0, 2**32))
def test_a_damaged_brush_is_read_or_refused(seed):
    rng = np.random.default_rng(seed)
    packed = np.array(brush(255 * PATCH.astype(int)), np.uint8)
    packed[rng.integers(4, len(packed), 3)] = rng.integers(0, 256, 3)
    try:
        assert decode_brush(packed.tobytes(), (8, 6)).shape == (6, 8)
    except InputError as error:
        assert "runs" in str(error)
