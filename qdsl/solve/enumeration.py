"""Trying every assignment of a small problem, which proves the answer and needs no kernel.

A one-hot group counts by its members and a permutation by its orders. Independent parts are tried side by
side: column t holds the t-th assignment of each, so the work is set by the largest part.
"""

from __future__ import annotations

import itertools
import math
from functools import cache

import numpy as np
from scipy import sparse

from qdsl.analysis.incidence import Components
from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.reductions.forcing import force
from qdsl.solve.sites import Sites

MAX_WORK = 1e8  # about a quarter of a second
_WORK_PER_SECOND = 1e8  # that a slow machine can be counted on for
_PER_PART, _PER_SYMBOL, _PER_ATOM = 40, 3, 6  # in each column, beside 1 for each factor of a monomial
_PER_NODE = 100_000  # in each chunk
_LEAST_COLUMNS = 200  # finding the parts costs as much
_CHUNK = 1 << 19  # values held at once


def enumerate_best(problem: Problem, count: int, seconds: float = math.inf) -> Array | None:
    """The ``count`` best feasible points, or else one that breaks the fewest conditions. None if too slow."""
    limit = min(MAX_WORK, seconds * _WORK_PER_SECOND)
    if _LEAST_COLUMNS * _width(problem) > limit:
        return None
    reduced = force(problem)
    table = _Table(reduced.problem)
    digits = np.bincount(table.part, np.log2(table.sites.radix)).max(initial=0)  # of the largest part's count
    if digits > math.log2(limit / (_width(reduced.problem) + _PER_PART * table.parts)):
        return None
    return reduced.back(table.best(count))


def _width(problem: Problem) -> float:
    """The work of one column."""
    args = [arg for node in problem.nodes for arg in node.args]
    terms = sum(rows.ids.size for rows in [problem.objective, problem.conditions.rows, *args])
    dense = sum(2 * block.ids.size + block.terms / 10 for block in problem.pairwise)
    atoms = sum(_PER_ATOM * len(node.uses) + node.uses.parameters.size for node in problem.nodes)
    each = _PER_SYMBOL + _PER_NODE * len(problem.nodes) / _CHUNK
    return terms + dense + atoms + each * (len(problem.symbols) + len(problem.conditions))


class _Table:
    """Column t gives a site the choice ``t // stride % radix``. Part 0 has whatever no variable changes."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.sites = problem, Sites.of(problem)
        objective, conditions = problem.objective, problem.conditions.rows
        monomials = Rows(len(objective.coef), np.arange(len(objective.coef)), objective.ids, objective.coef)
        blocks = [Rows.of(block.ids.ravel()).into(0 * block.ids.ravel(), 1) for block in problem.pairwise]
        components = _joined(problem, [monomials, conditions, *blocks])
        used, part = np.unique(components.of_variable[self.sites.leaders], return_inverse=True)
        number = np.zeros(len(problem.symbols) + len(components.of_constraint), dtype=np.int64)
        number[used] = 1 + np.arange(len(used))
        self.part, self.parts = part + 1, len(used) + 1
        ends = np.cumsum([monomials.count, conditions.count])
        of_monomial, of_condition, self.of_block = np.split(number[components.of_constraint], ends)
        self.objective = monomials.into(of_monomial, self.parts)
        self.tally = sparse.csr_array(
            (np.ones(conditions.count, dtype=np.int32), (of_condition, np.arange(conditions.count))),
            shape=(self.parts, conditions.count),
        )

    def best(self, count: int) -> Array:
        self.stride, counts = np.ones(len(self.part), dtype=np.int32), np.ones(self.parts, dtype=np.int32)
        for site, part in enumerate(self.part.tolist()):
            self.stride[site] = counts[part]
            counts[part] *= self.sites.radix[site]
        columns, chunk = np.arange(counts.max(), dtype=np.int32), _CHUNK // len(self.problem.symbols) + 1
        judged = [self._judged(columns[None, at : at + chunk]) for at in range(0, len(columns), chunk)]
        objectives, faults = (np.hstack(each) for each in zip(*judged, strict=True))
        fewest = faults.min(axis=1, keepdims=True)
        objectives[(faults > fewest) | (columns >= counts[:, None])] = np.inf
        order = np.argsort(objectives, axis=1, kind="stable")[:, : 1 if fewest.any() else count]
        ranks = _least_sums(np.take_along_axis(objectives, order, axis=1), count)
        return self._index(np.take_along_axis(order, ranks, axis=1)[self.part]).T.astype(np.int64)

    def _index(self, columns: Array) -> Array:
        """A row for each symbol, from each site's columns or from one row of them for all."""
        sites, index = self.sites, np.zeros((len(self.problem.symbols), columns.shape[1]), dtype=np.int32)
        choices = columns // self.stride[:, None] % sites.radix[:, None].astype(np.int32)
        index[sites.numbers] = choices[: len(sites.numbers)]
        index[sites.members] = choices[len(sites.numbers) + sites.group] == sites.place[:, None]
        for cells, chosen in zip(sites.squares[::-1], choices[::-1], strict=False):
            index[cells] = _orders(len(cells))[chosen].T[:, None] == np.arange(len(cells))[:, None]
        return index

    def _judged(self, columns: Array) -> tuple[Array, Array]:
        """Each part's objective, and how many of its conditions fail."""
        problem, ids = self.problem, np.flatnonzero(self.problem.symbols.is_number)
        values = problem.values_at(ids, self._index(columns)[ids])
        objectives = self.objective.evaluate(values).astype(float)
        for part, block in zip(self.of_block, problem.pairwise, strict=True):
            objectives[part] += block.factor.evaluate(values)[0] * block.evaluate(values)
        return objectives, self.tally @ problem.broken(values)


def _joined(problem: Problem, readers: list[Rows]) -> Components:
    """The symbols and the rows that share variables, directly or through atoms."""
    symbols, rows = problem.symbols, Rows.stack(readers)
    edges = [(len(symbols) + rows.row, rows.ids)]
    edges += [(node.uses.ids[arg.row], arg.ids) for node in problem.nodes for arg in node.args]
    u, v = np.hstack([np.stack([reader, level]) for reader, ids in edges for level in ids])
    joins = (symbols.is_number | (symbols.role == Role.ATOM))[v]
    return Components.joined(u[joins], v[joins], len(symbols), rows.count)


@cache
def _orders(side: int) -> Array:
    return np.array(list(itertools.permutations(range(side))), dtype=np.int8)


def _least_sums(costs: Array, count: int) -> Array:
    """The ``count`` cheapest ways to take a finite entry from each ascending row, as a column each."""
    rises, totals, steps = costs - costs[:, :1], np.zeros(1), []
    # A row that is left out has at least count − 1 cheaper ways before its second entry.
    for row in np.argsort(rises[:, 1:2].sum(axis=1), kind="stable")[: count - 1]:
        options = rises[row][np.isfinite(rises[row])]
        lengths = np.minimum(count // np.arange(1, len(totals) + 1), len(options))
        earlier = np.repeat(np.arange(len(totals)), lengths)
        rank = np.arange(len(earlier)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        kept = np.argsort(sums := totals[earlier] + options[rank], kind="stable")[:count]
        totals = sums[kept]
        steps.append((row, earlier[kept], rank[kept]))
    ranks, at = np.zeros((len(costs), len(totals)), dtype=np.int64), np.arange(len(totals))
    for row, earlier, rank in reversed(steps):
        ranks[row], at = rank[at], earlier[at]
    return ranks
