"""The way in: ``Analysis(problem)`` finds each fact when it is first read, and never again."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from qdsl.analysis.conditioning import is_ill_conditioned
from qdsl.analysis.groups import Groups, Permutations
from qdsl.analysis.incidence import Components
from qdsl.analysis.limits import Limits
from qdsl.analysis.sides import Sides
from qdsl.analysis.slopes import Gradient
from qdsl.ir.arrays import Array, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows

_Fact = TypeVar("_Fact")
_Found = dict[Hashable, Any]

# What is known of each problem's conditions, and of the whole. It is kept beside the problem, so that it is
# never pickled. No fact may refer to its problem, or neither would ever be freed.
_FOUND: WeakKeyDictionary[Problem, tuple[_Found, _Found]] = WeakKeyDictionary()


class Analysis:
    """All analyses of one problem share what they find, so a reader must not change it.

    Ranges, grid steps and rounding are the problem's own ``ranges``, ``strides`` and ``noise``.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._of_conditions, self._of_whole = _FOUND.get(problem) or _FOUND.setdefault(problem, ({}, {}))

    def with_objective(self, objective: Rows) -> Problem:
        """The same conditions under another objective."""
        return self.lend(replace(self.problem, objective=objective, pairwise=()))

    def lend(self, other: Problem) -> Problem:
        """Share what is known of the conditions with a problem that has the same ones."""
        _FOUND[other] = (self._of_conditions, {})
        return other

    def of_conditions(self, find: Callable[[Analysis], _Fact]) -> _Fact:
        """A later package's own fact, which must not depend on the objective."""
        return _once(self._of_conditions, find, lambda: find(self))

    def of_whole(self, find: Callable[..., _Fact], *arrays: Array) -> _Fact:
        """A later package's own fact about the whole problem, found once for each value of ``arrays``."""
        key = (find, *[(each.shape, each.tobytes()) for each in arrays])
        return _once(self._of_whole, key, lambda: find(self, *arrays))

    @property
    def groups(self) -> Groups:
        return _once(self._of_conditions, "groups", lambda: Groups.find(self.problem))

    @property
    def permutations(self) -> list[Permutations]:
        return _once(self._of_conditions, "permutations", self.groups.permutations)

    @property
    def limits(self) -> Limits:
        return _once(self._of_conditions, "limits", lambda: Limits.find(self.problem))

    @property
    def sides(self) -> Sides:
        return _once(self._of_conditions, "sides", lambda: Sides.of(self.limits))

    @property
    def squares(self) -> list[Permutations]:
        """The permutations among the ``limits``, so in any spelling. Their ``rows`` are limits."""
        return _once(self._of_conditions, "squares", lambda: self.limits.groups.permutations())

    def components(self, live: Array) -> Components:
        """How the conditions marked ``live`` are joined by shared variables."""
        key = ("components", live.tobytes())
        return _once(self._of_conditions, key, lambda: Components.find(self.problem, live))

    @property
    def ill_conditioned(self) -> bool:
        return _once(self._of_whole, "ill_conditioned", lambda: is_ill_conditioned(self.problem))

    @property
    def slopes(self) -> Interval:
        """The range of the objective's slope along each variable, whatever the others are."""
        return self._slopes[0]

    @property
    def first_slopes(self) -> Interval:
        """The same with the objective's couplings taken where every number is at its lowest."""
        return self._slopes[1]

    @property
    def _slopes(self) -> tuple[Interval, Interval]:
        return _once(self._of_whole, "slopes", self._find_slopes)

    def _find_slopes(self) -> tuple[Interval, Interval]:
        problem, objective = self.problem, self.problem.objective
        if objective.degree > 1 or problem.pairwise or problem.nodes:
            return self.gradient.bounds(), self.gradient.at_lowest()
        slopes = Interval.point(sum_by(objective.ids[0], objective.coef, len(problem.symbols)))
        return slopes, slopes

    @cached_property
    def gradient(self) -> Gradient:
        """Twice the size of the objective, so it lasts only as long as this analysis."""
        return Gradient.of(self.problem)


def _once(found: _Found, key: Hashable, find: Callable[[], _Fact]) -> _Fact:
    if key not in found:
        found[key] = find()
    fact: _Fact = found[key]
    return fact
