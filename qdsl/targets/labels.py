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
    """What a CQM calls each ``Real``, which it holds as a count of steps."""
    catalog, numbers = problem.catalog, np.flatnonzero(problem.symbols.is_number)
    declared = catalog.labels()
    taken = set(declared[1:])
    reals = catalog.reals(numbers).tolist()
    return {symbol: unused(f"{declared[symbol]}.step", taken) for symbol in reals}
