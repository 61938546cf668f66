"""How well a map fits the truth of a rendered room, or another map."""

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from walks import BUILDING, solids_of

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN
from depthsight.training.rendering.rays import cast
from depthsight.training.rendering.solids import camera_pose

MATCH = 0.25


def thinned(points, *columns, side=0.02):
    """One of (N, 3) points for each small cube, so that surfaces count by their area."""
    cells = np.floor(points / side).astype(np.int64) + (1 << 19)
    first = np.unique((cells[:, 0] << 20 | cells[:, 1]) << 20 | cells[:, 2], return_index=True)[1]
    return points[first], *(column[first] for column in columns)


def matches(true_ids, ids):
    """The pairs of ids, one to one, whose surfaces have an IoU over MATCH. 0 is no thing."""
    table = np.zeros((true_ids.max() + 1, ids.max() + 1))
    np.add.at(table, (true_ids, ids), 1)
    iou = (table / np.maximum(table.sum(0) + table.sum(1)[:, None] - table, 1))[1:, 1:]
    pairs = zip(*linear_sum_assignment(-iou * (iou > MATCH)), strict=True)
    return [(a + 1, b + 1) for a, b in pairs if iou[a, b] > MATCH]


def thing_counts(room, pieces, points, owners):
    """Matched, true and listed things. `owners` holds each point's index into `pieces`."""
    is_thing = np.array([piece.name not in BUILDING for piece in pieces])
    true_ids = (owners + 1) * is_thing[owners]
    matched = matches(true_ids, room.object_ids_at(points))
    return np.array([len(matched), len(np.unique(true_ids[true_ids > 0])), len(room.objects)])


def f1(counts):
    return 2 * counts[0] / (counts[1] + counts[2])


def mean_iou(true_labels, labels):
    classes = np.unique(true_labels[true_labels > 0])
    pairs = ((true_labels == label, (labels == label) & (true_labels > 0)) for label in classes)
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])


def grid_shares(grid, pieces, points, owners, robot_height, margin=1):
    """The shares of clear floor that are free and occupied, and of obstacles that are free.

    Clear floor was seen, and lies `margin` cells from anything that a plumb line meets.
    """
    rows, columns = grid.cells.shape
    column, row = np.floor((points[:, :2] - grid.origin) / grid.resolution).astype(int).T
    inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    is_floor = np.array([piece.name == "floor" for piece in pieces])[owners]
    floor, obstacles = np.zeros((2, rows, columns), bool)
    floor[row[inside & is_floor], column[inside & is_floor]] = True
    blocks = inside & ~is_floor & (points[:, 2] > 0.05) & (points[:, 2] < robot_height)
    obstacles[row[blocks], column[blocks]] = True

    far = 1000  # from so far below, all rays are plumb
    middle = np.add(grid.origin, np.array([columns, rows]) * grid.resolution / 2)
    camera = ds.Camera(*[far / grid.resolution] * 2, (columns - 1) / 2, (rows - 1) / 2)
    solids = solids_of([piece for piece in pieces if piece.name != "floor"])[0]
    depth = cast(solids, camera, camera_pose((*middle, -far), pitch=-90), (columns, rows)).depth
    blocked = obstacles | ((depth > 0) & (depth < far + robot_height))
    clear = floor & ~ndimage.binary_dilation(blocked, np.ones((3, 3)), margin)
    free, occupied = grid.cells == FREE, grid.cells == OCCUPIED
    return np.array([free[clear].mean(), occupied[clear].mean(), free[obstacles].mean()])


def agreement(a, b):
    """Of two maps, where both know: the share of equal classes, the things' F1, of equal cells."""
    points = np.vstack([a.cloud()["xyz"], b.cloud()["xyz"]])
    points = points[(a.labels_at(points) > 0) & (b.labels_at(points) > 0)]
    matched = len(matches(a.object_ids_at(points), b.object_ids_at(points)))
    states = []
    for room in (a, b):
        grid = room.grid(robot_height=0.6)
        states.append(np.array([grid.at(*p) for p in points[::5] @ room.grid_from_world[:2, :3].T]))
    return (
        np.mean(a.labels_at(points) == b.labels_at(points)),
        f1((matched, len(a.objects), len(b.objects))),
        np.mean(np.equal(*states)[(states[0] != UNKNOWN) & (states[1] != UNKNOWN)]),
    )
