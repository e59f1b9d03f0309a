"""A point of the search, and the kernels that price a move and then keep or undo it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.jit import inlined, kernel
from qdsl.solve.kernels.landscape import Couplings, Landscape
from qdsl.solve.kernels.network import (
    CURVE,
    EXTREMUM,
    OUTSIDE,
    PRODUCT,
    QUOTIENT,
    REMAINDER,
    SUM,
    WITHIN,
    Network,
)

# Places in each part's row of `State.totals`, and in `State.counts`.
ENERGY, EXCESS, BROKEN, BEST_ENERGY, BEST_EXCESS = range(5)
MOVED, WORK, SWEEPS, IMPROVED = range(4)

HISTORY = 16
SAME_EXCESS = 1e-9  # typical steps; running totals of one violation drift no further apart
_SAME_ENERGY = 1e-14  # of an energy: a smaller gain is rounding
THRESHOLD = 0.25  # what the smallest violation counts for, in typical steps


class State(NamedTuple):
    point: Array  # each declared symbol's grid index
    value: Array  # of every node
    trial: Array  # the same, after the move that is being priced
    field: Array  # the slope of the linear terms and couplings along each variable
    hot: Array  # each group's member at 1
    total: Array  # each unit's input
    shift: Array
    weight: Array  # what a condition's violation costs, and then each part's objective
    queued: Array
    queue: Array  # the units that the move touches, by level
    queue_length: Array
    move: Array  # each moved variable and its new index
    best: Array
    history: Array
    totals: Array
    counts: Array
    random: Array


def new_state(land: Landscape, seed: int) -> State:
    size, units, parts = len(land.lower), len(land.network.kind), len(land.parts.variables.start) - 1
    return State(
        point=np.zeros(size, np.int64),
        value=np.zeros(size + units),
        trial=np.zeros(size + units),
        field=land.linear.copy(),
        hot=np.zeros(len(land.structure.permutation), np.int64),
        total=np.zeros(units),
        shift=np.zeros(units),
        weight=np.ones(units + parts),
        queued=np.zeros(units, np.bool_),
        queue=np.zeros(units, np.int64),
        queue_length=np.zeros(len(land.network.level_start) - 1, np.int64),
        move=np.zeros((size, 2), np.int64),
        best=np.zeros(size, np.int64),
        history=np.zeros((HISTORY, len(land.drifting)), np.int64),
        totals=np.tile([0.0, 0.0, 0.0, np.inf, np.inf], (parts, 1)),
        counts=np.zeros(4, np.int64),
        random=np.array([seed | 1], np.uint64),
    )


@inlined
def uniform(state: State) -> Any:
    """Marsaglia's xorshift, scrambled by a multiplication."""
    bits = state.random[0]
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    bits ^= bits >> np.uint64(27)
    state.random[0] = bits
    return np.int64((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) * 2.0**-53


@inlined
def below(state: State, count: Any) -> Any:
    return np.int64(uniform(state) * count)


@inlined
def violation(net: Network, unit: Any, total: Any) -> Any:
    excess = max(net.limits[unit, 0] - total, total - net.limits[unit, 1])
    if net.kind[unit] == OUTSIDE:
        return 0.0 if excess > 0 else 1.0
    return THRESHOLD + excess / net.limits[unit, 2] if excess > 0 else 0.0


@inlined
def piece_at(net: Network, unit: Any, total: Any) -> Any:
    piece, last = net.pieces[unit, 0], net.pieces[unit, 1] - 1
    while piece < last:
        middle = (piece + last) >> 1
        piece, last = (middle + 1, last) if total > net.breaks[middle] else (piece, middle)
    return piece


@inlined
def _output(net: Network, state: State, unit: Any, total: Any) -> Any:
    kind = net.kind[unit]
    if kind == CURVE:
        piece = piece_at(net, unit, total)
        slope = net.polynomials[piece, 1] + total * net.polynomials[piece, 2]
        return net.polynomials[piece, 0] + total * slope
    if kind == PRODUCT:
        product = 1.0
        for at in range(net.input_start[unit], net.input_start[unit + 1]):
            product *= state.trial[net.input_node[at]]
        return product
    if kind == EXTREMUM:
        at, sign = net.input_start[unit], net.limits[unit, 0]
        return sign * max(sign * state.trial[net.input_node[at]], sign * state.trial[net.input_node[at + 1]])
    if kind in (QUOTIENT, REMAINDER):
        quotient = np.floor((total + 0.5) / net.limits[unit, 0])
        return quotient if kind == QUOTIENT else np.rint(total) - quotient * net.limits[unit, 0]
    return total if kind == SUM else violation(net, unit, total)


@inlined
def _spread(net: Network, state: State, node: Any, change: Any) -> None:
    for at in range(net.output_start[node], net.output_start[node + 1]):
        unit = net.output_unit[at]
        state.shift[unit] += net.output_coef[at] * change
        if not state.queued[unit]:
            state.queued[unit] = True
            level = net.level[unit]
            state.queue[net.level_start[level] + state.queue_length[level]] = unit
            state.queue_length[level] += 1
    state.counts[WORK] += 10 + 8 * (net.output_start[node + 1] - net.output_start[node])


@inlined
def push(land: Landscape, state: State, variable: Any, index: Any) -> None:
    """Add a variable to the move. It must not be in it already."""
    if index != state.point[variable]:
        state.move[state.counts[MOVED], 0], state.move[state.counts[MOVED], 1] = variable, index
        state.counts[MOVED] += 1
        state.trial[variable] = land.lower[variable] + land.step[variable] * index
        _spread(land.network, state, variable, state.trial[variable] - state.value[variable])


@inlined
def coupling(pairs: Couplings, first: Any, second: Any) -> Any:
    coef = 0.0
    if len(pairs.table):
        coef = pairs.table[first, second]
    else:
        at, stop = pairs.start[first], pairs.start[first + 1]
        while at < stop:
            middle = (at + stop) >> 1
            if pairs.other[middle] == second:
                coef = pairs.coef[middle]
                break
            at, stop = (middle + 1, stop) if pairs.other[middle] < second else (at, middle)
    for mine in range(pairs.dense_start[first], pairs.dense_start[first + 1]):
        for theirs in range(pairs.dense_start[second], pairs.dense_start[second + 1]):
            if pairs.dense_entry[mine, 0] == pairs.dense_entry[theirs, 0]:
                cell = pairs.dense_entry[mine, 3] + pairs.dense_entry[theirs, 2]
                coef += pairs.dense_scale[mine] * pairs.dense_matrix[cell]
    return coef


@inlined
def update_fields(pairs: Couplings, state: State, variable: Any, change: Any) -> None:
    field, start, stop = state.field, pairs.start[variable], pairs.start[variable + 1]
    for at in range(np.uint64(start), np.uint64(stop)):
        field[pairs.other[at]] += pairs.coef[at] * change
    state.counts[WORK] += stop - start
    for entry in range(pairs.dense_start[variable], pairs.dense_start[variable + 1]):
        ids, row = np.uint64(pairs.dense_entry[entry, 0]), np.uint64(pairs.dense_entry[entry, 3])
        scale = pairs.dense_scale[entry] * change
        for position in range(np.uint64(pairs.dense_entry[entry, 1])):
            field[pairs.dense_ids[ids + position]] += scale * pairs.dense_matrix[row + position]
        state.counts[WORK] += pairs.dense_entry[entry, 1]


@inlined
def price(land: Landscape, state: State) -> tuple[float, float, float, int]:
    """The move's change in the objective, the weighted penalty, the violation, and the conditions broken."""
    net, energy, penalty, excess, broken = land.network, 0.0, 0.0, 0.0, 0
    for position in range(state.counts[MOVED]):
        variable = state.move[position, 0]
        old, new = state.value[variable], state.trial[variable]
        slope = state.field[variable] + land.diagonal[variable] * (old + new)
        if len(land.couplings.coef) or len(land.couplings.dense_ids):
            for earlier in range(position):
                other = state.move[earlier, 0]
                slope += coupling(land.couplings, variable, other) * (state.trial[other] - state.value[other])
            state.counts[WORK] += position * (3 if len(land.couplings.table) else 15)
        energy += slope * (new - old)
    for level in range(len(state.queue_length)):
        for at in range(net.level_start[level], net.level_start[level] + state.queue_length[level]):
            unit = state.queue[at]
            node = len(land.lower) + unit
            state.trial[node] = _output(net, state, unit, state.total[unit] + state.shift[unit])
            change = state.trial[node] - state.value[node]
            if net.kind[unit] >= WITHIN:
                penalty, excess = penalty + state.weight[unit] * change, excess + change
                broken += int(state.trial[node] > 0) - int(state.value[node] > 0)
            else:
                energy += net.cost[unit] * change
                if net.output_start[node] < net.output_start[node + 1] and change != 0:
                    _spread(net, state, node, change)
    return energy, penalty, excess, broken


@inlined
def _set(land: Landscape, state: State, variable: Any, index: Any) -> None:
    value = land.lower[variable] + land.step[variable] * index
    if value != state.value[variable]:
        update_fields(land.couplings, state, variable, value - state.value[variable])
    state.point[variable], state.value[variable], state.trial[variable] = index, value, value
    if index == 1 and land.structure.group[variable] >= 0:
        state.hot[land.structure.group[variable]] = variable
        if land.structure.cross[variable] >= 0:
            state.hot[land.structure.cross[variable]] = variable


@inlined
def finish(land: Landscape, state: State, keep: Any) -> None:
    net = land.network
    for position in range(state.counts[MOVED]):
        variable = state.move[position, 0]
        if keep:
            _set(land, state, variable, state.move[position, 1])
        else:
            state.trial[variable] = state.value[variable]
    state.counts[MOVED] = 0
    for level in range(len(state.queue_length)):
        for at in range(net.level_start[level], net.level_start[level] + state.queue_length[level]):
            unit = state.queue[at]
            node = len(land.lower) + unit
            if keep:
                state.total[unit] += state.shift[unit]
                state.value[node] = state.trial[node]
            else:
                state.trial[node] = state.value[node]
            state.shift[unit], state.queued[unit] = 0.0, False
        state.queue_length[level] = 0


@inlined
def remember(land: Landscape, state: State, part: Any) -> None:
    """Keep a part's state if it is the best yet: less violation first, then a lower objective."""
    totals, variables = state.totals, land.parts.variables
    if totals[part, BROKEN] == 0:
        totals[part, EXCESS] = 0.0
    gain, energy = totals[part, BEST_EXCESS] - totals[part, EXCESS], totals[part, ENERGY]
    lower = energy < totals[part, BEST_ENERGY] - _SAME_ENERGY * abs(energy)
    if gain > SAME_EXCESS or (gain >= -SAME_EXCESS and lower):
        totals[part, BEST_ENERGY], totals[part, BEST_EXCESS] = energy, totals[part, EXCESS]
        for at in range(variables.start[part], variables.start[part + 1]):
            state.best[variables.items[at]] = state.point[variables.items[at]]
        state.counts[WORK] += variables.start[part + 1] - variables.start[part]


@inlined
def tally(
    land: Landscape, state: State, part: Any, energy: Any, excess: Any, broken: Any, watched: Any
) -> None:
    """Count a move that was kept. If the state is ``watched``, it is compared with the best at once."""
    state.totals[part, ENERGY] += energy
    state.totals[part, EXCESS] += excess
    state.totals[part, BROKEN] += broken
    state.counts[IMPROVED] += 1
    if watched:
        remember(land, state, part)


@kernel
def load(land: Landscape, state: State, index: Array) -> None:
    """Move to a point whose groups are one-hot. Sums are taken afresh, which clears their float drift."""
    net, size, totals, parts = land.network, len(land.lower), state.totals, land.parts.of
    for part in range(len(totals)):
        totals[part, ENERGY] = totals[part, EXCESS] = totals[part, BROKEN] = 0.0
    for variable in range(size):
        _set(land, state, variable, index[variable])
    for variable in range(size):
        value, slope = state.value[variable], (land.linear[variable] + state.field[variable]) / 2
        totals[parts[variable], ENERGY] += value * (slope + land.diagonal[variable] * value)
    for unit in range(len(net.kind)):
        total, part = 0.0, parts[size + unit]
        for at in range(net.input_start[unit], net.input_start[unit + 1]):
            total += net.input_coef[at] * state.value[net.input_node[at]]
        output = _output(net, state, unit, total)
        state.total[unit], state.value[size + unit], state.trial[size + unit] = total, output, output
        if net.kind[unit] >= WITHIN:
            totals[part, EXCESS] += output
            totals[part, BROKEN] += output > 0
        else:
            totals[part, ENERGY] += net.cost[unit] * output
    for part in range(len(totals)):
        remember(land, state, part)
