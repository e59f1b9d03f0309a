"""Finding a weight so large that float64 cannot hold the rest of H beside it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from qdsl.analysis.conditioning import term_steps
from qdsl.ir.arrays import Array, extremes, is_among, max_by, times
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import UNIT, Program, Purpose
from qdsl.ir.rows import Rows
from qdsl.weights.derive import Weights
from qdsl.weights.given import Given
from qdsl.weights.reasons import too_weak

_SHARE = 0.01  # of the objective's largest step, that rounding may reach
_UNIT_PENALTIES = (Purpose.CONDITION, Purpose.ONE_HOT, Purpose.DOMAIN_WALL)
_EPSILON = 2.0**-52
_CLEAR = 1e-9  # of what a violation pays: a weight that is given seldom has a thinner margin
_MAX_GROUPED = 10_000
_SAMPLE = 64  # the first few terms usually settle it, and spare reading a large objective


def swamping(program: Program, problem: Problem, weights: Weights) -> tuple[int, float] | None:
    """The slot whose terms make float64 round away the objective or a margin, and that rounding."""
    largest = times(_largest_terms(program, weights.box), weights.strength.magnitude)
    largest[~np.isfinite(largest)] = 0.0  # it waits for a placeholder
    rounding = float(largest.max() * _EPSILON)
    if rounding > least_margin(program, weights):
        return int(largest.argmax()), rounding
    for part in (slice(_SAMPLE), slice(None)):
        step = _largest_step(problem, part)
        if rounding <= _SHARE * step:
            return None
    return (int(largest.argmax()), rounding) if step else None


def least_margin(program: Program, weights: Weights) -> float:
    """The least energy by which a proven weight keeps a violation above the optimum."""
    least = _least_violations(program)
    proven = weights.hard & ~too_weak(weights) & is_among(program.slots.purpose, _UNIT_PENALTIES)
    return float(((weights.value[proven] - weights.needed[proven]) * least[proven]).min(initial=np.inf))


@np.errstate(over="ignore", invalid="ignore")
def is_clear(program: Program, given: Given, known: Array) -> bool:
    """Whether given weights swamp nothing, as far as can be told without their proofs."""
    if (scales := _SCALES.get(program)) is None:
        scales = _SCALES[program] = _Scales.of(program)
    rounding = _EPSILON * extremes(np.abs(scales.largest * given.strength))[1]
    if not math.isfinite(rounding) or not rounding <= _CLEAR * extremes(scales.least * given.value)[0]:
        return False
    return bool(not rounding or rounding <= _SHARE * extremes(np.abs(scales.steps.at(known)))[1])


class _Scales(NamedTuple):
    """What ``is_clear`` needs of a program, whatever its weights and placeholders are."""

    largest: Array  # term of each slot, at weight 1
    least: Array  # that a violation pays there, or infinity
    steps: Rows  # what a step is worth to some of the objective's terms, in placeholders

    @staticmethod
    def of(program: Program) -> _Scales:
        least = _least_violations(program)
        least[(least == 0) | ~is_among(program.slots.purpose, _UNIT_PENALTIES)] = np.inf
        return _Scales(_largest_terms(program, program.relaxed), least, _some_steps(program.problem))


_SCALES: WeakKeyDictionary[Program, _Scales] = WeakKeyDictionary()


def _some_steps(problem: Problem) -> Rows:
    """No more than ``_largest_step`` would find with the placeholders bound. A constant objective has any."""
    objective, symbols = problem.objective, problem.symbols
    if not len(problem.unbound):
        step = np.inf if problem.has_constant_objective else _largest_step(problem, slice(_SAMPLE))
        return Rows.constant(np.array([step]))
    dense = Rows.constant(np.array([_largest_coupling(problem, slice(_SAMPLE))]))
    if len(objective.coef) > _MAX_GROUPED:
        return dense
    # Terms that differ only in their placeholders may cancel, so they are added up first.
    bare = objective.without(symbols.is_open)
    _, first, row = np.unique(np.vstack([bare.row, bare.ids]), axis=1, return_index=True, return_inverse=True)
    worth = replace(bare, coef=~bare.is_constant).sizes(symbols.stride)
    terms = replace(objective.without(~symbols.is_open), count=len(first), row=row.ravel())
    return Rows.stack([dense, replace(terms, coef=terms.coef * worth)])


def _least_violations(program: Program) -> Array:
    least = np.ones(len(program.slots))
    least[1 : len(program.enforcement) + 1] = program.enforcement.least
    return least


def _largest_terms(program: Program, box: Interval) -> Array:
    """The largest term under each penalty's weight, were that 1."""
    largest = np.zeros(len(program.slots))
    for block in program.blocks:
        if np.count_nonzero(block.slot != UNIT) and np.count_nonzero(block.rows.ids):
            terms = max_by(block.rows.row, block.rows.monomial_bounds(box).width, block.rows.count)
            np.maximum.at(largest, block.slot, times(np.abs(block.gain), terms ** (1 + block.squared)))
    largest[program.slots.purpose == Purpose.FACTOR] = 0.0
    return largest


def _largest_step(problem: Problem, part: slice) -> float:
    """The most that one step of its variables is worth to any of these terms of the objective."""
    objective, symbols = problem.objective, problem.symbols
    terms = Rows(objective.count, objective.row[part], objective.ids[:, part], objective.coef[part])
    sizes = term_steps(terms, symbols)[~terms.is_constant]
    return max(float(sizes.max(initial=0.0)), _largest_coupling(problem, part))


def _largest_coupling(problem: Problem, part: slice) -> float:
    dense = (np.abs(block.matrix[part]).max() * np.abs(block.scale).max() for block in problem.pairwise)
    return float(max(dense, default=0.0))
