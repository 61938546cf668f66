import json
import pickle
import shutil

import numpy as np
import posed
import pytest
from posed import as_quaternions, lines
from sequences import posed_frames

import depthsight as ds
from depthsight.io.read import PendingFrame, list_frames

COUNT = 6
POSES = posed.poses(COUNT)
NUMBERS = np.arange(COUNT)
ROWS, OPENGL = as_quaternions(POSES), POSES * (1, -1, -1, 1)
K = posed.shot(0).frame.camera.matrix
START = 1_700_000_000


def each(pattern, text):
    return {pattern.format(number): text(number) for number in NUMBERS}


def nerfstudio(name):
    frames = [
        {"file_path": name.format(n), "transform_matrix": OPENGL[n].tolist()} for n in NUMBERS
    ]
    return {"transforms.json": json.dumps({"frames": frames[::-1]})}


FORMATS = {
    "16 a line": {"poses.txt": lines(POSES)},
    "12 a line": {"traj.txt": lines(POSES[:, :3])},
    "by columns": {"poses.txt": lines(POSES.transpose(0, 2, 1))},
    "4 lines": {"camera_poses.txt": "\n".join(map(lines, POSES))},
    "3 lines": {"poses.txt": "".join(map(lines, POSES[:, :3]))},
    "log": {"trajectory.log": "".join(f"{n} {n} {n + 1}\n{lines(POSES[n])}" for n in NUMBERS)},
    "numbered": {"poses.txt": lines(np.c_[NUMBERS, POSES.reshape(-1, 16)][::-1])},
    "array": {"poses.npy": POSES},
    "no stamps": {"pose.txt": lines(ROWS)},
    "TUM, in order": {"groundtruth.txt": lines(np.c_[START + NUMBERS / 30, ROWS])},
    "spreadsheet": {"poses.csv": "\ufeffWalk 1\r\n\r\n" + lines(POSES, ";").replace(".", ",")},
    "named columns": {
        "poses.csv": "#t [ns], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], p_x [m], p_y, p_z\n"
        + lines(np.c_[NUMBERS, np.roll(ROWS[:, 3:], 1, 1), ROWS[:, :3]], ",")
    },
    "rostopic": {
        "odometry.csv": "%time,,field.header.frame_id,"
        + ",".join(f"field.pose.position.{axis}" for axis in "xyz")
        + "".join(f",field.pose.orientation.{axis}" for axis in "xyzw")
        + "".join(f"\n{START + n}000000000,,odom,{lines([ROWS[n]], ',')}" for n in NUMBERS)
    },
    "Stray Scanner": {
        "odometry.csv": "timestamp, frame, x, y, z, qx, qy, qz, qw, fx, distortion_center_x\n"
        + lines(np.c_[70 + NUMBERS / 60, NUMBERS, ROWS, NUMBERS], ", ").replace("\n", ", \n")
    },
    "7-Scenes": each("{:04}.pose.txt", lambda n: lines(POSES[n], "\t")),
    "ScanNet": each("pose/{}.txt", lambda n: lines(POSES[n])),
    "3D Scanner App": each(
        "frame_{:05}.json", lambda n: json.dumps({"cameraPoseARFrame": OPENGL[n].ravel().tolist()})
    ),
    "nerfstudio": nerfstudio("./images/{:04}.jpg"),
    "nerfstudio on Windows": nerfstudio("rgb\\{:04}"),
    "Record3D": {
        "metadata.json": json.dumps(
            {"K": K.T.ravel().tolist(), "poses": np.roll(as_quaternions(OPENGL), 4, 1).tolist()}
        )
    },
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return posed.write_walk(tmp_path_factory.mktemp("walk"), COUNT)


@pytest.fixture
def folder(pictures, tmp_path):
    return shutil.copytree(pictures, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def timed(folder):
    """The pictures are named by their times, a second apart."""
    for path in folder.glob("*/*.png"):
        path.rename(path.with_stem(f"{START + int(path.stem)}.000000"))
    return folder


def poses_of(folder, **options):
    listed = pickle.loads(pickle.dumps(list(list_frames(folder, uses_poses=True, **options))))
    return [item.read().pose for item in listed if isinstance(item, PendingFrame)]


def lost(poses):
    return [number for number, pose in enumerate(poses) if pose is None]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_found_and_gives_the_same_poses(name, folder, save):
    for path, content in FORMATS[name].items():
        save(path, content)
    assert np.array(poses_of(folder)) == pytest.approx(POSES, abs=1e-5)
    assert {frame.world for frame in ds.read_frames(folder)} == {"world"}


def test_given_poses_replace_the_folders_own_and_can_be_named(folder, save):
    save("poses.txt", "nonsense")
    files = [save(f"slam/{number}.txt", lines(POSES[number])) for number in NUMBERS]
    for given in save("other.dat", lines(POSES)), files[0].parent:
        frames = list(ds.read_frames(folder, poses=given, world="map"))
        assert np.array([x.pose for x in frames]) == pytest.approx(POSES, abs=1e-5)
        assert frames[0].world == "map"
    assert [x.world for x in ds.read_frames(folder, poses="none")] == [None] * COUNT


def test_a_pose_may_be_lost_in_many_ways(folder, save):
    texts = ["-inf " * 16, "-1.#INF " * 16, "0 " * 16, "1 0 0", lines(POSES[4])]
    for number, text in enumerate(texts):
        save(f"pose/{number}.txt", text)
    frames = list(ds.read_frames(folder))
    assert lost(x.pose for x in frames) == [0, 1, 2, 3, 5] and frames[0].world == "world"


def test_a_thinned_folder_takes_its_rows_by_number(folder, save):
    save("poses.txt", lines(POSES))
    for path in folder.glob("*/000[135].png"):
        path.unlink()
    assert np.array(poses_of(folder)) == pytest.approx(POSES[::2], abs=1e-5)


@pytest.mark.parametrize("unit", [1, 1e9])
def test_a_trajectory_is_interpolated_but_not_across_a_gap(unit, timed, save):
    samples = []
    for number, offset in np.ndindex(COUNT, 20):
        seconds, pose = 0.03 * (offset - 9.7), POSES[number].copy()
        cosine, sine = np.cos(seconds), np.sin(seconds)
        pose[:3, :3] = pose[:3, :3] @ [[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]
        pose[0, 3] += seconds
        row = np.r_[(START + number + seconds) * unit, as_quaternions(pose[None])[0]]
        row[4:] *= (-1) ** offset  # the same rotation
        if number != 2 or abs(seconds) > 0.12:
            samples.append(row)
    save("groundtruth.txt", lines(samples[:-20]))
    poses = poses_of(timed)
    assert lost(poses) == [2, 5]
    for number in (0, 1, 3, 4):
        assert poses[number] == pytest.approx(POSES[number], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(POSES[:4]), "4 poses for 6 frames"),
        (lines(POSES)[:-30], r"line 6 has \d+ numbers"),
        (lines(POSES) + "the end", "line 7 .*'the end'"),
        ("n/a" + lines(np.c_[NUMBERS, ROWS])[9:], "line 1 .*n/a"),
        (lines(POSES * (2, 2, 2, 1)), "line 1 is not a rigid motion"),
        (lines(np.c_[NUMBERS, ROWS[:, 3:], ROWS[:, :3]]), "quaternion of line 1"),
        (lines(ROWS[:, :6]), "6 numbers"),
        (lines(np.c_[NUMBERS / 30, ROWS]), "times run from 0.000 to 0.167 s"),
        (lines(np.linalg.inv(POSES)), "inverted"),
        ('{"frames": [{"file_path": "a"}]}', "transform_matrix"),
        ('{"frames": []}', "not nerfstudio's"),
        (lines(POSES).encode("utf-16"), "UTF-8"),
        ("", "empty"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_bad_poses_are_refused_if_given_and_left_out_if_found(text, cause, timed, save):
    path = save("poses.txt", text)
    with pytest.raises(ds.InputError, match=f"poses.txt.*{cause}"):
        next(ds.read_frames(timed, poses=path))
    with pytest.warns(UserWarning, match=cause) as warned:
        frames = list(ds.read_frames(timed))
    assert len(warned) == 1 and len(frames) == COUNT
    assert all(x.pose is None and x.world is None and "poses.txt" in x.pose_refusal for x in frames)


def test_two_trajectories_need_a_choice_unless_one_is_the_truth(folder, save):
    save("poses_a.txt", lines(POSES))
    save("poses_b.txt", lines(POSES))
    with pytest.raises(ds.InputError, match=r"poses_a\.txt and poses_b\.txt .*--poses"):
        poses_of(folder)
    save("groundtruth.txt", lines(POSES))
    assert not lost(poses_of(folder))


def test_each_sequence_has_its_own_poses(pictures, tmp_path, save):
    for name in "ab":
        shutil.copytree(pictures, tmp_path / name)
    save("b/poses.txt", lines(POSES))
    save("traj.txt", lines(POSES))
    assert lost(poses_of(tmp_path)) == [*range(COUNT)]
    shutil.rmtree(tmp_path / "b")
    assert lost(poses_of(tmp_path, world="world")) == []


@pytest.mark.parametrize("name", ["lounge", "kitchen", "kitchen_30hz", "desk"])
def test_real_sequences_have_their_poses_and_pass_the_check(name, data):
    folder = data / "sequences" / name
    found = [item.pose for item in list_frames(folder, uses_poses=True)]
    for pose, (_, true) in zip(found[::20], posed_frames(folder, 20), strict=True):
        assert pose == pytest.approx(true, abs=0.05 if name == "desk" else 1e-9)
