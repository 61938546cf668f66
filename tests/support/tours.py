"""Recordings of a walk around a box, in the colours that the painted model knows."""

import cv2
import numpy as np
from painted import SIZE
from recordings import OPTICAL, PERIOD, START, recording
from scipy.spatial.transform import Rotation
from walks import NAMES, box, camera_of, exact_scene, shell

CRATE = box((-0.35, -0.2, 0), (0.35, 0.2, 0.5))
_PAINT = np.full((len(NAMES), 3), (225, 222, 210), np.uint8)
_PAINT[[NAMES.index("floor"), NAMES.index("box")]] = (150, 115, 80), (200, 60, 40)


def pictures(pose, goods):
    scene = exact_scene([*shell(), *goods], pose, SIZE)
    return _PAINT[scene.labels], np.rint(1000 * scene.frame.depth).astype(np.uint16)


def write_tour(folder, poses, goods=(CRATE,), first=0):
    """In the layout of 7-Scenes."""
    folder.mkdir(exist_ok=True)
    np.savetxt(folder / "camera-intrinsics.txt", camera_of(SIZE).matrix)
    for number, pose in enumerate(poses, first):
        stem, (rgb, depth) = folder / f"frame-{number:06}", pictures(pose, goods)
        cv2.imwrite(f"{stem}.color.png", rgb[..., ::-1])
        cv2.imwrite(f"{stem}.depth.png", depth)
        np.savetxt(f"{stem}.pose.txt", pose)
    return folder


def record_tour(folder, poses, goods=lambda pose: (CRATE,)):
    """An MCAP at 3 frames a second, with odom, base_link and the camera in its transforms."""
    optical = Rotation.from_quat(OPTICAL).as_matrix()
    with recording(folder, "mcap") as bag:
        bag.info("/camera/color/camera_info", camera_of(SIZE), SIZE)
        bag.link("base_link", "colour", (0, 0, 0), OPTICAL)
        for number, pose in enumerate(poses):
            stamp, (rgb, depth) = START + 10 * number * PERIOD, pictures(pose, goods(pose))
            turn = Rotation.from_matrix(pose[:3, :3] @ optical.T).as_quat()
            bag.link("odom", "base_link", pose[:3, 3], turn, topic="/tf", stamp=stamp)
            bag.image("/camera/color/image_raw", rgb, "rgb8", stamp)
            bag.image("/camera/aligned_depth_to_color/image_raw", depth, "16UC1", stamp)
    return bag.path
