"""The changes of one variable that would move a node towards a value, found by going down the network."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qdsl.solve.kernels.jit import called, inlined
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.moves import OVERSHOOT, any_length, shifted
from qdsl.solve.kernels.network import CURVE, EXTREMUM, OUTSIDE, PRODUCT, QUOTIENT, WITHIN, Network
from qdsl.solve.kernels.state import WORK, State, below, piece_at, uniform
from qdsl.solve.kernels.trail import CLOCK, MAX_OFFERED, MAX_SEEN, OFFERED, WAITING, Trail, offer

_ENOUGH = 48  # offers, after which no further input is looked at
_MAX_PIECES = 64  # on either side of the present one
_FEW_VALUES = 64
_NEIGHBOURS = 8  # in one row, that are tried for a gain
_STRIDE = 7919  # a prime, by which a long list is sampled from end to end
_SAME = 1e-9


@called
def offer_mends(land: Landscape, state: State, trail: Trail, unit: Any, room: Any) -> None:
    """For a broken condition. Past the last unit come the parts' objectives, to be changed by ``room``."""
    net, done, seen = land.network, 0, 0
    trail.counts[OFFERED] = trail.counts[WAITING] = 0
    if unit < len(net.kind):
        total = state.total[unit]
        _queue(trail, unit, min(max(total, net.limits[unit, 0]), net.limits[unit, 1]) - total)
    else:
        _queue(trail, unit, room)
    while done < trail.counts[WAITING]:
        unit, wanted, done = trail.waiting[done], trail.wanted[done], done + 1
        starts, at = (
            (net.input_start, unit)
            if unit < len(net.kind)
            else (land.parts.costly.start, unit - len(net.kind))
        )
        start, count = starts[at], starts[at + 1] - starts[at]
        first, stride = below(state, count), _STRIDE if count > MAX_SEEN else 1
        for turn in range(count):
            if seen >= MAX_SEEN or trail.counts[OFFERED] >= _ENOUGH:
                break
            at, seen = start + (first + turn * stride) % count, seen + 1
            if unit < len(net.kind):
                node, change = net.input_node[at], _of_input(land, state, trail, unit, at, wanted)
            else:
                node = land.parts.costly.items[at]
                change = _of_cost(land, state, trail, node, wanted)
            if change != 0:
                _ask(land, state, trail, node, change, max(4, 2 * MAX_OFFERED // (count + 1)))
    state.counts[WORK] += 100 + 12 * seen


@inlined
def _any_step(state: State, most: Any) -> Any:
    return math.copysign(any_length(state, most), uniform(state) - 0.5)


@inlined
def _queue(trail: Trail, unit: Any, change: Any) -> None:
    if trail.counts[WAITING] < MAX_SEEN:
        trail.waiting[trail.counts[WAITING]], trail.wanted[trail.counts[WAITING]] = unit, change
        trail.counts[WAITING] += 1


@inlined
def _of_input(land: Landscape, state: State, trail: Trail, unit: Any, at: Any, wanted: Any) -> Any:
    """The change in one input that would give a unit what is ``wanted``, or 0."""
    net, node, slope = land.network, land.network.input_node[at], land.network.input_coef[at]
    if net.kind[unit] == PRODUCT:
        for other in range(net.input_start[unit], net.input_start[unit + 1]):
            slope *= state.value[net.input_node[other]] if other != at else 1.0
        if slope == 0:  # several factors must leave 0
            return math.copysign(1.0, uniform(state) - 0.5) * (state.value[node] == 0)
    elif net.kind[unit] == EXTREMUM:
        change = wanted + state.value[len(land.lower) + unit] - state.value[node]
        return change * (change * wanted > 0)
    elif net.kind[unit] == OUTSIDE:
        if node >= len(land.lower):
            return math.copysign(net.limits[unit, 2], uniform(state) - 0.5) / slope
        most = land.steps[node]
        if most <= 1:
            return land.step[node] * (1 - 2 * state.point[node])
        for turn in range(min(most + 1, _FEW_VALUES)):
            length = _any_step(state, most)
            offer(state, trail, node, turn if most < _FEW_VALUES else shifted(land, state, node, length))
        return 0.0
    return wanted / slope


@inlined
def _of_cost(land: Landscape, state: State, trail: Trail, node: Any, wanted: Any) -> Any:
    """The same for a node that the objective reads."""
    if node >= len(land.lower):
        return wanted / land.network.cost[node - len(land.lower)]
    if land.structure.group[node] >= 0:
        _offer_gain(land, state, trail, node)
        return 0.0
    slope = state.field[node] + 2 * land.diagonal[node] * state.value[node]
    return wanted / slope if slope != 0 else 0.0


@inlined
def _ask(land: Landscape, state: State, trail: Trail, node: Any, change: Any, breadth: Any) -> None:
    """A variable offers the least step that makes the change. A group's 1 has up to ``breadth`` heirs."""
    net, groups, unit = land.network, land.structure, node - len(land.lower)
    if unit >= 0:
        if net.kind[unit] == CURVE:
            change = _inverse(net, state, unit, state.value[node], change)
        if change != 0:
            _queue(trail, unit, change * (net.limits[unit, 0] if net.kind[unit] == QUOTIENT else 1.0))
        return
    if not land.steps[node]:
        return
    steps, group = change / land.step[node], groups.group[node]
    index = shifted(land, state, node, math.copysign(max(np.ceil(abs(steps) - OVERSHOOT), 1.0), steps))
    if group >= 0 and trail.tabu[state.hot[group], 0] > trail.counts[CLOCK]:
        return
    if group < 0 or index or not state.point[node]:
        offer(state, trail, node, index)
        if land.steps[node] > 1 and not land.shallow[node]:  # through a curve, the least step may mislead
            offer(state, trail, node, shifted(land, state, node, _any_step(state, land.steps[node])))
        return
    start, size = groups.start[group], groups.start[group + 1] - groups.start[group]
    first = below(state, size)
    for turn in range(min(size, breadth)):
        offer(state, trail, groups.members[start + (first + turn) % size], 1)


@inlined
def _inverse(net: Network, state: State, unit: Any, output: Any, change: Any) -> Any:
    """The least change in a curve's input that moves its output as asked, or else furthest that way."""
    total, first, stop, nudge = (
        state.total[unit],
        net.pieces[unit, 0],
        net.pieces[unit, 1],
        net.limits[unit, 0],
    )
    here, best, gained = piece_at(net, unit, total), 0.0, _SAME
    for piece in range(max(first, here - _MAX_PIECES), min(stop, here + _MAX_PIECES)):
        left, right = net.breaks[piece - 1] if piece > first else -np.inf, net.breaks[piece]
        height, slope, bend = net.polynomials[piece, 0], net.polynomials[piece, 1], net.polynomials[piece, 2]
        margin = nudge * (slope == 0 and bend == 0 and right - left > 4 * nudge)  # its ends may be jumps
        near = min(max(total, left + margin), right - margin)
        rise, miss = slope + 2 * bend * near, output + change - height - near * (slope + near * bend)
        at = min(max(near + miss / rise, left), right) if rise != 0 else near
        share = (height + at * (slope + at * bend) - output) / change
        gain = share if share <= 1 else 0.999 + 0.001 / share  # too far will do, though not for an equality
        if gain > gained + _SAME or (gain > gained - _SAME and abs(at - total) < abs(best)):
            best, gained = at - total, gain
    state.counts[WORK] += 10 * min(stop - first, 2 * _MAX_PIECES)
    return best


@inlined
def offer_kick(land: Landscape, state: State, trail: Trail, part: Any) -> None:
    sites, groups, trail.counts[OFFERED] = land.parts.sites, land.structure, 0
    site = sites.items[sites.start[part] + below(state, sites.start[part + 1] - sites.start[part])]
    if site < 0:
        start = groups.start[-1 - site]
        offer(state, trail, groups.members[start + below(state, groups.start[-site] - start)], 1)
    else:
        most, here = land.steps[site], state.point[site]
        way = 1 if here == 0 or (here < most and uniform(state) < 0.5) else -1
        offer(state, trail, site, shifted(land, state, site, way * any_length(state, most)))
    state.counts[WORK] += 60


@inlined
def offer_gains(land: Landscape, state: State, trail: Trail, variable: Any, at: Any) -> Any:
    """In the rows that a variable's change has eased, from its output ``at`` on. Returns the next, or −1."""
    net, change = land.network, state.point[variable] - trail.origin[variable]
    at, stop, trail.counts[OFFERED] = max(at, net.output_start[variable]), net.output_start[variable + 1], 0
    while at < stop and trail.counts[OFFERED] <= MAX_OFFERED - _NEIGHBOURS:
        unit = net.output_unit[at]
        if net.kind[unit] == WITHIN and net.output_coef[at] * change < 0 and net.limits[unit, 0] == -np.inf:
            start, count = net.input_start[unit], net.input_start[unit + 1] - net.input_start[unit]
            first = below(state, count)
            for turn in range(min(count, _NEIGHBOURS)):
                node = net.input_node[start + (first + turn) % count]
                if node < len(land.lower) and land.steps[node] and node != variable:
                    _offer_gain(land, state, trail, node)
            state.counts[WORK] += 8 * min(count, _NEIGHBOURS)
        at += 1
    return at if at < stop else -1


@inlined
def _offer_gain(land: Landscape, state: State, trail: Trail, variable: Any) -> None:
    """The move that the objective's slope asks of a variable, as far as its rows have room."""
    net, group = land.network, land.structure.group[variable]
    if group >= 0:
        if state.field[variable] < state.field[state.hot[group]]:
            offer(state, trail, variable, 1)
        return
    slope = state.field[variable] + 2 * land.diagonal[variable] * state.value[variable]
    room = float(land.steps[variable] - state.point[variable] if slope < 0 else state.point[variable]) * (
        slope != 0
    )
    if land.diagonal[variable] > 0:
        room = min(room, np.rint(abs(slope) / (2 * land.diagonal[variable] * land.step[variable])))
    for at in range(net.output_start[variable], net.output_start[variable + 1]):
        if room < 1:
            return
        unit, rise = net.output_unit[at], -net.output_coef[at] * math.copysign(land.step[variable], slope)
        if net.kind[unit] == WITHIN:
            room = min(room, np.floor((net.limits[unit, int(rise > 0)] - state.total[unit]) / rise))
        state.counts[WORK] += 4
    if room >= 1:
        offer(state, trail, variable, shifted(land, state, variable, math.copysign(room, -slope)))
