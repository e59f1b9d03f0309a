"""Expressions from other tools' coefficients, built as arrays so that their size costs no Python loop."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.language.expression import Expr, as_expr
from qdsl.language.operations import Join


def vector(scalars: Sequence[Expr]) -> Expr:
    return Join(scalars)


def quadratic_form(x: Expr, linear: Array, couplings: tuple[Array, Array, Array], offset: float) -> Expr:
    """It mentions every element of ``x``, so one with no bias is still a variable of the model."""
    rows, columns, biases = couplings
    total = as_expr(float(offset))
    if x.size:
        total = x @ linear + total
    return (x[rows] * x[columns]) @ biases + total if len(biases) else total


def qubo_form(x: Expr, rows: Array, columns: Array, biases: Array, offset: float) -> Expr:
    """From a QUBO's entries, each given once. Those on the diagonal are its linear terms."""
    diagonal, linear = rows == columns, np.zeros(x.size)
    linear[rows[diagonal]] = biases[diagonal]
    return quadratic_form(x, linear, (rows[~diagonal], columns[~diagonal], biases[~diagonal]), offset)
