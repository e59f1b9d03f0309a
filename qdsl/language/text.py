"""Expressions as short, readable maths. Whatever is left out is marked with three dots."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.titles import Abridged
from qdsl.language import graph

if TYPE_CHECKING:
    from qdsl.language.expression import Expr

CUT = "..."
DEPTH = 8
MAX_TERMS = 8

_MAX_LINE = 400
_MAX_LABEL = 48
_MAX_START = 36
_MAX_CAPTION = 43  # with a number to tell equal ones apart, it fits a table's cell
_JOINT = re.compile(r", |. (?:[-+@|&^<>%]|[=!<>]=|//) ")


def number(value: float) -> str:
    short = f"{value:.12g}"
    return short if len(short) <= 10 and float(short) == value else f"{value:.4g}{CUT}"


def array(values: Array) -> str:
    if values.ndim == 0:
        return number(float(values))
    if values.size <= 6:
        return f"[{', '.join(map(array, values))}]"
    return f"[{'x'.join(map(str, values.shape))}{CUT}]"


def key(index: Any) -> str:
    if isinstance(index, tuple):
        return ", ".join(map(key, index))
    if isinstance(index, slice):
        ends = ":".join("" if end is None else str(end) for end in (index.start, index.stop))
        return ends if index.step is None else f"{ends}:{index.step}"
    if index is None or index is Ellipsis or isinstance(index, int | np.integer):
        return CUT if index is Ellipsis else str(index)
    values = np.asarray(index)
    return array(values) if values.dtype.kind in "biuf" else repr(index)


def part(expr: Expr, depth: int) -> str:
    return expr._text(depth - 1) if depth > 0 or expr._is_leaf else CUT


def as_factor(expr: Expr, depth: int) -> str:
    """In brackets, unless it is one name or call."""
    written = part(expr, depth)
    return written if expr._is_leaf else bracketed(written)


def bracketed(written: str) -> str:
    nesting = 0
    for character in written:
        nesting += (character in "([") - (character in ")]")
        if nesting == 0 and character in " *-":
            return f"({written})"
    return written


def polynomial(coefs: Sequence[float], terms: Sequence[Sequence[Expr]], length: int, depth: int) -> str:
    written = ""
    for coef, factors in zip(coefs[: min(length, MAX_TERMS)], terms, strict=False):
        if len(written) > _MAX_LINE:
            return f"{written} + {CUT}"
        if coef == 1 and len(factors) == 1:
            body = part(factors[0], depth)
        else:
            parts = [as_factor(factor, depth) for factor in factors[:MAX_TERMS]]
            parts += [CUT] * (len(factors) > MAX_TERMS)
            body = "*".join(parts if parts and abs(coef) == 1 else [number(abs(coef)), *parts])
        written += (" - " if coef < 0 else " + ") + body if written else "-" * (coef < 0) + body
    return f"{written} + {CUT} ({length:,} terms)" if length > MAX_TERMS else written or "0"


def describe(expr: Expr) -> str:
    written = expr._text(DEPTH)
    return written if len(written) <= _MAX_LINE else written[:_MAX_LINE] + CUT


def label(written: str, expr: Expr, digests: dict[Expr, bytes], salt: int = 0) -> str:
    """The text itself where it is short and complete, or else its start and a hash of the content."""
    if len(written) <= _MAX_LABEL and CUT not in written:
        return written
    start = written if len(written) <= _MAX_START else written[: _MAX_START - len(CUT)].rstrip(". ") + CUT
    return Abridged(f"{start}#{graph.digest(expr, digests, salt)}", _caption(written))


def _caption(written: str) -> str:
    """The start and the end, which holds the comparison. It is cut between terms, and brackets still pair."""
    if len(written) <= _MAX_CAPTION:
        return written
    spaces: dict[str, list[int]] = {}  # by the brackets that are open there
    nesting = ""
    for at, character in enumerate(written):
        nesting = nesting + character if character in "([" else nesting[:-1] if character in ")]" else nesting
        if character == " " and _JOINT.match(written, at - 1):
            spaces.setdefault(nesting, []).append(at)
    room, cuts = _MAX_CAPTION - len(CUT) - 2, []
    for places in spaces.values():
        ends = [at for at in places if len(written) - at <= room // 2] or places[-1:]
        if starts := [at for at in places if at < ends[0] and at + len(written) - ends[0] <= room]:
            cuts.append((starts[-1], ends[0]))
    if not cuts:
        return f"{written[: room // 2]}{CUT}{written[-room // 2 :]}"
    start, end = max(cuts, key=lambda cut: cut[0] - cut[1])
    return f"{written[:start]} {CUT}{written[end:].removeprefix(f' + {CUT}')}"


def exact(values: Array) -> Array:
    """Sympy numbers, with whole ones as integers."""
    import sympy

    def convert(value: float) -> Any:
        return sympy.Integer(int(value)) if float(value).is_integer() else sympy.Float(value)

    return np.asarray(np.frompyfunc(convert, 1, 1)(values), dtype=object)
