"""A seeded search for the low states of some QUBOs over one model's bits, with a fixed amount of work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import dimod
import numpy as np

from qdsl.analysis.noise import RESIDUE
from qdsl.ir.arrays import Array, row_of
from qdsl.ir.program import Purpose
from qdsl.results.decoded import Decoded
from qdsl.targets.qubo.bqm import as_bqm
from qdsl.targets.qubo.coefficients import Coefficients, evaluate, incident, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import in_spins

_MAX_SEARCHED = 10_000  # bits: past it, handing them to the samplers takes seconds each time
# Annealing is paid for in couplings visited, so that its result does not depend on the clock.
_WORK, _BIT_COST, _PAIR_COST = 2e8, 10, 40
_FEWEST_SWEEPS, _MOST_SWEEPS = 30, 8000  # for each form
_READ = 500  # sweeps
_WARM, _COOLING = 3.0, 1000.0  # inverse temperatures, for a typical local field of 1
_LIGHTNESSES, _FREE_FLIPS = 4, 3
_KEPT = 8  # states that each form descends from


def is_searchable(form: Coefficients, forms: int) -> bool:
    return len(form.linear) <= _MAX_SEARCHED and _sweeps(form, forms) >= _FEWEST_SWEEPS


def noise_of(form: Coefficients) -> float:
    """Energies that are this close are equal."""
    return float(RESIDUE * (np.abs(form.linear).sum() + np.abs(form.upper.data).sum()))


def typical_objective(compiled: Compiled) -> float:
    """The mean over some feasible states that owe nothing to the objective, or NaN."""
    source = compiled.unquantized
    if (penalty := _penalty(source)) is None or not source.layout.size:
        return np.nan
    bits = _descended(penalty, _annealed(penalty, _sweeps(penalty, 8)))
    found = Decoded(source, bits)
    return float(found.objectives[found.feasible].mean()) if found.feasible.any() else np.nan


def distinct(parts: list[Array]) -> Array:
    bits = np.concatenate(parts).astype(np.int8)
    if not bits.shape[1]:
        return bits[:1]
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    return np.asarray(bits[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]])


def _sweeps(form: Coefficients, forms: int) -> int:
    return min(int(_WORK / forms / (_BIT_COST * len(form.linear) + form.upper.nnz + 1)), _MOST_SWEEPS)


def low_states(compiled: Compiled, qubos: Sequence[Coefficients], found: list[Array]) -> Array:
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
    pool = _with_true_slacks(compiled, distinct(found))
    level = (_with_ties(qubo, _paired(qubo, _descended(qubo, _lowest(qubo, pool)))) for qubo in qubos)
    return _with_true_slacks(compiled, distinct([pool, *level]))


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
        bits = distinct([bits, flipped])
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
    return distinct([bits, compiled.complete(compiled.layout.decode(bits)[0].astype(np.int64))])
