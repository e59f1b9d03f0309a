"""The largest of many as a number t with a row ``each ≤ t``, since multipliers can price rows.

Pairs of moves say little about a nest of maxima. Its own symbol becomes t, so points keep their length.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.curves import Extremum
from qdsl.ir.problem import Conditions, Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role

_MAX_STEPS = 2**14  # samples are judged without t, so its grid only has to guide


class Epigraph(NamedTuple):
    """``signs`` is 1 where the symbol in ``ids`` was a maximum, and −1 for a minimum."""

    problem: Problem
    ids: Array
    signs: Array

    @staticmethod
    def of(problem: Problem) -> Epigraph | None:
        """For the nests of three or more that only the objective reads, and gains by pressing on."""
        size, objective = len(problem.symbols), problem.objective
        sign = np.zeros(size)
        for node in problem.nodes:
            if isinstance(node.curve, Extremum):
                sign[node.uses.ids] = 1 if node.curve.pick is np.maximum else -1
        lone = (sign[objective.ids[0]] != 0) & ~objective.ids[1:].any(axis=0)
        pressed = sign * sum_by(objective.ids[0, lone], objective.coef[lone], size) > 0
        args = [arg for node in problem.nodes for arg in node.args]
        for rows in (objective.only(~lone), problem.conditions.rows, *args):
            pressed[rows.ids] = False
        leaves, root = _leaves(problem, np.flatnonzero(pressed), sign)
        box = problem.ranges
        is_nest = (np.bincount(root, minlength=size) > 2) & (box.lower < box.upper)
        if not len(ids := np.flatnonzero(is_nest)):
            return None
        leaves, root = leaves.take(np.flatnonzero(is_nest[root])), root[is_nest[root]]
        columns = {name: each.copy() for name, each in problem.symbols.columns.items()}
        width = np.where(problem.noise.exact[ids], (box.upper - box.lower)[ids], np.inf)
        columns["role"][ids], columns["steps"][ids] = Role.VARIABLE, np.clip(width, 1, _MAX_STEPS)
        columns["lower"][ids], columns["upper"][ids] = box.lower[ids], box.upper[ids]
        added = Conditions.filled(
            leaves.count,
            sense=np.int8(Sense.AT_MOST),
            rows=((leaves - Rows.of(root)) * sign[root]).merged(),
            weight=Rows.zeros(leaves.count),
            encoding=np.int8(Code.AUTO),
            **{"origin": 0, "element": 0, "given": False, "tolerance": 0.0, "bits": 0},
        )
        lifted = replace(
            problem,
            symbols=replace(problem.symbols, **columns),
            nodes=tuple(node.take(np.flatnonzero(~is_nest[node.uses.ids])) for node in problem.nodes),
            conditions=Conditions.joined([problem.conditions, added]),
        )
        return Epigraph(
            replace(lifted, nodes=tuple(n for n in lifted.nodes if len(n.uses))).pruned(), ids, sign[ids]
        )

    def lifted(self, point: Array, values: Array) -> Array:
        """With each t just past the value that its nest has."""
        point, symbols, ids = point.copy(), self.problem.symbols, self.ids
        index = (values[ids] - symbols.lower[ids]) / symbols.step[ids]
        point[ids] = np.clip(self.signs * np.ceil(self.signs * index), 0, symbols.steps[ids])
        return point

    def dropped(self, points: Array) -> Array:
        return np.where(any_by(self.ids, points.shape[1]), 0.0, points)


def _leaves(problem: Problem, roots: Array, sign: Array) -> tuple[Rows, Array]:
    """What each nest is the extremum of, and the root of each such row."""
    leaves, root = Rows.of(roots), roots
    for node in reversed(problem.nodes):
        if isinstance(node.curve, Extremum):
            position = np.full(len(sign), -1)
            position[node.uses.ids] = np.arange(len(node.uses))
            symbol = leaves.ids[0]
            opens = (leaves.lengths[leaves.row] == 1) & (leaves.coef == 1) & ~leaves.ids[1:].any(axis=0)
            opens &= (position[symbol] >= 0) & (sign[symbol] == sign[root[leaves.row]])
            kept = np.flatnonzero(~any_by(leaves.row[opens], leaves.count))
            # A nest may reach one atom by very many ways.
            owner, uses = np.unique([root[leaves.row[opens]], position[symbol[opens]]], axis=1)
            leaves = Rows.stack([leaves.take(kept), *(arg.take(uses) for arg in node.args)])
            root = np.concatenate([root[kept], owner, owner])
    return leaves, root
