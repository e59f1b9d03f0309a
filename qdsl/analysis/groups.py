"""One-hot groups and permutation matrices, found from the conditions however they were spelt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import Array, Sparse, any_by, row_of, sum_by
from qdsl.ir.matrices import empty
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.records import cached_property


@dataclass(frozen=True, eq=False)
class Groups:
    """Row g of ``members`` marks the binaries of which constraint ``rows[g]`` wants exactly one.

    They are a problem's symbols and conditions, or else a QUBO's bits and the slots of its penalties.
    """

    rows: Array
    members: Sparse

    @staticmethod
    def find(problem: Problem) -> Groups:
        conditions, rows = problem.conditions, problem.conditions.rows
        if Sense.EQUAL not in conditions.sense:
            return Groups(np.zeros(0, dtype=np.intp), empty((0, len(problem.symbols))))
        varying = rows.varying
        fits = problem.symbols.is_binary[varying.ids[0]] & ~varying.ids[1:].any(axis=0)
        fits &= varying.coef == -rows.constants()[varying.row]
        one_hot = (conditions.sense == Sense.EQUAL) & (varying.lengths > 0)
        found = np.flatnonzero(one_hot & ~any_by(varying.row[~fits], rows.count))
        members = varying.take(found).matrix(len(problem.symbols))
        members.data[:] = 1.0
        return Groups(found, members)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> Array:
        """The members, group after group."""
        return np.asarray(self.members.indices)

    @cached_property
    def owner(self) -> Array:
        """The group of each of ``ids``."""
        return row_of(self.members)

    @cached_property
    def of_variable(self) -> Array:
        """Each variable's group or −1, where the groups are disjoint."""
        group = np.full(self.members.shape[1], -1, dtype=np.int32)
        group[self.ids] = self.owner
        return group

    def joins(self, couplings: Sparse) -> Array:
        """Which stored couplings are between two members of one group."""
        first = np.repeat(self.of_variable, np.diff(couplings.indptr))
        return np.asarray((first == self.of_variable[couplings.indices]) & (first >= 0))

    @property
    def sizes(self) -> Array:
        return np.asarray(np.diff(self.members.indptr))

    def take(self, index: Array) -> Groups:
        return Groups(self.rows[index], self.members[index])

    def within(self, marked: Array) -> Groups:
        """The groups all of whose members are marked."""
        return self.take(np.flatnonzero(self.members @ marked.astype(float) == self.sizes))

    def permutations(self) -> list[Permutations]:
        """The sets of groups that cross as the rows and columns of a full square, and meet no other."""
        if len(self) < 2:
            return []
        shared = np.bincount(self.ids, minlength=self.members.shape[1]) == 2
        if not shared.any() or not len(twice := self.within(shared)):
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
        count, component = sparse.csgraph.connected_components(crossings, directed=False)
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


def has_one_hot_terms(penalty: Array, is_field: Array, coef: Array, widths: Array, at_zero: Array) -> Array:
    """Which penalties, over ``widths`` bits each, have just the Ising terms of ``at_zero`` · (Σx − 1)²."""
    expected = at_zero[penalty] / 2 * np.where(is_field, widths[penalty] - 2, 1)
    wrong = any_by(penalty[np.abs(coef - expected) > SAME_RATIO * np.abs(expected)], len(widths))
    terms = widths * (widths - 1) // 2 + np.where(widths > 2, widths, 0)
    return np.asarray((at_zero > 0) & ~wrong & (np.bincount(penalty, minlength=len(widths)) == terms))


def numbered_pairs(first: Array, second: Array, count: int) -> tuple[Array, Array, Array]:
    """A list of pairs of groups that has all of these, and where each is in it."""
    keys = first.astype(np.int64) * count + second
    if count**2 <= 8 * len(keys):  # listing every pair spares a sort
        return *np.divmod(np.arange(count**2), count), keys
    cells, keys = np.unique(keys, return_inverse=True)
    return *np.divmod(cells, count), keys
