"""An index from the cells of an unbounded grid to row numbers, in memory that follows its use.

Cells lie in blocks and blocks in chunks. A lookup is a search among the few chunks and two table
reads, so it costs the same in a room and in a warehouse. Cells are (3, N) int32.
"""

import numpy as np

from depthsight.frame import Array

BLOCK = 4
"""Cells along a block's side."""
LIMIT = 1 << 17
"""Cells from the origin, within which float32 still tells places inside a cell apart."""

_BLOCK_BITS, _CHUNK_BITS = 2, 4
_SPAN_BITS = _BLOCK_BITS + _CHUNK_BITS
_KEY_BITS = 14
_KEY_MIDDLE = 1 << _KEY_BITS - 1
_SPARE_BYTES = 1 << 21


def make_room(table: Array, rows: int) -> None:
    """Lengthen `table` in place, with zeros. No view of it may be alive.

    Allocators move large arrays without copying them, so neither time nor memory has a peak.
    """
    if rows > len(table):
        table.resize((rows + _SPARE_BYTES // table.strides[0], *table.shape[1:]), refcheck=False)


class SparseGrid:
    """0 stands for an empty cell. Chunk 0 and block 0 stay empty, and stand for those missing."""

    def __init__(self) -> None:
        self._keys = np.array([np.iinfo(np.int64).max])  # of the chunks, sorted
        self._chunk_of_key = np.zeros(1, np.int32)
        self._chunks = np.zeros((1, 1 << 3 * _CHUNK_BITS), np.int32)
        self._blocks = np.zeros((1, 1 << 3 * _BLOCK_BITS), np.int32)
        self._block_count = 1

    def get(self, cells: Array) -> Array:
        """(N,) the row of each cell, or 0."""
        blocks = self._chunks.take(self._block_slots(cells))
        return self._blocks.take(_slots(blocks, cells, _BLOCK_BITS))

    def put(self, cells: Array, rows: Array | int) -> None:
        """Give the cells these rows; 0 empties them."""
        self._add_chunks(_chunk_keys(cells))
        slots = self._block_slots(cells)
        missing = np.unique(slots[self._chunks.take(slots) == 0])
        self._chunks.put(missing, np.arange(len(missing)) + self._block_count)
        self._block_count += len(missing)
        make_room(self._blocks, self._block_count)
        self._blocks.put(_slots(self._chunks.take(slots), cells, _BLOCK_BITS), rows)

    def blocks_between(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The blocks of all chunks that touch a box: their numbers, and (3, N) float32 middles."""
        corners = _unpacked(self._keys[:-1], _KEY_BITS) - _KEY_MIDDLE << _SPAN_BITS
        touches = (corners <= high[:, None]) & (corners + (1 << _SPAN_BITS) >= low[:, None])
        near = np.flatnonzero(touches.all(0))
        table = self._chunks.take(self._chunk_of_key[near], 0)
        slots = np.flatnonzero(table != 0)
        chunks, within = slots >> 3 * _CHUNK_BITS, _unpacked(slots.astype(np.int32), _CHUNK_BITS)
        firsts = corners[:, near].take(chunks, 1) + (within << _BLOCK_BITS)
        return table.take(slots), firsts.astype(np.float32) + BLOCK / 2

    def rows_in(self, blocks: Array) -> Array:
        """The rows of the cells of these blocks."""
        rows = self._blocks.take(blocks, 0).ravel()
        return rows.take(np.flatnonzero(rows != 0))

    def rows(self) -> Array:
        """All rows, in an order that depends on their cells alone."""
        blocks = self._chunks.take(self._chunk_of_key, 0)
        return self.rows_in(blocks[blocks != 0])

    def _block_slots(self, cells: Array) -> Array:
        keys = _chunk_keys(cells)
        places = self._keys.searchsorted(keys)
        chunks = self._chunk_of_key.take(places) * (self._keys.take(places) == keys)
        return _slots(chunks, cells >> _BLOCK_BITS, _CHUNK_BITS)

    def _add_chunks(self, keys: Array) -> None:
        new = np.unique(keys[self._keys.take(self._keys.searchsorted(keys)) != keys])
        if len(new):
            places, numbers = self._keys.searchsorted(new), np.arange(len(new)) + len(self._keys)
            self._keys = np.insert(self._keys, places, new)
            self._chunk_of_key = np.insert(self._chunk_of_key, places, numbers)
            make_room(self._chunks, len(self._keys))


def _chunk_keys(cells: Array) -> Array:
    x, y, z = (cells >> _SPAN_BITS).astype(np.int64) + _KEY_MIDDLE
    return np.asarray((x << _KEY_BITS | y) << _KEY_BITS | z)


def _slots(tables: Array, places: Array, bits: int) -> Array:
    """Flat indices into tables that are `bits` wide along each axis."""
    x, y, z = places & (1 << bits) - 1
    return np.asarray(tables.astype(np.intp) << 3 * bits | (x << bits | y) << bits | z)


def _unpacked(keys: Array, bits: int) -> Array:
    return np.asarray(np.stack([keys >> 2 * bits, keys >> bits, keys]) & (1 << bits) - 1)
