"""Reports show a title where a label ends in a hash, and the label stays the key."""

import re

import numpy as np
import pytest

import qdsl
from qdsl import Binary, Const, Integer, QdslWarning, ReLU

HASH = re.compile(r"#[0-9a-f]{10}")
x, n = Binary("x", shape=12), Integer("n", 0, 3, encoding="one_hot")
A, B = np.arange(12) + 1, np.arange(12)[::-1] * 100 + 1
H = Const(x @ A <= 20) + Const(x @ B <= 20) + Const(sum(x) >= 1, encoding="one_hot") + ReLU(x @ A - 9) + n


@pytest.fixture(scope="module")
def model():
    return H.compile()


def test_no_report_shows_a_hash(model):
    slack = next(each for each in model.variables if HASH.search(each))
    result = model.decode([np.ones(model.num_variables, dtype=int)])
    reports = [model, model.terms(), model.terms(variable=slack), model.explain(slack), model.guarantee]
    reports += [model.precision(bits=4), result, result[0], model.tighten("feasible")]
    shown = [*map(repr, reports), *(each._repr_html_() for each in reports)]
    shown += [repr(model.derivation()), model.derivation().to_latex(), repr(model.quantize(24, seed=0))]
    with pytest.warns(QdslWarning, match="<= 20") as warned:
        _ = result.best
    assert not [each for each in (*shown, str(warned[0].message)) if HASH.search(each)]
    assert all(title in repr(model) for title in model.labels)


def test_titles_differ_and_lead_to_their_labels(model):
    labels = model.labels
    assert {"x @ [12...] <= 20 (1)", "x @ [12...] <= 20 (2)"} <= labels.keys()
    assert set(model.weights) <= set(labels.values())
    for title, label in labels.items():
        assert list(model.terms(origin=title)) == list(model.terms(origin=label))
        assert repr(model.derivation(title)) == repr(model.derivation(label))
    title = "x @ [12...] <= 20 (2)"
    assert model.reweight({title: 77}).weights[labels[title]] == 77
    assert model.explain(f"{title}.slack.bit0") == model.explain(f"{labels[title]}.slack.bit0")


def test_a_title_gives_way_to_a_label():
    labels = (Const(x @ A <= 20) + Const(x[0] <= x[1], "x @ [12...] <= 20")).compile().labels
    assert labels["x @ [12...] <= 20"] == "x @ [12...] <= 20" and HASH.search(labels["x @ [12...] <= 20 (1)"])


@pytest.mark.parametrize(
    "term",
    [
        Const(sum(x) >= 5),
        Const(sum(x[:7] * x[1:8]) + n == 2),
        ReLU(sum(x[:8]) - 3, slope=2),
        Const(x[0] | x[1] | x[2] | x[3] | x[4] | x[5] | ~x[6] | (n >= 2)),
        Const(Binary("a" * 60) + Binary("b" * 60) <= 1),
    ],
)
def test_a_title_is_short_and_keeps_the_end(term):
    ((title, label),) = [each for each in term.compile().labels.items() if HASH.fullmatch(each[1][-11:])][:1]
    whole = repr(term.condition if isinstance(term, Const) else term)
    assert len(title) <= 43 and title[:4] == label[:4] and title[-4:] == whole[-4:]
    assert title.count("(") == title.count(")")


def test_free_atoms_give_way_to_constraints():
    free = sum(qdsl.Indicator(n == value, label=f"is {value} ({k})") for value in range(4) for k in range(3))
    assert "my rule" in repr((free + Const(x[0] <= x[1], "my rule")).compile()).partition("Guarantee")[0]


def test_a_file_keeps_the_titles(model, tmp_path):
    model.save(tmp_path / "model")
    assert qdsl.load(tmp_path / "model").labels == model.labels


@pytest.mark.parametrize(
    "fail",
    [
        lambda: qdsl.Indicator(Binary("y", shape=20) @ np.sqrt(np.arange(20) + 2) <= 9).compile(),
        lambda: qdsl.Indicator(qdsl.Function(qdsl.Real("r", 0, 9), np.sin, 0.1) + x @ A <= 9).compile(),
        lambda: qdsl.Lookup(A, x @ B).compile(),
        lambda: qdsl.Function(x @ A, lambda m: np.where(m == 3, np.inf, m), 0.1).compile(),
        lambda: (-ReLU(x @ A - 9, method="wolfe")).compile(),
        lambda: (-Const(x @ A <= 20)).compile(),
        lambda: Const(x @ B <= 2000).compile().quantize(3, seed=0),
    ],
)
@pytest.mark.filterwarnings("error")
def test_no_message_shows_a_hash(fail):
    with pytest.raises((qdsl.QdslError, QdslWarning), match=r"\.\.\.") as raised:
        fail()
    assert not HASH.search(str(raised.value))
