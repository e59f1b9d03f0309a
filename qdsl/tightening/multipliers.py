"""Multipliers on the linear conditions, in the parts where they leave gentler weights than a repair does."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, sum_by
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.program import Multipliers
from qdsl.ir.symbols import Code
from qdsl.reductions.base import Keeps
from qdsl.reductions.whole import Whole
from qdsl.targets.linearisation import HELPER
from qdsl.targets.qubo.compiled import Compiled
from qdsl.tightening.parts import Parts
from qdsl.tightening.reduced_costs import steps_within
from qdsl.tightening.relaxation import Bound, Incumbent, Relaxation
from qdsl.weights.duality import GapProof

_HALVINGS = 30
_WIDENING = 0.02  # of a gap: what rounding its multipliers may add
_NEGLIGIBLE = 1e-6  # of the largest multiplier in a part
_WORTHWHILE = 0.8  # of the weights without multipliers, whose forms need fewer bits
_MARGIN, _BARRIER = 0.05, 0.75  # of a multiplier that has a term, and of one that has none


def price(
    plain: Compiled, incumbent: Incumbent, promised: float, keep: Keeps, deadline: float
) -> tuple[Multipliers, GapProof]:
    """``plain`` has no multipliers. A false slack must leave the energy above ``promised``."""
    problem, slots = plain.centred, slice(1, len(plain.centred.conditions) + 1)
    least, weights = plain.program.enforcement.least, plain.weights
    live, given, parts = least > 0, weights.given[slots], Parts.of(problem)
    rows = linear_rows(Whole.of(problem, given), live)
    relaxation = Relaxation.of(_stating(problem, rows), parts, incumbent)
    bound = _rounded(relaxation, relaxation.solved(deadline))

    stated, duals = relaxation.milp.condition != HELPER, np.zeros(len(live))
    duals[relaxation.milp.condition[stated]] = bound.duals[stated]
    rows = replace(rows, value=duals[rows.index]).take(duals[rows.index] != 0)
    part, stake = parts.of_condition, bound.gaps[parts.of_condition]
    if keep < Keeps.FEASIBLE:
        rows = replace(rows, room=steps_within(stake[rows.index], np.abs(rows.value), rows.room))
    whole_gap = bound.gaps.sum() + max(0.0, promised - incumbent.objective)
    stake[rows.index] = _stakes(rows, stake[rows.index], whole_gap)
    margin = _margins(rows, part[rows.index], parts.total)[part]

    # The largest weights are the ones that freeze a sampler, so they count the most.
    costs = weights.needed[slots] * least, (stake + margin) * live
    unit = max_by(part, np.maximum(*costs), parts.total, np.finfo(float).tiny)[part]
    before, after = (np.sqrt(sum_by(part, (each / unit) ** 2, parts.total)) for each in costs)
    too_light = live & given & (weights.value[slots] * least <= stake)
    chosen = ((after < _WORTHWHILE * before) & ~any_by(part[too_light], parts.total))[part]
    rested = any_by(part[rows.index], parts.total)[part]  # on multipliers, and not on helpers' duals alone
    proof = GapProof(
        incumbent.objective, np.where(rested & ~chosen, np.inf, stake), rested & chosen, margin * chosen
    )
    return rows.take(chosen[rows.index]), proof


def _stakes(rows: Multipliers, gap: Array, whole_gap: float) -> Array:
    """A false slack must not undercut the objective, unless it stays above the whole incumbent's."""
    with_slack = np.minimum(whole_gap, np.maximum(gap, rows.value))
    return np.where(rows.may_undercut, with_slack, gap + rows.value * rows.is_unwritten)


def _margins(rows: Multipliers, part: Array, count: int) -> Array:
    """What each part's weights add to its gap, which may be as small as rounding.

    A multiplier with no term is a barrier. While a sampler is hot enough to cross it, a violation that costs
    far less is free, and it freezes in.
    """
    shares = np.abs(rows.value) * np.where(rows.is_unwritten, _BARRIER, _MARGIN)
    return np.asarray(sum_by(part, shares, count) / np.maximum(np.bincount(part, minlength=count), 1))


def linear_rows(whole: Whole, live: Array) -> Multipliers:
    """The conditions that can take a multiplier, each with 0. One whose form the user chose takes none."""
    conditions, equal, room = whole.problem.conditions, whole.sense == Sense.EQUAL, -whole.bounds.lower
    free = (
        live & ~whole.given & (conditions.bits == 0) & np.isin(conditions.encoding, (Code.AUTO, Code.BINARY))
    )
    ordered = (whole.sense == Sense.AT_MOST) & (room <= MAX_STEPS)
    index = np.flatnonzero(free & whole.exact & whole.linear & (equal | ordered))
    room = np.where(equal, 0, room)[index].astype(np.int64)
    return Multipliers(
        index, whole.n.take(index), whole.unit[index], equal[index], room, np.zeros(len(index))
    )


def _stating(problem: Problem, rows: Multipliers) -> Problem:
    """With these rows, in whole numbers, and no other condition."""
    conditions, count = problem.conditions, len(problem.conditions)
    sense = np.full(count, Sense.EQUAL)
    sense[rows.index[~rows.equal]] = Sense.AT_MOST
    whole = problem.symbols.from_index(rows.n).into(rows.index, count)
    return replace(
        problem, conditions=replace(conditions, rows=whole, sense=sense, tolerance=np.zeros(count))
    ).pruned()


def _rounded(relaxation: Relaxation, best: Bound) -> Bound:
    """In each part, to the coarsest power of two that hardly widens the gap: coefficients stay short."""
    part, stated = relaxation.part_of_row, relaxation.milp.condition != HELPER
    largest = max_by(part, np.abs(best.duals) * stated, len(best.gaps))
    allowed = best.gaps * (1 + _WIDENING) + _NEGLIGIBLE * largest
    duals, settled = best.duals.copy(), largest == 0
    for halvings in range(_HALVINGS):
        unit = np.ldexp(1.0, np.frexp(largest)[1] - halvings)[part]
        trial = np.where(stated, np.rint(best.duals / unit) * unit, best.duals)
        fits = ~settled & (relaxation.bound(trial).gaps <= allowed)
        duals[fits[part]], settled = trial[fits[part]], settled | fits
        if settled.all():
            break
    return relaxation.bound(duals)
