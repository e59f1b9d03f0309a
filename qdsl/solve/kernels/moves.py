"""Proposals. Each keeps the groups one-hot, and may go on to mend the sums that it disturbed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qdsl.solve.kernels.jit import inlined
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.network import CURVE, OUTSIDE, WITHIN
from qdsl.solve.kernels.state import (
    HISTORY,
    SAME_EXCESS,
    WORK,
    State,
    below,
    coupling,
    push,
    uniform,
    violation,
)

_MAX_CHAIN = 6
_MAX_TRIES = 40
_CANDIDATES = 5
OVERSHOOT = 1e-3  # of a step: so little past a whole number of them does not call for another


@inlined
def any_length(state: State, most: Any) -> Any:
    """From 1 to ``most``, with each scale as likely as any other."""
    return min(most, np.int64(math.exp(uniform(state) * math.log(most + 1.0))))


@inlined
def _is_moved(state: State, variable: Any) -> Any:
    return state.trial[variable] != state.value[variable]


@inlined
def shifted(land: Landscape, state: State, variable: Any, steps: Any) -> Any:
    """The index nearest to that many steps away."""
    return np.int64(min(max(np.rint(state.point[variable] + steps), 0.0), land.steps[variable]))


@inlined
def _step(land: Landscape, state: State, variable: Any) -> None:
    most, index = land.steps[variable], state.point[variable]
    if most == 1:
        push(land, state, variable, 1 - index)
        return
    rising = index == 0 or (index < most and uniform(state) < 0.5)
    length = any_length(state, most)
    push(land, state, variable, shifted(land, state, variable, length if rising else -length))


@inlined
def _follow(land: Landscape, state: State, variable: Any) -> None:
    """Move a coupled number so as to stay in the valley of the quadratic, or else by a like amount."""
    pairs = land.couplings
    count = pairs.start[variable + 1] - pairs.start[variable]
    if count:
        other = np.int64(pairs.other[pairs.start[variable] + below(state, count)])
    elif pairs.dense_start[variable] < pairs.dense_start[variable + 1]:
        entry = pairs.dense_start[variable]
        position = below(state, pairs.dense_entry[entry, 1])
        other = np.int64(pairs.dense_ids[pairs.dense_entry[entry, 0] + position])
    else:
        return
    if land.steps[other] and land.structure.group[other] < 0 and not _is_moved(state, other):
        force = -coupling(pairs, variable, other) * (state.trial[variable] - state.value[variable])
        if land.diagonal[other] > 0:
            steps = force / (2 * land.diagonal[other] * land.step[other]) + uniform(state) - 0.5
        else:
            steps = math.copysign(any_length(state, land.steps[other]), force)
        push(land, state, other, shifted(land, state, other, steps))


@inlined
def _drift(land: Landscape, state: State, part: Any) -> None:
    """Move all numbers along the line between two earlier states, which tends to run along a valley."""
    first, second = below(state, HISTORY), below(state, HISTORY)
    scale = 1.0 if uniform(state) < 0.3 else 2.0 ** (1 - 5 * uniform(state))
    for position in range(len(land.drifting)):
        variable = land.drifting[position]
        steps = scale * (state.history[first, position] - state.history[second, position])
        if land.parts.of[variable] == part:
            push(land, state, variable, shifted(land, state, variable, steps))


@inlined
def _relabel(land: Landscape, state: State, group: Any, attempt: Any) -> None:
    """Another member takes the 1. Sometimes a group of the same size takes the opposite turn."""
    groups, current = land.structure, state.hot[group]
    start, size = groups.start[group], groups.start[group + 1] - groups.start[group]
    position = attempt if attempt >= 0 else below(state, size - 1)
    if groups.members[start + position] == current:
        position = size - 1
    if attempt < 0 and uniform(state) < 0.15:
        partner = below(state, len(state.hot))
        theirs = groups.start[partner]
        alike = groups.start[partner + 1] - theirs == size and groups.permutation[partner, 1] == 0
        if alike and partner != group and land.parts.of[state.hot[partner]] == land.parts.of[current]:
            mine = 0
            for at in range(size):
                mine = at if groups.members[start + at] == current else mine
                position = at if groups.members[theirs + at] == state.hot[partner] else position
            if mine == position:
                return
            push(land, state, state.hot[partner], 0)
            push(land, state, groups.members[theirs + mine], 1)
    if groups.members[start + position] != current:
        push(land, state, current, 0)
        push(land, state, groups.members[start + position], 1)


@inlined
def _rearrange(land: Landscape, state: State, group: Any) -> None:
    """Swap two lines of a permutation, or reverse or rotate a run of them, which may wrap round the end."""
    groups = land.structure
    first, side = groups.permutation[group, 0], groups.permutation[group, 1]
    if side < 2:
        return
    is_row = group < first + side
    base, choice = first if is_row else first + side, uniform(state)
    swap = choice < 0.5 or side < 4
    length = 2 + below(state, side - 1) if swap else 2 + any_length(state, side // 2)
    turn = 0 if choice < 0.8 else any_length(state, min(3, length - 1))
    turn = length - turn if choice > 0.9 else turn
    for offset in range(0, length, length - 1 if swap else 1):
        source = length - 1 - offset if swap or turn == 0 else (offset + turn) % length
        if source != offset:
            line = base + (group - base + offset) % side
            cell = state.hot[base + (group - base + source) % side]
            position = groups.cross[cell] - first - side if is_row else groups.group[cell] - first
            push(land, state, state.hot[line], 0)
            push(land, state, groups.members[groups.start[line] + position], 1)


@inlined
def _relief(land: Landscape, state: State, variable: Any, steps: Any) -> Any:
    """How much violation a further change would remove."""
    net, relief = land.network, 0.0
    for at in range(net.output_start[variable], net.output_start[variable + 1]):
        unit = net.output_unit[at]
        if net.kind[unit] >= WITHIN:
            total = state.total[unit] + state.shift[unit]
            after = total + net.output_coef[at] * steps * land.step[variable]
            relief += violation(net, unit, total) - violation(net, unit, after)
    state.counts[WORK] += 5 * (net.output_start[variable + 1] - net.output_start[variable])
    return relief


@inlined
def _balance(land: Landscape, state: State, unit: Any, wanted: Any, hard: Any) -> Any:
    """Move another variable of a unit so that its input changes by about ``wanted``. False if none can."""
    net, groups = land.network, land.structure
    start, count = net.input_start[unit], net.input_start[unit + 1] - net.input_start[unit]
    best, chosen, chosen_index, chosen_partner, seen = -np.inf, -1, 0, -1, 0
    for _ in range(min(_MAX_TRIES, 3 * count)):
        at = start + below(state, count)
        variable = net.input_node[at]
        state.counts[WORK] += 8
        if variable >= len(land.lower) or not land.steps[variable] or _is_moved(state, variable):
            continue
        steps = wanted / (net.input_coef[at] * land.step[variable])
        length = np.ceil(abs(steps) - OVERSHOOT) if hard else abs(steps) + uniform(state) - 0.5
        steps = math.copysign(length, steps)
        index = shifted(land, state, variable, steps if abs(steps) >= 1 else math.copysign(1.0, steps))
        if index == state.point[variable] or groups.cross[variable] >= 0:
            continue
        group, partner = groups.group[variable], -1
        if group >= 0:
            size = groups.start[group + 1] - groups.start[group]
            partner = state.hot[group] if index else groups.members[groups.start[group] + below(state, size)]
            if partner == variable or _is_moved(state, partner):
                continue
        # With one condition at stake any variable will do, and choosing would only narrow the search.
        alone = group < 0 and net.output_start[variable + 1] - net.output_start[variable] == 1
        relief = 0.0 if alone or not hard else _relief(land, state, variable, index - state.point[variable])
        also = _relief(land, state, partner, 1 - 2 * index) if hard and group >= 0 else 0.0
        closes, relief = relief > 0 and also > 0, relief + also
        if relief > best + SAME_EXCESS:
            best, chosen, chosen_index, chosen_partner = relief, variable, index, partner
        seen += 1
        if alone or closes or not hard or seen == _CANDIDATES:
            break
    if chosen >= 0:
        push(land, state, chosen, chosen_index)
        if chosen_partner >= 0:
            push(land, state, chosen_partner, 1 - chosen_index)
    return chosen >= 0


@inlined
def _mend(land: Landscape, state: State, soft: Any) -> None:
    """Balance ``soft`` of the disturbed curves, and each condition that the move has made worse."""
    net = land.network
    for _ in range(_MAX_CHAIN):
        unit, wanted, seen = -1, 0.0, 0
        for at in range(state.queue_length[0]):
            touched = state.queue[at]
            if net.kind[touched] >= WITHIN:
                total = state.total[touched] + state.shift[touched]
                if violation(net, touched, total) > state.value[len(land.lower) + touched] + SAME_EXCESS:
                    seen += 1
                    if seen == 1 or below(state, seen) == 0:
                        unit = touched
                        wanted = min(max(total, net.limits[unit, 0]), net.limits[unit, 1]) - total
                        if net.kind[unit] == OUTSIDE:  # two numbers that must differ trade values
                            wanted = -state.total[unit]
        if not seen:
            if soft == 0 or state.queue_length[0] == 0:
                return
            soft -= 1
            unit = state.queue[below(state, state.queue_length[0])]
            wanted = -state.shift[unit]
            if wanted == 0 or (net.kind[unit] != CURVE and net.kind[unit] != WITHIN):
                return
        if not _balance(land, state, unit, wanted, seen > 0):
            return


@inlined
def propose(land: Landscape, state: State, site: Any, attempt: Any) -> None:
    """A random move at a site or, for an ``attempt`` of 0 or more, that one of its simplest moves."""
    if site < 0 and land.structure.permutation[-1 - site, 1]:
        _rearrange(land, state, -1 - site)
        return
    choice = uniform(state)
    if site < 0:
        _relabel(land, state, -1 - site, attempt)
    elif attempt >= 0:
        push(land, state, site, shifted(land, state, site, 2 * attempt - 1))
    elif land.steps[site] > 1 and len(land.drifting) and uniform(state) * len(land.drifting) < 1:
        _drift(land, state, land.parts.of[site])
    else:
        _step(land, state, site)
        if land.steps[site] > 1 and uniform(state) < 0.3:
            _follow(land, state, site)
    if attempt < 0 and choice < 0.85 and len(land.network.kind):
        _mend(land, state, int(choice < 0.4) + int(choice < 0.1))


@inlined
def simple_moves(land: Landscape, site: Any) -> Any:
    """How many attempts cover a site's single steps."""
    if site >= 0:
        return 2
    groups, group = land.structure, -1 - site
    return groups.start[group + 1] - groups.start[group] - 1
