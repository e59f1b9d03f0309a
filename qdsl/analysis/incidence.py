"""Which constraints share variables, and so which can be mended without breaking another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.ir.symbols import Role


class Components(NamedTuple):
    """A number for each variable and each constraint, equal where shared variables join them."""

    of_variable: Array
    of_constraint: Array

    @staticmethod
    def joined(u: Array, v: Array, variables: int, constraints: int) -> Components:
        """By the edges from ``u`` to ``v``, where the constraints are numbered after the variables."""
        graph = sparse.csr_array((np.ones(len(u)), (u, v)), shape=(variables + constraints,) * 2)
        return Components(
            *np.split(sparse.csgraph.connected_components(graph, directed=False)[1], [variables])
        )

    @staticmethod
    def find(problem: Problem, live: Array) -> Components:
        """Of the ``live`` conditions. An atom that they read joins the variables beneath it."""
        rows = problem.conditions.rows.only(live[problem.conditions.rows.row])
        symbols, size, used = problem.symbols, len(problem.symbols), problem.beneath(rows)
        readers = [(size + np.arange(rows.count), rows)]
        for node in problem.nodes:
            readers += [(node.uses.ids, arg.only(used[node.uses.ids][arg.row])) for arg in node.args]
        u, v = np.hstack([np.stack([vertex[each.row], ids]) for vertex, each in readers for ids in each.ids])
        joins = (symbols.is_number | (symbols.role == Role.ATOM))[v]
        return Components.joined(u[joins], v[joins], size, rows.count)
