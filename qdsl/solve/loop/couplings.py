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
        self._last = np.zeros(block.ids.shape), np.zeros(block.ids.shape)

    def between(self, first: Array, second: Array) -> Array:
        batch = self.batch[first]
        scale = np.where((batch >= 0) & (batch == self.batch[second]), self.scale[batch], 0.0)
        return np.asarray(scale * self.matrix[self.position[first], self.position[second]])

    def among(self, symbols: Array) -> Sparse:
        """The couplings of these symbols, each once."""
        symbols, size = symbols[self.batch[symbols] >= 0], len(self.batch)
        members = sparse.csr_array((symbols, (self.batch[symbols], symbols)), shape=(len(self.ids), size))
        first, second = (members.indices[each] for each in pairs_in_rows(members)[1:])
        return sparse.csr_array((self.between(first, second), (first, second)), shape=(size, size))

    def field(self, values: Array) -> Array:
        """From the last one, if few values differ: the matrix may be too large to read for every call."""
        values, (before, field) = values[self.ids], self._last
        changed = np.flatnonzero((values != before).any(axis=0))
        is_near = len(changed) < len(self.matrix) // 8
        field = (
            field + (values - before)[:, changed] @ self.matrix[changed] if is_near else values @ self.matrix
        )
        self._last = values, field
        return np.asarray(self.scale[:, None] * field)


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
            field[block.ids] += block.field(values)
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
        total, used = delta @ self.hessian @ delta.T, np.unique(delta.indices)
        for block in self.blocks:
            half = delta @ block.among(used) @ delta.T
            total += half + half.T
        return sparse.triu(total, 1, format="csr")


def pairs_in_rows(matrix: Sparse, itself: bool = False) -> tuple[Array, Array, Array]:
    """Each two entries of a CSR matrix that share a row: the row, and their positions."""
    row, entry = row_of(matrix), np.arange(matrix.nnz)
    start = entry + (not itself)
    later = matrix.indptr[row + 1] - start
    return row.repeat(later), entry.repeat(later), ranges(start, later)
