"""A compiled model's symbols, bits, spins and weights, as named arrays."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, any_by, offsets
from qdsl.ir.axes import listed, quoted
from qdsl.ir.declaration import Declaration, printable
from qdsl.ir.derived import Formula
from qdsl.ir.problem import Node as Atoms
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.lowerings.atoms.extrema import as_capped_sums
from qdsl.reports.derivation.curves import definition, is_inline
from qdsl.reports.derivation.formulas import Axis, Data, Family, Name, Named, Node, Ref
from qdsl.reports.derivation.indexing import SCALAR, Domain, Indexer, groups, placed, ranks
from qdsl.reports.derivation.names import Names, visible
from qdsl.reports.derivation.printing import EQUALS, IN, progression, scripted, symbol
from qdsl.reports.explain import MEANINGS
from qdsl.tables import clipped
from qdsl.targets.qubo.compiled import Compiled

_SUFFIX = re.compile(r"_[0-9]+$")  # it tells an atom's kinks apart, as an index will here
_LETTERS = {"product": "w", "all": "w", "b": "capped"}  # b is for bits
_FROM_PASSES = ("t", "z1", "z2")  # the passes say what these are
_MAX_SCALARS = 24
_WEIGHTS = {Purpose.RESIDUAL: "M", Purpose.COMPLEMENT: "C"}


class Weighting(NamedTuple):
    """What a weight's symbol stands for. A multiplier has no slots."""

    slots: Array
    values: Array
    axes: tuple[Axis, ...]
    coords: Array


class Notation:
    """Past the program's own symbols come an id for each bit, and then one for each spin."""

    def __init__(self, compiled: Compiled, numbers_parts: bool) -> None:
        self._numbers_parts = numbers_parts
        self.in_force, self.quantization = compiled.weights, compiled.quantization
        self.compiled = compiled = compiled.unquantized
        self.program, self.layout = compiled.program, compiled.layout
        self.problem = as_capped_sums(self.program.problem)
        self.names = Names(self.problem.catalog.declarations)
        self.bit = Named(partial(self.names.fresh, *"bqxy"))
        self.spin = Named(partial(self.names.fresh, "s", "sigma"))
        self.weights: dict[Named, Weighting] = {}
        self._families: dict[int, Family] = {}
        self._declared: dict[int, Family] = {}
        self._weights: dict[tuple[int, int], tuple[Family | Data, Array]] = {}

        symbols, numbers = self.program.symbols, self._number_keys()
        self._kinds = kinds = int(numbers.max()) + 1
        of_bit, columns = numbers[self.layout.owner], len(symbols) + np.arange(self.layout.size)
        self.key = np.concatenate([numbers, of_bit + kinds, of_bit + 2 * kinds])
        self.member = ranks(self.key)
        self._members = np.argsort(self.key, kind="stable"), offsets(np.bincount(self.key))
        self.indexer = Indexer(self.names, self.key, self.member, self.family)

        def ids_of(is_own: Array, others: Array) -> Array:
            """A family of two-valued numbers may be its own bits, or its own spins."""
            mixed = any_by(of_bit[~(is_own & (self.layout.widths == 1))[self.layout.owner]], kinds)
            return np.where(mixed[of_bit], others, self.layout.owner)

        self.bit_ids = ids_of(symbols.is_binary, columns)
        self.spin_ids = ids_of(symbols.is_spin, columns + self.layout.size)
        views, matrix = np.flatnonzero(symbols.role == Role.VIEW), self.layout.expansion.matrix
        self._shown_as = np.arange(len(symbols))
        self._shown_as[views] = self.bit_ids[matrix.indices[matrix.indptr[views]]]

    def _number_keys(self) -> Array:
        """A key for each declaration, then for each node's atoms of one label, then for the auxiliaries."""
        catalog, added, of_origin = self.problem.catalog, self.program.added, self.program.labels.of_origin
        keys, count = np.zeros(len(self.program.symbols), dtype=np.int64), len(catalog.declarations) + 1
        keys[: catalog.starts[-1]] = np.repeat(
            [0, *_pooled(catalog.declarations)], np.diff([0, *catalog.starts])
        )
        self.atoms: dict[int, tuple[int, Atoms]] = {}
        for node in self.problem.nodes:
            for group in groups(label := of_origin[node.uses.origin]):
                keys[node.uses.ids[group]], self.atoms[count] = count, (int(label[group[0]]), node)
                count += 1
        for each in self.problem.derived:
            keys[each.ids], count = count, count + 1
        start = len(self.problem.symbols)
        own = np.flatnonzero(self.program.symbols.role[start:] == Role.AUXILIARY)
        names, which = np.unique(added.name[own], return_inverse=True)
        stem = np.unique([_SUFFIX.sub("", each) for each in names], return_inverse=True)[1][which]
        pairs = of_origin[added.origin[own]] * (len(names) + 1) + stem
        keys[start + own] = count + np.unique(pairs, return_inverse=True)[1]
        return keys

    def naming(self, word: str, label: int) -> Callable[[], Name]:
        """The symbols of one part share its number."""
        return partial(
            self.names.fresh, word, start=self._ordinals.get(label, 1) if self._numbers_parts else 1
        )

    @cached_property
    def _ordinals(self) -> dict[int, int]:
        """Of each atom among the atoms, and of each constraint among the constraints."""
        atoms = dict.fromkeys(label for label, node in self.atoms.values() if not is_inline(node))
        origins = self.problem.conditions.origin[self.program.enforcement.least > 0]
        constraints = np.unique(self.program.labels.of_origin[origins]).tolist()
        return {label: at for labels in (atoms, constraints) for at, label in enumerate(labels, 1)}

    def label_of(self, origin: int) -> int:
        return int(self.program.labels.of_origin[origin])

    def title(self, label: int) -> str:
        labels = self.program.labels
        return clipped(visible(labels.titles.shown(labels.names[label])), 60)

    # Polynomials

    @cached_property
    def _known(self) -> tuple[Array, Array]:
        symbols, bound = self.program.symbols, np.zeros(len(self.program.symbols), dtype=bool)
        bound[: len(self.compiled.problem.symbols)] = ~self.compiled.problem.symbols.is_open
        bound &= symbols.is_open
        return symbols.is_fixed | bound, np.where(bound, self.compiled.known, symbols.lower)

    def settled(self, rows: Rows) -> Rows:
        """With fixed variables and bound placeholders as numbers, and with views as the bits they show."""
        rows = rows.folded(*self._known)
        return replace(rows, ids=self._shown_as[rows.ids]).merged()

    def formula(self, rows: Rows, domain: Domain = SCALAR) -> Node:
        return self.indexer.polynomial(self.settled(rows), domain)

    def whole(self, family: Family) -> tuple[Ref, Domain]:
        """Its elements, all at once."""
        domain = self.indexer.domain(family.axes, family.coords)
        return self.indexer.each(family, family.coords, domain), domain

    def positioned(self, origin: Array, element: Array) -> tuple[tuple[Axis, ...], Array]:
        """Axes and coordinates, for elements of one label."""
        labels = self.program.labels
        return placed(labels.shapes[labels.of_origin[origin[0]]], labels.element(origin, element))

    # Families

    def family_of(self, id_: int) -> Family:
        return self.family(int(self.key[id_]))

    def family(self, key: int) -> Family:
        if key not in self._families:
            self._families[key] = self._made(key, self._ids(key))
        return self._families[key]

    def _ids(self, key: int) -> Array:
        order, starts = self._members
        return np.asarray(order[starts[key] : starts[key + 1]])

    def _made(self, key: int, ids: Array) -> Family:
        if key >= 2 * self._kinds:
            return self._spins(ids)
        if key >= self._kinds:
            return self._bits(self.family(key - self._kinds), ids)
        if key in self.atoms:
            return self._atoms(key, ids)
        if ids[0] >= len(self.problem.symbols):
            return self._auxiliaries(ids)
        if formula := self.problem.formula(ids[0]):
            return self._derived(formula, ids)
        declared = self.declared(key)
        if not self.compiled.shift[ids].any():
            return declared
        return replace(declared, naming=lambda: self.names.primed(declared.name), meaning=list)

    def _derived(self, formula: Formula, ids: Array) -> Family:
        axes, coords = placed((), ids)
        family = Family(partial(self.names.fresh, *"pq"), axes, list, ids, coords)
        family.meaning = lambda: [self.whole(family)[0], f" is {clipped(visible(formula.name))}, to be bound"]
        return family

    def declared(self, key: int) -> Family:
        """A variable as the user wrote it. The program may count it from another origin."""
        if key not in self._declared:
            catalog, ids = self.problem.catalog, self._ids(key)
            first, *others = catalog.declarations_of(ids)
            if others:
                labels = [visible(printable(each.name)) for each in (first, *others)]
                if len(set(labels)) < len(labels):
                    labels = [visible(quoted(each.name)) for each in (first, *others)]
                axes, coords = (Axis(len(ids), tuple(labels)),), np.arange(len(ids))[:, None]
                family = Family(partial(self.names.fresh, *"xy"), axes, list, ids, coords)
            else:
                own, coords = placed(first.shape, ids - ids[0])
                family = Family(partial(self.names.of_user, first), own, list, ids, coords)
            family.meaning = lambda: [self.whole(family)[0], self.values_of(family)]
            self._declared[key] = family
            for index in self.whole(family)[1].indices:
                symbol(index)  # its axes get the first letters, in order
        return self._declared[key]

    def is_declared(self, named: Named) -> bool:
        return (
            isinstance(named, Family)
            and len(named.ids) > 0
            and named is self._declared.get(self.key[named.ids[0]])
        )

    def values_of(self, variable: Family) -> list[Any]:
        catalog, symbols, ids = self.problem.catalog, self._as_written, variable.ids
        if symbols.role[ids[0]] == Role.PLACEHOLDER:
            return [", to be bound"]
        if catalog.declarations_of(ids)[0].definition:
            return [", which an equality defines"]
        choices = catalog.choices(int(ids[0]))
        return [self._grid(symbols, variable), [f", a position in {listed(choices)}"] * bool(choices)]

    @cached_property
    def _as_written(self) -> Symbols:
        return self.problem.catalog.symbols()

    def node(self, family: Family) -> Atoms:
        """The atoms of a family, in its order."""
        node = self.atoms[int(self.key[family.ids[0]])][1]
        own = np.flatnonzero(self.key[node.uses.ids] == self.key[family.ids[0]])
        return node.take(own[np.argsort(node.uses.ids[own])])

    def _atoms(self, key: int, ids: Array) -> Family:
        label, node = self.atoms[key]
        family = Family(self.naming("y" if is_inline(node) else "f", label), ids=ids)
        node = self.node(family)
        family.axes, family.coords = self.positioned(node.uses.origin, node.uses.element)
        if is_inline(node) and len(ids) > 1 and not self.program.labels.shapes[label]:
            columns = self.indexer.domain_of(self.settled(node.args[0])).columns
            family.axes = tuple(each.axis for each in columns)
            family.coords = np.column_stack([*columns.values()])

        def meaning() -> list[Any]:
            ref, domain = self.whole(family)
            if not is_inline(node):
                return [ref, f" is the value of {self.title(label)}"]
            return [ref, EQUALS, definition(node, [self.formula(node.args[0], domain)], self.indexer, domain)]

        family.meaning = meaning
        return family

    def _auxiliaries(self, ids: Array) -> Family:
        added = self.program.added.take(ids - len(self.problem.symbols))
        stem, kind = _SUFFIX.sub("", added.name[0]), self.program.origins[added.origin[0]].kind
        axes, coords = self.positioned(added.origin, added.element)
        family = Family(
            self.naming(_LETTERS.get(stem, stem), self.label_of(added.origin[0])), axes, list, ids, coords
        )
        purpose = MEANINGS.get(stem, "an auxiliary of {}").format(f"the {kind}")
        if kind == "product":
            purpose = "from degree reduction"
        remark = f", {purpose}" * (stem not in _FROM_PASSES)
        family.meaning = lambda: [self.whole(family)[0], self._grid(self.program.symbols, family), remark]
        return family

    def _grid(self, symbols: Symbols, family: Family) -> list[Any]:
        ids, columns = family.ids, (symbols.lower, symbols.upper, symbols.step)
        lower, upper, step = (
            self.indexer.numbers(each[ids], self.whole(family)[1], "uvLU") for each in columns
        )
        if isinstance(lower, float) and isinstance(upper, float) and isinstance(step, float):
            return [IN, progression(lower, step, upper, int(symbols.steps[ids[0]]))]
        return [" from ", lower, " to ", upper, " in steps of ", step]

    def _bits(self, numbers: Family, ids: Array) -> Family:
        columns = ids - len(self.program.symbols)
        owner = self.layout.owner[columns]
        axes = numbers.axes
        coords = numbers.coords[self.member[owner]]
        position = columns - self.layout.first[owner]
        if position.any():
            axes = (*axes, Axis(int(position.max()) + 1, of_bits=True))
            coords = np.column_stack([coords, position])
        family = Family(partial(_marked, self.bit, numbers), axes, list, ids, coords, bits_of=numbers)
        family.meaning = lambda: [self.whole(family)[0], " is a bit of ", symbol(numbers)]
        return family

    def _spins(self, ids: Array) -> Family:
        bit_ids = self.bit_ids[ids - len(self.program.symbols) - self.layout.size]
        bits = self.family_of(bit_ids[0])
        naming = partial(_marked, self.spin, bits.bits_of or bits)
        return Family(naming, bits.axes, list, ids, bits.coords[self.member[bit_ids]], spins_of=bits)

    def column(self, id_: int) -> int:
        """Of a bit or a spin."""
        count = len(self.program.symbols)
        return self.layout.column(id_) if id_ < count else (id_ - count) % self.layout.size

    # Weights

    @cached_property
    def _slot_keys(self) -> Array:
        """A key for each label's weights of one purpose, and −1 for those that weigh nothing."""
        slots, used = self.program.slots, np.zeros(len(self.program.slots), dtype=bool)
        for block in self.program.blocks:
            used[block.slot[block.rows.lengths > 0]] = True
        for application in self.program.applications:
            for column in application.slots.values():
                used[column] = True
        return np.where(used, self.program.labels.of_origin[slots.origin] * 256 + slots.purpose, -1)

    def sorts_of(self, slots: Array) -> list[Array]:
        """The positions of the slots that share a symbol."""
        return groups(self._slot_keys[slots])

    def weight(self, slots: Array, domain: Domain) -> Ref:
        label, purpose = divmod(int(self._slot_keys[slots[0]]), 256)
        if (label, purpose) not in self._weights:
            every = np.flatnonzero(self._slot_keys == self._slot_keys[slots[0]])
            table, weights = self.program.slots, self.in_force
            where = self.positioned(table.origin[every], table.element[every])
            word, is_pending = _WEIGHTS.get(Purpose(purpose), "lambda"), bool(weights.pending[every].any())
            weighting = Weighting(every, weights.value[every], *where)
            self._weights[label, purpose] = (
                self.constant(self.naming(word, label), weighting, is_pending),
                every,
            )
        array, every = self._weights[label, purpose]
        return self.pick(array, np.searchsorted(every, slots), domain)

    def constant(
        self, naming: Callable[[], Name], weighting: Weighting, is_pending: bool = False
    ) -> Family | Data:
        """It needs no index if its values are all the same."""
        _, values, axes, coords = weighting
        if is_pending:
            array: Family | Data = Family(naming, axes)
        elif np.ptp(values):
            order = np.lexsort(coords.T[::-1])
            array = Data(naming, axes, values[order], coords[order])
        else:
            array = Data(naming, (), np.asarray(values[0]))
        self.weights[array] = weighting
        return array

    def pick(self, array: Family | Data, members: Array, domain: Domain) -> Ref:
        return (
            self.indexer.each(array, self.weights[array].coords[members], domain)
            if array.axes
            else Ref(array)
        )


def _pooled(declarations: list[Declaration]) -> list[int]:
    """A key for each. Many scalars of one kind, as a file gives them, are one array labelled by name."""
    kinds = [
        None if each.shape or each.choices or each.definition or each.kind == "Placeholder" else each.kind
        for each in declarations
    ]
    first = {
        kind: kinds.index(kind) + 1 for kind, count in Counter(kinds).items() if kind and count > _MAX_SCALARS
    }
    return [first.get(kind or "", key) for key, kind in enumerate(kinds, 1)]


def _marked(letter: Named, numbers: Family) -> Name:
    return letter.name._replace(sup=f"{letter.name.sup} {scripted(numbers.name)}".strip())
