"""Which constraints share variables, and so which can be mended without breaking another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import Array, any_by, max_by
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role


class Incidence(NamedTuple):
    """Each ``Rows`` has a row for every condition, less its constant, and empty if of another kind."""

    rows: Rows  # the live conditions
    uses: Array  # how many of them each variable is in, or −1 if any of those is not linear
    knapsacks: Rows  # linear inequalities whose variables push one way in every condition that they are in
    counts: Rows  # linear equalities that share no variable, and that every variable's step moves equally

    @staticmethod
    def find(problem: Problem, live: Array) -> Incidence:
        symbols, size, sense = problem.symbols, len(problem.symbols), problem.conditions.sense
        rows = problem.conditions.rows
        rows = rows.only(live[rows.row] & ~rows.is_constant)
        linear = _rows_where_all(rows, symbols.is_number[rows.ids[0]] & ~rows.ids[1:].any(axis=0))
        nonlinear, ids = problem.beneath(rows.only(linear.lengths[rows.row] == 0)), linear.ids[0]
        uses = np.where(nonlinear, -1, np.bincount(ids, minlength=size))

        ordered = ((sense == Sense.AT_MOST) | (sense == Sense.BELOW))[linear.row]
        both_ways = any_by(ids[linear.coef > 0], size) & any_by(ids[linear.coef < 0], size)
        unsafe = nonlinear | both_ways | any_by(ids[~ordered], size)

        stride = np.abs(linear.coef) * symbols.step[ids]
        even = stride >= (1 - SAME_RATIO) * max_by(linear.row, stride, linear.count)[linear.row]
        counted = even & (uses[ids] == 1) & (sense == Sense.EQUAL)[linear.row]
        return Incidence(rows, uses, _rows_where_all(linear, ~unsafe[ids]), _rows_where_all(linear, counted))


def _rows_where_all(rows: Rows, fits: Array) -> Rows:
    """With every row emptied in which some monomial does not fit."""
    return rows.only(~any_by(rows.row[~fits], rows.count)[rows.row])


class Components(NamedTuple):
    """A number for each variable and each constraint, equal where shared variables join them."""

    of_variable: Array
    of_constraint: Array

    @staticmethod
    def joined(u: Array, v: Array, variables: int, constraints: int) -> Components:
        """By the edges from ``u`` to ``v``, where the constraints are numbered after the variables."""
        graph = sparse.csr_array((np.ones(len(u)), (u, v)), shape=(variables + constraints,) * 2)
        return Components(*np.split(connected_components(graph, directed=False)[1], [variables]))

    @staticmethod
    def find(problem: Problem, rows: Rows) -> Components:
        """Of some conditions' rows. An atom that they read joins the variables beneath it."""
        symbols, size, used = problem.symbols, len(problem.symbols), problem.beneath(rows)
        readers = [(size + np.arange(rows.count), rows)]
        for node in problem.nodes:
            readers += [(node.uses.ids, arg.only(used[node.uses.ids][arg.row])) for arg in node.args]
        u, v = np.hstack([np.stack([vertex[each.row], ids]) for vertex, each in readers for ids in each.ids])
        joins = (symbols.is_number | (symbols.role == Role.ATOM))[v]
        return Components.joined(u[joins], v[joins], size, rows.count)
