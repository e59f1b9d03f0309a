"""Merging pairwise conflicts into at-most-one rows: the same couplings, and a tighter relaxation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qdsl.ir.origins import Labels
from qdsl.ir.problem import Sense
from qdsl.ir.rows import Rows
from qdsl.reductions.base import Reduced
from qdsl.reductions.whole import Whole

_MAX_CONFLICTS = 200_000  # the search is a loop, which no deadline interrupts

Graph = dict[int, dict[int, int]]  # from a literal, to those that it conflicts with and the rows that say so


def merge_cliques(whole: Whole) -> Reduced:
    """Only conflicts under one label are merged, so that each coupling stays with its label."""
    problem, terms, bounds = whole.problem, whole.terms, whole.bounds
    pair = whole.exact & whole.linear & ~whole.given & (whole.sense == Sense.AT_MOST) & (terms.lengths == 2)
    rows = np.flatnonzero(pair & (bounds.lower == -1) & (bounds.upper == 1))
    if not 3 <= len(rows) <= _MAX_CONFLICTS:
        return Reduced(problem)
    pairs, graphs = terms.take(rows), defaultdict[int, Graph](lambda: defaultdict(dict))
    literals = (pairs.ids[0] * pairs.coef).astype(np.int64).reshape(-1, 2)  # −i is the complement of i
    labels = Labels(problem.origins).of_origin[problem.conditions.origin[rows]]
    for label, row, (u, v) in zip(labels.tolist(), rows.tolist(), literals.tolist(), strict=True):
        graphs[label][u][v] = graphs[label][v][u] = row

    chosen, members = np.zeros(terms.count, dtype=bool), []
    for graph in graphs.values():
        for clique, merged in _cliques(graph):
            chosen[merged] = True
            members += [(min(merged), literal) for literal in clique]
    if not members:
        return Reduced(problem)
    row, literal = np.array(members).T
    counts = (Rows.of(np.abs(literal), np.sign(literal)) + (literal < 0) * 1.0).into(row, terms.count)
    return Reduced(whole.restated(chosen, (counts - 1.0 * (counts.lengths > 0)).merged()))


def _cliques(graph: Graph) -> Iterator[tuple[list[int], list[int]]]:
    """Greedily, cliques of three or more that share no edge, each with its rows. It uses the graph up."""
    for start in sorted(graph, key=lambda literal: -len(graph[literal])):
        while graph[start]:
            clique, candidates = [start], set(graph[start])
            while candidates:
                clique.append(min(candidates))
                candidates &= graph[clique[-1]].keys()
            edges = [(u, v) for at, u in enumerate(clique) for v in clique[:at]]
            rows = [graph[u][v] for u, v in edges]
            for u, v in edges:
                del graph[u][v], graph[v][u]
            if len(clique) > 2:
                yield clique, rows
