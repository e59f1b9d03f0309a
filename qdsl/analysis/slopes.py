"""How the objective changes along each variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.quadratic import Quadratic, split_objective
from qdsl.ir.symbols import Role

_MAX_SQUARE = 256  # a longer square is bounded whole, which is looser but does not expand it
_MAX_EXPANDED = 200_000  # terms of pairwise blocks


@dataclass(frozen=True, eq=False)
class Gradient:
    """For x in ``box`` it is ``couplings @ x``, plus the slopes of ``blocks``, plus something in ``rest``."""

    couplings: Sparse
    blocks: Sequence[Pairwise]
    rest: Interval
    box: Interval
    is_variable: Array

    @staticmethod
    def of(problem: Problem) -> Gradient:
        box, blocks = problem.ranges, problem.pairwise
        quadratic, others = split_objective(problem, _MAX_SQUARE)
        upper = quadratic.upper
        if blocks and sum(each.terms for each in blocks) <= _MAX_EXPANDED and _mingle(blocks, upper):
            upper = upper + expanded([each for each in blocks if is_settled(each)], upper.shape[0])
            blocks = tuple(each for each in blocks if not is_settled(each))
        slopes = problem.backpropagate(box, others.gradient(box))
        rest = slopes + box * (2 * quadratic.diagonal) + quadratic.linear
        is_variable = problem.symbols.role <= Role.VARIABLE
        return Gradient(sparse.csr_array(upper + upper.T), blocks, rest, box, is_variable)

    def bounds(self) -> Interval:
        couplings = self.couplings
        lower, upper = np.where(self.is_variable, [self.box.lower, self.box.upper], 0.0)
        positive = couplings.maximum(0) if couplings.data.min(initial=0) < 0 else couplings
        spread = positive @ (upper - lower)
        is_plain = positive is couplings and not np.count_nonzero(lower[1:])
        at_lower, at_upper = (0.0, spread) if is_plain else (couplings @ lower, couplings @ upper)
        coupled = Interval(at_upper - spread, at_lower + spread)
        return self.rest + coupled + self.of_blocks(self.blocks)

    def at_lowest(self) -> Interval:
        """With every variable at its lower bound, in all but ``rest``."""
        lower = np.where(self.is_variable, self.box.lower, 0.0)
        if not lower[1:].any():
            return self.rest
        box = Interval(self.box.lower, np.where(self.is_variable, lower, self.box.upper))
        return replace(self, box=box).bounds()

    def of_blocks(self, blocks: Sequence[Pairwise]) -> Interval:
        total = Interval.zeros(len(self.is_variable))
        for block in blocks:
            total[block.ids.ravel()] += block.slopes(self.box)
        return total

    def in_bits(self, ids: Array, flipped: Array) -> Gradient:
        """With two-valued variables as 0 at their lower bounds and 1 at their upper, or else ``flipped``."""
        box, size = self.box.copy(), len(flipped)
        start, stride = np.zeros(size), np.ones(size)
        start[ids] = np.where(flipped, box.upper, box.lower)[ids]
        stride[ids] = np.where(flipped, -box.width, box.width)[ids]
        if not start.any() and (stride == 1).all():
            return self
        box[ids] = Interval(np.zeros(len(ids)), np.ones(len(ids)))
        even = [each for each in self.blocks if not np.ptp(stride[each.ids])]
        rest = self.rest + self.couplings @ start + self.of_blocks([b for b in self.blocks if b not in even])
        for block in even:
            field = (block.scale[:, None] * (start[block.ids] @ block.matrix)).ravel()
            rest[block.ids.ravel()] += block.factor.bounds(self.box) * field
        blocks = [replace(each, scale=each.scale * stride[each.ids[0, 0]] ** 2) for each in even]
        scaling = sparse.diags_array(stride, format="csr")
        return Gradient(scaling @ self.couplings @ scaling, blocks, rest * stride, box, self.is_variable)


def is_settled(block: Pairwise) -> bool:
    return bool(block.factor.is_constant.all())


def expanded(blocks: Sequence[Pairwise], size: int) -> Sparse:
    """The upper triangle of settled blocks."""
    scaled = [replace(each, scale=each.scale * each.factor.constants()[0]) for each in blocks]
    return Quadratic.of_blocks(scaled, size).upper


def _mingle(blocks: Sequence[Pairwise], upper: Sparse) -> bool:
    """Whether a bound on each block alone may be looser than one on the terms written out."""
    uses = np.bincount(np.concatenate([each.ids.ravel() for each in blocks]))
    return bool(upper.nnz or uses.max() > 1 or any(np.ptp(each.scale) for each in blocks))
