"""The parts of a problem that share nothing. Each keeps its own best point, so each is solved on its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.ir.arrays import Array, Sparse, offsets
from qdsl.ir.problem import Problem
from qdsl.solve.kernels.network import Network
from qdsl.solve.kernels.structure import Structure


class Lists(NamedTuple):
    """Part p has ``items[start[p] : start[p + 1]]``."""

    start: Array
    items: Array

    @staticmethod
    def of(items: Array, part: Array, count: int) -> Lists:
        order = np.argsort(part, kind="stable")
        return Lists(offsets(np.bincount(part, minlength=count)), items[order].astype(np.int64))


class Parts(NamedTuple):
    """Whatever depends on no variable is in the first."""

    of: Array  # each node's
    variables: Lists
    costly: Lists  # the nodes that the objective reads
    conditions: Lists  # as units
    sites: Lists  # with the plain bits


def find_parts(problem: Problem, couplings: Sparse, structure: Structure, network: Network) -> Array:
    """The part of each node."""
    size, units = len(structure.group), len(network.kind)
    first = structure.members[structure.start[:-1]].repeat(np.diff(structure.start))
    links = [(size + np.arange(units).repeat(np.diff(network.input_start)), network.input_node)]
    links += [(structure.members, first)]
    is_free = np.append(problem.symbols.is_number[:size], np.ones(units, dtype=bool))
    for block in problem.pairwise:
        is_free[block.ids] = True  # a fixed member's share of the energy moves with the others
        links.append((block.ids.ravel(), block.ids[:, 0].repeat(block.ids.shape[1])))
    count, own = connected_components(couplings[:size, :size], directed=False)
    own = np.append(own, count + np.arange(units))
    tail, head = (np.concatenate(each) for each in zip(*links, strict=True))
    live = is_free[tail] & is_free[head]
    tail, head = own[tail[live]], own[head[live]]
    graph = sparse.coo_array((np.ones(len(tail), dtype=bool), (tail, head)), shape=(count + units,) * 2)
    component = connected_components(graph, directed=False)[1][own]
    with_variables = np.unique(component[:size][is_free[:size]])
    return np.where(np.isin(component, with_variables), np.searchsorted(with_variables, component), 0)
