"""A picture of a scene's objects: their outlines, boxes and names."""

import colorsys
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from PIL import Image, ImageDraw

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.boxes import OrientedBox
from depthsight.ros.poses import box_of
from depthsight.scene import Scene, SceneObject
from depthsight.viz.pictures import draw_text, text_width

Colour = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]

_GOLDEN = 0.618034  # of a turn between hues, so that no two near numbers look alike
_SUPPORT = (235, 235, 235)
_TINT = 0.2
_SPECK = 12  # pixels of a picture 640 long; the outline of less would be a blot
_STRAIGHT = 1.0  # pixels that a drawn outline may stray; each of its pieces takes time
_ROOM_SIDE = 48  # samples along a mask's shorter side, among which its tag finds a place
_WIDEST_TAG = 1.6  # of its object's length; a wider class name would hide the neighbours
_TAG_HEIGHT, _TAG_MARGIN, _NAME_LETTERS = 22, 5, 24
_NEAREST = 0.05  # metres; a box that reaches behind the camera cannot be projected
_LARGEST_BOXED = 0.25  # of the picture; the box of a larger thing only crosses the others
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_EDGES = [(a, a + step) for a in range(8) for step in (1, 2, 4) if not a & step]


def objects_picture(scene: Scene, side: int = 1280, *, tight: bool = False) -> Array:
    """(h, w, 3) RGB, `side` pixels long. Each tag starts with the number in `scene.instances`.

    Boxes are the upright ones, or with `tight` those that are turned freely.
    """
    frame, scale = scene.frame, side / max(scene.frame.size)
    size = max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))
    kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    rgb = cv2.resize(frame.rgb, size, interpolation=kind)
    if not scene.objects:
        return rgb
    ids = cv2.resize(scene.instances, size, interpolation=cv2.INTER_NEAREST_EXACT)
    ids = cv2.medianBlur(ids, 5 if scale > 1 else 3)  # so that outlines have no steps
    colours = [_colour(number, thing) for number, thing in enumerate(scene.objects)]
    picture, line = _tinted(rgb, ids, colours), max(1, round(side / 640))
    places = {}
    for number, thing in enumerate(scene.objects):
        x0, y0, x1, y1 = (max(0, round(value * scale)) for value in thing.box)
        mask = np.pad(ids[y0:y1, x0:x1] == number + 1, 1).view(np.uint8)
        corner = x0 - 1, y0 - 1
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
        large = [
            cv2.approxPolyDP(outline, _STRAIGHT, True)
            for outline in outlines
            if cv2.contourArea(outline) > _SPECK * line**2
        ]
        thickness = 1 if thing.is_support else line
        cv2.polylines(picture, large, True, colours[number], thickness, cv2.LINE_AA)
        x, y = _roomiest(mask)
        places[number] = x + corner[0], y + corner[1]
    if frame.camera is not None:
        camera = frame.camera.resized(frame.size, size)
        for thing, colour in zip(scene.objects, colours, strict=True):
            is_large = np.count_nonzero(thing.box_mask) > _LARGEST_BOXED * scene.labels.size
            if not thing.is_support and not is_large and (box := box_of(thing, tight)):
                _draw_box(picture, box, camera, colour)
    return _tagged(picture, scene, places, colours)


def _roomiest(mask: Array) -> Size:
    """The place that lies deepest in a mask with an empty rim."""
    step = 1 + min(mask.shape) // _ROOM_SIDE
    small = cv2.copyMakeBorder(mask[::step, ::step], 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(small, cv2.DIST_L2, 3))[3]
    return step * x, step * y


def _colour(number: int, thing: SceneObject) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN % 1, 0.7, 255)
    return _SUPPORT if thing.is_support else (round(red), round(green), round(blue))


def paler(colour: Sequence[int]) -> tuple[int, ...]:
    """A background for dark text."""
    return tuple((value + 255) // 2 for value in colour)


def _tinted(rgb: Array, ids: Array, colours: list[Colour]) -> Array:
    """Objects keep their colours under a tint, and all else turns dark and nearly grey."""
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    table = np.pad(np.array(colours, np.uint8), ((1, 0), (0, 1)))  # four bytes are taken at once
    tints = cv2.cvtColor(table.take(ids, 0), cv2.COLOR_RGBA2RGB)
    things = cv2.addWeighted(rgb, 1 - _TINT, tints, _TINT, 0)
    return cv2.copyTo(things, (ids > 0).view(np.uint8), cv2.addWeighted(rgb, 0.2, grey, 0.42, 0))


def _draw_box(picture: Array, box: OrientedBox, camera: Camera, colour: Colour) -> None:
    """The edges of the faces that look at the camera."""
    corners = box.centre + (_CORNERS * box.size) @ box.axes
    if corners[:, 2].min() < _NEAREST:
        return
    pixels = (corners / corners[:, 2:]) @ camera.matrix[:2].T
    eye = box.axes @ -box.centre
    shows = np.sign(_CORNERS) * eye > box.size / 2  # by corner, each of its three faces
    edges = [pixels[[a, b]] for a, b in _EDGES if (shows[a] & shows[b]).any()]
    sixteenths = np.rint(np.reshape(edges, (-1, 2, 2)) * 16).astype(np.int32)
    cv2.polylines(picture, list(sixteenths), False, paler(colour), 1, cv2.LINE_AA, 4)


def _tagged(picture: Array, scene: Scene, places: dict[int, Size], colours: list[Colour]) -> Array:
    """Named objects choose first. Where a name finds no room, its number may."""
    image, taken = Image.fromarray(picture), list[Rectangle]()
    for number, thing in sorted(enumerate(scene.objects), key=lambda pair: pair[1].name is None):
        name = thing.name or scene.class_names[thing.label]
        texts = [f"#{number + 1} {shortened(name)}", str(number + 1)]
        x0, y0, x1, y1 = np.multiply(thing.box, image.width / scene.frame.size[0])
        hides = text_width(texts[0]) > _WIDEST_TAG * max(x1 - x0, y1 - y0)
        texts = texts[1:] if hides and thing.name is None else texts
        place_tag(image, texts, places[number], colours[number], taken)
    return np.array(image)


def place_tag(
    image: Image.Image,
    texts: Sequence[str],
    middle: Size,
    colour: Sequence[int],
    taken: list[Rectangle],
) -> None:
    """Write the first of `texts` that finds room near `middle`, and add its place to `taken`."""
    for text in texts:
        width = text_width(text) + 2 * _TAG_MARGIN
        if tag := _free_place(middle, width, image.size, taken):
            ImageDraw.Draw(image).rounded_rectangle(tag, _TAG_MARGIN, paler(colour))
            draw_text(image, (tag[0] + _TAG_MARGIN, tag[1]), text)
            taken.append(tag)
            return


def shortened(name: str) -> str:
    """As much of a name as a tag holds."""
    return name if len(name) <= _NAME_LETTERS else f"{name[: _NAME_LETTERS - 3]}..."


def _free_place(middle: Size, width: int, size: Size, taken: list[Rectangle]) -> Rectangle | None:
    for lift in (0, -0.5, 0.5, -1, 1):
        x = min(max(middle[0] - width // 2, 0), size[0] - width)
        y = min(max(middle[1] + round((lift - 0.5) * _TAG_HEIGHT), 0), size[1] - _TAG_HEIGHT)
        right, low = x + width, y + _TAG_HEIGHT
        if not any(x <= x1 and x0 <= right and y <= y1 and y0 <= low for x0, y0, x1, y1 in taken):
            return x, y, right, low
    return None
