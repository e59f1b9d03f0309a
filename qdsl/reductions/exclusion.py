"""Conditions that say "not this point", for solvers that search the problem. They are never lowered."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.discrete import Signum
from qdsl.ir.origins import Origin
from qdsl.ir.problem import Conditions, Node, Problem, Sense, Uses
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role, Symbols


def excluding(problem: Problem, ids: Array, index: Array) -> Problem:
    """Where at least one of the numbers ``ids`` differs from each row of grid indices."""
    if not (count := len(index)):
        return problem
    symbols, origin = problem.symbols, len(problem.origins)
    point, column = np.indices(index.shape).reshape(2, -1)
    is_bit = (symbols.is_binary | symbols.is_spin)[ids[column]]

    bits, at = ids[column[is_bit]], index.ravel()[is_bit]
    flipped = (Rows.of(bits) - symbols.lower[bits]) * ((1 - 2 * at) / symbols.step[bits]) + 1.0 * at

    # Any other number has an atom for each value that it is to differ from.
    pairs = np.stack([ids[column[~is_bit]], index.ravel()[~is_bit]])
    (numbers, at), atom = np.unique(pairs, return_inverse=True, axis=1)
    atoms, step = len(symbols) + np.arange(len(numbers)), symbols.step[numbers]
    uses = Uses.filled(
        len(atoms), ids=atoms, parameters=0, origin=origin, element=0, bits=0, weight=np.nan, wolfe=False,
        encoding=Code.AUTO, t_bits=0, z_max=0.0, weight_factor=0,
    )  # fmt: skip
    uses = replace(uses, parameters=np.column_stack([np.tile([1.0, 0, 1], (len(step), 1)), step / 4, step]))
    moved = Node(Signum(), (Rows.of(numbers) - symbols.value_at(numbers, at[:, None])[:, 0],), uses)

    changes = flipped.into(point[is_bit], count) + Rows.of(atoms[atom.ravel()]).into(point[~is_bit], count)
    differs = Conditions.filled(
        count, sense=Sense.AT_MOST, rows=(-changes + 1.0).merged(), origin=origin, element=np.arange(count),
        given=False, weight=Rows.zeros(count), tolerance=0.0, encoding=Code.AUTO, bits=0,
    )  # fmt: skip
    return replace(
        problem,
        symbols=Symbols.joined([symbols, Symbols.new(len(atoms), Role.ATOM, 0.0, 1.0)]),
        origins=(*problem.origins, Origin("constraint", "exclude", (count,))),
        objective=replace(problem.objective, count=origin + 1),
        nodes=problem.nodes + (moved,) * bool(len(atoms)),
        conditions=Conditions.joined([problem.conditions, differs]),
    )
