"""How each atom enters the problem, which decides the forms that are sound for it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role


@dataclass(frozen=True)
class Exposure:
    """An ``exposed`` atom occurs only as ``cofactor`` × atom in the objective, with no atom in the cofactor.

    A ``direct`` one has no variable there either. Every array has an entry per symbol.
    """

    exposed: Array
    direct: Array
    cofactor: Rows
    bounds: Interval

    @staticmethod
    def of(problem: Problem, box: Interval) -> Exposure:
        symbols, size = problem.symbols, len(problem.symbols)
        is_atom = symbols.role == Role.ATOM
        atoms = problem.objective.holding(is_atom)
        exposed = is_atom.copy()
        exposed[problem.objective.ids[:, atoms > 1]] = False
        for rows in (problem.conditions.rows, *(arg for node in problem.nodes for arg in node.args)):
            exposed[rows.ids] = False
        alone = problem.objective.only(atoms == 1)
        atom = np.where(is_atom[alone.ids], alone.ids, 0).max(axis=0)
        cofactor = replace(alone.without(is_atom), count=size, row=atom).merged()
        varying = any_by(cofactor.row[cofactor.holding(symbols.is_number) > 0], size)
        return Exposure(exposed, exposed & ~varying, cofactor, cofactor.bounds(box))


def soft_slopes(problem: Problem, box: Interval, weights: Interval) -> Interval:
    """How the objective, with the penalties that users wrote out, changes with each atom."""
    conditions, atoms = problem.conditions, problem.symbols.role == Role.ATOM
    objective = problem.objective.only(problem.objective.holding(atoms) > 0)
    written = conditions.rows.only(conditions.sense[conditions.rows.row] == Sense.PENALTY)
    return problem.backpropagate(box, objective.gradient(box) + written.gradient(box, weights))


def hard_slopes(problem: Problem, box: Interval) -> Interval:
    """Negative where raising an atom could hide a violation, and positive where lowering it could."""
    sense = problem.conditions.sense
    two_sided = (sense == Sense.EQUAL) | (sense == Sense.UNEQUAL)
    seeds = Interval(-two_sided.astype(float), (sense != Sense.PENALTY).astype(float))
    return problem.backpropagate(box, problem.conditions.rows.gradient(box, seeds))
