"""Values over all the solutions, tables of reads and success, each against plain NumPy or SciPy."""

import math
import pickle

import dimod
import neal
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from qdsl import (
    Abs,
    AllDifferent,
    Binary,
    Choice,
    Const,
    Distance,
    Function,
    Huber,
    Indicator,
    Integer,
    Lookup,
    Max,
    OneHot,
    Placeholder,
    QdslError,
    Real,
    ReLU,
    SizeError,
    Spin,
)
from qdsl.results import decoded, judging

RANDOM = np.random.default_rng(0)
A, POINTS = RANDOM.normal(size=(3, 3)), RANDOM.normal(size=(3, 2))
GAPS = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
x, q, n = Binary("x", shape=3), Binary("q", shape=(3, 2)), Integer("n", 0, 2, shape=3)
r, p = Real("r", 0, 0.7, steps=7, shape=2), Placeholder("p", lower=1, upper=9)
MODEL = (p * x.sum() + q.sum() + n.sum() + r.sum()).compile().bind(p=2.5)


def random_result(model, count=40):
    return model.decode(np.random.default_rng(1).integers(0, 2, (count, model.num_variables)))


# Each is written once for expressions and arrays, or twice.
SPELLINGS = [
    (lambda x, q, n, r: x @ A @ x + r[0],),
    (lambda x, q, n, r: (q * n[:, None]).sum(axis=0) * r,),
    (lambda x, q, n, r: A * x + n[::-1, None],),
    (lambda x, q, n, r: np.concatenate([x, [4.0, 5.0], q.T.ravel()]),),
    (lambda x, q, n, r: np.einsum("ij,ia,ja->a", A, q, q),),
    (lambda x, q, n, r: sparse.csr_array(A) @ q,),
    (lambda x, q, n, r: sum(x[i] * n[j] * A[i, j] for i in range(3) for j in range(3)),),
    (lambda x, q, n, r: np.maximum(q, r).max(axis=1) + np.abs(n - 1) + (n + 3) // 2 + n % 2,),
    (lambda x, q, n, r: np.where(n >= 1, x, -2) / (n + 1),),
    (lambda x, q, n, r: x[:0].sum() + 0 * x[:0],),
    (lambda x, q, n, r: (n <= x) | ~(q.sum(axis=1) == 1),),
    (lambda x, q, n, r: (n[:, None] != q).all(axis=0),),
    (lambda x, q, n, r: p * x, lambda x, q, n, r: 2.5 * x),
    (lambda x, q, n, r: n / p <= 0.4, lambda x, q, n, r: n <= 1),
    (lambda x, q, n, r: Huber(3 * n, p), lambda x, q, n, r: np.array([0, 4.375, 11.875])[n]),
    (lambda x, q, n, r: x.sum() < p, lambda x, q, n, r: x.sum() < 2.5),
    (lambda x, q, n, r: Lookup(A, n), lambda x, q, n, r: A[n]),
    (lambda x, q, n, r: ReLU(n[0], threshold=[0, 1]), lambda x, q, n, r: np.maximum(n[0] - [0, 1], 0)),
    (lambda x, q, n, r: Huber(n, 1.0), lambda x, q, n, r: np.array([0, 0.5, 1.5])[n]),
    (lambda x, q, n, r: Function(r, math.cos, 0.1), lambda x, q, n, r: np.cos(r)),
    (lambda x, q, n, r: Distance(POINTS, q), lambda x, q, n, r: (q * (GAPS @ q)).sum() / 2),
    (lambda x, q, n, r: AllDifferent(n), lambda x, q, n, r: len(set(n)) == 3),
    (lambda x, q, n, r: r.sum() == 0.7, lambda x, q, n, r: round(10 * r.sum()) == 7),
    (lambda x, q, n, r: Indicator(r.sum() <= 0.3), lambda x, q, n, r: round(10 * r.sum()) <= 3),
    (lambda x, q, n, r: np.sign(r.sum() - 0.6), lambda x, q, n, r: np.sign(round(10 * r.sum()) - 6)),
    (lambda x, q, n, r: Const(OneHot(q), weight=p), lambda x, q, n, r: 2.5 * ((q.sum(1) - 1) ** 2).sum()),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("chunk", [1 << 22, 200])
def test_values_in_every_solution_are_numpys(monkeypatch, spelling, chunk):
    monkeypatch.setattr(decoded, "_MAX_HELD", chunk)
    result, key = random_result(MODEL), spelling[0](x, q, n, r)
    rows = result.to_pandas()
    columns = (rows.filter(regex=rf"^{name}\[").to_numpy() for name in "xqnr")
    expected = [spelling[-1](a, b.reshape(3, 2), c, d) for a, b, c, d in zip(*columns, strict=True)]
    assert result[key].shape == (40, *key.shape)
    np.testing.assert_allclose(result[key].astype(float), np.array(expected, dtype=float), atol=1e-12)
    np.testing.assert_allclose(1.0 * result[7][key], 1.0 * result[key][7], atol=1e-12)


def test_types_names_and_an_empty_result():
    result, empty = random_result(MODEL), random_result(MODEL, 0)
    assert [result[key].dtype for key in ("n", x, r, x + 1, x == 1)] == [int, int, float, float, bool]
    assert (empty[q].shape, empty[x == 1].dtype) == ((0, 3, 2), bool)
    for key in ("z", Binary("z"), Binary("z") == 1):
        with pytest.raises(QdslError, match="no variable named 'z'"):
            result[key]


def test_labels_and_choices():
    towns = ["Ely", "Rye"]
    open_, paint = Binary("open", index=towns), Choice("paint", ["red", "blue"], index=towns)
    size = Choice("size", [10, 25, 30])
    result = random_result((open_.sum() + Indicator(paint == "red").sum() + size).compile())
    for key in (open_, paint, "paint", paint == "red", open_ * size):
        assert list(result[key].columns) == towns
        assert result[key].to_numpy().tolist() == [each[key].tolist() for each in result]
    assert set(result[paint].Ely) == {"red", "blue"} and set(result[size]) == {10, 25, 30}
    assert (result[size].tolist(), result[open_.loc["Rye"]].shape) == ([each[size] for each in result], (40,))


def test_fixed_and_tightened_variables_have_their_values():
    model = (x @ [1, 2, 3] + n.sum() + Const(n[0] >= 2)).compile().fix({x[1]: 1}).tighten("feasible")
    result = random_result(model)
    assert (result[x][:, 1] == 1).all() and (result[n[0]] == 2).all()
    assert result[x @ [1, 2, 3] + n.sum()].tolist() == [each.objective for each in result]


def test_a_condition_is_read_once_for_all_the_samples(monkeypatch):
    calls, extract = [], judging.extract
    monkeypatch.setattr(judging, "extract", lambda *given: calls.append(given) or extract(*given))
    assert random_result(MODEL, 10_000)[x @ A[0] <= 0].shape == (10_000,) and len(calls) == 1


PENALISED = x @ A @ x + Const(x.sum() == 1, "one", weight=3) + Const(x[0] + x[1] <= 1, "apart", weight=7)


def test_reads_come_in_the_order_made_with_each_origins_energy():
    bits = [[1, 1, 1], [0, 1, 0], [0, 0, 0]]
    fields = {"num_occurrences": [2, 1, 3], "chain_break_fraction": [0.5, 0.25, 0.0]}
    samples = dimod.SampleSet.from_samples((bits, ["x[0]", "x[1]", "x[2]"]), "BINARY", 0, **fields)
    result = PENALISED.compile().decode(samples)
    reads, rows = result.to_pandas(reads=True), np.repeat(bits, [2, 1, 3], axis=0)
    assert reads[["x[0]", "x[1]", "x[2]"]].to_numpy().tolist() == rows.tolist()
    assert reads["energy[one]"].tolist() == [12, 12, 0, 3, 3, 3]
    assert reads["energy[apart]"].tolist() == [7, 7, 0, 0, 0, 0]
    np.testing.assert_allclose(reads["energy[objective]"], np.einsum("si,ij,sj->s", rows, A, rows))
    assert reads.chain_break_fraction.tolist() == [0.5, 0.5, 0.25, 0, 0, 0]
    assert repr(result).startswith("Result: 3 solutions, 1 feasible, from 6 reads, 1 feasible")


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model,
        lambda model: model.tighten(),
        lambda model: model.quantize(12, seed=0),
        lambda model: model.tune(neal.SimulatedAnnealingSampler(), calls=3, seed=0, num_sweeps=20),
    ],
    ids=["compiled", "tightened", "quantised", "tuned"],
)
def test_the_origins_add_up_to_the_energy(monkeypatch, change):
    monkeypatch.setattr(decoded, "_MAX_HELD", 300)
    H = Distance(POINTS, q) + Const(OneHot(q), "one") + Abs(n.sum() - 2, label="gap") + x.prod() + 5
    model = change((H + Max(x[0], n[1]) + Const(n @ [2, 3, 4] <= 9, "cap")).compile())
    bits = np.random.default_rng(2).integers(0, 2, (60, model.num_variables))
    reads = model.decode(bits).to_pandas(reads=True)
    expected = model.to_bqm().energies((bits, model.variables))
    np.testing.assert_allclose(reads.filter(like="energy[").sum(axis=1), expected, atol=1e-8)


def test_a_quantised_penalty_that_holds_has_no_energy():
    model = (x @ A @ x + 40 + Const(x.sum() == 1, "one")).compile().quantize(6, seed=0)
    reads = model.solve(dimod.ExactSolver()).to_pandas(reads=True)
    assert np.allclose(reads["energy[one]"][reads.feasible], 0)
    assert (reads["energy[one]"][~reads.feasible] > 0).all()


def test_a_table_of_too_many_reads_is_refused():
    result = (
        x.sum().compile().decode(pd.DataFrame({"x[0]": [0], "x[1]": 0, "x[2]": 0, "num_occurrences": 10**12}))
    )
    assert result.success().num_reads == 10**12
    with pytest.raises(SizeError, match="1,000,000,000,000 reads"):
        result.to_pandas(reads=True)


def counted(model, bits, occurrences):
    return model.decode(pd.DataFrame(bits, columns=model.variables).assign(num_occurrences=occurrences))


@pytest.mark.parametrize(("hits", "misses"), [(0, 30), (1, 999), (37, 63), (199, 1), (20, 0)])
def test_success_is_a_binomial_share(hits, misses):
    # The infeasible read has the lowest objective.
    model = (-x @ [1, 2, 3] + Const(x.sum() <= 1)).compile()
    bits = [[0, 0, 1], [1, 1, 1], [0, 1, 0]]
    success = counted(model, bits, [hits, misses // 2, misses - misses // 2]).success(-3)
    share = hits / (hits + misses)
    assert (success.probability, success.num_reads) == (share, hits + misses)
    assert success.interval == pytest.approx(tuple(stats.binomtest(hits, hits + misses).proportion_ci()))
    if not hits:
        assert success.time_to_solution == success.reads_to_solution == math.inf
    elif share > 0.99:
        assert success.reads_to_solution == 1
    else:
        assert (1 - share) ** success.reads_to_solution == pytest.approx(0.01)
        assert math.isnan(success.time_to_solution) and "unknown length" in repr(success)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, -0.3), (10, 1e12)])
def test_rounding_misses_no_target_and_a_real_step_does(scale, shift):
    y = Binary("y", shape=4)
    model = (y @ (scale * np.array([0.1, 0.2, 0.3, 0.4])) + shift).compile()
    result = model.decode([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    assert result.success().hits == result.success(0.3 * scale + shift).hits == 2
    assert result.success(0.2 * scale + shift).hits == 0


def test_with_nothing_feasible_nothing_succeeds():
    result = PENALISED.compile().decode([[1, 1, 1]])
    assert result.success().probability == result.success(math.inf).probability == 0
    assert "0 of 1 read are feasible" in repr(result.success())


def test_time_to_solution_rests_on_the_samplers_time():
    s = Spin("s", shape=3)
    result = (s @ A @ s).compile().solve(neal.SimulatedAnnealingSampler(), num_reads=50, num_sweeps=1, seed=0)
    success = pickle.loads(pickle.dumps(result)).success()
    each = result.history[0].sampler_seconds / 50
    assert success.time_to_solution == pytest.approx(each * success.reads_to_solution)


@pytest.mark.parametrize("target", ["best", math.nan, True, [1.0], 1j])
def test_a_target_is_a_number(target):
    with pytest.raises(QdslError, match="target is a value of the objective"):
        random_result(MODEL).success(target)


def test_a_condition_may_read_a_placeholder_that_was_declared_with_no_bounds():
    k, p, v = Integer("k", 0, 5), Placeholder("p"), Placeholder("v", shape=2, lower=-np.inf)
    model = (p * k + v.sum()).compile().bind(p=2.5, v=[-0.1, 0.3])
    result = model.decode([{k: value} for value in range(6)])
    for condition, holds in [
        (k >= p, [3, 4, 5]),
        (k / p <= 1.2, [0, 1, 2, 3]),
        (k * v[1] == 0.9, [3]),
        (Huber(k, p) <= 2, [0, 1, 2]),
        (Indicator(k > p) == 0, [0, 1, 2]),
    ]:
        assert np.flatnonzero(result[condition]).tolist() == holds
        assert [value for value, each in enumerate(result) if each[condition]] == holds
    with pytest.raises(QdslError, match="'other' has no value"):
        result[k >= Placeholder("other")]


def test_a_list_of_expressions_is_a_key_and_a_list_of_ranks_is_not():
    a, b = Binary("a"), Binary("b")
    result = (a + 2 * b).compile().decode([[0, 1], [1, 0]])
    assert result[[b, a]].tolist() == result[b, a].tolist() == [[0, 1], [1, 0]]
    assert result[np.array(1)].objective == 2
    with pytest.raises(QdslError, match="one rank or a slice"):
        result[[0, 1]]


def test_counts_that_would_overflow_together_are_refused():
    with pytest.raises(QdslError, match="add up to more"):
        Binary("a").compile().decode_counts({"0": 2**62, "1": 2**62}, first_bit="left")


def test_a_condition_reads_variables_that_are_fixed_or_in_no_term():
    k, w = Integer("k", -3, 4, shape=3), Real("w", -1, 1, steps=8)
    result = random_result((k[:2].sum() + w).compile().fix({k[0]: 2}))
    assert (result[k.sum() + 4 * w <= 0] == (2 + result[k[1]] - 3 + 4 * result[w] <= 0)).all()
    assert not result[k[0] <= k[2]].any()
