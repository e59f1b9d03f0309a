"""The repair search, which moves only the variables of a broken condition, each to a value that mends it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qdsl.solve.kernels.candidates import offer_gains, offer_kick, offer_mends
from qdsl.solve.kernels.jit import kernel, spliced
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.state import BEST_ENERGY, BEST_EXCESS, ENERGY, WORK, State, below, push, uniform
from qdsl.solve.kernels.trail import (
    BROKEN,
    CHANGED,
    CLOCK,
    FOR_GOOD,
    OFFERED,
    Trail,
    best_offer,
    note,
    push_offer,
    settle,
)

_SAME = 1e-9  # of the objective, or of a typical move's worth
_TIE_BREAK = 1e-3  # what a typical move's worth counts for, beside a violation
_QUICK, _SLOW = 30, 100  # steps between better points
_BLIND_SHARE = 0.25  # of a compound move's first two mends
_MOST_MENDS = 20  # in a compound move, beyond two for each condition that was broken at once


@spliced
def _reweigh(land: Landscape, state: State, trail: Trail, part: Any, until: Any, pressure: Any) -> None:
    """Mend one condition after another, and raise the weight of each that no move helps.

    This is Feasibility Jump's rule (Luteberget and Sartor). Once the part is feasible, it stops if there is
    no ``pressure``. Otherwise beating the best objective is one more condition, whose weight rises that fast.
    """
    totals, objective, scale = state.totals, len(land.network.kind) + part, trail.scale
    record, since, leap = totals[part, BEST_ENERGY], -_SLOW, 0.0
    while state.counts[WORK] < until:
        trail.counts[CLOCK] += 1
        clock, best, room = trail.counts[CLOCK], totals[part, BEST_ENERGY], np.inf
        if pressure and totals[part, BEST_EXCESS] == 0:
            if best < record:  # while better points come quickly, it asks for more at once
                leap = min(2 * leap + 0.1 * scale, 4 * (record - best)) * (clock - since < _QUICK)
                record, since = best, clock
            leap *= clock - since < _SLOW
            room = best - _SAME * (scale + abs(best)) - leap - totals[part, ENERGY]
        count = trail.counts[BROKEN] + (room < 0)
        if not count:
            return
        choice = below(state, count)
        unit = trail.broken[choice] if choice < trail.counts[BROKEN] else objective
        offer_mends(land, state, trail, unit, room)
        chosen, score = best_offer(land, state, trail, room / scale, state.weight[objective], _TIE_BREAK)
        if score > -_SAME:
            state.weight[unit] += pressure if unit == objective else 1.0
        if chosen >= 0:
            push_offer(land, state, trail, chosen)
            settle(land, state, trail, part, 3 + below(state, 10), np.inf)


@spliced
def _compound_move(land: Landscape, state: State, trail: Trail, part: Any, temperature: Any) -> None:
    """From a feasible point: a blind change, mends for what it breaks, and the gains that it makes room for.

    No variable goes back on its way. The whole is then kept or undone as an annealer would.
    """
    counts, before, for_good = trail.counts, state.totals[part, ENERGY], np.int64(FOR_GOOD)
    counts[CLOCK] += FOR_GOOD
    noise, greed = _SAME * (trail.scale + abs(before)), 0.3 * math.exp(-6 * uniform(state))
    offer_kick(land, state, trail, part)
    chosen, mends, peak = counts[OFFERED] - 1, 0, 0
    while chosen >= 0:
        push_offer(land, state, trail, chosen)
        settle(land, state, trail, part, for_good, np.inf)
        chosen, mends, peak = -1, mends + 1, max(peak, counts[BROKEN])
        if counts[BROKEN] and mends <= _MOST_MENDS + 2 * peak:
            offer_mends(land, state, trail, trail.broken[below(state, counts[BROKEN])], np.inf)
            chosen, _ = best_offer(land, state, trail, np.inf, 0.0, greed)
            # The mend that breaks least is not always the one that leads somewhere new.
            if mends <= 2 and chosen >= 0 and uniform(state) < _BLIND_SHARE:
                chosen = below(state, counts[OFFERED])
    position, output = 0, np.int64(-1)
    while position < counts[CHANGED] and not counts[BROKEN]:
        output = offer_gains(land, state, trail, trail.changed[position], output)
        position += output < 0
        for at in range(counts[OFFERED]):
            push_offer(land, state, trail, at)
            settle(land, state, trail, part, for_good, -noise)
    rise = state.totals[part, ENERGY] - before
    is_undone = counts[BROKEN] > 0 or (rise > noise and uniform(state) >= math.exp(-rise / temperature))
    for position in range(counts[CHANGED]):
        variable = trail.changed[position]
        if is_undone:
            push(land, state, variable, trail.origin[variable])
        trail.origin[variable] = -1
    counts[CHANGED] = 0
    if is_undone:
        settle(land, state, trail, part, np.int64(0), np.inf)


@kernel
def repair(
    land: Landscape, state: State, trail: Trail, pressure: float, temperature: float, work: int
) -> bool:
    """Spend about ``work``, shared among the parts by size, and say whether any part could use more.

    A feasible part goes on by compound moves at a ``temperature``, or by weights under ``pressure``.
    """
    parts, is_busy = land.parts, False
    for part in range(len(state.totals)):
        first, stop = parts.conditions.start[part], parts.conditions.start[part + 1]
        if first == stop or parts.sites.start[part] == parts.sites.start[part + 1]:
            continue
        for at in range(first, stop):
            note(land, state, trail, parts.conditions.items[at])
        until = state.counts[WORK] + 1 + work * (stop - first) // len(parts.conditions.items)
        has_objective = parts.costly.start[part] < parts.costly.start[part + 1]
        _reweigh(land, state, trail, part, until, pressure * has_objective)
        while temperature and has_objective and state.counts[WORK] < until:
            _compound_move(land, state, trail, part, temperature)
        is_busy |= state.counts[WORK] >= until
        for at in range(trail.counts[BROKEN]):
            trail.place[trail.broken[at]] = -1
        trail.counts[BROKEN] = 0
    return is_busy
