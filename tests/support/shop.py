"""A rendered shelf before a fixed, noisy camera, and things that happen on it.

Each story is a list of takes, and the changes that a tracker should tell, each with its product.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

import depthsight as ds
from depthsight.training.rendering.picture import render, waves
from depthsight.training.rendering.solids import BOX, CYLINDER, Look, Solid, looking_at
from depthsight.training.rendering.textures import Textures

SIZE = (320, 240)
CAMERA = ds.Camera(290, 290, 159.5, 119.5)
BOARD, REST = 0.9, 10  # metres; frames
SKIN = Look(tint=(0.85, 0.62, 0.5))


@dataclass(frozen=True)
class Take:
    """`light` multiplies the picture's left and right edge, and `nudge` turns the camera."""

    solids: tuple
    frames: int = REST
    light: tuple = ((1, 1, 1), (1, 1, 1))
    nudge: float = 0.0


class Shop:
    def __init__(self, seed):
        self.seed, rng = seed, np.random.default_rng(seed)
        photo = np.dstack([128 + 60 * waves((240, 320), 30, rng) for _ in "rgb"])
        self.textures = Textures.draw([photo.clip(0, 255).astype(np.uint8)], 6, rng)
        self.view = rng.uniform(0.85, 1.1), rng.uniform(-12, 12), rng.uniform(12, 35)
        wood = Look(tint=tuple(rng.uniform(0.55, 0.8) * np.array([1, 0.9, 0.75])))
        self.fittings = (
            Solid((0, 0.1, BOARD - 0.01), (3, 0.6, 0.02), wood),
            Solid((0, 0.41, 1), (5, 0.02, 3), Look(tint=(0.8, 0.8, 0.8))),
            Solid((0, 0, -0.01), (8, 8, 0.02), Look(tint=(0.5, 0.5, 0.5))),
        )
        self.sizes = rng.uniform((0.07, 0.045, 0.11), (0.1, 0.07, 0.18), (7, 3))
        self._pictures = {}

    def product(self, kind, x, y=0.0, size=None):
        """Kinds 1 to 6 are printed packs; the even ones are tins."""
        width, depth, height = self.sizes[kind] if size is None else size
        is_tin = kind % 2 == 0 and size is None
        size = width, width if is_tin else depth, height
        return Solid((x, y, BOARD + height / 2), size, Look(kind), CYLINDER if is_tin else BOX)

    def arm(self, x, y=-0.14):
        """It reaches in from the right, as far as `x`."""
        return Solid((x + 0.6, y, BOARD + 0.09), (1.2, 0.06, 0.08), SKIN)

    def place(self, solid):
        """Its centre in the camera's frame."""
        pose = self._pose(0)
        return (np.asarray(solid.centre) - pose[:3, 3]) @ pose[:3, :3]

    def solids_shown(self, take):
        """(H, W): 0, or 1 + the index into the take's solids."""
        return np.maximum(self._picture(take).solid + 1 - len(self.fittings), 0)

    def frames(self, takes, period=1 / 30):
        count, rng = 0, np.random.default_rng(self.seed)
        for take in takes:
            exact = self._picture(take).frame
            light = np.linspace(*take.light, SIZE[0], dtype=np.float32)
            for _ in range(take.frames):
                yield replace(noisy(exact, rng, light), timestamp=count * period)
                count += 1

    def _pose(self, nudge):
        distance, yaw, pitch = self.view
        return looking_at((0, 0, BOARD + 0.07), distance, yaw + nudge, pitch + nudge, 0)

    def _picture(self, take):
        key = take.solids, take.nudge
        if key not in self._pictures:
            lamps = np.random.default_rng(self.seed)
            solids = [*self.fittings, *take.solids]
            shown = render(solids, CAMERA, self._pose(take.nudge), SIZE, self.textures, lamps)
            self._pictures[key] = shown
        return self._pictures[key]

    def stories(self):
        """By name: the takes, and each expected change as its kind and its product."""
        width, depth, height = self.sizes[1]
        row = tuple(self.product(1, -0.3 + n * (width + 0.004)) for n in range(3))
        front, behind = self.product(3, 0.08), self.product(3, 0.08, self.sizes[3][1] + 0.003)
        tin = self.product(2, 0.26)
        full = (*row, front, behind, tin)

        def without(*gone):
            return tuple(solid for solid in full if solid not in gone)

        def reach(before, after, x, stay=1):
            way = np.linspace(0.45, x, 4).tolist()
            arms = [self.arm(place) for place in way]
            takes = [Take((*before, arm), 1) for arm in arms[:-1]]
            takes += [Take((*before, arms[-1]), stay)]
            return [*takes, *(Take((*after, arm), 1) for arm in arms[::-1]), Take(after)]

        start = [Take(full, 3)]
        new, moved = self.product(4, -0.05, -0.13), self.product(2, -0.12, -0.13)
        twin = self.product(5, row[1].centre[0], size=(width, depth, height))
        small = self.product(6, 0.26, size=(0.05, 0.04, 0.06))
        large = self.product(5, 0.26, size=(0.13, 0.13, 0.21))
        card = replace(
            self.product(0, 0.17, -0.12, (0.12, 0.1, 0.002)), look=Look(0, (0.1, 0.2, 0.8))
        )
        screen = Solid((0.8, -0.25, BOARD + 0.2), (1.6, 0.02, 0.9), Look(tint=(0.2, 0.25, 0.4)))
        cover = replace(screen, centre=(0, -0.45, BOARD + 0.2), size=(3, 0.02, 2))
        lights = [
            ((0.6,) * 3,) * 2,
            ((1.2, 1, 0.7),) * 2,
            ((0.45,) * 3, (1.2,) * 3),
            ((0.03,) * 3,) * 2,
        ]
        stories = {
            "an arm passes": (reach(full, full, -0.35), []),
            "an arm stays": (reach(full, full, -0.1, stay=40), []),
            "the lights change": ([*(Take(full, light=x) for x in lights), Take(full)], []),
            "the camera is nudged": ([Take(full, nudge=0.7), Take(full, nudge=-0.4)], []),
            "put": (reach(full, (*full, new), -0.05), [("put", new)]),
            "a card is put": ([Take((*full, card))], [("put", card)]),
            "taken": (reach(full, without(tin), 0.22), [("taken", tin)]),
            "taken from a row": (reach(full, without(row[1]), -0.25), [("taken", row[1])]),
            "taken from the front": (reach(full, without(front), 0.05), [("taken", front)]),
            "both taken in turn": (
                [Take(without(front)), Take(without(front, behind))],
                [("taken", front), ("taken", behind)],
            ),
            "put back": (
                [Take(without(front)), *reach(without(front), full, 0.05)],
                [("taken", front), ("put", front)],
            ),
            "moved": (reach(full, (*without(tin), moved), -0.1), [("taken", tin), ("put", moved)]),
            "swapped": ([Take((*without(row[1]), twin))], [("taken", row[1]), ("put", twin)]),
            "swapped for a smaller": (
                [Take((*without(tin), small))],
                [("taken", tin), ("put", small)],
            ),
            "swapped for a larger": (
                [Take((*without(tin), large))],
                [("taken", tin), ("put", large)],
            ),
            "hidden for long": ([Take((*full, screen), 130), Take(full)], []),
            "taken while hidden": (
                [Take((*full, screen), 40), Take(without(tin))],
                [("taken", tin)],
            ),
            "taken while all is covered": (
                [Take((*full, cover)), Take(without(tin))],
                [("taken", tin)],
            ),
            "taken in other light": ([Take(without(tin), light=lights[2])], [("taken", tin)]),
            "taken after a nudge": (
                [Take(full, nudge=0.7), Take(without(tin), nudge=0.7)],
                [("taken", tin)],
            ),
        }
        return {name: (start + takes, changes) for name, (takes, changes) in stories.items()}

    def tells(self, changes, expected, within=0.06):
        """Whether the changes are the expected ones, each at its product's place."""
        waiting = list(expected)
        for change in changes:
            place = np.array(change.thing.position or (np.inf,) * 3)
            gaps = [
                np.linalg.norm(place - self.place(solid)) if kind == change.kind else np.inf
                for kind, solid in waiting
            ]
            if min(gaps, default=np.inf) > within:
                return False
            del waiting[np.argmin(gaps)]
        return not waiting


def noisy(frame, rng, light=1.0):
    """Another exposure of one view: noise in colour and depth, and holes that flicker at edges."""
    rgb = frame.rgb * (light * np.float32(rng.normal(1, 0.005)))
    rgb += 3 * rng.standard_normal(rgb.shape, np.float32)
    depth = frame.depth
    noise = rng.standard_normal(depth.shape, np.float32) + waves(depth.shape, 6, rng)
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    lost = rng.random(depth.shape, np.float32) < np.where(step > 0.03 * depth, 0.4, 0.01)
    depth = np.rint(1000 * (depth + 0.0015 * noise * depth**2)) / 1000 * ~lost
    return replace(frame, rgb=rgb.clip(0, 255).astype(np.uint8), depth=depth, pose=None)
