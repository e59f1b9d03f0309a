"""Passing the values of placeholders on to the numbers and the curves that wait for them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.derived import Waiting
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Symbols


def settled(problem: Problem) -> Problem:
    if not problem.derived:
        return problem
    symbols = problem.symbols
    for each in problem.derived:
        ready, values = _known(each.rows, symbols, symbols.is_open[each.ids])
        if len(ready):
            symbols = symbols.fixed(each.ids[ready], each.formula.checked(values))
    nodes = tuple(part for node in problem.nodes for part in _parts(node, symbols))
    return replace(problem, symbols=symbols, nodes=nodes)


def waiting(problem: Problem) -> Array:
    """The atoms that have no form yet: those that wait for a parameter, and those that read them."""
    marked = np.zeros(len(problem.symbols), dtype=bool)
    for node in problem.nodes if problem.derived else ():
        marked[node.uses.ids] = isinstance(node.curve, Waiting)
    return problem.above(marked)


def _known(rows: Rows, symbols: Symbols, among: Array | bool = True) -> tuple[Array, Array]:
    """The rows that hold no open placeholder, and their values."""
    ready = np.flatnonzero(among & ~rows.touching(symbols.is_open))
    return ready, rows.take(ready).folded(symbols.is_fixed, symbols.lower).constants()


def _parts(node: Node, symbols: Symbols) -> Iterator[Node]:
    if not isinstance(node.curve, Waiting):
        yield node
        return
    ready, k = _known(node.args[1], symbols)
    if len(ready):
        part = node.take(ready)
        yield Node(node.curve.curve, part.args[:1], replace(part.uses, parameters=node.curve.at(k)))
    if len(ready) < len(node.uses):
        yield node.take(np.setdiff1d(np.arange(len(node.uses)), ready))
