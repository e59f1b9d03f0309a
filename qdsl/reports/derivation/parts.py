"""One label's share of the derivation: what was written, what the passes made of it, and its terms of H."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from qdsl.ir.arrays import Array, max_by
from qdsl.ir.origins import LOGIC
from qdsl.ir.problem import Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.reports.derivation.atoms import atom_lines
from qdsl.reports.derivation.curves import is_inline
from qdsl.reports.derivation.formulas import Family, Node, Ref
from qdsl.reports.derivation.indexing import Domain, groups
from qdsl.reports.derivation.lines import Line, bold, for_each
from qdsl.reports.derivation.printing import EQUALS, relation
from qdsl.reports.derivation.terms import Terms
from qdsl.tables import counted

_HEADINGS = {
    "atom": "Atom",
    "objective": "Objective",
    "distance": "Objective",
    "constraint": "Constraint",
    "encoding": "Valid patterns",
    "product": "Degree reduction",
}
_RELATIONS = {Sense.AT_MOST: "<=", Sense.BELOW: "<", Sense.UNEQUAL: "!="}
_REMARKS = {
    "restated": "it is found from where the condition holds, and not from its terms",
    "merged": "it is shared with the opposite limit on this sum, and breaking either pays both weights",
    "grouped": "it allows only for the room that can be left while the one-hot groups hold",
}
_NOTES = {
    "encoding": "it is 0 only where the bits stand for a number",
    "product": "it is 0 only where each auxiliary in it has that value",
}


def parts_of(terms: Terms, wanted: int | None) -> list[Part]:
    """Atoms come first, and the innermost first among them, so that each is defined before it is used."""
    notation, atoms = terms.notation, dict[int, list[int]]()
    for key, (label, node) in notation.atoms.items():
        if not is_inline(node):
            atoms.setdefault(label, []).append(key)
    kinds, order = notation.program.labels.kinds, list(_HEADINGS)
    products = {label for label, kind in enumerate(kinds) if kind == "product"}  # some need no penalty
    others = sorted(
        (terms.labels | products) - atoms.keys(), key=lambda label: (order.index(kinds[label]), label)
    )
    labels = [*atoms, *others] if wanted is None else [wanted]
    numbers = {label: at for at, label in enumerate((each for each in labels if each in terms.labels), 1)}
    is_sole = wanted is None and len(numbers) == 1
    words = {label: "H" if is_sole else f"H{at}" for label, at in numbers.items()}
    return [Part(terms, label, atoms.get(label, []), words.get(label)) for label in labels]


class Part:
    """``share`` is the symbol for its terms of H, if it has any."""

    def __init__(self, terms: Terms, label: int, atoms: list[int], word: str | None) -> None:
        self.terms, self.notation, self.label, self._atoms = terms, terms.notation, label, atoms
        self.kind = terms.program.labels.kinds[label]
        self.share = Family(partial(self.notation.names.fresh, word)) if word else None

    @cached_property
    def energy(self) -> Node:
        return self.terms.of(self.label)

    @cached_property
    def conditions(self) -> Array:
        program = self.notation.program
        return np.flatnonzero(program.labels.of_origin[program.problem.conditions.origin] == self.label)

    @property
    def heading(self) -> Line:
        heading, title = _HEADINGS[self.kind], self.notation.title(self.label)
        return Line([bold(heading), f" {title}" * (title != heading.lower())])

    @cached_property
    def lines(self) -> list[Line]:
        lines = [line for key in self._atoms for line in atom_lines(self.notation, self.notation.family(key))]
        lines += [*self._objective(), *self._statement(), *self._products()]
        if self.share:
            step = "penalty" if (note := self.note) else ""
            lines.append(Line([Ref(self.share), EQUALS, self.energy], (self.share,), step, note))
        flags = self.notation.program.enforcement.columns
        lines += [Line([remark]) for flag, remark in _REMARKS.items() if flags[flag][self.conditions].any()]
        return lines or [Line(["it has no terms"])]

    @property
    def note(self) -> str:
        """On its penalty."""
        program, rows = self.notation.program, self.conditions
        if not len(rows):
            has_penalty = any(block.slot.any() for block in self.terms.blocks(self.label))
            return _NOTES.get(self.kind, "") * has_penalty
        if (program.problem.conditions.sense[rows] == Sense.PENALTY).all():
            return "as written"
        priced = program.multipliers.take(
            ~program.multipliers.is_unwritten & (program.multipliers.value != 0)
        )
        return "it can be 0 only where the condition holds" + "; the last term is its multiplier's" * bool(
            np.isin(rows, priced.index).any()
        )

    def _objective(self) -> Iterator[Line]:
        """As it was written, unless that is how it stayed."""
        notation, problem, program = self.notation, self.notation.problem, self.notation.program
        own = np.flatnonzero(program.labels.of_origin[: problem.objective.count] == self.label)
        written = problem.objective.take(own).into(0 * own, 1)
        if not len(written.coef):
            return
        reached = problem.beneath(written)
        has_atom = any(reached[node.uses.ids].any() and not is_inline(node) for node in problem.nodes)
        is_added = program.symbols.role >= Role.AUXILIARY
        if (
            has_atom
            or written.degree > 2
            or any(is_added[each.rows.ids].any() for each in self.terms.blocks(self.label))
        ):
            lead = "in the objective it is " if self.kind == "atom" else "as written, it is "
            yield Line([lead, notation.formula(written)])

    def _statement(self) -> Iterator[Line]:
        notation, program, conditions = self.notation, self.notation.program, self.notation.problem.conditions
        live = self.conditions[conditions.rows.lengths[self.conditions] > 0]
        origins = np.unique(conditions.origin[live])
        if any((program.origins[each].detail or {}).get("relation") == LOGIC for each in origins):
            yield Line(["its logic is stated in numbers:"])
        for group in groups(conditions.sense[live]):
            own = conditions.take(live[group])
            domain = notation.indexer.domain(*notation.positioned(own.origin, own.element))
            sign = _RELATIONS.get(Sense(own.sense[0]), "==")
            for index, run in notation.indexer.runs(notation.settled(own.rows), domain):
                yield self._comparison(notation.settled(own.rows.take(index)), sign, run)
        idle = self.conditions[program.enforcement.least[self.conditions] == 0]
        violation = program.enforcement.violation[idle]
        fates = np.select(
            [violation == 0, np.isinf(violation)],
            ["always holding", "waiting for a placeholder"],
            "too fine to enforce",
        )
        for fate, count in Counter(fates.tolist()).items():
            yield Line([f"it has no terms for {counted(count, 'row')}, {fate}"])

    def _comparison(self, rows: Rows, sign: str, domain: Domain) -> Line:
        """With the constant on the right, and turned round if every term is negative."""
        indexer, left, right = self.notation.indexer, rows.only(~rows.is_constant), -rows.constants()
        if (left.coef < 0).all():
            left, right, sign = -left, -right, sign.replace("<", ">")
        sides = indexer.polynomial(left, domain), relation(sign), indexer.numbers(right, domain)
        return Line([*sides, for_each(domain)])

    def _products(self) -> Iterator[Line]:
        """What each auxiliary of degree reduction is, when it is at its best."""
        notation, program, start = self.notation, self.notation.program, len(self.notation.problem.symbols)
        for rule in program.rules if self.kind == "product" else ():
            if program.labels.of_origin[program.added.origin[rule.ids[0] - start]] != self.label:
                continue
            family = notation.family_of(rule.ids[0])
            verb = " stands for " if rule.rows.degree > 1 else " is the whole part of "
            degree = max_by(rule.rows.row, np.count_nonzero(rule.rows.ids, axis=0), len(rule.ids))
            for group in groups(degree):
                coords, rows = family.coords[notation.member[rule.ids[group]]], rule.rows.take(group)
                for index, run in notation.indexer.runs(
                    notation.settled(rows), notation.indexer.domain(family.axes, coords)
                ):
                    left = notation.indexer.each(family, coords[index], run)
                    yield Line([left, verb, notation.formula(rows.take(index), run), for_each(run)])
