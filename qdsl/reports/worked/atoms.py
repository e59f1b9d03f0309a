"""One kink of one element of an atom, through its passes. Formulas are in the atom's argument m."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, subscript
from qdsl.ir.curves import Discrete, Polyline
from qdsl.ir.problem import Node
from qdsl.ir.program import Application, Purpose
from qdsl.ir.rows import Rows
from qdsl.lowerings.atoms import LOWERINGS
from qdsl.lowerings.atoms.extrema import as_capped_sums
from qdsl.lowerings.atoms.levels import Levels
from qdsl.lowerings.wolfe.form import Form, symbols
from qdsl.reports.worked import polynomials
from qdsl.reports.worked.lines import COMMA, EQUALS, PLUS, Line, bracketed, joined, line, polynomial, scaled
from qdsl.reports.worked.part import Formula, Part, Stage
from qdsl.reports.worked.polynomials import Names, written
from qdsl.tables import counted
from qdsl.targets.qubo.binary_expansion import in_sympy
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.spin_substitution import as_spin

_WEIGHTS = ("M", "C")  # shown by name, with their values beside the formula
_MAX_WRITTEN = 20_000


def atom(label: str, kinks: Sequence[Kink]) -> Part:
    """The kink with the most passes is worked through; passes that only others took follow with theirs."""
    first, *others = sorted(kinks, key=lambda kink: -len(kink.lowering.passes))
    stages = first.stages()
    for kink in others:
        for name, stage in kink.stages().items():
            stages.setdefault(name, replace(stage, shown=partial(kink.introduced, stage)))
    return Part(label, partial(first.heading, label), stages)


def worked(compiled: Compiled, application: Application, at: int) -> Kink:
    return (OnLevels if application.lowering == Levels.name else Kink)(compiled, application, at)


class Kink:
    def __init__(self, compiled: Compiled, application: Application, at: int) -> None:
        self.compiled, self.application, self.at = compiled, application, at
        self.lowering = next(each for each in LOWERINGS if each.name == application.lowering)

    def stages(self) -> dict[str, Stage]:
        stages = {
            rewrite.__name__: Stage(partial(self._after, count), partial(self._shown_after, count))
            for count, rewrite in enumerate(self.lowering.passes, 1)
        }
        for name, spin in (("binary_expansion", False), ("spin_substitution", True)):
            if self._forms[-1].over:
                stages[name] = Stage(partial(self._in_bits, spin), partial(self._shown_in_bits, spin))
        return stages

    @cached_property
    def node(self) -> Node:
        symbol, problem = self.application.atom[self.at], self.compiled.program.problem
        nodes = (*as_capped_sums(problem).nodes, *problem.nodes)
        return next(node for node in nodes if symbol in node.uses.ids)

    @cached_property
    def _forms(self) -> tuple[Form, ...]:
        return self.lowering.forms(self.node.curve)

    # The numbers of this element

    @cached_property
    def _constants(self) -> dict[Any, Any]:
        from qdsl.reports.worked.printing import number

        weights = self.compiled.weights
        values = {name: column[self.at] for name, column in self.application.constants.items()}
        slots = {name: column[self.at] for name, column in self.application.slots.items()}
        values |= {name: weights.value[slot] for name, slot in slots.items() if not weights.pending[slot]}
        found = {symbols(name): number(value) for name, value in values.items()}
        # The numbers that are no auxiliaries are the user's variables.
        for name in self.application.numbers.keys() - self._forms[-1].over:
            row = Rows.of(self.application.numbers[name][[self.at]])
            found[symbols(name)] = polynomials.in_sympy(Names(self.compiled, "").monomials(row))
        return found

    def _constants_after(self, passes: int) -> dict[Any, Any]:
        """M is derived for the last formula, and an earlier one may need more."""
        from qdsl.reports.worked.printing import number

        form, weight, constants = self._forms[passes], symbols("M"), self.application.constants
        if form.over == self._forms[-1].over or not form.squares or weight not in self._constants:
            return self._constants
        least = (self.lowering.gain(form, constants) / constants["step"])[self.at]
        return self._constants | {weight: max(self._constants[weight], number(least))}

    def _bits_of(self, symbol: int) -> tuple[float, Array]:
        expansion = self.compiled.layout.expansion
        return float(expansion.constant[symbol]), expansion.matrix[[symbol]].data

    def _encoding(self, name: str) -> tuple[float, float, list[int]]:
        """An auxiliary's value with all its bits at 0, its step, and the steps that each bit adds."""
        start, worth = self.lowering.auxiliary(self.application, name, self.at, self._bits_of)
        step = float(worth[worth > 0].min()) if len(worth) else 1.0
        return start, step, np.rint(worth / step).astype(np.int64).tolist()

    def _grid(self, name: str) -> tuple[float, float, int]:
        if name == "t" and name not in self.application.numbers:  # a later pass removes it
            lo, hi = (float(self.application.constants[end][self.at]) for end in ("lo", "hi"))
            return lo, hi, 2
        start, step, whole = self._encoding(name)
        steps = max(whole) if 0 in whole else sum(whole)  # a one-hot slack has a bit for 0, and sets only one
        return start, start + step * steps, steps

    # The formulas in full

    def _after(self, passes: int) -> Formula:
        form = self._forms[passes]
        residual = None if form.residual is None else form.residual.subs(self._constants)
        over = {symbols(name): self._grid(name) for name in form.over}
        return Formula(form.expr.subs(self._constants_after(passes)), over, residual, form.maximised)

    def _in_bits(self, spin: bool) -> Formula:
        from qdsl.reports.worked.printing import number

        last, values = self._after(len(self.lowering.passes)), {}
        over: dict[Any, tuple[float, float, int]] = {}
        for symbol in last.over:
            start, step, whole = self._encoding(symbol.name)
            bits = [symbols(f"{'s' if spin else 'x'}_{symbol.name}_{k}") for k in range(len(whole))]
            over |= dict.fromkeys(bits, (-1.0 if spin else 0.0, 1.0, 1))
            values[symbol] = in_sympy(
                number(start), number(step), whole, list(map(as_spin, bits)) if spin else bits
            )
        residual = None if last.subject_to is None else last.subject_to.subs(values)
        return Formula(last.expr.subs(values), over, residual, last.maximised)

    # The same for a reader

    def _definition(self) -> Line:
        import sympy

        value = self._forms[0].expr
        if value.is_Piecewise:
            value = sympy.Max(*(piece.expr.subs(self._constants) for piece in value.args), evaluate=False)
        return line(Line("f(m)", "f(m)"), EQUALS, value)

    def _position(self) -> str:
        labels, origin = self.compiled.program.labels, self.application.origin[self.at]
        element = labels.element(origin, self.application.element[self.at])
        return subscript(int(element), labels.shapes[labels.of_origin[origin]])

    def heading(self, label: str) -> list[Line]:
        program, symbol, node = self.compiled.program, self.application.atom[self.at], self.node
        kinks = sum(np.count_nonzero(each.atom == symbol) for each in program.applications)
        args = [arg.take(np.flatnonzero(node.uses.ids == symbol)) for arg in node.args]
        if isinstance(node.curve, Polyline):
            m = program.symbols.simplify(node.curve.operands(tuple(args))[1])
            remarks = [f"one of its {kinks} kinks"] * bool(kinks > 1)
            remarks += ["which it subtracts"] * bool(self.application.sign[self.at] < 0)
            remarks += ["beside a linear part"] * (len(args) > 1)
        elif isinstance(node.curve, Discrete):
            m, remarks = program.symbols.simplify(node.curve.operand(args)), []
        else:
            m, remarks = args[0], ["on its curved part"]
        if position := self._position():
            remarks.append(f"shown for element {position}")
        bounds, size = m.bounds(program.ranges), len(m.coef)
        argument = (
            line(f"[{size:,} terms]")
            if size > _MAX_WRITTEN
            else written(Names(self.compiled, label).monomials(m))
        )
        reach = line(", from ", float(bounds.lower[0]), " to ", float(bounds.upper[0]))
        return [
            line(self._definition(), *(f", {each}" for each in remarks)),
            line(symbols("m"), EQUALS, argument, reach),
        ]

    def introduced(self, stage: Stage) -> tuple[str, list[Line]]:
        note, lines = stage.shown()
        where = f"element {position}" if (position := self._position()) else "another kink"
        return note, [line(f"for {where}, with ", self._definition()), *lines]

    def _shown_after(self, passes: int) -> tuple[str, list[Line]]:
        form = self._forms[passes]
        numbers = {symbol: value for symbol, value in self._constants.items() if symbol.name not in _WEIGHTS}
        if form.name == "legendre":
            lo, hi = (float(end.subs(numbers)) for end in form.slopes or ())
            conjugate = line(Line("f*(t)", "f^*(t)"), EQUALS, form.expr.subs(numbers))
            return form.note, [line(conjugate, ", for t from ", lo, " to ", hi)]
        over = [line(symbols(name)) for name in form.over]
        bound, names = "max" if form.maximised else "min", joined(Line(",", ","), over)
        optimum = Line(f"{bound}_{{{names.text}}} ", rf"\{bound}_{{{names.latex}}} \; ")
        shown = [line(*[optimum] * bool(over), form.expr.subs(numbers))]
        if form.residual is not None:
            shown.append(line("where ", form.residual.subs(numbers), EQUALS, 0))
        values = self._constants_after(passes)
        for weight in map(symbols, _WEIGHTS):
            if weight in form.expr.free_symbols and weight in values:
                shown.append(line("with ", weight, EQUALS, float(values[weight])))
        sole = form.maximised and passes == len(self.lowering.passes)
        return "H subtracts it, so the maximum over t is part of H's minimum" if sole else form.note, [
            joined(COMMA, shown)
        ]

    def _shown_in_bits(self, spin: bool) -> tuple[str, list[Line]]:
        letter, lines = "s" if spin else "x", []
        for name in self._forms[-1].over:
            start, step, whole = self._encoding(name)
            _, end, steps = self._grid(name)
            if spin:
                start, step = start + step * sum(whole) * as_spin(0), step * (as_spin(1) - as_spin(0))
            bits = polynomial(
                [(each, [Line(f"{letter}{k}", f"{letter}_{{{k}}}")]) for k, each in enumerate(whole)]
            )
            varying = scaled(step, bracketed(bits) if step != 1 and len(whole) > 1 else bits)
            value = joined(PLUS, [line(start)] * (start != 0 or not whole) + [varying] * bool(whole))
            reach = line(", up to ", end, f" in {counted(steps, 'step')}")
            lines.append(line(symbols(name), EQUALS, value, *[reach] * (not spin and len(whole) > 1)))
        return "x = (s + 1)/2" if spin else "each auxiliary has bits of its own", lines


class OnLevels(Kink):
    """All of an atom's kinks at once, in the bits of its one-hot or domain-wall numbers."""

    def stages(self) -> dict[str, Stage]:
        return {"levels": Stage(lambda: Formula(polynomials.in_sympy(self._polynomial)), self._shown)}

    @cached_property
    def _polynomial(self) -> polynomials.Monomials:
        value = self.compiled.program.values.take(self.application.atom[[self.at]])
        return Names(self.compiled, "").monomials(value)

    def _shown(self) -> tuple[str, list[Line]]:
        program, weights = self.compiled.program, self.compiled.weights
        slots = program.needs.slot[program.needs.atom == self.application.atom[self.at]]
        slots = slots[(program.slots.purpose[slots] == Purpose.ORDER) & ~weights.pending[slots]]
        lines = [written(self._polynomial)]
        if len(slots) and (weight := float(weights.value[slots].max())):
            lines.append(line("an invalid wall could gain by it, so each 1 after a 0 pays up to ", weight))
        return Levels.note, lines
