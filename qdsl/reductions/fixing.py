"""Holding variables or placeholders at values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.centring import added_up
from qdsl.reductions.settling import settled


class Held(NamedTuple):
    """The numbers ``ids`` stay at the grid indices ``points``."""

    ids: Array
    points: Array

    def forward(self, points: Array) -> Array:
        points = points.copy()
        points[..., self.ids] = 0
        return points

    def back(self, points: Array) -> Array:
        points = points.copy()
        points[..., self.ids] = self.points
        return points


def fix(
    problem: Problem, ids: Array, values: Array, add_up: Callable[[Problem], Problem] = added_up
) -> Reduced:
    """A problem that is centred already needs no more than ``Problem.simplified`` to add it up."""
    held = settled(replace(problem, symbols=problem.symbols.fixed(ids, values)))
    symbols, fixed = problem.symbols, held.symbols
    folded = held.mapped(lambda rows: rows.folded(fixed.is_fixed, fixed.lower))
    numbers = ids[symbols.is_number[ids]]
    index = np.rint((fixed.lower[numbers] - symbols.lower[numbers]) / symbols.step[numbers])
    return Reduced(add_up(folded).covering(folded.conditions.rows), Keeps.POINT, (Held(numbers, index),))


@dataclass(frozen=True, eq=False)
class Binding:
    """A value for every placeholder, none of which a condition reads. The problem is made on demand."""

    unbound: Problem
    ids: Array
    values: Array

    @cached_property
    def problem(self) -> Problem:
        return Analysis(self.unbound).lend(fix(self.unbound, self.ids, self.values).problem)
