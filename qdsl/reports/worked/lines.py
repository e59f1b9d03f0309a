"""Lines of words and maths, each written both as plain text and as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from qdsl.language import latex
from qdsl.tables import clipped

_MAX_WIDTH = 76  # of a polynomial, in plain text
_MAX_LINE = 135  # past this it would be cut in the middle of a term
_MAX_NAME = 44
_ARGUMENTS = re.compile(r"\(.*(\)|#[0-9a-f]{10})")  # a label that was cut off ends in a hash


class Line(NamedTuple):
    text: str
    latex: str


def line(*pieces: Any) -> Line:
    """Strings are words, and whatever is not a string, a number or a line is sympy."""
    parts = [_written(piece) for piece in pieces]
    return Line("".join(part.text for part in parts), "".join(part.latex for part in parts))


def _written(piece: Any) -> Line:
    if isinstance(piece, Line):
        return piece
    if isinstance(piece, str):
        return Line(piece, latex.as_text(piece))
    if isinstance(piece, int | float):
        return Line(f"{piece + 0:.6g}", latex.number(piece + 0))  # adding 0 clears the sign of -0.0
    from qdsl.reports.worked.printing import typeset

    return Line(*typeset(piece))


def joined(separator: Line, lines: Sequence[Line]) -> Line:
    return Line(
        separator.text.join(each.text for each in lines), separator.latex.join(each.latex for each in lines)
    )


EQUALS = Line(" = ", " = ")
PLUS = Line(" + ", " + ")
TIMES = Line("*", r" \, ")
COMMA = Line(", ", r",\; ")
SQUARED = Line("**2", "^2")


def named(label: object) -> Line:
    """A long one loses the arguments of its atom, so that its brackets still pair."""
    name = str(label)
    name = clipped(_ARGUMENTS.sub("(...)", name) if len(name) > _MAX_NAME else name, _MAX_NAME)
    return Line(name, latex.name(name))


def bracketed(inner: Line) -> Line:
    return Line(f"({inner.text})", rf"\left({inner.latex}\right)")


def scaled(factor: float, inner: Line) -> Line:
    return inner if factor == 1 else line(float(factor), TIMES, inner)


def polynomial(terms: Sequence[tuple[float, Sequence[Line]]], count: int | None = None) -> Line:
    """In the order given. A long one keeps its start and its last two terms, and says how many are cut."""
    count = len(terms) if count is None else count
    head, tail = [_term(*term) for term in terms[:-2][:12]], [_term(*term) for term in terms[-2:]]
    while True:
        cut = count - len(head) - len(tail)
        gap = [line(PLUS, f"[{cut:,} more]")] * (cut > 0)
        whole = line(*head, *gap, *tail)
        if len(whole.text) > _MAX_WIDTH and len(head) > 1:
            head.pop()
        elif len(whole.text) > _MAX_LINE and len(head) + len(tail) > 1:
            tail.pop(0)
        else:
            break
    return Line(*("-" * each.startswith(" -") + each[3:] or "0" for each in whole))


def _term(coef: float, factors: Sequence[Line]) -> Line:
    body = scaled(abs(coef), joined(TIMES, factors)) if factors else line(abs(float(coef)))
    return line(Line(" - ", " - ") if coef < 0 else PLUS, body)
