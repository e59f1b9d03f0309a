"""Where one coefficient comes from, and what its bits stand for."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.axes import listed, quoted
from qdsl.ir.declaration import Choices
from qdsl.ir.symbols import Code, Role
from qdsl.reports.terms import columns_of
from qdsl.tables import clipped, html_lines
from qdsl.targets.qubo.compiled import Compiled

_SHOWN = 12
_WIDTH = 110

MEANINGS = {
    "z1": "how far the argument of {} is below its kink",
    "z2": "how far the argument of {} is above its kink",
    "t": "the slope that {} takes",
    "z": "how far the argument of {} is along its flat part",
    "b": "whether {} is at its cap",
    "slack": "the room that is left in {}",
    "rest": "the top part of the room that is left in {}",
    "gate": "the extra bit that makes the penalty of {} quadratic",
    "negative": "whether the left side of {} is the smaller",
    "above": "whether the argument of {} is above 0",
    "below": "whether the argument of {} is below 0",
    "nonzero": "whether the argument of {} is other than 0",
    "gap": "where the argument of {} is, on its side of 0",
    "quotient": "the quotient in {}",
    "remainder": "the remainder in {}",
    "index": "the index of {}",
    "product": "the product {}",
    "all": "the product {}, in negative terms",
    "parity": "half the number of spins at -1 in the product {}",
}


@dataclass(frozen=True)
class Explanation:
    """``parts`` maps each origin to its share of ``coefficient``; ``meanings`` says what bits stand for.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> (3 * a * b + Const(a + b == 1, "one", weight=2)).compile().explain(a, b)
    The coupling of a and b is 7:
      +3 from objective
      +4 from one
    """

    u: Hashable
    v: Hashable
    parts: dict[str, float]
    meanings: dict[Hashable, str]
    _shown: Callable[[object], str] = field(default=str, compare=False)

    @property
    def coefficient(self) -> float:
        """The sum of the parts."""
        return float(sum(self.parts.values()))

    def _lines(self) -> list[str]:
        u, v = clipped(self._shown(self.u), 80), clipped(self._shown(self.v), 80)
        what = f"linear term of {u}" if self.u == self.v else f"coupling of {u} and {v}"
        lines = [f"The {what} is {self.coefficient:.10g}{':' if self.parts else ''}"]
        shares = (
            sorted(self.parts.items(), key=lambda part: -abs(part[1]))
            if len(self.parts) > _SHOWN
            else list(self.parts.items())
        )
        lines += [f"  {share:+.10g} from {clipped(self._shown(origin))}" for origin, share in shares[:_SHOWN]]
        if rest := [share for _, share in shares[_SHOWN:]]:
            lines.append(f"  {sum(rest):+.10g} from {len(rest):,} more")
        return lines + [
            f"{clipped(self._shown(label), 80)} {meaning}" for label, meaning in self.meanings.items()
        ]

    def __repr__(self) -> str:
        return "\n".join(fill(each, _WIDTH, subsequent_indent="    ") for each in self._lines())

    def _repr_html_(self) -> str:
        return html_lines(self._lines())


def explain(compiled: Compiled, u: Any, v: Any, spin: bool) -> Explanation:
    first, second = sorted(_column(compiled, each) for each in (u, u if v is None else v))
    label, bit, linear, upper = compiled.provenance(spin)
    copies = np.flatnonzero(bit == first)
    shares = linear[copies] if first == second else upper[copies] @ (bit == second).astype(float)
    names, labels = compiled.program.labels.names, compiled.layout.labels
    parts = {
        names[origin]: share for origin, share in zip(label[copies], shares.tolist(), strict=True) if share
    }
    meanings = {labels[column]: text for column in (first, second) if (text := _meaning(compiled, column))}
    return Explanation(labels[first], labels[second], parts, meanings, compiled.program.labels.titles.shown)


def _column(compiled: Compiled, bit: Any) -> int:
    columns = columns_of(compiled, bit)
    if not len(columns):
        raise QdslError(
            f"{bit} has no bit: it is fixed{', or tighten tied it to another' * bool(compiled.tightening)}"
        )
    if len(columns) != 1:
        labels = [compiled.layout.labels[column] for column in columns[:4]]
        raise QdslError(
            f"{bit} has {len(columns)} bits, and explain takes one at a time, such as those in {labels}"
        )
    return int(columns[0])


def _chosen(compiled: Compiled, symbol: int, choices: Choices, bit: int) -> str:
    symbols, name = compiled.program.symbols, compiled.problem.catalog.label(symbol)
    if symbols.steps[symbol] != len(choices) - 1:
        return f"picks among the values of {name} that tighten left"
    if symbols.code[symbol] == Code.ONE_HOT:
        return f"stands for {name} == {quoted(choices[bit])}"
    return f"stands for whether {name} is one of {listed(choices[bit + 1 :])}"


def _meaning(compiled: Compiled, column: int) -> str:
    layout, program = compiled.layout, compiled.program
    if placement := compiled.placement:
        bit = int(placement.bit[column])
        meaning = _meaning(compiled.unquantized, bit)
        return f"is in the chain of {layout.unchained.labels[bit]}" + f", which {meaning}" * bool(meaning)
    symbol, matrix = int(layout.owner[column]), layout.expansion.matrix
    if program.symbols.code[symbol] == Code.BIT:
        return ""
    worth = matrix.data[matrix.indptr[symbol] + column - layout.first[symbol]]
    if program.symbols.role[symbol] == Role.VARIABLE and (choices := program.problem.catalog.choices(symbol)):
        return _chosen(compiled, symbol, choices, column - layout.first[symbol])
    start = layout.expansion.constant[symbol] + compiled.shift[symbol]
    base = f" ({start:.15g} with no bit set)" if start else ""
    if program.symbols.role[symbol] == Role.VARIABLE:
        return f"adds {worth:.6g} to the variable {program.problem.catalog.label(symbol)}{base}"
    added = program.added.take(np.array([symbol - len(program.problem.symbols)]))
    name = str(added.name[0]).partition("_")[0]
    if program.origins[added.origin[0]].kind == "product":
        subject = "*".join(
            str(layout.labels[each]) for each in sorted(map(layout.column, layout.factors(symbol)))
        )
    else:
        subject = program.labels.describe(added.origin[0], added.element[0])
    meaning = MEANINGS.get(name, "an auxiliary of {}").format(
        clipped(program.labels.titles.shown(subject), 100)
    )
    if name == "slack" and program.symbols.step[symbol] > 1:
        meaning += ", to within a step"
    if program.symbols.is_binary[symbol]:
        return f"stands for {meaning}"
    return f"adds {worth:.6g} to {name}{base}, which stands for {meaning}"
