"""The placeholders that follow from others, and the bounds that every placeholder needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.errors import QdslError
from qdsl.ir.arrays import first_true
from qdsl.ir.curves import Square
from qdsl.ir.derived import Derived, Domain, Formula, Waiting
from qdsl.ir.discrete import Reciprocal
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols


def without_formulas(
    nodes: tuple[Node, ...], symbols: Symbols
) -> tuple[tuple[Node, ...], Symbols, tuple[Derived, ...]]:
    """Each formula leaves the atoms, and its symbols become placeholders."""
    atoms, derived = [], []
    for node in nodes:
        if not isinstance(formula := node.curve, Formula):
            atoms.append(node)
            continue
        ids, rows = node.uses.ids, symbols.simplify(_multiplied_out(node.args[0], atoms, symbols))
        role, box = symbols.role.copy(), symbols.box.copy()
        role[ids], bounds = Role.PLACEHOLDER, rows.bounds(box)
        varies = bounds.lower < bounds.upper
        box[ids[varies]] = formula.range(bounds[varies])
        box.lower[ids[~varies]] = box.upper[ids[~varies]] = formula.checked(bounds.lower[~varies])
        symbols = replace(symbols, role=role, lower=box.lower, upper=box.upper)
        derived.append(Derived(formula, ids, rows))
    return tuple(atoms), symbols, tuple(derived)


def _multiplied_out(rows: Rows, atoms: Sequence[Node], symbols: Symbols) -> Rows:
    """The only atoms in a formula are squares and brackets."""
    for node in reversed(atoms) if (symbols.role[rows.ids] == Role.ATOM).any() else ():
        node = node.take(np.flatnonzero(np.isin(node.uses.ids, rows.ids)))
        m = node.args[0]
        rows = rows.substitute(node.uses.ids, m * m if isinstance(node.curve, Square) else m, Rows.merged)
    return rows


def check_bounds(problem: Problem) -> None:
    symbols = problem.symbols
    unbounded = np.isinf(symbols.lower) | np.isinf(symbols.upper)
    if not unbounded.any():
        return
    reached = np.zeros(len(symbols), dtype=bool)
    reached[problem.conditions.rows.ids] = True
    for node in reversed(problem.nodes):
        is_plain = isinstance(node.curve, Square | Reciprocal) or is_bracket(node)
        for arg in node.args[: 1 if isinstance(node.curve, Waiting) else None]:
            reached[arg.ids[:, (reached[node.uses.ids] | (not is_plain))[arg.row]]] = True
    if (symbol := first_true(unbounded & reached)) is not None:
        formula = problem.formula(symbol)
        if formula and formula.domain is Domain.INVERTIBLE:
            raise QdslError(
                f"the divisor {formula.written} is inside an atom or a condition, so it needs bounds that "
                "keep it from 0: declare its placeholders with lower= and upper="
            )
        raise QdslError(
            f"the placeholder {problem.name(symbol)!r} is inside an atom or a condition, so it "
            "needs both bounds: declare it with lower= and upper="
        )
