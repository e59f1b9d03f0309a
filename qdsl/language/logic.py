"""The spellings of logic: its operators, NumPy's functions for it, and conditions on sets of values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence, Set, ValuesView
from functools import partial, reduce
from typing import Any

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, Shape, is_whole, offsets, positions
from qdsl.ir.axes import PLAIN, listed, rearranged, replaced
from qdsl.ir.symbols import Code
from qdsl.language import text
from qdsl.language.alignment import met
from qdsl.language.atoms.indicator import Indicator
from qdsl.language.atoms.lookup import Lookup
from qdsl.language.conditions import STACKING, Condition, Incomparable
from qdsl.language.connectives import Connectives
from qdsl.language.data import decimals_of, shape_error
from qdsl.language.dispatch import NUMPY, call, implements
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.formulas import Along, Formula, Joined, Not, Parity, Stacked, Taken, chain, truth
from qdsl.language.frames import shape_of
from qdsl.language.literals import as_condition, one_of
from qdsl.language.operations import axes_of, picked
from qdsl.language.variables import Variables
from qdsl.typing import Axis, Operand

_PAIR_COST = 20  # of one disequality, in terms
_SAME_VALUE = 2.0**-49  # each may be four units in the last place from the decimal that it stands for


def AllDifferent(e: Operand, axis: Axis = -1) -> Condition:
    """The condition that no two elements along ``axis`` are equal. It may be several axes, or None for all.

    >>> from qdsl import Const, Integer
    >>> n = Integer("n", 1, 3, shape=3, encoding="one_hot")
    >>> (n @ [1, 2, 3] + Const(AllDifferent(n))).compile().solve(seed=0).best[n]
    array([3, 2, 1])
    """
    is_flat = isinstance(e, list | tuple) and e and all(isinstance(each, Expr) for each in e)
    expr = call(np.stack, e) if is_flat else as_expr(e)
    if not expr.shape:
        raise QdslError(f"AllDifferent needs an array, such as [a, b, c], and {expr} is a scalar")
    first, second = (picked(expr, *side) for side in _pairs(expr, axis, "AllDifferent"))
    return _all_pairs(first != second).shown_as(f"AllDifferent({{}}{_axis_text(expr, axis)})", expr)


def NoOverlap(start: Operand, duration: Operand, axis: Axis = -1) -> Condition:
    """The condition that of any two tasks along ``axis``, one ends by the time that the other starts.

    >>> from qdsl import Const, Integer
    >>> start = Integer("start", 0, 7, shape=3)
    >>> (start.sum() + Const(NoOverlap(start, [4, 1, 2]))).compile().solve("highs").best[start]
    array([3, 0, 1])
    """
    begins, length = met(as_expr(start), as_expr(duration))
    if (ends := begins + length).shape != begins.shape or not begins.shape:
        raise QdslError(
            f"NoOverlap needs an array of starts with a duration for each, not the shapes "
            f"{begins.shape} and {length.shape}"
        )
    a, b = _pairs(ends, axis, "NoOverlap")
    apart = (picked(ends, *a) <= picked(begins, *b)) | (picked(ends, *b) <= picked(begins, *a))
    return _all_pairs(apart).shown_as(f"NoOverlap({{}}, {{}}{_axis_text(ends, axis)})", begins, length)


def _pairs(expr: Expr, axis: Axis, what: str) -> list[tuple[Array, Shape]]:
    """The flat positions, and the shape, of each side of all pairs along some axes. Those become the last."""
    axes = axes_of(expr, axis)
    kept = [each for each in range(expr.ndim) if each not in axes]
    length = math.prod(expr.shape[each] for each in axes)
    check_size(_PAIR_COST * expr.size * (length - 1) / 2, what)
    sides, shape = np.triu_indices(length, 1), rearranged(expr.shape, [*kept, None])
    groups = positions(expr.shape).transpose(*kept, *axes).reshape(*shape[:-1], length)
    return [(groups[..., side], replaced(shape, -1, len(side), PLAIN)) for side in sides]


def _all_pairs(holds: Condition) -> Formula:
    return Along(False, holds, (holds.ndim - 1,))


def _axis_text(expr: Expr, axis: Axis) -> str:
    return "" if axes_of(expr, axis) == (expr.ndim - 1,) else f", axis={axis}"


class _Member(Formula):
    """At most one of the values can match, so the matches are counted by an equality, which has no slack."""

    __slots__ = ()

    def __init__(self, matches: Expr, wanted: bool = True) -> None:
        super().__init__(matches, "==", as_expr(int(wanted)))

    def _count(self, wanted: bool) -> Expr:
        return self._left if wanted else 1 - self._left

    def _opposite(self) -> Condition:
        return _Member(self._left, False)


@implements(np.isin)
def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Condition:
    if isinstance(test_elements, Expr):
        raise QdslError("np.isin takes known values: for expressions, write (e[..., None] == others).any(-1)")
    given = list(test_elements) if isinstance(test_elements, Set | ValuesView | Iterator) else test_elements
    compared = expr = as_expr(element)
    if choices := expr._choices:
        compared, values = expr._position, np.unique(choices.positions(given, str(expr)))  # type: ignore[attr-defined]
        shown = listed(choices.at(values).tolist()).replace("{}", "{ }")
    else:
        values = _distinct(decimals_of(given, "the values of np.isin"))
        shown = text.array(values)
    written = f"isin({{}}, {shown})"
    if (runs := _runs(compared, values)) is not None:
        member: Formula = Not(Not(reduce(operator.or_, runs)))  # one of its own, to carry the text
    else:
        matches = Indicator(compared[..., None] == values, label=_label(written, compared, values))
        member = _Member(matches.sum(axis=-1))
    member.shown_as(written, expr)
    return Not(member) if invert else member


def _distinct(values: Array) -> Array:
    """In order, and once each where they differ only by rounding, as 0.1 + 0.2 and 0.3 do."""
    whole, noise = np.rint(values), 4 * np.spacing(np.abs(values))
    values = np.unique(np.where(np.abs(values - whole) <= noise, whole, values))
    is_apart = np.diff(values, prepend=-np.inf) > _SAME_VALUE * np.abs(values)
    return np.asarray(values[is_apart | is_whole(values)])


def _runs(expr: Expr, values: Array) -> list[Any] | None:
    """A condition for each run of values, where that is cheaper: for integers whose bits do not show them."""
    if not isinstance(expr, Variables) or expr.declaration.kind != "Integer":
        return None
    declared = expr.declaration
    least, most = np.min(declared.lower), np.max(declared.upper)
    inside = values[is_whole(values) & (values >= least) & (values <= most)]
    runs = np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1)
    if declared.code in (Code.ONE_HOT, Code.DOMAIN_WALL) or len(inside) < 2 * len(runs):
        return None
    return [
        expr == a if a == b else expr <= b if a == least else expr >= a if b == most else expr.between(a, b)
        for a, b in ((run[0], run[-1]) for run in runs)
    ]


@implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Expr:
    """With exactly ``minlength`` bins, as the largest value is not known."""
    if np.ndim(x) != 1 or (isinstance(x, Expr) and minlength < 1):
        raise QdslError("np.bincount of an expression needs one axis, and the number of bins as minlength=")
    if not isinstance(x, Expr):
        bins = decimals_of(x, "the bins of np.bincount")
        if not (is_whole(bins) & (bins >= 0)).all():
            raise QdslError("the bins of np.bincount must be whole numbers of 0 or more")
        known = bins[:, None] == np.arange(max(minlength, bins.max(initial=-1) + 1))
        shape = replaced(rearranged(shape_of(x), [0, None]), 1, known.shape[1], PLAIN)
        return as_expr(weights).dot(Constant(1.0 * known, shape))
    if x._choices:
        raise QdslError(
            f"{x} has values, not bins: count them with Indicator(c[:, None] == values).sum(axis=0)"
        )
    hits = Lookup(np.eye(minlength), x, slice(None))
    return hits.sum(axis=0) if weights is None else as_expr(weights) @ hits


def _label(written: str, expr: Expr, values: Array) -> str:
    return text.label(written.replace("{}", str(expr)), expr[..., None] - values, {})


class _Equivalence(Parity):
    """``c == d``, which Python also asks when it looks for a condition in a list."""

    __slots__ = ("_is_same",)

    _is_same: bool

    def __bool__(self) -> bool:
        return self._is_same


@implements(Condition.__eq__)
def _equivalence(left: Any, relation: str, right: Any) -> Condition | Incomparable:
    a, b = met(*(as_condition(each, f"{relation} with a condition") for each in (left, right)))
    try:
        found = _Equivalence.of(a, b, odd=relation == "!=")
    except QdslError as error:
        return Incomparable(left, right, relation, str(error))
    found._is_same = (left is right) == (relation == "==")
    return found.shown_as(f"{{}} {relation} {{}}", a, b)


@implements(np.bitwise_xor, np.logical_xor)
def _xor(left: Any, right: Any) -> Condition:
    a, b = as_condition(left, "^"), as_condition(right, "^")
    earlier = a._shown if type(a) is Parity else (a,)
    return Parity.of(a, b, odd=True).shown_as(*chain(" ^ ", (*earlier, b)))


@implements(Connectives.implies)
def _implies(left: Any, right: Any) -> Condition:
    a, b = as_condition(left, "implies"), as_condition(right, "implies")
    return Joined(True, Not(a), b).shown_as("{}.implies({})", a, b)


def _joined(operator: str, left: Any, right: Any) -> Condition:
    return Joined(operator == "|", as_condition(left, operator), as_condition(right, operator))


def _along(name: str, value: Any, axis: Axis = None, *, keepdims: bool = False) -> Condition:
    operand = as_condition(value, name)
    written = f"{name}({{}}{'' if axis is None else f', axis={axis}'})"
    return Along(name == "any", operand, axes_of(operand, axis), keepdims).shown_as(written, operand)


@implements(Condition._moved)
def _taken(operand: Condition, move: Callable[[Array], Any], written: str, shape: Shape | None) -> Condition:
    try:
        return Taken(operand, np.asarray(move(positions(operand.shape))), shape).shown_as(written, operand)
    except (IndexError, ValueError) as error:
        raise shape_error(operand, error) from None


@implements(STACKING)
def _stacked(join: Callable[[list[Expr]], Any], items: list[Any], name: str) -> Condition:
    """``join`` lays out the elements' numbers, and meets their labels, as it would any expressions."""
    operands = [as_condition(item, f"np.{name}") for item in items]
    starts = offsets(np.array([each.size for each in operands]))
    taken = join(
        [
            Constant(np.asarray(positions(each.shape) + start), each.shape)
            for each, start in zip(operands, starts, strict=False)
        ]
    )
    places = np.concatenate([each.numbers.ravel() for each in taken.operands[0].operands])[taken.places]
    written, *shown = chain(", ", operands)
    is_plain = np.array_equal(places.ravel(), np.arange(places.size))
    return Stacked(operands, places, taken.shape).shown_as(
        f"{name}{text.CUT * (not is_plain)}([{written}])", *shown
    )


@implements(np.select)
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Expr:
    if len(condlist) != len(choicelist):
        raise QdslError(f"np.select has {len(condlist)} conditions and {len(choicelist)} choices")
    for condition, choice in zip(reversed(condlist), reversed(choicelist), strict=True):
        default = call(np.where, condition, choice, default)
    return as_expr(default)


@implements(Condition)
def _where(condition: Any, if_true: Any, if_false: Any) -> Expr:
    chosen, a, b = met(truth(as_condition(condition, "np.where")), as_expr(if_true), as_expr(if_false))
    return one_of(chosen * a + (1 - chosen) * b, [a, b], f"where({condition}, {a}, {b})")


@implements(np.count_nonzero)
def _count_nonzero(value: Any, axis: Axis = None, *, keepdims: bool = False) -> Expr:
    return truth(value if isinstance(value, Condition) else value != 0).sum(axis, keepdims=keepdims)


NUMPY[np.bitwise_and] = NUMPY[np.logical_and] = partial(_joined, "&")
NUMPY[np.bitwise_or] = NUMPY[np.logical_or] = partial(_joined, "|")
NUMPY[np.invert] = NUMPY[np.logical_not] = lambda value: Not(as_condition(value, "~"))
NUMPY[np.any], NUMPY[np.all] = partial(_along, "any"), partial(_along, "all")
