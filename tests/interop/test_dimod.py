"""dimod's models in and out, judged by dimod's own exact solvers."""

import itertools

import dimod
import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Choice,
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
    QLoss,
    Real,
    ReLU,
    Spin,
    from_dimod,
)

LABELS = [0, "0", (1, "a"), frozenset([1, 2]), 2.5, b"x", "q[1]", "q[0]", -7, range(3)]


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_a_bqm_comes_back_as_it_went_in(vartype, dtype):
    bqm = dimod.generators.gnp_random_bqm(LABELS, 0.6, vartype, random_state=1)
    bqm.add_variable("idle")
    bqm = dimod.BQM(bqm, dtype=dtype)
    back = from_dimod(bqm).compile().to_bqm(vartype)
    assert back.is_equal(bqm)
    assert {(type(each), each) for each in back.variables} == {(type(each), each) for each in bqm.variables}


def test_empty_and_linear_models():
    assert from_dimod(dimod.BQM({}, {}, 2.5, "SPIN")).compile().to_qubo() == ({}, 2.5)
    assert from_dimod(dimod.BQM({1: 2}, {}, 0, "BINARY")).compile().to_qubo() == ({(1, 1): 2}, 0)
    assert from_dimod(dimod.CQM()).compile().to_qubo() == ({}, 0)


def test_labels_are_shared_with_an_array():
    x = Binary("x", shape=2)
    model = (from_dimod(dimod.BQM({"x[1]": 2}, {}, 0, "BINARY")) + x.sum()).compile()
    assert model.to_qubo() == ({("x[0]", "x[0]"): 1, ("x[1]", "x[1]"): 3}, 0)
    with pytest.raises(QdslError, match="declared in two ways"):
        (from_dimod(dimod.BQM({"x[1]": 2}, {}, 0, "SPIN")) + x.sum()).compile()


@pytest.mark.parametrize("seed", range(12))
def test_a_cqm_keeps_its_energies_and_its_feasible_set(seed):
    rng = np.random.default_rng(seed)
    a, b, s = dimod.Binary("a"), dimod.Binary(("b", 1)), dimod.Spin(7)
    n = dimod.Integer("n", lower_bound=-1, upper_bound=2)

    def form(*terms):
        return sum(int(rng.choice([-2, -1, 1, 3])) * term for term in terms)

    cqm = dimod.CQM()
    cqm.set_objective(form(a, b, s, n * n, a * n, s * b) + 1)
    cqm.add_constraint(form(a, n, b * s) <= 2, label="cap")
    cqm.add_constraint(form(b, n) + 1 >= 0, label=("floor", 0))
    cqm.add_constraint(a + b == 1, label=3)
    cqm.add_variable("BINARY", "idle")
    for relation, penalty in itertools.product(["<=", ">=", "=="], ["linear", "quadratic"]):
        if rng.random() < 0.4:
            cqm.add_constraint(form(a, b), relation, 1, f"{relation}{penalty}", weight=1.5, penalty=penalty)
    model = from_dimod(cqm).compile()
    variables = {"a": Binary("a"), ("b", 1): Binary(("b", 1)), 7: Spin(7), "n": Integer("n", -1, 2)}
    variables["idle"] = Binary("idle")
    for row in dimod.ExactCQMSolver().sample_cqm(cqm).data():
        solution = model.decode(model.encode({variables[k]: v for k, v in row.sample.items()}))[0]
        assert (solution.objective, solution.feasible) == (row.energy, row.is_feasible)
    assert model.guarantee.exact and {"cap", "('floor', 0)", "3"} <= set(model.weights)


def test_real_and_unbounded_variables():
    w = dimod.Real("w", lower_bound=0, upper_bound=2)
    assert from_dimod(3 * w, steps=1).compile().to_arrays()[0].tolist() == [6]
    for model in (dimod.Integer("n"), dimod.Real("n")):
        with pytest.raises(QdslError, match="'n' is unbounded"):
            from_dimod(model)
    with pytest.raises(QdslError, match="from_qubo"):
        from_dimod({("a", "a"): 1})
    with pytest.raises(QdslError, match="NaN"):
        from_dimod(dimod.BQM({"a": np.nan}, {}, 0, "BINARY"))


x, s, n, w = (
    Binary("x", shape=2),
    Spin("s"),
    Integer("n", -1, 2, encoding="one_hot"),
    Real("w", -1, 1, steps=4),
)
m = x[0] - x[1] + n


@pytest.mark.parametrize(
    "H",
    [
        x @ [3, -1] + n * n * 0.5 - s * w + 2 + Const(m <= 1, "cap") + Const(OneHot(x)),
        ReLU(m - 1) - 2 * Abs(w - 0.25 * s),
        Max(n, 2 * w) * x[0] + Min(n, s) + Const(Abs(m) >= 1),
        -Abs(ReLU(n) - 1.5 * x[0]) + Piecewise(w, [-1, 0, 1], [2, -1, 0.5]),
        Huber(2 * w + s, 1) - (m - 0.5) ** 2,
        QLoss(2 * w, -1),
        Function(n, np.exp, tolerance=1e-9) + w,
        n * s * x[0] * x[1] - n**3 + Const(n * x[0] * s >= 0),
        Const(m != 1) + Const(w + 0.1 < 0.6) + Const(n > 0.5) + Const(w + 0.25 != 0.6) + w,
        Const((m - 1) ** 2, "square") + Const(x[0] * x[1], "apart") + Const(x - x <= 1),
        Const(x <= n, "each") + Const(s <= n, "each") + Const(w <= n, "each[0]"),
    ],
    ids=range(11),
)
def test_a_cqm_has_the_feasible_points_and_the_objective_of_the_model(H):
    model = H.compile()
    grid = {"x[0]": (0, 1), "x[1]": (0, 1), "s": (-1, 1), "n": range(-1, 3), "w.step": range(5)}
    cqm = model.to_cqm()
    used = [label for label in grid if label in cqm.variables]
    samples = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda row: row.is_feasible)
    found = {}
    for row in samples.data():
        found.setdefault(tuple(row.sample[label] for label in used), []).append(row.energy)
    assert found
    for point in itertools.product(*map(grid.get, used)):
        v = dict.fromkeys(grid, 1) | dict(zip(used, point, strict=True))
        values = {x: [v["x[0]"], v["x[1]"]], s: v["s"], n: v["n"], w: v["w.step"] / 2 - 1}
        solution = model.decode(model.encode(values))[0]
        assert solution.feasible == (point in found)
        np.testing.assert_allclose(found.get(point, []), solution.objective, atol=1e-8)


def test_a_cqm_holds_no_slack_and_names_each_element():
    q, p = Binary("q", shape=(70, 2)), Placeholder("p")
    points = np.random.default_rng(0).random((70, 2))
    model = (p * Distance(points, q) + Const(OneHot(q), "one") + Const(q[:, 0].sum() <= 40, "cap")).compile()
    with pytest.raises(QdslError, match="bind"):
        model.to_cqm()
    cqm = model.to_cqm(feed_dict={"p": 2})
    assert set(cqm.constraints) == {"cap", *(f"one[{i}]" for i in range(70))}
    assert cqm.constraints["cap"].rhs == 40
    objective = dimod.QM.from_bqm((2 * Distance(points, q)).compile().to_bqm())
    assert cqm.objective.is_almost_equal(objective) and len(cqm.variables) == 140


def test_a_fixed_variable_is_folded_into_a_cqm():
    cqm = (3 * x[0] * x[1] + Const(m <= 2, "cap")).compile().fix({x[0]: 1}).to_cqm()
    assert dict(cqm.objective.linear)["x[1]"] == 3 and cqm.constraints["cap"].rhs == 1
    assert "x[0]" not in cqm.variables


@pytest.mark.parametrize("scale", [1, 1e-6, 1e7])
def test_discrete_model(scale):
    rng, dqm = np.random.default_rng(0), dimod.DQM()
    for label, cases in zip(LABELS, [3, 2, 1, 3, 4], strict=False):
        dqm.add_variable(cases, label)
        dqm.set_linear(label, scale * rng.normal(size=cases) * (cases != 4))
    for u, v in itertools.combinations(LABELS[:4], 2):
        dqm.set_quadratic(v, u, scale * rng.normal(size=(dqm.num_cases(v), dqm.num_cases(u))))
    dqm.offset = 5 * scale
    model, samples = from_dimod(dqm).compile(), dimod.ExactDQMSolver().sample_dqm(dqm)
    decoded = model.decode(samples).sampleset.record
    assert decoded.objective == pytest.approx(np.sort(samples.record.energy), rel=1e-12)
    assert model.num_variables == 12 and model.guarantee.exact
    best = model.solve(dimod.ExactSolver())
    assert best.sampleset.first.feasible and best.best.energy == pytest.approx(samples.first.energy)
    cases = {label: best.best[Choice(label, range(dqm.num_cases(label)))] for label in dqm.variables}
    assert dqm.energy(cases) == pytest.approx(samples.first.energy)


def test_labelled_cases_go_by_position():
    dqm = dimod.CaseLabelDQM()
    dqm.add_variable(["red", "blue"], "paint", shared_labels=True)
    dqm.set_linear_case("paint", "blue", -1)
    best = from_dimod(dqm).compile().solve().best
    assert dqm.map_sample({"paint": best["paint"]}) == {"paint": "blue"}


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_polynomial(vartype):
    terms = {(): 3, (0,): -1, (0, "0", 2.5): 2e3, (0, "0", (1, "a"), 2.5): -0.1, ("idle",): 0}
    polynomial = dimod.BinaryPolynomial(terms, vartype)
    samples = dimod.ExactPolySolver().sample_poly(polynomial)
    decoded = from_dimod(polynomial).compile().decode(samples).sampleset.record
    assert decoded.objective == pytest.approx(np.sort(samples.record.energy))


@pytest.mark.parametrize("empty", [dimod.DQM(), dimod.BinaryPolynomial({}, "SPIN")])
def test_no_variables(empty):
    assert (from_dimod(empty) + 2).compile().solve().best.objective == 2


def test_a_solution_is_indexed_by_labels_that_are_no_strings():
    best = from_dimod(dimod.BQM({0: -1, 1: 1, 2: -1, ("v", 1): -1}, {}, 0, "BINARY")).compile().solve().best
    assert [best[label] for label in (0, 1, 2, ("v", 1))] == [1, 0, 1, 1]
    cases = dimod.DiscreteQuadraticModel()
    cases.set_linear(cases.add_variable(3), [1, 1, 0])
    assert from_dimod(cases).compile().solve().best[0] == 2
