"""The ground states of some forms over one model's bits: all of them, or the best that a search finds."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import dimod
import numpy as np

from qdsl.analysis.noise import RESIDUE
from qdsl.ir.arrays import Array, row_of
from qdsl.ir.program import Purpose
from qdsl.results.decoded import Decoded
from qdsl.targets.qubo.bqm import as_bqm
from qdsl.targets.qubo.coefficients import Coefficients, added_up, evaluate, incident, listed, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import in_spins

MAX_ENUMERATED = 24  # bits

_MAX_ENERGIES = 2**25  # of all the forms together
_MAX_SEARCHED = 10_000  # bits: past it, handing them to the samplers takes seconds each time
_MAX_TIES = 2**16
_BLOCK = 2**18  # energies held at once
# Annealing is paid for in couplings visited, so that its result does not depend on the clock.
_WORK, _BIT_COST, _PAIR_COST = 2e8, 10, 40
_FEWEST_SWEEPS, _MOST_SWEEPS = 30, 8000  # for each form
_READ = 500  # sweeps
_WARM, _COOLING = 3.0, 1000.0  # inverse temperatures, for a typical local field of 1
_LIGHTNESSES, _FREE_FLIPS = 4, 3
_KEPT = 8  # states that each form descends from


def is_enumerable(size: int, forms: int) -> bool:
    return size <= MAX_ENUMERATED and forms * 2**size <= _MAX_ENERGIES


def is_searchable(form: Coefficients, forms: int) -> bool:
    return len(form.linear) <= _MAX_SEARCHED and _sweeps(form, forms) >= _FEWEST_SWEEPS


def noise_of(form: Coefficients) -> float:
    """Energies that are this close are equal."""
    return float(RESIDUE * (np.abs(form.linear).sum() + np.abs(form.upper.data).sum()))


def contracted(qubo: Coefficients, bit: Array, size: int) -> Coefficients:
    """With node k standing for ``bit[k]``."""
    u, v, values = listed(qubo.linear, qubo.upper)
    return Coefficients(*added_up(bit[u], bit[v], values, size), qubo.offset)


class States:
    """One pool of patterns for all the QUBOs, so that a lucky search for one of them is no difference.

    If ``complete``, it holds every ground state of each.
    """

    bits: Array

    def __init__(self, compiled: Compiled, qubos: Sequence[Coefficients]) -> None:
        self.compiled, size = compiled, compiled.layout.size
        self.enumerated = is_enumerable(size, len(qubos))
        found = [np.zeros((0, size), dtype=np.int8)]
        if placement := compiled.placement:
            # Single flips seldom turn a chain, so the model's own bits are searched too.
            whole = [contracted(each, placement.bit, len(placement.heads)) for each in qubos]
            found.append(States(compiled.unquantized, whole).bits[:, placement.bit])
        if self.enumerated:
            ties, complete = zip(*map(_every_ground_state, qubos), strict=True)
            self.bits, self.complete = _distinct([*found, *ties]), all(complete)
        else:
            self.bits, self.complete = _searched(compiled, qubos, found), False

    @cached_property
    def decoded(self) -> Decoded:
        return Decoded(self.compiled, self.bits)

    def joined(self, other: States) -> States:
        """With the states of another search over the same bits."""
        both = copy.copy(self)
        both.bits = _distinct([self.bits, other.bits])
        vars(both).pop("decoded", None)
        return both

    def plausible(self, proven: bool) -> Array | bool:
        """Where ground states are ``proven`` feasible, any other best state is a failure of the search."""
        return self.decoded.feasible if proven and not self.enumerated else True

    def lowest(self, qubo: Coefficients, among: Array | bool = True) -> Array:
        """The rows that tie for the least energy."""
        energies = np.where(among, evaluate(qubo._replace(offset=0.0), self.bits), np.inf)
        return np.flatnonzero((energies <= energies.min() + noise_of(qubo)) & among)


def typical_objective(compiled: Compiled) -> float:
    """The mean over some feasible states that owe nothing to the objective, or NaN."""
    source = compiled.unquantized
    if (penalty := _penalty(source)) is None or not source.layout.size:
        return np.nan
    bits = _descended(penalty, _annealed(penalty, _sweeps(penalty, 8)))
    found = Decoded(source, bits)
    return float(found.objectives[found.feasible].mean()) if found.feasible.any() else np.nan


def _distinct(parts: list[Array]) -> Array:
    bits = np.concatenate(parts).astype(np.int8)
    if not bits.shape[1]:
        return bits[:1]
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    return np.asarray(bits[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]])


def _patterns(numbers: Array, size: int) -> Array:
    return np.asarray(numbers[:, None] >> np.arange(size) & 1)


def _every_ground_state(qubo: Coefficients) -> tuple[Array, bool]:
    """Or an even sample of them, and then False. A matrix product pairs the halves of the bits."""
    linear, dense, size = qubo.linear, qubo.upper.toarray(), len(qubo.linear)
    half = size // 2
    low, high = (_patterns(np.arange(2**width), width).astype(float) for width in (half, size - half))

    def alone(bits: Array, own: slice) -> Array:
        return np.asarray(((bits @ dense[own, own] + linear[own]) * bits).sum(axis=1))

    left = np.column_stack([high @ dense[:half, half:].T, alone(high, slice(half, None)), np.ones(len(high))])
    right = np.vstack([low.T, np.ones(len(low)), alone(low, slice(half))])
    step = max(1, _BLOCK // len(low))
    least = np.array([(left[at : at + step] @ right).min() for at in range(0, len(left), step)])
    bar = least.min() + noise_of(qubo)
    starts = (np.flatnonzero(least <= bar) * step).tolist()
    numbers = np.concatenate(
        [np.flatnonzero(left[at : at + step] @ right <= bar) + at * len(low) for at in starts]
    )
    stride = (
        1 if len(numbers) <= _MAX_TIES else len(numbers) // _MAX_TIES + 1 | 1
    )  # odd, so no bit is constant
    return _patterns(numbers[::stride], size), stride == 1


def _sweeps(form: Coefficients, forms: int) -> int:
    return min(int(_WORK / forms / (_BIT_COST * len(form.linear) + form.upper.nnz + 1)), _MOST_SWEEPS)


def _searched(compiled: Compiled, qubos: Sequence[Coefficients], found: list[Array]) -> Array:
    """Each form is annealed, and then descends from the states of all that it likes best.

    Heavy penalties trap single flips, so most reads are annealed under lighter ones.
    """
    penalty, whole = _penalty(compiled), np.concatenate(found)
    for qubo in qubos:
        forms = [qubo]
        if penalty and penalty.peak:
            lightest = min(_less(qubo, penalty, 1.0).peak / penalty.peak, 1.0) / _LIGHTNESSES or 1.0
            forms += [_less(qubo, penalty, 1 - each) for each in np.geomspace(1, lightest, _LIGHTNESSES)[1:]]
        sweeps = _sweeps(qubo, len(qubos))
        if len(whole):  # warm enough for a break to form and travel, and for no chain to turn
            sweeps //= 2
            found.append(_annealed(qubo, sweeps, _lowest(qubo, whole)))
        forms = forms[: max(1, sweeps // _FEWEST_SWEEPS)]
        found.append(
            _descended(qubo, np.concatenate([_annealed(each, sweeps // len(forms)) for each in forms]))
        )
    pool = _with_true_slacks(compiled, _distinct(found))
    level = (_with_ties(qubo, _paired(qubo, _descended(qubo, _lowest(qubo, pool)))) for qubo in qubos)
    return _with_true_slacks(compiled, _distinct([pool, *level]))


def _lowest(qubo: Coefficients, bits: Array) -> Array:
    return np.asarray(bits[np.argsort(evaluate(qubo, bits), kind="stable")[:_KEPT]])


def _paired(qubo: Coefficients, bits: Array) -> Array:
    """After a descent by flips of two coupled bits, which reach what a penalty or a square hides from one."""
    u, v, noise = row_of(qubo.upper), qubo.upper.indices, noise_of(qubo)
    for state in bits if len(u) else ():
        for _ in range(_sweeps(qubo, _PAIR_COST) // len(bits)):
            sign = 1 - 2 * state
            single = sign * (qubo.linear + qubo.upper @ state + state @ qubo.upper)
            double = single[u] + single[v] + sign[u] * sign[v] * qubo.upper.data
            bit, pair = single.argmin(), double.argmin()
            if min(single[bit], double[pair]) >= -noise:
                break
            state[[bit] if single[bit] <= double[pair] else [u[pair], v[pair]]] ^= 1
    return bits


def _with_ties(qubo: Coefficients, bits: Array) -> Array:
    """And some states a few free flips from the best, since whole coefficients often tie."""
    for _ in range(_FREE_FLIPS):
        energies = evaluate(qubo._replace(offset=0.0), bits)
        best = bits[energies <= energies.min() + noise_of(qubo)][:_KEPT]
        slopes = qubo.linear + best @ qubo.upper + best @ qubo.upper.T
        row, bit = (each[: _KEPT**2] for each in np.nonzero(np.abs(slopes) <= noise_of(qubo)))
        flipped = best[row]
        flipped[np.arange(len(row)), bit] ^= 1
        bits = _distinct([bits, flipped])
    return bits


def _penalty(compiled: Compiled) -> Coefficients | None:
    """Those of a quantised model are about as light as they can be."""
    if compiled.quantization:
        return None
    is_penalty = compiled.program.slots.purpose != Purpose.FACTOR
    blocks = [each.take(np.flatnonzero(is_penalty[each.slot])) for each in compiled.parts.blocks]
    return replace(compiled.parts, blocks=blocks, pairwise=[]).assemble(compiled.expansion(False))


def _less(qubo: Coefficients, other: Coefficients, share: float) -> Coefficients:
    return Coefficients(qubo.linear - share * other.linear, qubo.upper - share * other.upper, 0.0)


def _annealed(qubo: Coefficients, total: int, starts: Array | None = None) -> Array:
    from dwave.samplers import SimulatedAnnealingSampler

    h, upper, _ = ising = in_spins(qubo)
    # Spins freeze between the strongest local field and a small share of a typical one.
    fields = np.sqrt(h**2 + incident(with_data(upper, upper.data**2)))
    fields = fields[fields > 0] if fields.any() else np.ones(1)
    sweeps = int(np.clip(total, 1, _READ))
    samples = SimulatedAnnealingSampler().sample(
        as_bqm(ising, spin=True),
        beta_range=(
            1 / fields.max() if starts is None else _WARM / np.median(fields),
            _COOLING / np.median(fields),
        ),
        num_sweeps=sweeps,
        num_reads=max(total // sweeps, 1),
        initial_states=None if starts is None else (2 * starts - 1, range(len(h))),
        initial_states_generator="random" if starts is None else "tile",
        seed=0,
    )
    return _bits_of(samples)


def _descended(qubo: Coefficients, starts: Array) -> Array:
    from dwave.samplers import SteepestDescentSolver

    bqm = as_bqm(in_spins(qubo), spin=True)
    return _bits_of(SteepestDescentSolver().sample(bqm, initial_states=(2 * starts - 1, bqm.variables)))


def _bits_of(samples: dimod.SampleSet) -> Array:
    return np.asarray(samples.record.sample[:, np.argsort(samples.variables)] > 0, dtype=np.int8)


def _with_true_slacks(compiled: Compiled, bits: Array) -> Array:
    """And the same variables with their auxiliaries at their best, which single flips seldom reach."""
    return _distinct([bits, compiled.complete(compiled.layout.decode(bits)[0].astype(np.int64))])
