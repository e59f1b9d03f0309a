"""How the objective changes along each variable."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.quadratic import split_objective
from qdsl.ir.symbols import Role

_MAX_SQUARE = 256  # a longer square is bounded whole, which is looser but does not expand it


class Gradient:
    """It is ``couplings @ x``, plus the slopes of the pairwise blocks, plus something within ``rest``."""

    def __init__(self, problem: Problem) -> None:
        self.problem, box = problem, problem.ranges
        quadratic, others = split_objective(problem, _MAX_SQUARE)
        self.couplings = sparse.csr_array(quadratic.upper + quadratic.upper.T)
        slopes = problem.backpropagate(box, others.gradient(box))
        self.rest = slopes + box * (2 * quadratic.diagonal) + quadratic.linear

    def bounds(self) -> Interval:
        problem, couplings, box = self.problem, self.couplings, self.problem.ranges
        lower, upper = np.where(problem.symbols.role <= Role.VARIABLE, [box.lower, box.upper], 0.0)
        positive = couplings.maximum(0) if couplings.data.min(initial=0) < 0 else couplings
        spread = positive @ (upper - lower)
        coupled = Interval(couplings @ upper - spread, couplings @ lower + spread)
        return self.rest + coupled + self.of_blocks(problem.pairwise)

    def of_blocks(self, blocks: Sequence[Pairwise]) -> Interval:
        total = Interval.zeros(len(self.problem.symbols))
        for block in blocks:
            total[block.ids.ravel()] += block.slopes(self.problem.ranges)
        return total
