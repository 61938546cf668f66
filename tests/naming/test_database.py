"""A gallery's file, as backups and accidents leave it."""

import os
import shutil

import pytest
from rooms import FIRST_BOX, Box, render

import depthsight as ds
from depthsight.naming.database import FILE


def tin(colour):
    box = Box((0, 0.8), (0.12, 0.07, 0.2), colour=colour)
    room = render([box], camera_height=0.55, pitch=30, size=(320, 240))
    return room.frame, room.ids == FIRST_BOX


@pytest.mark.parametrize("restore", [shutil.copyfile, shutil.copy2, os.replace])
def test_a_restored_file_is_read_again(restore, tmp_path):
    """Both files have the same size, as many views, and the same last view."""
    red, blue = tin((200, 40, 40)), tin((40, 60, 200))
    for name in "old", "new":
        gallery = ds.Gallery(tmp_path / name)
        gallery.enrol(name, *red)
        gallery.enrol("blue", *blue)
    assert gallery.recognise(*red).name == "new"
    restore(tmp_path / "old" / FILE, tmp_path / "new" / FILE)
    assert list(gallery.names()) == ["blue", "old"]
    assert gallery.recognise(*red).name == "old"


def test_an_emptied_file_is_an_error_until_it_is_deleted(tmp_path):
    gallery = ds.Gallery(tmp_path)
    (tmp_path / FILE).write_bytes(b"")
    for use in (
        gallery.names,
        lambda: ds.Gallery(tmp_path),
        lambda: ds.Gallery(tmp_path, create=False),
    ):
        with pytest.raises(ds.InputError, match=r"is empty.*delete it"):
            use()
    assert (tmp_path / FILE).read_bytes() == b""
    (tmp_path / FILE).unlink()
    assert ds.Gallery(tmp_path).names() == {}
    assert [path.name for path in tmp_path.iterdir()] == [FILE]


def test_a_gallery_is_made_on_a_disk_without_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert ds.Gallery(tmp_path).names() == {}
    assert [path.name for path in tmp_path.iterdir()] == [FILE]
