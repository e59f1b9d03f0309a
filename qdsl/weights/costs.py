"""Bounds on what the objective pays when one variable moves by a step."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, max_by, sum_by, times
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.quadratic import Quadratic, split_objective
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role

_MAX_SQUARE = 256  # a longer square is bounded whole, which is looser but does not expand it
_BAND = 1 << 16  # entries whose working arrays stay in the processor's cache


class Exclusive(NamedTuple):
    """By symbol: its group or −1, and its family or −1.

    While a symbol is raised, each group of its own family has at most one member at 1.
    """

    group: Array
    family: Array

    @staticmethod
    def of(ids: Array, group: Array, family: Array | int, size: int) -> Exclusive:
        table = np.full((2, size), -1)
        table[0, ids], table[1, ids] = group, family
        return Exclusive(*table)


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
        return total + self._block_slopes(self.problem.pairwise)

    def _block_slopes(self, blocks: Sequence[Pairwise]) -> Interval:
        total = Interval.zeros(self.size)
        for block in blocks:
            total[block.ids.ravel()] += block.slopes(self.box)
        return total

    def insertion(self, members: Sparse, exclusive: Exclusive) -> Array:
        """For each row of ``members``, a bound on the mean cost of raising one of them from 0 to 1.

        The members of a row are in one of the ``exclusive`` groups.
        """
        aligned: list[Pairwise] = []
        expanded: list[Pairwise] = []
        waiting: list[Pairwise] = []
        for block in self.problem.pairwise:
            group, family = (each[block.ids] for each in exclusive)
            if (group == group[0]).all() and (family == family.max()).all() and family.max() >= 0:
                aligned.append(block)
            elif family.max() >= 0:
                (expanded if block.factor.is_constant.all() else waiting).append(block)
        total = members @ (self.alone.upper + self._block_slopes(waiting).upper)
        total, couplings = total + self._aligned(aligned, members), self.couplings
        if expanded:
            settled = [replace(each, scale=each.scale * each.factor.constants()[0]) for each in expanded]
            upper = Quadratic.of_blocks(settled, self.size).upper
            couplings = couplings + upper + upper.T
        sizes, first = np.diff(members.indptr), members.indices[members.indptr[:-1]]
        if (sizes > 1).any():
            most = self._most(members @ couplings, exclusive.family[first], exclusive)
        elif 2 * len(sizes) > self.size:  # picking out the rows would cost more than it saves
            most = self._most(couplings, exclusive.family, exclusive)[first]
        else:
            most = self._most(couplings[first], exclusive.family[first], exclusive)
        return np.asarray((total + most) / sizes)

    def _aligned(self, blocks: Sequence[Pairwise], members: Sparse) -> Array:
        """The total cost over each row's members, where each position of a block lies in one group."""
        if not blocks:
            return np.zeros(members.shape[0])
        costs, positions, count = [], [], 0
        for block in blocks:
            # A partner has one label at most, so it meets just one of a row's insertions.
            scales = block.factor.bounds(self.box) * np.array([block.scale.min(), block.scale.max()])
            least, most = min(scales.lower.min(), 0.0), max(scales.upper.max(), 0.0)
            sums = block.matrix.sum(axis=1)
            negative = np.minimum(block.matrix, 0).sum(axis=1) if block.matrix.min() < 0 else 0 * sums
            costs.append(times(sums - negative, most) + times(negative, least))
            positions.append(count + np.arange(block.ids.size) % len(sums))
            count += len(sums)
        ids = np.concatenate([block.ids.ravel() for block in blocks])
        meets = members @ sparse.csr_array(
            (np.ones(len(ids)), (ids, np.concatenate(positions))), shape=(self.size, count)
        )
        meets.data[:] = 1.0
        return np.asarray(meets @ np.concatenate(costs))

    def _most(self, matrix: Sparse, family: Array, exclusive: Exclusive) -> Array:
        """The largest value of each row's product with the variables. Each row has a ``family``."""
        group, several = exclusive.group, exclusive.family.max() > 0
        groups, most = int(group.max(initial=0)) + 1, np.zeros(matrix.shape[0])
        cuts = np.unique(np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, _BAND), side="right") - 1)
        for first, last in itertools.pairwise([*cuts.tolist(), len(most)]):
            count, band = last - first, slice(matrix.indptr[first], matrix.indptr[last])
            row = np.repeat(np.arange(count), np.diff(matrix.indptr[first : last + 1]))
            columns, data = matrix.indices[band], matrix.data[band]
            of_column = group.take(columns)
            keys = row * groups + of_column
            free = of_column < 0
            if several:
                free |= exclusive.family.take(columns) != family[first + row]
            if free.any():
                most[first:last] = sum_by(row[free], (self.box[columns[free]] * data[free]).upper, count)
                keys, data = keys[~free], data[~free]
            if count * groups <= 4 * len(keys):
                most[first:last] += max_by(keys, data, count * groups).reshape(count, groups).sum(axis=1)
            else:
                cells, keys = np.unique(keys, return_inverse=True)
                most[first:last] += sum_by(cells // groups, max_by(keys, data, len(cells)), count)
        return most
