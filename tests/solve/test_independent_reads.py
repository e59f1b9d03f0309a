"""Reads are independent and all reported, and a result that is anything else has no success."""

from collections import Counter

import dimod
import neal
import numpy as np
import pytest

from qdsl import Binary, Const, QdslError, QdslWarning, Spin
from qdsl.solve import search

s = Spin("s", shape=24)
GLASS = (s @ np.triu(np.random.default_rng(0).normal(size=(24, 24)), 1) @ s).compile()
SMALL = (Binary("x", shape=3) @ [1, -2, 3]).compile()
NEAL = neal.SimulatedAnnealingSampler()


def distinct(result):
    return len(np.unique(result[s], axis=0))


def test_one_call_of_many_reads_is_many_calls_of_one():  # case 114
    many = GLASS.solve(num_reads=2000, sweeps=1, seed=0).success()
    singly = [GLASS.solve(num_reads=1, sweeps=1, seed=seed).success(many.target).hits for seed in range(400)]
    assert 0.05 < many.probability < 0.6
    assert np.mean(singly) == pytest.approx(many.probability, abs=3 * np.sqrt(many.probability / 400))


@pytest.mark.parametrize("options", [{}, {"initial": {s: np.ones(24)}}, {"sweeps": 0}])
def test_more_reads_only_add_to_those_before(options):
    tables = [
        GLASS.solve(num_reads=count, seed=3, **{"sweeps": 1} | options).to_pandas(reads=True)
        for count in (1, 5, 30)
    ]
    assert tables[2][:5].filter(like="s[").equals(tables[1].filter(like="s["))
    assert tables[2][:1].filter(like="s[").equals(tables[0].filter(like="s["))


def test_merged_reads_keep_their_order():
    merged, apart = (GLASS.solve(sweeps=20, seed=1, num_reads=count) for count in (None, 8))
    assert len(merged) < 8 and "from 8 reads" in repr(merged)
    assert (
        merged.to_pandas(reads=True).filter(like="s[").equals(apart.to_pandas(reads=True).filter(like="s["))
    )


def test_reads_that_are_cut_short_do_not_lose_the_first_descent(monkeypatch):
    run_read = search.run_read

    def spoiled(land, read, stop=None):
        outcome = run_read(land, read, stop)
        return outcome._replace(energy=1e9, point=0 * outcome.point) if read.sweeps else outcome

    monkeypatch.setattr(search, "run_read", spoiled)
    result = GLASS.solve(num_reads=2, sweeps=1, time_limit=1e-9)
    assert result.best.objective < result[1].objective and len(result) == 2
    with pytest.raises(QdslError, match="cut short"):
        result.success()
    assert GLASS.solve(num_reads=2, sweeps=1, time_limit=99).success().probability == 1


@pytest.mark.parametrize("options", [{}, {"precision": 12}, {"calls": 1}])
def test_a_seeded_openjij_makes_twenty_reads(options):  # case 115
    sampler = pytest.importorskip("openjij").SQASampler()
    first, again = (GLASS.solve(sampler, num_reads=20, seed=1, num_sweeps=3, **options) for _ in range(2))
    assert len(first) == 20 and distinct(first) > 10
    assert np.array_equal(first[s], again[s]) and "unmet" not in first.info


@pytest.mark.parametrize("run", [GLASS.solve, GLASS.tune])
def test_nor_does_it_repeat_a_read_in_the_loop_or_in_tune(run):
    seen = []

    class Spy(pytest.importorskip("openjij").SQASampler):
        def sample(self, bqm, num_reads=None, num_sweeps=None, seed=None):
            seen.append(super().sample(bqm, num_reads=num_reads, num_sweeps=num_sweeps, seed=seed))
            return seen[-1]

    for _ in range(2):
        run(Spy(), calls=2, num_reads=10, num_sweeps=3, seed=1)
    reads = [tuple(row) for each in seen for row in each.record.sample]
    half = len(reads) // 2
    assert reads[:half] == reads[half:] and len(set(reads[:10])) > 5


class Reseeding:
    def sample(self, bqm, num_reads=1, seed=None):
        rows = [np.random.default_rng(seed).integers(0, 2, len(bqm)) for _ in range(num_reads)]
        return dimod.SampleSet.from_samples_bqm((rows, list(bqm.variables)), bqm)


def test_an_unknown_sampler_that_may_repeat_a_read_is_suspected():
    with pytest.warns(QdslWarning, match="may give them all one seed"):
        GLASS.solve(Reseeding(), num_reads=20, seed=1).success()
    assert GLASS.solve(Reseeding(), num_reads=20).success().num_reads == 20
    assert SMALL.solve(NEAL, num_reads=20, seed=1, beta_range=(9, 99)).success().probability == 1


@pytest.mark.parametrize(
    ("solve", "why"),
    [
        (lambda: SMALL.solve(), "enumerated"),
        (lambda: SMALL.solve("highs"), "HiGHS"),
        (lambda: SMALL.solve(dimod.ExactSolver()), "solves exactly"),
        (lambda: SMALL.solve(dimod.TruncateComposite(NEAL, 2), num_reads=5), "only the best"),
        (lambda: SMALL.solve(NEAL, calls=2, polish=True), "loop"),
        (lambda: SMALL.solve(NEAL, num_reads=5, distinct=2), "choose among them"),
        (lambda: SMALL.solve(sweeps=0, num_reads=1, initial=[[0, 0, 0], [1, 1, 1]]), "best of the starts"),
        (lambda: SMALL.solve(initial=[0, 0, 0]), "rounds"),
    ],
)
def test_answers_that_are_no_trials_have_no_success(solve, why):
    with pytest.raises(QdslError, match=why):
        solve().success()


def test_polished_and_constant_reads_are_trials():
    result = GLASS.solve(dimod.RandomSampler(), num_reads=30, seed=0, polish=True)
    polished, raw = result.success(), result.raw.success(result.best.objective)
    assert polished.hits > raw.hits and polished.seconds_per_read > raw.seconds_per_read
    constant = SMALL.fix({"x": 1})
    assert [constant.solve(each, num_reads=4).success().hits for each in (None, NEAL)] == [4, 4]


@pytest.mark.parametrize(
    ("encoding", "patterns"),
    [("binary", {1, 2}), ("unary", {1, 5, 10}), ("one_hot", {1}), ("domain_wall", {1})],
)
def test_which_slacks_give_each_solution_one_ground_state(encoding, patterns):
    x = Binary("x", shape=4)
    model = Const(x @ [1, 2, 4, 3] <= 5, encoding=encoding).compile()
    result = model.solve(dimod.ExactSolver())
    counts = Counter(map(tuple, result[x][result.sampleset.record.energy < 1e-9]))
    assert len(counts) == 9 and set(counts.values()) == patterns
