"""Finding a weight so large that float64 cannot hold the rest of H beside it."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, max_by, times
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import UNIT, Program, Purpose
from qdsl.ir.rows import Rows
from qdsl.weights.derive import Weights
from qdsl.weights.reasons import too_weak

_SHARE = 0.01  # of the objective's largest step, that rounding may reach
_UNIT_PENALTIES = (Purpose.CONDITION, Purpose.ONE_HOT, Purpose.DOMAIN_WALL)
_SAMPLE = 64  # the first few terms usually settle it, and spare reading a large objective


def swamping(program: Program, problem: Problem, weights: Weights) -> tuple[int, float] | None:
    """The slot whose terms make float64 round away the objective or a margin, and that rounding."""
    largest = _largest_terms(program, weights)
    rounding = float(largest.max() * np.finfo(float).eps)
    if rounding > least_margin(program, weights):
        return int(largest.argmax()), rounding
    for part in (slice(_SAMPLE), slice(None)):
        step = _largest_step(problem, part)
        if rounding <= _SHARE * step:
            return None
    return (int(largest.argmax()), rounding) if step else None


def least_margin(program: Program, weights: Weights) -> float:
    """The least energy by which a proven weight keeps a violation above the optimum."""
    least = np.ones(len(program.slots))
    least[1 : len(program.enforcement) + 1] = program.enforcement.least
    proven = weights.hard & ~too_weak(weights) & np.isin(program.slots.purpose, _UNIT_PENALTIES)
    return float(((weights.value[proven] - weights.needed[proven]) * least[proven]).min(initial=np.inf))


def _largest_terms(program: Program, weights: Weights) -> Array:
    """The largest term under each penalty's weight. One that waits for a placeholder counts as 0."""
    largest = np.zeros(len(program.slots))
    for block in program.blocks:
        if (block.slot != UNIT).any():
            terms = max_by(block.rows.row, block.rows.monomial_bounds(weights.box).width, block.rows.count)
            sizes = times(np.abs(block.gain), terms ** (1 + block.squared))
            largest = np.maximum(largest, max_by(block.slot, sizes, len(largest)))
    largest = times(largest, weights.strength.magnitude)
    return np.where(np.isfinite(largest) & (program.slots.purpose != Purpose.FACTOR), largest, 0.0)


def _largest_step(problem: Problem, part: slice) -> float:
    """The most that one step of its variables is worth to any of these terms of the objective."""
    objective, symbols = problem.objective, problem.symbols
    terms = Rows(objective.count, objective.row[part], objective.ids[:, part], objective.coef[part])
    steps = Interval.point(np.where(symbols.is_number, symbols.step, 1.0))
    sizes = terms.monomial_bounds(steps).magnitude[~terms.is_constant]
    dense = [np.abs(block.matrix[part]).max() * np.abs(block.scale).max() for block in problem.pairwise]
    return float(max([sizes.max(initial=0.0), *dense]))
