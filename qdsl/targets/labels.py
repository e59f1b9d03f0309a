"""Labels that a target makes up, which must not clash with the user's."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from qdsl.ir.problem import Problem


def unused(name: str, taken: set[Hashable]) -> str:
    """The name, primed until it is free. It is then taken."""
    while name in taken:
        name += "'"
    taken.add(name)
    return name


def step_labels(problem: Problem) -> dict[int, str]:
    """What a CQM calls each ``Real`` and ``Choice``, which it holds as a count of steps or a position."""
    catalog, numbers = problem.catalog, np.flatnonzero(problem.symbols.is_number)
    declared = catalog.labels()
    taken = set(declared[1:])
    counted = (catalog.reals(numbers), "step"), (catalog.chosen(numbers), "position")
    return {
        symbol: unused(f"{declared[symbol]}.{unit}", taken)
        for ids, unit in counted
        for symbol in ids.tolist()
    }
