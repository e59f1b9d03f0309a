"""One-hot groups and permutation matrices, found from the conditions however they were spelt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from qdsl.ir.arrays import Array, Sparse, any_by, sum_by
from qdsl.ir.problem import Problem, Sense


@dataclass(frozen=True, eq=False)
class Groups:
    """Row g of ``members`` marks the binaries of which condition ``rows[g]`` wants exactly one."""

    rows: Array
    members: Sparse

    @staticmethod
    def find(problem: Problem) -> Groups:
        conditions, rows = problem.conditions, problem.conditions.rows
        varying = rows.only(~rows.is_constant)
        fits = problem.symbols.is_binary[varying.ids[0]] & ~varying.ids[1:].any(axis=0)
        fits &= varying.coef == -rows.constants()[varying.row]
        one_hot = (conditions.sense == Sense.EQUAL) & (varying.lengths > 0)
        found = np.flatnonzero(one_hot & ~any_by(varying.row[~fits], rows.count))
        members = varying.take(found).matrix(len(problem.symbols))
        members.data[:] = 1.0
        return Groups(found, members)

    @property
    def sizes(self) -> Array:
        return np.asarray(np.diff(self.members.indptr))

    def take(self, index: Array) -> Groups:
        return Groups(self.rows[index], self.members[index])

    def within(self, marked: Array) -> Array:
        """The groups all of whose members are marked."""
        return np.flatnonzero(self.members @ marked.astype(float) == self.sizes)

    def permutations(self) -> list[Permutations]:
        """The sets of groups that cross as the rows and columns of a full square, and meet no other."""
        twice = self.take(self.within(np.asarray(self.members.sum(axis=0)) == 2))
        if not len(twice.rows):
            return []
        side, component, is_column = twice._squares()
        order, found = np.lexsort((is_column, component)), []
        column = np.zeros(self.members.shape[1], dtype=np.int64)
        for length in np.unique(side[side > 0]).tolist():
            lines = order[side[order] == length]
            cells = twice.members[lines].indices.astype(np.int64).reshape(-1, 2, length, length)
            column[cells[:, 1]] = np.arange(length)[:, None]
            ids = np.take_along_axis(cells[:, 0], np.argsort(column[cells[:, 0]]), axis=-1)
            found.append(Permutations(twice.rows[lines].reshape(-1, 2 * length), ids))
        return found

    def _squares(self) -> tuple[Array, Array, Array]:
        """For each group: the side of its square or 0, which square that is, and whether it is a column."""
        members, crossings = self.members, self.members @ self.members.T
        count, component = connected_components(crossings, directed=False)
        first = np.unique(component, return_index=True)[1]
        is_column = any_by(crossings[first].indices, len(component))
        is_column[first] = False
        rows, columns = (sum_by(component, chosen, count)[component] for chosen in (~is_column, is_column))
        # Each cell is in one row and one column, and no two cells are in the same pair.
        stray = (~is_column @ members != 1) | (is_column @ members != 1)
        wrong = (rows != self.sizes) | (columns != self.sizes) | (members @ stray > 0)
        wrong |= np.diff(crossings.indptr) != self.sizes + 1
        return np.where(any_by(component[wrong], count)[component], 0, self.sizes), component, is_column


@dataclass(frozen=True, eq=False)
class Permutations:
    """Squares of one side: ``ids[k]`` has the binaries, and ``rows[k]`` the conditions on their lines."""

    rows: Array
    ids: Array
