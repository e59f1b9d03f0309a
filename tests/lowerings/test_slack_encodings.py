"""``encoding=`` on reals, and on the slacks of atoms."""

import pickle

import pytest

from qdsl import Abs, Binary, Const, Huber, Integer, QdslError, QLoss, Real, ReLU, SizeError, load
from qdsl.language import graph
from qdsl.testing import check

x = Binary("x", shape=3)
m, pay = x @ [3, -2, 1], x @ [1, -2, -1]
WIDTHS = {"binary": 3, "unary": 4, "domain_wall": 4, "one_hot": 5}  # of four steps


def slack_bits(model, name):
    return sum(label.startswith(f"f.{name}.") for label in model.variables)


@pytest.mark.parametrize(("encoding", "width"), WIDTHS.items())
def test_a_real_keeps_its_grid(encoding, width):
    r = Real("r", -0.5, 0.5, steps=4, encoding=encoding)
    found = check((r - 0.3) ** 2)
    assert found.ground_states == [{"r": 0.25}]
    assert found.model.num_variables == width and found.model.guarantee.exact


def test_a_bounded_real_counts_its_coefficient_in_steps():
    r = Real("r", 0, 0.5, steps=5, encoding="bounded", max_coefficient=2)
    assert r.compile().to_arrays()[0] == pytest.approx([0.1, 0.2, 0.2])


@pytest.mark.parametrize(("encoding", "width"), WIDTHS.items())
@pytest.mark.parametrize("scale", [1, 0.1, 3e6])
@pytest.mark.parametrize(
    "use",
    [lambda f: 3 * f, lambda f: f * (2 * x[1] - 1), lambda f: Const(f >= 1e-3)],
    ids=["added", "product", "condition"],
)
def test_a_kink_is_exact_in_every_encoding(use, scale, encoding, width):
    model = check(use(Abs(scale * m, label="f", encoding=encoding)) + scale * pay).model
    assert slack_bits(model, "z2") == width and model.guarantee.exact
    assert ("f.encoding" in model.weights) == (encoding in ("one_hot", "domain_wall"))


@pytest.mark.parametrize("encoding", WIDTHS)
@pytest.mark.parametrize("atom", [Huber, QLoss])
def test_so_is_a_smooth_curve(atom, encoding):
    assert check(atom(m, 1 if atom is Huber else -1, encoding=encoding) + pay).model.guarantee.exact


@pytest.mark.parametrize("encoding", WIDTHS)
@pytest.mark.parametrize("factor", [1, 2 * x[0] - 1])
def test_a_cap_counts_bits_and_not_steps(encoding, factor):
    model = check(factor * ReLU(x @ [9, -5, 2], label="f", bits=3, encoding=encoding)).model
    assert slack_bits(model, "z2") <= 3 and model.guarantee.error > 0


@pytest.mark.parametrize("encoding", WIDTHS)
def test_the_derivation_shows_the_slacks_own_grid(encoding):
    derivation = Abs(m / 2, encoding=encoding).compile().derivation()
    (step,) = (each for each in derivation if each.name == "drop_t")
    grids = {str(slack): values.tolist() for slack, values in step.over.items()}
    assert grids == {"z1": [0, 0.5, 1], "z2": [0, 0.5, 1, 1.5, 2]}
    assert "z2 in {0, 0.5, ..., 2}" in str(derivation)


def test_it_survives_saving(tmp_path):
    model = (Abs(m, label="f", encoding="one_hot") + pay).compile()
    model.save(tmp_path / "model.qdsl")
    again = load(tmp_path / "model.qdsl")
    assert again.to_qubo() == model.to_qubo()
    assert again.fix({x[2]: 0}).to_qubo() == model.fix({x[2]: 0}).to_qubo()


def test_an_old_pickle_names_no_encoding():
    H = ReLU(m, bits=2) + Const(x.sum() <= 2)
    records = pickle.loads(pickle.dumps(graph.records(H)))
    for kind, state in records:
        for name in ["code", "bits"] if kind is Const else ["code"]:
            state.pop(name, None)
    assert graph.rebuild(records).compile().to_qubo() == H.compile().to_qubo()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Real("r", 0, 1, encoding="gray"), "unknown encoding 'gray'"),
        (lambda: Real("r", 0, 1, encoding="bounded"), "go together"),
        (lambda: ReLU(m, encoding="bounded"), "ReLU has the unknown encoding"),
        (lambda: Const(m <= 1, encoding=3), "Const has the unknown encoding"),
        (lambda: Const(m <= 1, bits=0), "bits of Const must be a whole number"),
        (lambda: Abs(m, encoding="one_hot", bits=1), "at least 2"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(QdslError, match=message):
        make()


def test_a_long_unary_slack_is_refused():
    with pytest.raises(SizeError):
        Abs(Integer("p", 0, 500_000) - Integer("q", 0, 500_000), encoding="unary").compile()
