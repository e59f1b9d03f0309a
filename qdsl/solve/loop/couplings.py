"""The quadratic part of the objective, which stays exactly quadratic in the bits of any moves."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, ranges, row_of, sum_by
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.quadratic import Quadratic

_MAX_TABLE = 3_000  # up to this many symbols, couplings are looked up in a square table


class _Block:
    """A dense block, which is never expanded."""

    def __init__(self, block: Pairwise, factor: float, size: int) -> None:
        self.matrix, self.ids, self.scale = block.matrix, block.ids, block.scale * factor
        self.batch, self.position = np.full(size, -1), np.zeros(size, dtype=np.intp)
        self.batch[block.ids], self.position[block.ids] = np.indices(block.ids.shape)

    def between(self, first: Array, second: Array) -> Array:
        batch = self.batch[first]
        scale = np.where((batch >= 0) & (batch == self.batch[second]), self.scale[batch], 0.0)
        return np.asarray(scale * self.matrix[self.position[first], self.position[second]])


class Couplings:
    """``linear @ x + x @ hessian @ x / 2``, where the dense blocks are part of the Hessian."""

    def __init__(self, problem: Problem, quadratic: Quadratic) -> None:
        size, upper = len(problem.symbols), quadratic.upper
        known = np.where(problem.symbols.is_fixed, problem.symbols.lower, 0.0)[:, None]
        self.blocks: list[_Block] = []
        for block in problem.pairwise:
            factor = float(block.factor.evaluate(known)[0, 0])
            if block.matrix.size < size:
                upper = upper + Quadratic.of_sum(block.expanded() * factor, size).upper
            else:
                self.blocks.append(_Block(block, factor, size))
        self.linear = quadratic.linear
        self.hessian = sparse.csr_array(upper + upper.T + sparse.diags_array(2 * quadratic.diagonal))
        self.count: int = upper.nnz + sum(each.matrix.size * len(each.ids) // 2 for each in self.blocks)
        self._table = self.hessian.toarray() if size <= _MAX_TABLE else self.hessian

    def at(self, values: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        field = self.hessian @ values
        for block in self.blocks:
            field[block.ids] += block.scale[:, None] * (values[block.ids] @ block.matrix)
        return float((self.linear + field / 2) @ values), self.linear + field

    def alone(self, delta: Sparse, gradient: Array) -> Array:
        """How the value changes by each row of ``delta``."""
        change = np.asarray(delta @ gradient)
        if not delta.nnz or not (self.hessian.nnz or self.blocks):
            return change
        move, first, second = pairs_in_rows(delta, itself=True)
        i, j = delta.indices[first], delta.indices[second]
        between = sum((block.between(i, j) for block in self.blocks), self._table[i, j])
        terms = between * delta.data[first] * delta.data[second] * np.where(first == second, 0.5, 1.0)
        return np.asarray(change + sum_by(move, terms, len(change)))

    def together(self, delta: Sparse) -> Sparse:
        """What each two rows of ``delta`` add to their own changes, as a strict upper triangle."""
        total = delta @ self.hessian @ delta.T
        for block in self.blocks:
            for ids, scale in zip(block.ids, block.scale, strict=True):
                part = delta[:, ids]
                used = np.unique(part.indices)
                part = part[:, used]
                total += part @ sparse.csr_array(scale * block.matrix[np.ix_(used, used)]) @ part.T
        return sparse.triu(total, 1, format="csr")


def pairs_in_rows(matrix: Sparse, itself: bool = False) -> tuple[Array, Array, Array]:
    """Each two entries of a CSR matrix that share a row: the row, and their positions."""
    row, entry = row_of(matrix), np.arange(matrix.nnz)
    start = entry + (not itself)
    later = matrix.indptr[row + 1] - start
    return row.repeat(later), entry.repeat(later), ranges(start, later)
