"""The posed recordings of the `sequences` data, each frame with its true floor, and turned copies.

The true floor is one plane a room, fitted to the points of all its frames in the poses' world.
"""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.geometry.points import Surface

ROUGH_UPS = {"lounge": (0, 1, 0), "kitchen": (0, -0.9, -0.43), "desk": (0, 0, 1)}
ROOMS = {"lounge": "lounge", "kitchen": "kitchen", "kitchen_30hz": "kitchen", "desk": "desk"}
WRONG_METRES = 0.15


def turned(frame, turns):
    """What the same camera sees on its side or upside down."""
    rgb, depth, camera = frame.rgb, frame.depth, frame.camera
    for _ in range(turns):
        camera = ds.Camera(camera.fy, camera.fx, camera.cy, rgb.shape[1] - 1 - camera.cx)
        rgb, depth = np.rot90(rgb), np.rot90(depth)
    return ds.Frame(rgb, depth, camera, name=frame.name)


def posed_frames(folder, every=1):
    """Each frame with world_from_camera."""
    if folder.name == "lounge":
        colour, depth = (sorted((folder / part).iterdir()) for part in ("images", "depth"))
        poses, matrix, unit = np.loadtxt(folder / "poses.txt").reshape(-1, 4, 4), "K.txt", 1000
    elif folder.name == "desk":
        colour, depth = (sorted((folder / part).iterdir()) for part in ("rgb", "depth"))
        track, matrix, unit = np.loadtxt(folder / "groundtruth.txt"), "intrinsics.txt", 5000
        rows = track[[np.abs(track[:, 0] - float(path.stem)).argmin() for path in depth]]
        poses = np.tile(np.eye(4), (len(rows), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = (
            Rotation.from_quat(rows[:, 4:]).as_matrix(),
            rows[:, 1:4],
        )
    else:
        colour, depth, files = (sorted(folder.glob(f"*.{x}.*")) for x in ("color", "depth", "pose"))
        poses, matrix, unit = [np.loadtxt(path) for path in files], "camera-intrinsics.txt", 1000
    camera = ds.Camera(*np.loadtxt(folder / matrix)[[0, 1, 0, 1], [0, 1, 2, 2]])
    for picture, distances, pose in list(zip(colour, depth, poses, strict=True))[::every]:
        values = cv2.imread(str(distances), cv2.IMREAD_UNCHANGED)
        metres = np.where(values == 65535, 0, values / unit)
        yield ds.Frame(cv2.imread(str(picture))[..., ::-1], metres, camera, name=picture.stem), pose


def true_floor(folder):
    """Up in the world, and the floor's place along it: the lowest level with 1% of such points."""
    points, normals = [], []
    for frame, pose in posed_frames(folder, 3):
        surface = Surface.from_depth(frame.depth, frame.camera, (80, 60))
        known = surface.normals.any(0)
        points.append(surface.points[:, known].T @ pose[:3, :3].T + pose[:3, 3])
        normals.append(surface.normals[:, known].T @ pose[:3, :3].T)
    points, normals, up = np.vstack(points), np.vstack(normals), ROUGH_UPS[folder.name]
    for cosine in (0.9, 0.97, 0.99):
        up = normals[normals @ up > cosine].mean(0)
        up /= np.linalg.norm(up)
    heights = points[normals @ up > 0.95] @ up
    lowest = np.quantile(heights, 0.01)
    return up, np.median(heights[np.abs(heights - lowest) < 0.12])


def with_true_heights(sequences, name, every=1):
    """Each frame of a recording, with the true height of its camera and its true up."""
    up, level = true_floor(sequences / ROOMS[name])
    for frame, pose in posed_frames(sequences / name, every):
        yield frame, pose[:3, 3] @ up - level, up @ pose[:3, :3]


def verdict(floor, height, up, turns=0):
    """Wrong is over 15 cm off under the camera, or tilted by 10 degrees, as a wall would be."""
    if not floor.seen:
        return "unseen"
    for _ in range(turns):
        up = np.array([up[1], -up[0], up[2]])
    level = floor.up @ up > np.cos(np.radians(10))
    return "right" if level and abs(floor.camera_height - height) <= WRONG_METRES else "wrong"
