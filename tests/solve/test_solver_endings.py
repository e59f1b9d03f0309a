"""A run that ends early, by its time limit or its executor, keeps what it has and says so."""

import os
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context

import dimod
import neal
import numpy as np
import pytest
from dwave.samplers import TabuSampler

from qdsl import QdslError, QdslWarning, Spin
from qdsl.solve import workers

pytestmark = pytest.mark.usefixtures("no_enumeration")

s = Spin("s", shape=12)
MODEL = (s @ np.random.default_rng(0).normal(size=(12, 12)) @ s).compile()
MANY = 200_000

SAMPLERS = {
    "built-in": lambda: None,
    "neal": neal.SimulatedAnnealingSampler,
    "tabu": lambda: dimod.TrackingComposite(TabuSampler()),
    "openjij": lambda: pytest.importorskip("openjij").SASampler(),
}


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("kind", SAMPLERS)
def test_the_time_limit_wins_over_num_reads(kind, threads):
    with ThreadPoolExecutor(2) as pool:
        result = MODEL.solve(
            SAMPLERS[kind](), num_reads=MANY, time_limit=0.1, executor=pool if threads else None
        )
    assert 0 < len(result) == result.info["num_reads"] < MANY
    assert f"{len(result):,} of 200,000 reads fitted in time_limit" in repr(result)


def test_the_time_limit_wins_over_descents_and_keeps_the_best_start():
    assert len(MODEL.solve(num_reads=MANY, sweeps=0, time_limit=0.05)) < MANY
    everything = dimod.ExactSolver().sample(MODEL.to_bqm())
    result = MODEL.solve(initial=everything, sweeps=0, time_limit=1e-6)
    assert result.info["num_reads"] < len(everything)
    assert result.best.energy == pytest.approx(everything.first.energy)


def test_starts_beyond_num_reads_are_not_lost():
    ranked = MODEL.solve(dimod.ExactSolver())
    poor = MODEL.solve(seed=0, sweeps=0, num_reads=50)[-1]
    (only,) = MODEL.solve(initial=[poor, ranked.best], sweeps=0, num_reads=1)
    assert poor.objective > only.objective == pytest.approx(ranked.best.objective)


def test_polishing_stops_on_time_and_leaves_the_rest_as_they_came():
    result = MODEL.solve(dimod.ExactSolver(), polish=True, time_limit=1e-6)
    assert len(result) == 4096 and "of 4,096 samples were polished" in result.info["unmet"]["polish"]
    assert result[-1].sample == result.raw[-1].sample


def test_the_users_interrupt_function_is_still_asked():
    sampler = neal.SimulatedAnnealingSampler()
    assert len(MODEL.solve(sampler, num_reads=9, time_limit=99, interrupt_function=lambda: True)) == 1


def test_a_busy_executor_is_not_awaited_for_ever(monkeypatch):
    monkeypatch.setattr(workers, "_GRACE", 0.0)
    free = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(free.wait, 60)
        assert len(MODEL.solve(time_limit=0.01, executor=pool)) == 1 and not busy.done()
        free.set()


class Breaking(ThreadPoolExecutor):
    """Behaves as a process pool does whose worker is killed after so many jobs."""

    def __init__(self, jobs):
        super().__init__(1)
        self.left = jobs

    def submit(self, function, *args):
        if self.left < 0:
            raise BrokenProcessPool("killed")
        future = Future()
        result = function(*args)
        self.left -= not isinstance(result, workers._Missing)
        future.set_result(result) if self.left >= 0 else future.set_exception(BrokenProcessPool("killed"))
        return future


@pytest.mark.parametrize(("kind", "options", "finished"), [("built-in", {"sweeps": 5}, 9), ("neal", {}, 10)])
def test_a_broken_executor_leaves_the_finished_reads(kind, options, finished):
    with pytest.warns(QdslWarning, match="executor broke"):
        result = MODEL.solve(SAMPLERS[kind](), num_reads=30, executor=Breaking(10), **options)
    assert len(result) == result.info["num_reads"] == finished
    with pytest.raises(QdslError, match="before any read"):
        MODEL.solve(SAMPLERS[kind](), num_reads=30, executor=Breaking(0))


class Dying(dimod.RandomSampler):
    """Ends its process on the call with one seed."""

    def sample(self, bqm, num_reads, seed):
        if seed == 7919 * 6:
            time.sleep(0.2)  # while the pool collects the earlier results
            os._exit(1)
        return super().sample(bqm, num_reads=num_reads, seed=seed)


def test_a_process_pool_whose_worker_dies():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.warns(QdslWarning, match="broke"):
        result = MODEL.solve(Dying(), num_reads=20, seed=0, executor=pool, polish=True)
    assert 0 < len(result) < 20 and "polish" not in result.info["unmet"]
