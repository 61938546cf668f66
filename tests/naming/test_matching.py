from dataclasses import replace

import numpy as np
import pytest

from depthsight.naming.descriptors import BINS, Description, Query
from depthsight.naming.matching import Index
from depthsight.naming.patches import CODE_NORM, CODE_WIDTH


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def view(rng):
    codes = np.rint(CODE_NORM * unit(rng.normal(size=(12, CODE_WIDTH)))).astype(np.int8)
    return Description(codes, unit(rng.normal(size=(4, 384))), *unit(rng.random((2, BINS)) ** 9), 0)


def query_of(view, **changes):
    exposed = np.tile(view.as_seen, (5, 1))
    return replace(Query(view.codes[:6], view.wholes[1], view.balanced, exposed, 0), **changes)


def test_the_shortlist_of_a_large_index_keeps_the_view_that_a_part_is_of():
    rng = np.random.default_rng(0)
    views = [Description.from_bytes(view(rng).to_bytes()) for _ in range(3000)]
    index = Index([str(row) for row in range(len(views))], views)
    for row in range(0, 3000, 100):
        assert index.match(query_of(views[row])).name == str(row)


def test_a_view_between_two_of_one_object_is_nearer_than_either():
    rng = np.random.default_rng(0)
    one, other = view(rng), view(rng)
    other = replace(other, wholes=one.wholes)
    codes = np.concatenate([one.codes[:6], other.codes[:6]])
    between = query_of(one, codes=codes, balanced=unit(one.balanced + other.balanced))
    pooled, apart = (Index(names, [one, other]).match(between).distance for names in ("aa", "ab"))
    assert pooled < 0.25 * apart


@pytest.mark.parametrize(
    ("log_size", "hidden", "name"), [(-0.7, 0.4, "a"), (-0.7, 0, None), (0.7, 0.4, None)]
)
def test_hiding_excuses_a_smaller_size_and_no_larger_one(log_size, hidden, name):
    enrolled = view(np.random.default_rng(0))
    query = query_of(enrolled, log_size=log_size, hidden=hidden)
    assert Index("a", [enrolled]).match(query).name == name
