"""Replacing each ``Function`` by a polyline that is within its tolerance wherever the argument can be."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.extraction.jumps import as_lookup, calibrated
from qdsl.ir.arrays import Array, is_whole, ranges
from qdsl.ir.curves import Sampled, Tabulated
from qdsl.ir.discrete import Reciprocal
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role

_MAX_ENUMERATED = 2**22  # values of symbols, over all assignments
_MAX_POINTS = 2**18
_DENSE_POINTS = 2**14 + 1
_MAX_KNOTS = 4096
_ROUNDING = 1e-14  # of the largest height: a polyline that is this near is exact
_SAME_POINT = 1e-13  # of the largest argument: how far two ways to add it up may differ
_SAME_IN_RANGE = 1e-6  # of the argument's range, which caps that where the range lies far from 0
_ON_GRID = 1e-7  # of a step: a bound this near a grid point still includes it


def tabulate(problem: Problem, before: Problem | None = None, written: Problem | None = None) -> Problem:
    """The user's callables are read here, once. After that a model has its tables and its own copies.

    ``before`` is the problem as it was last tabulated, where this one has more values fixed or bound.
    ``written`` is this one before its terms were added up.
    """
    if not any(isinstance(node.curve, Sampled | Tabulated | Reciprocal) for node in problem.nodes):
        return calibrated(problem, written)
    before, values = before or problem, problem.symbols.lower
    by_fraction = before.above(before.symbols.is_open & problem.symbols.is_fixed & ~is_whole(values))
    nodes = list(problem.nodes)
    copies: dict[int, Any] = {}
    for position, node in enumerate(nodes):
        if not isinstance(node.curve, Sampled | Tabulated | Reciprocal):
            continue
        earlier, (arg,) = calibrated(replace(problem, nodes=tuple(nodes[:position])), written), node.args
        if isinstance(node.curve, Reciprocal):
            nodes[position] = as_lookup(earlier, node)
            continue
        points = _enumerated(earlier, arg)
        if points is None:
            points = _grid_points(earlier, arg)
        needs_source = points is None or (earlier.beneath(arg) & earlier.symbols.is_open).any()
        if isinstance(node.curve, Sampled):
            kept = copy.deepcopy(node.curve, copies) if needs_source else None
            nodes[position] = _tabulated(earlier, node, points, node.curve, kept)
        elif source := _source_again(earlier, node, node.curve, points, by_fraction):
            kept = node.curve.source if needs_source else None
            nodes[position] = _tabulated(earlier, node, points, source, kept)
    return calibrated(replace(problem, nodes=tuple(nodes)), written)


def _source_again(
    problem: Problem, node: Node, table: Tabulated, points: Array | None, by_fraction: Array
) -> Sampled | None:
    """What to tabulate once something is fixed or bound; None where the old polyline is to stay."""
    if table.complete and points is not None and _contains(table.xs, points):
        return Sampled(table.interpolated, max(table.error, _ROUNDING / 2 * np.abs(table.ys).max()))
    source = table.unchanged_source()
    if source is None and table.complete and by_fraction[node.uses.ids].any():
        cause = "its function has changed" if table.source else "a saved or pickled model has no function"
        raise QdslError(
            f"{problem.title(node.uses.origin[0])!r} was tabulated for whole values of its "
            f"placeholders, and {cause}: compile H again, and bind the fraction first"
        )
    return source


def _resolution(xs: Array) -> float:
    """How near two of these sorted points must be to differ by rounding alone."""
    largest = np.abs(xs).max()
    return float(max(4 * np.spacing(largest), min(_SAME_POINT * largest, _SAME_IN_RANGE * (xs[-1] - xs[0]))))


def _contains(xs: Array, points: Array) -> bool:
    tolerance = _resolution(xs)
    first, stop = np.searchsorted(xs, points - tolerance), np.searchsorted(xs, points + tolerance, "right")
    return bool((first < stop).all())


def _tabulated(
    earlier: Problem, node: Node, points: Array | None, source: Sampled, kept: Sampled | None
) -> Node:
    complete = points is not None
    if points is None:
        bounds = node.args[0].bounds(earlier.ranges)
        points = np.linspace(bounds.lower.min(), bounds.upper.max(), _DENSE_POINTS)
    xs = np.unique(points)
    xs = xs[np.diff(xs, prepend=-np.inf) > _resolution(xs)]
    ys = source.function(xs)
    title = earlier.title(node.uses.origin[0])
    if not np.isfinite(ys).all():
        where = xs[~np.isfinite(ys)][0]
        raise QdslError(f"{title!r} is not finite at {where:g}, in its argument's range {xs[0]:g}…{xs[-1]:g}")

    # Part of the tolerance is kept for what the function does between samples.
    between = 0.0 if complete else min(np.abs(np.diff(ys, 2)).max(initial=0.0), source.tolerance / 2)
    knots = _knots(xs, ys, source.tolerance - between, title)
    error = float(np.abs(np.interp(xs, xs[knots], ys[knots]) - ys).max())
    if not complete:
        error = source.tolerance
    elif error <= _ROUNDING * np.abs(ys).max():
        error = 0.0
    slopes = np.diff(ys[knots]) / np.diff(xs[knots]) if len(knots) > 1 else np.zeros(1)
    outline = np.concatenate([ys[:1], xs[knots[: len(slopes)]], slopes[:1], slopes])
    uses = replace(node.uses, parameters=np.tile(outline, (len(node.uses), 1)))
    return Node(Tabulated(kept, xs, ys, error, complete), node.args, uses)


def _enumerated(problem: Problem, arg: Rows) -> Array | None:
    """The argument at every assignment of the variables beneath it, if they are few."""
    symbols, beneath = problem.symbols, problem.beneath(arg)
    ids = np.flatnonzero(beneath & symbols.is_number)
    sizes = (symbols.steps[ids[:64]] + 1).tolist()
    if (beneath & symbols.is_open).any() or math.prod(sizes) * len(symbols) > _MAX_ENUMERATED:
        return None
    index = np.indices(sizes).reshape(len(ids), math.prod(sizes))
    return arg.evaluate(problem.values_at(ids, index))


def _grid_points(problem: Problem, arg: Rows) -> Array | None:
    symbols = problem.symbols
    if arg.touching(symbols.role == Role.ATOM).any():
        return None
    indexed = symbols.to_index(arg)
    step, start, bounds = spacing(indexed), indexed.constants(), arg.bounds(symbols.box)
    if np.isnan(step).any():
        return None
    step[step == 0] = 1.0
    first = np.ceil((bounds.lower - start) / step - _ON_GRID)
    last = np.floor((bounds.upper - start) / step + _ON_GRID)
    start, step, first, last = np.unique([start, step, first, last], axis=1)
    # There is no point at all if a placeholder's range holds no whole number.
    if (last < first).any() or (last - first + 1).sum() > _MAX_POINTS:
        return None
    counts = (last - first + 1).astype(np.int64)
    index = ranges(first.astype(np.int64), counts)
    return np.asarray(np.repeat(start, counts) + np.repeat(step, counts) * index)


def _knots(xs: Array, ys: Array, tolerance: float, title: str) -> list[int]:
    """From each knot, the longest chord that stays within the tolerance of the points that it passes."""
    knots = [0]
    while (start := knots[-1]) < len(xs) - 1:
        if len(knots) > _MAX_KNOTS:
            raise QdslError(f"{title!r} needs more than {_MAX_KNOTS} pieces: raise its tolerance")
        run, rise = xs[start + 1 :] - xs[start], ys[start + 1 :] - ys[start]
        least = np.maximum.accumulate((rise - tolerance) / run)
        most = np.minimum.accumulate((rise + tolerance) / run)
        knots.append(start + 1 + int(np.flatnonzero((least <= rise / run) & (rise / run <= most))[-1]))
    return knots
