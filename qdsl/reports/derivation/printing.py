"""Words and formulas as runs of pieces, each written both as plain text and as LaTeX."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.language import latex
from qdsl.reports.derivation.formulas import (
    Add,
    Axis,
    Call,
    Data,
    Family,
    Index,
    Mul,
    Name,
    Named,
    Node,
    Ref,
    Rest,
    Square,
    Subscript,
    Sum,
    split,
)
from qdsl.reports.derivation.measure import shortened
from qdsl.tables import clipped

_WORD = re.compile(r"\s*(?:[!-~]{1,16}|\S)|\s+")
_LABEL_ROOM = 150.0  # for all the subscripts of one symbol
_SAMPLE = 10  # items that are shown of a list that is too long
NEVER = 99


class Piece(NamedTuple):
    """A line may be broken before it, the more readily the lower its ``bond``."""

    text: str
    latex: str
    bond: int = NEVER
    uses: tuple[Named, ...] = ()


EQUALS, IN, COMMA = Piece(" = ", " = "), Piece(" in ", r" \in "), Piece(",", ",")
_SPACE = Piece(" ", "", 3)
_MINUS = Piece("-", "{-}")
_TIMES = Piece("*", r"\,", 12)


def relation(sign: str) -> Piece:
    return Piece(f" {sign.replace('==', '=')} ", f" {latex.RELATIONS[sign]} ")


def number(value: float, digits: int = 6) -> Piece:
    """In full if it is a short decimal or a simple fraction, and otherwise rounded."""
    if value < 0:
        return joined([_MINUS, number(-value, digits)])
    if math.isinf(value):
        return Piece("inf", r"\infty")
    if value < 1e15 and float(value).is_integer():
        return Piece(str(int(value)), str(int(value)))
    if not math.isclose(float(f"{value:.{digits}g}"), value, rel_tol=1e-14):
        top, bottom = Fraction(value).limit_denominator(1024).as_integer_ratio()
        if digits >= 6 and math.isclose(float(f"{value:.11g}"), value, rel_tol=1e-15):
            digits = 11
        elif top < 10_000 and math.isclose(top / bottom, value, rel_tol=1e-14):
            return Piece(f"{top}/{bottom}", rf"\tfrac{{{top}}}{{{bottom}}}")
    return Piece(f"{value:.{digits}g}", latex.number(value, digits))


def _coefficient(value: float) -> Piece:
    """A paper would write a half or a quarter as a fraction."""
    is_part = 1 / 1024 <= value < 1 and math.frexp(value)[0] == 0.5
    return number(value)._replace(latex=rf"\tfrac{{1}}{{{1 / value:.0f}}}") if is_part else number(value)


def span(values: Array) -> list[Any]:
    least, most = float(values.min()), float(values.max())
    if number(least) == number(most):
        return [number(least)]
    return [number(float(f"{least:.4g}"), 4), " to ", number(float(f"{most:.4g}"), 4)]


def separated(items: Iterable[Any], separator: Any = (COMMA, _SPACE)) -> list[Any]:
    return [each for item in items for each in (separator, item)][1:]


def abridged(items: Sequence[Any], most: int) -> Iterator[Any]:
    """The items, or the first and the last with a count between. Those left out are None."""
    if len(items) <= most:
        return iter(items)
    return itertools.chain(items[: most - 2], [None], items[-1:])


def more(count: int) -> Piece:
    return Piece(f"[{count:,} more]", rf"\text{{[{count:,} more]}}")


def braced(items: Iterable[Any]) -> list[Any]:
    return [Piece("{", r"\{"), separated(items), Piece("}", r"\}")]


def progression(first: float, step: float, last: float, steps: int) -> list[Any]:
    values = [first + step * k for k in range(steps if steps < 4 else 1 if step == 1 else 2)]
    return braced([*map(number, values), *[Piece("...", r"\dots")] * (steps >= 4), number(last)])


def place(axis: Axis, at: int, room: float = _LABEL_ROOM) -> Piece:
    """A label that had to be cut is told apart by its position."""
    if not axis.labels:
        return Piece(str(at), str(at))
    label, mark = axis.labels[at], f"#{at}"
    text, short = clipped(label, 24), shortened(label, room)
    return Piece(text + mark * (text != label), latex.as_text(short + mark * (short != label)))


def symbol(named: Named) -> Piece:
    """Its bare name."""
    return Piece(named.name.text, scripted(named.name), uses=(named,))


def scripted(name: Name, *subscripts: str) -> str:
    sub = ",".join(filter(None, (name.sub, *subscripts)))
    return name.base + f"_{{{sub}}}" * bool(sub) + f"^{{{name.sup}}}" * bool(name.sup)


@dataclass(frozen=True)
class Printer:
    """It shows at most so many ``terms`` of a sum, and ``entries`` of a table."""

    terms: int
    entries: int

    def pieces(self, item: Any) -> Iterator[Piece]:
        """Strings are words, and lists hold more items."""
        if isinstance(item, Piece):
            yield item
        elif isinstance(item, str):
            yield from (
                Piece(_spaced(word), latex.as_text(_spaced(word)), _bond(word))
                for word in _WORD.findall(item)
            )
        elif isinstance(item, list | tuple):
            for each in item:
                yield from self.pieces(each)
        elif isinstance(item, Index):
            yield from self.pieces(self._values_of(item))
        elif isinstance(item, Data):
            yield from self.pieces(self._table(item))
        else:
            yield from self._node(item, 0)

    def _node(self, node: Node, depth: int) -> Iterator[Piece]:
        match node:
            case float():
                yield number(node)
            case Ref():
                yield _reference(node)
            case Add(terms):
                yield from self._terms(terms, depth)
            case Mul():
                yield from self._terms((node,), depth)
            case Square(base):
                *start, last = self._factor(
                    base, depth, isinstance(base, Ref) and "^" not in _reference(base).latex
                )
                yield from (*start, last._replace(text=f"{last.text}**2", latex=f"{last.latex}^{{2}}"))
            case Sum(indices, body, within):
                under = joined(self.pieces(over(indices, within)))
                yield under._replace(text=f"sum_{{{under.text}}}(", latex=rf"\sum_{{{under.latex}}} ")
                yield Piece("", r"\bigl(" * isinstance(body, Add))
                yield from self._node(body, depth + 1)
                yield Piece(")", r"\bigr)" * isinstance(body, Add))
            case Call(function, args):
                yield Piece(f"{function}(", rf"\{function}(")
                yield from self.pieces(separated([list(self._node(each, depth + 1)) for each in args]))
                yield Piece(")", ")")
            case Rest(count):
                yield more(count)

    def _factor(self, node: Node, depth: int, is_bare: bool) -> Iterator[Piece]:
        if is_bare:
            yield from self._node(node, depth)
        else:
            yield from (Piece("(", r"\bigl("), *self._node(node, depth + 1), Piece(")", r"\bigr)"))

    def _terms(self, terms: Sequence[Node], depth: int) -> Iterator[Piece]:
        rest = sum(each.count for each in terms if isinstance(each, Rest))
        terms = [each for each in terms if not isinstance(each, Rest)]
        most = self.terms if len(terms) <= self.terms else min(self.terms, _SAMPLE)
        for at, term in enumerate(abridged(terms, most)):
            coef, factors = (1.0, ()) if term is None else split(term)
            sign = "-" if coef < 0 else "+"
            if at or coef < 0:
                yield Piece(f" {sign} ", f" {sign} ", 2 + depth) if at else _MINUS
            if term is None:
                yield more(len(terms) - most + 1 + rest)
                rest = 0
            else:
                yield from self._product(abs(coef), factors, depth)
        if rest:
            yield from (Piece(" + ", " + ", 2 + depth), more(rest))

    def _product(self, coef: float, factors: Sequence[Node], depth: int) -> Iterator[Piece]:
        is_unit = bool(factors) and number(coef).text == "1"
        if not is_unit:
            yield _coefficient(coef)
        for at, factor in enumerate(factors):
            if at or not is_unit:
                is_power = (
                    isinstance(factor, Ref) and isinstance(factor.array, Data) and factor.array.is_doubling
                )
                yield _TIMES._replace(latex=r"\cdot ") if is_power else _TIMES
            # In LaTeX a sum reaches to the end of its term.
            is_open = isinstance(factor, Add | Rest) or (isinstance(factor, Sum) and at < len(factors) - 1)
            yield from self._factor(factor, depth, not is_open)

    def _values_of(self, index: Index) -> list[Any]:
        values = index.values
        if not index.axis.labels and not np.ptp(steps := np.diff(values)):
            return progression(float(values[0]), float(steps[0]), float(values[-1]), len(steps))
        return braced(self._listed(values, lambda at: place(index.axis, at)))

    def _listed(self, items: Any, show: Any) -> list[Any]:
        most = max(self.entries if len(items) <= self.entries else min(self.entries, _SAMPLE), 4)
        return [more(len(items) - most + 1) if each is None else show(each) for each in abridged(items, most)]

    def _table(self, data: Data) -> list[Any]:
        """As nested lists in the order of the indices, as its entries that are not 0, or by its range."""
        shape, coords, into = [axis.length for axis in data.axes], data.coords, data.points_into

        def entry(value: Any) -> Piece:
            return place(into, int(value)) if into else number(float(value))

        def key(at: Array) -> list[Any]:
            places = separated(place(axis, k, 70.0) for axis, k in zip(data.axes, at.tolist(), strict=True))
            return places if len(at) == 1 else [Piece("(", "("), places, Piece(")", ")")]

        def nested(at: tuple[int, ...]) -> Any:
            if len(at) == len(shape):
                return entry(data.at(at))
            return _bracketed((nested((*at, k)) for k in range(shape[len(at)])), 1 + len(at))

        size, count = math.prod(shape), data.values.size
        if not shape:
            return [symbol(data), EQUALS, entry(data.at(()))]
        if data.is_set:
            return [symbol(data), EQUALS, braced(self._listed(coords, key))]
        if len(shape) == 1 and (count == size or (data.is_sparse and 2 * count > size)):
            values = data.values if coords is None else np.bincount(coords[:, 0], data.values, size)
            return [symbol(data), EQUALS, _bracketed(self._listed(values, entry))]
        if size <= min(self.entries, count if into else 4 * count):
            return [symbol(data), EQUALS, nested(())]
        zeros = " and 0 elsewhere" * data.is_sparse
        if coords is not None and (count <= self.entries // 2 or into or len(shape) == 1):
            pairs = self._listed(
                range(count), lambda k: [key(coords[k]), Piece(": ", r"{:}\,"), entry(data.values[k])]
            )
            return [symbol(data), EQUALS, braced(pairs), zeros]
        return [symbol(data), f" holds {count:,} numbers (", span(data.values), ")", zeros]


def _bracketed(items: Iterable[Any], bond: int = 3) -> list[Any]:
    return [Piece("[", "["), separated(items, (COMMA, _SPACE._replace(bond=bond))), Piece("]", "]")]


def _spaced(word: str) -> str:
    return re.sub(r"\s+", " ", word)


def _bond(word: str) -> int:
    return 2 if word[0].isspace() else 20


def joined(pieces: Iterable[Piece]) -> Piece:
    parts = list(pieces)
    text, markup = "".join(each.text for each in parts), "".join(each.latex for each in parts)
    return Piece(text, markup, uses=tuple(named for each in parts for named in each.uses))


def over(indices: Sequence[Index], within: Data | None) -> list[Any]:
    listed = separated(map(symbol, indices), COMMA)
    return [Piece("(", "("), listed, Piece(")", ")"), IN, symbol(within)] if within else listed


def _subscript(subscript: Subscript, axis: Axis, room: float) -> Piece:
    base, offset = subscript
    if base is None:
        return place(axis, offset, room)
    shift = f"{offset:+}" * bool(offset)
    return joined([symbol(base) if isinstance(base, Index) else _reference(base), Piece(shift, shift)])


def _reference(ref: Ref) -> Piece:
    array, room = ref.array, _LABEL_ROOM / max(len(ref.subscripts), 1)
    subscripts = [_subscript(each, axis, room) for each, axis in zip(ref.subscripts, array.axes, strict=True)]
    uses = joined(subscripts).uses
    if isinstance(array, Data) and array.is_doubling:
        return Piece(
            f"2**({text})" if len(text := subscripts[0].text) > 1 else f"2**{text}",
            f"2^{{{subscripts[0].latex}}}",
            uses=uses,
        )
    text = _in_text(array, [each.text for each in subscripts])
    return Piece(text, scripted(array.name, *(each.latex for each in subscripts)), uses=(array, *uses))


def _in_text(array: Family | Data, subscripts: list[str]) -> str:
    """Bits are written as the model labels them."""
    if isinstance(array, Family) and array.spins_of:
        return f"{array.name.text}({_in_text(array.spins_of, subscripts)})"
    if isinstance(array, Family) and array.bits_of:
        count = len(array.bits_of.axes)
        bit = "".join(each if each.isdigit() else f"[{each}]" for each in subscripts[count:] or "0")
        return f"{_in_text(array.bits_of, subscripts[:count])}.bit{bit}"
    return array.name.text + f"[{','.join(subscripts)}]" * bool(subscripts)
