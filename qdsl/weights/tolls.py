"""What a move owes for the sides that it may break, at the prices found so far."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.sides import Sides
from qdsl.ir.arrays import Array, sum_by


class Tolls:
    """A toll is a side's price, times the most steps that could be needed to take the new load off again."""

    def __init__(self, sides: Sides) -> None:
        self.sides, side = sides, sides.side
        self.breaks = self._steps_to_mend(side, sides.stride)
        # A step towards one side of a limit reaches the other only by jumping over the values between.
        self.paired = np.flatnonzero(sides.room[side ^ 1] < np.inf)
        mended, stride = side[self.paired], sides.stride[self.paired]
        self.twin = self.paired + np.where(mended & 1, -1, 1) * sides.lengths[mended]
        between = sides.room[mended ^ 1] - sides.excess[mended]
        self.overshoots = self._steps_to_mend(mended ^ 1, stride - 1 - between)

    def _steps_to_mend(self, side: Array, load: Array) -> Array:
        sides = self.sides
        steps = np.ceil(np.minimum(np.maximum(load, 0.0), sides.excess[side]) / sides.finest[side])
        return np.where(sides.whole[side], steps, np.inf)

    def of_entries(self, price: Array) -> Array:
        """What each entry's move owes to that entry's side."""
        return _charge(self.breaks, price[self.sides.side])

    def of_mending(self, price: Array) -> Array:
        """What is owed for undoing each entry's move while its side is broken."""
        sides, tolls = self.sides, self.of_entries(price)
        barred = np.isinf(tolls)
        tolls[barred] = 0.0
        owed, bars = (sum_by(sides.move, each, len(sides.steps))[sides.move ^ 1] for each in (tolls, barred))
        owed[self.paired] -= tolls[self.twin]
        owed[self.paired] += _charge(self.overshoots, price[sides.side[self.twin]])
        bars[self.paired] -= barred[self.twin]
        return np.where(bars > 0, np.inf, owed)


def _charge(steps: Array, price: Array) -> Array:
    """No steps cost nothing at any price, and an unknown number of them is barred even if they are free."""
    return np.multiply(steps, price, out=steps.copy(), where=(steps > 0) & (steps < np.inf))
