"""What the loop sends, how often, and what it keeps when a run ends early."""

import itertools
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dimod
import neal
import numpy as np
import pytest
from dwave.samplers import SteepestDescentSolver
from dwave.system import EmbeddingComposite, FixedEmbeddingComposite, LazyFixedEmbeddingComposite
from dwave.system.testing import MockDWaveSampler
from loop_samplers import QUICK, Idle, Spy, blobs, ising, knapsacks

from qdsl import Binary, Const, Integer, OneHot, QdslError, QdslWarning
from qdsl.lowerings import pipeline
from qdsl.targets.qubo import compiled


@pytest.mark.parametrize("calls", [1, 2, 7])
@pytest.mark.parametrize("max_bits", [None, 1, 9])
@pytest.mark.parametrize("threads", [0, 2])
def test_it_keeps_to_calls_and_max_bits(calls, max_bits, threads):
    (_, model), spy = knapsacks(), Spy()
    with ThreadPoolExecutor(2) as pool:
        result = model.solve(spy, calls=calls, max_bits=max_bits, executor=pool if threads else None, **QUICK)
    assert len(spy.sent) == len(result.history) == calls
    assert max(map(len, spy.sent)) <= (max_bits or model.num_variables)
    assert sorted((row.bits, row.couplings) for row in result.history) == sorted(
        bqm.shape for bqm in spy.sent
    )


@pytest.mark.parametrize("precision", [2, 4, 8, 64])
@pytest.mark.parametrize("calls", [1, 6])
def test_every_qubo_has_whole_coefficients_of_that_width(precision, calls):
    n = Integer("n", -20, 20, shape=3)
    for model in (knapsacks(1e-6)[1], blobs(20, 3)[0], ((n - 1e3 * np.pi) ** 2).sum().compile()):
        spy = Spy()
        model.solve(spy, calls=calls, precision=precision, **QUICK)
        terms = np.concatenate(list(map(ising, spy.sent)))
        assert (terms == np.rint(terms)).all()
        assert 0 < np.abs(terms).max() <= 2 ** (precision - 1) - 1


def test_one_call_sends_the_models_own_qubo_if_it_fits():
    (_, model), spy = knapsacks(), Spy()
    result = model.solve(spy, max_bits=model.num_variables, **QUICK)
    assert spy.sent == [model.to_bqm()]
    assert [each.sample for each in result] == [each.sample for each in model.solve(Spy(), **QUICK)]
    assert result.history[0].feasible == 1 - result.violations["room"]


def test_no_call_compiles_the_model_again(monkeypatch):
    _, model = knapsacks()
    for module in (pipeline, compiled):
        monkeypatch.setattr(module, "lower", lambda *arguments: pytest.fail("lowered again"))
    assert model.solve(Spy(), calls=5, **QUICK).best.feasible


@pytest.mark.parametrize("error", [ConnectionError("quota"), KeyboardInterrupt()])
def test_a_failed_call_or_ctrl_c_returns_the_best_so_far(error):
    (_, model), spy = knapsacks(), Spy(fails_at=9, error=error)
    with pytest.warns(QdslWarning, match="8 of 20 calls were answered.*best so far"):
        result = model.solve(spy, calls=20, **QUICK)
    assert len(spy.sent) == 9
    assert result.best.objective == model.solve(Spy(), calls=8, **QUICK).best.objective


def test_a_first_call_that_fails_raises_its_own_error():
    with pytest.raises(ConnectionError, match="quota"):
        knapsacks()[1].solve(Spy(fails_at=1, error=ConnectionError("quota")), calls=20)


def test_an_executor_that_is_shut_down_midway_leaves_the_best_so_far():
    class Brief(ThreadPoolExecutor):
        left = 6

        def submit(self, *arguments):
            self.left -= 1
            if self.left < 0:
                self.shutdown()
            return super().submit(*arguments)

    with pytest.warns(QdslWarning, match="6 of 20 calls were answered"):
        result = knapsacks()[1].solve(Spy(), calls=20, max_bits=5, executor=Brief(2), **QUICK)
    assert result.best.feasible


def test_ctrl_c_is_not_lost_inside_neals_interrupt_function(keyboard):
    reads = itertools.count()

    def press():
        if next(reads) == 12:
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(QdslWarning, match="2 of 20 calls were answered, and then it was interrupted"):
        knapsacks()[1].solve(Spy(), calls=20, time_limit=60, interrupt_function=press, **QUICK)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_limit_alone_means_one_call():
    spy = Spy(SteepestDescentSolver())
    knapsacks()[1].solve(spy, max_bits=1000, time_limit=60, num_reads=100)
    assert len(spy.sent) == 1


def test_time_limit_covers_all_the_calls():
    class Slow(Idle):
        def sample(self, bqm):
            time.sleep(0.05)
            return super().sample(bqm)

    result = knapsacks()[1].solve(Slow(), calls=10_000, time_limit=0.2)
    assert 1 <= len(result.history) <= 5
    assert "fitted in time_limit" in result.info["unmet"]["calls"]


def test_a_seed_repeats_the_run_whatever_the_executor():
    def objectives(executor=None, seed=0):
        arguments = QUICK | {"seed": seed, "executor": executor}
        result = blobs(60, 3)[0].solve(neal.SimulatedAnnealingSampler(), calls=9, max_bits=8, **arguments)
        return [row.objective for row in result.history]

    assert objectives() == objectives() != objectives(seed=1)
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1) as process:
        assert objectives(threads) == objectives(process)


def test_violations_count_every_read_of_every_call():
    result = knapsacks()[1].solve(Spy(), calls=12, **QUICK)
    assert 0 < result.violations["room"] < 1
    assert result.violations["room"] == pytest.approx(1 - np.mean([row.feasible for row in result.history]))


def test_violations_weigh_samples_by_their_occurrences_and_count_invalid_numbers():
    x, n = Binary("x", shape=2), Integer("n", 0, 2, encoding="one_hot")
    model = (n + Const(OneHot(x), "one")).compile()
    bits = [[1, 1, 1, 0, 0], [1, 0, 1, 1, 0]], sorted(model.variables, key=lambda label: "n" in label)
    samples = dimod.SampleSet.from_samples(bits, "BINARY", 0, num_occurrences=[3, 1])
    assert sorted(model.decode(samples).violations.values()) == [0.25, 0.75]


def test_a_sampler_that_returns_nothing_gives_an_empty_result():
    result = knapsacks()[1].solve(Idle(reads=0), calls=3)
    assert (len(result), len(result.history)) == (0, 3)


def test_a_model_that_leaves_no_choice_needs_no_call():
    x, spy = Binary("x", shape=3), Spy()
    assert (x.sum() + Const(x.sum() == 3)).compile().solve(spy, calls=5).best.objective == 3
    assert not spy.sent


def test_a_sampler_that_enumerates_gets_few_bits():
    result = blobs(30, 3)[0].solve(dimod.ExactSolver(), calls=2)
    assert max(row.bits for row in result.history) == 12


def test_a_keyword_that_the_sampler_lists_still_goes_to_it():
    class Own(Idle):
        def sample(self, bqm, precision):
            self.precision = precision
            return super().sample(bqm)

    knapsacks()[1].solve(sampler := Own(), precision="double")
    assert sampler.precision == "double"


@pytest.mark.parametrize(
    ("sampler", "arguments", "message"),
    [
        (Idle(), {"calls": 0}, "calls"),
        (Idle(), {"calls": 2.5}, "calls"),
        (Idle(), {"max_bits": -1}, "max_bits"),
        (Idle(), {"precision": 1}, "precision counts the sign"),
        (Idle(), {"precision": "advantage"}, "solve model.quantize"),
        (Idle(), {"refine": "yes"}, "refine is True or False"),
        (Idle(), {"calls": 2, "sweeps": 5}, "takes no argument 'sweeps'"),
        (Idle(), {"maxbits": 2}, "is it 'max_bits'"),
        (Spy(), {"calls": 2, "initial_states": [[0]]}, "use initial="),
        (None, {"calls": 2}, "calls: only for a dimod sampler"),
        ("highs", {"refine": True}, "refine: only for a dimod sampler"),
    ],
)
def test_bad_arguments_are_named(sampler, arguments, message):
    with pytest.raises(QdslError, match=message):
        knapsacks()[1].solve(sampler, **arguments)


# A mock of D-Wave's machines


def mock(topology, *shape):
    """What it is sent is in ``substitute_sampler.sent``."""
    descent, seeded = Spy(SteepestDescentSolver()), {"seed": 0}
    return MockDWaveSampler(
        topology_type=topology, topology_shape=shape, substitute_sampler=descent, substitute_kwargs=seeded
    )


@pytest.mark.parametrize("topology", [("pegasus", 4), ("zephyr", 3, 4)])
@pytest.mark.parametrize(
    "wrap", [lambda qpu: qpu, EmbeddingComposite, lambda qpu: Spy(EmbeddingComposite(qpu))]
)
def test_a_mock_qpu_gets_one_embedding_and_terms_within_its_ranges(topology, wrap):
    (model, planted), qpu = blobs(12, 4), mock(*topology)
    result = model.solve(wrap(qpu), calls=10, num_reads=10, seed=0, return_embedding=True)
    assert result.best.objective == pytest.approx(planted)
    chains = {}
    for row in result.history:
        for bit, chain in row.info["embedding_context"]["embedding"].items():
            assert chains.setdefault(bit, set(chain)) == set(chain)
    for bqm in qpu.substitute_sampler.sent:
        for terms, name in ((bqm.linear, "h_range"), (bqm.quadratic, "extended_j_range")):
            lower, upper = qpu.properties[name]
            assert all(lower - 1e-9 <= each <= upper + 1e-9 for each in terms.values())


def test_a_model_larger_than_the_mock_is_cut_to_its_largest_clique():
    result = blobs(100, 3)[0].solve(FixedEmbeddingComposite(mock("chimera", 2, 2, 4), {"a": [0]}), calls=2)
    assert result.history[0].bits == 8


@pytest.mark.parametrize("bits", [4, 5, 8])
def test_a_bare_zephyr_mock_takes_one_call_of_a_few_bits(bits):
    assert knapsacks()[1].solve(mock("zephyr", 2, 4), max_bits=bits).history[0].bits == bits


def test_chains_that_cannot_be_replaced_are_refused_before_any_call():
    spy = Spy(LazyFixedEmbeddingComposite(mock("pegasus", 2)))
    with pytest.raises(QdslError, match="plain EmbeddingComposite"):
        knapsacks()[1].solve(spy, calls=2)
    assert not spy.sent
