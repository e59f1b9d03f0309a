"""Other people's samplers, and other people's workers."""

import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import dimod
import hybrid
import neal
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from dwave.samplers import TabuSampler
from dwave.system import EmbeddingComposite
from dwave.system.testing import MockDWaveSampler

from qdsl import Binary, Const, OneHot, QdslError, QdslWarning, ReLU, Spin
from qdsl.solve import workers
from qdsl.testing import check

q = Binary("q", shape=(3, 2))
H = (q * [[1, 4], [2, 3], [0, 5]]).sum() + 3 * ReLU(q[:, 0].sum() - 1) + Const(OneHot(q), "rows")


def decomposing():
    """In the manner of qbsolv: tabu search on the parts with the most energy at stake."""
    part = (
        hybrid.Const(subsamples=None)
        | hybrid.EnergyImpactDecomposer(size=4)
        | hybrid.TabuSubproblemSampler(timeout=2)
        | hybrid.SplatComposer()
    )
    return hybrid.HybridSampler(hybrid.Loop(part, max_iter=4))


@pytest.mark.parametrize(
    "make",
    [
        neal.SimulatedAnnealingSampler,
        TabuSampler,
        dimod.ExactSolver,
        lambda: EmbeddingComposite(MockDWaveSampler()),
        decomposing,
    ],
    ids=["neal", "tabu", "exact", "mock D-Wave", "decomposition"],
)
def test_any_sampler_works_and_is_polished_only_on_request(make):
    model = H.compile()
    plain = model.solve(make(), seed=2**40, num_reads=10, time_limit=0.05)
    assert plain.raw is plain
    assert plain[0].energy == pytest.approx(model.to_bqm().energy(plain[0].sample))
    polished = model.solve(make(), seed=0, num_reads=10, polish=True)
    assert polished.best.objective == check(H).optimum
    assert len(polished.raw) == len(polished)


class Recorder(dimod.Sampler):
    """Answers with the same bit everywhere."""

    properties = parameters = None

    def __init__(self, *parameters, bit=1):
        self.parameters, self.bit = dict.fromkeys(parameters, ()), bit

    def sample(self, bqm, **arguments):
        self.arguments = arguments
        return dimod.SampleSet.from_samples_bqm(dict.fromkeys(bqm.variables, self.bit), bqm)


@pytest.mark.parametrize("taken", [(), ("seed",), ("num_reads", "time_limit")])
def test_a_sampler_gets_only_the_arguments_that_it_takes(taken):
    sampler, given = Recorder(*taken), {"seed": 1, "num_reads": 2, "time_limit": 3}
    H.compile().solve(sampler, **given)
    assert sampler.arguments == {name: given[name] for name in taken}


def test_a_misspelt_argument_is_an_error():
    with pytest.raises(QdslError, match="no argument 'num_sweep'; is it 'num_sweeps'"):
        H.compile().solve(neal.SimulatedAnnealingSampler(), num_sweep=5)


@pytest.mark.parametrize("bit", [0, 1])
def test_polish_repairs_and_keeps_the_raw_samples(bit):
    p, x = Binary("p", shape=(5, 5)), Binary("x", shape=9)
    rules = Const(OneHot(p)) + Const(OneHot(p, axis=0)) + Const(np.arange(3, 12) @ x == 30)
    result = (H + rules).compile().solve(Recorder(bit=bit), seed=0, polish=True)
    assert result.best.feasible
    assert not result.raw[0].feasible
    assert set(result.raw[0].sample.values()) == {bit}


def test_initial_reaches_a_sampler_that_takes_it():
    start = {q: [[0, 1], [0, 1], [0, 1]]}
    result = H.compile().solve(neal.SimulatedAnnealingSampler(), initial=start, num_sweeps=0, num_reads=3)
    assert [solution.objective for solution in result] == [12] * 3
    with pytest.warns(QdslWarning, match="initial= has no effect"):
        H.compile().solve(Recorder(), initial=start)


def glass():
    s = Spin("s", shape=80)
    return (s @ np.random.default_rng(0).normal(size=(80, 80)) @ s).compile()


def test_an_executor_gives_the_same_result_and_gets_the_model_once():
    shipped = []

    class Counting(ThreadPoolExecutor):
        def submit(self, function, task, key, packed, *rest):
            shipped.append(packed is not None)
            return super().submit(function, task, key, packed, *rest)

    model = glass()
    with Counting(3) as executor:
        assert model.solve(seed=1, executor=executor).sampleset == model.solve(seed=1).sampleset
    assert len(shipped) > 10
    assert sum(shipped) == 1


def test_a_samplers_reads_are_spread_over_processes():
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as executor:
        result = glass().solve(
            neal.SimulatedAnnealingSampler(), seed=0, num_reads=40, num_sweeps=2, executor=executor
        )
    assert len({tuple(solution.sample.values()) for solution in result}) == 40


def test_no_read_is_lost_when_a_dask_worker_dies(monkeypatch):
    model, options = glass(), {"seed": 0, "num_reads": 60, "sweeps": 4_000}
    expected = model.solve(**options).sampleset  # which also fills the kernels' disk cache
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=60)
    with cluster, Client(cluster) as client:
        victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()
        run = workers.Remote.run

        def run_and_kill(self, jobs, results, tick):
            def kill_midway():
                if 10 <= len(results) < len(jobs) and not killed.is_set():
                    killed.set()
                    os.kill(victim, signal.SIGKILL)

            run(self, jobs, results, kill_midway)

        monkeypatch.setattr(workers.Remote, "run", run_and_kill)
        assert model.solve(executor=client.get_executor(), **options).sampleset == expected
    assert killed.is_set()


def test_a_sampler_with_a_graph_says_how_to_embed():
    with pytest.raises(dimod.exceptions.BinaryQuadraticModelStructureError, match="EmbeddingComposite"):
        H.compile().solve(MockDWaveSampler())
