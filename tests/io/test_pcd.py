import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.geometry.points import unproject


@pytest.fixture
def cloud(view, tmp_path):
    def write(encoding="binary", move=lambda points: points, fields="x y z rgb", **header):
        points = np.where(view.metres > 0, unproject(view.metres, view.camera), np.nan)
        packed = (view.rgb.reshape(-1, 3) @ [1 << 16, 1 << 8, 1]).astype(np.uint32)
        columns = dict(zip("xyz", move(points.reshape(3, -1).T).T.astype(np.float32), strict=True))
        columns |= {"rgb": packed.view(np.float32), "rgba": packed | np.uint32(255 << 24)}
        chosen = [columns[name] for name in fields.split()]
        made = PointCloud.from_points(chosen, fields.split(), [x.dtype for x in chosen])
        made.metadata = made.metadata.derive(**{"width": 160, "height": 120} | header)
        made.save(tmp_path / "cloud.pcd", Encoding(encoding))
        return tmp_path / "cloud.pcd"

    return write


def assert_is_view(frame, view):
    assert np.array_equal(frame.rgb, view.rgb)
    assert np.allclose(frame.depth, view.metres, atol=1e-4)
    assert np.allclose(frame.camera.matrix, view.camera.matrix, atol=0.01)


@pytest.mark.parametrize(
    ("encoding", "colour"), [("ascii", "rgba"), ("binary", "rgb"), ("binary_compressed", "rgb")]
)
def test_encodings(encoding, colour, cloud, view):
    path = cloud(encoding, fields=f"x y z {colour}")
    assert_is_view(ds.read_frame(path), view)
    assert [frame.name for frame in ds.read_frames(path.parent)] == ["cloud"]


def test_other_units_and_frames(cloud, view):
    turn = Rotation.from_euler("xyz", [100, 10, 30], degrees=True)
    for move, header in [
        (lambda p: p * 1000, {}),
        (lambda p: p * [1, -1, -1], {}),
        (lambda p: p[:, [2, 0, 1]] * [1, -1, -1], {}),
        (
            lambda p: turn.apply(p) + np.array([1, 2, 3]),
            {"viewpoint": (1, 2, 3, *np.roll(turn.as_quat(), 1))},
        ),
    ]:
        assert_is_view(ds.read_frame(cloud(move=move, **header)), view)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 19200, "height": 1}, "not organised"),
        ({"fields": "x y z"}, "no colour"),
        ({"move": lambda p: p + np.array([1, 2, 3])}, "camera's frame"),
        ({"width": 9000, "height": 9000}, "past the limit"),
        ({"width": 7000, "height": 7000, "points": 49_000_000}, "ends before"),
    ],
)
def test_refusals(options, message, cloud):
    with pytest.raises(ds.InputError, match=message):
        ds.read_frame(cloud(**options))
