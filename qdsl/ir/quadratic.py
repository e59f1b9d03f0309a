"""Quadratic forms over symbols, as sorted sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, any_by, offsets, pairs_within, row_lengths, row_of, sum_by
from qdsl.ir.curves import Square
from qdsl.ir.matrices import csr, empty, summed
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role

_BLAS_ADVANTAGE = 40  # multiplications that BLAS does in the time of one sparse one
_SHORT_ROWS = 300  # are not worth a slice each
_FEW_PAIRS = 4096  # are listed in less time than SciPy takes to set up a product


@dataclass(frozen=True, eq=False)
class Quadratic:
    """``linear @ x + diagonal @ x**2 + x @ upper @ x``. The constant is ``linear[ONE]``."""

    linear: Array
    diagonal: Array
    upper: Sparse

    @staticmethod
    def total(parts: Sequence[Quadratic], size: int) -> Quadratic:
        if len(parts) == 1:
            return parts[0]
        # Pairing the smallest first keeps the copying of the largest to once.
        matrices = sorted((part.upper for part in parts if part.upper.nnz), key=lambda matrix: -matrix.nnz)
        while len(matrices) > 1:
            matrices.append(matrices.pop() + matrices.pop())
            matrices.sort(key=lambda matrix: -matrix.nnz)
        return Quadratic(
            sum((part.linear for part in parts), np.zeros(size)),
            sum((part.diagonal for part in parts), np.zeros(size)),
            matrices[0] if matrices else empty((size, size)),
        )

    @staticmethod
    def of_sum(rows: Rows, size: int) -> Quadratic:
        """The sum of all rows, which have degree two or less."""
        if rows.degree == 1:
            return Quadratic(sum_by(rows.ids[0], rows.coef, size), np.zeros(size), empty((size, size)))
        low, high = (pick(*rows.ids, dtype=np.int32, casting="unsafe") for pick in (np.minimum, np.maximum))
        coef = rows.coef
        special = np.flatnonzero((low == ONE) | (low == high))
        single, square = special[low[special] == ONE], special[low[special] != ONE]
        linear, diagonal = sum_by(high[single], coef[single], size), sum_by(high[square], coef[square], size)
        if len(special):
            pairs = np.ones(len(coef), dtype=bool)
            pairs[special] = False
            low, high, coef = low[pairs], high[pairs], coef[pairs]
        return Quadratic(linear, diagonal, summed(low, high, coef, size))

    @staticmethod
    def of_squares(rows: Rows, weights: Array, size: int) -> Quadratic:
        """``Σ weights · rows²`` for affine rows, as one Gram matrix."""
        constants = rows.constants()
        varying = rows.only(~rows.is_constant & (weights[rows.row] != 0))
        matrix = varying.matrix(size)
        row = row_of(matrix)
        linear = 2 * sum_by(matrix.indices, matrix.data * (weights * constants)[row], size)
        linear[ONE] = weights @ constants**2
        diagonal = sum_by(matrix.indices, matrix.data**2 * weights[row], size)
        sparse_work = (row_lengths(matrix).astype(float) ** 2).sum()
        if sparse_work <= _FEW_PAIRS:
            (i, j), ids = pairs_within(matrix.indptr), matrix.indices
            products = (matrix.data * (2 * weights)[row])[i] * matrix.data[j]
            return Quadratic(linear, diagonal, summed(ids[i], ids[j], products, size))
        used = np.flatnonzero(any_by(matrix.indices, size))
        if (rows.count + _BLAS_ADVANTAGE) * float(len(used)) ** 2 < _BLAS_ADVANTAGE * sparse_work:
            dense = matrix[:, used].toarray()
            return Quadratic(
                linear, diagonal, _upper_triangles((dense.T * (2 * weights)) @ dense, used[None], size)
            )
        return Quadratic(linear, diagonal, _upper_gram(matrix, weights))

    @staticmethod
    def of_blocks(blocks: Sequence[Pairwise], size: int) -> Quadratic:
        """Without their factors. Writing a batch in place may cost ``size``, so small ones are listed."""
        parts = [Quadratic._of_large(each, size) for each in blocks if each.matrix.size >= size]
        if small := [each.expanded() for each in blocks if each.matrix.size < size]:
            parts.append(Quadratic.of_sum(Rows.total(small, 1), size))
        return Quadratic.total(parts, size)

    @staticmethod
    def _of_large(block: Pairwise, size: int) -> Quadratic:
        if (np.diff(block.ids) > 0).all():
            upper = _upper_triangles(block.matrix, block.ids, size, block.scale)
            return Quadratic(np.zeros(size), np.zeros(size), upper)
        parts = []
        for ids, scale in zip(block.ids, block.scale, strict=True):
            order = np.argsort(ids)
            upper = _upper_triangles(block.matrix[np.ix_(order, order)] * scale, ids[None, order], size)
            parts.append(Quadratic(np.zeros(size), np.zeros(size), upper))
        return Quadratic.total(parts, size)


def _upper_triangles(matrix: Array, ids: Array, size: int, scales: Array | None = None) -> Sparse:
    """A copy of the matrix's strict upper triangle on each increasing row of ``ids``, written in place."""
    length = ids.shape[1]
    lengths = np.zeros(size, dtype=np.int64)
    lengths[ids] = np.arange(length)[::-1]
    indptr = offsets(lengths)
    index_type = np.int32 if indptr[-1] < 2**31 else np.int64
    data, indices = np.empty(indptr[-1]), np.empty(indptr[-1], dtype=index_type)
    ids = ids.astype(index_type)
    scales = np.ones(len(ids)) if scales is None else scales
    if length > _SHORT_ROWS:
        for batch, scale in zip(ids, scales, strict=True):
            for i, start in enumerate(indptr[batch].tolist(), start=1):
                stop = start + length - i
                np.multiply(matrix[i - 1, i:], scale, out=data[start:stop])
                indices[start:stop] = batch[i:]
    else:
        u, v = pairs_within(np.array([0, length]))
        values, along = matrix[u, v], v - u - 1
        for batch, scale in zip(ids, scales, strict=True):
            places = indptr[batch][u] + along
            data[places], indices[places] = values * scale, batch[v]
    upper = csr(data, indices, indptr.astype(index_type), (size, size))
    upper.has_canonical_format = True
    return upper


def _upper_gram(matrix: Sparse, weights: Array) -> Sparse:
    """The strict upper triangle of ``2 · matrixᵀ · diag(weights) · matrix``."""
    data = matrix.data * (2 * weights).repeat(np.diff(matrix.indptr))
    gram = matrix.T.tocsr() @ sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)
    gram.data[gram.indices >= row_of(gram)] = 0.0
    gram.eliminate_zeros()
    return gram.T.tocsr()  # transposing the lower triangle also sorts it


def split_objective(problem: Problem, max_square: float = np.inf) -> tuple[Quadratic, Rows]:
    """The objective, pairwise blocks apart, as a quadratic in the variables and one row for the rest.

    Squares of affine rows join the quadratic, if they have at most ``max_square`` monomials.
    """
    symbols, size = problem.symbols, len(problem.symbols)
    objective = problem.objective.as_one()
    other = symbols.role > Role.VARIABLE
    plain = (objective.holding(other) == 0) & ~objective.ids[2:].any(axis=0)
    simple, rest = objective.only(plain), objective.only(~plain)
    parts = [Quadratic.of_sum(replace(simple, ids=simple.ids[:2]), size)]

    alone = rest.holding(np.arange(size) != ONE) == 1
    coefficient = sum_by(rest.ids.max(axis=0)[alone], rest.coef[alone], size)
    absorbed = np.zeros(size, dtype=bool)
    for node in problem.nodes:
        if isinstance(node.curve, Square):
            (arg,) = node.args
            curved = arg.touching(other) | any_by(arg.row[arg.ids[1:].any(axis=0)], arg.count)
            affine = np.flatnonzero(~curved & (arg.lengths <= max_square))
            absorbed[node.uses.ids[affine]] = True
            parts.append(Quadratic.of_squares(arg.take(affine), coefficient[node.uses.ids[affine]], size))
    total = Quadratic.total(parts, size)
    binary, spin = symbols.is_binary, symbols.is_spin
    linear = total.linear + np.where(binary, total.diagonal, 0.0)
    linear[ONE] += total.diagonal[spin].sum()
    quadratic = Quadratic(linear, np.where(binary | spin, 0.0, total.diagonal), total.upper)
    return quadratic, rest.only(~(alone & (rest.holding(absorbed) > 0))).merged()
