"""A lowered program as a PyQUBO expression, written row by row for PyQUBO to expand."""

from __future__ import annotations

import hashlib
import importlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Sparse, first_true
from qdsl.ir.derived import Domain
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.derive import ADJUSTABLE

_CONSTRAINTS = tuple(set(ADJUSTABLE) - {Purpose.RESIDUAL})

_LEAST_PENALTY = 2e-9  # for a penalty on no grid: half of it is well above float residue

Monomials = list[tuple[float, tuple[int, ...]]]


def to_pyqubo(compiled: Compiled, compile: bool) -> Any:
    try:
        pyqubo = importlib.import_module("pyqubo")
    except ImportError as error:
        raise ImportError(
            "to_pyqubo needs pyqubo: run `pip install pyqubo`. It has no release for Python 3.14 or later, "
            "and needs a C++ compiler on Linux on aarch64. to_bqm() and qdsl.compat.pyqubo work without it"
        ) from error
    if compiled.program.provisional and len(compiled.problem.unbound):
        raise QdslError(
            "this model's bits depend on its placeholders' values: bind() them before to_pyqubo()"
        )
    if compiled.placement:
        raise QdslError("this model's bits are a machine's nodes, which PyQUBO cannot decode: use to_bqm()")
    if compile:
        return _Writer(pyqubo, compiled, private=False).hamiltonian().compile()
    if step := compiled.finished_by:
        raise QdslError(
            f"{step} drew its conclusions for this H alone, so no other term can be added to it: "
            f"call to_pyqubo(compile=False) before {step}, or add the terms first"
        )
    return _Writer(pyqubo, _in_declared_encodings(compiled), private=True).hamiltonian()


def _in_declared_encodings(compiled: Compiled) -> Compiled:
    """Without numbers re-encoded around a kink, whose bits would mean something else in another model."""
    symbols = compiled.problem.symbols
    if not (compiled.program.symbols.code[: len(symbols)] == Code.SPLIT).any():
        return compiled
    if compiled.quantization:
        raise QdslError(
            "this quantised model's numbers have bits that no other can share: export the original"
        )
    # With no cap, the bounded encoding is the binary one, and no pass replaces it.
    binary = (symbols.code == Code.BINARY) & (symbols.steps > 1)
    code = np.where(binary, Code.BOUNDED, symbols.code).astype(symbols.code.dtype)
    pinned = replace(symbols, code=code, parameter=np.where(binary, symbols.steps, symbols.parameter))
    problem = replace(compiled.problem, symbols=pinned)
    return Compiled.of(problem, compiled.max_terms, compiled.overrides, compiled.held, factor=compiled.factor)


def _monomials(rows: Rows) -> list[Monomials]:
    listed: list[Monomials] = [[] for _ in range(rows.count)]
    for row, coef, ids in zip(rows.row.tolist(), rows.coef.tolist(), rows.ids.T.tolist(), strict=True):
        listed[row].append((coef, tuple(filter(None, ids))))
    return listed


def _digest(compiled: Compiled, weights: Rows) -> str:
    """Equal only for models whose auxiliary bits have the same meaning and the same terms."""
    program, expansion = compiled.program, compiled.layout.expansion
    names = compiled.layout.labels, compiled.problem.catalog.labels()
    arrays = [weights.row, weights.ids, weights.coef]
    arrays += [expansion.matrix.data, expansion.constant, compiled.known]
    for block in program.blocks:
        arrays += [block.rows.row, block.rows.ids, block.rows.coef, block.gain, block.slot]
    squared = [block.squared for block in program.blocks]
    state = hashlib.blake2b(ascii((names, squared)).encode(), digest_size=8)
    for array in arrays:
        state.update(repr(array.shape).encode() + np.asarray(array, dtype="<f8").tobytes())
    return state.hexdigest()


class _Writer:
    def __init__(self, pyqubo: Any, compiled: Compiled, private: bool) -> None:
        self.pyqubo, self.compiled, self.program = pyqubo, compiled, compiled.program
        self.is_bound = self.program.symbols.is_open.copy()
        self.is_bound[compiled.problem.unbound] = False
        self.weights = self._weights()
        layout, symbols = compiled.layout, self.program.symbols
        tag = f"@{_digest(compiled, self.weights)}" if private else ""
        self.bits: list[Any] = []
        self.symbols: dict[int, Any] = {}
        for label, owner in zip(layout.labels, layout.owner.tolist(), strict=True):
            name = _text(label) + tag * int(symbols.role[owner] == Role.AUXILIARY)
            if symbols.is_spin[owner] and symbols.code[owner] == Code.BIT:
                self.symbols[owner] = pyqubo.Spin(name)
                self.bits.append(0.5 * self.symbols[owner] + 0.5)
            else:
                self.bits.append(pyqubo.Binary(name))
        for symbol in compiled.problem.awaited.tolist():
            self.symbols[symbol] = pyqubo.Placeholder(_text(compiled.problem.catalog.label(symbol)))
        for each in compiled.problem.derived:
            if len(waiting := np.flatnonzero(np.isin(each.ids, compiled.problem.unbound))):
                if each.formula.domain is Domain.INVERTIBLE:
                    raise QdslError(f"PyQUBO cannot divide by {each.formula.written}: bind() it first")
                values = map(self._polynomial, _monomials(self._substituted(each.rows.take(waiting))))
                self.symbols.update(zip(each.ids[waiting].tolist(), values, strict=True))

    def _weights(self) -> Rows:
        """Each slot's strength, as a polynomial in the unbound placeholders."""
        slots, weights = self.program.slots, self.compiled.weights
        symbolic = slots.given & weights.pending
        if (slot := first_true(~symbolic & ~np.isfinite(weights.value))) is not None:
            labels = self.program.labels
            name = labels.titles.shown(labels.describe(slots.origin[slot], slots.element[slot]))
            raise QdslError(
                f"the weight of {name!r} depends on a placeholder that has no upper or lower bound: declare "
                "its bounds, bind() it, or give the weight"
            )
        given = slots.weight.only(symbolic[slots.weight.row]) + np.where(symbolic, 0.0, weights.value)
        return self._substituted(given * slots.factor).merged()

    def _substituted(self, rows: Rows) -> Rows:
        return rows.folded(self.is_bound, self.compiled.known)

    def _sum(self, terms: Iterable[Any]) -> Any:
        # PyQUBO survives a long sum only on the left, and refuses a sum on the right: each term is a product.
        return sum(terms, self.pyqubo.Num(0.0))

    def _symbol(self, symbol: int) -> Any:
        if symbol not in self.symbols:
            matrix, constant = self.compiled.layout.expansion.matrix, self.compiled.layout.expansion.constant
            first, stop = matrix.indptr[symbol : symbol + 2]
            if stop - first == 1 and matrix.data[first] == 1 and not constant[symbol]:
                self.symbols[symbol] = self.bits[matrix.indices[first]]
            else:
                total = self._dot(matrix, symbol, self.bits)
                self.symbols[symbol] = total + float(constant[symbol]) if constant[symbol] else total
        return self.symbols[symbol]

    def _polynomial(self, monomials: Monomials) -> Any:
        return self._sum(math.prod(map(self._symbol, ids), start=coef) for coef, ids in monomials)

    def _dot(self, matrix: Sparse, row: int, x: list[Any]) -> Any:
        """One row of a CSR matrix times ``x``."""
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        entries = zip(matrix.data[span].tolist(), matrix.indices[span].tolist(), strict=True)
        return self._sum(bias * x[j] for bias, j in entries)

    def _quadratic(self, upper: Sparse, x: list[Any]) -> Any:
        """Σ x_i · Σ bias · x_j, which takes half the operations of a term at a time."""
        rows = np.flatnonzero(np.diff(upper.indptr)).tolist()
        return self._sum(x[i] * self._dot(upper, i, x) for i in rows)

    def hamiltonian(self) -> Any:
        program, slots = self.program, self.program.slots
        by_slot: dict[int, list[Any]] = defaultdict(list)
        for block in program.blocks:
            rows = _monomials(self._substituted(block.rows))
            for monomials, gain, slot in zip(rows, block.gain.tolist(), block.slot.tolist(), strict=True):
                if monomials:
                    row = self._polynomial(monomials)
                    by_slot[slot].append(gain * (row * row if block.squared else row))
        weights, is_constraint = _monomials(self.weights), np.isin(slots.purpose, _CONSTRAINTS)

        def weighted(slot: int) -> Any:
            return self._polynomial(weights[slot]) * self._sum(by_slot[slot])

        # A factor of 0 keeps a bit with no bias in the model, and lets a number be read from ``subh``.
        terms = [0.0 * bit for bit in self.bits] + [0.0 * number for number in self._numbers()]
        rounded = bool(self.compiled.quantization)
        if rounded:
            terms += self._coefficients()
        else:
            terms += [weighted(slot) for slot in list(by_slot) if not is_constraint[slot]] + self._pairwise()
        members: dict[int, list[int]] = defaultdict(list)
        for slot in np.flatnonzero(is_constraint).tolist():
            members[int(program.labels.of_origin[slots.origin[slot]])].append(slot)
        for label, group in members.items():
            penalty = self._sum(term for slot in group for term in by_slot[slot])
            holds = self._holds(np.array(group))
            constraint = self.pyqubo.Constraint(penalty, program.labels.names[label], holds)
            if not rounded and all(weights[slot] == weights[group[0]] for slot in group):
                terms.append(self._polynomial(weights[group[0]]) * constraint)
            else:
                terms += [0.0 * constraint, *([] if rounded else map(weighted, group))]
        return 1.0 * self._sum(terms)

    def _holds(self, slots: Array) -> Callable[[float], bool]:
        """Float residue fails PyQUBO's own test, ``== 0``. Any violation costs at least ``least``."""
        enforcement = self.program.enforcement
        conditions = slots[self.program.slots.purpose[slots] == Purpose.CONDITION] - 1
        least = np.where(np.isinf(enforcement.violation), _LEAST_PENALTY, enforcement.least)[conditions]
        limit = float(least[least > 0].min() if least.any() else 1.0) / 2
        return lambda value: abs(value) < limit

    def _numbers(self) -> list[Any]:
        variables, catalog = self.compiled.layout.variables, self.compiled.problem.catalog
        encoded = variables[self.program.symbols.code[variables] != Code.BIT].tolist()
        shift = self.compiled.shift.tolist()
        return [
            self.pyqubo.SubH(self._symbol(each) + shift[each], str(catalog.label(each))) for each in encoded
        ]

    def _pairwise(self) -> list[Any]:
        terms = []
        for block in self.program.problem.pairwise:
            factor = self._polynomial(_monomials(self._substituted(block.factor))[0])
            upper = sparse.csr_array(np.triu(block.matrix, 1))
            for ids, scale in zip(block.ids.tolist(), block.scale.tolist(), strict=True):
                terms.append(factor * self._quadratic(scale * upper, list(map(self._symbol, ids))))
        return terms

    def _coefficients(self) -> list[Any]:
        linear, upper, offset = self.compiled.coefficients(spin=False)
        biased = [bias * bit for bias, bit in zip(linear.tolist(), self.bits, strict=True)]
        return [*biased, 1.0 * self._quadratic(upper, self.bits), float(offset)]


def _text(label: object) -> str:
    if not isinstance(label, str):
        raise QdslError(f"PyQUBO's labels are strings, and {label!r:.80} is not: rename it, or use to_bqm()")
    return label
