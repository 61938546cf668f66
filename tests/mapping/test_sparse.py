import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depthsight.mapping.sparse import LIMIT, SparseGrid

coordinates = st.integers(-70, 70) | st.integers(-LIMIT, LIMIT)
cells = st.lists(st.tuples(coordinates, coordinates, coordinates), max_size=30, unique=True)


def columns(listed):
    return np.array(listed, np.int32).reshape(-1, 3).T


@given(cells, cells, cells)
def test_it_holds_what_a_dictionary_holds(first, second, others):
    grid, known = SparseGrid(), {}
    for start, listed in ((1, first), (100, second), (None, first[::2])):
        rows = [0 if start is None else start + at for at in range(len(listed))]
        grid.put(columns(listed), np.array(rows, np.int32))
        known.update(zip(listed, rows, strict=True))
    asked = first + second + others
    assert grid.get(columns(asked)).tolist() == [known.get(cell, 0) for cell in asked]
    assert sorted(grid.rows()) == sorted(row for row in known.values() if row)
    near = {row for cell, row in known.items() if row and max(map(abs, cell)) <= 50}
    assert near <= set(grid.rows_in(grid.blocks_between(np.full(3, -50), np.full(3, 50))[0]))


@given(cells)
def test_the_order_of_the_rows_does_not_depend_on_when_they_came(listed):
    grids, pairs = (SparseGrid(), SparseGrid()), list(enumerate(listed, 1))
    for grid, order in zip(grids, (pairs, pairs[::-1]), strict=True):
        for row, cell in order:
            grid.put(columns([cell]), row)
    assert grids[0].rows().tolist() == grids[1].rows().tolist()
