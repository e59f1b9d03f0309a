"""A problem on its way to a QUBO. Each pass takes a program and returns a new one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, spread
from qdsl.ir.intervals import Interval
from qdsl.ir.origins import Labels, Origin
from qdsl.ir.problem import Problem
from qdsl.ir.records import cached_property, record
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role, Symbols, Table
from qdsl.ir.tags import Tag

UNIT = 0  # the slot whose weight is 1; condition i has slot i + 1


class Purpose(Tag):
    """What a weight is for."""

    FACTOR = 0  # nothing to choose: 1, or a product of placeholders
    CONDITION = 1
    RESIDUAL = 2  # an atom's M
    COMPLEMENT = 3  # keeps one of z1 and z2 at zero
    PRODUCT = 4
    ONE_HOT = 5
    DOMAIN_WALL = 6
    ORDER = 7  # keeps a domain wall valid for an atom that reads its single bits


@dataclass(frozen=True, eq=False)
class Slots(Table):
    """The weights. Each is ``factor`` times ``weight`` where ``given``, or else times a derived one."""

    purpose: Array
    origin: Array
    element: Array
    factor: Rows
    given: Array
    weight: Rows


@record
class Block:
    """``Σ weight[slot] · gain · rows``, or the same with each row squared."""

    rows: Rows
    squared: bool
    gain: Array
    slot: Array
    origin: Array

    def take(self, index: Array) -> Block:
        return Block(
            self.rows.take(index), self.squared, self.gain[index], self.slot[index], self.origin[index]
        )


@dataclass(frozen=True, eq=False)
class Added(Table):
    """The symbols that passes added. A view is bit ``position`` of the symbol ``owner``."""

    origin: Array
    element: Array
    name: Array
    owner: Array
    position: Array


@dataclass(frozen=True, eq=False)
class Rule:
    """The best values of auxiliary numbers: the grid points nearest to ``rows``.

    With ``sign``, the upper end where the row is positive. With a ``slot``, the slack of a kink: each unit
    short of the row saves ``saving``, each unit past it costs ``cost``, and the miss squared the weight.
    """

    ids: Array
    rows: Rows
    sign: bool = False
    saving: Array | None = None
    cost: Array | None = None
    slot: Array | None = None


@dataclass(frozen=True, eq=False)
class Needs(Table):
    """What the weights of atoms must outweigh, in order of ``slot``.

    Slacks that are false by r pay at least r² there, and move the value of ``atom`` by ``lower``·r to
    ``upper``·r. If they are ``on_grid``, r is a multiple of ``step``. Other terms use a ``shared`` value;
    any other is a term of H under the slot's factor. For an invalid domain wall, r is 1.
    """

    slot: Array
    atom: Array
    shared: Array
    lower: Array
    upper: Array
    step: Array
    on_grid: Array
    overrun: Array  # how far the argument can pass the end of a slack's range, which forces r on it


@dataclass(frozen=True, eq=False)
class Application(Table):
    """One lowering, as the derivation shows it. The dictionaries are keyed by its form's symbols."""

    atom: Array
    origin: Array
    element: Array
    sign: Array  # −1 for a concave kink, which is minus a convex one
    lowering: str
    constants: dict[str, Array]
    numbers: dict[str, Array]
    slots: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Enforcement(Table):
    """How each condition is penalised."""

    least: Array  # the least cost of a violation at weight 1; 0 where the condition always holds
    violation: Array  # how large a violation may go unpunished; infinite where nothing is known
    feasible_cost: Array  # the most that a feasible point may pay at weight 1
    restated: Array  # whether its penalty was found from where it holds, and not from its terms
    merged: Array  # whether it shares its penalty with the opposite limit on its sum
    grouped: Array  # whether it may pay while it holds, if a one-hot group is broken

    def copy(self) -> Enforcement:
        return Enforcement(**{name: column.copy() for name, column in self.columns.items()})


@dataclass(frozen=True, eq=False)
class Reliance(Table):
    """The product weighted by ``slot`` is part of a monomial, with ``coef``, in one of the blocks' rows."""

    slot: Array
    row: Array
    coef: Rows


@dataclass(frozen=True, eq=False)
class Multipliers(Table):
    """Conditions ``index`` as n = 0 or n <= 0, in grid indices, where a unit of n is worth ``step``.

    The penalty lets n fall to ``-room``, and each unit of n has the multiplier ``value``.
    """

    index: Array
    n: Rows
    step: Array
    equal: Array
    room: Array
    value: Array

    @property
    def has_slack(self) -> Array:
        return np.asarray(self.room > 1)

    @property
    def is_unwritten(self) -> Array:
        """Two values need no slack. Then the multiplier has no term, and the weight covers it."""
        return np.asarray(self.room == 1)

    @property
    def may_undercut(self) -> Array:
        """The term is negative where the slack is false, or where ``room`` was cut so that it must be."""
        return np.asarray(~self.equal & ~self.is_unwritten)

    def terms(self, symbols: Symbols) -> Rows:
        """What the multipliers add to the energy with every slack at 0, which is the least, as one row."""
        terms = self.n * np.where(self.is_unwritten, 0.0, self.value)
        return symbols.from_index(terms.as_one().merged())


NO_MULTIPLIERS = Multipliers.filled(0, index=0, n=Rows.zeros(0), step=0.0, equal=False, room=0, value=0.0)
_ONE = Rows.constant(np.ones(1))
_FIRST_PURPOSES = np.array([Purpose.FACTOR, Purpose.CONDITION])
_NONE_ADDED = Added.filled(0, origin=0, element=0, name="", owner=0, position=0)
_NO_RELIANCE = Reliance.filled(0, slot=0, row=0, coef=Rows.zeros(0))
_NO_NEEDS = Needs.filled(
    0, slot=0, atom=0, shared=False, lower=0.0, upper=0.0, step=0.0, on_grid=False, overrun=0.0
)


@record
class Program:
    """The energy is the blocks plus the problem's pairwise terms.

    ``ranges`` bounds each symbol when the auxiliaries are at their best, and ``relaxed`` for any bits at all.
    An atom's lowering is the polynomial ``values``; it is off by at most ``rounding`` on its own account,
    and by ``drift`` with the atoms inside it.
    """

    problem: Problem
    symbols: Symbols
    origins: tuple[Origin, ...]
    slots: Slots
    ranges: Interval
    relaxed: Interval
    values: Rows
    rounding: Array
    drift: Array
    enforcement: Enforcement
    added: Added = _NONE_ADDED
    reliance: Reliance = _NO_RELIANCE
    needs: Needs = _NO_NEEDS
    multipliers: Multipliers = NO_MULTIPLIERS
    blocks: tuple[Block, ...] = ()
    rules: tuple[Rule, ...] = ()
    applications: tuple[Application, ...] = ()
    provisional: bool = False  # whether it must be lowered again once its placeholders are known

    @staticmethod
    def start(problem: Problem, violation: Array) -> Program:
        symbols, conditions, size = problem.symbols, problem.conditions, len(problem.symbols)
        count = len(conditions)
        slots = Slots(
            purpose=_FIRST_PURPOSES.repeat([1, count]),
            origin=np.concatenate([[0], conditions.origin]),
            element=np.concatenate([[0], conditions.element]),
            factor=Rows.constant(np.ones(count + 1)),
            given=np.concatenate([[True], conditions.given]),
            weight=Rows.stack([_ONE, conditions.weight]),
        )
        return Program(
            problem=problem,
            symbols=symbols,
            origins=problem.origins,
            slots=slots,
            ranges=symbols.box,
            relaxed=symbols.relaxed_box,
            values=Rows.zeros(size),
            rounding=np.zeros(size),
            drift=np.zeros(size),
            enforcement=Enforcement(
                least=np.zeros(count),
                violation=violation,
                feasible_cost=np.zeros(count),
                restated=np.zeros(count, bool),
                merged=np.zeros(count, bool),
                grouped=np.zeros(count, bool),
            ),
        )

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.origins)

    @property
    def priced_block(self) -> int | None:
        """The position of the block whose gains are the multipliers, if any has a term."""
        rows = self.multipliers
        origins = self.problem.conditions.origin[rows.index[~rows.is_unwritten]]
        for position, block in enumerate(self.blocks if len(origins) else ()):
            if not block.squared and (block.slot == UNIT).all() and np.array_equal(block.origin, origins):
                return position
        return None

    def with_multipliers(self, values: Array) -> Program:
        """The same lowering with other values for its ``multipliers``."""
        blocks, rows = list(self.blocks), replace(self.multipliers, value=values)
        if (position := self.priced_block) is not None:
            blocks[position] = replace(blocks[position], gain=values[~rows.is_unwritten])
        return replace(self, multipliers=rows, blocks=tuple(blocks))

    def lowered(self, rows: Rows) -> Rows:
        """Polynomials of the problem, with each atom's lowering in its place."""
        if not self.problem.nodes:
            return rows
        is_atom = self.symbols.role == Role.ATOM
        with_atoms = rows.holding(is_atom) > 0
        if not np.count_nonzero(with_atoms):
            return rows
        touched = rows.only(with_atoms)
        if rows.degree == 1:
            replaced = (self.values.take(touched.ids[0]) * touched.coef).into(touched.row, rows.count)
        else:
            atoms = np.unique(touched.ids[is_atom[touched.ids]])
            replaced = touched.substitute(atoms, self.values.take(atoms), self.symbols.simplify)
        return self.symbols.simplify(rows.only(~with_atoms) + replaced)


_fields = attrgetter(*Program.__match_args__)


class Draft:
    """The program that a pass is building."""

    def __init__(self, program: Program) -> None:
        self.program = program

    @property
    def symbols(self) -> Symbols:
        return self.program.symbols

    def update(self, **changes: Any) -> None:
        self.program = Program(*_fields(self.program))  # `replace` takes five times as long
        for name, value in changes.items():
            setattr(self.program, name, value)

    def add_origin(self, origin: Origin) -> int:
        self.update(origins=(*self.program.origins, origin))
        return len(self.program.origins) - 1

    def _add_symbols(self, symbols: Symbols, added: Added) -> Array:
        program = self.program
        self.update(
            symbols=Symbols.joined([program.symbols, symbols]),
            added=Added.joined([program.added, added]) if len(program.added) else added,
            ranges=program.ranges.extended(symbols.box),
            relaxed=program.relaxed.extended(symbols.relaxed_box),
        )
        return np.arange(len(program.symbols), len(self.symbols))

    def add_numbers(
        self,
        name: Any,
        origin: Any,
        element: Array,
        upper: Any,
        steps: Any,
        lower: Any = 0.0,
        code: Any = Code.BINARY,
    ) -> Array:
        """``AUTO`` is binary. A later pass keeps the patterns of other codes valid."""
        added = Added.filled(len(element), origin=origin, element=element, name=name, owner=0, position=0)
        symbols = Symbols.new(len(element), Role.AUXILIARY, lower, upper, steps)
        np.copyto(symbols.code, code, "unsafe", where=code != Code.AUTO)
        return self._add_symbols(symbols, added)

    def views(self, owner: Array, position: Array) -> Array:
        """Symbols for single bits of numbers, each made once."""
        wanted, inverse = np.unique(owner << 32 | position, return_inverse=True)
        new = np.setdiff1d(wanted, self._view_keys(), assume_unique=True)  # only 0 repeats, and is no view
        added = Added.filled(
            len(new), origin=0, element=0, name="", owner=new >> 32, position=new & 0xFFFFFFFF
        )
        self._add_symbols(Symbols.new(len(new), Role.VIEW, 0.0, 1.0), added)
        keys = self._view_keys()
        order = np.argsort(keys)
        return np.asarray(
            len(self.program.problem.symbols) + order[np.searchsorted(keys[order], wanted)][inverse]
        )

    def _view_keys(self) -> Array:
        return np.asarray(self.program.added.owner << 32 | self.program.added.position)

    def add_slots(
        self,
        purpose: Purpose,
        origin: Any,
        element: Array,
        factor: Rows | None = None,
        weight: Any = np.nan,
        times: Array | None = None,
    ) -> Array:
        """A given ``weight`` is multiplied by the symbols ``times``."""
        count, before = len(element), self.program.slots
        weight = spread(weight, count, float)
        given = Rows.constant(np.where(np.isnan(weight), 0.0, weight))
        if times is not None and times.any():
            given = self.symbols.simplify(given * Rows.of(times))
        slots = Slots.filled(
            count,
            purpose=purpose,
            origin=origin,
            element=element,
            factor=Rows.constant(np.ones(count)) if factor is None else factor,
            given=~np.isnan(weight),
            weight=given,
        )
        self.update(slots=Slots.joined([before, slots]))
        return np.arange(len(before), len(before) + count)

    def add_block(
        self, rows: Rows, origin: Any, slot: Any = UNIT, gain: Any = 1.0, squared: bool = False
    ) -> None:
        if len(rows.coef):
            columns = spread(gain, rows.count, float), spread(slot, rows.count), spread(origin, rows.count)
            self.update(blocks=(*self.program.blocks, Block(rows, squared, *columns)))

    def add_needs(self, needs: Needs) -> None:
        self.update(needs=Needs.joined([self.program.needs, needs]) if len(self.program.needs) else needs)

    def add_rule(self, rule: Rule) -> None:
        if len(rule.ids):
            self.update(rules=(*self.program.rules, rule))
