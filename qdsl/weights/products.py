"""The weights of degree reduction: a false product must cost more than the terms that use it could gain."""

from __future__ import annotations

from functools import reduce

import numpy as np

from qdsl.ir.arrays import sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Block, Purpose
from qdsl.weights.ledger import Ledger


def weigh_products(ledger: Ledger) -> None:
    program, reliance = ledger.program, ledger.program.reliance
    if not len(reliance):
        return
    slopes = reduce(Interval.extended, (_row_slopes(ledger, block) for block in program.blocks))
    # A derived penalty is 0 at feasible points, so a false product there need only be no ground state.
    is_derived = (program.slots.purpose == Purpose.CONDITION) & ~ledger.given
    guarded = np.concatenate([is_derived[block.slot] & block.squared for block in program.blocks])[
        reliance.row
    ]
    influence = slopes[reliance.row] * reliance.coef.bounds(ledger.box) * (~guarded).astype(float)
    rising, falling = (
        sum_by(reliance.slot, np.maximum(end, 0.0), len(program.slots))
        for end in (influence.upper, -influence.lower)
    )
    cost = np.maximum(rising, falling)
    if guarded.any():
        cost[np.unique(reliance.slot[guarded])] += ledger.gap
    products = ledger.slots_for(Purpose.PRODUCT)
    ledger.settle(products, cost[products], ledger.above(cost[products]))


def _row_slopes(ledger: Ledger, block: Block) -> Interval:
    """How the energy changes with each of a block's rows."""
    slope = ledger.weight[block.slot] * ledger.factor[block.slot] * block.gain
    if not block.squared:
        return slope
    most = 2 * block.rows.bounds(ledger.box).magnitude
    return slope * Interval(-most, most)
