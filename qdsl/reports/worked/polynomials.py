"""A row of the program under the user's names: in numbers, or in spins."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role
from qdsl.reports.worked.lines import Line, named, polynomial
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.spin_substitution import as_spin

Monomials = dict[tuple[str, ...], float]  # the constant, under (), comes last


class Names:
    """Auxiliaries of the part ``label`` go by their short names, such as ``slack``, where those are free."""

    def __init__(self, compiled: Compiled, label: str) -> None:
        self._compiled, self._label = compiled, label

    def of(self, symbol: int) -> str:
        program, layout = self._compiled.program, self._compiled.layout
        role = program.symbols.role[symbol]
        if role in (Role.VARIABLE, Role.PLACEHOLDER):
            return str(program.problem.catalog.label(symbol))
        if role == Role.ATOM:
            node = next(node for node in program.problem.nodes if symbol in node.uses.ids)
            uses, at = node.uses, int(np.argmax(node.uses.ids == symbol))
            if uses.origin[at]:
                return program.labels.describe(uses.origin[at], uses.element[at])
            return "[a sum]" if is_bracket(node) else "[a square]"
        bit = str(layout.labels[layout.column(symbol)])
        return bit if role == Role.VIEW else self._short(symbol) or bit.removesuffix(".bit0")

    def is_own(self, symbol: int) -> bool:
        program = self._compiled.program
        if program.symbols.role[symbol] != Role.AUXILIARY:
            return False
        origin = program.added.origin[symbol - len(program.problem.symbols)]
        return bool(program.origins[origin].label == self._label)

    def _short(self, symbol: int) -> str:
        if not self.is_own(symbol):
            return ""
        program = self._compiled.program
        name = str(program.added.name[symbol - len(program.problem.symbols)])
        return name if program.problem.catalog.named(name) is None else ""

    def monomials(self, row: Rows, spin: bool = False) -> Monomials:
        total: Monomials = defaultdict(float)
        for coef, ids in zip(row.coef.tolist(), row.ids.T.tolist(), strict=True):
            for choice in itertools.product(*(self._affine(each, spin) for each in ids if each != ONE)):
                names = sorted(name for name, _ in choice if name)
                total[tuple(names)] += coef * math.prod(worth for _, worth in choice)
        total[()] = total.pop((), 0.0)
        return {names: coef for names, coef in total.items() if coef}

    def _affine(self, symbol: int, spin: bool) -> list[tuple[str, float]]:
        """Names with their coefficients. The empty name is the constant."""
        compiled, layout = self._compiled, self._compiled.layout
        symbols, matrix = compiled.problem.symbols, layout.expansion.matrix
        if symbol < len(symbols) and symbols.role[symbol] != Role.ATOM and symbols.is_fixed[symbol]:
            return [("", float(symbols.lower[symbol]))]
        if symbol < len(symbols) and symbols.role[symbol] != Role.VARIABLE:
            return [(self.of(symbol), 1.0)]
        entries = slice(matrix.indptr[symbol], matrix.indptr[symbol + 1])
        worth, start = matrix.data[entries], float(layout.expansion.constant[symbol])
        if len(worth) and not spin:
            shift = float(compiled.shift[symbol])
            return [(self.of(symbol), 1.0), *[("", -shift)] * bool(shift)]
        short = self._short(symbol)
        bits = [
            f"{short}.bit{k}" if short else layout.labels[at] for k, at in enumerate(matrix.indices[entries])
        ]
        halves = (worth * (as_spin(1) - as_spin(0))).tolist()
        spins = [(f"s({bit})", half) for bit, half in zip(bits, halves, strict=True)]
        return [*spins, ("", start + as_spin(0) * float(worth.sum()))]


def written(monomials: Monomials) -> Line:
    terms = list(monomials.items())
    ends = terms if len(terms) <= 14 else terms[:12] + terms[-2:]
    return polynomial([(coef, list(map(named, names))) for names, coef in ends], len(terms))


def in_sympy(monomials: Monomials) -> Any:
    import sympy

    from qdsl.reports.worked.printing import TextSymbol, number

    return sympy.Add(*(sympy.Mul(number(coef), *map(TextSymbol, names)) for names, coef in monomials.items()))
