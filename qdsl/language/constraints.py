"""Hard constraints, as terms of H."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from qdsl.errors import QdslError, warn
from qdsl.ir.arrays import Array, is_whole
from qdsl.ir.axes import is_declared
from qdsl.ir.problem import Sense
from qdsl.ir.symbols import Code
from qdsl.language import graph, latex, text
from qdsl.language.alignment import met
from qdsl.language.conditions import Condition
from qdsl.language.data import broadcast
from qdsl.language.expression import Expr, Sum, as_expr, as_meant, difference, number_in
from qdsl.language.frames import as_table
from qdsl.language.variables import NO_SLACK_OPTIONS, Variables, slack_options
from qdsl.typing import Operand, SlackEncoding

_KNOWN = (bool, np.bool_, np.ndarray)
_SENSES = {
    "==": Sense.EQUAL,
    "!=": Sense.UNEQUAL,
    **dict.fromkeys(("<=", ">="), Sense.AT_MOST),
    **dict.fromkeys(("<", ">"), Sense.BELOW),
}


def OneHot(q: Operand, axis: int | str = -1) -> Condition:
    """The condition that exactly one element along ``axis`` is 1. The elements of ``q`` must be 0 or 1.

    >>> from qdsl import Binary
    >>> OneHot(Binary("q", shape=(5, 3))).shape
    (5,)
    """
    return _OneHot(as_expr(q), axis)


class _OneHot(Condition):
    __slots__ = ("_axis", "_bits")

    def __init__(self, bits: Expr, axis: int | str) -> None:
        if not bits.shape:
            raise QdslError(f"OneHot needs an array, and {bits} is a scalar")
        if (kind := getattr(getattr(bits, "declaration", None), "kind", "Binary")) == "Spin":
            raise QdslError(f"OneHot needs 0/1 values, and {bits} is {kind}: write OneHot(({bits} + 1) / 2)")
        if (value := _non_binary_value(bits)) is not None:
            raise QdslError(
                f"OneHot needs 0/1 values, and an element of {bits} can be {value:g}: for spins s write "
                "OneHot((s + 1) / 2), and for a total of 1 write .sum(axis) == 1"
            )
        super().__init__(bits.sum(None if bits.ndim == 1 and axis in (0, -1) else axis), "==", as_expr(1))
        self._bits, self._axis = bits, axis

    def _text(self, depth: int) -> str:
        axis = "" if self._axis in (-1, self._bits.ndim - 1) else f", axis={self._axis}"
        return f"OneHot({text.part(self._bits, depth)}{axis})"

    def _latex(self, depth: int) -> str:
        return latex.as_text(self._text(depth))


def _non_binary_value(bits: Expr) -> float | None:
    """A negative or fractional value at either end of the variables' grids: a sum of 1 is then not one 1."""
    nodes = [bits] if bits._is_leaf else graph.postorder(bits)
    kinds = {node.declaration.kind for node in nodes if isinstance(node, Variables)}
    if kinds <= {"Binary"} or "Placeholder" in kinds or any(isinstance(node, Const) for node in nodes):
        return None
    for position in (0, 1, np.inf):
        known: dict[Expr, Array] = {}
        for node in nodes:
            if isinstance(node, Variables):
                each = node.declaration
                lower, upper, steps = (
                    np.broadcast_to(column, each.size)[node.places]
                    for column in (each.lower, each.upper, each.steps)
                )
                value = lower + (upper - lower) * np.minimum(position, steps) / np.maximum(steps, 1)
            else:
                value = node._compute([known[operand] for operand in node._operands()])
            known[node] = np.asarray(value)
        values = known[bits]
        if (others := values[~np.isclose(values, np.abs(np.rint(values)))]).size:
            return float(others[0])
    return None


class Stated(NamedTuple):
    """Rows of a constraint, and the element of it that each belongs to. None is each in turn."""

    residual: Expr
    sense: Sense
    element: Array | None


class Const(Expr):
    """A condition as one scalar term of H, which costs ``weight`` times the square of each violation.

    ``weight`` is a number, an array with an entry per element, or a placeholder. Left out, it is derived.
    An expression in place of the condition is its own penalty, at weight 1, and holds where it is 0.
    ``label`` names it in ``Model.weights``, ``Solution.broken`` and reports; by default its text does.
    Where it needs a slack, ``encoding`` is that slack's: "binary", "unary", "one_hot" or "domain_wall".
    ``bits`` caps the slack's bits, and ``Model.guarantee`` says what that loses.

    >>> from qdsl import Binary
    >>> a, b = Binary("a"), Binary("b")
    >>> (-10 * a - 10 * b + Const(a + b == 1, "one")).compile().weights
    {'one': 11.0}
    """

    __slots__ = ("bits", "code", "condition", "label", "residual", "sense", "weight")
    _only_consts = _is_const = True

    def __new__(
        cls, condition: object = None, label: object = None, *args: object, **options: object
    ) -> Self:
        if (
            type(condition) is not Condition
            and isinstance(condition, _KNOWN)
            and np.asarray(condition).dtype == np.bool_
        ):
            if not np.all(condition):
                raise QdslError(
                    f"the constraint {label or 'Const(False)'!r} is false whatever the variables are"
                )
            return Sum.of([], [], only_consts=True)  # type: ignore[return-value]  # nothing to enforce
        return object.__new__(cls)

    def __init__(
        self,
        condition: Condition | Operand,
        label: str | None = None,
        weight: Operand | None = None,
        *,
        encoding: SlackEncoding = None,
        bits: int | None = None,
    ) -> None:
        self.shape, self.label = (), checked_label(label)
        is_plain = encoding is None and bits is None
        self.code, self.bits = NO_SLACK_OPTIONS if is_plain else slack_options(encoding, bits, "Const")
        if isinstance(condition, Condition):
            self.condition: Condition | None = condition
            self.residual, self.sense = residual_of(condition), sense_of(condition)
        elif isinstance(condition, Iterator) or (
            isinstance(condition, list | tuple) and any(isinstance(each, Condition) for each in condition)
        ):
            raise QdslError("Const takes one condition: write sum(Const(c) for c in conditions)")
        else:
            self.condition, self.residual, self.sense = None, as_expr(condition), Sense.PENALTY
            weight = 1.0 if weight is None else weight
            _check_penalty(self.residual)
        self.weight = None if weight is None else self._checked(self._met(weight))

    __new__.__wrapped__ = __init__  # type: ignore[attr-defined]  # the signature that help shows

    def _met(self, weight: Operand) -> Expr:
        shape = self.residual.shape
        given = as_expr(as_table(weight) if is_declared(shape) else weight)
        return met(self.residual, given, first_leads=True)[1] if shape and given.shape else given

    def _checked(self, weight: Expr) -> Expr:
        shape = self.residual.shape
        if weight.shape and broadcast(weight.shape, shape) != shape:
            raise QdslError(f"the weight of {self._title!r} has shape {weight.shape}, which is not {shape}")
        least = number_in(weight) or np.min(getattr(weight, "numbers", 0.0), initial=0.0)
        if least < 0:
            raise QdslError(
                f"{self._title!r} has a negative weight or factor, which would reward breaking it"
            )
        return weight

    def _scaled(self, coef: float) -> Expr:
        return self._times(as_expr(coef))

    def _times(self, other: Expr) -> Expr:
        if other.shape or other._only_consts:
            return super()._times(other)
        scaled = object.__new__(type(self))
        for name in ("shape", "condition", "label", "residual", "sense", "code", "bits"):
            setattr(scaled, name, getattr(self, name))
        self._checked(other)
        scaled.weight = other if self.weight is None else self.weight * other
        return scaled

    def _name(self, digests: dict[Expr, bytes]) -> str:
        if self.label is not None:
            return self.label
        return text.label(self._subject(text.DEPTH), self.residual, digests, self.sense)

    @property
    def _title(self) -> str:
        return getattr(label := self._name({}), "caption", label)

    def _subject(self, depth: int) -> str:
        if self.condition is None:
            return f"Const({text.part(self.residual, depth)})"
        return self.condition._text(depth)

    def _penalty(self, residual: Array, holds: Callable[[Condition], Array] | None) -> Array:
        """The cost of each element at weight 1, for a reader; a lowering may charge more."""
        if self.condition is None:
            return residual
        broken = self.sense.fails(residual)
        # Rounding may have decided that, unless the values are whole or the verdict is on the safe side.
        is_safe = not broken.any() and self.sense not in (Sense.BELOW, Sense.UNEQUAL)
        if holds and not is_safe and not is_whole(residual).all():
            broken = ~holds(self.condition)
        if self.sense == Sense.UNEQUAL:
            return np.asarray(broken, dtype=float)
        ties = (self.sense == Sense.BELOW) & np.isclose(residual, 0.0)
        return np.where(broken, np.where(ties, 1.0, residual**2), 0.0)

    def _operands(self) -> Sequence[Expr]:
        return (self.residual,) if self.weight is None else (self.residual, self.weight)

    def _stated(self) -> list[Stated] | None:
        """What must hold for it to, unless that is just its residual."""
        if self.condition is None or (parts := self.condition._conjuncts()) is None:
            return None
        return [Stated(as_meant(residual_of(part)), sense_of(part), element) for part, element in parts]

    def _symbolic(self, values: list[Array]) -> Any:
        import sympy

        forms = {
            Sense.EQUAL: lambda r: r**2,
            Sense.AT_MOST: lambda r: sympy.Max(0, r) ** 2,
            Sense.BELOW: lambda r: sympy.Heaviside(r, 1),
            Sense.UNEQUAL: lambda r: sympy.KroneckerDelta(r, 0),
            Sense.PENALTY: lambda r: r,
        }
        weight = values[1] if self.weight is not None else sympy.Symbol(f"lambda_{self._name({})}")
        return np.sum(np.asarray(np.frompyfunc(forms[self.sense], 1, 1)(values[0]), dtype=object) * weight)

    def _text(self, depth: int) -> str:
        written = text.part(self.residual, depth) if self.condition is None else self._subject(depth)
        written += "" if self.label is None else f", {self.label!r}"
        written += "" if self.code == Code.AUTO else f", encoding={self.code.name.lower()!r}"
        written += f", bits={self.bits}" if self.bits else ""
        return f"Const({written}{'' if self.weight is None else f', weight={text.part(self.weight, depth)}'})"

    def _latex(self, depth: int) -> str:
        parts = [latex.part(self.residual, depth) if self.condition is None else self.condition._latex(depth)]
        parts += [] if self.label is None else [latex.as_text(self.label)]
        parts += [] if self.weight is None else [rf"\lambda = {latex.part(self.weight, depth)}"]
        return latex.call("Const", parts)

    def _content(self) -> tuple[Any, ...]:
        return (int(self.sense),)


Constraint = Const
"""Another name for ``Const``."""


class ImportedConst(Const):
    """A PyQUBO constraint. There it is a number too, so it becomes one where no ``Const`` can stand."""

    __slots__ = ()
    _only_consts = _is_const = False
    _scaled, _times = Expr._scaled, Expr._times

    def _spelt_out(self) -> Expr:
        return as_expr(self.weight) * self.residual


def _check_penalty(penalty: Expr) -> None:
    """A penalty holds where it is 0, which is the opposite of what a truth value suggests."""
    penalty._require_number()
    if penalty._is_truth:
        raise QdslError(f"Const({penalty}) would forbid the condition: write Const(condition) to ask for it")
    if isinstance(penalty, Variables) and penalty.declaration.kind == "Binary":
        warn(f"Const({penalty}) holds where {penalty} is 0: say which you mean, {penalty} == 1 or == 0")


def sense_of(condition: Condition) -> Sense:
    return _SENSES[condition._relation]


def residual_of(condition: Condition) -> Expr:
    """The expression that the condition's sense compares with zero."""
    return difference(condition._left, condition._right, -1.0 if condition._relation[0] == ">" else 1.0)


def read_by_conditions(root: Expr) -> set[Expr]:
    """Every node beneath a constraint or an indicator."""
    found: set[Expr] = set()
    for node in graph.postorder(root):
        if isinstance(node, Const) or node._compares:
            found.update(graph.postorder(node._operands()[0], skip=found))
    return found


def checked_label(label: Any) -> str | None:
    if label is None or (isinstance(label, str) and label):
        return label
    if isinstance(label, Condition):
        raise QdslError(
            f"{label} stands where the label goes: join two conditions with &, as in Const(a & b)"
        )
    raise QdslError(f"a label is a non-empty string, not {label!r}")
