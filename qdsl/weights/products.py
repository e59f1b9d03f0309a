"""The weights of degree reduction: a false product must cost more than the terms that use it could gain."""

from __future__ import annotations

from functools import reduce

import numpy as np

from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Block, Purpose
from qdsl.weights.local import Argument
from qdsl.weights.table import WeightTable


def weigh_products(table: WeightTable) -> None:
    program, reliance = table.program, table.program.reliance
    if not len(reliance):
        return
    slopes = reduce(Interval.extended, (_row_slopes(table, block) for block in program.blocks))
    # A derived penalty is 0 at feasible points, so a false product there need only be no ground state.
    is_derived = (program.slots.purpose == Purpose.CONDITION) & ~table.given
    of_rows = np.concatenate([is_derived[block.slot] & block.squared for block in program.blocks])
    guarded = of_rows[reliance.row]
    influence = slopes[reliance.row] * reliance.coef.bounds(table.box) * (~guarded).astype(float)
    rising, falling = (
        sum_by(reliance.slot, np.maximum(end, 0.0), len(program.slots))
        for end in (influence.upper, -influence.lower)
    )
    cost = np.maximum(rising, falling)
    if guarded.any():
        cost[np.unique(reliance.slot[guarded])] += table.gap
    products = table.slots_for(Purpose.PRODUCT)
    table.settle(products, cost[products], table.above(cost[products]))
    # There a tie is not enough, since the false product would hide a violation.
    hiding = reliance.slot[guarded]
    table.rely_on(hiding[table.weight.upper[hiding] <= cost[hiding] * (1 + SAME_RATIO)], Argument.GUARD)


def _row_slopes(table: WeightTable, block: Block) -> Interval:
    """How the energy changes with each of a block's rows."""
    slope = table.weight[block.slot] * table.factor[block.slot] * block.gain
    if not block.squared:
        return slope
    most = 2 * block.rows.bounds(table.box).magnitude
    return slope * Interval(-most, most)
