"""Which of a mask's samples lie on its object, and which on what shows behind it or before it.

Depths are compared in breadths: the root of the area that the object covers across the view.
"""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import ranked
from depthsight.objects.samples import INSIDE_SAMPLES, Samples

_LEAST_SAMPLES = 6
_LEAST_CORE = 16  # samples; with fewer, the whole mask has to serve
_SPARSEST = 0.2  # the share of an object that has to lie in one breadth of depth
_SPARSEST_PERSON = 0.3  # a body is compact, and its mask often takes in a chair or a wall
_GAP = 0.1  # breadths of empty depth, past which emptiness costs more
_GAP_COST = 3.0
_STEEP = 1.0  # metres of depth a metre sideways, past which a plane thins its samples out
_RUN = 6  # samples that have to agree on a plane
_AGREEMENT = 0.9
_TIP = 0.2  # breadths that a corner may reach past the depths that hold the object's bulk
_LONGEST_TOP = 1.5  # breadths; or that a level top may
_LEVEL_TOP = 0.015  # breadths of height within which a top is level


def own_points(samples: Samples, level: Array, is_person: Array) -> tuple[Array, Array]:
    """The inside and outline points on the objects, along the rows of `level`; the rest are NaN.

    Also (3, objects), each object's point of median depth in the camera's frame.
    """
    z = samples.inside[2]
    is_measured = z == z
    is_core = samples.is_core & is_measured
    has_core = is_core.sum(1) >= _LEAST_CORE
    is_sure = np.where(has_core[:, None], is_core, is_measured)
    count = is_sure.sum(1)
    depths = np.where(is_sure & (count >= _LEAST_SAMPLES)[:, None], z, np.inf)
    order = depths.argsort() + np.arange(0, z.size, INSIDE_SAMPLES)[:, None]
    ordered = np.where(depths < np.inf, z, np.nan).take(order)
    median = ranked(ordered, count // 2)
    middle = samples.inside.reshape(3, -1).take(ranked(order, count // 2), 1)
    middle[:, np.isnan(median)] = np.nan
    breadth = np.sqrt(samples.area) * median

    # Samples lie evenly in the picture, so they are sparse along a plane that runs into depth.
    slope = _shared_gradient(samples.gradient.reshape(2, -1).take(order, 1), ordered) * ordered
    remoteness = ordered / median[:, None]
    sparseness = 1 + np.maximum(slope - _STEEP, 0) * remoteness * remoteness * remoteness
    sparsest = np.where(is_person, _SPARSEST_PERSON, _SPARSEST).astype(np.float32)[:, None]
    first, last = _bulk(ordered / breadth[:, None], sparseness, count, sparsest)
    near, far = ranked(ordered, first)[:, None], ranked(ordered, last)[:, None]
    inside = (z >= near) & (z <= far) & (is_sure | samples.is_thin)
    z, breadth = samples.outline[2], breadth[:, None]
    reach = far + _TIP * breadth * ranked(sparseness, last)[:, None]
    keep = np.concatenate([inside, (z >= near - _TIP * breadth) & (z <= reach)], 1)

    # A top that is seen at a grazing angle has an outline but hardly an inside. Seen from above,
    # whatever else lies that far behind the object also lies lower than it.
    points = np.concatenate([samples.inside, samples.outline], 2)
    points = (level @ points.reshape(3, -1)).reshape(points.shape)
    heights = np.sort(np.where(keep, points[2], np.nan))
    top = ranked(heights, np.maximum(keep.sum(1) - _RUN, 0))[:, None]
    scatter = samples.noise * z * np.abs(top)  # noise lifts the highest points by about this much
    allowed = breadth * _LEVEL_TOP + 2 * scatter
    on_top = np.abs(points[2, :, INSIDE_SAMPLES:] + scatter - top) < allowed
    on_top &= ((far - z) * top > allowed * z) & (z > far) & (z < far + _LONGEST_TOP * breadth)
    keep[:, INSIDE_SAMPLES:] |= on_top & (on_top.sum(1) >= _RUN)[:, None]
    points *= np.where(keep, np.float32(1), np.float32(np.nan))
    return points, middle


def _shared_gradient(gradient: Array, depths: Array) -> Array:
    """Its size where it is that of the samples just nearer, as on a plane; elsewhere 0.

    The ramps into which sensors smear a jump are steep too, but each faces its own way.
    """
    known = gradient[0] + gradient[1] + depths > -np.inf
    x, y = np.where(known, gradient, np.float32(0))
    total_x, total_y, squares, count = (
        cv2.boxFilter(values, -1, (_RUN, 1), anchor=(_RUN - 1, 0), normalize=False)
        for values in (x, y, x * x + y * y, known.astype(np.float32))
    )
    shared = total_x * total_x + total_y * total_y
    agree = (shared > _AGREEMENT * count * squares) & (2 * count > _RUN)
    return np.asarray(agree * np.sqrt(shared) / np.maximum(count, 1))


def _bulk(ordered: Array, sparseness: Array, count: Array, sparsest: Array) -> tuple[Array, Array]:
    """The first and last of each object's sorted depths that lie on it.

    From the median, the range grows each way as far as the share of samples that it gains is worth
    the depth that it adds. Background that shows through a mask is little, and far behind.
    """
    steps = (ordered[:, 1:] - ordered[:, :-1]) / np.minimum(sparseness[:, 1:], sparseness[:, :-1])
    costs = sparsest * (steps + _GAP_COST * np.maximum(steps - _GAP, 0))
    worth = np.zeros(ordered.shape, np.float32)
    gains = 1 / np.maximum(count, 1).astype(np.float32)[:, None] - costs
    np.cumsum(np.fmax(gains, -1), 1, out=worth[:, 1:])
    beyond = np.arange(ordered.shape[1]) - count[:, None] // 2
    first = np.where(beyond <= 0, worth, np.inf).argmin(1)
    return first, np.where(beyond >= 0, worth, -np.inf).argmax(1)
