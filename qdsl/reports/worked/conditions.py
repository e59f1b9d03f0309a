"""One element of a constraint, as its penalty."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from qdsl.ir.arrays import subscript
from qdsl.ir.problem import Sense
from qdsl.ir.program import Block
from qdsl.ir.symbols import Role
from qdsl.reports.worked.lines import PLUS, SQUARED, TIMES, Line, bracketed, line, named, scaled
from qdsl.reports.worked.part import Formula, Part, Stage
from qdsl.reports.worked.polynomials import Names, in_sympy, written
from qdsl.tables import counted
from qdsl.targets.qubo.compiled import Compiled

_MAX_WIDTH = 90
_MAX_WRITTEN = 20_000  # monomials that are worth working through to show a few of them

_PURPOSES = {
    "slack": "takes up the room that is left",
    "rest": "takes up the room that is too much for the slack",
    "negative": "is 1 where the left side is the smaller",
    "gate": "is an extra bit, without which no quadratic has these zeros",
}
_REMARKS = {
    "restated": "it is found from where the condition holds, and not from its terms",
    "merged": "it is shared with the opposite limit on this sum, and breaking either pays both weights",
    "grouped": "it allows only for the room that can be left while the one-hot groups hold",
}


def condition(compiled: Compiled, label: str, row: int) -> Part:
    work = _Condition(compiled, label, row)
    stages = {
        name: Stage(partial(work.formula, spin), partial(work.shown, spin))
        for name, spin in (("penalty", False), ("spin_substitution", True))
    }
    return Part(label, work.heading, stages)


class _Condition:
    def __init__(self, compiled: Compiled, label: str, row: int) -> None:
        self.compiled, self.row, self.names = compiled, row, Names(compiled, label)

    @cached_property
    def _blocks(self) -> list[Block]:
        blocks = self.compiled.program.blocks
        return [
            each.take(np.array([at])) for each in blocks for at in np.flatnonzero(each.slot == self.row + 1)
        ]

    @cached_property
    def _multiplier(self) -> float:
        """Of the residual that is squared; 0 if it has no term."""
        rows = self.compiled.program.multipliers
        return float(rows.value[(rows.index == self.row) & ~rows.is_unwritten].sum())

    @cached_property
    def _weight(self) -> float | None:
        weights = self.compiled.weights
        return None if weights.pending[self.row + 1] else float(weights.value[self.row + 1])

    def _slacks(self) -> dict[str, tuple[float, float, int]]:
        program, symbols = self.compiled.program, self.compiled.program.symbols
        ids = np.unique(np.concatenate([[0], *(block.rows.ids.ravel() for block in self._blocks)]))
        ids = ids[symbols.is_number[ids] & (symbols.role[ids] == Role.AUXILIARY)]
        origins = program.added.origin[ids - len(program.problem.symbols)].tolist()
        # The slack of a merged range bears the label of its first limit.
        own = [
            each
            for each, at in zip(ids.tolist(), origins, strict=True)
            if program.origins[at].kind == "constraint"
        ]
        return {
            self.names.of(each): (
                float(symbols.lower[each]),
                float(symbols.upper[each]),
                int(symbols.steps[each]),
            )
            for each in own
        }

    def heading(self) -> list[Line]:
        labels, conditions = self.compiled.program.labels, self.compiled.program.problem.conditions
        origin = conditions.origin[self.row]
        element = labels.element(origin, conditions.element[self.row])
        position = subscript(int(element), labels.shapes[labels.of_origin[origin]])
        return [line("a constraint", f", shown for element {position}" * bool(position))]

    def formula(self, spin: bool) -> Formula:
        from qdsl.reports.worked.printing import TextSymbol, number

        penalty = sum(
            number(block.gain[0]) * in_sympy(self.names.monomials(block.rows, spin)) ** (1 + block.squared)
            for block in self._blocks
        )
        weight = TextSymbol("lambda") if self._weight is None else number(self._weight)
        over = {} if spin else {TextSymbol(name): grid for name, grid in self._slacks().items()}
        priced = (
            number(self._multiplier) * in_sympy(self.names.monomials(self._blocks[0].rows, spin))
            if self._multiplier
            else 0
        )
        return Formula(weight * penalty + priced, over)

    def shown(self, spin: bool) -> tuple[str, list[Line]]:
        if spin:
            note = "each bit x is (s(x) + 1)/2"
        elif self.compiled.program.problem.conditions.sense[self.row] == Sense.PENALTY:
            note = "as written"
        else:
            note = "it can be 0 only where the condition holds"
        size = sum(len(block.rows.coef) for block in self._blocks)
        if size > _MAX_WRITTEN:
            return note, [line(f"[{counted(size, 'term')}]")]
        unknown = [Line("lambda", r"\lambda"), TIMES] * (self._weight is None)
        weight = 1.0 if self._weight is None else self._weight
        parts = []
        for block in self._blocks[:3]:
            base = bracketed(written(self.names.monomials(block.rows, spin)))
            parts.append(line(*unknown, scaled(weight * block.gain[0], base), *[SQUARED] * block.squared))
        if self._multiplier:
            note += "" if spin else "; the last term is its multiplier's"
            parts.append(scaled(self._multiplier, base))
        lines = [parts[0], *(line(PLUS, part) for part in parts[1:])] if parts else [line(0)]
        if sum(len(part.text) for part in parts) < _MAX_WIDTH:
            lines = [line(*lines)]
        lines += [line(PLUS, f"[{len(self._blocks) - 3:,} more]")] * (len(self._blocks) > 3)
        if not spin and self._weight and self._blocks and (gain := float(self._blocks[0].gain[0])) > 1:
            lines.append(
                line(weight * gain, " is its weight of ", weight, " times ", gain, ", the scale of this form")
            )
        for name, (start, end, steps) in {} if spin else self._slacks().items():
            kind = name.rpartition(".")[2].partition("[")[0]
            purpose = _PURPOSES.get(kind, "is auxiliary")
            grid = line(": ", start, " to ", end, f" in {counted(steps, 'step')}")
            lines.append(line(named(name), f" {purpose}", *[grid] * (kind not in ("negative", "gate"))))
        flags = {} if spin else self.compiled.program.enforcement.columns
        lines += [line(remark) for flag, remark in _REMARKS.items() if flags and flags[flag][self.row]]
        return note, lines
