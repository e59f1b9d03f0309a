"""The repair search and independent parts, with no help from annealing."""

import itertools
from random import Random

import numpy as np
import pytest
from logic_models import compiled, draw_logic
from random_models import DATA, draw_case
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine

from qdsl import AllDifferent, Binary, Const, Distance, Integer, Lookup, NoOverlap, OneHot, Real
from qdsl.solve import reads
from qdsl.solve.kernels.landscape import build_landscape
from qdsl.solve.kernels.repair import repair
from qdsl.solve.kernels.state import BROKEN, ENERGY
from qdsl.solve.kernels.trail import new_trail
from qdsl.solve.reads import Method, Read, measure_schedule, run_read

REPAIRS = [Method.WEIGHTING, Method.COMPOUND]


def decoded(model, point):
    inner = model._compiled
    return model.decode(inner.complete(point[inner.layout.variables, None]), "BINARY")[0]


def repaired(model, method, work, seed=0):
    land = build_landscape(model._compiled.centred)
    schedule = measure_schedule(land, run_read(land, Read(0)).point, 0)
    return decoded(model, run_read(land, Read(seed, 0, schedule, method=method, work=int(work))).point)


def constrained_models():
    cases = [*map(draw_logic, range(60)), *(draw_case(Random(seed), DATA[seed % 3]) for seed in range(90))]
    models = filter(None, map(compiled, cases))
    return [each for each in models if len(build_landscape(each._compiled.centred).parts.conditions.items)]


def test_it_tracks_and_reaches_the_optimum_of_random_models():
    models, reached = constrained_models(), dict.fromkeys(REPAIRS, 0)
    assert len(models) > 60
    for model in models:
        inner, land = model._compiled, build_landscape(model._compiled.centred)
        sizes = inner.problem.symbols.steps[inner.layout.variables] + 1
        best = model.decode(inner.complete(np.indices(sizes).reshape(len(sizes), sizes.prod())), "BINARY")[0]
        for method in REPAIRS:
            found = repaired(model, method, 1e6)
            assert found.feasible == best.feasible
            reached[method] += not best.feasible or found.objective == pytest.approx(best.objective, abs=1e-7)
        state = reads._started(land, Read(0))
        offset = decoded(model, state.point).objective - state.totals[:, ENERGY].sum()
        for pressure, temperature in ((1.0, 0.0), (0.0, 5.0)):
            repair(land, state, new_trail(land, 1.0), pressure, temperature, 50_000)
            here = decoded(model, state.point)
            assert state.totals[:, ENERGY].sum() + offset == pytest.approx(here.objective, abs=1e-6)
            assert (state.totals[:, BROKEN].sum() == 0) == here.feasible
    assert min(reached.values()) >= 0.9 * len(models)


def test_k_medoids_of_wines_is_optimal():
    X = load_wine().data[:100]
    d, a, z = cdist(X / X.std(0), X / X.std(0)), Binary("a", shape=(100, 100)), Binary("z", shape=100)
    model = ((d * a).sum() + Const(OneHot(a)) + Const(a <= z) + Const(z.sum() == 3)).compile()
    pairs = itertools.combinations(range(100), 2)
    optimum = min(np.minimum(np.minimum(d[i], d[j]), d).sum(1).min() for i, j in pairs)
    assert model.solve(seed=0).best.objective == pytest.approx(optimum)


def test_it_finds_a_planted_colouring():
    random = np.random.default_rng(0)
    hidden = random.integers(4, size=150)
    u, v = np.nonzero(np.triu((random.random((150, 150)) < 0.1) & (hidden[:, None] != hidden)))
    x, y = Binary("x", shape=(150, 9)), Binary("y", shape=9)
    model = (y.sum() + Const(OneHot(x)) + Const(x[u] + x[v] <= 1) + Const(x <= y)).compile()
    found = repaired(model, Method.WEIGHTING, 2e8)
    assert found.feasible and found.objective == 4


@pytest.mark.parametrize("unit", [1, 1e-6, 3e3])
def test_it_works_through_logic_and_nested_maxima(unit):
    random = np.random.default_rng(0)
    duration = random.integers(1, 20, (4, 4)) * unit
    start = Real("start", 0, 200 * unit, shape=(4, 4), steps=200)
    H = (
        (start + duration).max()
        + Const(NoOverlap(start, duration))
        + Const(NoOverlap(start, duration, axis=0))
    )
    found = repaired(H.compile(), Method.WEIGHTING, 1e8)
    # No open shop ends before its longest job or its busiest machine.
    assert found.feasible and found.objective == pytest.approx(max(*duration.sum(0), *duration.sum(1)))


@pytest.mark.parametrize("method", REPAIRS)
def test_it_works_through_permutations(method):
    q, (row, column) = Binary("q", shape=(30, 30)), np.indices((30, 30))
    diagonals = [
        (line.ravel() == np.arange(59)[:, None]) @ q.ravel() for line in (row + column, row - column + 29)
    ]
    H = Const(OneHot(q)) + Const(OneHot(q, axis=0)) + sum(Const(each <= 1) for each in diagonals)
    assert repaired(H.compile(), method, 1e8).feasible


def test_it_works_through_look_ups_and_division():
    table = np.random.default_rng(0).permutation(200)
    n = Integer("n", 0, 199, shape=12)
    H = Const(Lookup(table, n) % 50 == 7 + np.arange(12) // 4) + Const(AllDifferent(n))
    assert repaired(H.compile(), Method.WEIGHTING, 1e8).feasible


def test_a_read_that_cools_without_a_feasible_point_is_repaired():
    n = Integer("n", 0, 1000, shape=60)
    model = (n[::2].sum() - n[1::2].sum() + Const(n[:-1] + 16 <= n[1:])).compile()
    assert all(each.feasible for each in model.solve(seed=0, num_reads=4, sweeps=5))


def test_independent_blocks_are_all_solved():
    random = np.random.default_rng(0)
    size, cost = random.integers(1, 30, (200, 2, 9)), random.integers(1, 20, (200, 9))
    totals, x = (size * random.integers(0, 2, (200, 1, 9))).sum(2), Binary("x", shape=(200, 9))
    model = ((cost * x).sum() + Const((size * x[:, None]).sum(2) == totals)).compile()
    patterns = np.indices([2] * 9).reshape(9, -1)
    optimum = np.where((size @ patterns == totals[..., None]).all(1), cost @ patterns, np.inf).min(1).sum()
    assert model.solve(seed=0, initial={x: np.zeros(x.shape)}).best.objective == optimum


def test_parts_are_joined_by_whatever_couples_them():
    x, q, n = Binary("x", shape=6), Binary("q", shape=(70, 2)), Integer("n", 0, 5, shape=4)
    H = x[0] * x[1] + x[2] * x[3] * x[4] + x[5] + abs(n[0] - n[1]) + Const(n[2] != n[3])
    H += Distance(np.arange(70.0)[:, None], q)
    assert len(build_landscape(H.compile()._compiled.problem).parts.sites.start) - 1 == 7
    assert len(build_landscape((H + Const(OneHot(q))).compile()._compiled.problem).parts.sites.start) - 1 == 6
