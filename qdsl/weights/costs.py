"""Bounds on what the objective pays when one variable moves by a step."""

from __future__ import annotations

import itertools
from functools import cached_property

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, max_by, sum_by, times
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.quadratic import Quadratic, split_objective
from qdsl.ir.rows import Rows
from qdsl.ir.structure import Groups
from qdsl.ir.symbols import Role

_MAX_SQUARE = 256  # a longer square is bounded whole, which is looser but does not expand it
_BAND = 1 << 16  # entries whose working arrays stay in the processor's cache


class Costs:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.box, self.size = problem, problem.ranges, len(problem.symbols)

    @cached_property
    def _split(self) -> tuple[Quadratic, Rows]:
        return split_objective(self.problem, _MAX_SQUARE)

    @cached_property
    def couplings(self) -> Sparse:
        """The symmetric matrix of the products of two variables, pairwise blocks apart."""
        upper = self._split[0].upper
        return sparse.csr_array(upper + upper.T)

    @cached_property
    def alone(self) -> Interval:
        """The range of each slope without the couplings and the pairwise blocks."""
        quadratic, rest = self._split
        slopes = self.problem.backpropagate(self.box, rest.gradient(self.box))
        return slopes + self.box * (2 * quadratic.diagonal) + quadratic.linear

    @cached_property
    def slopes(self) -> Interval:
        """The range of the objective's slope along each variable, whatever the others are."""
        variables = np.where(
            self.problem.symbols.role <= Role.VARIABLE, [self.box.lower, self.box.upper], 0.0
        )
        positive = self.couplings.maximum(0) if self.couplings.data.min(initial=0) < 0 else self.couplings
        spread = positive @ (variables[1] - variables[0])
        total = self.alone + Interval(
            self.couplings @ variables[1] - spread, self.couplings @ variables[0] + spread
        )
        for block in self.problem.pairwise:
            total += block.slopes(self.box).summed(block.ids.ravel(), self.size)
        return total

    def insertion(self, members: Sparse, exclusive: Groups) -> Array:
        """For each row of ``members``, a bound on the mean cost of raising one of them from 0 to 1.

        It assumes that each of the disjoint ``exclusive`` groups has at most one member at 1.
        """
        group = np.full(self.size, -1)
        group[exclusive.members.indices] = np.repeat(np.arange(len(exclusive.rows)), exclusive.sizes)
        total, couplings = members @ self.alone.upper, self.couplings
        for block in self.problem.pairwise:
            aligned = self._aligned(block, members, group)
            if aligned is not None:
                total = total + aligned
            elif block.factor.is_constant.all():
                upper = Quadratic.of_pairwise(block, float(block.factor.constants()[0]), self.size).upper
                couplings = couplings + upper + upper.T
            else:
                total = total + members @ sum_by(block.ids.ravel(), block.slopes(self.box).upper, self.size)
        sizes = np.diff(members.indptr)
        if (sizes == 1).all():
            whole = 2 * len(sizes) > self.size  # then picking out the rows costs more than it saves
            most = self._most(couplings if whole else couplings[members.indices], group)
            return np.asarray(total + (most[members.indices] if whole else most))
        return np.asarray((total + self._most(members @ couplings, group)) / sizes)

    def _aligned(self, block: Pairwise, members: Sparse, group: Array) -> Array | None:
        """The total cost over each row's members, if each position of the block lies in one group."""
        of_position = group[block.ids]
        if (of_position != of_position[0]).any() or (of_position < 0).any() or members.nnz == 0:
            return None
        # A partner has one label at most, so it meets just one of a row's insertions.
        scales = block.factor.bounds(self.box) * np.array([block.scale.min(), block.scale.max()])
        least, most = min(scales.lower.min(), 0.0), max(scales.upper.max(), 0.0)
        sums = block.matrix.sum(axis=1)
        negative = np.minimum(block.matrix, 0).sum(axis=1) if block.matrix.min() < 0 else 0 * sums
        cost = times(sums - negative, most) + times(negative, least)
        positions = np.broadcast_to(np.arange(block.ids.shape[1]), block.ids.shape).ravel()
        meets = members @ sparse.csr_array(
            (np.ones(block.ids.size), (block.ids.ravel(), positions)), shape=(self.size, len(cost))
        )
        meets.data[:] = 1.0
        return np.asarray(meets @ cost)

    def _most(self, matrix: Sparse, group: Array) -> Array:
        """The largest value of each row's product with the variables."""
        groups, most = int(group.max(initial=0)) + 1, np.zeros(matrix.shape[0])
        cuts = np.unique(np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, _BAND), side="right") - 1)
        for first, last in itertools.pairwise([*cuts.tolist(), len(most)]):
            count, band = last - first, slice(matrix.indptr[first], matrix.indptr[last])
            row = np.repeat(np.arange(count), np.diff(matrix.indptr[first : last + 1]))
            columns, data = matrix.indices[band], matrix.data[band]
            of_column = group.take(columns)
            keys = row * groups + of_column
            if (free := of_column < 0).any():
                most[first:last] = sum_by(row[free], (self.box[columns[free]] * data[free]).upper, count)
                keys, data = keys[~free], data[~free]
            if count * groups <= 4 * len(keys):
                most[first:last] += max_by(keys, data, count * groups).reshape(count, groups).sum(axis=1)
            else:
                cells, keys = np.unique(keys, return_inverse=True)
                most[first:last] += sum_by(cells // groups, max_by(keys, data, len(cells)), count)
        return most
