"""Which reals may leave their grids: those for which compiling assumed nothing about the grid."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.curves import Tabulated
from qdsl.ir.discrete import Division, Lookup
from qdsl.ir.problem import Problem
from qdsl.reductions.centring import cut_symbols


def refinable(problem: Problem, centred: Problem) -> tuple[Array, str]:
    """A mask of the symbols, and why any other reals stay."""
    symbols, catalog = centred.symbols, problem.catalog
    reals = np.zeros(len(symbols), dtype=bool)
    for start, declared in zip(catalog.starts, catalog.declarations, strict=False):
        reals[start : start + declared.size] = declared.kind == "Real"
    reals &= symbols.is_number
    tabled = [node.args[0] for node in centred.nodes if _has_only_its_table(node.curve)]
    jumping = [
        arg for node in centred.nodes if isinstance(node.curve, Lookup | Division) for arg in node.args
    ]
    obstacles = {
        "a look-up or a division reads it": centred.beneath(*jumping),
        "it has two values, so its square was folded": symbols.is_binary | symbols.is_spin,
        "a function of it is known only as a table": centred.beneath(*tabled),
        "its big-M was cut to suit the grid": any_by(cut_symbols(problem), len(symbols)),
    }
    reasons = [
        f"{catalog.label(int(np.argmax(reals & held)))!r} stays on its grid: {reason}"
        for reason, held in obstacles.items()
        if (reals & held).any()
    ]
    return reals & ~np.any(list(obstacles.values()), axis=0), "; ".join(reasons)


def _has_only_its_table(curve: object) -> bool:
    return isinstance(curve, Tabulated) and (curve.complete or curve.unchanged_source() is None)
