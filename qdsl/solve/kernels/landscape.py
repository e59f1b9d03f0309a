"""A problem as the flat arrays that the kernels search, over the user's variables alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, any_by, offsets
from qdsl.ir.problem import Problem
from qdsl.ir.quadratic import split_objective
from qdsl.solve.kernels.network import WITHIN, Network, build_network
from qdsl.solve.kernels.parts import Lists, Parts, find_parts
from qdsl.solve.kernels.structure import Structure, find_structure, longest_absorbed_square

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


class Landscape(NamedTuple):
    lower: Array
    step: Array
    steps: Array
    linear: Array
    diagonal: Array
    plain: Array  # bits that touch nothing but couplings
    sites: Array  # the other free variables, and each group g as −1 − g
    drifting: Array
    shallow: Array  # whether only conditions read a variable, and each but once in any move of it
    couplings: Couplings
    structure: Structure
    network: Network
    parts: Parts


def build_landscape(problem: Problem) -> Landscape:
    symbols, size = problem.symbols, problem.catalog.starts[-1]
    known = np.where(symbols.is_fixed, symbols.lower, 0.0)
    quadratic, rest = split_objective(problem, longest_absorbed_square(problem))
    structure, kept = find_structure(problem, size)
    conditions = problem.conditions
    breakable = ~any_by(kept, len(conditions)) & (conditions.rows.lengths > 0)
    network = build_network(problem, rest, conditions.take(breakable))

    steps, diagonal = symbols.steps[:size].astype(np.int64), quadratic.diagonal[:size]
    free = (steps > 0) & (structure.group < 0)
    plain = free & (steps == 1) & (diagonal == 0) & (np.diff(network.output_start[: size + 1]) == 0)
    numbers = np.flatnonzero(free & (steps > 1))
    couplings = _couplings(problem, quadratic.upper, known, size)
    part = find_parts(problem, quadratic.upper, structure, network)
    count, groups = int(part.max()) + 1, -1 - np.arange(len(structure.permutation))
    is_costly = (quadratic.linear[:size] != 0) | (diagonal != 0)
    is_costly |= np.diff(couplings.start) + np.diff(couplings.dense_start) > 0
    costly = np.flatnonzero(np.append(is_costly & (steps > 0), network.cost != 0))
    units = np.flatnonzero(network.kind >= WITHIN)
    leaders = np.append(np.flatnonzero(free), structure.members[structure.start[:-1]])
    return Landscape(
        lower=np.where(steps > 0, symbols.lower[:size], known[:size]),
        step=symbols.step[:size].copy(),
        steps=steps,
        linear=quadratic.linear[:size],
        diagonal=diagonal,
        plain=np.flatnonzero(plain),
        sites=np.append(np.flatnonzero(free & ~plain), groups),
        drifting=numbers if 2 <= len(numbers) <= _MAX_DRIFTING else numbers[:0],
        shallow=_shallow(structure, network),
        couplings=couplings,
        structure=structure,
        network=network,
        parts=Parts(
            of=part,
            variables=Lists.of(np.arange(size), part[:size], count),
            costly=Lists.of(costly, part[costly], count),
            conditions=Lists.of(units, part[size + units], count),
            sites=Lists.of(np.append(np.flatnonzero(free), groups), part[leaders], count),
        ),
    )


def _shallow(structure: Structure, network: Network) -> Array:
    group, size = structure.group, len(structure.group)
    variable = np.arange(size).repeat(np.diff(network.output_start[: size + 1]))
    unit = network.output_unit[: len(variable)]
    site = np.where(group < 0, np.arange(size), size + group)
    keys, counts = np.unique(site[variable] << 32 | unit, return_counts=True)
    deep = np.append(site[variable[network.kind[unit] < WITHIN]], keys[counts > 1] >> 32)
    return np.asarray(~any_by(deep, size + len(structure.permutation))[site] & (structure.cross < 0))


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
