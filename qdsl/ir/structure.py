"""One-hot groups and permutation matrices, found from the conditions however they were spelt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.ir.arrays import Array, Sparse, any_by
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

    def permutations(self) -> list[Permutation]:
        """The sets of groups that cross as the rows and columns of a full square, and meet no other."""
        twice = self.take(self.within(np.asarray(self.members.sum(axis=0)) == 2))
        if not len(twice.rows):
            return []
        crossings = twice.members @ twice.members.T
        _, component = connected_components(crossings, directed=False)
        found = []
        order = np.argsort(component, kind="stable")
        for groups in np.split(order, np.flatnonzero(np.diff(component[order])) + 1):
            side = len(groups) // 2
            crosses = crossings[groups[:1]].toarray()[0, groups] > 0
            crosses[0] = False
            across, down = twice.take(groups[~crosses]), twice.take(groups[crosses])
            if not len(across.rows) == len(down.rows) == side or (twice.sizes[groups] != side).any():
                continue
            if ((across.members @ down.members.T).toarray() == 1).all():
                numbered = across.members @ sparse.diags_array(np.arange(self.members.shape[1], dtype=float))
                ids = (numbered @ down.members.T).toarray().astype(np.int64)
                if len(np.unique(ids)) == ids.size:
                    found.append(Permutation(np.concatenate([across.rows, down.rows]), ids))
        return found


@dataclass(frozen=True, eq=False)
class Permutation:
    """A square of binaries, and the conditions that make its rows and columns one-hot."""

    rows: Array
    ids: Array
