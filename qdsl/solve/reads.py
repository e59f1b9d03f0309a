"""One read: start somewhere, cool, and descend. It returns to Python often enough to be stopped."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, max_by
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.network import WITHIN
from qdsl.solve.kernels.repair import repair
from qdsl.solve.kernels.state import BEST_ENERGY, BEST_EXCESS, IMPROVED, WORK, State, load, new_state
from qdsl.solve.kernels.sweeps import sweep
from qdsl.solve.kernels.trail import new_trail

_SLICE = 10_000_000  # work between looks at the clock; a unit of work takes about a nanosecond
_LEAST_REPAIR = 1_000_000  # work
_NO_RISES = np.zeros(0)
_INSTANT = 1e-9  # seconds that count as left once none are
_DRIFT = 1e-13  # of a move's terms: a smaller gain may be rounding, and taking it could go on for ever
_FLAT = 1e-11  # of the dearest move: a cheaper one costs only rounding, and sets no temperature
_PROBES = 2000
_HOT_ACCEPTANCE = 0.2


class Schedule(NamedTuple):
    hot: float
    cold: float
    loose: bool = False  # whether the weights of conditions may ease, or the objective's rises slowly

    def warm(self, random: np.random.Generator) -> Schedule:
        """Cool enough to keep much of a start."""
        return self._replace(hot=self.hot * (self.cold / self.hot) ** random.uniform(0.2, 0.6))


NO_SCHEDULE = Schedule(1.0, 1.0)


class Method(Enum):
    """The last two are the repair search's."""

    ANNEAL = auto()
    WEIGHTING = auto()
    COMPOUND = auto()


@dataclass(frozen=True)
class Read:
    """With no ``sweeps`` and no ``work`` it only descends. A ``start`` may break groups, which are mended."""

    seed: int
    sweeps: int = 0
    schedule: Schedule = NO_SCHEDULE
    start: Array | None = None
    deadline: float = math.inf  # by time.time(), since it may run in another process
    method: Method = Method.ANNEAL
    work: int = 0  # for the repair search


class Outcome(NamedTuple):
    excess: float  # 0 where feasible
    energy: float
    work: int
    point: Array  # each declared symbol's grid index
    scores: Array  # each part's excess and energy

    @staticmethod
    def of(scores: Array, work: int, point: Array) -> Outcome:
        excess, energy = scores.sum(axis=0).tolist()
        return Outcome(excess, energy, work, point, scores)


def rank(outcome: Outcome) -> tuple[float, float]:
    return outcome.excess, outcome.energy


def run_read(land: Landscape, read: Read, stop: threading.Event | None = None) -> Outcome:
    stop = stop or threading.Event()
    state = _started(land, read)
    if read.sweeps:
        _cool(land, state, read, stop)
        if not _is_feasible(state):
            _repair(land, state, replace(read, work=max(_LEAST_REPAIR, int(state.counts[WORK]) // 2)), stop)
    elif read.work:
        _repair(land, state, read, stop)
    _descend(land, state, read.deadline, stop)
    return Outcome.of(state.totals[:, [BEST_EXCESS, BEST_ENERGY]], int(state.counts[WORK]), state.best.copy())


def _is_feasible(state: State) -> bool:
    return not state.totals[:, BEST_EXCESS].any()


def _started(land: Landscape, read: Read) -> State:
    random = np.random.default_rng(read.seed)
    state = new_state(land, int(random.integers(2**63)))
    index = random.integers(land.steps + 1) if read.start is None else np.minimum(read.start, land.steps)
    load(land, state, _one_hot(land, index, random))
    state.history[:] = state.point[land.drifting]
    return state


def _one_hot(land: Landscape, index: Array, random: np.random.Generator) -> Array:
    """The nearest point at which every group has one member at 1, with ties broken at random."""
    groups = land.structure
    if not len(groups.members):
        return index
    score = index[groups.members] + random.random(len(groups.members)) / len(groups.members)
    owner = np.repeat(np.arange(len(groups.permutation)), np.diff(groups.start))
    winners = np.flatnonzero(score == max_by(owner, score, len(groups.permutation))[owner])
    index[groups.members] = 0
    index[groups.members[winners[np.unique(owner[winners], return_index=True)[1]]]] = 1
    for first, side in np.unique(groups.permutation[groups.permutation[:, 1] > 0], axis=0):
        from scipy.optimize import linear_sum_assignment

        span = slice(groups.start[first], groups.start[first + side])
        cells = groups.members[span].reshape(side, side)
        index[cells] = 0
        index[cells[linear_sum_assignment(score[span].reshape(side, side), maximize=True)]] = 1
    return index


def _cool(land: Landscape, state: State, read: Read, stop: threading.Event) -> None:
    hot, cold, loose = read.schedule
    state.weight[:] = 2 * hot
    started, progress, pace = time.time(), 0.0, 1 / read.sweeps
    end = started + 0.95 * (read.deadline - started)  # the rest is for the descent
    give_up = started + 0.7 * (read.deadline - started)  # on cooling, if nothing is feasible by then
    work = _SLICE if math.isinf(end) else _SLICE // 10
    while progress < 1 - pace / 2 and not stop.is_set() and (before := time.time()) < end:
        temperature, cooling = hot * (cold / hot) ** progress, (cold / hot) ** pace
        left = round((1 - progress) / pace)
        done = sweep(land, state, temperature, cooling, loose, left, work, 0.0, _NO_RISES)
        progress += done * pace
        load(land, state, state.point)
        if math.isfinite(end):  # cool faster if the sweeps that are left would not fit
            now = time.time()
            pace = max(1 / read.sweeps, (1 - progress) * (now - before) / done / max(end - now, _INSTANT))
            work = min(_SLICE, 2 * work)
            if now > give_up and not _is_feasible(state):
                break
    load(land, state, state.best.copy())


def _repair(land: Landscape, state: State, read: Read, stop: threading.Event) -> None:
    """After annealing it seeks only a feasible point."""
    (hot, cold, loose), started, first = read.schedule, time.time(), state.counts[WORK]
    trail, pressure = new_trail(land, hot), (0.2 if loose else 1.0) * (read.method is Method.WEIGHTING)
    progress, span, work = 0.0, 0.95 * (read.deadline - started), min(_SLICE // 2, read.work // 10)
    state.weight[:] = 1.0
    while progress < 1 and span > 0 and not stop.is_set():
        temperature = hot * (cold / hot) ** progress if read.method is Method.COMPOUND else 0.0
        if not repair(land, state, trail, pressure, temperature, work):
            break
        load(land, state, state.point)
        progress = max((state.counts[WORK] - first) / read.work, (time.time() - started) / span)
    load(land, state, state.best.copy())


def _descend(land: Landscape, state: State, deadline: float, stop: threading.Event) -> None:
    """Until no single step helps, and random compound moves have failed for a while."""
    compound = len(land.network.kind) or land.structure.permutation.any() or land.steps.max() > 1
    patience = int(np.clip(400 // max(1, len(land.sites)), 3, 40)) if compound else 1
    steepest = np.abs(state.field[1:] * land.step[1:]).max(initial=0.0)
    noise = _DRIFT * float(steepest + np.abs(state.totals[:, BEST_ENERGY]).sum() / len(land.step))
    while not stop.is_set():
        improved = state.counts[IMPROVED]
        sweep(land, state, 0.0, 1.0, False, patience, _SLICE, noise, _NO_RISES)
        if state.counts[IMPROVED] == improved or time.time() > deadline:
            break


def measure_schedule(land: Landscape, point: Array, seed: int) -> Schedule:
    """From the cost of moves at a local minimum: hot takes a fifth of them, and cold next to none."""
    state = _started(land, Read(seed, start=point))
    sites = len(land.sites) + len(land.plain)
    rises, sweeps = np.zeros(_PROBES), -(-_PROBES // len(land.sites)) if len(land.sites) else 0
    sweep(land, state, 1.0, 1.0, False, sweeps, 10 * _SLICE, 0.0, rises)
    flips = (state.field * land.step)[land.plain[:: 1 + len(land.plain) // _PROBES]]
    costs = np.abs(np.concatenate([rises, flips]))
    costs = costs[costs > _FLAT * costs.max()]
    if not len(costs):
        largest = np.abs(np.append(land.couplings.coef, land.network.cost)).max(initial=0.0)
        scale = 1.0 if (land.network.kind >= WITHIN).any() or not largest else largest
        return Schedule(scale, scale / 10)
    candidates = np.geomspace(costs.min() / 30, costs.max(), 100)
    acceptance = np.exp(-costs / candidates[:, None]).mean(axis=1)
    hot, cold = np.interp([_HOT_ACCEPTANCE, min(0.002, 0.2 / min(sites, _PROBES))], acceptance, candidates)
    if np.isinf(land.network.limits).any():  # at an inequality, the moves that matter are rare exchanges
        cold /= 4
    return Schedule(float(hot), float(cold))


def compile_kernels(land: Landscape) -> None:
    """Compile them, or load them from the disk cache, before any clock starts."""
    if not sweep.signatures:  # type: ignore[attr-defined]
        sweep(land, _started(land, Read(0)), 0.0, 1.0, False, 0, 0, 0.0, _NO_RISES)
    if len(land.parts.conditions.items) and not repair.signatures:  # type: ignore[attr-defined]
        repair(land, _started(land, Read(0)), new_trail(land, 1.0), 0.0, 0.0, 0)
