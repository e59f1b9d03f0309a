"""What a search keeps true by its choice of moves, and what it takes as plain couplings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.groups import Groups
from qdsl.ir.arrays import Array, offsets
from qdsl.ir.curves import Square
from qdsl.ir.problem import Problem


class Structure(NamedTuple):
    """Groups that keep one member at 1. A permutation is a run of row groups, then as many column groups."""

    start: Array
    members: Array
    group: Array  # of each symbol, or −1
    cross: Array  # the column group of a permutation's cell, or −1
    permutation: Array  # for each group, its permutation's first group and side, or zeros


def find_structure(problem: Problem, size: int, permutations: bool = True) -> tuple[Structure, Array]:
    """Permutations, then as many disjoint one-hot groups as fit; and the conditions that they stand for."""
    analysis, (group, cross) = Analysis(problem), np.full((2, len(problem.symbols)), -1)
    members, sizes, permutation, kept = [], [], [], []
    count = 0
    for found in analysis.permutations if permutations else ():
        squares, side, _ = found.ids.shape
        lines = count + np.arange(found.rows.size).reshape(squares, 2, side)
        group[found.ids], cross[found.ids] = lines[:, 0, :, None], lines[:, 1, None, :]
        members.append(np.stack([found.ids, found.ids.swapaxes(1, 2)], axis=1).ravel())
        sizes.append(np.full(lines.size, side))
        permutation.append(np.column_stack([np.repeat(lines[:, 0, 0], 2 * side), sizes[-1]]))
        kept.append(found.rows.ravel())
        count += lines.size
    rest = _disjoint(analysis.groups.within(group < 0))
    group[rest.ids] = count + rest.owner
    structure = Structure(
        start=offsets(np.concatenate([*sizes, rest.sizes])),
        members=np.concatenate([*members, rest.ids]).astype(np.int64),
        group=group[:size],
        cross=cross[:size],
        permutation=np.concatenate([*permutation, np.zeros((len(rest), 2), np.int64)]),
    )
    return structure, np.concatenate([*kept, rest.rows])


def permutation_cells(structure: Structure) -> list[Array]:
    """A square of symbols for each permutation."""
    start, members, _, _, permutation = structure
    firsts = np.unique(permutation[permutation[:, 1] > 0], axis=0).tolist()
    return [members[start[first] : start[first + side]].reshape(side, side) for first, side in firsts]


def _disjoint(groups: Groups) -> Groups:
    if np.bincount(groups.ids).max(initial=0) <= 1:
        return groups
    taken, chosen = np.zeros(groups.members.shape[1], dtype=bool), []
    for position, ids in enumerate(np.split(groups.ids, groups.members.indptr[1:-1])):
        if not taken[ids].any():
            taken[ids] = True
            chosen.append(position)
    return groups.take(np.array(chosen))


def longest_absorbed_square(problem: Problem) -> float:
    """A few squares stay units, whose sums a move can balance. Many are cheaper as one Gram matrix."""
    monomials = sum(len(node.args[0].coef) for node in problem.nodes if isinstance(node.curve, Square))
    variables = np.count_nonzero(problem.symbols.is_number)
    return 3 if monomials <= 5 * variables else np.inf if variables <= 4096 else 64
