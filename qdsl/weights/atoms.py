"""The weights that hold each atom's slacks at their true values, and the error that remains.

Slacks that are false by r take at most gain·r from H, and pay weight·r². On a grid r is at least a step,
so a weight of gain/step leaves nothing to win. A slack whose range is too short by r takes that
much and pays that much, so there the energy is too high by the difference.
"""

from __future__ import annotations

import numpy as np

from qdsl.analysis.exposure import hard_slopes, soft_slopes
from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import Array, times
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Needs
from qdsl.weights.local import Argument
from qdsl.weights.table import WeightTable


def weigh_atoms(table: WeightTable) -> None:
    program, source, needs = table.program, table.program.problem, table.program.needs
    if not source.nodes:
        return
    gain = -needs.lower
    if np.count_nonzero(program.rounding) or np.count_nonzero(needs.shared):
        soft = soft_slopes(source, table.box, table.condition_weights)
        for node in source.nodes:
            ids = node.uses.ids
            table.add_errors(node.uses.origin, times(soft[ids].magnitude, program.rounding[ids]))
        gain = np.where(needs.shared, _gain(needs, soft), gain)
    if len(needs):
        slot, step = needs.slot, needs.step
        table.settle(slot, gain / step, gain / step)
        weight = table.weight.upper[slot]
        under = _undershoot(gain, table.weight.lower[slot], step, needs.on_grid)
        over = np.where(~needs.on_grid & (weight > gain / step * (1 + SAME_RATIO)), weight * step**2 / 4, 0.0)
        over = np.maximum(over, overshoot(needs, weight))
        table.add_errors(program.slots.origin[slot], times(table.factor.upper[slot], np.maximum(under, over)))
    if needs.shared.any():
        _guard(table, needs.take(needs.shared & (_gain(needs, hard_slopes(source, table.box)) > 0)))
    is_m = table.given & (table.needed > 0)  # only the atoms' needs are in yet
    table.refuse(is_m & (table.weight.upper == 0), "and an atom's weight must be positive")


def overshoot(needs: Needs, weight: Array) -> Array:
    """The most that the energy is too high where an argument passes its slacks' range."""
    return np.asarray(np.maximum(times(weight, needs.overrun**2) + needs.lower * needs.overrun, 0.0))


def _gain(needs: Needs, slopes: Interval) -> Array:
    """The most by which a unit of falsehood lowers a function with these slopes along the atoms."""
    return np.abs(np.minimum((slopes[needs.atom] * Interval(needs.lower, needs.upper)).lower, 0.0))


def _guard(table: WeightTable, needs: Needs) -> None:
    """A false value that a condition reads must cost more than any violation could gain."""
    if len(needs):
        soft, cost, least = table.needed[needs.slot], np.full(len(needs), table.gap), needs.step**2
        table.settle(needs.slot, soft + cost / least, soft + table.above(cost) / least)
        table.rely_on(needs.slot, Argument.GUARD)


def _undershoot(gain: Array, weight: Array, step: Array, on_grid: Array) -> Array:
    """The most of gain·r − weight·r² over the residuals r that can occur."""
    is_enough = (gain == 0) | (on_grid & (weight * step >= gain * (1 - SAME_RATIO)))
    if is_enough.all():
        return np.zeros(len(gain))
    with np.errstate(invalid="ignore", divide="ignore"):
        peak = gain / (2 * weight)
        r = np.where(on_grid, np.maximum(1.0, np.rint(peak / step)) * step, peak)
        won = np.nan_to_num(r * (gain - weight * r), nan=np.inf, posinf=np.inf)
    return np.where(is_enough, 0.0, won)
