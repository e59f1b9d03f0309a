"""Where the multipliers start, and the size of the differences that the weights must compete with."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.targets.milp import Milp, Status, optimise
from qdsl.targets.qubo.compiled import Compiled
from qdsl.tuning.feedback import allowed
from qdsl.tuning.pricing import whole_rows

_POINTS = 5  # at which the slopes are taken
_NEGLIGIBLE = 1e-6  # of the largest slope


def start(model: Compiled, index: Array, seconds: float) -> tuple[Array, float]:
    """The multipliers, and what a variable's step is typically worth beside them; 0 if nothing.

    They are the duals of the linear conditions under the objective's mean slope at the samples ``index``.
    That is the linear relaxation where the objective is linear. Its solution is not used.
    """
    problem, ids, priced = model.centred, model.layout.variables, model.program.multipliers
    slopes = np.array([_slopes(problem, ids, point)[ids] for point in index.T[:_POINTS]])
    duals, pull = np.zeros(len(problem.conditions)), np.zeros(len(ids))
    if len(priced):
        whole = whole_rows(model)
        stated = np.isin(whole.sense, (Sense.EQUAL, Sense.AT_MOST)) & (whole.terms.lengths > 0)
        stated[priced.index] = False  # their multipliers' own rows may be rounded
        others = np.flatnonzero(stated & whole.linear)
        rows, n = np.append(priced.index, others), Rows.stack([priced.n, whole.n.take(others)])
        matrix, limit = n.matrix(len(problem.symbols))[:, ids], -n.constants()
        floor = np.where(whole.sense[rows] == Sense.EQUAL, limit, -np.inf)
        box = np.zeros(len(ids)), problem.symbols.steps[ids].astype(float)
        milp = Milp(slopes.mean(axis=0), 0.0, matrix, floor, limit, *box, np.ones(len(ids), bool), ids, rows)
        answer = optimise(milp, relaxed=True, time_limit=seconds)
        if answer.status is Status.OPTIMAL and answer.duals is not None and np.isfinite(answer.duals).all():
            duals[rows], pull = -answer.duals, -answer.duals @ matrix
    found = allowed(priced, duals[priced.index])
    floor = _NEGLIGIBLE * np.abs(slopes).max(initial=0.0)
    for sizes in (np.abs(slopes + pull), np.abs(slopes)):
        if (sizes > floor).any():
            return found, float(np.exp(np.log(sizes[sizes > floor]).mean()))
    return found, 0.0


def _slopes(problem: Problem, ids: Array, index: Array) -> Array:
    """The objective's, per step of each symbol. At a kink it is the mean of both sides."""
    point = Interval.point(problem.values_at(ids, index[ids, None])[:, 0])
    slopes = problem.objective.gradient(point)
    for block in problem.pairwise:
        slopes += block.slopes(point).summed(block.ids.ravel(), len(problem.symbols))
    slopes = problem.backpropagate(point, slopes)
    middle = (slopes.lower + slopes.upper) / 2 * problem.symbols.step
    return np.asarray(np.nan_to_num(middle, posinf=0.0, neginf=0.0))
