"""Bounds that a reader took from an incumbent's objective. They hold only for the file's own model."""

from __future__ import annotations

from qdsl.errors import warn
from qdsl.ir.catalog import Catalog
from qdsl.language.expression import Expr, Sum
from qdsl.language.variables import Variables

CUT_OFF = "That keeps the file's optima, but not every feasible point"  # how such a variable's note ends


def sealed(total: Expr, bounded: Variables) -> Expr:
    """``total + 0 * bounded``, in a form that no further arithmetic leaves as it is."""
    return Sum.of([1.0, 0.0], [(total,), (bounded,)])


def is_sealed(expr: Expr) -> bool:
    if not (isinstance(expr, Sum) and expr.length == 2 and expr.coefs == [1.0, 0.0]):
        return False
    return any(isinstance(each, Variables) and each.declaration.note for each in expr.terms[1])


def warn_if_cut_off(catalog: Catalog, change: str) -> None:
    notes = (each.note for each in catalog.declarations if each.note)
    if note := next((each for each in notes if each.endswith(CUT_OFF)), None):
        warn(f"{note.splitlines()[-1]}, so {change} may lack its best points: read the file with bounds=")
