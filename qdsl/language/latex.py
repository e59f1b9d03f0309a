"""Expressions as short LaTeX, in which users' labels are only ever text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qdsl.ir.arrays import Array
from qdsl.language import text

if TYPE_CHECKING:
    from qdsl.language.conditions import Condition
    from qdsl.language.expression import Expr

RELATIONS = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}

_MAX_LENGTH = 2000
_ELEMENT = re.compile(r"([^][]+)((?:\[[0-9]+\])+)")

# KaTeX and MathJax disagree on escapes inside \text, so special characters are written outside it.
_SPECIAL = {
    "\\": r"\backslash ",
    "^": r"{}^{\wedge}{}",
    "~": r"\sim ",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
    '"': r"{}^{\prime\prime}{}",
    **{character: f"\\{character}" for character in "{}$&#%_"},
}
# All but ASCII, and the Latin letters that the default fonts have or can build from an accent.
_UNSET = re.compile(r"[^\n -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĹ-ľŁ-ňŌ-ťŨ-űŴ-ž]")
_GREEK = {
    letter: "{\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") + "}"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {letter: "{\\" + _GREEK[letter.lower()][2:].capitalize() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}


def as_text(label: object) -> str:
    written = "".join(
        f"}}{_SPECIAL[each]}\\text{{" if each in _SPECIAL else each
        for each in " ".join(str(label).splitlines())
    )
    return f"\\text{{{written}}}".replace("\\text{}", "")


def portable(markup: str) -> str:
    """For pdflatex with no font package. A character that it cannot set is given by its code point."""
    return _UNSET.sub(_spelled, markup).replace("\\text{}", "")


def _spelled(match: re.Match[str]) -> str:
    """Such characters only ever stand in text."""
    code = rf"{{\scriptscriptstyle\text{{U+{ord(match[0]):04X}}}}}\,"
    return f"}}{_GREEK.get(match[0], code)}\\text{{"


def name(label: str) -> str:
    """A label, with ``q[0][1]`` as subscripts."""
    if element := _ELEMENT.fullmatch(label):
        return f"{{{as_text(element[1])}}}_{{{element[2][1:-1].replace('][', ',')}}}"
    return as_text(label)


def number(value: float, precision: int = 6) -> str:
    digits, _, exponent = f"{value:.{precision}g}".partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def array(values: Array) -> str:
    if values.size > 16 or values.ndim > 2 or max(values.shape) > 6:
        return "[\\cdots]_{" + r" \times ".join(map(str, values.shape)) + "}"
    rows = (" & ".join(map(number, row)) for row in (values if values.ndim == 2 else [values]))
    return r"\begin{bmatrix}" + r" \\ ".join(rows) + r"\end{bmatrix}"


def call(function: str, parts: Sequence[str]) -> str:
    return rf"{as_text(function)}\left({', '.join(parts)}\right)"


def part(expr: Expr, depth: int) -> str:
    return expr._latex(depth - 1) if depth > 0 or expr._is_leaf else r"\dots"


def as_factor(expr: Expr, depth: int) -> str:
    """In brackets wherever the plain text is, and around a summation sign."""
    written = part(expr, depth)
    is_tight = text.as_factor(expr, 1) == text.part(expr, 1) and not written.startswith((r"\sum", r"\tfrac"))
    return written if is_tight else rf"\left({written}\right)"


def operation(written: str, operands: Sequence[Expr], depth: int) -> str:
    """``written`` is the plain text, with ``{}`` where each operand goes."""
    if written == "{} @ {}":
        return r" \cdot ".join(as_factor(operand, depth) for operand in operands)
    if written == "{}.T":
        return rf"{{{as_factor(operands[0], depth)}}}^\top"
    if written.startswith("sum({}"):
        axis = written.removeprefix("sum({}")[2:-1]
        return rf"\sum_{{{as_text(axis)}}} {as_factor(operands[0], depth)}"
    first, *pieces = written.split("{}")
    inner = part if first else as_factor
    filled = (
        inner(operand, depth) + as_text(piece) for operand, piece in zip(operands, pieces, strict=False)
    )
    return as_text(first) + "".join(filled)


def polynomial(coefs: Sequence[float], terms: Sequence[Sequence[Expr]], length: int, depth: int) -> str:
    written = ""
    for coef, factors in zip(coefs[: min(length, text.MAX_TERMS)], terms, strict=False):
        if len(written) > _MAX_LENGTH:
            break
        show = part if coef == 1 and len(factors) == 1 else as_factor
        parts = [show(factor, depth) for factor in factors[: text.MAX_TERMS]]
        parts += [r"\cdots"] * (len(factors) > text.MAX_TERMS)
        body = r" \, ".join(parts if parts and abs(coef) == 1 else [number(abs(coef)), *parts])
        written += (" - " if coef < 0 else " + ") + body if written else "-" * (coef < 0) + body
    more = rf" + \dots \; {as_text(f'({length:,} terms)')}" * (length > text.MAX_TERMS)
    return written + more or "0"


def describe(expr: Expr | Condition) -> str:
    """For a notebook. Markup cannot be cut short, so a long formula is shown as its plain text."""
    written = expr._latex(text.DEPTH)
    return f"$\\displaystyle {written if len(written) <= _MAX_LENGTH else as_text(repr(expr))}$"
