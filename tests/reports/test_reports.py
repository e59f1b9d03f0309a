"""What a model says about itself: it must be true, fit a screen, and keep labels as text."""

import inspect
import itertools
import re
from collections import Counter

import numpy as np
import pytest
import sympy

import qdsl
from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Huber,
    Integer,
    OneHot,
    Piecewise,
    Placeholder,
    QdslError,
    QLoss,
    Real,
    ReLU,
    Spin,
)

x, n = Binary("x", shape=4), Integer("n", 0, 5, shape=2)


def mixed():
    w, k = Real("w", -1, 1, steps=4), Integer("k", 0, 3, encoding="domain_wall")
    H = x[0] * x[1] * x[2] - x.prod() + Spin("s", shape=4).prod() + (k - w) ** 2 + Abs(w) - ReLU(n - 2).sum()
    H += ReLU(x @ [1, 2, 3, 4] - 4, label="cap", method="wolfe") + Huber(n[0] - 3, 1) + QLoss(n[1] - 3, -1)
    H += Piecewise(n.sum(), [0, 2, 5, 9], [0, 3, 1, 8]) + Spin("s", shape=4)[0] * Abs(n[0] - n[1]) + n.min()
    H += Const(x[:2].sum() + n[0] <= 4, "room") + Const(n[0] != n[1], "apart") + Const(x.sum() <= 1)
    return (H + Const(ReLU(n[0] - 1) + x[0] * k >= 1) + Const(OneHot(x.reshape(2, 2)))).compile()


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_terms_and_explanations_add_up_to_the_qubo(vartype):
    model = mixed()
    bqm, terms, totals = model.to_bqm(vartype), list(model.terms(vartype)), Counter()
    for u, v, coefficient, _ in terms:
        totals[frozenset((u, v))] += coefficient
    expected = {frozenset([u]): bias for u, bias in bqm.linear.items()}
    expected |= {frozenset(pair): bias for pair, bias in bqm.quadratic.items()}
    assert all(totals[key] == pytest.approx(expected.get(key, 0), abs=1e-9) for key in {*totals, *expected})
    assert len({(u, v, origin) for u, v, _, origin in terms}) == len(terms) == len(model.terms(vartype))
    for u, v, coefficient, origin in terms[::41]:
        found = model.explain(v, u, vartype)
        assert found.parts[origin] == coefficient and found.coefficient == pytest.approx(
            totals[frozenset((u, v))]
        )


def test_terms_are_filtered_by_origin_and_variable():
    model = mixed()
    terms = list(model.terms())
    assert list(model.terms(origin="room")) == [term for term in terms if term.origin == "room"] != []
    for variable, start in ((n[1], "n[1]."), ("n", "n["), ("n[1]", "n[1]."), ("cap.t.bit0", "cap.t.")):
        expected = [term for term in terms if term.u.startswith(start) or term.v.startswith(start)]
        assert list(model.terms(variable=variable)) == expected != []
    assert list(model.terms().to_pandas().itertuples(index=False, name=None)) == terms


def test_every_generated_bit_says_what_it_stands_for():
    model = mixed()
    for label in [label for label in model.variables if ".bit" in label and ".bit1" not in label]:
        assert "auxiliary" not in model.explain(label).meanings[label]
    assert "the room that is left in room" in repr(model.explain("room.slack.bit0"))


@pytest.mark.parametrize(
    "condition",
    [x @ [1, 2, 3, 4] <= 4, x.sum() <= 1, n[0] != n[1], x[0] + n[0] == 3, x[0] <= x[1], n[0] > n[1]],
)
def test_a_conditions_steps_are_its_energy(condition):
    model = Const(condition, "c", weight=3).compile()
    penalty, spins = model.derivation().steps
    for bits in np.random.default_rng(0).integers(2, size=(8, model.num_variables)):
        solution = model.decode(bits)[0]
        values = {f"s({label.removeprefix('c.')})": 2 * bit - 1 for label, bit in solution.sample.items()}
        found = spins.expr.xreplace({each: values[each.name] for each in spins.expr.free_symbols})
        assert float(found) == pytest.approx(solution.energy)
        own = {each: solution[each.name] for each in penalty.expr.free_symbols - set(penalty.over)}
        choices = (
            dict(zip(penalty.over, each, strict=True)) for each in itertools.product(*penalty.over.values())
        )
        least = min(float(penalty.expr.xreplace(own | choice)) for choice in choices)
        assert (least == 0) == solution.feasible and least <= solution.energy


def test_a_long_condition_is_abridged_only_in_print():
    step = Const(Binary("y", shape=300) @ range(1, 301) <= 999).compile().derivation().steps[0]
    assert len(step.expr.free_symbols) == 301 and len(repr(step)) < 300 and "more]" in repr(step)


def large_models():
    q, y, w = Binary("q", shape=(300, 4)), Binary("y", shape=400), Real("w", -1, 1, shape=30, bits=20)
    random = np.random.default_rng(0)
    yield (Distance(random.normal(size=(300, 2)), q) + Const(OneHot(q))).compile()
    yield (Abs(random.normal(size=(5, 30)) @ w - 1).sum()).compile()
    yield sum(Const(Binary(f"v{i}") + y[i] <= 1) + ReLU(y[i] + y[i - 1] - 1) for i in range(200)).compile()
    yield (Binary("a" * 500) * y[0] + Const(y.sum() <= 7, "b" * 500)).compile()
    yield mixed()
    yield (0 * x[:0].sum() + 1).compile()


def test_every_report_fits_a_screen():
    for model in large_models():
        result = model.decode(np.random.default_rng(0).integers(2, size=(30, model.num_variables)))
        reports = [model, model.terms(), model.derivation(), result, result[-1]]
        reports += [model.derivation(label) for label in list(model.weights)[:12]]
        for report in reports + [model.explain(label) for label in model.variables[-1:]]:
            lines = repr(report).splitlines()
            assert len(lines) <= 48 and max(map(len, lines)) <= 140, repr(report)
            rich = report._repr_latex_() if hasattr(report, "steps") else report._repr_html_()
            assert len(rich) < 12_000


def test_an_unbound_model_can_be_read():
    p = Placeholder("p", lower=0, upper=3)
    model = (p * ReLU(x.sum() - p) + Const(x.sum() <= p, "few") + p * Const(x[0] == x[1], "same")).compile()
    assert re.search(r"Placeholder\('p', 0, 3\) +unbound", repr(model)) and re.search(
        "same .* unbound", repr(model)
    )
    assert "lambda*(x[0] - x[1])**2" in repr(model.derivation("same"))
    assert "2*(x[0] - x[1])**2" in repr(model.bind(p=2).derivation("same"))
    assert "p" in map(str, model.derivation("few").steps[0].expr.free_symbols)


def test_the_summary_counts_what_it_leaves_out():
    y = Binary("y", shape=30)
    model = sum(Const(y[i] + y[i + 1] + y[i + 2] <= 2, f"c{i}", weight=i + 1) for i in range(20)).compile()
    extra = sum(label.startswith(tuple(f"c{i}." for i in range(8, 20))) for label in model.variables)
    assert re.search(rf"and 12 more +constraint +12 +{extra} +9 to 20 \(given\)", repr(model))
    assert (
        f"{model.num_variables} bits ({model.num_variables - 22} auxiliary), {model.num_interactions} coup"
        in repr(model)
    )


def test_labels_stay_text_in_notebooks():
    label = r"<b>&$\alpha_1^{%#"
    v = Integer(label, 0, 3)
    H = ReLU(v + x[0] - 2, label=label + "f") + Const(v + x[1] <= 2, label + "c") + Const(v + x[2] >= 1)
    model = H.compile()
    result = model.decode([1] * model.num_variables)
    for report in (
        model,
        model.terms(),
        model.guarantee,
        result,
        result[0],
        model.explain(model.variables[0]),
    ):
        assert "<b>" not in report._repr_html_() and "&lt;b&gt;&amp;$" in report._repr_html_()
    penalty = model.derivation(label + "c").steps[0]
    typeset = [each._repr_latex_().strip("$") for each in (H, v <= 1, model.derivation(), penalty)]
    for markup in (*typeset, sympy.latex(penalty.expr)):
        bare = re.sub(r"\\[{}$%#&_]", "", markup)
        assert r"\backslash" in markup and not re.search(r"\\alpha|[$%#]|<b>", bare)
        assert bare.count("{") == bare.count("}")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.terms(origin="rom"), "'room'"),
        (lambda model: model.derivation("rom"), "'room'"),
        (lambda model: model.terms(variable="z"), "no bit or variable 'z'"),
        (lambda model: model.terms(variable=x + 1), "not a variable"),
        (lambda model: model.explain(n[0]), "one at a time"),
    ],
)
def test_a_bad_question_says_why(call, message):
    with pytest.raises(QdslError, match=message):
        call(Const(x.sum() + n[0] <= 3, "room").compile())


def test_the_public_interface_has_examples():
    public = {name: getattr(qdsl, name) for name in qdsl.__all__}
    for kind in (qdsl.Expr, qdsl.Model, qdsl.Result, qdsl.Solution):
        members = {name: member for name, member in vars(kind).items() if not name.startswith("_")}
        public |= {f"{kind.__name__}.{name}": member for name, member in members.items() if name != "shape"}
    del public["Result.of_samples"]  # the model's way to make one
    assert [name for name, member in public.items() if ">>>" not in (inspect.getdoc(member) or "")] == []
