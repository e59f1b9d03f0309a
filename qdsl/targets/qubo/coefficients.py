"""Coefficients as arrays, whole or by origin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse


class Coefficients(NamedTuple):
    """``offset + linear @ x + x @ upper @ x``; ``upper`` is strictly triangular, sorted and free of zeros."""

    linear: Array
    upper: Sparse
    offset: float


class Provenance(NamedTuple):
    """Coefficients over (label, bit) pairs, sorted by label. No coupling joins two labels."""

    label: Array
    bit: Array
    linear: Array
    upper: Sparse


def with_data(upper: Sparse, data: Array) -> Sparse:
    """Other values at the same positions. The index arrays are shared."""
    return sparse.csr_array((data, upper.indices, upper.indptr), shape=upper.shape)


def triangle(u: Array, v: Array, values: Array, size: int) -> Sparse:
    """Couplings in any order and orientation, added up."""
    upper = sparse.csr_array((values, (np.minimum(u, v), np.maximum(u, v))), shape=(size, size), dtype=float)
    upper.eliminate_zeros()
    return upper


def lookup(matrix: Sparse, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]).ravel() if len(rows) else np.zeros(0, dtype=matrix.dtype)


def incident(upper: Sparse) -> Array:
    """The sum of each bit's couplings."""
    ones = np.ones(upper.shape[0])
    return np.asarray(upper @ ones + ones @ upper)


def largest(*arrays: Array) -> float:
    return float(max(max(each.max(initial=0.0), -each.min(initial=0.0)) for each in arrays))


def in_bits(ising: Coefficients) -> Coefficients:
    h, upper, offset = ising
    return Coefficients(
        2 * (h - incident(upper)),
        with_data(upper, 4 * upper.data),
        float(offset - h.sum() + upper.data.sum()),
    )


def evaluate(form: Coefficients, values: Array) -> Array:
    """The energy of each row of ``values``."""
    columns = np.ascontiguousarray(values.T, dtype=float)
    pairs = np.einsum("is,is->s", columns, form.upper @ columns)
    return np.asarray(form.offset + form.linear @ columns + pairs)
