"""From an expression to the problem that it states: an objective, atoms and conditions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice, permutations
from typing import Any

import numpy as np

from qdsl.analysis.conditioning import badly_scaled, is_ill_conditioned
from qdsl.analysis.exposure import Exposure
from qdsl.errors import QdslError, check_size
from qdsl.extraction.clauses import without_needless_indicators
from qdsl.extraction.placeholders import check_bounds, without_formulas
from qdsl.extraction.polynomials import Polynomials
from qdsl.extraction.tabulate import tabulate
from qdsl.ir.arrays import Array, Shape, any_by, is_among, offsets, ranges, sum_by, unique
from qdsl.ir.curves import Square
from qdsl.ir.declaration import Declaration
from qdsl.ir.discrete import Signum
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.origins import LOGIC, Origin
from qdsl.ir.problem import Conditions, Node, Pairwise, Problem, Sense, Uses
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.ir.tensor import Term, product
from qdsl.language.atoms.base import Atom
from qdsl.language.atoms.lookup import Entry
from qdsl.language.constraints import Const, ImportedConst, Stated
from qdsl.language.expression import Expr, as_expr
from qdsl.reductions.centring import added_up
from qdsl.reductions.settling import settled

_MIN_PAIRWISE = 4096  # a smaller dense product is simply expanded
_MAX_ORDERS = 24
_NO_CONDITIONS = Conditions.filled(
    0,
    sense=np.int8(0),
    rows=Rows.zeros(0),
    origin=0,
    element=0,
    given=False,
    weight=Rows.zeros(0),
    tolerance=0.0,
    encoding=np.int8(0),
    bits=0,
)


Bound = Callable[[Declaration], Array]


def extract(root: Expr, fitted: Sequence[Declaration] = (), bound: Bound | None = None) -> Problem:
    """The ``fitted`` declarations stand in for those of their names that have the default grid.

    A placeholder that lacks a bound is held at its flat values, if ``bound`` is there to give them.
    """
    if root.shape:
        raise QdslError(f"H must be a scalar, and {root} has shape {root.shape}: sum it")
    polynomials = Polynomials(root, fitted=fitted)
    plain: set[Expr] = set()
    try:
        problem = _Extraction(polynomials, root, bound).problem()
    except _UsedAsNumber:
        plain = {const for const in polynomials.consts if isinstance(const, ImportedConst)}
        problem = _Extraction(polynomials := Polynomials(root, plain, fitted), root, bound).problem()
    smooth = [atom for atom in polynomials.atoms if atom._is_smooth]
    if smooth:
        exposure = Exposure.of(problem, problem.ranges)
        unsound = ~exposure.direct | (exposure.bounds.lower < 0)
        by_kinks = {atom for atom in smooth if unsound[polynomials.first[atom] :][: atom.size].any()}
        if by_kinks:
            return _Extraction(Polynomials(root, plain | by_kinks, fitted), root, bound).problem()
    return problem


class _UsedAsNumber(Exception):
    """An ``ImportedConst`` stands where no constraint can."""


class _Extraction:
    def __init__(self, polynomials: Polynomials, root: Expr, bound: Bound | None) -> None:
        self.polynomials, self.root, self.origins = polynomials, root, polynomials.origins
        self.digests: dict[Expr, bytes] = {}
        self.symbols = polynomials.catalog.symbols(atoms=polynomials.size - polynomials.catalog.starts[-1])
        if bound:
            for each in polynomials.catalog.declarations:
                if np.isinf(each.upper - each.lower).any():
                    self.symbols = self.symbols.fixed(polynomials.catalog.locate(each), bound(each))
        self.const_ids = np.array([polynomials.first[const] for const in polynomials.consts], dtype=np.int64)
        self.is_const = any_by(self.const_ids, polynomials.size)
        self.origin_of = np.zeros(polynomials.size, dtype=np.int64)

    def problem(self) -> Problem:
        nodes, self.symbols, derived = without_formulas(self._nodes(), self.symbols)
        objective, with_consts, pairwise = self._objective()
        conditions = _with_squares_as_equalities(self._conditions(with_consts), nodes, self.polynomials.size)
        for rows in (conditions.rows, *(arg for node in nodes for arg in node.args)):
            self._refuse_consts(rows.ids, "is inside an atom, a power or a condition")
        objective = Rows(len(self.origins), objective.row, objective.ids, objective.coef)
        catalog, origins = self.polynomials.catalog, tuple(self.origins)
        written = Problem(catalog, self.symbols, origins, objective, pairwise, nodes, conditions, (), derived)
        written = settled(written)

        absent = (self.symbols.is_number & ~written.mentioned()).nonzero()[0]
        symbols = self.symbols.fixed(absent, self.symbols.lower[absent]) if len(absent) else self.symbols
        unsummed = written if symbols is written.symbols else replace(written, symbols=symbols)
        problem = _finished(added_up(unsummed), written)
        return _finished(unsummed.pruned(), written) if _summed_too_soon(unsummed, problem) else problem

    def _nodes(self) -> tuple[Node, ...]:
        batches: dict[tuple[Any, ...], list[Atom]] = defaultdict(list)
        origin: dict[Expr, int] = {}
        depth = self.polynomials.depth
        for key, alike in groupby(
            self.polynomials.atoms, lambda atom: (depth[atom], atom.curve, len(atom.parameters))
        ):
            batches[key] += alike
        for atom in self.polynomials.atoms:
            if atom._named:
                origin[atom] = len(self.origins)
                self.origins.append(Origin("atom", partial(atom._name, self.digests), atom.shape))
        return tuple(self._node(batches[key], origin) for key in sorted(batches, key=lambda key: key[0]))

    def _node(self, atoms: list[Atom], origin: dict[Expr, int]) -> Node:
        shapes, first = [atom.shape for atom in atoms], self.polynomials.first
        sizes = _sizes(shapes)
        element = _elements(sizes)

        def column(values: list[Any], dtype: type) -> Array:
            return np.fromiter(values, dtype, len(values)).repeat(sizes)

        uses = Uses(
            ids=column([first[atom] for atom in atoms], np.int64) + element,
            parameters=_parameters(atoms, sizes),
            origin=column([origin.get(atom, 0) for atom in atoms], np.int64),
            element=element,
            bits=column([atom.bits for atom in atoms], np.int64),
            weight=column([1.0 if isinstance(atom.weight, Expr) else atom.weight for atom in atoms], float),
            wolfe=column([atom.wolfe for atom in atoms], bool),
            encoding=column([atom.code for atom in atoms], np.int8),
            t_bits=column([atom.t_bits for atom in atoms], np.int64),
            z_max=column([atom.z_max for atom in atoms], float),
            weight_factor=column(
                [first[a.weight] if isinstance(a.weight, Expr) else 0 for a in atoms], np.int64
            ),
        )
        self.origin_of[uses.ids] = uses.origin
        args = zip(*[atom.args for atom in atoms], strict=True)
        return Node(atoms[0].curve, tuple(self.polynomials.rows(arg, shapes) for arg in args), uses)

    def _objective(self) -> tuple[Rows, Rows, tuple[Pairwise, ...]]:
        """The terms of H that hold no constraint, those that do, and its dense quadratic forms."""
        tensor = self.polynomials.tensor(self.root)
        parts, blocks = list(tensor.loose), []
        for term in tensor.terms:
            found = _as_pairwise(term, self.symbols)
            rows = term.rows(()) if found is None else found[1]
            parts.append(replace(rows, row=rows.row + term.origin) if term.origin else rows)
            blocks += [] if found is None else [found[0]]
        with_consts = []
        for position, rows in enumerate(parts if len(self.const_ids) else ()):
            if np.count_nonzero(held := rows.holding(self.is_const)):
                with_consts.append(rows.only(held > 0))
                parts[position] = rows.only(held == 0)
        objective = Rows.total(parts, len(self.origins))
        if self.polynomials.atoms and self.origin_of.any():
            of_atom = self.origin_of[objective.ids].max(axis=0)
            objective = replace(objective, row=np.where(of_atom > 0, of_atom, objective.row))
        return objective, Rows.total(with_consts, len(self.origins)), tuple(blocks)

    def _factors(self, terms: Rows) -> Rows:
        """The factor on each constraint, from the terms of H that hold one."""
        count = len(self.const_ids)
        if terms.degree == 1 and terms.coef.min(initial=1.0) > 0:  # every factor is a number
            numbers = sum_by(self.const_ids.searchsorted(terms.ids[0]), terms.coef, count)
            return Rows.constant(numbers)
        const = np.searchsorted(self.const_ids, np.where(self.is_const[terms.ids], terms.ids, 0).max(axis=0))
        unknown = terms.holding(is_among(self.symbols.role, (Role.VARIABLE, Role.ATOM))) > 1
        self._refuse_consts(terms.ids[:, unknown], "is multiplied by a variable or by another constraint")
        factors = self.symbols.simplify(replace(terms.without(self.is_const), count=count, row=const))
        for position in np.flatnonzero(factors.bounds(self.symbols.box).lower < 0):
            if isinstance(self.polynomials.consts[position], ImportedConst):
                raise _UsedAsNumber
            if factors.take(np.array([position])).bounds(self.symbols.box).upper[0] <= 0:
                name = self.polynomials.consts[position]._title
                raise QdslError(f"{name!r} has a negative factor, which would reward breaking it")
        return factors

    def _refuse_consts(self, ids: Array, fault: str) -> None:
        found = ids[self.is_const[ids]]
        if len(found):
            consts = [self.polynomials.consts[at] for at in self.const_ids.searchsorted(found).tolist()]
            if any(isinstance(const, ImportedConst) for const in consts):
                raise _UsedAsNumber
            name = consts[0]._title
            raise QdslError(f"the constraint {name!r} {fault}: a Const can only be added to H, or scaled")

    def _conditions(self, terms: Rows) -> Conditions:
        consts, stated, first = self.polynomials.consts, self.polynomials.stated, len(self.origins)
        if not consts:
            return _NO_CONDITIONS
        factors, shapes = self._factors(terms), [const.residual.shape for const in consts]
        for const, shape in zip(consts, shapes, strict=True):
            relation = (
                LOGIC if const in stated else "==" if const.condition is None else const.condition._relation
            )
            label = const.label or partial(const._name, self.digests)
            self.origins.append(Origin("constraint", label, shape, {"relation": relation}))
        sizes = _sizes(shapes)
        owner = np.arange(len(consts)).repeat(sizes)
        given = np.array([const.weight is not None for const in consts])[owner]
        weight = self._weights(given, owner)
        if len(weight.coef):
            weight *= factors.coef[owner] if factors.are_numbers else factors.take(owner)
        if stated:  # logic may need several rows for an element, so `_with_rows` puts them in
            rows, sense = Rows.zeros(len(owner)), np.zeros(len(owner), np.int8)
        else:
            rows, sense = self._stated_rows(consts)
        elements = Conditions(
            sense=sense,
            rows=rows,
            origin=first + owner,
            element=_elements(sizes),
            given=given,
            weight=weight,
            tolerance=np.zeros(len(owner)),
            encoding=np.fromiter([const.code for const in consts], np.int8)[owner],
            bits=np.array([const.bits for const in consts], dtype=np.int64)[owner],
        )
        return self._with_rows(elements, offsets(sizes).tolist()) if stated else elements

    def _weights(self, given: Array, owner: Array) -> Rows:
        weighted = [const for const in self.polynomials.consts if const.weight is not None]
        if not weighted:
            return Rows.zeros(len(owner))
        weights = self.polynomials.rows(
            [as_expr(const.weight) for const in weighted], [const.residual.shape for const in weighted]
        ).into(given.nonzero()[0], len(owner))
        if np.count_nonzero(weights.ids):
            unknown = weights.touching(is_among(self.symbols.role, (Role.VARIABLE, Role.ATOM)))
            self._refuse_consts(
                self.const_ids[owner[unknown]], "has a weight that is not numbers or placeholders"
            )
        return weights

    def _stated_rows(self, parts: Sequence[Const | Stated]) -> tuple[Rows, Array]:
        shapes = [part.residual.shape for part in parts]
        sense = np.fromiter([part.sense for part in parts], np.int8).repeat(_sizes(shapes))
        return self.polynomials.rows([part.residual for part in parts], shapes), sense

    def _with_rows(self, elements: Conditions, starts: list[int]) -> Conditions:
        """An element of logic may have any number of rows. ``starts`` has the first of each constraint."""
        stated = [
            self.polynomials.stated.get(const, [Stated(const.residual, const.sense, None)])
            for const in self.polynomials.consts
        ]
        parts = list(chain.from_iterable(stated))
        rows, sense = self._stated_rows(parts)
        places = np.concatenate(
            [
                start + (np.arange(part.residual.size) if part.element is None else part.element.ravel())
                for start, own in zip(starts, stated, strict=False)
                for part in own
            ]
        )
        order = np.argsort(places, kind="stable")
        return replace(elements.take(places[order]), rows=rows.take(order), sense=sense[order])


def _sizes(shapes: Sequence[Shape]) -> Array:
    return np.fromiter(map(math.prod, shapes), np.int64, len(shapes))


def _elements(sizes: Array) -> Array:
    """0, 1, 2, … for each size in turn."""
    return np.arange(sizes[0]) if len(sizes) == 1 else ranges(np.zeros_like(sizes), sizes)


def _parameters(atoms: Sequence[Atom], sizes: Array) -> Array:
    if tables := [atom.tables for atom in atoms if isinstance(atom, Entry)]:
        return np.concatenate(tables)
    flat = [each for atom in atoms for each in atom.parameters]
    if {float}.issuperset(map(type, flat)):
        return np.array(flat, dtype=float).reshape(len(atoms), len(atoms[0].parameters)).repeat(sizes, axis=0)
    spread = ([np.broadcast_to(each, atom.shape).ravel() for each in atom.parameters] for atom in atoms)
    return np.concatenate([np.stack(columns, axis=1) for columns in spread])


def _as_pairwise(term: Term, symbols: Symbols) -> tuple[Pairwise, Rows] | None:
    """A dense quadratic form in variables, and its diagonal; None for a term of any other build."""
    arrays = [factor for factor in term.ids if factor.axes]
    if len(arrays) != 2 or math.prod((lengths := term.lengths).values()) < _MIN_PAIRWISE:
        return None
    scalars = np.array([factor.array for factor in term.ids if not factor.axes], dtype=np.int64)
    left, right = arrays
    batch = [axis for axis in left.axes if axis in right.axes]
    down, across = ([axis for axis in factor.axes if axis not in batch] for factor in arrays)
    per_batch = [factor for factor in term.data if set(factor.axes) <= set(batch)]
    per_pair = [factor for factor in term.data if factor.axes and set(factor.axes).isdisjoint(batch)]
    if not down or len(per_batch) + len(per_pair) < len(term.data):
        return None
    batches = math.prod(lengths[axis] for axis in batch)
    ids = left.along(batch + down).reshape(batches, -1).astype(np.int64)
    # The second factor may name the same axes in another order, as in x @ D @ x.T.
    orders = map(list, islice(permutations(across), _MAX_ORDERS))
    alike = (each for each in orders if np.array_equal(ids, right.along(batch + each).reshape(batches, -1)))
    if not (
        (across := next(alike, []))
        and len(unique(ids)) == ids.size
        and (symbols.role[ids] == Role.VARIABLE).all()
        and (symbols.role[scalars] == Role.PLACEHOLDER).all()
    ):
        return None
    check_size(ids.shape[1] ** 2, "a dense quadratic form")

    def spread(factors: Any, axes: list[int]) -> Array:
        return np.broadcast_to(product(factors, axes), [lengths[axis] for axis in axes])

    written = spread(per_pair, down + across).reshape(ids.shape[1], -1)
    scale = term.scale * spread(per_batch, batch).ravel()
    matrix = written + written.T
    np.fill_diagonal(matrix, 0.0)
    factor = Rows.of(np.append(scalars, 0)[:, None])
    squares = Rows.of(np.stack([ids.ravel()] * 2), np.outer(scale, np.diagonal(written)).ravel())
    diagonal = squares.only(squares.coef != 0).as_one() * factor
    return Pairwise(matrix, ids, scale, factor, term.origin), diagonal


def _with_squares_as_equalities(conditions: Conditions, nodes: Sequence[Node], size: int) -> Conditions:
    """A penalty written as a sum of squares, as PyQUBO's users write them, is that many equalities."""
    squares = [node for node in nodes if isinstance(node.curve, Square)]
    rows = conditions.rows
    if not squares or not (conditions.sense == Sense.PENALTY).any():
        return conditions
    ids = np.concatenate([node.uses.ids for node in squares])
    position = np.full(size, -1)
    position[ids] = np.arange(len(ids))
    fits = (position[rows.ids[0]] >= 0) & ~rows.ids[1:].any(axis=0) & (rows.coef == 1)
    converted = (
        (conditions.sense == Sense.PENALTY) & (rows.lengths > 0) & ~any_by(rows.row[~fits], rows.count)
    )
    terms = rows.only(converted[rows.row])
    bases = Rows.stack([node.args[0] for node in squares]).take(position[terms.ids[0]])
    equalities = replace(
        conditions.take(terms.row), rows=bases, sense=np.full(bases.count, Sense.EQUAL, np.int8)
    )
    return Conditions.joined([conditions.take(~converted), equalities])


def _finished(problem: Problem, written: Problem) -> Problem:
    _check_finite(problem)
    check_bounds(problem)
    problem = tabulate(problem, written=written).covering(written.conditions.rows)
    return without_needless_indicators(problem)


def _summed_too_soon(written: Problem, finished: Problem) -> bool:
    """Whether logic made rows that need centring, which would take the rounding in a sum at its word."""
    compared = [node.args[0] for node in written.nodes if isinstance(node.curve, Signum)]
    if not compared or not len(finished.conditions) or is_ill_conditioned(written):
        return False
    is_far = badly_scaled(Rows.stack(compared), written.symbols, MAX_STEPS)
    return bool(is_far.any()) or is_ill_conditioned(finished)


def _check_finite(problem: Problem) -> None:
    parts = [problem.objective, problem.conditions.rows, problem.conditions.weight]
    parts += [arg for node in problem.nodes for arg in node.args]
    arrays = [*(rows.coef for rows in parts), *(block.scale for block in problem.pairwise)]
    if not all(np.count_nonzero(np.isfinite(array)) == len(array) for array in arrays):
        raise QdslError("a coefficient of H overflows float64: rescale the data")
