"""Judging a condition that is no part of a model, as it would be judged as a constraint."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from qdsl.extraction.extract import extract
from qdsl.extraction.jumps import calibrated
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.catalog import Declaration
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const
from qdsl.reductions.centring import centre
from qdsl.reductions.fixing import fix


def holds(
    condition: Condition,
    values_of: Callable[[Declaration], Array],
    on_grid: bool = True,
    fitted: Sequence[Declaration] = (),
) -> Array:
    """For each element, from each declaration's flat values."""
    written = extract(Const(condition), fitted)
    symbols, values = written.symbols, np.concatenate([[1.0], *map(values_of, written.catalog.declarations)])
    ids, placeholders = np.flatnonzero(symbols.is_number), np.flatnonzero(symbols.is_open[: len(values)])
    problem = fix(written, placeholders, values[placeholders], lambda each: each).then(centre).problem
    problem = calibrated(problem.covering(problem.conditions.rows))
    index = (values[ids] - symbols.lower[ids]) / symbols.step[ids]
    nearest = np.rint(index)
    index = np.where(on_grid | (symbols.value_at(ids, nearest[:, None])[:, 0] == values[ids]), nearest, index)
    broken = problem.broken(problem.values_at(ids, index[:, None]))[:, 0]
    return ~any_by(problem.conditions.element[broken], math.prod(condition.shape)).reshape(condition.shape)
