"""The weights that keep one-hot and domain-wall numbers valid."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import is_among, sum_by, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.rows import ONE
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
        # A wall moves without paying its weight, so that may be as large as the coefficients round it.
        table.settle(walls, error, error + max(_objective_scale(table), _stiffness(table)))
        table.rely_on(walls, Argument.DOMAIN_WALL)
    if len(hot):
        general = max(0.0, table.optimum[1] - _lowest_energy(table)) + table.uncertainty
        mending = mending_costs(table)[hot]
        is_local = mending < general * (1 - SAME_RATIO)
        cost = np.where(is_local, mending, general)
        table.settle(hot, cost, table.above(cost))
        table.rely_on(hot, np.where(is_local, Argument.ONE_HOT, Argument.PATTERNS))


def _objective_scale(table: WeightTable) -> float:
    """Its largest term, or what one flip can change if that is less and no condition sets a larger scale."""
    largest, problem = table.largest_term or 1.0, table.problem
    if table.program.enforcement.least.any():
        return largest
    symbols, ids = problem.symbols, np.flatnonzero(problem.symbols.is_number)
    counts = is_among(symbols.code[ids], (Code.UNARY, Code.DOMAIN_WALL))
    flips = np.where(counts, symbols.step[ids], symbols.box.width[ids])
    steepest = float(times(Analysis(problem).slopes.magnitude[ids], flips).max(initial=0.0))
    return steepest if 0 < steepest < largest else largest


def _stiffness(table: WeightTable) -> float:
    """The largest coupling that squared penalties put on a wall's bits.

    Mending a wall changes its count for a moment, so under a lighter weight it freezes before it is mended.
    """
    program, symbols = table.program, table.program.symbols
    is_wall = symbols.is_number & (symbols.code == Code.DOMAIN_WALL)
    is_wall[len(program.problem.symbols) :] |= is_wall[program.added.owner]  # and the views of its bits
    couplings = np.zeros(len(symbols))
    for block in (each for each in program.blocks if each.squared):
        rows = block.rows.only(block.rows.holding(is_wall) > 0)
        is_penalty = program.slots.purpose[block.slot] != Purpose.FACTOR
        strength = times((table.weight[block.slot] * table.factor[block.slot]).lower, block.gain * is_penalty)
        wall = np.where(is_wall[rows.ids], rows.ids, ONE).max(axis=0)
        steps = rows.sizes(np.where(symbols.is_number, symbols.step, table.box.magnitude))
        couplings += sum_by(wall, 2 * times(strength[rows.row], steps**2), len(symbols))
    return float(couplings[np.isfinite(couplings)].max(initial=0.0))


def _lowest_energy(table: WeightTable) -> float:
    """Over all bit patterns, where an invalid one can carry a number out of its range."""
    source = table.program.problem
    conditions = source.conditions
    written = np.where(conditions.sense == Sense.PENALTY, conditions.rows.bounds(table.box).lower, 0.0)
    rewards = times(np.minimum(written, 0.0), table.condition_weights.upper)
    prices = table.program.multipliers.terms(source.symbols).bounds(table.box).lower
    return source.objective_bounds(table.box)[0] + float(rewards.sum() + prices.sum())
