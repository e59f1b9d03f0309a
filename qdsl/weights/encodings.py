"""The weights that keep one-hot and domain-wall numbers valid."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import is_among, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.symbols import Code
from qdsl.weights.local import Argument
from qdsl.weights.patterns import mending_costs
from qdsl.weights.table import WeightTable


def weigh_encodings(table: WeightTable) -> None:
    if table.program.symbols.codes.isdisjoint((Code.ONE_HOT, Code.DOMAIN_WALL)):
        return
    walls, hot = table.slots_for(Purpose.DOMAIN_WALL), table.slots_for(Purpose.ONE_HOT)
    if len(walls):
        # Where other terms read what a wall's disorder falsifies, it could also win their rounding.
        needs, purpose = table.program.needs, table.program.slots.purpose
        error = table.uncertainty if (needs.shared & (purpose[needs.slot] == Purpose.ORDER)).any() else 0.0
        table.settle(walls, error, error + _wall_margin(table))
        table.rely_on(walls, Argument.DOMAIN_WALL)
    if len(hot):
        general = max(0.0, table.optimum[1] - _lowest_energy(table)) + table.uncertainty
        mending = mending_costs(table)[hot]
        cost = np.fmin(mending, general)
        table.settle(hot, cost, table.above(cost))
        table.rely_on(hot, np.where(mending < general, Argument.ONE_HOT, Argument.PATTERNS))


def _wall_margin(table: WeightTable) -> float:
    """A wall moves without paying it, so it is as heavy as it can be at no cost in precision."""
    largest, problem = table.largest_term or 1.0, table.problem
    if table.program.enforcement.least.any():  # their penalties set the scale
        return largest
    symbols, ids = problem.symbols, np.flatnonzero(problem.symbols.is_number)
    counts = is_among(symbols.code[ids], (Code.UNARY, Code.DOMAIN_WALL))
    flips = np.where(counts, symbols.step[ids], symbols.box.width[ids])
    steepest = float(times(Analysis(problem).slopes.magnitude[ids], flips).max(initial=0.0))
    return steepest if 0 < steepest < largest else largest


def _lowest_energy(table: WeightTable) -> float:
    """Over all bit patterns, where an invalid one can carry a number out of its range."""
    source = table.program.problem
    conditions = source.conditions
    written = np.where(conditions.sense == Sense.PENALTY, conditions.rows.bounds(table.box).lower, 0.0)
    rewards = times(np.minimum(written, 0.0), table.condition_weights.upper)
    prices = table.program.multipliers.terms(source.symbols).bounds(table.box).lower
    return source.objective_bounds(table.box)[0] + float(rewards.sum() + prices.sum())
