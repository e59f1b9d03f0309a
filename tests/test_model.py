"""A model's exports, the models made from it, and decoding."""

import dimod
import numpy as np
import pytest
from brute import energies, ground_states, patterns

from qdsl import Binary, Const, Integer, OneHot, Placeholder, QdslError, QdslWarning, Real, ReLU, Spin
from qdsl.testing import check

x, s, n, r = Binary("x", shape=3), Spin("s"), Integer("n", -1, 2), Real("r", 0, 1, steps=2)
price, limit = Placeholder("price"), Placeholder("limit", lower=0, upper=3)


def problem(price=2.0, limit=1):
    objective = price * (s * n - x @ [3, 1, 2]) + (r - x[0]) ** 2 + 2 * ReLU(n + x[1] - 1, label="over")
    return objective + Const(x.sum() <= limit, "few") + 0 * Binary("idle")


MODEL = problem().compile()
BITS = np.random.default_rng(0).integers(2, size=(50, MODEL.num_variables))


def test_every_export_has_the_same_energies():
    expected, spins, labels = energies(MODEL, BITS), 2 * BITS - 1, MODEL.variables
    columns = list(range(len(labels)))
    for samples, vartype, bqm, order in (
        (BITS, "BINARY", MODEL.to_bqm(), labels),
        (spins, "SPIN", MODEL.to_bqm(dimod.SPIN), labels),
        (BITS, "BINARY", MODEL.to_bqm(index_label=True), columns),
        (BITS, "BINARY", dimod.BQM.from_qubo(*MODEL.to_qubo()), labels),
        (BITS, "BINARY", dimod.BQM.from_qubo(*MODEL.to_qubo(index_label=True)), columns),
        (spins, "SPIN", dimod.BQM.from_ising(*MODEL.to_ising()), labels),
        (spins, "SPIN", dimod.BQM.from_ising(*MODEL.to_ising(index_label=True)), columns),
    ):
        np.testing.assert_allclose(bqm.energies((samples, order)), expected, atol=1e-9)
        np.testing.assert_allclose(energies(MODEL, samples, vartype), expected, atol=1e-9)
        assert set(bqm.variables) == set(order) and all(bqm.quadratic.values())
        assert bqm.num_interactions == MODEL.num_interactions
    assert list(MODEL.to_bqm().variables) == labels and "idle" in labels


def test_changing_what_a_model_returns_leaves_it_alone():
    model = (Const(x == 1, "c", weight=[1, 2, 3]) + x[0] * x[1]).compile()
    before = model.to_qubo()
    linear, upper, _ = model.to_arrays()
    linear[:], upper.data[:], model.weights["c"][:] = 0, 0, 0
    model.variables.clear(), model.to_bqm().scale(3), model.fix({x[0]: 1}), model.reweight({"c": 9})
    assert model.to_qubo() == before and model.weights["c"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "values", [{"price": 0.5, "limit": 2}, {"price": 30, "limit": 0}, {"price": 1, "limit": 1.5}]
)
def test_binding_is_like_compiling_with_the_numbers(values):
    H = problem(price, limit)
    unbound = H.compile()
    bound = unbound.bind(**values)
    assert not unbound.guarantee.proven and np.isnan(unbound.weights["few"]) and bound.guarantee.exact
    assert check(H, bound).ground_states == check(problem(**values)).ground_states
    assert unbound.to_qubo(feed_dict=values) == bound.to_qubo()
    in_turn = unbound.bind(limit=values["limit"]).bind(price=values["price"]).to_qubo()
    assert in_turn == tuple(pytest.approx(each, rel=1e-14, abs=0) for each in bound.to_qubo())
    assert ground_states(bound).best[price * 2] == 2 * values["price"]


def test_an_array_of_placeholders():
    model = (Placeholder("c", shape=3, lower=None) @ x).compile()
    assert model.bind(c=[1, -2, 3]).to_arrays()[0].tolist() == [1, -2, 3]
    assert model.to_arrays(feed_dict={"c[0]": 4, "c[1]": 5, "c[2]": 6})[0].tolist() == [4, 5, 6]


def test_reweighting_is_like_compiling_with_the_weight():
    q = Binary("q", shape=(2, 2))
    model = (Const(OneHot(q), "rows") - 5 * q.sum()).compile()
    for weight, proven in ((1, False), ([20, 30], True)):
        changed = model.reweight({"rows": weight})
        assert changed.to_qubo() == (Const(OneHot(q), "rows", weight) - 5 * q.sum()).compile().to_qubo()
        assert changed.guarantee.proven == proven and np.array_equal(changed.weights["rows"], weight)
    assert model.reweight({"rows": 2}).fix({q[0, 0]: 1}).weights == {"rows": 2}


@pytest.mark.parametrize("held", [{x[1]: 1}, {x[:2]: [0, 1], s: -1}, {"n": 2, r: 0.5}, {"x[2]": 1}])
def test_fixing_is_like_a_constraint(held):
    named = {"n": n, "x[2]": x[2]}
    pins = [(named[key] if isinstance(key, str) else key, value) for key, value in held.items()]
    fixed = check(problem(), MODEL.fix(held))
    assert fixed.optimum == check(problem() + sum(Const(key == value) for key, value in pins)).optimum
    assert fixed.model.num_variables < MODEL.num_variables and fixed.model.guarantee.exact
    assert all(ground_states(fixed.model).best[key == value].all() for key, value in pins)


def test_every_form_of_sample_decodes_alike():
    labels, expected = MODEL.variables, MODEL.decode(BITS).to_pandas()
    backwards = dimod.SampleSet.from_samples(
        (2 * BITS[:, ::-1] - 1, labels[::-1]), "SPIN", 0, sort_labels=False
    )
    dicts = [dict(zip(labels, row, strict=True)) | {"another": 1} for row in BITS]
    forms = [
        2 * BITS - 1,
        BITS.astype(bool),
        BITS.tolist(),
        backwards,
        dicts,
        list(map(dict, map(enumerate, BITS))),
    ]
    for samples in (*forms, (BITS[:, ::-1], labels[::-1]), backwards.samples(sorted_by=None)):
        assert MODEL.decode(samples).to_pandas().equals(expected)
    assert MODEL.decode(MODEL.decode(BITS).sampleset).to_pandas().equals(expected)


def test_a_result_is_ordered_and_judged_by_the_users_problem():
    result = MODEL.decode(BITS)
    keys = [(not each.feasible, each.objective) for each in result]
    assert keys == sorted(keys) and {False, True} == {key[0] for key in keys} and len(result) == len(BITS)
    for each in result:
        X, S, N, R = each[x], each[s], each["n"], each[r]
        assert each.objective == pytest.approx(
            2 * (S * N - X @ [3, 1, 2]) + (R - X[0]) ** 2 + 2 * max(0, N + X[1] - 1)
        )
        assert each.feasible == (X.sum() <= 1) and each.broken == ({} if each.feasible else {"few": [()]})
        assert each.energy == pytest.approx(MODEL.to_bqm().energy(each.sample))
        assert each["x[1]"] == X[1] and each[[n, s]].tolist() == [N, S]
    assert result.sampleset.record.energy.tolist() == [each.energy for each in result]
    assert result[-1].sample == result[40:][-1].sample and result.best.sample == result[0].sample
    assert (X.dtype, type(N), type(R)) == (np.int64, np.int64, np.float64)


def test_occurrences_follow_their_samples():
    samples = dimod.SampleSet.from_samples(
        ([[1], [0]], ["s"]), "BINARY", 0, num_occurrences=[5, 2], info={"id": 1}
    )
    result = s.compile().decode(samples)
    assert [(each[s], each.num_occurrences) for each in result] == [(-1, 2), (1, 5)] and result.info == {
        "id": 1
    }


def test_broken_names_elements_and_invalid_encodings():
    q, k = Binary("q", shape=(2, 2)), Integer("k", 0, 2, shape=2, encoding="one_hot")
    model = (k.sum() + Const(q == np.eye(2), "eye")).compile()
    result = model.decode([0, 1, 0, 1, 1, 0, 1, 1, 0, 0])
    with pytest.warns(QdslWarning, match="eye"):
        (_, first), (label, second) = result.best.broken.items()
    assert first == [(0, 1), (1, 1)] and second == [1] and "k" in label


def test_the_value_of_h_includes_its_penalties():
    H = -x.sum() + Const(x.sum() == 1, "one") + Const(x[:2] == 0, "none", weight=[2, 3])
    for model in (H.compile(), H.compile().reweight({"none": [5, 7]})):
        assert all(each[H] == pytest.approx(each.energy) for each in model.decode(patterns(3)))


def test_encode_finds_the_least_energy_of_an_assignment():
    table = MODEL.decode(patterns(MODEL.num_variables)).to_pandas()
    names = list(table.columns[4:])
    for values, least in table[table.feasible].groupby(names).energy.min().iloc[::7].items():
        assert MODEL.decode(MODEL.encode(dict(zip(names, values, strict=True))))[0].energy == pytest.approx(
            least
        )


UNBOUND = problem(price, limit).compile()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: UNBOUND.to_bqm(), "limit.*price.*bind"),
        (lambda: UNBOUND.bind(price=1).decode({}), "limit.*bind"),
        (lambda: UNBOUND.bind(cost=1), "no placeholder 'cost'"),
        (lambda: UNBOUND.bind(limit=4), "upper=3"),
        (lambda: UNBOUND.bind(price=-1), "lower=0"),
        (lambda: UNBOUND.bind(price=[1, 2]), "shape"),
        (lambda: UNBOUND.bind(price=np.nan), "NaN"),
        (lambda: UNBOUND.bind(price=1).bind(price=2), "already 1"),
        (lambda: UNBOUND.to_qubo(feed_dict=[1, 2]), "dict"),
        (lambda: MODEL.to_bqm("TERNARY"), "vartype"),
        (lambda: MODEL.reweight({"fwe": 1}), "nearest labels are .'few'"),
        (lambda: MODEL.reweight({"objective": 1}), "no weight"),
        (lambda: MODEL.reweight({"few": -1}), "negative"),
        (lambda: MODEL.reweight({"few": [1, 2]}), "shape"),
        (lambda: MODEL.reweight(5), "dict"),
        (lambda: MODEL.fix({n: 3}), "nearest value is 2"),
        (lambda: MODEL.fix({r: 0.3}), "nearest value is 0.5"),
        (lambda: MODEL.fix({s: 0}), "'s' cannot be 0"),
        (lambda: MODEL.fix({Binary("y"): 0}), "y is not a variable"),
        (lambda: MODEL.fix({"x[3]": 0}), "not a variable"),
        (lambda: MODEL.fix({n + 1: 0}), "not a variable"),
        (lambda: MODEL.fix({x: 0, x[1]: 1}), "two different values"),
        (lambda: MODEL.fix({x: 1}), "few"),
        (lambda: MODEL.fix({n: 1}).fix({n: 0}), "already fixed"),
        (lambda: MODEL.encode({x: 0}), "no value"),
        (lambda: x.sum().compile().fix({x[0]: 1}).encode({x: 0}), "fixed at 1"),
        (lambda: MODEL.decode({"s": 1}), "lacks the bit"),
        (lambda: MODEL.decode(BITS[:, 1:]), "a column for each"),
        (lambda: MODEL.decode([[0, 1], [1]]), "a column for each"),
        (lambda: MODEL.decode(2 * BITS), "is 2, not 0 or 1"),
        (lambda: MODEL.decode(BITS, "SPIN"), "not -1 or 1"),
        (lambda: MODEL.decode(BITS[:0]).best, "no samples"),
        (lambda: MODEL.decode(BITS)[0]["y"], "no variable"),
        (lambda: MODEL.decode(BITS)[0][Spin("x", shape=3)], "two ways"),
        (lambda: MODEL.decode(BITS)[0][price], "no value"),
        (lambda: list(MODEL.decode(BITS)[0]), "sample"),
    ],
)
def test_a_bad_call_says_why(call, message):
    with pytest.raises(QdslError, match=message):
        call()


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12 / 7])
def test_a_solution_judges_a_condition_as_feasibility_does(scale):
    x = Binary("x", shape=3)
    condition = x @ (scale * np.array([0.1, 0.2, -0.3])) == 0
    result = Const(condition).compile().decode([[1, 1, 1], [1, 0, 0]])
    assert [(each.feasible, bool(each[condition])) for each in result] == [(True, True), (False, False)]
