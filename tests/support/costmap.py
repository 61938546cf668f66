"""What Nav2's obstacle layer does with a marking and a clearing cloud, under our parameters."""

from importlib.resources import files

import numpy as np
import yaml
from skimage.draw import line

_PARAMETERS = yaml.safe_load((files("depthsight.node") / "share" / "costmap.yaml").read_text())
LAYER = _PARAMETERS["local_costmap"]["local_costmap"]["ros__parameters"]["depthsight_layer"]
CELL = 0.05


class Costmap:
    """`lethal` holds the column and row of each marked cell."""

    def __init__(self, corner=(-0.013, 0.021), **changes):
        self.corner, self.changes, self.lethal = np.array(corner), changes, set()

    def update(self, marks, ray_ends, world_from_camera):
        origin = world_from_camera[:2, 3]
        start = self.cell(origin)
        for end in self.passed(ray_ends, "clearing", world_from_camera):
            cells = np.transpose(line(*start, *self.cell(end)))
            within = np.hypot(*(cells - start).T) * CELL <= LAYER["clearing"]["raytrace_max_range"]
            self.lethal -= set(map(tuple, cells[within].tolist()))
        for mark in self.passed(marks, "obstacles", world_from_camera):
            if np.hypot(*(mark - origin)) <= LAYER["obstacles"]["obstacle_max_range"]:
                self.lethal.add(self.cell(mark))

    def passed(self, points, source, world_from_camera):
        points = points @ world_from_camera[:3, :3].T + world_from_camera[:3, 3]
        for limits in (LAYER, LAYER[source] | self.changes):
            low, high = limits["min_obstacle_height"], limits["max_obstacle_height"]
            points = points[(points[:, 2] >= low) & (points[:, 2] <= high)]
        return points[:, :2]

    def cell(self, place):
        return tuple(np.floor((place - self.corner) / CELL).astype(int).tolist())

    def marked_near(self, place, metres):
        centres = (np.reshape(list(self.lethal), (-1, 2)) + 0.5) * CELL + self.corner
        return int(np.count_nonzero(np.hypot(*(centres - place).T) <= metres))
