"""A lower bound on the objective, for a result whose solver gave none. Its work is limited."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.errors import QdslError, term_limit
from qdsl.ir.arrays import is_whole
from qdsl.ir.curves import Tabulated
from qdsl.ir.grids import common_step
from qdsl.ir.problem import Problem
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Role
from qdsl.targets.cuts import with_tolerances
from qdsl.targets.milp import Milp, optimise
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.rounding import resolution

_MAX_PRODUCTS = 20_000  # past this the relaxation is slow, and its bound seldom of use
_MAX_TERMS = 500_000
_MAX_WORK = 5e8  # simplex iterations times rows and columns
_MAX_SECONDS = 5.0  # seldom reached, so that a model has one bound on any machine
_SPARE_TERMS = 64  # for the rounding that went into the program's own numbers


class Floor(NamedTuple):
    """No feasible point is below ``value``, which has given up ``rounding`` to be sure of that."""

    value: float
    rounding: float = 0.0


def lower_bound(compiled: Compiled, attained: float) -> float:
    """It is ``attained``, a feasible point's objective or infinity, if only rounding lies between the two."""
    problem = compiled.centred  # a tightened one keeps an optimum, and relaxes better
    is_guessed = (isinstance(each.curve, Tabulated) and not each.curve.complete for each in problem.nodes)
    if compiled.written.problem.caveats or any(is_guessed):
        return -np.inf
    error = compiled.tightening.error if compiled.tightening else 0.0
    objective = problem.objective.as_one()
    noise, bound = _noise(problem, objective), -np.inf
    for find in (_by_intervals, _by_duality):
        floor = find(problem)
        floor = _on_grid(problem, objective, Floor(floor.value - noise, floor.rounding + noise))
        bound = max(bound, floor.value - error)
        gap = attained - bound
        if gap <= 0 or (gap <= 2 * (floor.rounding + error) and gap < resolution(problem) / 100):
            return attained
    return bound


def _noise(problem: Problem, objective: Rows) -> float:
    """How far float64 may move the objective."""
    sizes = problem.ranges.magnitude
    noise = float(problem.noise.within(objective, objective.mass(sizes))[0])
    for block in problem.pairwise:
        scale = np.abs(block.scale) * block.factor.mass(sizes)
        mass = scale @ ((sizes[block.ids] @ np.abs(block.matrix)) * sizes[block.ids]).sum(axis=1)
        noise += ROUNDING * block.ids.size * mass
    return float(noise)


def _by_intervals(problem: Problem) -> Floor:
    return Floor(problem.objective_bounds(problem.ranges)[0])


def _by_duality(problem: Problem) -> Floor:
    """HiGHS only proposes duals for the linear relaxation. Any would do, so it may stop early."""
    parts = [problem.objective, problem.conditions.rows, *(arg for n in problem.nodes for arg in n.args)]
    products = sum(np.count_nonzero(rows.ids[1:]) for rows in parts) + sum(b.terms for b in problem.pairwise)
    if products > _MAX_PRODUCTS or sum(len(rows.coef) for rows in parts) > _MAX_TERMS:
        return Floor(-np.inf)
    try:
        with term_limit(_MAX_TERMS):
            milp = with_tolerances(Milp.of(problem), problem)
    except QdslError:
        return Floor(-np.inf)
    if milp.matrix.nnz > 2 * _MAX_TERMS:
        return Floor(-np.inf)
    iterations = int(_MAX_WORK / (1 + sum(milp.matrix.shape)))
    # Presolve would leave no duals if the limit were reached.
    found = optimise(
        milp, relaxed=True, time_limit=_MAX_SECONDS, simplex_iteration_limit=iterations, presolve="off"
    ).duals
    duals, limit = milp.priced(np.zeros(len(milp.condition)) if found is None else -found)
    reduced = milp.cost + duals @ milp.matrix
    value = milp.offset + np.minimum(reduced * milp.lower, reduced * milp.upper).sum() - duals @ limit
    mass = (np.abs(milp.cost) + np.abs(duals) @ abs(milp.matrix)) @ np.maximum(-milp.lower, milp.upper)
    mass += np.abs(duals) @ np.abs(limit) + abs(milp.offset)
    rounding = np.finfo(float).eps * (sum(milp.matrix.shape) + _SPARE_TERMS) * mass
    return Floor(float(value - rounding), float(rounding)) if np.isfinite(value) else Floor(-np.inf)


def _on_grid(problem: Problem, objective: Rows, floor: Floor) -> Floor:
    """Raised to the next value that the objective can take, where those are whole steps apart."""
    symbols, is_atom = problem.symbols, problem.symbols.role == Role.ATOM
    if len(objective.coef) + sum(block.terms for block in problem.pairwise) > _MAX_TERMS:
        return floor
    objective = Rows.total([objective, *(each.expanded() * each.factor for each in problem.pairwise)], 1)
    objective, reach = symbols.simplify(objective), problem.ranges.magnitude
    is_fraction = ~problem.noise.exact
    if objective.touching(is_fraction)[0]:
        if objective.degree > 2 or objective.touching(is_fraction & is_atom)[0]:
            return floor
        objective, reach = symbols.to_index(objective), np.where(symbols.is_number, symbols.steps, reach)
    terms, (start,) = objective.only(~objective.is_constant), objective.constants()
    (step,) = common_step(terms.row, terms.coef, 1)
    if not (step > 0 and np.isfinite(floor.value)):
        return floor
    margin = 0.0
    if not is_whole(objective.coef).all() or objective.mass(reach)[0] >= 2.0**53:
        largest = np.abs(terms.coef).max()  # each coefficient is within a share of this of a multiple
        margin = 4 * ROUNDING * (abs(start) + largest * reach[terms.ids].prod(axis=0).sum())
    steps = np.ceil((floor.value - start - margin - ROUNDING * (abs(floor.value) + abs(start))) / step)
    return max(floor, Floor(float(start + step * steps - margin), floor.rounding + float(margin)))
