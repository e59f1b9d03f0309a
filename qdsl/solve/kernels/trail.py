"""What the repair search remembers, and how it weighs and makes the changes that are on offer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.jit import called, inlined
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.network import WITHIN
from qdsl.solve.kernels.state import (
    BEST_EXCESS,
    MOVED,
    THRESHOLD,
    WORK,
    State,
    coupling,
    finish,
    price,
    push,
    tally,
    violation,
)

# Places in `Trail.counts`.
OFFERED, WAITING, CHANGED, BROKEN, CLOCK = range(5)

MAX_OFFERED, MAX_SEEN = 160, 600  # changes, and inputs that are looked at for them
FOR_GOOD = 1 << 20  # steps, which no compound move lasts
_FEW_BROKEN = 32


class Trail(NamedTuple):
    offered: Array  # a variable and its new index
    waiting: Array  # units whose inputs are still to be asked
    wanted: Array  # the change in each one's input
    tabu: Array  # until when each variable may not fall, and may not rise
    origin: Array  # each variable's index before this compound move, or −1 if it has not moved
    changed: Array
    broken: Array  # conditions
    place: Array  # of each unit in `broken`, or −1
    counts: Array
    scale: float  # what a typical move is worth


def new_trail(land: Landscape, scale: float) -> Trail:
    size, units = len(land.lower), len(land.network.kind)
    return Trail(
        offered=np.zeros((MAX_OFFERED, 2), np.int64),
        waiting=np.zeros(MAX_SEEN, np.int64),
        wanted=np.zeros(MAX_SEEN),
        tabu=np.zeros((size, 2), np.int64),
        origin=np.full(size, -1),
        changed=np.zeros(size, np.int64),
        broken=np.zeros(units, np.int64),
        place=np.full(units, -1),
        counts=np.zeros(5, np.int64),
        scale=scale,
    )


@inlined
def offer(state: State, trail: Trail, variable: Any, index: Any) -> None:
    count, here = trail.counts[OFFERED], state.point[variable]
    is_allowed = trail.tabu[variable, int(index > here)] <= trail.counts[CLOCK]
    if count < MAX_OFFERED and index != here and is_allowed:
        trail.offered[count, 0], trail.offered[count, 1] = variable, index
        trail.counts[OFFERED] += 1


@inlined
def push_offer(land: Landscape, state: State, trail: Trail, at: Any) -> None:
    """With the changes that keep its group, or its permutation."""
    groups, variable, index = land.structure, trail.offered[at, 0], trail.offered[at, 1]
    row, column = groups.group[variable], groups.cross[variable]
    if row >= 0 and state.hot[row] != variable:
        if column >= 0:
            across, down = state.hot[row], state.hot[column]
            place = groups.cross[across] - groups.permutation[row, 0] - groups.permutation[row, 1]
            push(land, state, down, 0)
            push(land, state, groups.members[groups.start[groups.group[down]] + place], 1)
        push(land, state, state.hot[row], 0)
    push(land, state, variable, index)


@inlined
def note(land: Landscape, state: State, trail: Trail, unit: Any) -> None:
    """List a condition as broken or not, by its trial value."""
    is_broken, place = state.trial[len(land.lower) + unit] > 0, trail.place[unit]
    if is_broken and place < 0:
        trail.broken[trail.counts[BROKEN]], trail.place[unit] = unit, trail.counts[BROKEN]
        trail.counts[BROKEN] += 1
    elif place >= 0 and not is_broken:
        trail.counts[BROKEN] -= 1
        last = trail.broken[trail.counts[BROKEN]]
        trail.broken[place], trail.place[last] = last, place
        trail.place[unit] = -1


@called
def settle(land: Landscape, state: State, trail: Trail, part: Any, tenure: Any, most: Any) -> None:
    """Keep the pushed move, and bar its reverse for so many steps.

    With a finite ``most``, only if it breaks nothing and adds less than that to the objective.
    """
    net, (energy, _, excess, broken) = land.network, price(land, state)
    keep = most == np.inf or (broken == 0 and energy < most)
    for level in range(len(state.queue_length) * keep):
        for at in range(net.level_start[level], net.level_start[level] + state.queue_length[level]):
            if net.kind[state.queue[at]] >= WITHIN:
                note(land, state, trail, state.queue[at])
    for position in range(state.counts[MOVED] * keep):
        variable, index = state.move[position, 0], state.move[position, 1]
        # Outside a compound move a group may move on at once, though not back.
        if tenure == FOR_GOOD or index == 0 or land.structure.group[variable] < 0:
            trail.tabu[variable, int(index < state.point[variable])] = trail.counts[CLOCK] + tenure
        if tenure == FOR_GOOD and trail.origin[variable] < 0:
            trail.origin[variable], trail.changed[trail.counts[CHANGED]] = state.point[variable], variable
            trail.counts[CHANGED] += 1
    finish(land, state, keep)
    state.counts[WORK] += 100
    if keep:
        is_contender = trail.counts[BROKEN] == 0 or state.totals[part, BEST_EXCESS] > 0
        tally(land, state, part, energy, excess, broken, is_contender)


@called
def best_offer(land: Landscape, state: State, trail: Trail, room: Any, weight: Any, greed: Any) -> Any:
    """Its place, or −1 if there is none, and what it adds to the weighted violation.

    The objective counts as a condition of that ``weight``, with so much ``room`` left, and also by ``greed``.
    """
    relief = np.inf if trail.counts[BROKEN] > _FEW_BROKEN else 0.0  # the most that any move could mend
    for at in range(min(trail.counts[BROKEN], _FEW_BROKEN)):
        relief += state.weight[trail.broken[at]] * state.value[len(land.lower) + trail.broken[at]]
    chosen, least = -1, np.inf
    for at in range(trail.counts[OFFERED]):
        variable, index = trail.offered[at, 0], trail.offered[at, 1]
        if land.shallow[variable]:
            energy, score = _energy(land, state, variable, index), 0.0
        else:
            push_offer(land, state, trail, at)
            energy, score, _, _ = price(land, state)
            finish(land, state, False)
            state.counts[WORK] += 30
        rise = energy / trail.scale
        score += weight * (_overshoot(rise - room) - _overshoot(-room)) + greed * rise
        if land.shallow[variable]:
            score += _penalty(land, state, variable, index, least - score + relief)
        if score < least:
            chosen, least = at, score
    return chosen, least


@inlined
def _overshoot(excess: Any) -> Any:
    return THRESHOLD + excess if excess > 0 else 0.0


@inlined
def _energy(land: Landscape, state: State, variable: Any, index: Any) -> Any:
    """What a change of a shallow variable adds to the objective."""
    group, change = land.structure.group[variable], land.step[variable] * (index - state.point[variable])
    energy = change * (state.field[variable] + land.diagonal[variable] * (2 * state.value[variable] + change))
    if group >= 0:
        other = state.hot[group]
        slope = state.field[other] + land.diagonal[other] * (2 * state.value[other] - land.step[other])
        energy -= land.step[other] * (slope + change * coupling(land.couplings, variable, other))
    return energy


@inlined
def _penalty(land: Landscape, state: State, variable: Any, index: Any, hopeless: Any) -> Any:
    """And to the weighted violation. It gives up once that has passed ``hopeless``."""
    net, group, penalty = land.network, land.structure.group[variable], 0.0
    change = land.step[variable] * (index - state.point[variable])
    for _ in range(1 + (group >= 0)):
        state.counts[WORK] += 10
        for at in range(net.output_start[variable], net.output_start[variable + 1]):
            unit = net.output_unit[at]
            after = violation(net, unit, state.total[unit] + net.output_coef[at] * change)
            penalty += state.weight[unit] * (after - state.value[len(land.lower) + unit])
            if penalty > hopeless:
                state.counts[WORK] += 4 * (at - net.output_start[variable])
                return np.inf
        state.counts[WORK] += 4 * (net.output_start[variable + 1] - net.output_start[variable])
        if group >= 0:
            variable = state.hot[group]
            change = -land.step[variable]
    return penalty
