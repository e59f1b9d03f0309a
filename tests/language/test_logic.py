"""The spellings of logic, look-ups and division mean what NumPy's do."""

import itertools
import pickle

import numpy as np
import pytest

import qdsl
from qdsl import AllDifferent, Binary, Condition, Const, Indicator, Integer, Lookup, QdslError, QdslWarning

a, b = Binary("a"), Binary("b")
x, n = Binary("x", shape=(2, 3)), Integer("n", -2, 2, shape=3)
MODEL = (x.sum() + n.sum()).compile()
TABLE = np.arange(60.0).reshape(5, 4, 3) ** 2 % 17
MASK = np.array([True, False, True])


def points():
    random = np.random.default_rng(0)
    for _ in range(12):
        bits, numbers = random.integers(0, 2, x.shape), random.integers(-2, 3, n.shape)
        yield bits, numbers, MODEL.decode(MODEL.encode({x: bits, n: numbers}))[0]


CONDITIONS = [
    "x & (n > 0)",
    "(n < 0) | ~x",
    "x[0] ^ x[1] ^ (n == 0)",
    "x == (n >= 1)",
    "(n >= 1) != x[0]",
    "(n != 0) == (n > 0)",
    "MASK & (n > 0) | x[0] & ~MASK",
    "x.any(axis=0) & x.all(axis=1, keepdims=True)",
    "np.any(x & (n < 1)) ^ np.all(n <= 1)",
    "np.logical_or(np.logical_not(x), np.logical_xor(x[0], np.logical_and(x[1], n > 0)))",
    "np.logical_or.reduce(x & (n > 0))",
    "(x & (n > 0)).T[::-1, 0]",
    "(x | (n > 0)).all(axis=0)[[2, 2, 0]]",
    "np.roll(x | (n > 0), 1, axis=1)",
    "np.isin(n, [-2, 1, 1, 7])",
    "np.isin(n * x, [0, 2], invert=True)",
    "x[:, :0].all(axis=1) & ~x[:, :0].any(axis=1) & x[:, 0]",
]


@pytest.mark.parametrize("source", CONDITIONS)
def test_a_condition_holds_and_breaks_where_numpy_says(source):
    condition = eval(source)
    assert isinstance(condition, Condition)
    model = (x.sum() + n.sum() + Const(condition, "rule")).compile()
    for bits, numbers, solution in points():
        truth = eval(source, globals() | {"x": bits.astype(bool), "n": numbers})
        assert np.array_equal(solution[condition], truth) and np.array_equal(
            solution[Indicator(condition)], truth
        )
        failing = [each[0] if len(each) == 1 else tuple(each) for each in np.argwhere(~truth).tolist()]
        assert model.decode(model.encode({x: bits, n: numbers}))[0].broken.get("rule", []) == failing


NUMBERS = [
    "np.where(n > 0, n * x, 7 - n)",
    "np.where(x, n, 0.5)",
    "np.count_nonzero(n * x, axis=1)",
    "np.count_nonzero(n < 1)",
    "np.sign(n - x)",
    "(3 * n - x) // [2, 3, 4] + 10 * ((n - x) % 3)",
    "divmod(n, 2)[0] - divmod(n, 2)[1]",
    "x / (n + 3) + 1 / (2 * x - 1)",
    "np.linalg.norm(n, 1) + np.linalg.norm(n - 1, np.inf)",
    "np.linalg.norm(n * x, 1) + 10 * np.linalg.norm(n * x, np.inf)",
    "np.linalg.norm(n * x, np.inf, axis=0, keepdims=True)",
    "Lookup(TABLE, n + 2)",
    "Lookup(TABLE, n + 2, x, [0, 2, 1])",
    "Lookup(TABLE, slice(1, 3), x[0], -1)",
    "Lookup(TABLE, x[0], slice(None), x[1])",
    "Lookup(TABLE, ..., None, x[0, 0] + x[1, 1])",
    "Lookup(TABLE, TABLE[:, :, 0] == 0, x[0, 0])",
    "n[x.sum(axis=0)]",
    "(x * n)[x[0], x[1] + 1]",
    "(x * n)[:, x[0, 0]]",
    "Lookup([n[0], 4, x[0, 0]], x[0] + x[1])",
]


@pytest.mark.parametrize("source", NUMBERS)
def test_a_number_is_what_numpy_computes(source):
    expr = eval(source)
    weights = np.arange(1, expr.size + 1).reshape(expr.shape)
    model = (x.sum() + n.sum() + (expr * weights).sum()).compile()
    for bits, numbers, solution in points():
        plain = {"x": bits, "n": numbers, "Lookup": lambda table, *index: np.asarray(table)[index]}
        truth = eval(source, globals() | plain)
        assert expr.shape == np.shape(truth) and solution[expr] == pytest.approx(truth)
        energy = model.decode(model.encode({x: bits, n: numbers}))[0].energy
        assert energy == pytest.approx(bits.sum() + numbers.sum() + (truth * weights).sum())


def test_all_different_along_an_axis():
    for bits, numbers, solution in points():
        for axis in (0, 1):
            truth = np.apply_along_axis(lambda line: len(set(line)) == len(line), axis, bits + numbers)
            assert np.array_equal(solution[AllDifferent(x + n, axis)], truth)


def test_decimals_are_compared_as_a_constraint_compares_them():
    solution = (a + b).compile().decode({"a": 1, "b": 1})[0]
    total = 0.1 * a + 0.2 * b
    assert solution[Indicator(total <= 0.3)] == 1 and solution[np.sign(total - 0.3)] == 0
    assert solution[(total == 0.3) & ~(total > 0.3)]


def test_broken_names_the_condition_as_it_was_written():
    m = Integer("m", 0, 9)
    rules = [
        (m <= 2) | (m >= 7),
        a.implies(m != 4),
        b == (m > 4),
        ~(a & b),
        np.isin(m, [1, 8]),
        a ^ b ^ (m < 3),
    ]
    model = sum(map(Const, rules)).compile()
    assert list(model.decode(model.encode({m: 4, a: 1, b: 1}))[0].broken) == [
        "(m <= 2) | (m >= 7)",
        "a.implies(m != 4)",
        "b == (m > 4)",
        "~(a & b)",
        "isin(m, [1, 8])",
        "a ^ b ^ (m < 3)",
    ]


def test_a_weight_for_each_element_reaches_all_of_its_clauses():
    on, rest = Binary("on", shape=2), Binary("rest", shape=(2, 2))
    rule = on.implies(rest.all(axis=1))
    for model in (Const(rule, "r", [2, 5]).compile(), Const(rule, "r").compile().reweight({"r": [2, 5]})):
        assert model.decode(model.encode({on: [1, 1], rest: [[0, 0], [1, 0]]}))[0].energy == 2 * 2 + 5


def test_conditions_stay_hashable_and_compare_by_identity():
    c, d, other_shape = n > 0, n > 0, x[:, 0] == 1
    assert c == c and c != d and not c == d and c != other_shape and c != a  # noqa: SIM201
    assert [d, other_shape, c].index(c) == 2 and {c: 1, d: 2}[d] == 2
    with pytest.raises(QdslError, match="do not broadcast"):
        Const(c == other_shape)


def test_logic_survives_pickling_and_sympy():
    m = Integer("m", 0, 3)
    H = (
        Lookup([3, 1, 4, 1], m)
        + m % 2
        + 2 / (m + 1)
        + 4 * Indicator((m <= 1) ^ a)
        + Const(a | (m > 2), weight=9)
    )
    model, formula = H.compile(), H.to_sympy()
    assert pickle.loads(pickle.dumps(H)).compile().to_qubo() == model.to_qubo()
    for value, bit in itertools.product(range(4), range(2)):
        solution = model.decode(model.encode({m: value, a: bit}))[0]
        assert float(formula.subs({"m": value, "a": bit})) == pytest.approx(solution[H])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a + (n[0] >= 1)", r"Const\(.*Indicator\("),
        ("(n >= 1).sum()", "Indicator"),
        ("n <= 0 | n >= 2", "parentheses"),
        ("a <= b | b <= a", "parentheses|Indicator"),
        ("a & 1", "conditions or binaries"),
        ("n & a", "other than 0 or 1"),
        ("qdsl.Spin('s') | a", "other than 0 or 1"),
        ("(a + b) | a", "other than 0 or 1"),
        ("(n > 0) == 1", "not a number"),
        ("n[n > 0]", "np.where"),
        ("Const(Indicator(n > 0))", r"Const\(condition\)"),
        ("n % 0", "whole number above 0"),
        ("n // 1.5", "whole number above 0"),
        ("7 // n", "known divisor"),
        ("(n / 2 % 2).sum().compile()", "may be a fraction"),
        ("Lookup([1, 2], qdsl.Real('r', 0, 1)).compile()", "may be a fraction"),
        ("Lookup([1, 2, 3], n[0]).compile()", "runs from -2 to 2"),
        ("x[0, n[0] + 2].compile()", "runs from 0 to 4"),
        ("Lookup(TABLE, a, 4 * b, 0).compile()", "index 1 of"),
        ("Lookup([1, np.nan], a)", "NaN"),
        ("(24 / Integer('m', 0, 7)).compile()", "m = 0"),
        ("(1 / (n @ np.sqrt([2, 3, 5]) + 20)).compile()", "no grid"),
        ("(a / (a + qdsl.Placeholder('p'))).compile()", "placeholder"),
        ("np.linalg.norm(n)", r"\(e\*\*2\).sum"),
        ("AllDifferent(a)", "needs an array"),
        ("np.bincount([-1, 0, 1], n)", "0 or more"),
        ("MODEL.decode({x: 0, n: -1})[0][Lookup([4, 5], n)]", "is -1, and the table runs from 0 to 1"),
    ],
)
def test_a_mistake_names_what_works(source, message):
    with pytest.raises(QdslError, match=message):
        eval(source, globals() | {"qdsl": qdsl})


def test_a_bare_binary_as_a_constraint_warns_and_still_means_zero():
    with pytest.warns(QdslWarning, match="a == 1"):
        assert (Const(a, weight=5) - a).compile().solve(seed=0).best[a] == 0


def test_a_solution_divides_fractions_as_python_does():
    solution = MODEL.decode({x: 0, n: [-1, 1, 2]})[0]
    assert solution[(n + 0.75) // 1].tolist() == [-1, 1, 2]
    assert solution[(n + 0.75) % 2].tolist() == [1.75, 1.75, 0.75]


@pytest.mark.parametrize(
    "start, values, members",
    [
        (10**15, [10**15 + 3, 10**15 + 4, 10**15 + 8], [3, 4, 8]),
        (0, np.arange(1, 5) * 0.1 * 10, [1, 2, 3, 4]),
    ],
)
def test_isin_agrees_with_equality_at_any_size(start, values, members):
    m = Integer("m", start, start + 9)
    model = Const(np.isin(m, values)).compile()
    assert [k for k in range(10) if model.decode({m: start + k})[0].feasible] == members


def test_deep_logic_is_pickled_once():
    def pickled(depth):
        formula = a == 1
        for bit in Binary("z", shape=depth):
            formula = ~formula | bit
        return pickle.dumps(Const(formula))

    assert len(pickled(200)) < 2.2 * len(pickled(100))
