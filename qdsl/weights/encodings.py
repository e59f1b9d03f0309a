"""The weights that keep one-hot and domain-wall numbers valid."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.symbols import Code
from qdsl.weights.local import Argument
from qdsl.weights.table import WeightTable


def weigh_encodings(table: WeightTable) -> None:
    if table.program.symbols.codes.isdisjoint((Code.ONE_HOT, Code.DOMAIN_WALL)):
        return
    walls, hot = table.slots_for(Purpose.DOMAIN_WALL), table.slots_for(Purpose.ONE_HOT)
    if len(walls):
        # Where other terms read what a wall's disorder falsifies, it could also win their rounding.
        needs, purpose = table.program.needs, table.program.slots.purpose
        error = table.uncertainty if (needs.shared & (purpose[needs.slot] == Purpose.ORDER)).any() else 0.0
        table.settle(walls, error, error + (table.largest_term or 1.0))
        table.rely_on(walls, Argument.DOMAIN_WALL)
    if len(hot):
        cost = np.full(len(hot), max(0.0, table.optimum[1] - _lowest_energy(table)) + table.uncertainty)
        table.settle(hot, cost, table.above(cost))
        table.rely_on(hot, Argument.PATTERNS)


def _lowest_energy(table: WeightTable) -> float:
    """Over all bit patterns, where an invalid one can carry a number out of its range."""
    source = table.program.problem
    conditions = source.conditions
    written = np.where(conditions.sense == Sense.PENALTY, conditions.rows.bounds(table.box).lower, 0.0)
    rewards = times(np.minimum(written, 0.0), table.condition_weights.upper)
    prices = table.program.multipliers.terms(source.symbols).bounds(table.box).lower
    return source.objective_bounds(table.box)[0] + float(rewards.sum() + prices.sum())
