from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from rooms import Box, render


@pytest.fixture(scope="session")
def view():
    """A small room: `rgb`, `mm` and `metres` with a hole, `camera` and `size`."""
    frame = render([Box((0.2, 2.2), (0.6, 0.5, 0.7))], roll=7, yaw=10, size=(160, 120)).frame
    mm = np.rint(frame.depth * 1000).astype(np.uint16)
    mm[10:30, 20:50] = 0
    return SimpleNamespace(
        rgb=frame.rgb, mm=mm, metres=mm / np.float32(1000), camera=frame.camera, size=frame.size
    )


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, an array (`.npy`) or a picture (red first), and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            order = [2, 1, 0, 3][: content.shape[2]] if content.ndim == 3 else slice(None)
            assert cv2.imwrite(str(path), content[..., order])
        return path

    return write


@pytest.fixture
def pair(save, view):
    return save("rgb.png", view.rgb), save("depth.png", view.mm)
