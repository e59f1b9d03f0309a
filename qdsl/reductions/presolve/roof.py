"""Roof duality: values for some two-valued variables that make no assignment worse, from one maximum flow.

The objective is written as positive multiples of products of literals, and u·v is the pair of arcs
u → not v and v → not u. A flow only rewrites that sum. So a consistent set of literals that no arc with room
left leads out of can all be made true, which zeroes every term that they are in.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, maximum_flow

from qdsl.analysis.facts import Analysis
from qdsl.analysis.slopes import expanded
from qdsl.ir.arrays import Array, Sparse, row_of
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.narrowing import narrow
from qdsl.reductions.presolve.dual import Locks
from qdsl.reductions.whole import Whole

_MAX_COUPLINGS = 200_000  # a flow cannot be interrupted, and denser models seldom lose a variable
_BITS = 27  # of a variable's capacities in all, since SciPy's flows are int32
_TRUE, _FALSE = 0, 1  # after them come each variable and its complement, so that node ^ 1 negates


def fix_by_roof_duality(whole: Whole) -> Reduced:
    problem, locks, steps = whole.problem, Locks.of(whole), whole.problem.symbols.steps
    may_fall, may_rise = locks.floor == 0, locks.ceiling == 1
    ids = np.flatnonzero((steps == 1) & (may_fall | may_rise))
    if len(ids) < 2 or sum(block.terms for block in problem.pairwise) > _MAX_COUPLINGS:
        return Reduced(problem)
    couplings, fields = _over_indices(problem, ids)
    if not 0 < couplings.nnz <= 2 * _MAX_COUPLINGS:
        return Reduced(problem)
    true = _autarky(_network(*_in_whole_numbers(couplings, fields), may_fall[ids], may_rise[ids]))
    lowest, highest = np.zeros_like(steps), steps.copy()
    lowest[ids], highest[ids] = true[2::2], ~true[3::2]
    return narrow(problem, lowest, highest, Keeps.OPTIMUM)


def _over_indices(problem: Problem, ids: Array) -> tuple[Sparse, Interval]:
    """The couplings among some variables, and the range of what the rest adds to a step of each."""
    symbols, gradient = problem.symbols, Analysis(problem).gradient
    upper = expanded(gradient.blocks, len(symbols))
    couplings, width = sparse.csr_array(gradient.couplings + upper + upper.T)[ids], symbols.box.width
    width[ids] = 0.0
    spread = Interval(couplings.minimum(0) @ width, couplings.maximum(0) @ width)
    step = sparse.diags_array(symbols.step[ids])
    fields = (gradient.rest[ids] + spread + couplings @ symbols.lower) * symbols.step[ids]
    return sparse.csr_array(step @ couplings[:, ids] @ step), fields


def _in_whole_numbers(couplings: Sparse, fields: Interval) -> tuple[Sparse, Interval]:
    """Scaled by a power of two and rounded. The fields widen by all that the rounding leaves out."""
    scale = 2.0 ** (_BITS - math.frexp((abs(couplings).sum(axis=1) + fields.magnitude).max())[1])
    rounded = (couplings * scale).rint()
    lost = couplings * scale - rounded
    lower = fields.lower * scale + lost.minimum(0).sum(axis=1)
    upper = fields.upper * scale + lost.maximum(0).sum(axis=1)
    return rounded, Interval(np.floor(lower), np.ceil(upper))


def _network(couplings: Sparse, fields: Interval, may_fall: Array, may_rise: Array) -> Sparse:
    """A field that is only known to lie in a range is its least value, and an arc x → not x for the rest."""
    upper = sparse.triu(couplings, format="csr")
    negative, own = upper.data < 0, 2 + 2 * np.arange(len(may_fall))
    field = fields.lower + upper.minimum(0).sum(axis=1)  # −xy = x(1 − y) − x
    u = np.append(own[row_of(upper)], own + (field < 0))
    v = np.append(own[upper.indices] + negative, np.full(len(own), _TRUE))
    size, never = np.abs(np.append(upper.data, field)), 2.0 ** (_BITS + 2)
    arcs = [
        (u, v ^ 1, size),
        (v, u ^ 1, size),
        (own, own ^ 1, np.where(may_rise, fields.width, never)),
        (own ^ 1, own, np.where(may_fall, 0.0, never)),
    ]
    tails, heads, capacities = map(np.concatenate, zip(*arcs, strict=True))
    places = tails.astype(np.int32), heads.astype(np.int32)
    return sparse.csr_array((capacities.astype(np.int32), places), shape=(own[-1] + 2,) * 2)


def _autarky(network: Sparse) -> Array:
    """The literals to make true: as in 2-SAT, each whose strong component comes after its complement's."""
    tails, heads = ((network - maximum_flow(network, _TRUE, _FALSE).flow) > 0).nonzero()
    # The mean of a flow and its mirror image is a flow too.
    tails, heads = np.concatenate([tails, heads ^ 1, [_FALSE]]), np.concatenate([heads, tails ^ 1, [_TRUE]])
    residual = sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=network.shape)
    component = connected_components(residual, connection="strong")[1]
    true = component < component[np.arange(len(component)) ^ 1]
    # SciPy numbers the components last first, but does not promise to.
    return np.asarray(true & true[_TRUE] & true[heads[true[tails]]].all())
