"""The forms of n <= 0, for a polynomial n in whole numbers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.base import Lowering, cheapest, width
from qdsl.lowerings.conditions.base import (
    Whole,
    add_slack,
    capped,
    is_free,
    is_open,
    penalise,
    penalise_square,
    penalise_two_zeros,
    penalise_unsquared,
    whole_bounds,
)
from qdsl.lowerings.conditions.cases import Cases
from qdsl.lowerings.conditions.encoded import Indicators, Thermometer, is_bit
from qdsl.lowerings.conditions.equivalents import equivalents
from qdsl.lowerings.conditions.ranges import merge_ranges
from qdsl.lowerings.conditions.tightening import lowest_in_groups, shortest
from qdsl.reductions.infeasibility import impossible

_MAX_POINTS, _MAX_SEARCHES = 2**8, 32  # in the search for smaller equivalents


class NeverNegative(Lowering[Whole]):
    """n itself."""

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        if not (at_zero := batch.lower == 0).any():
            return False
        return np.asarray(at_zero & (batch.n.bounds(draft.symbols.relaxed_index_box).lower >= 0))

    def emit(self, draft: Draft, batch: Whole) -> None:
        penalise(draft, batch.index, draft.symbols.from_index(batch.n), batch.step**2, squared=False)


class TwoValues(Lowering[Whole]):
    """n(n + 1)/2."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return np.asarray(batch.lower == -1)

    def emit(self, draft: Draft, batch: Whole) -> None:
        penalise_two_zeros(draft, batch.index, draft.symbols.from_index(batch.n), batch.step**2)


class Switched(Lowering[Whole]):
    """(1 − y)·n, where y = 1 makes it hold and y = 0 leaves n never negative, as in Σx <= M·y."""

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        reaches = ~batch.n.is_constant & (np.abs(batch.n.coef) >= -batch.lower[batch.n.row])
        return bool(reaches.any() and (batch.lower < -1).any()) and self._switches(draft, batch).lengths > 0

    def emit(self, draft: Draft, batch: Whole) -> None:
        switches, symbols = self._switches(draft, batch), draft.symbols
        first = np.unique(switches.row, return_index=True)[1]
        sign = np.sign(switches.coef[first])
        off = symbols.from_index(Rows.of(switches.ids[0, first], sign) + 1.0 * (sign < 0))
        penalise_unsquared(draft, batch, off * symbols.from_index(batch.n), batch.upper)

    def _switches(self, draft: Draft, batch: Whole) -> Rows:
        n, symbols = batch.n, draft.symbols
        needed = np.maximum(-n.bounds(symbols.relaxed_index_box).lower, whole_bounds(n, symbols).upper)
        needed[~symbols.are_linear(n)] = np.inf
        return n.only(is_bit(symbols)[n.ids[0]] & (np.abs(n.coef) >= needed[n.row]))


class HalfSlack(Lowering[Whole]):
    """r(r + 1) for r = n + slack. It has two zeros, so the slack needs only the even values."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        has_caps = np.count_nonzero(draft.program.problem.conditions.bits)  # else no need to count bits
        return is_free(draft, batch.index, self.bits(draft, batch) if has_caps else 0)

    def bits(self, draft: Draft, batch: Whole) -> Array:
        return width(-batch.lower // 2)

    def emit(self, draft: Draft, batch: Whole) -> None:
        n = draft.symbols.from_index(batch.n)
        slack = add_slack(draft, "slack", batch, -n - 0.5, -batch.lower // 2, worth=2.0)
        penalise_two_zeros(draft, batch.index, n + slack, 2 * batch.step**2)


class Slack(Lowering[Whole]):
    """(n + slack)², in the encoding and the bits that the user asked for."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return ~HalfSlack().applies(draft, batch)

    def bits(self, draft: Draft, batch: Whole) -> Array:
        steps, _ = capped(draft, batch, -batch.lower)
        return width(steps, draft.program.problem.conditions.encoding[batch.index])

    def emit(self, draft: Draft, batch: Whole) -> None:
        n, (steps, worth) = draft.symbols.from_index(batch.n), capped(draft, batch, -batch.lower)
        penalise_square(draft, batch, n + add_slack(draft, "slack", batch, -n, steps, worth=worth), worth)


LOWERINGS: list[Lowering[Whole]] = [
    NeverNegative(),
    Thermometer(),
    Indicators(),
    Cases(),
    TwoValues(),
    Switched(),
    HalfSlack(),
    Slack(),
]


def at_most_zero(draft: Draft, whole: Whole) -> None:
    problem, never = draft.program.problem, whole.index[whole.lower > 0]
    if len(never):
        for_good = never[~is_open(problem)[never]]
        if len(for_good):
            bounds = problem.conditions.rows.bounds(problem.ranges)[for_good]
            raise impossible(problem, for_good[0], bounds.lower[0], bounds.upper[0])
        draft.update(provisional=True)  # a placeholder may yet hold it with a fraction
    whole = whole.take((whole.lower <= 0) & (whole.upper > 0))
    short = shortest(whole, draft.symbols)
    small = _with_groups(draft, _smaller(draft, short))
    merged = merge_ranges(draft, whole, short, partial(_fewest_bits, draft, small))
    in_cheapest_form(draft, small.take(~np.isin(small.index, merged)) if len(merged) else small)


def in_cheapest_form(draft: Draft, whole: Whole) -> None:
    draft.program.enforcement.least[whole.index] = whole.step**2
    for lowering, chosen in cheapest(LOWERINGS, draft, whole):
        lowering.emit(draft, chosen)


def _fewest_bits(draft: Draft, whole: Whole) -> Array:
    """By condition."""
    bits = np.zeros(len(draft.program.enforcement))
    for lowering, chosen in cheapest(LOWERINGS, draft, whole):
        bits[chosen.index] = lowering.bits(draft, chosen)
    return bits


def _smaller(draft: Draft, whole: Whole) -> Whole:
    """With equivalent rows in small coefficients, where their slacks have fewer bits."""
    n = whole.n
    if not np.count_nonzero(is_short := n.lengths <= _MAX_POINTS.bit_length()):
        return whole
    uneven = any_by(n.row[(np.abs(n.coef) > 1) & ~n.is_constant], len(whole))
    if not (tried := uneven & is_short & (whole.lower < -1) & is_free(draft, whole.index, 0)).any():
        return whole
    if not len(found := equivalents(draft, whole.index[tried], _MAX_POINTS, _MAX_SEARCHES)):
        return whole
    found = found.take((_fewest_bits(draft, found) < _fewest_bits(draft, whole.take(tried)))[found.index])
    # The small row is scaled to the dearest violation, which would make a tuned weight far heavier.
    heavier = found.step > 2 * sum_by(whole.index, whole.step, len(draft.program.enforcement))[found.index]
    found = found.take(~(heavier & draft.program.problem.conditions.given[found.index]))
    draft.program.enforcement.restated[found.index] = True
    return Whole.joined([whole.take(~np.isin(whole.index, found.index)), found])


def _with_groups(draft: Draft, whole: Whole) -> Whole:
    """With slacks that reach only as far as one-hot groups allow, where they then have fewer bits."""
    if len(whole) == len(draft.program.enforcement):  # no condition is left to be a group
        return whole
    tried = (whole.lower < -1) & is_free(draft, whole.index, 0)
    if not tried.any() or not len(groups := Analysis(draft.program.problem).groups):
        return whole
    lower = np.clip(lowest_in_groups(whole.n, draft.symbols, groups), whole.lower, 0.0)
    if not (tried := tried & (width(-lower) < width(-whole.lower))).any():
        return whole
    tried &= _fewest_bits(draft, whole.take(tried))[whole.index] > 0
    draft.program.enforcement.grouped[whole.index[tried]] = True
    return replace(whole, lower=np.where(tried, lower, whole.lower))
