"""One element of an indicator, a look-up or a division, read from the terms that it was given."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.discrete import Division, Signum
from qdsl.ir.program import Block
from qdsl.lowerings.atoms.levels import Levels
from qdsl.reports.worked.atoms import Kink, OnLevels
from qdsl.reports.worked.lines import EQUALS, PLUS, SQUARED, Line, bracketed, line, named, scaled
from qdsl.reports.worked.part import Formula, Stage
from qdsl.reports.worked.polynomials import Names, in_sympy, written
from qdsl.tables import counted

_MAX_ENTRIES = 8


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
            return line(
                start, numbers[0], " where m is below 0, ", numbers[1], " at 0, and ", numbers[2], " above"
            )
        if isinstance(curve, Division):
            return line(start, f"the {'remainder' if curve.remainder else 'quotient'} of m by ", numbers[0])
        entries = [f"{each:.6g}" for each in numbers[:_MAX_ENTRIES]] + ["..."] * (len(numbers) > _MAX_ENTRIES)
        return line(start, f"entry m of ({', '.join(entries)})")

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
