"""``Model.quantize``: round the objective, then derive whole weights, at the largest scale that fits."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError, term_limit, warn
from qdsl.hardware import loading
from qdsl.hardware.holding import Held, Holding
from qdsl.hardware.machines import checked_bits, top
from qdsl.hardware.objective import Objective
from qdsl.hardware.penalties import Penalties
from qdsl.hardware.residue import assembled
from qdsl.hardware.shares import couplings_of, main_label, minor_entries
from qdsl.ir.arrays import Array, any_by, max_by, row_of, sum_by
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, largest, lookup, triangle, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import Quantization
from qdsl.weights.guarantee import Guarantee
from qdsl.weights.reasons import slots_by_label, span

_MAX_USED = 40  # bits; float64 must add the coefficients up exactly
_MAX_ENERGY = 2.0**50  # scaled; float64 must tell apart energies that differ by 1
_CLOSE = 1.02  # the search stops once the scales that fit and fail are this near
_TRIES = 12
_LARGE = 200_000  # values to round; a larger model gets fewer tries


def quantize(compiled: Compiled, bits: Any, seed: Any) -> Compiled:
    """With a warning if the result cannot keep its penalties or its objective."""
    quantized, complaint = attempt(compiled, bits, seed)
    if complaint:
        warn(complaint)
    return quantized


def attempt(compiled: Compiled, bits: Any, seed: Any) -> tuple[Compiled, str]:
    bits = checked_bits(bits)
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise QdslError(f"seed must be None or a whole number from 0 up, not {seed!r}")
    compiled.require_bound()
    ising = loading.coefficients(compiled, True)
    fits = largest(ising.linear, ising.upper.data) <= top(bits)
    if compiled.quantization:
        if fits and bits <= compiled.quantization.bits:
            return replace(compiled, quantization=replace(compiled.quantization, bits=bits)), ""
        return attempt(compiled.unquantized, bits, seed)
    if fits and compiled.guarantee.proven and loading.all_whole(ising.linear, ising.upper.data):
        shares, size, weights = (
            loading.provenance(compiled, True),
            compiled.layout.size,
            compiled.weights.value,
        )
        same = Quantization(
            bits, 1.0, size, shares, ising.offset, weights, np.zeros(0, int), compiled.guarantee
        )
        return replace(compiled, quantization=same), ""
    del ising
    with term_limit(compiled.max_terms):
        return _Quantizer(compiled, bits, int(np.random.default_rng(seed).integers(2**63))).run()


def least_bits(compiled: Compiled) -> int | None:
    """The width that the constraints' penalties need by themselves, or None if no width holds them."""
    with term_limit(compiled.max_terms):
        penalties = Penalties(with_derived_weights(compiled))
        if np.isnan(penalties.unit[penalties.guards]).any():
            return None
        bits = width(Holding(penalties, penalties.guards).floor)
    return bits if bits <= _MAX_USED else None


def with_derived_weights(compiled: Compiled) -> Compiled:
    """The user's weights stay only where no weight can be proven."""
    program, weights = compiled.program, compiled.weights
    kept = program.slots.purpose == Purpose.FACTOR
    kept[1 : len(program.enforcement) + 1] = program.enforcement.violation > 0
    if not (weights.given & ~kept).any():
        return compiled
    return replace(compiled.with_given(weights.given & kept, Rows.constant(weights.value)), overrides={})


def width(peak: float) -> int:
    """The bits that hold a whole number, with its sign."""
    return max(2, int(peak).bit_length() + 1)


class _Quantizer:
    def __init__(self, compiled: Compiled, bits: int, seed: int) -> None:
        self.source, self.compiled = compiled, with_derived_weights(compiled)
        self.bits, self.seed, self.limit = bits, seed, top(min(bits, _MAX_USED))
        self.penalties = penalties = Penalties(self.compiled)
        self.whole = penalties.regular & ~np.isnan(penalties.unit)
        self.own = np.rint(max_by(penalties.slot, np.abs(penalties.coef), penalties.count) / penalties.unit)

    def run(self) -> tuple[Compiled, str]:
        compiled, penalties, holding = self.compiled, self.penalties, self._holding()
        parts = Parts(penalties.parts(~holding.exact).blocks, compiled.parts.pairwise)
        one_hot = any_by(penalties.held[penalties.one_hot[penalties.holder]], compiled.layout.size)
        objective = Objective(assembled(parts, compiled.expansion(True)), one_hot, holding.groups)
        scale, held = self._search(objective, holding)

        weights = compiled.weights.value.copy()
        weights[holding.exact] *= held.strength[holding.exact] / scale / penalties.strength[holding.exact]
        guarantee, complaint = self._guarantee(holding, held, scale, weights)
        survives = held.rounded.ising.upper.nnz or held.rounded.ising.linear.any()
        if not complaint and held.rounded.error and not survives:
            cause = f"at {self.bits} bits the penalties leave no room"
            if abs(held.rounded.ising.offset) > _MAX_ENERGY / 2:
                cause = "float64 cannot hold the other terms beside the constant"
            complaint = f"{cause}: the whole objective rounds to 0"
        shares, offset = self._provenance(parts, held), held.rounded.ising.offset + held.offset
        size, too_wide = compiled.layout.size, np.flatnonzero(self.whole & ~holding.exact)
        rounded = Quantization(
            self.bits, float(scale), size, shares, float(offset), weights, too_wide, guarantee
        )
        return replace(self.source, quantization=rounded), complaint

    def _holding(self) -> Holding:
        """The most penalties that can stay exact, those that feasibility rests on before the others."""
        whole, guards, small = self.whole, self.penalties.guards, self.own <= self.limit
        for exact in (whole, whole & (guards | small), whole & guards, whole & small):
            if small[exact].all() and (holding := Holding(self.penalties, exact)).floor <= self.limit:
                return holding
        return Holding(self.penalties, np.zeros(len(whole), dtype=bool))

    def _search(self, objective: Objective, holding: Holding) -> tuple[float, Held]:
        """A scale that needs no rounding is better than any larger one."""

        def at(scale: float, exact: bool) -> Held:
            return holding.hold(objective.rounded(scale, self.seed, exact), scale)

        self.tries = _TRIES if sum(map(len, objective.values)) < _LARGE else _TRIES // 4
        size, unit = objective.size_hint(), objective.unit()
        ceiling = self._ceiling(objective)
        if not size:
            return min(1.0, ceiling), at(min(1.0, ceiling), True)
        if unit is not None and largest(*objective.values) / unit <= 4 * self.limit and ceiling * unit >= 1:
            first = at(1 / unit, True)
            if first.peak <= self.limit:
                most = math.floor(ceiling * unit)
                multiple, held = self._largest(
                    lambda k: at(k / unit, True), 1.0, first, most, holding.floor, True
                )
                return multiple / unit, held
        scale = min(max(self.limit - holding.floor - 1, self.limit / 2) / size, ceiling)
        return self._largest(lambda k: at(k, False), scale, at(scale, False), ceiling, holding.floor, False)

    def _ceiling(self, objective: Objective) -> float:
        """The largest useful scale. A penalty may cancel the objective, and then any scale would fit."""
        sizes = np.abs(np.concatenate(objective.values))
        reach = abs(objective.offset) + 4 * float(sizes.sum())
        finest = float(sizes.min(where=sizes > 0, initial=np.inf)) if sizes.any() else 0.0
        return min(_MAX_ENERGY / reach if reach else np.inf, 4 * self.limit / finest if finest else np.inf)

    def _largest(
        self, at: Callable[[float], Held], scale: float, held: Held, ceiling: float, floor: float, whole: bool
    ) -> tuple[float, Held]:
        """The peak grows about in step with the scale, from ``floor`` at 0."""
        best: tuple[float, Held] | None = None
        low, high, base = 0.0, math.inf, floor / 2
        for tried in range(1, 1000):
            if held.peak <= self.limit:
                best, low = (scale, held), scale
            else:
                high = scale
            close = low >= ceiling or high <= max(low * _CLOSE, (low + 1) * whole)
            if best is not None and (close or tried >= self.tries):
                return best
            factor = (self.limit - base) / max(held.peak - base, 0.5)
            if held.peak <= self.limit:
                scale *= min(max(factor, 1 + (_CLOSE - 1) * 0.9 * 2 ** (tried // 3)), 64)
            else:
                scale *= max(min(factor, 0.99 if tried < _TRIES else 0.7), 1e-6)
            if not low < scale < high:
                scale = math.sqrt(low * high)
            if whole:
                scale = min(max(math.floor(scale), low + 1), high - 1)
            scale = min(scale, ceiling)
            held = at(scale)
        raise QdslError(f"no scale fits the model into {self.bits} bits")

    def _guarantee(self, holding: Holding, held: Held, scale: float, weights: Array) -> tuple[Guarantee, str]:
        penalties, before, exact = self.penalties, self.compiled.guarantee, holding.exact
        names, guards = self.compiled.program.labels.names, penalties.guards
        error = held.rounded.error / scale
        enough = (
            width(Holding(penalties, self.whole & guards).floor)
            if (self.whole & guards & ~exact).any()
            else 0
        )
        complaints: list[str] = []
        obstacles, grounds = [], []
        for name, slots in zip(names, slots_by_label(self.compiled.program), strict=True):
            slots = slots[penalties.live[slots]]
            rounded, too_wide = slots[~exact[slots]], slots[~exact[slots] & self.whole[slots]]
            if guards[too_wide].any():
                remedy = f"{enough} would" if enough <= _MAX_USED else f"it uses {_MAX_USED} at most"
                text = f"{self.bits} bits cannot hold the constraints exactly; {remedy}"
                complaints.insert(0, f"{name!r}: {text}")
            elif len(too_wide):
                need = width(Holding(penalties, self.whole).floor) if not complaints else 0
                text = f"; {need} would keep every penalty exact" if 0 < need <= _MAX_USED else ""
                complaints.append(
                    f"{name!r}: its penalty does not fit {self.bits} bits, and was rounded{text}"
                )
            elif len(rounded):
                obstacles.append(
                    f"{name!r}: its penalty has no whole form, and was rounded with the objective"
                )
            elif len(slots):
                why = held.argument if holding.others[slots].any() else "the cost of mending a one-hot group"
                grounds.append(f"{name!r}: exact, at weight {span(weights[slots])}, from {why}")
        if error:
            rounding = (
                f"rounding to {self.bits} bits at scale {scale:.4g} moves the energy by at most {error:.3g}"
            )
        else:
            rounding = f"at scale {scale:.4g} the model fits {self.bits} bits with no rounding"
        inherited = before.reasons[:1] if not before.exact else []
        proven = before.proven and bool(exact[guards].all())
        reasons = [*complaints, *inherited, *obstacles, rounding, *grounds]
        return Guarantee(float(before.error + error), proven, reasons), complaints[0] if complaints else ""

    def _provenance(self, parts: Parts, held: Held) -> Provenance:
        """A rounded coefficient goes whole to the part of H that had most of it."""
        program, size = self.compiled.program, self.compiled.layout.size
        linear, upper, _ = held.rounded.ising
        single, rows = np.flatnonzero(linear), row_of(upper)
        origins = [np.unique(each.origin) for each in parts.blocks] + [
            [each.origin] for each in parts.pairwise
        ]
        present = np.unique(program.labels.of_origin[np.concatenate([[0], *origins]).astype(int)[1:]])
        if len(present) > 1:
            shares = parts.by_origin(self.compiled.expansion(True), program.labels.of_origin)
            of_field, of_pair = _owners(shares, held.rounded.ising)
        else:
            of_field, of_pair = (np.full(count, present.sum()) for count in (size, upper.nnz))
        label = np.concatenate(
            [of_field[single], of_pair, program.labels.of_origin[program.slots.origin[held.slot]]]
        )
        u, v = np.concatenate([single, rows, held.u]), np.concatenate([single, upper.indices, held.v])
        values = np.concatenate([linear[single], upper.data, held.coef])
        keys = np.append(label * size + u, label * size + v)
        if len(program.labels.names) * size <= 8 * len(keys):
            used = any_by(keys, len(program.labels.names) * size)
            copies, index = np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
        else:
            copies, index = np.unique(keys, return_inverse=True)
        (first, second), field = index.reshape(2, -1), u == v
        return Provenance(
            *np.divmod(copies, max(size, 1)),
            sum_by(first[field], values[field], len(copies)),
            triangle(first[~field], second[~field], values[~field], len(copies)),
        )


def _owners(shares: Provenance, rounded: Coefficients) -> tuple[Array, Array]:
    """A label for each field and stored coupling; one that no part had goes to the part with most terms."""
    upper, size = rounded.upper, len(rounded.linear)
    main = main_label(shares)
    of_field, of_pair = np.full(size, main), np.full(upper.nnz, main)
    order = np.argsort(np.abs(shares.linear), kind="stable")
    of_field[shares.bit[order]] = shares.label[order]
    label, u, v, value = minor_entries(shares, main)
    rival = couplings_of(shares, main, u, v, size)
    position = lookup(with_data(upper, np.arange(1, upper.nnz + 1)), u, v) - 1
    order = np.argsort(np.abs(value), kind="stable")
    order = order[((position >= 0) & (np.abs(value) > np.abs(rival)))[order]]
    of_pair[position[order]] = label[order]
    return of_field, of_pair
