"""The reductions that ``tighten`` has made so far, and what each saved."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.lowerings.bits import by_encoding
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.narrowing import narrow
from qdsl.reductions.presolve import presolve
from qdsl.targets.qubo.tightened import Saving
from qdsl.tightening.parts import Parts
from qdsl.tightening.reduced_costs import affordable
from qdsl.tightening.relaxation import Incumbent, Relaxation


@dataclass(frozen=True, eq=False)
class Chain:
    """``given`` marks the conditions whose weights are the user's."""

    reduced: Reduced
    keeps: Keeps
    given: Array
    steps: tuple[Saving, ...] = ()

    @property
    def problem(self) -> Problem:
        return self.reduced.problem

    @cached_property
    def map(self) -> Affine:
        return Affine.of(self.reduced.maps, len(self.problem.symbols))

    def presolved(self, deadline: float) -> Chain:
        return self._followed_by(*presolve(self.problem, self.keeps, self.given, deadline))

    def by_reduced_costs(self, incumbent: Incumbent, deadline: float) -> Chain | None:
        """None if they narrow nothing."""
        if not self.problem.symbols.is_number.any():
            return None
        relaxation = Relaxation.of(self.problem, Parts.of(self.problem), incumbent)
        limits = affordable(self.problem, relaxation, relaxation.solved(deadline))
        found = narrow(self.problem, *limits, Keeps.OPTIMUM)
        return self._followed_by(found, [("reduced costs", found.problem)]) if found.maps else None

    def _followed_by(self, found: Reduced, stages: list[tuple[str, Problem]]) -> Chain:
        sizes = np.array([_size(self.problem), *(_size(problem) for _, problem in stages)])
        saved = zip(stages, (sizes[:-1] - sizes[1:]).tolist(), strict=True)
        steps = (Saving(name, *counts) for (name, _), counts in saved)
        return replace(self, reduced=self.reduced.followed_by(found), steps=(*self.steps, *steps))

    def savings(self) -> list[Saving]:
        """With the runs of each step added up."""
        totals: dict[str, Array] = {}
        for step, *counts in self.steps:
            totals[step] = totals.get(step, 0) + np.array(counts)
        return [Saving(step, *counts.tolist()) for step, counts in totals.items()]


def _size(problem: Problem) -> tuple[int, int, int]:
    ids = np.flatnonzero(problem.symbols.is_number)
    bits = sum(encoding.width * len(group) for encoding, group in by_encoding(problem.symbols, ids))
    return len(ids), int(np.count_nonzero(problem.conditions.rows.lengths)), bits
