"""Everything in a problem that is not quadratic, as a network of units that a move updates incrementally.

A unit is a curve or a condition applied to a weighted sum of earlier nodes, or their product or extremum.
The nodes are the declared symbols, and then the units.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, max_by, offsets, sum_by
from qdsl.ir.curves import Discrete, Extremum, Pieces, Tabulated
from qdsl.ir.discrete import Division, Signum
from qdsl.ir.problem import Conditions, Node, Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Table
from qdsl.ir.tolerance import finest_terms, search_tolerance

SUM, CURVE, PRODUCT, EXTREMUM, QUOTIENT, REMAINDER, WITHIN, OUTSIDE = range(8)  # the last two are conditions


class Network(NamedTuple):
    kind: Array
    level: Array
    level_start: Array
    cost: Array  # the objective's coefficient on the output
    limits: Array  # a condition's two limits and typical step; or a divisor, a sign, or a curve's nudge
    pieces: Array  # where a curve's pieces start and stop
    breaks: Array  # the right end of each piece
    polynomials: Array
    input_start: Array
    input_node: Array
    input_coef: Array
    output_start: Array
    output_unit: Array
    output_coef: Array


@dataclass(frozen=True, eq=False)
class _Units(Table):
    kind: Array
    inputs: Rows
    limits: Array
    pieces: Array


def build_network(problem: Problem, objective: Rows, conditions: Conditions) -> Network:
    """``objective`` is one row, the part of the objective that is not quadratic in the variables."""
    builder = _Builder(problem)
    needed = problem.beneath(objective, conditions.rows)
    for node in problem.nodes:
        if needed[node.uses.ids].any():
            builder.add_atoms(node.take(np.flatnonzero(needed[node.uses.ids])))
    builder.add_conditions(conditions)
    return builder.finish(builder.affine(objective))


class _Builder:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.first = problem, problem.catalog.starts[-1]
        self.node_of = np.arange(len(problem.symbols))
        self.level = np.full(self.first, -1)
        self.batches = [
            _Units(np.zeros(0, np.int8), Rows.zeros(0), np.zeros((0, 3)), np.zeros((0, 2), np.int64))
        ]
        self.breaks, self.polynomials = [np.zeros(0)], [np.zeros((0, 3))]

    def add(
        self, kind: Array | int, inputs: Rows, limits: Array | None = None, pieces: Array | None = None
    ) -> Array:
        count, start = inputs.count, len(self.level)
        level = max_by(inputs.row, self.level[inputs.ids[0]] + 1.0, count).astype(np.int64)
        self.level = np.concatenate([self.level, level])
        limits = np.zeros((count, 3)) if limits is None else limits
        pieces = np.zeros((count, 2), np.int64) if pieces is None else pieces
        self.batches.append(_Units(np.full(count, kind, np.int8), inputs, limits, pieces))
        return np.arange(start, start + count)

    def affine(self, rows: Rows) -> Rows:
        """The rows over nodes, with a unit for each distinct product."""
        ids = np.sort(self.node_of[rows.ids], axis=0)[::-1]
        nodes, curved = ids[0].copy(), np.flatnonzero(ids[1:].any(axis=0))
        if len(curved):
            products, inverse = np.unique(ids[:, curved], axis=1, return_inverse=True)
            level, column = np.nonzero(products)
            factors = Rows(products.shape[1], column, products[level, column][None], np.ones(len(level)))
            nodes[curved] = self.add(PRODUCT, factors)[inverse.ravel()]
        return replace(rows, ids=nodes[None])

    def add_atoms(self, node: Node) -> None:
        curve, count = node.curve, len(node.uses)
        argument, parameters = node.args[0], node.uses.parameters
        if isinstance(curve, Extremum):
            both = Rows.total([Rows.of(self._nodes(arg)) for arg in node.args], count)
            signs = np.full((count, 3), 1.0 if curve.pick is np.maximum else -1.0)
            self.node_of[node.uses.ids] = self.add(EXTREMUM, both, signs)
            return
        if isinstance(curve, Division):
            divisors = np.repeat(parameters, 3, axis=1)
            kind = REMAINDER if curve.remainder else QUOTIENT
            self.node_of[node.uses.ids] = self.add(kind, self.affine(argument.merged()), divisors)
            return
        if isinstance(curve, Signum):
            parameters = curve.with_tolerance(
                parameters, search_tolerance(self.problem, argument, curve.tolerance(parameters))
            )
        argument = curve.operand(node.args) if isinstance(curve, Discrete) else argument
        pieces = _table(curve) if isinstance(curve, Tabulated) else curve.pieces(parameters)
        curves, length = pieces.coefs.shape[:2]
        start = sum(map(len, self.breaks)) + np.arange(count) % curves * length
        self.breaks.append(np.hstack([pieces.breaks, np.full((curves, 1), np.inf)]).ravel())
        self.polynomials.append(pieces.coefs.reshape(-1, 3))
        spans = np.stack([start, start + length], axis=1)
        inputs = self.affine(argument.merged())
        finest = np.nan_to_num(finest_terms(self.problem, argument.only(~argument.is_constant)), posinf=1.0)
        past = np.tile(0.01 * finest[:, None], 3)  # a nudge that takes the input past a jump
        self.node_of[node.uses.ids] = self.add(CURVE, inputs, past, spans)

    def _nodes(self, rows: Rows) -> Array:
        """A node for each row: its own, if it is just one."""
        rows, nodes = self.affine(rows.merged()), np.full(rows.count, -1)
        lone = rows.only((rows.lengths[rows.row] == 1) & (rows.coef == 1))
        nodes[lone.row] = lone.ids[0]
        nodes[nodes < 0] = self.add(SUM, rows.take(np.flatnonzero(nodes < 0)))
        return nodes

    def add_conditions(self, conditions: Conditions) -> None:
        rows, sense = conditions.rows, conditions.sense
        tolerance = search_tolerance(self.problem, rows, conditions.tolerance)
        symbols, varying = self.problem.symbols, rows.only(~rows.is_constant)
        sizes = np.abs(varying.coef) * np.where(symbols.is_number, symbols.step, 1.0)[varying.ids].prod(0)
        typical = sum_by(varying.row, sizes, rows.count) / np.maximum(varying.lengths, 1)
        # One big-M would make every violation of its row look small, so the mean is held near the median.
        ordered = np.append(sizes[np.lexsort((sizes, varying.row))], 0.0)
        middle = offsets(varying.lengths)[:-1] + (varying.lengths - 1).clip(0) // 2
        typical = np.minimum(typical, 2 * ordered[middle])
        lower = np.where((sense == Sense.AT_MOST) | (sense == Sense.BELOW), -np.inf, -tolerance)
        upper = np.where(sense == Sense.BELOW, np.nextafter(-tolerance, -np.inf), tolerance)
        limits = np.stack([lower, upper, np.where(typical > 0, typical, 1.0)], axis=1)
        self.add(np.where(sense == Sense.UNEQUAL, OUTSIDE, WITHIN), self.affine(rows), limits)

    def finish(self, objective: Rows) -> Network:
        units, level = _Units.joined(self.batches), self.level[self.first :]
        cost = sum_by(objective.ids[0] - self.first, objective.coef, len(units))
        inputs = units.inputs
        by_unit, by_node = np.argsort(inputs.row, kind="stable"), np.argsort(inputs.ids[0], kind="stable")
        return Network(
            kind=units.kind,
            level=level,
            level_start=offsets(np.bincount(level, minlength=1)),
            cost=cost,
            limits=units.limits,
            pieces=units.pieces,
            breaks=np.concatenate(self.breaks),
            polynomials=np.ascontiguousarray(np.concatenate(self.polynomials)),
            input_start=offsets(inputs.lengths),
            input_node=inputs.ids[0][by_unit],
            input_coef=inputs.coef[by_unit],
            output_start=offsets(np.bincount(inputs.ids[0], minlength=len(self.level))),
            output_unit=inputs.row[by_node],
            output_coef=inputs.coef[by_node],
        )


def _table(curve: Tabulated) -> Pieces:
    """The line through every sampled point, which is closer to the function than the QUBO's polyline."""
    slopes = np.diff(curve.ys) / np.diff(curve.xs) if len(curve.xs) > 1 else np.zeros(1)
    constants = (curve.ys - np.append(slopes, 0.0)[: len(curve.xs)] * curve.xs)[: len(slopes)]
    return Pieces(curve.xs[None, 1:-1], np.stack([constants, slopes, 0 * slopes], axis=-1)[None])
