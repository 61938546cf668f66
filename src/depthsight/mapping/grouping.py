"""Joins a map's parts into things, by what all frames together said of each pair."""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from depthsight.frame import Array
from depthsight.mapping.parts import Part

_JOIN = 0.4  # the share of the evidence that has to speak for one thing
_DOUBT = 0.1  # evidence against any pair, in frames that show both parts whole
_TOUCH = 1.5  # evidence from touching all along; the likeness of their classes is its share for
_WHOLE_SEAM = 2.0  # pairs of neighbouring voxels for each voxel of the smaller part


def group_parts(
    numbers: Array, parts: Sequence[Part], sizes: Array, classes: Array, touching: Array
) -> Array:
    """For each part, the index of the part that stands for its group.

    Args:
        numbers, parts, sizes: (P,) each part's number, record and count of voxels.
        classes: (P, classes) their mean probabilities.
        touching: (2, N) the indices of the two parts, for each pair of neighbouring voxels.
    """
    index = {number: at for at, number in enumerate(numbers.tolist())}
    # For each pair: evidence for, all evidence, and neighbouring voxels.
    edges: list[dict[int, Array]] = [{} for _ in parts]
    for a, part in enumerate(parts):
        for number, link in part.links.items():
            if (b := index.get(number)) is not None:
                edges[a][b] = edges[b][a] = np.array([*link, 0.0])
    seams = coo_array((np.ones(touching.shape[1]), np.sort(touching, 0)), (len(parts),) * 2)
    seams.sum_duplicates()
    for a, b, count in zip(seams.row.tolist(), seams.col.tolist(), seams.data, strict=True):
        edges[b][a] = edges[a].setdefault(b, np.zeros(3))
        edges[a][b][2] = count
    sizes, classes = sizes.astype(float), classes.copy()

    def support(a: int, b: int) -> float:
        together, judged, seam = edges[a][b].tolist()
        touch = _TOUCH * min(1, seam / (_WHOLE_SEAM * min(sizes[a], sizes[b]))) ** 0.5
        likeness = np.sqrt(classes[a] * classes[b]).sum() ** 2
        return float((together + touch * likeness) / (judged + touch + _DOUBT))

    queue = [(-support(a, b), a, b) for a in range(len(parts)) for b in edges[a] if a < b]
    heapq.heapify(queue)
    leaders = np.arange(len(parts))
    while queue and -queue[0][0] > _JOIN:
        queued, a, b = heapq.heappop(queue)
        if b not in edges[a] or -queued != support(a, b):
            continue
        a, b = (a, b) if sizes[a] >= sizes[b] else (b, a)
        classes[a] = (sizes[a] * classes[a] + sizes[b] * classes[b]) / (sizes[a] + sizes[b])
        sizes[a] += sizes[b]
        leaders[b] = a
        for other, edge in edges[b].items():
            del edges[other][b]
            if other != a:
                edges[a][other] = edges[other][a] = edge + edges[a].get(other, 0)
        edges[b] = {}
        for other in edges[a]:
            heapq.heappush(queue, (-support(a, other), a, other))
    while (leaders != leaders[leaders]).any():
        leaders = leaders[leaders]
    return leaders
