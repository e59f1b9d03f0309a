"""The result of each pass in sympy, for one element of a part and in the pass's own symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array
from qdsl.ir.program import Application
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.wolfe.form import Form, symbols
from qdsl.reports.derivation import clustering
from qdsl.reports.derivation.atoms import lowering_of, note_on
from qdsl.reports.derivation.document import Document
from qdsl.reports.derivation.formulas import Family, Node, add
from qdsl.reports.derivation.parts import Part
from qdsl.targets.qubo.binary_expansion import in_sympy
from qdsl.targets.qubo.spin_substitution import as_spin

Grid = tuple[float, float, int]  # its two ends, and its steps

_EXPANSION = "each auxiliary has bits of its own"
_SPINS = "each bit x is (s(x) + 1)/2"


@dataclass(frozen=True)
class Formula:
    expr: Any
    over: dict[Any, Grid] = field(default_factory=dict)
    subject_to: Any = None
    maximised: bool = False


class Stage(NamedTuple):
    name: str
    note: str
    formula: Callable[[], Formula]


class Stages:
    """Of every part. Nothing is computed in sympy until it is asked for."""

    def __init__(self, document: Document) -> None:
        self._document, self._program = document, document.notation.program

    def of(self, part: Part) -> list[Stage]:
        """The kink with the most passes is worked through, and then the passes that only others took."""
        if kinks := self._kinks.get(part.label):
            found: dict[str, Stage] = {}
            for application, at in sorted(kinks, key=lambda kink: -len(lowering_of(kink[0]).passes)):
                for stage in _Kink(self._document, part, application, at).stages():
                    found.setdefault(stage.name, stage)
            return list(found.values())
        if part.kind == "distance":
            origin = self._program.origins[int(np.argmax(self._program.labels.of_origin == part.label))]
            total = partial(clustering.distances, (origin.detail or {})["shape"])
            return _both("objective", "each pair's distance, once", lambda spin: Formula(total(spin)))
        program, rows = self._program, part.conditions
        if not len(rows := rows[program.enforcement.least[rows] > 0]):
            return []
        sizes, least = self._group_sizes[rows], program.enforcement.least[rows]
        is_alike = (
            not np.ptp(sizes) and not np.ptp(least) and not np.isin(rows, program.multipliers.index).any()
        )
        if len(rows) > 1 and sizes[0] and is_alike:
            total = partial(clustering.misses, len(rows), int(sizes[0]), float(least[0]))
            return _both("penalty", part.note, lambda spin: Formula(total(spin)))
        terms = partial(self._document.terms.of_slot, int(rows[0]) + 1)
        return _both("penalty", part.note, lambda spin: _Element(self._document, part).formula(terms(), spin))

    @cached_property
    def _kinks(self) -> dict[int, list[tuple[Application, int]]]:
        """For each label, its first kink in each form."""
        found = dict[int, list[tuple[Application, int]]]()
        for application in self._program.applications:
            labels, first = np.unique(self._program.labels.of_origin[application.origin], return_index=True)
            for label, at in zip(labels.tolist(), first.tolist(), strict=True):
                found.setdefault(label, []).append((application, at))
        return found

    @cached_property
    def _group_sizes(self) -> Array:
        groups = Analysis(self._program.problem).groups
        sizes = np.zeros(len(self._program.enforcement), dtype=np.int64)
        sizes[groups.rows] = groups.sizes
        return sizes


def _both(name: str, note: str, formula: Callable[[bool], Formula]) -> list[Stage]:
    return [
        Stage(name, note, partial(formula, False)),
        Stage("spin_substitution", _SPINS, partial(formula, True)),
    ]


class _Element:
    """Symbols are named by their labels, and the part's own auxiliaries by short names if those are free."""

    def __init__(self, document: Document, part: Part) -> None:
        self._bits, self._notation, self._part = document.bits, document.notation, part

    def formula(self, node: Node, spin: bool = False, own: Array | None = None) -> Formula:
        """It is minimised over the auxiliaries ``own``, or else over those of conditions."""
        from qdsl.reports.derivation.evaluation import evaluate

        program, met = self._notation.program, dict[int, Any]()
        node = self._bits.substituted(node, True) if spin else node
        expr = evaluate(node, partial(self._symbol, spin, met), {})
        start, grids = len(program.problem.symbols), program.symbols
        added = [] if spin else [each for each in sorted(met) if start <= each < len(grids)]
        if own is None:
            own = np.array(
                [k for k in added if program.origins[program.added.origin[k - start]].kind == "constraint"]
            )
        over = {
            met[k]: (float(grids.lower[k]), float(grids.upper[k]), int(grids.steps[k]))
            for k in added
            if k in own
        }
        return Formula(expr, over)

    def _symbol(self, spin: bool, met: dict[int, Any], family: Family, place: tuple[int, ...]) -> Any:
        from qdsl.reports.derivation.evaluation import TextSymbol, number

        notation, program = self._notation, self._notation.program
        if not len(family.ids):
            return TextSymbol("lambda")
        id_, layout = family.id_at(place), notation.layout
        role = program.symbols.role[id_] if id_ < len(program.symbols) else Role.VIEW
        if role == Role.PLACEHOLDER or (role == Role.VARIABLE and not spin):
            return TextSymbol(str(program.problem.name(id_))) - number(float(notation.compiled.shift[id_]))
        column = notation.column(id_)
        owner, bit = int(layout.owner[column]), str(layout.labels[column])
        short = self._short(owner)
        if spin:
            name = f"s({f'{short}.bit{column - layout.first[owner]}' if short else bit})"
        else:
            name = bit if role == Role.VIEW else short or bit.removesuffix(".bit0")
        return met.setdefault(id_, TextSymbol(name))

    def _short(self, id_: int) -> str:
        program = self._notation.program
        if (at := id_ - len(program.problem.symbols)) < 0:
            return ""
        name = str(program.added.name[at])
        is_own = program.labels.of_origin[program.added.origin[at]] == self._part.label
        return name if is_own and program.problem.catalog.named(name) is None else ""


class _Kink:
    """One kink of one element of an atom. Formulas with passes are in the atom's argument m."""

    def __init__(self, document: Document, part: Part, application: Application, at: int) -> None:
        self._document = document
        self._compiled = document.notation.compiled
        self._element = _Element(document, part)
        self._application, self._at, self._lowering = application, at, lowering_of(application)
        notation = document.notation
        self._curve = notation.atoms[int(notation.key[application.atom[at]])][1].curve

    def stages(self) -> Iterator[Stage]:
        if not self._lowering.passes:
            yield Stage(self._lowering.name, self._lowering.note, self._as_emitted)
            return
        for count, form in enumerate(self._forms[1:], 1):
            yield Stage(form.name, note_on(form, form is self._forms[-1]), partial(self._after, count))
        if self._forms[-1].over:
            yield Stage("binary_expansion", _EXPANSION, partial(self._in_bits, False))
            yield Stage("spin_substitution", "x = (s + 1)/2", partial(self._in_bits, True))

    def _as_emitted(self) -> Formula:
        program = self._compiled.program
        application = self._application
        atom = self._application.atom[[self._at]]
        total = self._document.notation.formula(program.values.take(atom))
        if "M" in application.slots:
            total = add(total, self._document.terms.of_slot(int(application.slots["M"][self._at])))
        own = [column[each.atom == atom] for each in program.applications for column in each.numbers.values()]
        return self._element.formula(total, own=np.concatenate([[0], *own]))

    @cached_property
    def _forms(self) -> tuple[Form, ...]:
        return self._lowering.forms(self._curve)

    @cached_property
    def _constants(self) -> dict[Any, Any]:
        from qdsl.reports.derivation.evaluation import number

        weights, application = self._document.notation.in_force, self._application
        values = {name: column[self._at] for name, column in application.constants.items()}
        slots = {name: column[self._at] for name, column in application.slots.items()}
        values |= {name: weights.value[slot] for name, slot in slots.items() if not weights.pending[slot]}
        found = {symbols(name): number(float(value)) for name, value in values.items()}
        # The numbers that are no auxiliaries are the user's variables.
        for name in application.numbers.keys() - self._forms[-1].over:
            variable = self._document.notation.formula(Rows.of(application.numbers[name][[self._at]]))
            found[symbols(name)] = self._element.formula(variable).expr
        return found

    def _constants_after(self, passes: int) -> dict[Any, Any]:
        """M is derived for the last formula, and an earlier one may need more."""
        from qdsl.reports.derivation.evaluation import number

        form, weight, constants = self._forms[passes], symbols("M"), self._application.constants
        if form.over == self._forms[-1].over or not form.squares or weight not in self._constants:
            return self._constants
        least = (self._lowering.gain(form, constants) / constants["step"])[self._at]
        return self._constants | {weight: max(self._constants[weight], number(float(least)))}

    def _bits_of(self, symbol: int) -> tuple[float, Array]:
        expansion = self._compiled.layout.expansion
        return float(expansion.constant[symbol]), expansion.matrix[[symbol]].data

    def _encoding(self, name: str) -> tuple[float, float, list[int]]:
        """An auxiliary's value with all its bits at 0, its step, and the steps that each bit adds."""
        start, worth = self._lowering.auxiliary(self._application, name, self._at, self._bits_of)
        step = float(worth[worth > 0].min()) if len(worth) else 1.0
        return start, step, np.rint(worth / step).astype(np.int64).tolist()

    def _grid(self, name: str) -> Grid:
        if name == "t" and name not in self._application.numbers:  # a later pass removes it
            lo, hi = (float(self._application.constants[end][self._at]) for end in ("lo", "hi"))
            return lo, hi, 2
        start, step, whole = self._encoding(name)
        steps = max(whole) if 0 in whole else sum(whole)  # a one-hot slack has a bit for 0, and sets only one
        return start, start + step * steps, steps

    def _after(self, passes: int) -> Formula:
        form = self._forms[passes]
        residual = None if form.residual is None else form.residual.subs(self._constants)
        over = {symbols(name): self._grid(name) for name in form.over}
        return Formula(form.expr.subs(self._constants_after(passes)), over, residual, form.maximised)

    def _in_bits(self, spin: bool) -> Formula:
        from qdsl.reports.derivation.evaluation import number

        last, values, over = self._after(len(self._lowering.passes)), {}, dict[Any, Grid]()
        for symbol in last.over:
            start, step, whole = self._encoding(symbol.name)
            bits = [symbols(f"{'s' if spin else 'x'}_{symbol.name}_{k}") for k in range(len(whole))]
            over |= dict.fromkeys(bits, (-1.0 if spin else 0.0, 1.0, 1))
            values[symbol] = in_sympy(
                number(start), number(step), whole, list(map(as_spin, bits)) if spin else bits
            )
        residual = None if last.subject_to is None else last.subject_to.subs(values)
        return Formula(last.expr.subs(values), over, residual, last.maximised)
