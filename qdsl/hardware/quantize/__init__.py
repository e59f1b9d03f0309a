"""``Model.quantize``: round the objective, then derive whole weights, at the largest scale that fits.

The four functions here are the whole interface. The modules of this package are private to it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError, term_limit, warn
from qdsl.hardware.machines import checked_bits, top
from qdsl.hardware.penalties import MAX_USED, Penalties
from qdsl.hardware.quantize.attribution import attributed
from qdsl.hardware.quantize.exact import ExactPenalties
from qdsl.hardware.quantize.guarantee import assess
from qdsl.hardware.quantize.objective import Objective
from qdsl.hardware.quantize.scale import largest_scale
from qdsl.ir.arrays import any_by
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import Quantization

__all__ = ["attempt", "least_bits", "quantize", "with_derived_weights"]


def quantize(compiled: Compiled, bits: int, seed: int | None) -> Compiled:
    """With a warning if the result cannot keep its penalties or its objective."""
    quantized, warning = attempt(compiled, bits, seed)
    if warning:
        warn(warning)
    return quantized


def attempt(compiled: Compiled, bits: int, seed: int | None) -> tuple[Compiled, str]:
    """The same, with the warning's text or an empty one."""
    bits = checked_bits(bits)
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise QdslError(f"seed must be None or a whole number from 0 up, not {seed!r}")
    compiled.require_bound()
    with term_limit(compiled.max_terms):
        if same := _as_it_stands(compiled, bits):
            return replace(compiled, quantization=same), ""
        if compiled.quantization:  # rounding twice would err twice
            return attempt(compiled.unquantized, bits, seed)
        seed = int(np.random.default_rng(seed).integers(2**63))
        rounded, warning = _rounded(with_derived_weights(compiled), bits, seed)
    return replace(compiled, quantization=rounded), warning


def least_bits(compiled: Compiled) -> int | None:
    """The width that the constraints' penalties need by themselves, or None if no width holds them."""
    with term_limit(compiled.max_terms):
        penalties = Penalties(with_derived_weights(compiled))
        if np.isnan(penalties.unit[penalties.essential]).any():
            return None
        bits = ExactPenalties(penalties, penalties.essential).least_bits
    return bits if bits <= MAX_USED else None


def with_derived_weights(compiled: Compiled) -> Compiled:
    """The user's weights stay only where no weight can be proven."""
    program, weights = compiled.program, compiled.weights
    kept = program.slots.purpose == Purpose.FACTOR
    kept[1 : len(program.enforcement) + 1] = program.enforcement.violation > 0
    if compiled.is_fitted or not (weights.given & ~kept).any():
        return compiled
    return replace(compiled.with_given(weights.given & kept, Rows.constant(weights.value)), overrides={})


def _as_it_stands(compiled: Compiled, bits: int) -> Quantization | None:
    """Where the coefficients fit already, and quantising afresh could do no better."""
    energy, spins, before = compiled.energy.without_residue(), compiled.expansion(True), compiled.quantization
    ising = energy.assemble(spins)
    if ising.peak > top(bits):
        return None
    if before:
        return replace(before, bits=bits) if bits <= before.bits else None
    if not (compiled.guarantee.proven and ising.is_whole):
        return None
    shares, size = energy.by_origin(spins, compiled.program.labels.of_origin), compiled.layout.size
    weights, guarantee = compiled.weights.value, compiled.guarantee
    return Quantization(bits, 1.0, size, shares, ising.offset, weights, np.zeros(0, int), guarantee)


def _rounded(compiled: Compiled, bits: int, seed: int) -> tuple[Quantization, str]:
    penalties, size, limit = Penalties(compiled), compiled.layout.size, top(min(bits, MAX_USED))
    exact = ExactPenalties.within(penalties, limit)
    rest, kept = penalties.without(exact.chosen), exact.chosen
    one_hot = any_by(penalties.bit[penalties.one_hot[penalties.owner]], size)
    objective = Objective(rest.without_residue().assemble(compiled.expansion(True)), one_hot, exact.groups)
    found = largest_scale(objective, exact, limit, seed)

    weights, scale = compiled.weights.value.copy(), float(found.rounded.scale)
    weights[kept] *= found.strength[kept] / scale / penalties.strength[kept]
    guarantee, warning = assess(exact, found, weights, bits)
    shares, too_wide = attributed(compiled, rest, found), np.flatnonzero(penalties.whole & ~kept)
    return Quantization(bits, scale, size, shares, found.offset, weights, too_wide, guarantee), warning
