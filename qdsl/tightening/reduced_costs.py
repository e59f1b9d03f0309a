"""Reduced-cost fixing: no point that is as good as the incumbent can afford a costly step."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.tightening.relaxation import Bound, Relaxation


def affordable(problem: Problem, relaxation: Relaxation, bound: Bound) -> tuple[Array, Array]:
    """The lowest and the highest grid index that each symbol has at such a point."""
    ids, steps = relaxation.milp.numbers, problem.symbols.steps
    cost = bound.reduced_costs[: len(ids)]
    reach = steps_within(bound.gaps[relaxation.parts.of_symbol[ids]], np.abs(cost), steps[ids])
    lowest, highest = np.zeros_like(steps), steps.copy()
    lowest[ids] = np.where(cost < 0, steps[ids] - reach, 0)
    highest[ids] = np.where(cost > 0, reach, steps[ids])
    return lowest, highest


def steps_within(gap: Array, price: Array, most: Array) -> Array:
    """How many steps the gap pays for, at this price each."""
    paid = np.divide(gap, price, out=np.full(len(gap), np.inf), where=price * most > gap)
    return np.asarray(np.minimum(np.floor(paid), most), dtype=np.int64)
