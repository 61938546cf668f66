import json

import cv2
import numpy as np
import pytest
from scipy.io import savemat

import depthsight as ds
from depthsight.io.calibration import load_calibration
from depthsight.io.read import read_camera

CAMERA = ds.Camera(525.5, 526, 319.5, 241)
VGA = (640, 480)
K = CAMERA.matrix.ravel().tolist()
PLAIN = {"fx": 525.5, "fy": 526, "cx": 319.5, "cy": 241}
OTHER = {"fx": 380, "fy": 380, "cx": 322, "cy": 238}
DUMP = """header:
  stamp: {{sec: 1, nanosec: 2}}
  frame_id: "camera_color_optical_frame"
height: 480
width: 640
distortion_model: "plumb_bob"
{}
binning_x: 0
roi:
  x_offset: 0
  y_offset: 0
  height: 0
  width: 0
  do_rectify: False
---
"""
TEXTS = {
    "3x3.txt": "525.5 0 319.5\n0 526 241\n0 0 1\n",
    "4x4.txt": "525.5 0 319.5 0\n0 526 241 0\n0 0 1 0\n0 0 0 1\n",
    "3x4.txt": "5.255e+02\t0\t319.5\t0\n0\t526\t241\t0\n0\t0\t1\t0",
    "columns.txt": "525.5 0 0\n0 526 0\n319.5 241 1\n",
    "windows.csv": "\ufeff525.5,0,319.5\r\n\r\n0,526,241\r\n0,0,1\r\n",
    "decimal-commas.csv": "525,5;0;319,5\n0;526;241\n0;0;1\n",
    "titled.txt": "# Kinect 1\nCamera matrix (3x3):\n"
    "[[525.5 0. 319.5]\n [0. 526. 241.]\n [0. 0. 1.]]",
    "matlab.txt": "K = [525.5,0,319.5;0,526,241;0,0,1];",
    "four.txt": "525.5 526 319.5 241",
    "table.csv": "width,height,FX,FY,CX,CY\n640,480,525.5,526,319.5,241\n",
    "other-order.csv": "cy,cx,fy,fx,k1\n241,319.5,526,525.5,0\n",
    "sheet.csv": "Lab camera\nname;fx;;fy;cx;cy\n\nD435;525,5;;526;319,5;241\n",
    "commented.txt": "# fx fy cx cy\n525.5 526 319.5 241\n",
    "legend.txt": "# fx 0 cx\n# 0 fy cy\n525.5 0 319.5\n0 526 241\n0 0 1\n",
    "lines.ini": "[camera]\nfx = 525.5\nfy = 526\ncx = 319.5\ncy = 241\n",
    "one-line.txt": "fx: 525.5 fy: 526 cx: 319.5 cy: 241",
    "arkitscenes.pincam": "640 480 525.5 526 319.5 241",
    "ost.txt": "[image]\nwidth\n640\nheight\n480\n[narrow_stereo]\ncamera matrix\n525.5 0 319.5\n"
    "0 526 241\n0 0 1\ndistortion\n0 0 0 0 0\nrectification\n1 0 0\n0 1 0\n0 0 1\n"
    "projection\n500 0 300 0\n0 500 200 0\n0 0 1 0\n",
    "scannet.txt": "colorHeight = 480\ncolorWidth = 640\nfx_color = 525.5\nfx_depth = 380\n"
    "fy_color = 526\nfy_depth = 380\nmx_color = 319.5\nmx_depth = 322\nmy_color = 241\n"
    "my_depth = 238\nsceneType = Living room / Lounge\n",
    "_info.txt": "m_sensorName = Kinect.V1\nm_colorWidth = 640\nm_colorHeight = 480\n"
    "m_calibrationColorIntrinsic = 525.5 0 319.5 0 0 526 241 0 0 0 1 0 0 0 0 1\n"
    "m_calibrationColorExtrinsic = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1\n",
    "camera_info.yaml": "image_width: 640\nimage_height: 480\n"
    f"camera_matrix:\n  rows: 3\n  data: {K}\n"
    "projection_matrix:\n  data: [500, 0, 300, 0, 0, 500, 200, 0, 0, 0, 1, 0]\n",
    "rostopic.txt": DUMP.format(f"D: []\nK: {K}") * 2 + "header:\n  sta",
    "ros2-topic.yaml": DUMP.format("k:\n" + "\n".join(f"- {x}" for x in K)),
    "orb2.yaml": "%YAML:1.0\n"
    + "".join(f"Camera.{k}: {v}\n" for k, v in PLAIN.items())
    + "Viewer.PointSize:2",
    "orb3.yaml": '%YAML:1.0\nCamera.type: "PinHole"\nCamera.width: 640\nCamera.height: 480\n'
    + "".join(f"Camera1.{k}: {v}\nCamera2.{k}: 9\n" for k, v in PLAIN.items()),
    "kalibr.yaml": "cam0:\n  intrinsics: [525.5, 526, 319.5, 241]\n  resolution: [640, 480]\n",
    "open3d.json": json.dumps(
        {"intrinsic": {"intrinsic_matrix": CAMERA.matrix.T.ravel().tolist()}}
    ),
    "bop.json": json.dumps({"0": {"cam_K": K}, "1": {"cam_K": K}}),
    "rows.json": json.dumps(CAMERA.matrix.tolist()),
    "realsense.json": json.dumps(
        {"fx": 525.5, "fy": 526, "ppx": 319.5, "ppy": 241, "coeffs": [0] * 5}
    ),
    "two-streams.json": json.dumps({"depth_intrinsics": OTHER, "color_intrinsics": PLAIN}),
    "two-matrices.json": json.dumps({"depth": np.diag([9, 9, 1]).tolist(), "rgb": K}),
    "rs-enumerate.txt": "".join(
        f' Intrinsic of "{stream}" / {w}x{h} / {{RGB8/Y16}}\n  Width: \t{w}\n  Height: \t{h}\n'
        f"  PPX: \t{c['cx']}\n  PPY: \t{c['cy']}\n  Fx: \t{c['fx']}\n  Fy: \t{c['fy']}\n"
        "  Distortion: \tInverse Brown Conrady\n  Coeffs: \t0 \t0 \t0 \t0 \t0\n"
        "  FOV (deg): \t69.8 x 43.1\n\n"
        for stream, w, h, c in [
            ("Depth", 640, 480, OTHER),
            ("Infrared 1", 640, 480, OTHER),
            ("Color", 640, 480, PLAIN),
            ("Color", 640, 360, OTHER),
        ]
    )
    + 'Extrinsic from "Color" To "Depth" :\n Rotation Matrix:\n 1 0 0\n 0 1 0\n 0 0 1\n',
    "upper.json": json.dumps({key.upper(): str(value) for key, value in PLAIN.items()}),
    "y-up.json": json.dumps(PLAIN | {"fy": -526}),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_text_format_gives_the_same_camera(name, save):
    assert read_camera(save(name, TEXTS[name]), VGA) == CAMERA


@pytest.mark.parametrize(
    "camera",
    [
        "525.5,526,319.5,241",
        "525.5, 526, 319.5, 241",
        [525.5, 526, 319.5, 241],
        CAMERA.matrix,
        CAMERA,
    ],
)
def test_numbers(camera):
    assert read_camera(camera, VGA) == CAMERA


def lens_of(path):
    return load_calibration(path).entries[0].intrinsics


def test_kalibr_names_two_models(save):
    text = TEXTS["kalibr.yaml"] + "  camera_model: pinhole\n  distortion_model: equidistant\n"
    lens = lens_of(save("c.yaml", text + "  distortion_coeffs: [0.1, 0.2, 0.3, 0.4]\n"))
    assert lens.fisheye and lens.distortion == (0.1, 0.2, 0.3, 0.4)


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_what_opencv_writes(suffix, tmp_path):
    path, distortion = tmp_path / f"c.{suffix}", (0.1, -0.2, 0.003, 0.004, 0.05)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("cameraMatrix", CAMERA.matrix)
    storage.write("distCoeffs", np.array([distortion]))
    storage.release()
    lens = lens_of(path)
    assert (lens.camera, lens.size, lens.distortion) == (CAMERA, VGA, distortion)


@pytest.mark.parametrize(
    "variables",
    [
        {
            "intrinsic_matrix": CAMERA.matrix,
            "kc": [0.1, 0.2, 0.3, 0.4, 0],
            "poses": np.ones((3, 4, 9)),
        },
        {"fc": [525.5, 526], "cc": [319.5, 241], "kc": [0.1, 0.2, 0.3, 0.4, 0]},
        {
            "params": {
                "IntrinsicMatrix": ds.Camera(525.5, 526, 320.5, 242).matrix.T,  # counts from 1
                "ImageSize": [480, 640],
                "RadialDistortion": [0.1, 0.2],
                "TangentialDistortion": [0.3, 0.4],
            }
        },
    ],
)
def test_matlab(variables, tmp_path):
    savemat(tmp_path / "c.mat", variables)
    assert read_camera(tmp_path / "c.mat", VGA) == CAMERA
    assert lens_of(tmp_path / "c.mat").distortion == (0.1, 0.2, 0.3, 0.4, 0)


@pytest.mark.parametrize(
    ("key", "value", "per_metre"),
    [
        ("DepthMapFactor", 5208.0, 5208),
        ("RGBD.DepthMapFactor", 5000, 5000),
        ("factor_depth", 10000, 10000),
        ("depth_scale", 0.1, 10000),
        ("depth_scale", 1.0, 1000),
        ("depth_scale", 0.00025, 4000),
        ("depth_scale", 1000, 1000),
        ("scale", 6553.5, 6553.5),
        ("depth_unit", "mm", 1000),
        ("integer_depth_scale", 10 / 65535, 6553.5),
        ("integer_depth_scale", 0.05, 20),
    ],
)
def test_a_stated_depth_scale(key, value, per_metre, view, save, pair):
    camera = save("c.json", json.dumps({"camera": vars(view.camera), key: value}))
    frame = ds.read_frame(*pair, camera)
    assert np.allclose(frame.depth, view.mm / per_metre) and not frame.unit_assumed
    assert np.allclose(ds.read_frame(*pair, camera, depth_unit=2000).depth, view.mm / 2000)
    assert np.allclose(
        ds.read_frame(pair[0], save("m.npy", view.metres), camera).depth, view.metres
    )


def test_bop_lists_a_camera_for_each_frame(view, save, pair):
    listed = {
        n: {"cam_K": [130 + n, 0, 80, 0, 130, 60, 0, 0, 1], "depth_scale": n / 10} for n in (1, 2)
    }
    frame = ds.read_frame(save("000002.png", view.rgb), pair[1], save("c.json", json.dumps(listed)))
    assert frame.camera.fx == 132 and np.allclose(frame.depth, view.mm / 5000)


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("size", [(320, 240), (1280, 960), (1920, 1440), (256, 192)])
def test_intrinsics_for_another_size_are_rescaled(size, stated, save):
    fields = vars(CAMERA.resized(VGA, size)) | (
        {"width": size[0], "height": size[1]} if stated else {}
    )
    assert np.allclose(read_camera(save("c.json", json.dumps(fields)), VGA).matrix, CAMERA.matrix)


def test_intrinsics_of_the_depth_picture(view, save, pair):
    small = save("d.png", cv2.resize(view.mm, (56, 42), interpolation=cv2.INTER_NEAREST))
    frame = ds.read_frame(pair[0], small, view.camera.resized(view.size, (56, 42)))
    assert np.allclose(frame.camera.matrix, view.camera.matrix)


def test_an_off_centre_camera_is_not_taken_for_another_size(save):
    stated = ds.Camera(1075.65, 1073.9, 385.07, 300.72)
    path = save("c.json", json.dumps({"cam_K": stated.matrix.ravel().tolist()}))
    assert read_camera(path, (720, 540)) == read_camera(stated, (720, 540)) == stated
    assert read_camera(ds.Camera(1000, 1000, 399.5, 299.5), (720, 540)).fx == 900


def test_isaac_sim(save):
    lens = {"cameraAperture": [20, 15], "cameraFocalLength": 10, "cameraModel": "pinhole"}
    path = save("c.json", json.dumps(lens | {"renderProductResolution": [640, 480]}))
    assert read_camera(path, VGA) == ds.Camera(320, 320, 319.5, 239.5)


@pytest.mark.parametrize("box", [(0, 0, 320, 240), (400, 300, 160, 120), (0, 0, 160, 120)])
def test_the_remedy_for_a_crop_works(box, save):
    camera = ds.Camera(525.5, 526, 319.5 - box[0], 241 - box[1])
    picture = save("c.png", np.zeros((box[3], box[2], 3), np.uint8))
    sized = vars(camera) | {"width": box[2], "height": box[3]}
    with pytest.raises(ds.InputError, match="`cropped: true`"):
        ds.read_frame(picture, camera=save("a.json", json.dumps(sized)))
    roi = dict(zip(("x_offset", "y_offset", "width", "height"), box, strict=True))
    for name, fields in [
        ("b.json", sized | {"cropped": True}),
        ("c.json", vars(camera) | {"cropped": True}),
        ("d.json", {"K": K, "width": 640, "height": 480, "roi": roi}),
    ]:
        assert ds.read_frame(picture, camera=save(name, json.dumps(fields))).camera == camera


@pytest.mark.parametrize(("x", "y"), [(2, 1), (1, 2), (2, 2), (0, 0)])
def test_binning(x, y, save):
    fields = {"K": K, "width": 640, "height": 480, "binning_x": x, "binning_y": y}
    size = 640 // (x or 1), 480 // (y or 1)
    assert read_camera(save("c.json", json.dumps(fields)), size) == CAMERA.resized(VGA, size)


def test_a_region_of_interest(save):
    roi = {"x_offset": 100, "y_offset": 20, "width": 300, "height": 400}
    path = save("c.json", json.dumps({"K": K, "width": 640, "height": 480, "roi": roi}))
    assert read_camera(path, (300, 400)) == ds.Camera(525.5, 526, 219.5, 221)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("921 921 642 359", "cannot belong to a picture of 640x480"),
        ("615 615 424 240", "cannot belong"),
        ("0.82 1.09 0.5 0.5", "cannot belong"),
        ("3.6 3.6 320 240", "cannot belong"),
        ("320 240 525 525", "cannot belong"),
        ('{"K": [277, 277, 160, 120], "width": 640, "height": 480}', "cannot belong"),
        ("0 0 0 0", "positive focal"),
        ("nan 0 320\n0 525 240\n0 0 1", "finite"),
        ("525 0 320\n0 525 240\n", "not an intrinsic matrix"),
        ("1 0 0 0.5\n0 1 0 2\n0 0 1 0\n0 0 0 1", "not an intrinsic matrix"),
        ("fx: 525\nfy: 525\ncx: 320\n", "cy is missing"),
        ("fx: 525,5\nfy: 525\ncx: 320\ncy: 240", "decimal point"),
        ("width,height,fx,fy,cx,cy\n640,480,,526,319.5,241", "fx is missing"),
        ("name: kitchen", "found no camera"),
        ('{"fx": 525, "fy', "cannot be read as a calibration"),
        (json.dumps(PLAIN | {"width": 1280, "height": 720}), "1280x720.*640x480"),
        (json.dumps({"front": PLAIN, "back": OTHER}), r"several cameras \(front, back\)"),
        (json.dumps(PLAIN | {"depth_scale": 0}), "depth scale"),
        (json.dumps(PLAIN | {"k1": 0.9, "model": "Ftheta"}), "not supported"),
    ],
)
def test_refusals(content, message, save):
    with pytest.raises(ds.InputError, match=f"c.txt: .*{message}"):
        read_camera(save("c.txt", content), VGA)


@pytest.mark.parametrize("camera", ["525,525,320", "525,525,320,x", "gone.yaml", [1, 2], 525])
def test_bad_arguments(camera):
    with pytest.raises(ds.InputError, match=r"fx,fy,cx,cy|no such file"):
        read_camera(camera, VGA)


def test_limits(save):
    with pytest.raises(ds.InputError, match="past the limit of 16 MB"):
        read_camera(save("c.json", b" " * (17 * 2**20)), VGA)
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(ds.InputError, match="alias"):
        read_camera(save("c.yaml", "\n".join(["a0: &a0 [x]", *lines])), VGA)


def test_a_changed_file_is_read_again(save):
    assert read_camera(save("c.txt", "500 500 320 240"), VGA).fx == 500
    assert read_camera(save("c.txt", "600.0 600 320 240"), VGA).fx == 600
