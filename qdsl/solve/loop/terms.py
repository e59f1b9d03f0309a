"""All that is not quadratic, as costs of rows: conditions, the objective's atoms, and other monomials."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, sum_by
from qdsl.ir.curves import Curve, Discrete, Polyline, Tabulated
from qdsl.ir.problem import Conditions, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role


class Atoms(NamedTuple):
    """The terms from ``start`` on cost ``factor · curve(row)``."""

    start: int
    curve: Curve
    parameters: Array
    factor: Array

    def cost(self, position: Array, value: Array) -> Array:
        if isinstance(self.curve, Tabulated):
            return np.asarray(self.factor[position] * self.curve.interpolated(value))
        if isinstance(self.curve, Discrete):
            costs = self.curve.flat.value([value[:, None]], self.parameters[position])
            return np.asarray(self.factor[position] * costs[:, 0])
        pieces = self.curve.pieces(self.parameters[position])
        return np.asarray(self.factor[position] * pieces(value[:, None])[:, 0])


class Polynomials:
    """Rows that say exactly how they change, for many sparse changes of the symbols at once."""

    def __init__(self, rows: Rows, size: int) -> None:
        product = np.asarray(rows.ids[1:].any(axis=0))
        self.affine, self.products = rows.only(~product).matrix(size), rows.only(product)
        ids = self.products.ids
        self._factors = pattern(np.indices(ids.shape)[1].ravel(), ids.ravel(), (ids.shape[1], size))

    def at(self, values: Array) -> Array:
        plain = np.asarray(self.affine @ values)
        return plain + self.products.evaluate(values) if len(self.products.coef) else plain

    def changes(self, values: Array, delta: Sparse) -> Sparse:
        """From a column of ``delta`` for each case, a column of changes."""
        changes, products = self.affine @ delta, self.products
        if not len(products.coef) or not (hit := (self._factors @ abs(delta)).tocoo()).nnz:
            return changes
        ids = products.ids[:, hit.row]
        after = np.prod([values[each] + delta[each, hit.col] for each in ids], axis=0)
        change = products.coef[hit.row] * (after - values[ids].prod(axis=0))
        return changes + sparse.csr_array((change, (products.row[hit.row], hit.col)), shape=changes.shape)


class Terms:
    """The conditions come first, then the atoms, and last the rows that cost their own value."""

    def __init__(self, problem: Problem, conditions: Conditions, rest: Rows) -> None:
        size, is_atom = len(problem.symbols), problem.symbols.role == Role.ATOM
        lone = is_atom[rest.ids[0]] & ~rest.ids[1:].any(axis=0)
        factor, other = sum_by(rest.ids[0, lone], rest.coef[lone], size), rest.only(~lone)
        parts = [conditions.rows]
        plain = [replace(other, count=len(other.coef), row=np.arange(len(other.coef)))]
        self.conditions, self.rest = conditions, rest
        self.atoms: list[Atoms] = []
        for node in problem.nodes:
            if len(used := np.flatnonzero(factor[node.uses.ids])):
                top, start = node.take(used), sum(each.count for each in parts)
                operand = top.curve.operand(top.args) if isinstance(top.curve, Discrete) else top.args[0]
                if isinstance(top.curve, Polyline):
                    base, operand = top.curve.operands(top.args)
                    plain += [base * factor[top.uses.ids]] * bool(len(base.coef))
                parts.append(operand)
                self.atoms.append(Atoms(start, top.curve, top.uses.parameters, factor[top.uses.ids]))
        self.rows = Rows.stack(parts + plain).merged()
        self.count, self.polynomials = self.rows.count, Polynomials(self.rows, size)

        read = problem.beneath(self.rows)
        nodes = [
            node.take(live) for node in problem.nodes if len(live := np.flatnonzero(read[node.uses.ids]))
        ]
        self._nodes = [(node, [Polynomials(arg, size) for arg in node.args]) for node in nodes]
        numbers = np.flatnonzero(problem.symbols.is_number)
        beneath = pattern(numbers, numbers, (size, size))
        for node in nodes:
            args = Rows.total(node.args, len(node.uses)).into(node.uses.ids, size)
            beneath = beneath + _mentions(args, size) @ beneath
        self.variables: Sparse = _mentions(self.rows, size) @ beneath  # those that each term depends on
        curved = self.rows.only((self.rows.holding(is_atom) > 0) | self.rows.ids[1:].any(axis=0))
        self._curved = _mentions(Rows.of(curved.ids), size) @ beneath
        self.is_curved = curved.lengths > 0

    def changes(self, values: Array, delta: Sparse) -> Sparse:
        """Each row's exact change, through any atoms, for each column of ``delta``."""
        for node, args in self._nodes:
            moved = [arg.changes(values, delta) for arg in args]
            if not (hit := sum(map(abs, moved[1:]), abs(moved[0])).tocoo()).nnz:
                continue
            after = [
                (arg.at(values[:, None])[hit.row, 0] + change[hit.row, hit.col])[:, None]
                for arg, change in zip(args, moved, strict=True)
            ]
            ids, parameters = node.uses.ids[hit.row], node.uses.parameters
            parameters = parameters if isinstance(node.curve, Tabulated) else parameters[hit.row]
            change = node.curve.value(after, parameters)[:, 0] - values[ids]
            delta = delta + sparse.csr_array((change, (ids, hit.col)), shape=delta.shape)
        return self.polynomials.changes(values, delta)

    def interactions(self, values: Array, delta: Sparse, changes: Sparse) -> tuple[Array, Array, Sparse]:
        """The pairs of columns that meet in a product or an atom, and what each adds to its own changes."""
        touched = self._curved @ abs(delta)
        first, second = sparse.triu(touched.T @ touched, 1).coords
        both = pattern(
            np.append(first, second), np.tile(np.arange(len(first)), 2), (delta.shape[1], len(first))
        )
        extra = self.changes(values, delta @ both) - changes @ both
        return first, second, sparse.diags_array(self.is_curved.astype(float)) @ extra


def pattern(row: Array, column: Array, shape: tuple[int, int]) -> Sparse:
    """A matrix that is positive at these places."""
    return sparse.csr_array((np.ones(len(row)), (row, column)), shape=shape)


def _mentions(rows: Rows, size: int) -> Sparse:
    return pattern(np.tile(rows.row, rows.degree), rows.ids.ravel(), (rows.count, size))
