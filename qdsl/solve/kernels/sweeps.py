"""The annealing loop."""

from __future__ import annotations

import math
from typing import Any

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.jit import inlined, kernel
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.moves import propose, simple_moves
from qdsl.solve.kernels.state import (
    BROKEN,
    ENERGY,
    HISTORY,
    IMPROVED,
    MOVED,
    SAME_EXCESS,
    SWEEPS,
    WORK,
    State,
    finish,
    price,
    remember,
    tally,
    uniform,
    update_fields,
)

_HOPELESS = 16.0  # a rise of this many temperatures is refused without drawing a number
_NO_WORSE = 1e-12  # far below SAME_EXCESS, so that rises and falls of violation cannot make a cycle
_MAX_WATCHED = 4096  # a larger part is compared with the best only after each sweep


@inlined
def _accepts(state: State, rise: Any, temperature: Any, noise: Any) -> Any:
    if temperature == 0:
        return rise < -noise
    return rise <= 0 or (rise < _HOPELESS * temperature and uniform(state) < math.exp(-rise / temperature))


@inlined
def _flip_plain_bits(land: Landscape, state: State, temperature: Any, noise: Any) -> None:
    for position in range(len(land.plain)):
        bit = land.plain[position]
        change = land.step[bit] * (1 - 2 * state.point[bit])
        rise = change * state.field[bit]
        if _accepts(state, rise, temperature, noise):
            update_fields(land.couplings, state, bit, change)
            state.point[bit] = 1 - state.point[bit]
            state.value[bit] = state.trial[bit] = land.lower[bit] + land.step[bit] * state.point[bit]
            state.totals[land.parts.of[bit], ENERGY] += rise
            state.counts[IMPROVED] += 1
    state.counts[WORK] += 8 * len(land.plain)


@inlined
def _adapt_weights(
    land: Landscape, state: State, part: Any, temperature: Any, cooling: Any, loose: Any
) -> None:
    """Firm weights rise until the search stays feasible. Loose ones keep it at the edge."""
    first, stop = land.parts.conditions.start[part], land.parts.conditions.start[part + 1]
    count = max(1, stop - first)
    rise = min(0.04 if loose else 0.25, 15 * (1 - cooling))  # any faster would quench a long read
    if state.totals[part, BROKEN]:
        # What holds is eased enough to balance a few broken conditions, or all weights would saturate.
        fall = rise * min(0.6, (3.0 if loose else 0.4) / count)
    else:
        fall = rise * min(2.5, 12 / count) if loose else 0.0
    for at in range(first, stop):
        unit = land.parts.conditions.items[at]
        factor = 1 + rise if state.value[len(land.lower) + unit] > 0 else 1 - fall
        state.weight[unit] = min(max(state.weight[unit] * factor, 0.1 * temperature), 1e12 * temperature)


@kernel
def sweep(
    land: Landscape,
    state: State,
    temperature: float,
    cooling: float,
    loose: bool,
    sweeps: int,
    work: int,
    noise: float,
    rises: Array,
) -> int:
    """Run up to ``sweeps`` sweeps, or until ``work`` is spent, and return how many ran.

    At temperature 0 it descends, trying every single step as well, and puts violation before the objective.
    Given room in ``rises``, it moves nothing and records what the sites' proposals would cost.
    """
    counts, recorded = state.counts, 0
    limit = counts[WORK] + work
    for done in range(sweeps):
        if counts[WORK] >= limit:
            return done
        if not len(rises):
            _flip_plain_bits(land, state, temperature, noise)
        for position in range(len(land.sites)):
            site = land.sites[position]
            for attempt in range(-1, simple_moves(land, site) if temperature == 0 else 0):
                propose(land, state, site, attempt)
                counts[WORK] += 40
                if counts[MOVED] == 0:
                    continue
                energy, penalty, excess, broken = price(land, state)
                if len(rises):
                    rises[recorded % len(rises)], recorded, keep = energy, recorded + 1, False
                elif temperature == 0:
                    keep = excess < -SAME_EXCESS or (excess <= _NO_WORSE and energy < -noise)
                else:
                    keep = _accepts(state, energy + penalty, temperature, noise)
                part = land.parts.of[state.move[0, 0]]
                finish(land, state, keep)
                if keep:
                    size = land.parts.variables.start[part + 1] - land.parts.variables.start[part]
                    tally(land, state, part, energy, excess, broken, size <= _MAX_WATCHED)
        for part in range(len(state.totals)):
            remember(land, state, part)
            if temperature > 0:
                _adapt_weights(land, state, part, temperature, cooling, loose)
        counts[SWEEPS] += 1
        if counts[SWEEPS] % 4 == 0 or counts[SWEEPS] <= 4 * HISTORY:
            slot = (counts[SWEEPS] // 4 + counts[SWEEPS] % 4 * 4) % HISTORY
            for position in range(len(land.drifting)):
                state.history[slot, position] = state.point[land.drifting[position]]
        temperature *= cooling
    return sweeps
