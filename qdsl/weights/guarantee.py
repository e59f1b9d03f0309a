"""What can be said for certain about a QUBO's ground states."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from qdsl.ir.problem import Problem
from qdsl.ir.program import Program
from qdsl.tables import html_lines
from qdsl.weights.derive import Weights
from qdsl.weights.reasons import partly_sampled, reasons_by_label, slots_by_label, span, too_weak
from qdsl.weights.swamping import least_margin

__all__ = ["Guarantee", "assess", "slots_by_label", "span"]

_SHOWN = 12
_PILE_UP = 1000  # an energy adds up the rounding of many terms


class Guarantee:
    """What holds for certain. It may understate, and does not overstate within float64's 15 digits.

    ``error`` bounds how far the least energy of a feasible assignment's bit patterns is from its objective.
    ``proven`` means that every ground state is feasible, if any assignment is. ``exact`` is both: the ground
    states are the optima. ``reasons`` says why, part by part, with the obstacles first.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> print((-10 * a - 10 * b + Const(a + b == 1, "one", weight=5)).compile().guarantee)
    not proven
      'one': weight 5 is not proven; any above 10 is
    """

    def __init__(self, error: float, proven: bool, reasons: Sequence[str] | Callable[[], list[str]]) -> None:
        self.error, self.proven, self._reasons = error, proven, reasons

    @property
    def exact(self) -> bool:
        """Whether the ground states are the optima: it is proven, and has no error."""
        return self.proven and self.error == 0

    @cached_property
    def reasons(self) -> list[str]:
        """Why, part by part, with the obstacles first."""
        return self._reasons() if callable(self._reasons) else list(self._reasons)

    def __reduce__(self) -> tuple[type, tuple[float, bool, list[str]]]:
        return Guarantee, (self.error, self.proven, self.reasons)

    def _headline(self) -> str:
        if self.exact:
            return "exact: the ground states are the optima"
        verdict = "proven: every ground state is feasible" if self.proven else "not proven"
        if math.isinf(self.error):
            return f"{verdict}; the energy's error has no certain bound"
        return verdict + (f"; energy is within {self.error:.3g} of the objective" if self.error else "")

    def __repr__(self) -> str:
        more = [f"... and {len(self.reasons) - _SHOWN:,} more"] * (len(self.reasons) > _SHOWN)
        return "\n  ".join([self._headline(), *self.reasons[:_SHOWN], *more])

    def _repr_html_(self) -> str:
        return html_lines(repr(self).split("\n  "))


def assess(
    program: Program,
    problem: Problem,
    weights: Weights,
    swamped: tuple[int, float] | None,
    rounding: float,
    matters: bool,
    promises: Sequence[str] = (),
    undercut: float = 0.0,
) -> Guarantee:
    """``rounding`` is how far float64 can move an energy, which ``matters`` if it could reorder two.

    ``undercut`` is how far false slacks can lower one, where no promise covers that.
    """
    read = problem.beneath(problem.conditions.rows, *(arg for node in problem.nodes for arg in node.args))
    relies = bool(weights.hard.any())
    waiting = len(problem.unbound) > 0 and (relies or program.provisional or read[problem.unbound].any())
    # Between its samples a function may do anything, and a condition may be blind to what it does there.
    unseen = bool(partly_sampled(program))
    drowned = max(_PILE_UP * swamped[1] if swamped else 0.0, 2 * rounding) > least_margin(program, weights)
    uncertain = waiting or drowned or (unseen and len(problem.conditions) > 0) or bool(problem.caveats)
    proven = not (uncertain or too_weak(weights).any() or (program.enforcement.violation > 0).any())
    rounded = max(swamped[1], rounding) if swamped else rounding if matters or drowned else 0.0
    error = math.inf if unseen else float(weights.errors.sum()) + rounded
    error += sum(each.error for each in problem.caveats) + undercut

    def reasons() -> list[str]:
        found = [f"{each.label!r}: {each.reason}" for each in problem.caveats]
        if waiting:
            names = ", ".join(repr(problem.catalog.label(symbol)) for symbol in problem.awaited[:6])
            found.append(f"the placeholders {names} are unbound, and the proof depends on them")
        if swamped:
            label = program.origins[program.slots.origin[swamped[0]]].label
            found.append(
                f"{label!r}: its terms are so large that float64 rounds energies by about {swamped[1]:.3g}"
            )
        elif rounded:
            found.append(f"float64 may round an energy by {rounded:.3g}, which could hide a difference in H")
        found += reasons_by_label(program, weights)
        # Early enough to be shown, but after the first obstacle.
        notes, at = dict.fromkeys(each.note for each in problem.catalog.declarations), int(not proven)
        found[at:at] = [line for note in notes for line in note.splitlines()]
        return list(map(program.labels.titles.shown, [*found, *promises])) or [
            "the objective is written in bits as it stands"
        ]

    return Guarantee(error, proven, reasons)
