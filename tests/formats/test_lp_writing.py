"""A file that we write, read by HiGHS itself, has the model's optimum."""

import gzip
import itertools

import numpy as np
import pytest
from mixed_models import by_highs, lot_sizing

from qdsl import (
    Abs,
    AllDifferent,
    Binary,
    Choice,
    Const,
    Indicator,
    Integer,
    Lookup,
    Max,
    Placeholder,
    QdslError,
    Real,
    ReLU,
    Spin,
    read_lp,
    read_mps,
)


@pytest.fixture(params=["lp", "mps"])
def write(request, tmp_path):
    def write(model, suffix="", **options):
        write.names = getattr(model, f"write_{request.param}")(
            path := tmp_path / f"plan.{request.param}{suffix}", **options
        )
        return path

    write.read = read_lp if request.param == "lp" else read_mps
    return write


def values(highs):
    return dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))


def random_model(random):
    """Small enough for the built-in solver to enumerate, which owes nothing to the linearisation."""
    start, scale = random.choice([0, -3, 10**6]), random.choice([1, 1e-3, 1e5])
    x, s, n = Binary("x", shape=2), Spin("s"), Integer("n", start, start + 4)
    w, paint = Real("w", -0.3, 0.9, steps=4), Choice("paint", ["red", "green", "blue"])
    items = [x[0], x[1], s, n - start, w, Lookup({"red": 2, "green": -1, "blue": 0}, paint)]

    def line():
        return sum(
            int(c) * items[i]
            for c, i in zip(random.integers(-4, 5, 3), random.integers(0, 6, 3), strict=True)
        )

    terms = [
        ReLU(line()),
        -Abs(line() - 1),
        Max(line(), line()),
        line() * line(),
        Indicator(line() >= 1),
        s * n % 3 if not start else w * w,
    ]
    rules = [
        line() <= 2,
        (line() >= 1) | (paint == "red"),
        line() != 1,
        AllDifferent([x[0] + x[1], n - start]),
    ]
    H = sum(float(c) * terms[i] for c, i in zip(random.normal(size=3), random.permutation(6), strict=False))
    return scale * (H + sum(items) + 7.5) + sum(Const(rules[i]) for i in random.permutation(4)[:2])


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
def test_random_models_keep_their_optimum(write):
    compared = 0
    for seed in range(first := 12 * (write.read is read_mps), first + 12):
        try:
            model = random_model(np.random.default_rng(seed)).compile()
        except QdslError:  # a rule that can never hold
            continue
        best, highs = model.solve()[0], by_highs(write(model))
        assert (highs.getModelStatus().name == "kOptimal") == best.feasible
        if best.feasible:
            assert highs.getObjectiveValue() == pytest.approx(best.objective, rel=1e-5, abs=1e-7)
            compared += 1
    assert compared >= 8


def test_columns_hold_the_values_as_declared(write):
    n, far, s, w = Integer("n", -3, 9), Integer("far", 10**9, 10**9 + 9), Spin("s"), Real("w", 1, 2, steps=4)
    held, size = Binary("held"), Choice("size", [10, 22, 47])
    H = n + far + s + held - w + Abs(size - 20) + Const(far - n >= 10**9 + 5, "gap") + Const(w <= 1.6, "cap")
    highs = by_highs(write(model := H.compile().fix({held: 1})))
    found = values(highs)
    expected = {"n": -3, "far": 10**9 + 2, "s": -1, "w": 1.5, "w.step": 2, "held": 1, "size.position": 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert {"gap", "cap", "w.value"} <= set(highs.getLp().row_names_)
    assert model.decode(found)[0].objective == pytest.approx(highs.getObjectiveValue(), abs=1e-6)


def test_products_can_stay_in_the_objective(write):
    n, w, s, x = Integer("n", -2, 3), Real("w", -1, 1, steps=4), Spin("s"), Binary("x")
    model = ((n - 2 * w - 0.4) ** 2 + 3 * s * n + x * n * w - x + Const(n + s >= -2)).compile()
    for quadratic in (False, True):
        path = write(model, quadratic=quadratic)
        assert any(mark in path.read_text() for mark in ("]/2", "QUADOBJ")) == quadratic
        assert write.read(path).compile().solve("highs").best.objective == pytest.approx(
            model.solve().best.objective
        )
    y, matrix = Binary("y", shape=70), np.random.default_rng(0).integers(-5, 6, (70, 70))
    again, point = (
        write.read(write((y @ matrix @ y).compile(), quadratic=True)).compile(),
        np.arange(70) % 3 % 2,
    )
    sample = {write.names.get(f"y[{i}]", f"y[{i}]"): value for i, value in enumerate(point)}
    assert again.decode(sample)[0].objective == point @ matrix @ point


ODD = [
    "a b",
    "a_b",
    "x(0)",
    "x[0]",
    "1st",
    ".",
    "e1",
    "E",
    "inflow",
    "nan",
    "end",
    "Free",
    "st",
    "s.t.",
    "obj",
    "Obj",
]
ODD += [
    "RHS",
    "RHS_V",
    "BOUND",
    "NAME",
    "MARKER",
    "'MARKER'",
    "MARK0000",
    "*",
    "$",
    "größe",
    "a\nb",
    "a:b",
    "a\\b",
    "a/b",
]
ODD += ["x" * 300, "x" * 301, "min", "bin", "sos", "semi", "integer", "N", "-", "<b>", "max", "MAXIMUM", ";"]


def test_any_label_is_written_under_a_name_of_its_own(write):
    labels = [*ODD, 7, "7", ("a", 1), frozenset("ab")]
    numbers = [Integer(label, 0, 99) for label in labels]
    H = sum(
        n + Const(n >= k, row) for k, (n, row) in enumerate(zip(numbers, itertools.cycle(ODD), strict=False))
    )
    path = write(H.compile())
    names = [write.names.get(label, label) for label in labels]
    assert [values(by_highs(path))[name] for name in names] == list(range(len(labels)))
    best = write.read(path).compile().solve("highs").best
    assert [best[name] for name in names] == list(range(len(labels)))
    assert not {"a_b", "x(0)"} & write.names.keys()


def test_a_file_that_was_read_is_written_with_every_column(write, tmp_path):
    lot_sizing(np.random.default_rng(1), 0, periods=3).writeLP(source := tmp_path / "source.lp")
    before, after = by_highs(source), by_highs(write(read_lp(source).compile()))
    assert after.getObjectiveValue() == pytest.approx(before.getObjectiveValue())
    point = [values(after)[name] for name in before.getLp().col_names_]
    assert np.dot(point, before.getLp().col_cost_) == pytest.approx(before.getObjectiveValue())


def test_variants_are_written_as_the_problem_was(write):
    n, p = Integer("n", 0, 50), Placeholder("p", upper=20)
    model = (2 - n + Const(1e-12 * n <= 1e-12 * p, "cap") + Const(n >= 2, "cap")).compile()
    with pytest.raises(QdslError, match="no value"):
        write(model)
    assert by_highs(write(model, feed_dict={"p": 7})).getObjectiveValue() == -5
    plain = write(model.bind(p=7)).read_bytes()
    assert write(model.bind(p=7).tighten()).read_bytes() == plain
    assert gzip.decompress(write(model.bind(p=7), ".gz").read_bytes()) == plain


def test_a_refused_model_leaves_the_old_file(write):
    x = Binary("x", shape=2)
    before = (path := write(x.sum().compile())).read_bytes()
    for H, cause in ((1e21 * x.sum(), "infinite"), (Binary("x", shape=0).sum(), "no variables")):
        with pytest.raises(QdslError, match=cause):
            write(H.compile())
    assert path.read_bytes() == before and len(list(path.parent.iterdir())) == 1
