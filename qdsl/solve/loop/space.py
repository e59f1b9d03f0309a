"""A problem as the loop sees it. A point has a grid index for each symbol, which ``refine`` may split."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from qdsl.ir.arrays import Array, Sparse, any_by
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.quadratic import split_objective
from qdsl.solve.kernels.structure import find_structure, longest_absorbed_square, permutation_cells
from qdsl.solve.loop.couplings import Couplings
from qdsl.solve.loop.kinks import Kinks, relaxed_duals
from qdsl.solve.loop.labels import labels, pairs_apart
from qdsl.solve.loop.terms import Terms, pattern


class Centre(NamedTuple):
    """The point that a QUBO's moves start from. Its bits are all 0 there."""

    point: Array
    values: Array
    quadratic: float
    gradient: Array
    rows: Array


class Found(NamedTuple):
    """A row of ``points`` for each sample, and how many conditions it breaks."""

    points: Array
    objectives: Array
    faults: Array


class Space:
    """A site is a free variable, a one-hot group or a permutation's row. It makes one move at a time."""

    def __init__(self, problem: Problem, refined: Array, permutations: bool = True) -> None:
        self.problem, self.symbols, self.refined = problem, problem.symbols, refined
        self.size = size = len(problem.symbols)
        quadratic, rest = split_objective(problem, longest_absorbed_square(problem))
        self.structure, kept = find_structure(problem, size, permutations)
        conditions = problem.conditions
        self.priced = np.flatnonzero(~any_by(kept, len(conditions)))
        self.couplings = Couplings(problem, quadratic)
        self.terms = Terms(problem, conditions.take(self.priced), rest)

        self.variables = np.flatnonzero(self.symbols.is_number)
        group, groups = self.structure.group, len(self.structure.permutation)
        free = self.variables[group[self.variables] < 0]
        is_bit = (self.symbols.steps[free] == 1) & ~refined[free]
        self.apart = pairs_apart(problem, any_by(free[~is_bit], size) & ~refined)
        is_label = (labels(problem, self.apart) & ~refined)[free] & ~is_bit
        self.bits, self.labels, self.numbers = free[is_bit], free[is_label], free[~is_bit & ~is_label]
        site = group.copy()
        site[free] = groups + np.arange(len(free))
        self.sites: Sparse = pattern(self.variables, site[self.variables], (size, groups + len(free)))

        self.kinks = Kinks.of(problem, self.terms, refined)
        self.has_numbers: Array = self.terms.variables @ any_by(self.numbers, size) > 0
        is_condition = np.arange(self.terms.count) < len(self.priced)
        lengths = np.diff((self.terms.variables @ self.sites).indptr)
        self.is_long: Array = lengths > np.where(is_condition, 3, 2)
        self.is_long[is_condition] &= self.terms.conditions.sense != Sense.UNEQUAL
        has_kink = self.kinks.lowest < self.kinks.highest
        self.kinked = has_kink & (lengths > 2)
        self.can_be_paired: Array = self.is_long & has_kink & (is_condition | ~self.has_numbers)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the objective is a constant."""
        return bool(self.problem.objective.is_constant.all()) and not self.problem.pairwise

    @cached_property
    def duals(self) -> Array:
        return relaxed_duals(self.problem)[self.priced] if len(self.priced) else np.zeros(0)

    @cached_property
    def squares(self) -> list[Array]:
        """The cells of each permutation."""
        return permutation_cells(self.structure)

    @cached_property
    def members(self) -> Array:
        """Those of the groups that are no part of a permutation."""
        return np.flatnonzero((self.structure.group >= 0) & (self.structure.cross < 0))

    def trivial_point(self) -> Array:
        """Numbers nearest to 0, labels and groups that take their values in turn, and no permuting."""
        point, symbols, free = np.zeros(self.size), self.symbols, self.numbers
        point[self.labels] = np.arange(len(self.labels)) % (symbols.steps[self.labels] + 1)
        point[free] = np.clip(np.rint(-symbols.lower[free] / symbols.step[free]), 0, symbols.steps[free])
        start, groups = self.structure.start, np.unique(self.structure.group[self.members])
        point[self.structure.members[start[groups] + groups % np.diff(start)[groups]]] = 1
        for cells in self.squares:
            point[np.diagonal(cells)] = 1
        return point

    def admitted(self, point: Array) -> Array:
        """With the trivial point's values in the groups and permutations that this one breaks."""
        point, trivial = point.astype(float), self.trivial_point()
        group = self.structure.group[self.members]
        broken = self.members[np.bincount(group, point[self.members])[group] != 1]
        point[broken] = trivial[broken]
        for cells in self.squares:
            if any((point[cells].sum(axis) != 1).any() for axis in (0, 1)):
                point[cells] = trivial[cells]
        return point

    def values_at(self, points: Array) -> Array:
        """A column for each row of ``points``."""
        return self.problem.values_at(self.variables, points[:, self.variables].T)

    def judged(self, points: Array) -> Found:
        values, problem = self.values_at(points), self.problem
        return Found(points, problem.evaluate_objective(values), problem.broken(values).sum(axis=0))

    def centred_on(self, point: Array) -> Centre:
        values = self.values_at(point[None])
        quadratic, gradient = self.couplings.at(values[:, 0])
        return Centre(point, values[:, 0], quadratic, gradient, self.terms.polynomials.at(values)[:, 0])

    @cached_property
    def number_rows(self) -> Sparse:
        """What a step of each number adds to the rows that are linear in it."""
        steps = self.symbols.step[self.numbers]
        return self.terms.polynomials.affine[:, self.numbers].multiply(steps).T.tocsr()

    @cached_property
    def links(self) -> LinearOperator:
        """Spreads a value on each variable over those that share a coupling or a term with it."""
        coupled, terms = abs(self.couplings.hessian), self.terms.variables.sign()
        shares = [_shares(each) for each in (coupled, terms.T, terms)]
        return aslinearoperator(shares[0]) + aslinearoperator(shares[1]) @ aslinearoperator(shares[2])


def _shares(matrix: Sparse) -> Sparse:
    totals = matrix.sum(axis=0)
    return matrix.multiply(1 / np.where(totals > 0, totals, 1.0)).tocsr()
