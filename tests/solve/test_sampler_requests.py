"""Reads, seeds and starts reach a sampler through composites and executors, or the user hears why not."""

import random
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import dimod
import hybrid
import neal
import numpy as np
import pytest
from dwave.preprocessing import FixVariablesComposite, ScaleComposite, SpinReversalTransformComposite
from dwave.samplers import TreeDecompositionSolver
from dwave.system import (
    AutoEmbeddingComposite,
    EmbeddingComposite,
    FixedEmbeddingComposite,
    ReverseAdvanceComposite,
    ReverseBatchStatesComposite,
)
from dwave.system.testing import MockDWaveSampler

from qdsl import Binary, Const, QdslError, QdslWarning, Spin

x, s = Binary("x", shape=3), Spin("s", shape=40)
SMALL = (x @ [-1, -2, -4] + Const(x @ [2, 3, 4] <= 6)).compile()
GLASS = (s @ np.random.default_rng(0).normal(size=(40, 40)) @ s).compile()
STARTS = np.random.default_rng(1).integers(2, size=(5, 40), dtype=np.int8)
REVERSE = [(0, 1), (5, 0.5), (10, 1)]


@pytest.fixture
def openjij():
    return pytest.importorskip("openjij")


@pytest.fixture(params=["here", "threads"])
def executor(request):
    with ThreadPoolExecutor(4) as pool:
        yield pool if request.param == "threads" else None


def mock_qpu():
    return dimod.TrackingComposite(MockDWaveSampler(parameter_warnings=False, topology_shape=[2, 2, 4]))


def counted(result):
    return Counter(tuple(each.sample.values()) for each in result for _ in range(each.num_occurrences))


def test_threads_do_not_share_a_sampler(openjij):
    with ThreadPoolExecutor(4) as pool:
        first, *others = (
            counted(GLASS.solve(openjij.SASampler(), num_reads=37, num_sweeps=2, seed=1, executor=pool))
            for _ in range(3)
        )
    assert len(first) == first.total() == 37 and others == [first, first]


@pytest.mark.parametrize("kind", ["SASampler", "SQASampler"])
def test_arguments_pass_through_composites(openjij, executor, kind):
    def solve(seed):
        sampler = dimod.TrackingComposite(ScaleComposite(getattr(openjij, kind)()))
        return counted(
            GLASS.solve(sampler, num_reads=np.uint8(7), num_sweeps=2, seed=seed, executor=executor)
        )

    assert len(solve(1)) == 7 and solve(1) == solve(1) != solve(2)


def test_what_a_sampler_cannot_do_is_reported(openjij):
    result = SMALL.solve(dimod.ExactSolver(), seed=0, time_limit=9)
    assert set(result.info["unmet"]) == {"seed", "time_limit"} and "ExactSolver takes no seed" in repr(result)
    assert "num_reads" in SMALL.solve(AutoEmbeddingComposite(openjij.SASampler()), num_reads=3).info["unmet"]
    truncated = SMALL.solve(dimod.TruncateComposite(neal.SimulatedAnnealingSampler(), 2), num_reads=5)
    assert truncated.info["unmet"] == {"num_reads": "2 of 5 reads"}
    assert (
        "unmet" not in SMALL.solve(neal.SimulatedAnnealingSampler(), seed=0, num_reads=2, time_limit=99).info
    )


@pytest.mark.parametrize("num_reads", [None, 5, 12, 70])
@pytest.mark.parametrize("kind", ["neal", "openjij"])
def test_every_start_gets_its_share_of_the_reads(executor, kind, num_reads):
    if kind == "neal":
        sampler, frozen = neal.SimulatedAnnealingSampler(), {"num_sweeps": 0}
    else:
        sampler, frozen = pytest.importorskip("openjij").SASampler(), {"schedule": [[1.0, 0]]}
    found = counted(GLASS.solve(sampler, initial=STARTS, num_reads=num_reads, executor=executor, **frozen))
    assert set(found) == set(map(tuple, STARTS)) and found.total() == (num_reads or 5)
    assert max(found.values()) - min(found.values()) <= 1


def test_a_samplers_own_keywords_for_starts_still_reach_it(executor):
    sampler, options = neal.SimulatedAnnealingSampler(), {"num_sweeps": 0, "executor": executor}
    given = GLASS.solve(sampler, initial_states=(STARTS, GLASS.variables), num_reads=5, **options)
    assert counted(given) == Counter(map(tuple, STARTS))
    padded = GLASS.solve(sampler, initial=STARTS, initial_states_generator="random", num_reads=9, **options)
    assert len(counted(padded)) == 9 and set(counted(padded)) > set(counted(given))
    with pytest.warns(QdslWarning, match="initial_states= is given too"):
        GLASS.solve(sampler, initial=STARTS, initial_states=(STARTS, GLASS.variables), **options)
    with pytest.warns(QdslWarning, match="first 2 of the 5 starts"):
        assert set(counted(GLASS.solve(sampler, initial=STARTS, num_reads=2, **options))) == set(
            map(tuple, STARTS[:2])
        )


class Echo(dimod.Sampler):
    """Returns its start."""

    properties, parameters = {}, {"initial_state": []}

    def sample(self, bqm, initial_state):
        return dimod.SampleSet.from_samples_bqm(initial_state, bqm)


def test_starts_are_not_scrambled_where_labels_do_not_sort_in_column_order():
    assert counted(GLASS.solve(ReverseBatchStatesComposite(Echo()), initial=STARTS)) == Counter(
        map(tuple, STARTS)
    )


def test_openjij_takes_a_model_whose_labels_are_of_several_types(openjij):
    a, b, c = Binary(2), Binary(1), Binary((0, 1))
    model = (-a - 2 * b - 4 * c + Const(2 * a + 3 * b + 4 * c <= 6)).compile()
    start = {a: 1, b: 0, c: 1}
    assert model.solve(openjij.SASampler(), initial=start, schedule=[[1.0, 0]]).best.sample == model.encode(
        start
    )


def test_a_hybrid_workflow_gets_its_start():
    result = GLASS.solve(hybrid.HybridSampler(hybrid.Identity()), initial=STARTS)
    assert counted(result) == Counter(map(tuple, STARTS))


def test_a_mock_qpu_gets_the_start_on_every_qubit_of_each_chain():
    pytest.importorskip("dwave.system", "1.34")  # before that, the mock refuses the dict that a QPU takes
    qpu, start = mock_qpu(), {x: [1, 0, 1]}
    result = SMALL.solve(
        EmbeddingComposite(qpu), initial=start, anneal_schedule=REVERSE, return_embedding=True
    )
    chains, bits = result.info["embedding_context"]["embedding"], SMALL.encode(start)
    assert len(bits) > 3
    assert qpu.input["initial_state"] == {qubit: bits[label] for label in bits for qubit in chains[label]}
    for schedule in ({}, {"anneal_schedule": [(0, 0), (20, 1)]}):
        with pytest.raises(QdslError, match="anneal_schedule"):
            SMALL.solve(EmbeddingComposite(qpu), initial=start, **schedule)
    SMALL.solve(ReverseAdvanceComposite(EmbeddingComposite(qpu)), initial=start)
    assert len(qpu.inputs) == 2


@pytest.mark.parametrize("composite", [SpinReversalTransformComposite, FixVariablesComposite])
@pytest.mark.filterwarnings("ignore:No fixed_variables")
def test_a_composite_that_would_garble_a_start_warns(composite):
    with pytest.warns(QdslWarning, match=f"{composite.__name__} changes the variables"):
        SMALL.solve(composite(neal.SimulatedAnnealingSampler()), initial={x: 0})


@pytest.mark.parametrize("polish", [False, True])
def test_a_mock_qpus_own_fields_are_kept(executor, polish):
    result = SMALL.solve(EmbeddingComposite(mock_qpu()), num_reads=3, executor=executor, polish=polish)
    assert result.sampleset.record.chain_break_fraction.shape == (len(result),)
    assert result.info["timing"]["qpu_access_time"] > 0 and counted(result).total() == 3
    assert len(result.info.get("calls", [0])) == (3 if executor else 1)


def test_a_sampler_that_cannot_travel_runs_here_or_says_what_to_do():
    sampler = neal.SimulatedAnnealingSampler()
    sampler.connection = threading.Lock()
    fixed = FixedEmbeddingComposite(mock_qpu(), {"x[0]": [0], "x[1]": [1], "x[2]": [2]})
    with ThreadPoolExecutor(2) as pool:
        result = SMALL.solve(sampler, num_reads=4, executor=pool)
        assert counted(x.sum().compile().solve(fixed, num_reads=4, executor=pool)).total() == 4
    assert len(result) == 4 and "cannot be copied" in result.info["unmet"]["executor"]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.raises(QdslError, match="ThreadPool"):
        SMALL.solve(EmbeddingComposite(mock_qpu()), num_reads=4, executor=pool)


class Drawing(dimod.Sampler):
    """Draws from a stream of its own."""

    properties, parameters = {}, {"num_reads": []}

    def __init__(self, stream):
        self.stream = stream

    def sample(self, bqm, num_reads):
        rows = [{label: int(self.stream.random() < 0.5) for label in bqm.variables} for _ in range(num_reads)]
        return dimod.SampleSet.from_samples_bqm(rows, bqm)


@pytest.mark.parametrize("stream", [np.random.default_rng, np.random.RandomState, random.Random])
def test_copies_of_a_sampler_do_not_repeat_each_others_reads(stream):
    with ThreadPoolExecutor(2) as pool:
        first, second = (
            counted(GLASS.solve(Drawing(stream(0)), num_reads=6, seed=3, executor=pool)) for _ in "12"
        )
    assert len(first) == 6 and first == second


def test_the_k_best_states_are_not_split_into_the_best_k_times(executor):
    assert len(counted(SMALL.solve(TreeDecompositionSolver(), num_reads=4, executor=executor))) == 4
