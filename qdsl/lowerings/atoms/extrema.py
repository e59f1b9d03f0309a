"""The greatest of many bits is their sum, capped at 1: one kink in place of a tournament of them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, max_by
from qdsl.ir.curves import Extremum
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols

_MIN_BITS = 3  # two are a polynomial


class _Tally(NamedTuple):
    """Values that are ``rest``, or ``end`` if any of ``bits`` terms of ``moves`` is ``end − rest``."""

    moves: Rows
    rest: Array  # NaN for any other value
    end: Array


def as_capped_sums(problem: Problem) -> Problem:
    """The same values, from fewer atoms."""
    rounds = sum(isinstance(node.curve, Extremum) for node in problem.nodes)
    if rounds < 2 or not (problem.symbols.steps == 1).any():
        return problem
    symbols, size, nodes, capped = problem.symbols, len(problem.symbols), [], []
    tallies: dict[Extremum, _Tally] = defaultdict(
        lambda: _Tally(Rows.zeros(size), *np.full((2, size), np.nan))
    )
    for node in problem.nodes:
        if not isinstance(curve := node.curve, Extremum):
            nodes.append(node)
            continue
        known, ids = tallies[curve], node.uses.ids
        a, b = (_tally(symbols, arg, known, curve) for arg in node.args)
        end, moves = curve.pick(a.end, b.end), a.moves + b.moves
        fits = (
            node.uses.is_free
            & (a.rest == b.rest)
            & ((a.end == b.end) | (a.end == a.rest) | (b.end == b.rest))
        )
        # A tally is handed on once, so that a long chain of pairs holds one at a time.
        for arg in node.args:
            known.rest[arg.ids] = np.nan
        known.rest[ids[fits]], known.end[ids] = a.rest[fits], end
        waiting = known.moves.only(~np.isnan(known.rest[known.moves.row]))
        tallies[curve] = known._replace(moves=waiting + moves.only(fits[moves.row]).into(ids, size))
        long = fits & (moves.lengths >= _MIN_BITS)
        whole = Node(curve, ((moves + a.rest).merged(), Rows.constant(end)), node.uses)
        capped.append(_opposite(whole.take(np.flatnonzero(long)), curve))
        nodes += [node.take(np.flatnonzero(~long)), capped[-1]]
    if not any(len(node.uses) for node in capped):
        return problem
    return replace(problem, nodes=tuple(nodes)).pruned()


def _tally(symbols: Symbols, arg: Rows, known: _Tally, curve: Extremum) -> _Tally:
    """An argument counts if it is a constant, a product of bits, or the like extremum of those."""
    is_bit = (symbols.steps == 1) & (symbols.role == Role.VARIABLE)
    plain = ~arg.touching(~is_bit & (symbols.role != Role.ONE)) & (arg.lengths <= 2)
    leaves = arg.only(plain[arg.row])
    indexed = symbols.to_index(leaves)
    varying = np.bincount(indexed.row[~indexed.is_constant], minlength=arg.count)
    bounds = leaves.bounds(symbols.box)
    rest, end = (bounds.lower, bounds.upper)[:: 1 if curve.pick is np.maximum else -1]

    whole = (arg.lengths == 1)[arg.row] & (arg.coef == 1) & (np.count_nonzero(arg.ids, axis=0) == 1)
    atom = max_by(arg.row[whole], arg.ids[:, whole].max(axis=0), arg.count).astype(np.int64)
    moves = (leaves - rest).only(np.append(varying[leaves.row], varying) == 1)
    rest = np.where(plain & (varying <= 1), rest, known.rest[atom])
    return _Tally(moves + known.moves.take(atom), rest, np.where(plain, end, known.end[atom]))


def _opposite(node: Node, curve: Extremum) -> Node:
    uses = replace(node.uses, parameters=node.uses.parameters[:, [0, 1, 3, 2]])
    return Node(Extremum(np.minimum if curve.pick is np.maximum else np.maximum), node.args, uses)
