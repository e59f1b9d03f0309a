"""dimod's models as expressions."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Hashable, Mapping

import dimod
import numpy as np

from qdsl.errors import QdslError
from qdsl.interop.polynomials import polynomial_form
from qdsl.ir.arrays import Array
from qdsl.language.atoms.abs import Abs
from qdsl.language.atoms.lookup import Lookup
from qdsl.language.atoms.relu import ReLU
from qdsl.language.choice import Choice
from qdsl.language.coefficients import quadratic_form, vector
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, as_expr
from qdsl.language.variables import Binary, Integer, Real, Spin
from qdsl.targets.labels import unused

_RELATIONS = {"==": operator.eq, "<=": operator.le, ">=": operator.ge}
_UNBOUNDED = 2.0**52  # dimod's default bounds lie beyond this
_TRIPLE = np.dtype([("row", np.int64), ("column", np.int64), ("bias", float)])


def from_dimod(
    model: dimod.BQM | dimod.QM | dimod.CQM | dimod.DQM | dimod.BinaryPolynomial, *, steps: int | None = None
) -> Expr:
    """A dimod model or polynomial as an expression, whose variables keep their labels, types and bounds.

    Each hard constraint becomes a ``Const`` with a derived weight, and each soft one its own penalty.
    A DQM's variable with k cases becomes ``Choice(label, range(k))``.
    ``steps`` is the grid of the real variables, as in ``Real``.

    >>> import dimod
    >>> from qdsl import Binary, ReLU
    >>> bqm = dimod.BQM({"a": -2, (0, 1): -3}, {}, 0, "BINARY")
    >>> H = from_dimod(bqm) + 5 * ReLU(Binary("a") + Binary((0, 1)) - 1)
    >>> best = H.compile().solve(seed=0).best
    >>> best.sample["a"], best.sample[0, 1]
    (0, 1)
    """
    if isinstance(model, dimod.BinaryQuadraticModel):
        labels, kind = list(model.variables), Spin if model.vartype is dimod.SPIN else Binary
        linear, couplings, offset = model.to_numpy_vectors(labels)
        return quadratic_form(vector([kind(label) for label in labels]), linear, couplings, offset)
    if isinstance(model, dimod.DiscreteQuadraticModel):
        return _discrete(model)
    if isinstance(model, dimod.BinaryPolynomial):
        return _higher_order(model)
    if not isinstance(model, dimod.QuadraticModel | dimod.ConstrainedQuadraticModel):
        raise QdslError(
            f"from_dimod takes a BQM, a QM, a CQM, a DQM or a BinaryPolynomial, not {type(model).__name__}; "
            "for a dict Q, pass dimod.BQM.from_qubo(Q)"
        )
    variables = {label: _variable(model, label, steps) for label in model.variables}
    if isinstance(model, dimod.QuadraticModel):
        return _polynomial(model, variables)
    total = _polynomial(model.objective, variables) + (0 * vector(list(variables.values()))).sum()
    taken: set[Hashable] = {label for label in model.constraints if isinstance(label, str)}
    for label, constraint in model.constraints.items():
        name = label if isinstance(label, str) and label else unused(repr(label), taken)
        total = total + _constraint(constraint, name, variables)
    return total


def _discrete(model: dimod.DQM) -> Expr:
    """A look-up for each variable and for each pair that interacts. Tables of one shape share an array."""
    labels = list(model.variables)
    position = {label: index for index, label in enumerate(labels)}
    # The base class's methods take a CaseLabelDQM's cases by position too.
    tables: dict[tuple[int, ...], Array] = {(position[u],): dimod.DQM.get_linear(model, u) for u in labels}
    for u, neighbours in model.adj.items():
        for v in (v for v in neighbours if position[u] < position[v]):
            tables[position[u], position[v]] = dimod.DQM.get_quadratic(model, u, v, array=True)
    by_shape = defaultdict(list)
    for key, table in tables.items():
        by_shape[table.shape].append(key)
    cases = vector([Choice(label, range(model.num_cases(label))) for label in labels])
    total = as_expr(float(model.offset))
    for keys in by_shape.values():
        stacked, sides = np.array([tables[key] for key in keys]), np.transpose(keys)
        total = total + Lookup(stacked, np.arange(len(keys)), *(cases[side] for side in sides)).sum()
    return total


def _higher_order(model: dimod.BinaryPolynomial) -> Expr:
    labels, kind = list(model.variables), Spin if model.vartype is dimod.SPIN else Binary
    x, position = vector([kind(label) for label in labels]), {label: i for i, label in enumerate(labels)}
    return polynomial_form(x, position, model)


def _variable(model: dimod.QM | dimod.CQM, label: Hashable, steps: int | None) -> Expr:
    vartype = model.vartype(label)
    if vartype in (dimod.BINARY, dimod.SPIN):
        return Binary(label) if vartype is dimod.BINARY else Spin(label)
    lower, upper = float(model.lower_bound(label)), float(model.upper_bound(label))
    if max(-lower, upper) >= _UNBOUNDED:
        raise QdslError(
            f"{label!r} is unbounded, so no bits can hold it: call set_lower_bound and set_upper_bound first"
        )
    if vartype is dimod.INTEGER:
        return Integer(label, lower, upper)
    return Real(label, lower, upper, steps=steps)


def _polynomial(model: dimod.QM, variables: Mapping[Hashable, Expr]) -> Expr:
    position = {label: index for index, label in enumerate(model.variables)}
    linear = np.fromiter(map(model.get_linear, position), float, len(position))
    terms = np.fromiter(((position[u], position[v], bias) for u, v, bias in model.iter_quadratic()), _TRIPLE)
    x = vector([variables[label] for label in position])
    return quadratic_form(x, linear, (terms["row"], terms["column"], terms["bias"]), model.offset)


def _constraint(constraint: dimod.sym.Comparison, label: str, variables: Mapping[Hashable, Expr]) -> Expr:
    left, right = _polynomial(constraint.lhs, variables), float(constraint.rhs)
    relation = constraint.sense.value
    if not constraint.lhs.is_soft():
        return Const(_RELATIONS[relation](left, right), label)
    excess, weight = right - left if relation == ">=" else left - right, float(constraint.lhs.weight())
    squared = constraint.lhs.penalty() == "quadratic"
    if relation == "==":
        return weight * (excess**2 if squared else Abs(excess, label=label))
    violation = ReLU(excess, label=label)
    return weight * (violation**2 if squared else violation)
