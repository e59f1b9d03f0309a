"""Making SciPy's sparse arrays cheaply, and without importing them before one is needed."""

from __future__ import annotations

import sys
from functools import lru_cache

import numpy as np
import scipy

from qdsl.ir.arrays import Array, Sparse, is_rising, offsets, ranges, row_lengths, row_of, run_starts

_SMALL = 2048  # rows, columns and entries; beside more, SciPy's checks take no time


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(scipy.sparse.issparse(value))


def is_matrix(value: object) -> bool:
    """Whether its ``*`` is the matrix product."""
    return isinstance(value, np.matrix) or (is_sparse(value) and isinstance(value, scipy.sparse.spmatrix))


def csr(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Sparse:
    """From arrays that are known to fit together. It keeps them, unless their type must change."""
    if max(*shape, len(data)) > _SMALL:
        return scipy.sparse.csr_array((data, indices, indptr), shape=shape)
    matrix = object.__new__(type(blank := _blank(*shape)))
    vars(matrix).update(vars(blank))  # a shallow copy
    matrix.data = data
    matrix.indices, matrix.indptr = indices.astype(np.int32, copy=False), indptr.astype(np.int32, copy=False)
    return matrix


def empty(shape: tuple[int, int]) -> Sparse:
    return csr(np.zeros(0), np.zeros(0, dtype=np.int32), np.zeros(shape[0] + 1, dtype=np.int32), shape)


def summed(row: Array, column: Array, values: Array, size: int) -> Sparse:
    """A sorted square matrix from entries in any order. Those in one place are added up."""
    if max(size, len(values)) > _SMALL:
        return scipy.sparse.csr_array((values, (row, column)), shape=(size, size))
    keys = row * size + column
    if not is_rising(keys):
        order = keys.argsort(kind="stable")
        starts = run_starts(keys[order])
        row, column, values = (
            row[order[starts]],
            column[order[starts]],
            np.add.reduceat(values[order], starts),
        )
    return csr(values.copy(), column.copy(), offsets(np.bincount(row, minlength=size)), (size, size))


def plus(left: Sparse, right: Sparse) -> Sparse:
    """The sum of square matrices, which may be one of them, and may store zeros."""
    if not left.nnz or not right.nnz:
        return left if left.nnz else right
    if left.nnz + right.nnz > _SMALL:
        return left + right
    listed = ((row_of(each), each.indices, each.data) for each in (left, right))
    row, column, values = map(np.concatenate, zip(*listed, strict=True))
    return summed(row, column, values, left.shape[0])


def rows_at(matrix: Sparse, index: Array) -> Sparse:
    if max(len(index), matrix.nnz) > _SMALL:
        return matrix[index]
    lengths = row_lengths(matrix)[index]
    entries = ranges(matrix.indptr[index], lengths)
    return csr(matrix.data[entries], matrix.indices[entries], offsets(lengths), (len(index), matrix.shape[1]))


@lru_cache(maxsize=256)
def _blank(rows: int, columns: int) -> Sparse:
    return scipy.sparse.csr_array((rows, columns))
