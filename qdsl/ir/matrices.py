"""Making SciPy's sparse arrays cheaply, and without importing them before one is needed."""

from __future__ import annotations

import copy
import sys
from functools import lru_cache

import numpy as np
import scipy

from qdsl.ir.arrays import Array, Sparse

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
    matrix = copy.copy(_blank(*shape))
    matrix.data = data
    matrix.indices, matrix.indptr = indices.astype(np.int32, copy=False), indptr.astype(np.int32, copy=False)
    return matrix


def empty(shape: tuple[int, int]) -> Sparse:
    return csr(np.zeros(0), np.zeros(0, dtype=np.int32), np.zeros(shape[0] + 1, dtype=np.int32), shape)


@lru_cache(maxsize=256)
def _blank(rows: int, columns: int) -> Sparse:
    return scipy.sparse.csr_array((rows, columns))
