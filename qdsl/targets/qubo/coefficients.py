"""Coefficients as arrays, whole or by origin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, any_by, is_whole, row_of, sum_by

_TIE_BREAK = 1e-9  # less than one coupling, however many bits there are


class Coefficients(NamedTuple):
    """``offset + linear @ x + x @ upper @ x``; ``upper`` is strictly triangular, sorted and free of zeros."""

    linear: Array
    upper: Sparse
    offset: float

    @property
    def peak(self) -> float:
        """The largest magnitude, the offset apart."""
        return largest(self.linear, self.upper.data)

    @property
    def is_whole(self) -> bool:
        """The offset apart. The first few couplings usually settle it."""
        return all(is_whole(each).all() for each in (self.linear, self.upper.data[:1000], self.upper.data))


class Shares(NamedTuple):
    """Terms of the fields, or of the couplings: ``label[k]`` adds ``value[k]`` to that at ``position[k]``."""

    label: Array
    position: Array
    value: Array

    def take(self, index: Array) -> Shares:
        return Shares(*(column[index] for column in self))


class Provenance(NamedTuple):
    """Coefficients over (label, bit) pairs, sorted by label. No coupling joins two labels."""

    label: Array
    bit: Array
    linear: Array
    upper: Sparse

    @property
    def main_label(self) -> int:
        """The one with most couplings, and among those with most bits."""
        return int(sum_by(self.label, np.diff(self.upper.indptr) + _TIE_BREAK, 1).argmax())

    def shares_in(self, total: Sparse) -> Shares:
        """Of the couplings stored in ``total``, but for the main label's alone, which may be millions.

        The main label's shares come last.
        """
        main = self.main_label
        rows, own = np.flatnonzero(self.label != main), np.flatnonzero(self.label == main)
        if not (terms := self.upper[rows]).nnz:
            return Shares(rows[:0], rows[:0], terms.data)
        row, numbered = rows[row_of(terms)], np.arange(1, total.nnz + 1, dtype=total.indices.dtype)
        position = lookup(with_data(total, numbered), self.bit[row], self.bit[terms.indices]) - 1
        minor = Shares(self.label[row], position, terms.data).take(position >= 0)
        met, copy = np.flatnonzero(any_by(minor.position, total.nnz)), np.full(total.shape[0], -1)
        copy[self.bit[own]] = own
        u, v = (copy[end] for end in ends(total, met))
        values = np.where((u >= 0) & (v >= 0), lookup(self.upper, u, v), 0.0)
        return Shares(*map(np.append, minor, Shares(np.full(len(met), main), met, values).take(values != 0)))


def listed(linear: Array, upper: Sparse) -> tuple[Array, Array, Array]:
    """The two bits and the value of each term. The fields come first, and have the same bit twice."""
    single = np.flatnonzero(linear)
    u, v = np.append(single, row_of(upper)), np.append(single, upper.indices)
    return u, v, np.append(linear[single], upper.data)


def added_up(u: Array, v: Array, values: Array, size: int) -> tuple[Array, Sparse]:
    """The fields and couplings of listed terms."""
    field = u == v
    return sum_by(u[field], values[field], size), triangle(u[~field], v[~field], values[~field], size)


def ends(upper: Sparse, positions: Array) -> tuple[Array, Array]:
    """The two bits of some stored couplings."""
    return np.searchsorted(upper.indptr, positions, side="right") - 1, upper.indices[positions]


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
    constant = float(offset - h.sum() + upper.data.sum())
    return Coefficients(2 * (h - incident(upper)), with_data(upper, 4 * upper.data), constant)


def evaluate(form: Coefficients, values: Array) -> Array:
    """The energy of each row of ``values``."""
    columns = np.ascontiguousarray(values.T, dtype=float)
    pairs = np.einsum("is,is->s", columns, form.upper @ columns)
    return np.asarray(form.offset + form.linear @ columns + pairs)
