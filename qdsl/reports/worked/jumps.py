"""One element of an indicator, a look-up or a division, read from the terms that it was given."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.axes import listed, quoted
from qdsl.ir.discrete import Division, Signum
from qdsl.ir.program import Block
from qdsl.ir.rows import ONE, Rows
from qdsl.lowerings.atoms.levels import Levels
from qdsl.reports.worked.atoms import Kink, OnLevels
from qdsl.reports.worked.lines import EQUALS, PLUS, SQUARED, Line, bracketed, line, named, scaled
from qdsl.reports.worked.part import Formula, Stage
from qdsl.reports.worked.polynomials import Names, in_sympy, written
from qdsl.tables import counted

_MAX_ENTRIES = 8
_SIDES = ("nowhere", "below 0", "0", "at most 0", "above 0", "not 0", "at least 0", "anywhere")  # by bits


class Jump(Kink):
    def stages(self) -> dict[str, Stage]:
        if isinstance(self.lowering, Levels):
            return OnLevels(self.compiled, self.application, self.at).stages()
        return {self.lowering.name: Stage(self._formula, self._shown)}

    @cached_property
    def _atom(self) -> Array:
        return np.asarray(self.application.atom[[self.at]])

    @cached_property
    def _names(self) -> Names:
        return Names(self.compiled, self.compiled.program.origins[self.application.origin[self.at]].label)

    @cached_property
    def _penalties(self) -> list[tuple[float, Block]]:
        if "M" not in self.application.slots:
            return []
        slot = self.application.slots["M"][self.at]
        blocks = (
            each.take(np.array([at]))
            for each in self.compiled.program.blocks
            for at in np.flatnonzero(each.slot == slot)
        )
        return [
            (float(self.compiled.weights.value[slot] * each.gain[0]), each)
            for each in blocks
            if len(each.rows.coef)
        ]

    @cached_property
    def _auxiliaries(self) -> dict[str, tuple[float, float, int]]:
        program, symbols = self.compiled.program, self.compiled.program.symbols
        ids = [
            int(symbol)
            for each in program.applications
            for column in each.numbers.values()
            for symbol in column[each.atom == self._atom]
            if symbols.is_number[symbol]
        ]
        return {
            self._names.of(k): (float(symbols.lower[k]), float(symbols.upper[k]), int(symbols.steps[k]))
            for k in ids
        }

    def _definition(self) -> Line:
        curve, uses = self.node.curve, self.node.uses
        numbers = uses.parameters[uses.ids == self._atom][0].tolist()
        start = line(Line("f(m)", "f(m)"), EQUALS)
        if isinstance(curve, Signum):
            return line(start, *self._by_sign(curve, np.array([numbers])))
        if isinstance(curve, Division):
            return line(start, f"the {'remainder' if curve.remainder else 'quotient'} of m by ", numbers[0])
        entries = [f"{each:.6g}" for each in numbers[:_MAX_ENTRIES]] + ["..."] * (len(numbers) > _MAX_ENTRIES)
        return line(start, f"entry m of ({', '.join(entries)})")

    @cached_property
    def _argument(self) -> Rows:
        return self.node.args[0].take(np.flatnonzero(self.node.uses.ids == self._atom))

    def _by_sign(self, curve: Signum, parameters: Array) -> list[str | float]:
        """Only the sides that m can be on are told."""
        reached = curve.reached(self._argument.bounds(self.compiled.program.ranges), parameters)[0]
        levels = curve.levels(parameters)[0]
        if len(set(levels[reached])) > 2:
            return [levels[0], " where m is below 0, ", levels[1], " at 0, and ", levels[2], " above"]
        least, most = levels[reached].min(), levels[reached].max()
        where = _SIDES[(reached & (levels == most)) @ np.array([1, 2, 4])]
        return [most, f" where m is {where}, and ", least, " elsewhere"]

    def heading(self, label: str) -> list[Line]:
        """A choice is told by its values, as arithmetic on its position would mean nothing."""
        problem, curve, m = self.compiled.program.problem, self.node.curve, self._argument
        terms, parameters = (
            m.only(~m.is_constant),
            self.node.uses.parameters[self.node.uses.ids == self._atom],
        )
        ids, symbols = terms.ids[terms.ids != ONE], problem.symbols
        is_test = isinstance(curve, Signum) and curve.levels(parameters).min() == 0 and len(ids) == 1
        if not (is_test and symbols.is_number[ids[0]] and len(problem.catalog.chosen(ids))):
            return super().heading(label)
        places = symbols.lower[ids] + symbols.step[ids] * np.arange(symbols.steps[ids[0]] + 1)
        holds = curve.value([(m.constants() + terms.coef * places)[None]], parameters)[0] > 0
        is_most = bool(2 * holds.sum() > len(holds))
        values = problem.catalog.choices(ids[0]).at(np.rint(places[holds != is_most]).astype(int)).tolist()
        told = quoted(values[0]) if len(values) == 1 else f"one of {listed(values)}"
        return [
            line("1 where ", named(self._names.of(ids[0])), f" is {'not ' * is_most}{told}, and 0 elsewhere")
        ]

    def _formula(self) -> Formula:
        from qdsl.reports.worked.printing import TextSymbol, number

        total = in_sympy(self._names.monomials(self.compiled.program.values.take(self._atom)))
        for weight, block in self._penalties:
            total += number(weight) * in_sympy(self._names.monomials(block.rows)) ** (1 + block.squared)
        return Formula(total, {TextSymbol(name): grid for name, grid in self._auxiliaries.items()})

    def _shown(self) -> tuple[str, list[Line]]:
        lines = [written(self._names.monomials(self.compiled.program.values.take(self._atom)))]
        for weight, block in self._penalties:
            base = bracketed(written(self._names.monomials(block.rows)))
            lines.append(line(PLUS, scaled(weight, base), *[SQUARED] * block.squared))
        for name, (start, end, steps) in self._auxiliaries.items():
            lines.append(line(named(name), " is from ", start, " to ", end, f" in {counted(steps, 'step')}"))
        return self.lowering.note, lines
