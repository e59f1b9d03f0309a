"""What the lowering of an atom is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qdsl.analysis.exposure import Exposure
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Curve, Polyline, Smooth
from qdsl.ir.grids import MAX_STEPS, NEARLY, unit
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Uses
from qdsl.ir.program import UNIT, Application, Draft, Purpose
from qdsl.ir.rows import Rows
from qdsl.lowerings.base import Lowering, most_steps
from qdsl.lowerings.wolfe.form import Form, Pass, derive, kink

OFF_GRID_STEPS = 255


@dataclass(frozen=True, eq=False)
class Bends(Uses):
    """The parts of atoms that are not linear, each ``sign · curve(m)``.

    A polyline has one for each kink, max(lo·m, hi·m), with the breakpoint ``v`` already taken from m.
    """

    curve: Curve
    exposure: Exposure
    parent: Array  # the position in the node
    suffix: Array  # tells apart the slacks of one atom's kinks
    sign: Array
    v: Array
    m: Rows
    bounds: Interval  # of m, with the auxiliaries beneath it at their best
    relaxed: Interval  # and for any bits at all

    @property
    def constants(self) -> dict[str, Array]:
        """The values of the symbols in the curve's definition."""
        if not isinstance(self.curve, Polyline):
            return {}
        return {"lo": self.parameters[:, 2], "hi": self.parameters[:, 3], "v": self.v}

    @cached_property
    def most_steps(self) -> Array:
        """Of each slack, under the user's cap on its bits."""
        return most_steps(self.bits, self.encoding)

    @property
    def is_direct(self) -> Array:
        """Whether it is simply a term of H."""
        return np.asarray(self.exposure.direct[self.ids])

    @property
    def cofactor(self) -> Rows:
        return self.exposure.cofactor.take(self.ids) * self.sign

    @cached_property
    def is_convex(self) -> Array:
        """Whether H is least where ``curve(m)`` is, and depends on it through a constant factor."""
        return np.asarray(self.is_direct & ((self.exposure.bounds[self.ids] * self.sign).lower >= 0))

    @cached_property
    def is_concave(self) -> Array:
        """Whether H is least where ``curve(m)`` is greatest."""
        falls = (self.exposure.bounds[self.ids] * self.sign).upper <= 0
        return np.asarray(self.exposure.exposed[self.ids] & falls & ~self.is_convex)


class Lowered(NamedTuple):
    """Polynomials for ``curve(m)``; their range over all bit patterns; and how far off they are at best."""

    values: Rows
    relaxed: Interval
    rounding: Array


class AtomLowering(Lowering[Bends]):
    """``passes`` rewrite the curve's definition in sympy. The last form is the one that is emitted."""

    name: ClassVar[str]  # in saved models
    curves: ClassVar[type[Curve] | tuple[type[Curve], ...]] = Polyline
    passes: tuple[Pass, ...] = ()
    note: ClassVar[str]  # for the derivation of one that has no passes

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        raise NotImplementedError

    def finish(self, draft: Draft) -> None:
        """Add what can be decided only once every atom is lowered."""

    def forms(self, curve: Curve) -> tuple[Form, ...]:
        """The definition, and the form after each pass."""
        return derive(curve.definition if isinstance(curve, Smooth) else kink, self.passes)

    def record(self, draft: Draft, bends: Bends, constants: Mapping[str, Array], **symbols: Any) -> None:
        """Keep the values of the form's symbols, for the derivation."""
        where = bends.ids, bends.origin, bends.element, bends.sign
        application = Application(*where, self.name, bends.constants | dict(constants), **symbols)
        draft.update(applications=(*draft.program.applications, application))

    def auxiliary(
        self, application: Application, name: str, at: int, bits_of: Callable[[int], tuple[float, Array]]
    ) -> tuple[float, Array]:
        """An auxiliary's value with no bit set, and what each bit adds. ``bits_of`` gives a symbol's."""
        return bits_of(application.numbers[name][at])

    def gain(self, form: Form, constants: Mapping[str, Array]) -> Array:
        """The most that a unit of the form's residual can take from its value. M is this over the step."""
        raise NotImplementedError


def slack_step(draft: Draft, m: Rows, reach: Array, most: Array) -> tuple[Array, Array]:
    """The step for slacks that must cover ``reach``, and whether every value of m is a multiple of it."""
    symbols = draft.symbols
    step = unit(symbols.to_index(m), symbols.index_box)
    capped = np.isfinite(most)
    with np.errstate(invalid="ignore", divide="ignore"):
        on_grid = (step > 0) & (reach / step - NEARLY <= np.where(capped, most, MAX_STEPS))
    steps = np.minimum(np.where(capped, most, OFF_GRID_STEPS), MAX_STEPS)
    return np.where(on_grid, step, np.where(reach > 0, reach, 1.0) / steps), on_grid


def add_squares(draft: Draft, bends: Bends, bases: Rows, gain: float = 1.0) -> None:
    """``gain · bases²`` as terms of H. A cofactor with placeholders in it needs a slot."""
    factor = bends.cofactor * gain
    open_ = np.flatnonzero(factor.touching(draft.symbols.is_open))
    slot, gains = np.full(bases.count, UNIT), factor.constants()
    if len(open_):
        where = bends.origin[open_], bends.element[open_]
        slot[open_], gains[open_] = draft.add_slots(Purpose.FACTOR, *where, factor.take(open_), 1.0), 1.0
    draft.add_block(bases, bends.origin, slot, gains, squared=True)
