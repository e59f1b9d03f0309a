"""The quickest ways into a dimod model, whose filling is most of a large export."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import dimod
import numpy as np

from qdsl.ir.arrays import Array, Sparse, row_of
from qdsl.targets.qubo.coefficients import Coefficients

_SHORT, _MAX_DENSE = 64, 4096  # variables
_SAMPLE = 4096  # couplings
_TILE_BITS, _TILE_ROWS = 8, 512
_MIN_MEAN_DEGREE = 512  # shorter neighbourhoods fit the processor's cache in any order


def as_bqm(coefficients: Coefficients, spin: bool, labels: Sequence[Hashable] | None = None) -> dimod.BQM:
    """From a dense matrix dimod appends each term, where from a list it searches for its place."""
    linear, upper, offset = coefficients
    bqm, dense = dimod.BQM(dimod.SPIN if spin else dimod.BINARY), _dense_bits(upper)
    if dense == len(linear) > 0:
        matrix = upper.toarray()
        del coefficients, upper  # so that dimod may have their memory
        bqm.add_quadratic_from_dense(matrix)
    elif dense:
        bqm.add_quadratic_from_dense(upper[:dense, :dense].toarray())
        rest = upper[:, dense:]
        _add_listed(bqm, row_of(rest), rest.indices + dense, rest.data, len(linear))
    else:
        _add_listed(bqm, row_of(upper), upper.indices, upper.data, len(linear))
    bqm.add_linear_from_array(linear)
    bqm.offset = offset
    if labels is not None:
        bqm.relabel_variables(dict(enumerate(labels)))
    return bqm


def _dense_bits(upper: Sparse) -> int:
    """How many of the first bits are best given as a matrix: half or more of their pairs are coupled.

    The user's variables come first, so these are all of a dense model's bits but its slacks.
    """
    size, count = upper.shape[0], len(upper.data)
    if size <= _SHORT or (size <= _MAX_DENSE and size**2 <= 4 * count):
        return int(size)
    if (stride := count // _SAMPLE) < 8:
        return 0
    bits = np.sort(upper.indices[::stride]) + 1.0
    gain = np.where(bits <= _MAX_DENSE, 4 * stride * np.arange(len(bits)) - bits**2, 0)
    return int(bits[gain.argmax()]) if gain.max() > count / 4 else 0


def _add_listed(bqm: dimod.BQM, rows: Array, columns: Array, values: Array, size: int) -> None:
    add = bqm.data.add_quadratic_from_arrays
    if 2 * len(rows) <= _MIN_MEAN_DEGREE * size:
        add(rows, columns, values)
        return
    # dimod searches both ends' neighbourhoods for each term. In tiles those stay in the cache, and
    # each still gets its neighbours in rising order, so that nothing is shifted.
    tile_type, height = np.min_scalar_type(size >> _TILE_BITS), _TILE_ROWS * len(rows) // size
    for start in range(0, len(rows), height):
        band = slice(start, start + height)
        order = (columns[band] >> _TILE_BITS).astype(tile_type).argsort(kind="stable")
        add(*(each[band].take(order) for each in (rows, columns, values)))
