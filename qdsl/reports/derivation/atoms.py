"""An array of atoms through its passes. The formulas are the lowering's own, in this model's symbols."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from qdsl.ir.curves import Discrete, Extremum, Polyline
from qdsl.ir.problem import Node as Atoms
from qdsl.ir.program import Application
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.atoms import LOWERINGS
from qdsl.lowerings.atoms.base import AtomLowering
from qdsl.lowerings.wolfe.form import Form
from qdsl.reductions.settling import waiting
from qdsl.reports.derivation.curves import definition, kink
from qdsl.reports.derivation.formulas import Axis, Family, Node, Ref, add, mul, square
from qdsl.reports.derivation.indexing import ranks
from qdsl.reports.derivation.lines import Line, for_each
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.printing import (
    COMMA,
    EQUALS,
    Piece,
    Printer,
    joined,
    scripted,
    separated,
    span,
    symbol,
)

_IN_NOTES = re.compile(r"(f\*|f\(m\)|\*| = -min| - |(?<![\w'])(?:[mtzbMC]|z[12])(?![\w']))")
_SIGNS = {"*": Piece("*", r"\,"), " - ": Piece(" - ", " - "), " = -min": Piece(" = -min", r" = -\min")}
_SUBTRACTED = "the energy falls as it rises, so the energy's minimum finds the maximum over t"


def lowering_of(application: Application) -> AtomLowering:
    return next(each for each in LOWERINGS if each.name == application.lowering)


def note_on(form: Form, is_last: bool) -> str:
    return _SUBTRACTED if form.maximised and is_last else form.note


def atom_lines(notation: Notation, f: Family) -> Iterator[Line]:
    program, atoms, (value, domain) = notation.program, notation.node(f), notation.whole(f)
    m = Family(notation.naming("m", notation.label_of(atoms.uses.origin[0])), f.axes)
    argument, *base = _operands(atoms)
    bounds = argument.bounds(program.ranges)
    reach = span(np.append(bounds.lower, bounds.upper))
    for at, (rows, own) in enumerate(notation.indexer.runs(notation.settled(argument), domain)):
        left = notation.indexer.each(m, f.coords[rows], own)
        right = notation.formula(argument.take(rows), own)
        yield Line(
            [left, EQUALS, right, for_each(own), [", from ", reach] * (own is domain)], (m,) * (at == 0)
        )
    args = [Ref(m, value.subscripts), *(notation.formula(each, domain) for each in base)]
    yield Line([value, EQUALS, definition(atoms, args, notation.indexer, domain)], (f,))

    chosen = (each.take(np.isin(each.atom, f.ids)) for each in program.applications)
    applied = [_Applied(notation, atoms, f, m, each) for each in chosen if len(each)]
    for each in applied:
        yield from each.lines()
    # Where the last pass does not show the atom's whole value, it is given as it was emitted.
    left_out = np.flatnonzero(
        ~np.isin(f.ids, [k for each in applied if each.is_plain for k in each.application.atom])
    )
    if len(left_out) and (applied or len(program.values.take(f.ids).coef)):
        values, coords = notation.settled(program.values.take(f.ids[left_out])), f.coords[left_out]
        for rows, own in notation.indexer.runs(values, notation.indexer.domain(f.axes, coords)):
            left = notation.indexer.each(f, coords[rows], own)
            right = notation.indexer.polynomial(values.take(rows), own)
            yield Line([left, " becomes ", right, for_each(own)], step="value")
    elif waiting(notation.problem)[f.ids].any():
        yield Line(["its terms wait for a placeholder, and are not in the energy below"])
    elif not applied and program.ranges.width[f.ids].any():
        yield Line(["it needs no form of its own, as what reads it is lowered from a table of its values"])
    if overrun := float(program.needs.overrun[np.isin(program.needs.atom, f.ids)].max(initial=0.0)):
        yield Line(
            [
                "z_max stops the slacks short of ",
                symbol(m),
                " by up to ",
                overrun,
                ", and there the minimum is not ",
                symbol(f),
            ]
        )
    if error := float(program.rounding[f.ids].max()):
        yield Line(["its grid leaves it off by at most ", float(f"{error:.3g}")])


def _operands(atoms: Atoms) -> list[Rows]:
    """The argument m, and the base that an extremum adds."""
    if isinstance(atoms.curve, Extremum):
        base, m = atoms.curve.operands(atoms.args)
        return [m.merged(), base]
    return [atoms.curve.operand(atoms.args).merged() if isinstance(atoms.curve, Discrete) else atoms.args[0]]


class _Applied:
    """The kinks, or the whole atoms, that took one lowering."""

    def __init__(
        self, notation: Notation, atoms: Atoms, f: Family, m: Family, application: Application
    ) -> None:
        self.notation, self.application, self.lowering = notation, application, lowering_of(application)
        self.forms = self.lowering.forms(atoms.curve)[1:] if self.lowering.passes else ()
        indexer, members = notation.indexer, notation.member[application.atom]
        self.axes, self.coords = f.axes, f.coords[members]
        if (rank := ranks(application.atom)).any():
            self.axes = (*f.axes, Axis(int(rank.max()) + 1))
            self.coords = np.column_stack([self.coords, rank])
        self.domain = domain = indexer.domain(self.axes, self.coords)
        self.is_whole = not self.forms or not isinstance(atoms.curve, Polyline) or _is_one_kink(atoms)
        self.is_plain = bool(self.forms) and self.is_whole
        self.value = indexer.each(f, f.coords[members], domain) if self.is_whole else self._unknown("g")
        self.symbols: dict[str, Node] = {"m": indexer.each(m, f.coords[members], domain)}
        if self.forms:
            self._add_symbols()

    def _unknown(self, letter: str, meaning: str = "") -> Ref:
        """One that has no bits."""
        family = Family(
            self.notation.naming(letter, self.notation.label_of(self.application.origin[0])), self.axes
        )
        ref = self.notation.indexer.each(family, self.coords, self.domain)
        family.meaning = lambda: [ref, meaning]
        return ref

    def _add_symbols(self) -> None:
        notation, application, symbols = self.notation, self.application, self.symbols
        symbols |= {
            name: notation.indexer.numbers(each, self.domain) for name, each in application.constants.items()
        }
        symbols |= {name: notation.weight(each, self.domain) for name, each in application.slots.items()}
        symbols |= {
            name: notation.formula(Rows.of(ids), self.domain) for name, ids in application.numbers.items()
        }
        for name in dict.fromkeys(name for form in self.forms for name in form.over):
            if name not in application.numbers:
                symbols[name] = self._unknown(name, " is a slope, and gets no bit")
            elif (notation.program.symbols.role[application.numbers[name]] == Role.VARIABLE).any():
                symbols[name] = self._unknown(
                    name, " is at least 0, and takes the variable's bits on its side"
                )
                self.is_plain = False

    def lines(self) -> Iterator[Line]:
        if not self.forms:
            yield Line([], step=self.lowering.name, note=self._worded(self.lowering.note))
            return
        if not self.is_whole:
            m, v, lo, hi = (self.symbols[name] for name in ("m", "v", "lo", "hi"))
            bend = kink(m, v, lo, hi)
            signs = {1: "adds", -1: "subtracts"}
            verbs = " or ".join(signs[each] for each in np.unique(self.application.sign).astype(int)[::-1])
            items = [
                f"beside a linear part, it {verbs} the kink ",
                self.value,
                EQUALS,
                bend,
                for_each(self.domain),
            ]
            yield Line(items, (self.value.array,))
        for form in self.forms:
            is_last = form is self.forms[-1]
            note = self._worded(note_on(form, is_last))
            yield Line(self._equation(form), step=form.name, note=note, is_working=not is_last)

    def _equation(self, form: Form) -> list[Any]:
        node = partial(_from_sympy, symbols=self.symbols)
        if form.name == "legendre":
            t, (lo, hi) = self.symbols["t"], map(node, form.slopes or ())
            conjugate = [self._conjugate(), Piece("(", "("), t, Piece(")", ")")]
            return [conjugate, EQUALS, node(form.value), ", for ", t, " from ", lo, " to ", hi]
        squares = (mul(node(gain), square(node(base))) for gain, base in form.squares)
        total = add(node(form.value), *squares, node(form.complement))
        unknowns = [self.symbols[name] for name in form.over if not isinstance(self.symbols[name], float)]
        under = joined(Printer(4, 4).pieces(separated(unknowns, COMMA)))
        bound = "max" if form.maximised else "min"
        start = under._replace(text=f"{bound}_{{{under.text}}}(", latex=rf"\{bound}_{{{under.latex}}}\bigl(")
        items = [self.value, EQUALS, [start, total, Piece(")", r"\bigr)")] if unknowns else total]
        if form.residual is not None:
            items += [", where ", node(form.residual), EQUALS, 0.0]
        if form.name == "penalty":
            items += [", for large ", self.symbols["M"]]
        return items

    def _conjugate(self) -> Piece:
        name = self.value.array.name
        return Piece(f"{name.text}*", scripted(name._replace(sup=f"{name.sup}*")))

    def _worded(self, note: str) -> list[Any]:
        """With the note's symbols under the names that they have here."""
        known: dict[str, Any] = {
            name: symbol(each.array) for name, each in self.symbols.items() if isinstance(each, Ref)
        }
        known |= {"f*": self._conjugate(), "f(m)": symbol(self.value.array), **_SIGNS}
        return [known.get(each, each) if at % 2 else each for at, each in enumerate(_IN_NOTES.split(note))]


def _is_one_kink(atoms: Atoms) -> bool:
    height, _, slopes = Polyline().outline(atoms.uses.parameters)
    return (
        len(atoms.args) == 1
        and slopes.shape[1] == 2
        and not height.any()
        and bool((np.diff(slopes) >= 0).all())
    )


def _from_sympy(expr: Any, symbols: Mapping[str, Node]) -> Node:
    if isinstance(expr, int) or expr.is_number:
        return float(expr)
    if expr.is_Symbol:
        return symbols[expr.name]
    if expr.is_Pow:
        base = _from_sympy(expr.base, symbols)
        return square(base) if expr.exp == 2 else mul(*[base] * int(expr.exp))
    if expr.is_Add:
        return add(*(_from_sympy(each, symbols) for each in expr.as_ordered_terms()))
    return mul(*(_from_sympy(each, symbols) for each in expr.as_ordered_factors()))
