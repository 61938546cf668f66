"""A floor plan: the grid from above, with each thing's outline and name."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from depthsight.frame import Array
from depthsight.geometry.grid import FREE, OCCUPIED, OccupancyGrid
from depthsight.mapping.things import MapObject
from depthsight.viz.objects import Rectangle, paler, place_tag, shortened
from depthsight.viz.palette import palette
from depthsight.viz.pictures import draw_text

_PIXELS_A_METRE = 130
_LONGEST_SIDE, _SHORTEST_LONG_SIDE = 4000, 700  # pixels
_MARGIN = 0.4  # metres
_UNKNOWN, _FREE, _OCCUPIED, _SEEN = (226, 228, 232), (255, 255, 255), (70, 76, 88), (196, 199, 206)
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
_WIDE, _FILLED = 1.1, 0.65  # a wide thing that fills less of its box, such as an L, keeps its shape
_ROUNDING = 0.12  # metres; narrower gaps in a thing's outline are closed
_MOST_POINTS = 500_000


def floor_plan(
    grid: OccupancyGrid,
    cloud: Array,
    things: Sequence[MapObject],
    class_names: Sequence[str],
    grid_from_world: Array,
) -> Array:
    """(H, W, 3) RGB with the grid's x to the right and its y up, and a bar of one metre."""
    flat = grid_from_world[:2, :3]
    points = cloud["xyz"][:: 1 + len(cloud) // _MOST_POINTS] @ flat.T
    bounds = np.array([points.min(0), points.max(0)]) if len(points) else np.zeros((2, 2))
    low, high = bounds[0] - _MARGIN, bounds[1] + _MARGIN
    length = (high - low).max()
    scale = np.clip(_PIXELS_A_METRE, _SHORTEST_LONG_SIDE / length, _LONGEST_SIDE / length)
    width, height = np.ceil((high - low) * scale).astype(int).tolist()

    def pixels(places: Array) -> Array:
        return np.asarray((places - (low[0], high[1])) * (scale, -scale))

    shades = np.array([_UNKNOWN, _FREE, _OCCUPIED], np.uint8)
    states = (grid.cells == FREE) + np.uint8(2) * (grid.cells == OCCUPIED)
    x, y = pixels(np.add(grid.origin, grid.resolution / 2))
    step = grid.resolution * scale
    states = cv2.warpAffine(
        states, np.array([[step, 0, x], [0, -step, y]]), (width, height), flags=cv2.INTER_NEAREST
    )
    picture = shades[states.astype(np.uint8, copy=False)]
    if not states.any():  # without a floor, the surfaces give the eye something to hold
        columns, rows = pixels(points).astype(int).T
        picture[rows, columns] = _SEEN

    colours = palette(class_names).tolist() if things else []
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(_ROUNDING * scale) + 1,) * 2)
    for thing in sorted(
        things, key=lambda thing: (thing.box.centre @ thing.up) + thing.size[2] / 2
    ):
        places = np.rint(pixels(thing.points @ flat.T)).astype(np.int32)
        outlines = _outlines(places, kernel)
        (length, width, _), area = thing.size, sum(map(cv2.contourArea, outlines)) / scale**2
        if width < _WIDE or area > _FILLED * length * width:
            corners = thing.box.centre + _CORNERS * (length, width) @ thing.box.axes[:2]
            outlines = [np.rint(pixels(corners @ flat.T)).astype(np.int32)]
        cv2.fillPoly(picture, outlines, paler(paler(colours[thing.label])))
        cv2.polylines(picture, outlines, True, colours[thing.label], 1, cv2.LINE_AA)
    cv2.line(picture, (12, height - 12), (12 + round(scale), height - 12), _OCCUPIED, 3)

    image, taken = Image.fromarray(picture), list[Rectangle]()
    draw_text(image, (12, height - 36), "1 m")
    for thing in sorted(things, key=lambda thing: (thing.name is None, -len(thing.points))):
        middle = np.rint(pixels(flat @ np.median(thing.points, 0))).astype(int).tolist()
        texts = f"#{thing.id} {shortened(thing.name or class_names[thing.label])}", str(thing.id)
        place_tag(image, texts, (middle[0], middle[1]), colours[thing.label], taken)
    return np.array(image)


def _outlines(places: Array, kernel: Array) -> Sequence[Array]:
    """Smooth polygons around (N, 2) pixels."""
    corner = places.min(0) - len(kernel)
    mask = np.zeros((np.ptp(places, axis=0) + 2 * len(kernel) + 1)[::-1], np.uint8)
    mask[tuple((places - corner).T[::-1])] = 1
    mask = cv2.morphologyEx(cv2.dilate(mask, np.ones((3, 3), np.uint8)), cv2.MORPH_CLOSE, kernel)
    found = cv2.findContours(
        mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner.tolist()
    )
    return [cv2.approxPolyDP(outline, 1.5, True) for outline in found[0]]
