import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from depthsight.errors import InputError
from depthsight.viz.plot_folder import PlotFolder

OLD, NEW = (np.full((4, 6, 3), (shade, 0, 9), np.uint8) for shade in (10, 200))


def retouch(path):
    """As an editor that keeps a file's text."""
    text = PngImagePlugin.PngInfo()
    with Image.open(path) as image:
        for key, value in image.info.items():
            text.add_text(key, value)
        image.putpixel((1, 1), (0, 0, 0))
        image.save(path, pnginfo=text)


def test_a_plot_of_the_same_input_is_replaced(tmp_path):
    PlotFolder(tmp_path / "out", tmp_path / "data").save({"a.png": OLD})
    [path] = PlotFolder(tmp_path / "out", tmp_path / "out/../data").save({"a.png": NEW})
    assert np.array_equal(Image.open(path), NEW)


@pytest.mark.parametrize(
    ("source", "change", "cause"),
    [
        ("other", lambda path: None, "another input"),
        ("data", retouch, "edited"),
        ("data", lambda path: cv2.imwrite(str(path), OLD), "edited"),
        ("data", lambda path: path.write_bytes(path.read_bytes()[:60]), "cannot be read"),
    ],
)
def test_any_other_is_kept_with_its_siblings_unless_overwritten(source, change, cause, tmp_path):
    paths = PlotFolder(tmp_path, tmp_path / "data").save({"a.png": OLD, "b.png": OLD})
    change(paths[1])
    before = [path.read_bytes() for path in paths]
    with pytest.raises(InputError, match=f"{cause}.*--overwrite"):
        PlotFolder(tmp_path, tmp_path / source).save({"a.png": NEW, "b.png": NEW})
    assert [path.read_bytes() for path in paths] == before
    PlotFolder(tmp_path, tmp_path / source, overwrite=True).save({"a.png": NEW, "b.png": NEW})
    assert all(np.array_equal(Image.open(path), NEW) for path in paths)
