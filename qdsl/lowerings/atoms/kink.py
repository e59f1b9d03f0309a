"""What the forms of a kink share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.atoms.base import Bends, Lowered
from qdsl.lowerings.wolfe.form import Form, evaluate, instantiate


def in_rows(expr: Any, kinks: Bends, unknowns: Mapping[str, Rows]) -> Rows:
    """A formula of these kinks. The breakpoint is already inside m."""
    return instantiate(expr, kinks.constants | {"v": np.zeros(len(kinks))}, unknowns, len(kinks))


def add_number(draft: Draft, kinks: Bends, name: str, upper: Array, steps: Any, **options: Any) -> Array:
    names = np.char.add(name, kinks.suffix)
    return draft.add_numbers(names, kinks.origin, kinks.element, upper, steps, **options)


def add_t(draft: Draft, kinks: Bends, form: Form, bits: Array | int = 1) -> Array:
    """One bit is enough, since a form is linear in t and so best at an end of its range."""
    lower, upper = (evaluate(end, kinks.constants) for end in form.slopes or ())
    return add_number(draft, kinks, "t", upper, 2**bits - 1, lower=lower)


def lowered(
    draft: Draft, kinks: Bends, form: Form, unknowns: Mapping[str, Rows], moved: Array | None = None
) -> Lowered:
    """The form's value, where the arguments were ``moved`` by at most so much to fit a grid."""
    value, slopes = (
        in_rows(form.value, kinks, unknowns),
        Interval(kinks.constants["lo"], kinks.constants["hi"]),
    )
    moved = np.zeros(len(kinks)) if moved is None else moved
    relaxed = (slopes * kinks.relaxed.widened(moved)).hull(value.bounds(draft.program.relaxed))
    return Lowered(value, relaxed, moved * slopes.magnitude)
