"""Declarations, labels, conditions and the rules for weights on Const."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy

from qdsl import (
    Abs,
    Binary,
    Const,
    Constraint,
    Distance,
    Function,
    Huber,
    Integer,
    OneHot,
    Placeholder,
    QdslError,
    QdslWarning,
    Real,
    ReLU,
    Spin,
)
from qdsl.testing import check

a, b, x = Binary("a"), Binary("b"), Binary("x", shape=3)


def grid(variable):
    return sorted(state["r"] for state in check(0 * variable).ground_states)


def test_real_grids():
    assert grid(Real("r", -1, 2, bits=2)) == [-1, 0, 1, 2]
    assert grid(Real("r", 0, 1, steps=5)) == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1])
    assert Real("r", 3, 3).compile().to_qubo() == ({}, 3)
    for lower, upper, steps in ((0, 1, 255), (-1, 1, 254), (-1, 3, 252), (-0.1, 0.6, 252), (-1, np.pi, 255)):
        step = Real("r", lower, upper).compile().to_arrays()[0][0]
        assert step == pytest.approx((upper - lower) / steps)


def test_bounds_may_be_arrays():
    n = Integer("n", [0, -1, 2], [1, 2.5, 2])
    model = (-n.sum()).compile()
    assert model.variables == ["n[0].bit0", "n[1].bit0", "n[1].bit1"]
    assert model.decode([[1, 1, 1], [0, 0, 0]]).to_pandas().iloc[:, 4:].values.tolist() == [
        [1, 2, 2],
        [0, -1, 2],
    ]


def test_a_variable_is_its_label():
    H = (
        Binary("x[0]")
        + x[0]
        + Binary("x", shape=3)[0]
        + Binary("q[1]", shape=2)[0] * Binary("q", (2, 2))[1, 0]
    )
    assert H.compile().to_qubo() == ({("q[1][0]", "q[1][0]"): 1, ("x[0]", "x[0]"): 3}, 0)


def test_an_element_that_h_never_mentions_decodes_to_its_lowest_value():
    s = Spin("s", shape=3)
    model = (-s[1]).compile()
    assert model.variables == ["s[1]"] and model.decode([1]).best[s].tolist() == [-1, 1, -1]


def test_a_user_cannot_take_a_generated_label():
    n, rival = Integer("n", 0, 3), Binary("n.bit0")
    model = (n + 10 * rival).compile()
    assert len(set(model.variables)) == 3 and model.to_qubo()[0]["n.bit0", "n.bit0"] == 10


def test_different_terms_get_different_labels():
    y, data = Binary("y", shape=20), np.arange(20.0)
    terms = [ReLU(y @ data - 5), ReLU(y @ data[::-1] - 5), ReLU(y @ data - 5, bits=3), Abs(y @ data - 5)]
    terms += [Const(y @ data <= 5), Const(y @ data < 5), Const(y @ data >= 5), Const(y @ data == 5)]
    terms += [Function(y.sum(), lambda m, c=c: abs(m - c), 0.5) for c in (3, 4)]
    terms += [Function(y.sum(), np.poly1d(coefs), 0.5) for coefs in ([1, 0, 0], [2, 0, 0])]
    terms += [Const(y[[0, 1, 2, 3, 4, 5, 6, 7, last]].sum() == 1) for last in (8, 9)]
    labels = [set(term.compile().weights) for term in terms]
    assert len(set.union(*labels)) == len(terms)


SCRIPT = """
import sys, numpy as np
from qdsl import *
y, q = Binary("y", shape=20), Binary("q", shape=(4, 2))
model = (Distance(np.eye(4), q) + Const(OneHot(q)) + Const(y @ range(20) <= 7) + y[:3].prod()).compile()
model.to_bqm(), repr(model), repr(model.terms())
print(model.variables, [name for name in sys.argv[1:] if name in sys.modules])
"""


def test_every_run_gives_the_same_labels_and_loads_no_heavy_package():
    heavy = ["sympy", "numba", "pyqubo", "pandas", "matplotlib", "sklearn"]
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, *heavy], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second and first.strip().endswith(b"] []") and b"#" in first


@pytest.mark.parametrize(
    ("relation", "allowed"),
    [("==", [2]), ("!=", [0, 1, 3]), ("<", [0, 1]), ("<=", [0, 1, 2]), (">", [3]), (">=", [2, 3])],
)
@pytest.mark.parametrize(
    "spelling", ["n {} 2", "np.float64(-2) {} -n", "0.1 * n {} 0.2", "np.array([-2]) {} -n"]
)
def test_each_relation(relation, allowed, spelling):
    n = Integer("n", 0, 3)
    condition = eval(spelling.format(relation), {"n": n, "np": np})
    found = check(Const(condition))
    assert sorted(state["n"] for state in found.ground_states) == allowed
    holds = [found.model.decode(found.model.encode({n: value}))[0][condition] for value in range(4)]
    assert np.flatnonzero(holds).tolist() == allowed


def test_one_hot_along_each_axis():
    q = Binary("q", shape=(2, 3))
    assert [len(check(Const(OneHot(q, axis))).ground_states) for axis in (0, 1, -1)] == [8, 9, 9]


ONE, OTHER, lam = Const(a + b == 1, "one"), Const(x.sum() == 2, "two", weight=3), Placeholder("lam")


@pytest.mark.parametrize(
    ("H", "weights"),
    [
        (5 * ONE, {"one": 5}),
        (ONE * 5, {"one": 5}),
        (np.float64(5) * ONE, {"one": 5}),
        (ONE / 4, {"one": 0.25}),
        (2 * (3 * ONE), {"one": 6}),
        (5 * (ONE + OTHER), {"one": 5, "two": 15}),
        (5 * sum([ONE, OTHER]), {"one": 5, "two": 15}),
        (5 * np.sum([ONE, OTHER]), {"one": 5, "two": 15}),
        (np.array([5, 2]) @ np.array([ONE, OTHER]), {"one": 5, "two": 6}),
        (5 * sum(Const(a + b == 1, f"c{i}") for i in range(40)), {f"c{i}": 5 for i in range(40)}),
        (lam * ONE, {"one": 7}),
        ((ONE + OTHER) * lam, {"one": 7, "two": 21}),
        (2 * lam * ONE, {"one": 14}),
        ((lam + 1) * ONE, {"one": 8}),
        (Const(a + b == 1, "one", weight=lam) * 2, {"one": 14}),
        (2 * Constraint((a + b - 1) ** 2, "own"), {"own": 2}),
    ],
)
def test_a_factor_on_constraints_is_their_weight(H, weights):
    model = (H + lam * a).compile().bind(lam=7)
    assert model.weights == weights
    assert model.decode([0] * model.num_variables)[0].energy == sum(weights.values()) + 3 * weights.get(
        "two", 0
    )


def test_on_a_mixed_sum_derived_weights_stay_derived():
    mixed = ONE + OTHER - 10 * a - 10 * b
    assert (0.001 * mixed).compile().weights == pytest.approx({"one": 0.011, "two": 0.003}, rel=0.1)
    assert check(100 * (ONE - 10 * a - 10 * b)).model.guarantee.exact


def test_weights_by_element():
    model = Const(x == [1, 0, 1], "c", weight=[2, 3, 5]).compile()
    assert model.to_arrays()[0].tolist() == [-2, 3, -5] and model.weights["c"].tolist() == [2, 3, 5]


def test_a_constraint_that_is_already_true_is_dropped():
    model = (a + Const(sum([]) <= 1) + 3 * Const(np.True_)).compile()
    assert model.to_qubo() == ({("a", "a"): 1}, 0) and model.weights == {} and model.guarantee.exact


def test_a_penalty_that_may_be_negative_warns_at_the_users_line():
    with pytest.warns(QdslWarning, match="negative") as caught:
        assert not Const(a + b - 1, "forgot").compile().guarantee.proven
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Binary(""), "name"),
        (lambda: Binary(3, shape=2), "name"),
        (lambda: Binary("v", shape=-1), "shape of 'v'"),
        (lambda: Binary("v", shape=2.5), "shape of 'v'"),
        (lambda: Integer("n", 0.2, 0.8), "no integer"),
        (lambda: Integer("n", 0, np.inf), "upper bound of 'n'"),
        (lambda: Integer("n", 0, None), "upper bound of 'n'"),
        (lambda: Integer("n", 0, 10**400), "upper bound of 'n' is too large"),
        (lambda: 10**400 * a, "too large for float64"),
        (lambda: a - 10**400, "too large for float64"),
        (lambda: x.sum() <= 10**400, "too large for float64"),
        (lambda: x * [10**400, 1, 1], "too large for float64"),
        (lambda: Const(a == b, weight=10**400), "too large for float64"),
        (lambda: Integer("n", 0, 2**60), "float64"),
        (lambda: Integer("n", 0, 3, encoding="gray"), "gray"),
        (lambda: Integer("n", 0, 3, encoding="bounded"), "max_coefficient"),
        (lambda: Integer("n", [0, 1], 3, shape=3), "do not fit"),
        (lambda: Real("r", 0, 1, bits=3, steps=3), "not both"),
        (lambda: Real("r", 0, 1, steps=0), "steps of 'r'"),
        (lambda: Real("r", 0, 1, bits=60), "52 bits"),
        (lambda: (a + Spin("a")).compile(), "'a' is declared in two ways"),
        (lambda: (x.sum() + Binary("x", shape=4).sum()).compile(), "'x' is declared in two ways"),
        (lambda: (x.sum() + Spin("x[1]")).compile(), "declared in two ways"),
        (lambda: (a + Placeholder("a")).compile(), "declared in two ways"),
        (lambda: ReLU(a - lam).compile(), "both bounds"),
        (lambda: 0 <= a <= 1, r"\(0 <= x\) & \(x <= 1\)"),
        (lambda: bool(a), "truth value"),
        (lambda: a + (a <= b), "Const"),
        (lambda: (a <= b) + a, "Const"),
        (lambda: 3 * OneHot(x), "Const"),
        (lambda: (a <= b) + 1, "Const"),
        (lambda: (a <= b) & 2, "parentheses"),
        (lambda: OneHot(a), "scalar"),
        (lambda: OneHot(x, axis=1), "no axis 1"),
        (lambda: OneHot(Spin("s", shape=3)), "0/1"),
        (lambda: Const(False), "false"),
        (lambda: Const([a <= b, b <= a]), "one condition"),
        (lambda: Const(each <= a for each in x), "one condition"),
        (lambda: Const(a <= b, 5), "label"),
        (lambda: Const(a <= b, weight=-1), "negative"),
        (lambda: Const(x <= a, weight=[1, 2]), r"\(2,\)"),
        (lambda: Const(a <= b, weight=a).compile(), "weight"),
        (lambda: -ONE, "'one' has a negative"),
        (lambda: a - ONE, "'one' has a negative"),
        (lambda: -2 * (ONE + OTHER), "negative"),
        (lambda: (-(a + ONE)).compile(), "'one' has a negative"),
        (lambda: (a * ONE).compile(), "'one'"),
        (lambda: (ONE**2).compile(), "'one'"),
        (lambda: ReLU(ONE).compile(), "'one'"),
        (lambda: a.compile(max_terms=0), "max_terms"),
    ],
)
def test_a_mistake_says_why(build, message):
    with pytest.raises(QdslError, match=message):
        build()


def everything():
    q, n = Binary("q", shape=(3, 2)), Integer("n", -2, 3, shape=2, encoding="domain_wall")
    H = Distance(np.eye(3), q) + Const(OneHot(q)) + lam * q[0, 0] + n.max() + Huber(n, 1).sum()
    H += Function(n[0], sympy.Symbol("u") ** 3, 1) + Const(np.roll(n, 1) @ [1, 2] <= 3, weight=50)
    for i in range(3000):
        H = H + 0.001 * x[i % 3] * a
    return H


@pytest.mark.parametrize("clone", [lambda each: pickle.loads(pickle.dumps(each)), copy.deepcopy, copy.copy])
def test_expressions_models_and_results_survive_copying(clone):
    H = everything()
    H + x[0] * b  # a later sum shares H's lists, and must not leak into the copy
    model = H.compile()
    expected = model.bind(lam=2)
    for other in (clone(H).compile().bind(lam=2), clone(model).bind(lam=2), clone(expected)):
        assert other.to_qubo() == expected.to_qubo() and repr(other) == repr(expected)
    result = expected.decode(np.ones(expected.num_variables))
    assert clone(result)[0].broken == result[0].broken and clone(result[0])[x].tolist() == [1, 1, 1]
    assert repr(clone(x <= a)) == "x <= a" and repr(clone(x)[1]) == "x[1]"


def test_to_sympy():
    a_, b_, x0, x1, x2 = sympy.symbols("a b x[0] x[1] x[2]")
    assert (x @ [1, 2, 3] - (a + b) ** 2 / 2).to_sympy().equals(x0 + 2 * x1 + 3 * x2 - (a_ + b_) ** 2 / 2)
    assert (2 * x[::-1]).to_sympy() == sympy.Array([2 * x2, 2 * x1, 2 * x0])
    assert (5 * ONE).to_sympy() == 5 * (a_ + b_ - 1) ** 2
    assert Distance([0, 1, 3], 2 * x - 1).to_sympy().subs({x0: 1, x1: 1, x2: 0}) == 1 - 3 - 2


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (2 * a * b - 0.5 * x[1] + 1, "2*a*b - 0.5*x[1] + 1"),
        (-((a - b) ** 2), "-((a - b)**2)"),
        ((x + 1) * a, "(x + 1)*a"),
        (ReLU(x[1:] @ [1, 2], threshold=2), "ReLU(x[1:] @ [1, 2], threshold=2)"),
        (3 * Const(OneHot(x), "row"), "Const(OneHot(x), 'row', weight=3)"),
    ],
)
def test_repr_reads_as_it_was_written(expr, text):
    assert repr(expr) == text
