"""The built-in solver, against enumeration and against the QUBO that it claims to sample."""

import _thread
import io
import itertools
import threading
from random import Random

import numpy as np
import pytest
from random_models import DATA, compile_case, draw_case, run
from scipy.optimize import linear_sum_assignment

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Function,
    Huber,
    Integer,
    Max,
    Min,
    OneHot,
    Piecewise,
    Placeholder,
    QdslError,
    QdslWarning,
    QLoss,
    Real,
    ReLU,
    Spin,
)
from qdsl.solve import reads, search, workers
from qdsl.solve.kernels.landscape import build_landscape
from qdsl.solve.kernels.state import BROKEN, ENERGY
from qdsl.solve.kernels.sweeps import sweep

pytestmark = pytest.mark.usefixtures("no_enumeration")


def models(seed):
    """Small models that between them use every kind of move and unit."""
    random = np.random.default_rng(seed)

    def data(*shape):
        return random.integers(-5, 6, shape)

    x, s, n = Binary("x", shape=8), Spin("s", shape=8), Integer("n", -3, 4, shape=3)
    q, p, r = Binary("q", shape=(4, 3)), Binary("p", shape=(4, 4)), Real("r", -1, 1, shape=3, steps=8)
    valid = Const(OneHot(p)) + Const(OneHot(p, axis=0))
    return [
        s @ data(8, 8) @ s + data(8) @ s,
        x @ data(8, 8) @ x + Const(x.sum() == 3),
        -abs(data(8)) @ x + Const((1 + abs(data(2, 8))) @ x <= 12),
        data(6) @ (x[:-2] * x[1:-1] * x[2:]) + Const(x[0] != x[5]) + Const(x[1] * x[2] < x[3] + x[4]),
        ((data(9, 3) @ r - data(9)) ** 2).sum() + 3 * Abs(r).sum(),
        Huber(data(4, 3) @ n - 2, 2).sum() + QLoss(n.sum(), -1) - Abs(n[0] - n[1]) + Const(n.sum() >= 1),
        Max(n[0] * x[0], Min(n[1], 2 - n[2])) * s[0] + Piecewise(n.sum(), [-5, 0, 2, 6], data(4)),
        Function(r[0] + r[1], np.sin, 1e-9) + ReLU(Abs(r[2]) - r[0]) + Const(ReLU(r[0]) + ReLU(r[1]) == 0.5),
        (data(4, 3) * q).sum()
        + Distance(data(4, 2), q)
        + Const(OneHot(q))
        + Const(q.sum(axis=0) == [2, 1, 1]),
        np.einsum("ij,kl,ik,jl->", data(4, 4), data(4, 4), p, p) + valid + Const(p[0, 0] + p[1, 1] <= 0),
        data(3) @ Integer("h", 0, 3, shape=3, encoding="one_hot")
        + Integer("w", 0, 3, encoding="domain_wall") * s[0],
    ]


def enumerated(model):
    inner = model._compiled
    sizes = inner.problem.symbols.steps[inner.layout.variables] + 1
    return model.decode(inner.complete(np.indices(sizes).reshape(len(sizes), sizes.prod())))[0]


@pytest.mark.parametrize(("seed", "kind"), list(itertools.product(range(2), range(11))))
def test_it_finds_the_optimum_as_a_sample_of_the_qubo(seed, kind):
    model = models(seed)[kind].compile()
    result, bqm = model.solve(seed=seed), model.to_bqm()
    assert result.best.objective == pytest.approx(enumerated(model).objective)
    assert result.best.energy == pytest.approx(result.best.objective, abs=1e-6 + model.guarantee.error)
    for solution in result:
        assert solution.energy == pytest.approx(bqm.energy(solution.sample), abs=1e-6)


def check_random_models(seeds, solve):
    """``solve`` takes a model and its seed."""
    solved = 0
    for seed in seeds:
        case = draw_case(Random(seed), DATA[seed % len(DATA)])
        try:
            model = compile_case(case, run(case.source))
        except QdslError:
            continue
        best, expected = solve(model, seed)[0], enumerated(model)
        assert best.feasible == expected.feasible, case
        assert not best.feasible or best.objective == pytest.approx(expected.objective, abs=1e-7), case
        solved += 1
    assert solved > len(seeds) / 2


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
def test_it_finds_the_optimum_of_random_models(seeds=range(90)):
    check_random_models(seeds, lambda model, seed: model.solve(seed=0, num_reads=8, sweeps=200))


def dense_models():
    random = np.random.default_rng(0)
    q, s, r = Binary("q", shape=(40, 3)), Spin("s", shape=70), Real("r", -1, 1, shape=70, steps=10)
    D, scale = random.normal(size=(70, 70)), Placeholder("scale")
    clusters = Distance(random.normal(size=(40, 2)), q) * scale + q.ravel()[:70] @ D @ q.ravel()[:70]
    long = Binary("long", shape=1500)
    return [
        (clusters + Const(OneHot(q))).compile().bind(scale=2).fix({q[0]: [0, 1, 0]}),
        (s @ D @ s + r @ D @ r + (s * r).sum()).compile(),
        (random.normal(size=1499) @ (long[1:] * long[:-1]) + Const(long.sum() == 700)).compile(),
    ]


def test_incremental_updates_track_the_true_objective():
    for model in [*(H.compile() for H in models(3)), *dense_models()]:
        compiled = model._compiled
        land = build_landscape(compiled.problem)
        state = reads._started(land, reads.Read(0))
        start = state.point.copy()
        for _ in range(5):
            sweep(land, state, 5.0, 1.0, True, 7, 10**9, 0.0, np.zeros(0))
            (solution,) = model.decode(compiled.complete(state.point[compiled.layout.variables, None]))
            assert state.totals[:, ENERGY].sum() == pytest.approx(solution.objective, abs=1e-7)
            assert (state.totals[:, BROKEN].sum() == 0) == solution.feasible
        assert len(start) < 30 or (state.point != start).any()


def test_a_large_assignment_matches_scipy():
    cost, x = np.random.default_rng(0).integers(100, size=(12, 12)), Binary("x", shape=(12, 12))
    model = ((cost * x).sum() + Const(x.sum(axis=0) == 1) + Const(x.sum(axis=1) == 1)).compile()
    assert model.solve(seed=0).best.objective == cost[linear_sum_assignment(cost)].sum()


def test_a_tour_of_a_circle_goes_round_it():
    angles, x = np.random.default_rng(0).permutation(20) * np.pi / 10, Binary("x", shape=(20, 20))
    chords = 2 * np.abs(np.sin((angles[:, None] - angles) / 2))
    H = (x * (np.roll(x, 1, axis=0) @ chords)).sum() + Const(OneHot(x)) + Const(OneHot(x, axis=0))
    assert H.compile().solve(seed=0).best.objective == pytest.approx(40 * np.sin(np.pi / 20))


def test_a_sudoku_is_solved():
    clues = "530070000600195000098000060800060003400803001700020006060000280000419005000080079"
    x = Binary("x", shape=(9, 9, 9))
    H = sum(Const(OneHot(x, axis=axis)) for axis in range(3))
    H += Const(x.reshape(3, 3, 3, 3, 9).sum(axis=(1, 3)) == 1)
    H += sum(Const(x[k // 9, k % 9, int(digit) - 1] == 1) for k, digit in enumerate(clues) if digit != "0")
    assert (H.compile().solve(seed=0).best[x][0].argmax(axis=1) + 1).tolist() == [5, 3, 4, 6, 7, 8, 9, 1, 2]


def test_forced_numbers_keep_their_values():
    n, r, x = Integer("n", -2, 5, shape=2), Real("r", 0, 1, steps=4), Binary("x", shape=3)
    model = (x @ [1, -1, 1] + n.sum() + Const(n[0] - r >= 5) + Const(n[1] + x[0] + n[0] == 11)).compile()
    for initial in (None, {n: 0, r: 1, x: 0}):
        best = model.solve(seed=0, initial=initial).best
        assert (best[n].tolist(), best[r], best[x].tolist()) == ([5, 5], 0, [1, 1, 0])


def glass(size=60):
    s = Spin("s", shape=size)
    return s, (s @ np.random.default_rng(0).normal(size=(size, size)) @ s).compile()


@pytest.mark.parametrize("options", [{}, {"num_reads": 5}, {"sweeps": 3}])
def test_a_seed_gives_one_result_on_any_number_of_cores(monkeypatch, options):
    _, model = glass()
    samples = []
    for cores in (1, 3):
        monkeypatch.setattr(workers, "core_count", lambda cores=cores: cores)
        samples.append(model.solve(seed=4, **options).sampleset)
    assert samples[0] == samples[1]
    assert model.solve(seed=4, sweeps=0).sampleset != model.solve(seed=5, sweeps=0).sampleset


@pytest.mark.parametrize("options", [{}, {"time_limit": 0.05}, {"sweeps": 0}])
def test_num_reads_is_the_number_of_solutions(options):
    assert len(glass()[1].solve(seed=0, num_reads=7, **options)) == 7


def test_a_time_limit_ends_the_search_with_an_answer():
    _, model = glass(12)
    assert model.solve(time_limit=0.2).best.objective == pytest.approx(enumerated(model).objective)
    assert model.solve(time_limit=1e-9).best.feasible


def test_a_warm_start_is_never_lost():
    s, model = glass()
    best = model.solve(seed=0).best
    assert model.solve(seed=1, num_reads=1, sweeps=1).best.objective > best.objective + 1e-6
    for initial in (best, {s: best[s]}, {"s": best[s]}, best.sample, [list(best.sample.values())]):
        for sweeps in (0, 1):
            assert (
                model.solve(seed=1, num_reads=1, sweeps=sweeps, initial=initial).best.objective
                <= best.objective + 1e-9
            )


def test_ctrl_c_returns_the_best_so_far(monkeypatch, keyboard):
    _, model = glass()
    rounds = search.Search._rounds

    def interrupted(self, schedule):
        threading.Timer(0.1, _thread.interrupt_main).start()
        rounds(self, schedule)

    monkeypatch.setattr(search.Search, "_rounds", interrupted)
    result = model.solve(time_limit=120)
    assert result.info["interrupted"]
    assert result.best.energy == pytest.approx(model.to_bqm().energy(result.best.sample))


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("qdsl.solve.progress._QUIET_SECONDS", 0.0)
    glass()[1].solve(time_limit=0.1)
    assert ("best -" in stream.getvalue()) == terminal


def test_it_says_why_nothing_is_feasible():
    x = Binary("x", shape=3)
    model = (x.sum() + Const(x + np.roll(x, 1) == 1, "odd cycle")).compile()
    with pytest.warns(QdslWarning, match="odd cycle.*weights are proven, so the search failed"):
        assert not model.solve(seed=0, sweeps=10).best.feasible
    with pytest.warns(QdslWarning, match="weights are unproven"):
        assert not model.reweight({"odd cycle": 0.1}).solve(seed=0, sweeps=10).best.feasible


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_read": 3}, "no argument 'num_read'"),
        ({"num_reads": 0}, "num_reads must be"),
        ({"num_reads": 10**12}, "too many"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"sweeps": -2}, "sweeps must be"),
        ({"executor": 4}, "executor must be"),
        ({"initial": {"s": 0}}, r"'s\[0\]' cannot be 0"),
        ({"sampler": "neal"}, "dimod sampler"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(QdslError, match=message):
        glass(4)[1].solve(**arguments)
