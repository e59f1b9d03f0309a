"""Each part of H as a worked example: the passes' formulas with its own numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, subscript
from qdsl.ir.problem import Sense
from qdsl.ir.program import Application
from qdsl.ir.rows import Rows
from qdsl.ir.structure import Groups
from qdsl.ir.symbols import Role
from qdsl.passes.binary_expansion import in_sympy
from qdsl.passes.forms import symbols
from qdsl.passes.routes import ROUTES, derive
from qdsl.passes.spin_substitution import as_spin
from qdsl.qubo.compiled import Compiled

ORDER = [
    *(
        "objective",
        "legendre",
        "inverse_legendre",
        "wolfe_dual",
        "solve_for_t",
        "split_variable",
        "cap",
        "penalty",
    ),
    *("drop_t", "take_value", "complementarity", "binary_expansion", "spin_substitution"),
]

_MAX_WRITTEN = 12  # monomials of a condition that are written out


@dataclass(frozen=True)
class Formula:
    expr: Any
    note: str
    over: dict[Any, Array] = field(default_factory=dict)
    subject_to: Any = None


@dataclass(frozen=True)
class Worked:
    label: str
    heading: Callable[[], str]
    steps: dict[str, Callable[[], Formula]]


def worked_parts(compiled: Compiled, wanted: int | None) -> Iterator[Worked]:
    program, labels = compiled.program, compiled.program.labels
    kinks: dict[int, list[_Kink]] = {}
    for application in program.applications:
        pinned = application.slots.get("C", 0 * application.origin) > 0
        keys, first = np.unique(2 * labels.of_origin[application.origin] + pinned, return_index=True)
        for key, at in zip(keys.tolist(), first.tolist(), strict=True):
            kinks.setdefault(key // 2, []).append(
                _Kink(compiled, application, at, "pinned" if key % 2 else application.route)
            )
    live = np.flatnonzero(program.enforcement.least > 0)
    with_rows, first = np.unique(labels.of_origin[program.problem.conditions.origin[live]], return_index=True)
    rows = dict(zip(with_rows.tolist(), live[first].tolist(), strict=True))
    groups = Groups.find(program.problem)
    one_hot = dict(zip(groups.rows.tolist(), groups.sizes.tolist(), strict=True))
    for position, label in enumerate(labels.names):
        if wanted not in (None, position):
            continue
        if position in kinks:
            steps = {name: work for kink in reversed(kinks[position]) for name, work in kink.steps().items()}
            yield Worked(
                label, kinks[position][0].heading, {name: steps[name] for name in ORDER if name in steps}
            )
        elif position in rows and rows[position] in one_hot:
            yield _one_hot(compiled, label, rows[position], one_hot[rows[position]])
        elif position in rows:
            yield _condition(compiled, label, rows[position])
        elif labels.kinds[position] == "distance":
            origin = program.origins[int(np.argmax(labels.of_origin == position))]
            yield _distance(label, (origin.detail or {})["shape"])


def _number(value: float) -> Any:
    """A short fraction where the number is one."""
    import sympy

    fraction = sympy.Rational(value).limit_denominator(10_000)
    return fraction if math.isclose(fraction, value, rel_tol=1e-14) else sympy.Float(value)


class _Kink:
    """One element of an application. Formulas are in its argument m."""

    def __init__(self, compiled: Compiled, application: Application, at: int, route: str) -> None:
        self.compiled, self.application, self.at, self.route = compiled, application, at, route

    def steps(self) -> dict[str, Callable[[], Formula]]:
        passes = {
            rewrite.__name__: partial(self._after, count)
            for count, rewrite in enumerate(ROUTES[self.route], 1)
        }
        return passes | {
            "binary_expansion": partial(self._in_bits, False),
            "spin_substitution": partial(self._in_bits, True),
        }

    def heading(self) -> str:
        application, program = self.application, self.compiled.program
        position = subscript(application.element[self.at], program.origins[application.origin[self.at]].shape)
        where = f", shown for element {position}" if position else ""
        definition = derive(self.route, application.curve)[0].expr.subs(self._constants)
        core = " on its curved part" if self.route in ("smooth", "capped") else ""
        return f"{'minus ' * bool(application.sign[self.at] < 0)}f(m) = {definition}{core}{where}"

    @cached_property
    def _constants(self) -> dict[Any, Any]:
        weights = self.compiled.weights
        values = {name: column[self.at] for name, column in self.application.constants.items()}
        slots = {name: column[self.at] for name, column in self.application.slots.items()}
        values |= {name: weights.value[slot] for name, slot in slots.items() if not weights.pending[slot]}
        return {symbols(name): _number(float(value)) for name, value in values.items()}

    def _encoding(self, name: str) -> tuple[float, Array]:
        """An auxiliary's value with all its bits at 0, and what each bit adds."""
        expansion, numbers = self.compiled.layout.expansion, self.application.numbers
        if self.route == "split":
            worth = (
                expansion.matrix[[numbers["m"][self.at]]].data * self.application.constants["scale"][self.at]
            )
            return 0.0, -worth[worth < 0] if name == "z1" else worth[worth > 0]
        symbol = numbers[name][self.at]
        return float(expansion.constant[symbol]), expansion.matrix[[symbol]].data

    def _values(self, name: str) -> Array:
        if name == "t" and name not in self.application.numbers:
            lo, hi = (float(self.application.constants[end][self.at]) for end in ("lo", "hi"))
            return np.linspace(lo, hi, 3)
        start, worth = self._encoding(name)
        return np.linspace(
            start, start + worth.sum(), round(worth.sum() / worth.min()) + 1 if len(worth) else 1
        )

    def _after(self, passes: int) -> Formula:
        form = derive(self.route, self.application.curve)[passes]
        residual = None if form.residual is None else form.residual.subs(self._constants)
        return Formula(
            form.expr.subs(self._constants),
            form.note,
            {symbols(name): self._values(name) for name in form.over},
            residual,
        )

    def _in_bits(self, spin: bool) -> Formula:
        last, values = self._after(len(ROUTES[self.route])), {}
        over: dict[Any, Array] = {}
        for symbol in last.over:
            start, worth = self._encoding(symbol.name)
            bits = [
                symbols(f"{'s' if spin else 'x'}_{symbol.name}_{position}") for position in range(len(worth))
            ]
            over |= dict.fromkeys(bits, np.array([-1.0 if spin else 0.0, 1.0]))
            step = worth.min() if len(worth) else 1.0
            whole = np.rint(worth / step).astype(int).tolist()
            values[symbol] = in_sympy(
                _number(start), _number(step), whole, list(map(as_spin, bits)) if spin else bits
            )
        note = "x = (s + 1)/2" if spin else "each auxiliary number in bits"
        return Formula(
            last.expr.subs(values),
            note,
            over,
            None if last.subject_to is None else last.subject_to.subs(values),
        )


def _constant_steps(**formulas: Callable[[], tuple[Any, str]]) -> dict[str, Callable[[], Formula]]:
    return {name: partial(lambda make: Formula(*make()), make) for name, make in formulas.items()}


def _distance(label: str, shape: tuple[int, ...]) -> Worked:
    def total(spin: bool) -> Any:
        import sympy

        i, j, a = symbols("i j a")
        d, q, s = map(sympy.IndexedBase, "dqs")
        points = (i, 0, shape[0] - 1), (j, 0, shape[0] - 1)
        if len(shape) == 1:
            return sympy.Sum(d[i, j] * s[i] * s[j], *points) / 2
        pair = (as_spin(s[i, a]) * as_spin(s[j, a])).expand() if spin else q[i, a] * q[j, a]
        # Since d is symmetric, the sum does not tell s[j] alone from s[i] alone.
        merged = sympy.Add(
            *(
                term.subs(j, i) if term.atoms(sympy.Indexed) == {s[j, a]} else term
                for term in sympy.Add.make_args(pair)
            )
        )
        return sympy.Sum(d[i, j] * merged.factor(), (a, 0, shape[1] - 1), *points) / 2

    note = (
        "it is in spins already"
        if len(shape) == 1
        else "4H has the coupling d[i, j] within a cluster, and the field sum_j d[i, j]"
    )
    steps = _constant_steps(
        objective=lambda: (total(False), "each pair's distance, once"),
        spin_substitution=lambda: (total(True), note),
    )
    return Worked(label, lambda: f"{shape[0]:,} points in {shape[1] if shape[1:] else 2} clusters", steps)


def _one_hot(compiled: Compiled, label: str, row: int, size: int) -> Worked:
    origin = compiled.program.origins[compiled.problem.conditions.origin[row]]
    count = math.prod(origin.shape)
    scale = float(compiled.program.enforcement.least[row])

    def total(spin: bool) -> Any:
        import sympy

        i, a, b, y = symbols("i a b y")
        weight, q, s = map(sympy.IndexedBase, ("lambda", "q", "s"))
        members = (a, 0, size - 1)
        if not spin:
            return sympy.Sum(
                _number(scale) * weight[i] * (sympy.Sum(q[i, a], members) - 1) ** 2, (i, 0, count - 1)
            )
        # With y the sum of the spins, y² is their number plus twice the sum over pairs.
        square = sympy.Poly((as_spin(y + size - 1) - 1) ** 2, y)
        pairs, linear, constant = square.all_coeffs()
        inner = 2 * pairs * sympy.Sum(s[i, a] * s[i, b], (b, 0, a - 1), members) + linear * sympy.Sum(
            s[i, a], members
        )
        return sympy.Sum(_number(scale) * weight[i] * (inner + constant + pairs * size), (i, 0, count - 1))

    note = f"4H has the coupling 2*lambda within a row, and the field 2*lambda*(K - 2), with K = {size}"
    steps = _constant_steps(
        penalty=lambda: (total(False), "each row's miss, squared"),
        spin_substitution=lambda: (total(True), note),
    )
    return Worked(label, lambda: f"{count:,} one-hot rows of {size} bits", steps)


def _condition(compiled: Compiled, label: str, row: int) -> Worked:
    program, layout = compiled.program, compiled.layout
    conditions = program.problem.conditions

    def named(symbol: int, spin: bool) -> Any:
        import sympy

        if program.symbols.role[symbol] == Role.PLACEHOLDER:
            return (
                _text(program.problem.catalog.label(symbol))
                if compiled.problem.symbols.is_open[symbol]
                else _number(compiled.known[symbol])
            )
        bits = layout.expansion.matrix[[symbol]]
        if not spin and program.symbols.role[symbol] != Role.VIEW:
            return _text(str(layout.labels[bits.indices[0]]).removesuffix(".bit0"))
        names = [
            _text(f"s({layout.labels[column]})" if spin else layout.labels[column]) for column in bits.indices
        ]
        terms = (
            _number(worth) * (as_spin(name) if spin else name)
            for worth, name in zip(bits.data, names, strict=True)
        )
        return _number(layout.expansion.constant[symbol]) + sympy.Add(*terms)

    def written(rows: Rows, spin: bool) -> Any:
        import sympy

        order = np.argsort(~rows.is_constant, kind="stable")
        order = (
            order if len(order) <= _MAX_WRITTEN else np.concatenate([order[: _MAX_WRITTEN - 2], order[-2:]])
        )
        terms = [
            _number(rows.coef[at]) * sympy.Mul(*(named(each, spin) for each in rows.ids[:, at] if each))
            for at in order
        ]
        return sympy.Add(
            *terms, *[_text(f"({len(rows.coef) - len(order):,} more terms)")] * (len(order) < len(rows.coef))
        )

    def total(spin: bool) -> Any:
        parts = [
            block.take(np.array([at]))
            for block in program.blocks
            for at in np.flatnonzero(block.slot == row + 1)
        ]
        penalty = sum(
            _number(part.gain[0]) * written(part.rows, spin) ** (1 + part.squared) for part in parts
        )
        weights = compiled.weights
        return (symbols("lambda") if weights.pending[row + 1] else _number(weights.value[row + 1])) * penalty

    note = "as written" if conditions.sense[row] == Sense.PENALTY else "0 where the condition holds"
    steps = _constant_steps(
        penalty=lambda: (total(False), note), spin_substitution=lambda: (total(True), "x = (s + 1)/2")
    )
    return Worked(
        label,
        lambda: f"shown for {program.labels.describe(conditions.origin[row], conditions.element[row])}",
        steps,
    )


def _text(label: object) -> Any:
    """A symbol that LaTeX prints as text, whatever its name holds."""
    from qdsl.diagnostics.text_symbol import TextSymbol

    return TextSymbol(str(label))
