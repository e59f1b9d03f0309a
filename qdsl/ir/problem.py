"""What the user asked for, before any lowering: an objective, atoms and conditions over symbols."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qdsl.ir import tolerance
from qdsl.ir.arrays import Array, max_by, times
from qdsl.ir.catalog import Catalog
from qdsl.ir.curves import Curve, Discrete, Square
from qdsl.ir.derived import Derived, Formula
from qdsl.ir.grids import common_unit
from qdsl.ir.intervals import Interval
from qdsl.ir.origins import Origin, titles_of
from qdsl.ir.records import cached_property, record
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role, Symbols, Table
from qdsl.ir.tags import Tag

_SORT_LIMIT = 50_000  # a longer quadratic is left for the sparse matrix that will merge it anyway


class Sense(Tag):
    """How a row compares with zero."""

    EQUAL = 0
    AT_MOST = 1
    BELOW = 2
    UNEQUAL = 3
    PENALTY = 4  # equal, and the row is its own penalty

    def fails(self, residual: Array) -> Array:
        """With no tolerance."""
        compare = (np.not_equal, np.greater, np.greater_equal, np.equal, np.not_equal)[self]
        return np.asarray(compare(residual, 0.0))


@dataclass(frozen=True, eq=False)
class Pairwise:
    """``factor · Σ_b scale[b] Σ_{i<j} matrix[i, j] · x[ids[b, i]] · x[ids[b, j]]``, kept unexpanded.

    The matrix is symmetric with a zero diagonal, the symbols are distinct variables, and the factor is
    one row in placeholders.
    """

    matrix: Array
    ids: Array
    scale: Array
    factor: Rows
    origin: int

    @property
    def terms(self) -> int:
        batches, length = self.ids.shape
        return int(batches * length * (length - 1) // 2)

    def expanded(self) -> Rows:
        """As one row, without the factor."""
        i, j = np.nonzero(np.triu(self.matrix, 1))
        ids = np.stack([self.ids[:, i].ravel(), self.ids[:, j].ravel()])
        coef = np.outer(self.scale, self.matrix[i, j]).ravel()
        return Rows(1, np.zeros(len(coef), dtype=np.int64), ids, coef)

    def evaluate(self, values: Array) -> Array:
        """Without the factor."""
        total = np.zeros(values.shape[1])
        for ids, scale in zip(self.ids, self.scale, strict=True):
            x = values[ids]
            total += 0.5 * scale * np.einsum("is,is->s", x, self.matrix @ x)
        return total

    def slopes(self, box: Interval) -> Interval:
        """The range of the derivative along each of ``ids``, flattened."""
        lower, upper = box.lower[self.ids], box.upper[self.ids]
        positive = self.matrix if self.matrix.min() >= 0 else np.maximum(self.matrix, 0)
        spread = (upper - lower) @ positive
        field = Interval((upper @ self.matrix - spread).ravel(), (lower @ self.matrix + spread).ravel())
        return field * np.repeat(self.scale, self.ids.shape[1]) * self.factor.bounds(box)

    def bounds(self, box: Interval) -> Interval:
        halves = self.slopes(box) * box[self.ids.ravel()] * np.asarray(0.5)
        return halves.summed(np.zeros(self.ids.size, dtype=np.intp), 1)


@dataclass(frozen=True, eq=False)
class Uses(Table):
    """The elements of some atoms. Where the user left it out, ``weight`` is NaN and another option is 0."""

    ids: Array
    parameters: Array
    origin: Array
    element: Array
    bits: Array
    weight: Array
    wolfe: Array
    encoding: Array  # of its slacks
    t_bits: Array
    z_max: Array
    weight_factor: Array  # the symbol that multiplies ``weight``: a placeholder, or ONE

    @property
    def is_free(self) -> Array:
        """Whether the user asked for no form in particular."""
        return np.asarray(
            ~self.wolfe & (self.bits == 0) & np.isnan(self.weight) & (self.encoding == Code.AUTO)
        )


@dataclass(frozen=True, eq=False)
class Node:
    """Symbols ``uses.ids`` are ``curve(*args)``, where the arguments mention only earlier nodes."""

    curve: Curve
    args: tuple[Rows, ...]
    uses: Uses

    def take(self, index: Array) -> Node:
        return Node(self.curve, tuple(arg.take(index) for arg in self.args), self.uses.take(index))


@dataclass(frozen=True, eq=False)
class Conditions(Table):
    """``rows <sense> 0``. Where ``given``, the user's weight is a row in placeholders."""

    sense: Array
    rows: Rows
    origin: Array
    element: Array
    given: Array
    weight: Rows
    tolerance: Array
    encoding: Array  # of its slack
    bits: Array  # a cap on its slack's bits, or 0

    def fail(self, residuals: Array, allowed: Array) -> Array:
        """Which conditions fail, from a column of residuals for each sample, if they may miss by so much."""
        return fail(self.sense[:, None], residuals, allowed)


def fail(sense: Array, residuals: Array, allowed: Array) -> Array:
    above, below = residuals > allowed, residuals < -allowed
    outside = (above & (sense != Sense.BELOW)) | (below & (sense != Sense.AT_MOST))
    return np.asarray(outside != ((sense == Sense.BELOW) | (sense == Sense.UNEQUAL)))


class Caveat(NamedTuple):
    """Why a part of H in an old file may not be as it was written, and how far that may move an energy."""

    label: str
    reason: str
    error: float


@record
class Problem:
    """``objective`` has a row for each origin."""

    catalog: Catalog
    symbols: Symbols
    origins: tuple[Origin, ...]
    objective: Rows
    pairwise: tuple[Pairwise, ...]
    nodes: tuple[Node, ...]
    conditions: Conditions
    caveats: tuple[Caveat, ...] = ()
    derived: tuple[Derived, ...] = ()  # each mentions only placeholders, and those before it

    def formula(self, symbol: int) -> Formula | None:
        return next((each.formula for each in self.derived if symbol in each.ids), None)

    def name(self, symbol: int) -> Hashable:
        """That of a variable or a placeholder."""
        return formula.name if (formula := self.formula(symbol)) else self.catalog.label(symbol)

    def title(self, origin: int) -> str:
        """What a message calls a part of H."""
        return titles_of(self.origins).shown(self.origins[origin].label)

    def beneath(self, *roots: Rows) -> Array:
        """Which symbols the rows depend on, directly or through atoms."""
        reached = np.zeros(len(self.symbols), dtype=bool)
        for rows in roots:
            reached[rows.ids] = True
        for node in reversed(self.nodes):
            live = reached[node.uses.ids]
            for arg in node.args:
                reached[arg.ids[:, live[arg.row]]] = True
        return reached

    def above(self, marked: Array) -> Array:
        """The marked symbols, and the atoms that depend on them."""
        reached = marked.copy()
        for node in self.nodes if self.nodes and marked.any() else ():
            for arg in node.args:
                reached[node.uses.ids] |= arg.touching(reached)
        return reached

    def mentioned(self) -> Array:
        factors = [block.factor for block in self.pairwise]
        reached = self.beneath(self.objective, self.conditions.rows, self.conditions.weight, *factors)
        for block in self.pairwise:
            reached[block.ids] = True
        for node in self.nodes if self.derived else ():
            reached[node.uses.weight_factor[reached[node.uses.ids]]] = True
        for each in reversed(self.derived):
            reached[each.rows.ids[:, reached[each.ids][each.rows.row]]] = True
        return reached

    @property
    def has_constant_objective(self) -> bool:
        return not self.pairwise and bool(
            np.count_nonzero(self.objective.is_constant) == len(self.objective.coef)
        )

    @cached_property
    def unbound(self) -> Array:
        """The placeholders that still need a value."""
        open_ = self.symbols.is_open
        return (open_ & self.mentioned() if np.count_nonzero(open_) else open_).nonzero()[0]

    @property
    def awaited(self) -> Array:
        """Those of them that were declared, from which the others follow."""
        return np.asarray(self.unbound[self.unbound < self.catalog.starts[-1]])

    @cached_property
    def shaping(self) -> Array:
        """The symbols whose ranges decide a lowering: those beneath a condition, or an atom but a square."""
        args = [arg for node in self.nodes if not isinstance(node.curve, Square) for arg in node.args]
        return self.beneath(self.conditions.rows, *args)

    def mapped(self, change: Callable[[Rows], Rows]) -> Problem:
        """With every polynomial changed."""
        conditions = self.conditions
        return replace(
            self,
            objective=change(self.objective),
            pairwise=tuple(replace(each, factor=change(each.factor)) for each in self.pairwise),
            nodes=tuple(replace(node, args=tuple(map(change, node.args))) for node in self.nodes),
            conditions=replace(conditions, rows=change(conditions.rows), weight=change(conditions.weight)),
        )

    def covering(self, written: Rows) -> Problem:
        """With tolerances that cover the rounding of the conditions' terms as they were ``written``."""
        if not written.count or tolerance.is_exact(self, written):
            return self
        return self.tolerating(self.noise.tolerances(written))

    def tolerating(self, misses: Array) -> Problem:
        if np.count_nonzero(misses <= self.conditions.tolerance) == len(self.conditions):
            return self
        widest = np.maximum(self.conditions.tolerance, misses)
        return replace(self, conditions=replace(self.conditions, tolerance=widest))

    @cached_property
    def noise(self) -> tolerance.Noise:
        return tolerance.Noise.of(self)

    def step_sizes(self, rows: Rows) -> Array:
        """About how far each monomial moves when a variable beneath it moves by one step."""
        reads_atoms = self.nodes and np.count_nonzero(self.symbols.role[rows.ids] == Role.ATOM)
        return rows.sizes(self.strides if reads_atoms else self._own_strides)

    @cached_property
    def _own_strides(self) -> Array:
        symbols = self.symbols
        return np.where(symbols.is_number | symbols.is_open, symbols.stride, np.abs(symbols.lower))

    @cached_property
    def strides(self) -> Array:
        """About how far each symbol moves when a variable beneath it moves by one step."""
        sizes = self._own_strides.copy()
        for node in self.nodes:
            box = self.ranges
            if isinstance(node.curve, Discrete):
                unit = common_unit(node.curve.heights(node.uses.parameters))
                sizes[node.uses.ids] = np.where(np.isnan(unit), box.width[node.uses.ids], unit)
                continue
            terms = Rows.total([arg.varying for arg in node.args], len(node.uses))
            step = max_by(terms.row, terms.sizes(sizes), terms.count)
            if isinstance(node.curve, Square):
                slope = step
            else:
                slope = node.curve.slopes([arg.bounds(box) for arg in node.args], node.uses.parameters)[
                    0
                ].magnitude
            sizes[node.uses.ids] = times(slope, step)
        return sizes

    def simplified(self) -> Problem:
        """In canonical form, and without the atoms that nothing uses."""
        if not self.has_long_objective:
            return self.mapped(self.symbols.simplify).pruned()
        quadratic, others = self.quadratic_apart()
        rest = replace(self, objective=others).mapped(self.symbols.simplify)
        return replace(rest, objective=quadratic + rest.objective).pruned()

    @property
    def has_long_objective(self) -> bool:
        return len(self.objective.coef) > _SORT_LIMIT

    def quadratic_apart(self) -> tuple[Rows, Rows]:
        """The objective's terms in at most two numbers, which may stay unsorted, and its others."""
        objective, special = self.objective, ~self.symbols.is_number
        special[0] = False
        plain = (objective.holding(special) == 0) & ~objective.ids[2:].any(axis=0)
        quadratic = objective.only(plain)
        return replace(quadratic, ids=quadratic.ids[:2]), objective.only(~plain)

    def pruned(self) -> Problem:
        """Without the atoms that nothing uses."""
        if not self.nodes:
            return self
        used = self.mentioned()
        kept = [(node, np.flatnonzero(used[node.uses.ids])) for node in self.nodes]
        nodes = (node if len(live) == len(node.uses) else node.take(live) for node, live in kept if len(live))
        return replace(self, nodes=tuple(nodes))

    @cached_property
    def ranges(self) -> Interval:
        """The range of every symbol, atoms included."""
        box = self.symbols.box.copy()
        for node in self.nodes:
            args = [arg.bounds(box) for arg in node.args]
            box[node.uses.ids] = node.curve.bounds(args, node.uses.parameters)
        return box

    def objective_bounds(self, box: Interval) -> tuple[float, float]:
        parts = [self.objective.bounds(box), *(block.bounds(box) for block in self.pairwise)]
        return float(sum(part.lower.sum() for part in parts)), float(sum(part.upper.sum() for part in parts))

    def backpropagate(self, box: Interval, slopes: Interval) -> Interval:
        """The range of a function's slope along every symbol, from its slopes with the atoms held."""
        for node in reversed(self.nodes):
            outer = slopes[node.uses.ids]
            inner = node.curve.slopes([arg.bounds(box) for arg in node.args], node.uses.parameters)
            for arg, slope in zip(node.args, inner, strict=True):
                slopes += arg.gradient(box, outer * slope)
        return slopes

    def values_at(self, ids: Array, index: Array) -> Array:
        """Every symbol's value, a column per sample, with the numbers ``ids`` at grid points ``index``."""
        values = np.empty((len(self.symbols), index.shape[1]))
        values[:] = np.where(self.symbols.is_open, 0.0, self.symbols.lower)[:, None]
        values[ids] = index if self.symbols.is_binary[ids].all() else self.symbols.value_at(ids, index)
        self.catalog.evaluate_definitions(values)
        self.evaluate_atoms(values)
        return values

    def evaluate_atoms(self, values: Array) -> None:
        """Fill in the atoms' rows of ``values`` from the variables'."""
        for node in self.nodes:
            args = [arg.evaluate(values) for arg in node.args]
            values[node.uses.ids] = node.curve.value(args, node.uses.parameters)

    def evaluate_objective(self, values: Array) -> Array:
        total = self.objective.as_one().evaluate(values)[0]
        for block in self.pairwise:
            total += block.factor.evaluate(values)[0] * block.evaluate(values)
        return np.asarray(total)

    def broken(self, values: Array) -> Array:
        return tolerance.broken(self, values)
