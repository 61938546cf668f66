import numpy as np
import painted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from depthsight.frame import Camera, Frame
from depthsight.geometry.registration import rigid
from depthsight.io.writers.ply import encode_ply, labelled_points
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import ENDINGS
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.stages import Stages
from depthsight.ros.poses import quaternion
from depthsight.viz import pictures
from depthsight.viz.palette import palette


def test_every_class_has_its_own_colour_and_the_floor_keeps_its_own():
    names = ["void", "floor", "Floor", *map(str, range(253))]
    assert len(np.unique(palette(names), axis=0)) == 256
    assert np.array_equal(palette(names)[1], palette(["void", "wall", "floor"])[2])


def test_holes_alone_are_black():
    depth = np.array([[0, 0.3, 1, 90]], np.float32)
    height = np.array([[np.nan, -9, 0, 9]], np.float32)
    for picture in (pictures.depth_picture(depth), pictures.height_picture(height)):
        assert picture.any(2).tolist() == [[False, True, True, True]]


def test_a_name_is_written_inside_its_class():
    labels = np.ones((240, 640), np.uint8)
    labels[:, 400:] = 2
    named = pictures.with_names(np.zeros((240, 640, 3), np.uint8), labels, ["void", "", "sofa"])
    assert named[:, 400:].any() and not named[:, :400].any()


@given(st.text(max_size=30))
def test_any_name_stays_text(name):
    names = ["void", name + "\nend_header\n"]
    header, body = encode_ply(
        labelled_points(painted.room().frame, painted.room().ids), names
    ).split(b"end_header\n")
    assert len(header.splitlines()) == 13 and len(body) == 16 * 160 * 120
    assert pictures.legend_strip({names[1]: (1, 2, 3)}, 200).shape == (36, 200, 3)


@given(st.lists(st.floats(-4, 4), min_size=3, max_size=3))
def test_quaternions_give_back_their_rotation(vector):
    for matrix in (Rotation.from_rotvec(vector).as_matrix(), np.diag([1.0, -1, -1])):
        back = Rotation.from_quat(quaternion(rigid(matrix, np.zeros(3))))
        assert back.as_matrix() == pytest.approx(matrix, abs=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (333, 187)])
@pytest.mark.parametrize("metres", [0, 2])
def test_every_file_is_made_for_any_size(model, shape, metres):
    camera = Camera(300, 300, shape[1] / 2, shape[0] / 2)
    frame = Frame(np.full((*shape, 3), 200, np.uint8), np.full(shape, float(metres)), camera)
    settings = Settings("model", outputs=tuple(ENDINGS), camera_height=1, up=(0, -1, 0))
    [job] = Stages(settings).all([Job("frame", frame=frame)])
    assert job.error is None and set(job.files) == set(ENDINGS) - {"figure"}
    assert job.record["depth"]["median_m"] == (metres or None)
