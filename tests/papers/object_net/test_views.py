import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from turntable import plain_set, uw_set

from depthsight import Frame, InputError
from depthsight.objects.classifier import encode_view
from depthsight.papers.object_net.protocols import PROTOCOLS, Protocol, choose_protocol, read_trials
from depthsight.papers.object_net.views import View, list_views, load_views


def listed(frames, step=1, videos=(1, 2, 4)):
    return [
        View(name, name[:-2], video, number, f"{name}_{video}_{number}")
        for name in ("apple_1", "apple_2", "ball_1")
        for video in videos
        for number in range(1, frames * step + 1, step)
    ]


def test_depth_is_128_at_the_object_and_a_level_every_two_millimetres():
    depth = np.full((32, 32), 0.8, np.float32)
    depth[0, :4] = 0, 0.82, 0.3, 3.0
    rgb = np.full((32, 32, 3), (10, 20, 30), np.uint8)
    view = encode_view(Frame(rgb, depth))
    assert view[:, 16, 16].tolist() == [10, 20, 30, 128]
    assert view[3, 0, :4].tolist() == [0, 138, 1, 255]
    assert (encode_view(Frame(rgb, np.where(depth > 0, depth + 1, 0))) == view).all()
    assert not encode_view(Frame(rgb, depth * 0))[3].any()


@pytest.mark.parametrize(
    ("colour", "depth"),
    [
        ("{}_RGB.PNG", "{}_Depth.png"),
        ("{}.png", "{}-depth.png"),
        ("color_{}.bmp", "depth_{}.png"),
        ("{1}_{0}.png", "{1}_{0}_depth.png"),
        ("rgb/{}.png", "depth/{}.png"),
        ("Color/frame_{}_color.png", "Depth/frame_{}_depth.png"),
    ],
)
def test_every_naming_gives_the_same_views_in_natural_order(tmp_path, colour, depth):
    names = "face mask", "blue_mask", "[é] 1"
    clean = list_views(plain_set(tmp_path / "a", names))
    root = plain_set(tmp_path / "b", names, colour, depth)
    (root / "face mask" / "._0_color.png").write_bytes(b"left by macOS")
    other = list_views(root)
    assert Counter(view.instance for view in other) == dict.fromkeys(names, 12)
    assert [view.colour.endswith(f"{view.number}_color.png") for view in clean] == [True] * 36
    assert (load_views(other) == load_views(clean)).all()


def test_uw_is_read_from_the_folder_that_its_archive_makes(tmp_path):
    root = uw_set(tmp_path / "rgbd-dataset")
    (root / "ball/ball_1/ball_1_1_6_depthcrop.png").unlink()
    (root / "ball/ball_2/preview.png").touch()
    views = list_views(tmp_path)
    assert views == list_views(root)
    assert len(views) == 4 * 18 - 1
    assert [(v.category, v.instance, v.video, v.number) for v in (views[1], views[-1])] == [
        ("ball", "ball_1", 1, 11),
        ("soda_can", "soda_can_2", 4, 26),
    ]


def test_a_mask_crops_a_whole_frame(tmp_path):
    home = plain_set(tmp_path, ["a"]) / "a"
    expected = load_views(list_views(tmp_path))
    cv2.imwrite(str(home / "0_mask.png"), np.ones((20, 24), np.uint8))
    for path in home.glob("0_*"):
        picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        cv2.imwrite(str(path), cv2.copyMakeBorder(picture, 9, 3, 30, 5, cv2.BORDER_CONSTANT))
    assert (load_views(list_views(tmp_path)) == expected).all()


def test_one_objects_folder_is_not_taken_for_a_set(tmp_path):
    plain_set(tmp_path, ["a"], "rgb/{}.png", "depth/{}.png")
    with pytest.raises(InputError, match="folder above"):
        list_views(tmp_path / "a")


def test_faulty_files_are_named(tmp_path):
    with pytest.raises(InputError, match="no object folders"):
        list_views(tmp_path)
    home = plain_set(tmp_path) / "ball_1"
    (home / "3_depth.png").unlink()
    assert load_views(list_views(tmp_path), 3).shape == (48, 3, 32, 32)
    with pytest.raises(InputError, match=r"3_color\.png: has no depth"):
        load_views(list_views(tmp_path))
    (home / "5_color.png").write_bytes(b"\x89PNG cut short")
    with pytest.raises(InputError, match=r"5_color\.png"):
        load_views(list_views(tmp_path), 3)
    shutil.copy(home / "0_color.png", home / "0_rgb.png")
    with pytest.raises(InputError, match="same view"):
        list_views(tmp_path)


@given(st.sampled_from(PROTOCOLS), st.integers(5, 40), st.sampled_from([1, 5]), st.integers(1, 9))
def test_no_view_has_two_uses(name, frames, step, trial):
    split = Protocol(name, trial, ["apple_2"]).split(listed(frames * 5 // step, step))
    used = split.train + split.validation + split.test
    assert len(set(used)) == len(used)
    assert split.train
    assert split.validation


def test_leave_sequence_out_tests_video_two_at_every_fifth_frame():
    split = Protocol("leave-sequence-out").split(listed(50))
    assert {view.video for view in split.train + split.validation} == {1, 4}
    assert split.test == [view for view in listed(10, 5) if view.video == 2]
    assert split == Protocol("leave-sequence-out").split(listed(10, 5))


def test_alternating_tests_two_whole_thirds_of_nine():
    splits = [Protocol("alternating", trial).split(listed(30, 5)) for trial in (1, 2)]
    for split in splits:
        thirds = Counter((view.instance, view.video, view.number // 50) for view in split.test)
        assert set(thirds.values()) == {10}
        assert set(Counter(name for name, *_ in thirds).values()) == {2}
        assert len(split.train + split.validation) == 3 * 70
    assert splits[0].test != splits[1].test


def test_the_papers_split_holds_out_every_fifth_frame_present():
    split = Protocol("every-fifth").split(listed(20, 5))
    assert {view.number for view in split.test} == {21, 46, 71, 96}


def test_the_arc_leaves_45_degrees_between_test_and_training():
    split = Protocol("arc").split(listed(24, 15, videos=[0]))
    tested = np.unique([view.number for view in split.test])
    known = np.unique([view.number for view in split.train + split.validation])
    assert len(tested) == 6
    assert np.abs(tested[:, None] - known).min() == 45


def test_a_trials_file_reads_the_same_however_it_is_saved(tmp_path):
    path = tmp_path / "ids.txt"
    path.write_bytes(
        b"\xef\xbb\xbf*** Trial 1 ***\r\nApple_2 \r\n\r\n*** trial 2 ***\r\napple_1,ball_1"
    )
    assert read_trials(path) == {1: ("apple_2",), 2: ("apple_1", "ball_1")}
    protocol = choose_protocol(listed(5), "category", 1, path)
    split = protocol.split(listed(10, 5))
    assert {view.instance for view in split.test} == {"apple_2"}
    assert {protocol.label(view) for view in split.train} == {"apple", "ball"}
    with pytest.raises(InputError, match="no trial 3"):
        choose_protocol(listed(5), "category", 3, path)


def test_the_real_sets(unpacked, data):
    uw, household = list_views(unpacked / "uw"), list_views(unpacked / "household")
    assert (len(uw), len({view.instance for view in uw})) == (948, 7)
    assert (len(household), len({view.instance for view in household})) == (1506, 63)
    assert [choose_protocol(v).name for v in (uw, household)] == ["leave-sequence-out", "arc"]
    trials = read_trials(data / "objects" / "uw_testinstance_ids.txt")
    assert {number: len(names) for number, names in trials.items()} == dict.fromkeys(
        range(1, 11), 51
    )
    assert load_views(uw[::100])[:, 3, 16, 16].mean() == pytest.approx(122, abs=8)
    with pytest.raises(InputError, match="needs the UW layout"):
        Protocol("leave-sequence-out").split(household)
