"""A problem's variables as separate choices: numbers, one-hot groups and permutations."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse
from qdsl.ir.problem import Problem
from qdsl.solve.kernels.structure import find_structure, permutation_cells

_LONGEST = 20  # side of a permutation whose orders are counted. A longer one has too many, too.


@dataclass(frozen=True, eq=False)
class Sites:
    """The sites are the numbers, then the groups, and then the permutations."""

    numbers: Array
    members: Array  # of the groups, one group after another
    group: Array  # of each member
    place: Array  # of each member in its group
    squares: list[Array]  # the cells of each permutation
    radix: Array  # how many choices each site has

    @staticmethod
    def of(problem: Problem) -> Sites:
        found, _ = find_structure(problem, len(problem.symbols))
        start, side = found.start, found.permutation[:, 1]
        numbers = np.flatnonzero(problem.symbols.is_number & (found.group < 0))
        plain, loose = np.flatnonzero(side == 0), np.flatnonzero(found.cross[found.members] < 0)
        owner = found.group[found.members[loose]]
        squares = permutation_cells(found)
        orders = np.array([math.factorial(min(len(cells), _LONGEST)) for cells in squares], dtype=np.int64)
        radix = np.concatenate([problem.symbols.steps[numbers] + 1, np.diff(start)[plain], orders])
        return Sites(
            numbers, found.members[loose], np.searchsorted(plain, owner), loose - start[owner], squares, radix
        )

    @property
    def leaders(self) -> Array:
        """A variable of each site."""
        corners = np.array([cells[0, 0] for cells in self.squares], dtype=np.int64)
        return np.concatenate([self.numbers, self.members[self.place == 0], corners])

    def moves(self, point: Array) -> Sparse:
        """What each least change of one site adds to a feasible point: a step, a new label, or a swap."""
        at = point[self.numbers]
        up, down = self.numbers[at + 1 < self.radix[: len(at)]], self.numbers[at > 0]
        is_set = point[self.members] == 1
        relabelled = np.stack([self.members, self.members[is_set][self.group]])[:, ~is_set]
        changes = [(up[None], [1]), (down[None], [-1]), (relabelled, [1, -1])]
        for cells in self.squares:
            (i, j), column = np.triu_indices(len(cells), 1), point[cells].argmax(axis=1)
            changes.append((cells[[i, j, i, j], column[[j, i, i, j]]], [1, 1, -1, -1]))
        parts = [
            sparse.csr_array(
                (np.tile(signs, ids.shape[1]), ids.T.ravel(), np.arange(ids.shape[1] + 1) * len(signs)),
                shape=(ids.shape[1], len(point)),
            )
            for ids, signs in changes
        ]
        return sparse.vstack(parts, format="csr")
