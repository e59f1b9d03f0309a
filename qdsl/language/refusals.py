"""Errors for the spellings that cannot work, each with the nearest one that does."""

from __future__ import annotations

import dis
from collections.abc import Mapping, Set
from types import FrameType
from typing import Any

from qdsl.errors import QdslError, QdslIndexError, QdslTypeError

_INSTEAD = {
    name: advice
    for names, advice in {
        "std hypot": "write the square, such as (e**2).sum() or e.var(), or abs(e).sum()",
        "nonzero": "count with np.count_nonzero(e), or compare: e != 0",
        "compress extract": "index with a known mask, as in e[mask]",
        "argmax argmin": "for one-hot rows, the position is e @ np.arange(n)",
        "floor ceil trunc fix rint round around": "for whole e and k, e // k rounds e / k down, -(-e // k) "
        "rounds it up, and (2*e + k) // (2*k) to the nearest",
        "left_shift right_shift": "write e * 2**k or e // 2**k, and a.implies(b) for if and then",
        "fmod": "write e % k",
        "fmax nanmax": "write Max(a, b) or e.max()",
        "fmin nanmin": "write Min(a, b) or e.min()",
        "nansum nanmean": "fill the data's gaps first, as with .fillna(0)",
        "ptp": "write e.max() - e.min()",
        "interp": "write Piecewise(e, xs, ys)",
        "heaviside signbit digitize searchsorted": "write Indicator(e >= 0), or a sum of such steps",
        "piecewise": "write np.select(conditions, choices)",
        "choose": "write Lookup(choices, e)",
        "isclose allclose": "write abs(a - b) <= tolerance",
        "array_equal array_equiv": "write (a == b).all()",
        "unique": "write AllDifferent(e), or count with Indicator(e[:, None] == values).sum(axis=0)",
        "sort argsort partition median": "ask for an order with Const(np.diff(e) >= 0), or use e.max()",
    }.items()
    for name in names.split()
}
_INDEXING = next(
    each
    for each in reversed(list(dis.get_instructions(lambda a, b: a[b])))
    if each.opname.startswith("BINARY")
)
_SUBSCRIPT = bytes([_INDEXING.opcode, *([] if _INDEXING.arg is None else [_INDEXING.arg])])
_PICKING = ("__getitem__", "where", "mask", "isin")


def undefined(name: str) -> QdslError:
    advice = "Function(e, f, tolerance) applies a curve to each element, and solution[e] gives numbers"
    return QdslTypeError(f"{name} is not defined on expressions: {_INSTEAD.get(name.split('.')[-1], advice)}")


def no_number(expr: object) -> QdslError:
    return QdslTypeError(
        f"{expr} has no numbers until the model is solved: solution[e] gives them. To pick by it, write "
        "Lookup(data, e); to apply a curve, Function(e, f, tolerance); and for the first e items, "
        "Indicator(np.arange(n) < e) @ items"
    )


def refuse_operand(value: object) -> None:
    """For Python's own types, which would only say that they do not support the operator."""
    if isinstance(value, Mapping):
        raise QdslTypeError("a dict is no operand: write pd.Series(d) to meet labels, or Lookup(d, choice)")
    if value is None or isinstance(value, str | bytes | Set):
        advice = (
            "write np.isin(e, values) for membership"
            if isinstance(value, Set)
            else "only a Choice takes text"
        )
        raise QdslTypeError(
            f"expected an expression, a number or an array, not {value!r:.80}"
            + f": {advice}" * (value is not None)
        )


def check_caller(subject: Any, caller: FrameType) -> None:
    """NumPy and pandas ask an index only to be an array or a list, and then fail with no word of why."""
    code = caller.f_code
    if code.co_name in ("_wrapreduction_any_all", "_any", "_all"):
        raise QdslTypeError(
            f"NumPy cannot join a list that holds {subject}: write np.stack(items).any(axis=0), or .all"
        )
    if code.co_code[caller.f_lasti : caller.f_lasti + 2].startswith(_SUBSCRIPT):
        raise QdslIndexError(_no_index(subject))
    if _method_of("numpy.ma.", caller) in ("__truediv__", "__floordiv__"):
        raise QdslTypeError(
            f"a masked array cannot be divided by {subject}: choose its values with .filled()"
        )
    check_pandas_caller(subject, caller)


def check_pandas_caller(subject: Any, caller: FrameType) -> None:
    if _method_of("pandas.", caller) in _PICKING:
        raise QdslTypeError(_no_index(subject))


def refuse_pandas(expr: object, caller: FrameType) -> None:
    if _method_of("pandas.", caller):
        raise QdslError(
            f"pandas would read {expr} by position: use an operator, or put the expression first, as in "
            "x.mul(table, axis=0). Its .values go by position"
        )


def _no_index(key: Any) -> str:
    advice = "np.where(condition, data, 0)" if hasattr(key, "_relation") else "Lookup(data, index)"
    return f"data cannot be picked by {key}, which is unknown until the model is solved: write {advice}"


def _method_of(package: str, caller: FrameType | None) -> str:
    """The method that the user called, if this is that package at work."""
    name = ""
    while caller and str(caller.f_globals.get("__name__")).startswith(package):
        name, caller = caller.f_code.co_name, caller.f_back
    return name
