"""Index arithmetic on ragged data."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qdsl.errors import check_size
from qdsl.ir.axes import LabelledShape

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Sparse: TypeAlias = Any  # a SciPy sparse array

_LONG = 20_000
_positions = np.arange(0)


def positions(shape: Shape) -> Array:
    """Each element's flat position. Small ones share a buffer, so a loop of ``y[i]`` is linear in time."""
    global _positions
    size = math.prod(shape)
    check_size(size, "indexing an expression")
    if size > 1 << 22:
        return np.arange(size).reshape(shape)
    buffer = _positions  # another thread may replace it
    if size > len(buffer):
        buffer = _positions = np.arange(size)
    return buffer[:size].reshape(shape)


def offsets(lengths: Array) -> Array:
    """Where each run starts, and after them the total."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(lengths, out=starts[1:], dtype=np.int64)
    return starts


def ranges(starts: Array, lengths: Array) -> Array:
    """``arange(start, start + length)`` for each pair, joined."""
    bounds = offsets(lengths)
    joined: Array = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(lengths)
    return joined


def counting(counts: Array) -> tuple[Array, Array]:
    """Each position as often as its count, and beside it 0, 1, 2, …"""
    check_size(counts.sum(dtype=float), "listing the values of numbers or tables")
    return np.arange(len(counts)).repeat(counts), ranges(0 * counts, counts)


def row_of(matrix: Sparse) -> Array:
    """The row of each stored entry of a CSR matrix."""
    if len(matrix.indices) > _LONG and matrix.format == "csr":  # five times as fast as np.repeat
        return np.asarray(matrix.tocoo(copy=False).row, dtype=matrix.indices.dtype)
    return np.arange(matrix.shape[0], dtype=matrix.indices.dtype).repeat(row_lengths(matrix))


def row_lengths(matrix: Sparse) -> Array:
    lengths: Array = matrix.indptr[1:] - matrix.indptr[:-1]
    return lengths


def run_starts(*keys: Array) -> Array:
    """The positions at which any of the keys changes."""
    changed = np.empty(len(keys[0]), dtype=bool)
    changed[:1] = True
    np.not_equal(keys[0][1:], keys[0][:-1], out=changed[1:])
    for key in keys[1:]:
        changed[1:] |= key[1:] != key[:-1]
    return changed.nonzero()[0]


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest of some numbers, in a quarter of the time of ``min`` and ``max`` if few."""
    return values.item(values.argmin()), values.item(values.argmax())


def is_rising(values: Array) -> bool:
    """Strictly."""
    return not np.count_nonzero(values[1:] <= values[:-1])


def spread(values: Any, count: int, dtype: Any = None) -> Array:
    """``np.full`` along one axis, in half its time: a new array from a number, or from as many."""
    array = np.empty(count, dtype or np.asarray(values).dtype)
    array[:] = values
    return array


def unique(values: Array) -> Array:
    """``np.unique`` of whole numbers. NumPy's own hashes them first, which takes several times as long."""
    ordered = np.sort(values, axis=None)
    return np.asarray(ordered[run_starts(ordered)])


def sum_by(group: Array, values: Array, count: int) -> Array:
    return np.bincount(group, values, count) if len(group) else np.zeros(count)


def max_by(group: Array, values: Array, count: int, initial: float = 0.0) -> Array:
    largest = spread(initial, count, float)
    np.maximum.at(largest, group, np.asarray(values, dtype=float))  # casting inside is far slower
    return largest


def min_by(group: Array, values: Array, count: int) -> Array:
    least = spread(np.inf, count, float)
    np.minimum.at(least, group, np.asarray(values, dtype=float))
    return least


def any_by(group: Array, count: int) -> Array:
    """Which of ``count`` groups occur."""
    seen = np.zeros(count, dtype=bool)
    seen[group] = True
    return seen


def first_true(mask: Array) -> int | None:
    return int(mask.argmax()) if np.count_nonzero(mask) else None


def is_among(tags: Array, wanted: tuple[int, ...]) -> Array:
    """``np.isin`` for a few members of an enumeration, in a tenth of its time."""
    found: Array = tags == wanted[0]
    for each in wanted[1:]:
        found |= tags == each
    return found


def is_whole(values: Array) -> Array:
    return np.asarray(values == np.rint(values))


def are_whole(values: Array) -> bool:
    if values.size > _LONG and not are_whole(values.flat[:_LONG]):  # the first few usually settle it
        return False
    return not np.count_nonzero(values != np.rint(values))


@np.errstate(invalid="ignore", over="ignore")
def times(left: Array, right: Array | float) -> Array:
    """A product of bounds, where zero times an unbounded number is zero."""
    product: Array = left * right
    product[np.isnan(product)] = 0.0
    return product


def subscript(flat: int, shape: Shape) -> str:
    """``[1][2]`` or ``[north][night]`` for an element of an array, and nothing for a scalar."""
    written, texts = "", shape.subscripts if isinstance(shape, LabelledShape) else None
    for axis in reversed(range(len(shape))):
        flat, index = divmod(flat, shape[axis])
        written = (texts[axis][index] if texts else f"[{index}]") + written
    return written
