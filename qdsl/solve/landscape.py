"""A problem as the flat arrays that the kernels search, over the user's variables alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.analysis.facts import Analysis
from qdsl.analysis.groups import Groups
from qdsl.ir.arrays import Array, any_by, offsets
from qdsl.ir.curves import Square
from qdsl.ir.problem import Problem
from qdsl.ir.quadratic import split_objective
from qdsl.solve.network import Network, build_network

_MAX_TABLE = 1024  # up to this many symbols, couplings are also kept as a square table
_MAX_DRIFTING = 64  # up to this many numbers, moves may follow the line between two earlier states


class Couplings(NamedTuple):
    """Sparse couplings in both directions, and dense blocks that are never expanded."""

    start: Array
    other: Array
    coef: Array
    table: Array
    dense_start: Array
    dense_entry: Array  # where its batch starts in `dense_ids`, the length, its position, and its matrix row
    dense_scale: Array
    dense_ids: Array
    dense_matrix: Array


class Structure(NamedTuple):
    """Groups that keep one member at 1. A permutation is a run of row groups, then as many column groups."""

    start: Array
    members: Array
    group: Array  # of each symbol, or −1
    cross: Array  # the column group of a permutation's cell, or −1
    permutation: Array  # for each group, its permutation's first group and side, or zeros


class Landscape(NamedTuple):
    lower: Array
    step: Array
    steps: Array
    linear: Array
    diagonal: Array
    plain: Array  # bits that touch nothing but couplings
    sites: Array  # the other free variables, and each group g as −1 − g
    drifting: Array
    couplings: Couplings
    structure: Structure
    network: Network


def build_landscape(problem: Problem) -> Landscape:
    symbols, size = problem.symbols, problem.catalog.starts[-1]
    known = np.where(symbols.is_fixed, symbols.lower, 0.0)
    quadratic, rest = split_objective(problem, _longest_absorbed_square(problem))
    structure, kept = _structure(problem, size)
    conditions = problem.conditions
    breakable = ~any_by(kept, len(conditions)) & (conditions.rows.lengths > 0)
    network = build_network(problem, rest, conditions.take(breakable))

    steps, diagonal = symbols.steps[:size].astype(np.int64), quadratic.diagonal[:size]
    free = (steps > 0) & (structure.group < 0)
    plain = free & (steps == 1) & (diagonal == 0) & (np.diff(network.output_start[: size + 1]) == 0)
    numbers = np.flatnonzero(free & (steps > 1))
    return Landscape(
        lower=np.where(steps > 0, symbols.lower[:size], known[:size]),
        step=symbols.step[:size].copy(),
        steps=steps,
        linear=quadratic.linear[:size],
        diagonal=diagonal,
        plain=np.flatnonzero(plain),
        sites=np.concatenate([np.flatnonzero(free & ~plain), -1 - np.arange(len(structure.permutation))]),
        drifting=numbers if 2 <= len(numbers) <= _MAX_DRIFTING else numbers[:0],
        couplings=_couplings(problem, quadratic.upper, known, size),
        structure=structure,
        network=network,
    )


def _longest_absorbed_square(problem: Problem) -> float:
    """A few squares stay units, whose sums a move can balance. Many are cheaper as one Gram matrix."""
    monomials = sum(len(node.args[0].coef) for node in problem.nodes if isinstance(node.curve, Square))
    variables = np.count_nonzero(problem.symbols.is_number)
    return 3 if monomials <= 5 * variables else np.inf if variables <= 4096 else 64


def _couplings(problem: Problem, upper: sparse.csr_array, known: Array, size: int) -> Couplings:
    both = sparse.csr_array(upper + upper.T) if upper.nnz else upper
    both.sum_duplicates()
    entries, scales, ids_at, matrix_at = [np.zeros((0, 4), np.int64)], [np.zeros(0)], 0, 0
    for block in problem.pairwise:
        length = block.ids.shape[1]
        batch, position = np.divmod(np.arange(block.ids.size), length)
        columns = [ids_at + batch * length, 0 * batch + length, position, matrix_at + position * length]
        entries.append(np.stack(columns, axis=1))
        scales.append(block.scale[batch] * block.factor.evaluate(known[:, None])[0, 0])
        ids_at, matrix_at = ids_at + block.ids.size, matrix_at + block.matrix.size
    ids = np.concatenate([np.zeros(0, np.int64), *(block.ids.ravel() for block in problem.pairwise)])
    matrices, order = [block.matrix.ravel() for block in problem.pairwise], np.argsort(ids, kind="stable")
    return Couplings(
        start=both.indptr[: size + 1].astype(np.int64),
        other=both.indices.astype(np.uint32),
        coef=both.data.astype(float, copy=False),
        table=both[:size, :size].toarray() if both.nnz and size <= _MAX_TABLE else np.zeros((0, 0)),
        dense_start=offsets(np.bincount(ids, minlength=size)),
        dense_entry=np.concatenate(entries)[order],
        dense_scale=np.concatenate(scales)[order],
        dense_ids=ids.astype(np.uint32),
        dense_matrix=matrices[0] if len(matrices) == 1 else np.concatenate([np.zeros(0), *matrices]),
    )


def _structure(problem: Problem, size: int) -> tuple[Structure, Array]:
    """Permutations, then as many disjoint one-hot groups as fit; and the conditions that they stand for."""
    analysis, (group, cross) = Analysis(problem), np.full((2, len(problem.symbols)), -1)
    members, sizes, permutation, kept = [], [], [], []
    count = 0
    for found in analysis.permutations:
        squares, side, _ = found.ids.shape
        lines = count + np.arange(found.rows.size).reshape(squares, 2, side)
        group[found.ids], cross[found.ids] = lines[:, 0, :, None], lines[:, 1, None, :]
        members.append(np.stack([found.ids, found.ids.swapaxes(1, 2)], axis=1).ravel())
        sizes.append(np.full(lines.size, side))
        permutation.append(np.column_stack([np.repeat(lines[:, 0, 0], 2 * side), sizes[-1]]))
        kept.append(found.rows.ravel())
        count += lines.size
    rest = _disjoint(analysis.groups.within(group < 0))
    group[rest.ids] = count + rest.owner
    structure = Structure(
        start=offsets(np.concatenate([*sizes, rest.sizes])),
        members=np.concatenate([*members, rest.ids]).astype(np.int64),
        group=group[:size],
        cross=cross[:size],
        permutation=np.concatenate([*permutation, np.zeros((len(rest), 2), np.int64)]),
    )
    return structure, np.concatenate([*kept, rest.rows])


def _disjoint(groups: Groups) -> Groups:
    if np.bincount(groups.ids).max(initial=0) <= 1:
        return groups
    taken, chosen = np.zeros(groups.members.shape[1], dtype=bool), []
    for position, ids in enumerate(np.split(groups.ids, groups.members.indptr[1:-1])):
        if not taken[ids].any():
            taken[ids] = True
            chosen.append(position)
    return groups.take(np.array(chosen))
