"""The sympy form is the source: alter a pass, and the weights and the guarantee follow, or it fails."""

from dataclasses import replace

import pytest
import sympy

from qdsl import Abs, Binary, Const, Huber, Integer, QLoss, Real, ReLU
from qdsl.lowerings.atoms import LOWERINGS, base
from qdsl.testing import check

m, t, z, z1, z2, b, lo, hi, v, M, C = sympy.symbols("m t z z1 z2 b lo hi v M C")
x, n = Binary("x", shape=5), Integer("n", -2, 3)
load = x @ [3, -2, 1, 1, 1] - 1
MODELS = {
    "wolfe": ReLU(load, method="wolfe"),
    "midpoint": ReLU(load),
    "split": Abs(n),
    "legendre": -ReLU(load),
    "value": ReLU(load) * (x[1] + 1),
    "pinned": Const(Abs(load) >= 2),
    "smooth": Huber(load, 1),
    "capped": QLoss(load, -1),
}


@pytest.fixture
def alter(monkeypatch):
    """Changes the form that a lowering's last pass gives."""

    def alter(name, change):
        (lowering,) = (each for each in LOWERINGS if each.name == name)
        *earlier, last = lowering.passes
        monkeypatch.setattr(lowering, "passes", (*earlier, lambda form: change(form, last(form))))

    return alter


def holding_t(place):
    return lambda before, after: replace(after, value=before.value.subs(t, place).expand())


def plus(term):
    return lambda before, after: replace(after, value=after.value + term)


def squares(change):
    return lambda before, after: replace(after, squares=(change(*after.squares[0]),))


def swapping(old, new):
    return lambda before, after: replace(
        after,
        value=after.value.subs(old, new),
        squares=tuple((gain, each.subs(old, new)) for gain, each in after.squares),
    )


@pytest.mark.parametrize(
    ("place", "weight"), [((lo + hi) / 2, 1), (lo, 2), (hi, 2), ((3 * lo + hi) / 4, 1.5)]
)
def test_m_follows_the_place_of_t(alter, place, weight):
    alter("midpoint", holding_t(place))
    model = check(Abs(load, label="f")).model
    assert model.weights == {"f": weight} and model.guarantee.exact


def test_the_old_m_is_then_no_longer_exact(alter):
    alter("midpoint", holding_t(hi))
    found = check(Abs(load, weight=1))
    assert found.model.guarantee.error == found.error == 1


@pytest.mark.parametrize("place", [(lo + hi) / 2, lo, hi, (lo + 3 * hi) / 4])
@pytest.mark.parametrize("weight", [None, 0.2, 30])
def test_the_error_and_the_best_slacks_follow_it_off_the_grid(alter, place, weight):
    alter("midpoint", holding_t(place))
    r = Real("r", -1, 2, steps=31)
    model = check(Abs(r, bits=2, weight=weight)).model
    energies = model.to_bqm().energies
    for index in range(32):
        best = model.encode({r: -1 + 3 * index / 31})
        others = [best | dict(zip(model.variables[5:], map(int, f"{k:04b}"), strict=True)) for k in range(16)]
        assert energies([best])[0] == pytest.approx(energies(others).min())


def test_the_weight_of_a_value_follows_too(alter):
    H = Abs(load, label="f") * (x[1] + 1)
    before = H.compile().weights["f"]
    alter("value", holding_t(hi))
    model = check(H).model
    assert model.weights["f"] == 2 * before and model.guarantee.exact


FAULTS = [
    *((name, plus(term)) for name in MODELS.keys() - {"pinned"} for term in (1, m / 2)),
    *((name, plus(z1)) for name in ("wolfe", "midpoint", "split", "value", "smooth")),
    *((name, squares(lambda gain, r: (gain / 2, r))) for name in ("wolfe", "midpoint", "smooth", "capped")),
    *((name, squares(lambda gain, r: (gain, r + 1))) for name in ("midpoint", "value", "smooth", "capped")),
    ("midpoint", holding_t(2 * hi - lo)),
    ("midpoint", holding_t(m)),
    ("midpoint", lambda before, after: replace(after, squares=(), residual=z2 - z1 - m + v)),
    ("wolfe", lambda before, after: replace(after, maximised=True)),
    ("legendre", lambda before, after: replace(after, slopes=(lo, 2 * hi))),
    ("legendre", lambda before, after: replace(after, maximised=False)),
    ("pinned", lambda before, after: replace(after, complement=C * z1)),
    ("capped", swapping(b, 1 - b)),
    ("capped", swapping(z, 2 * z)),
]


@pytest.mark.parametrize(("name", "change"), sorted(FAULTS, key=lambda fault: fault[0]))
def test_an_unsound_form_fails_loudly(alter, name, change):
    alter(name, change)
    with pytest.raises(RuntimeError, match="nothing can be proven"):
        MODELS[name].compile()


@pytest.mark.parametrize("name", ["wolfe", "midpoint", "split", "legendre", "value"])
def test_so_does_a_wrong_definition(monkeypatch, name):
    monkeypatch.setattr(
        base, "kink", lambda m: sympy.Piecewise((lo * (m - v), m <= v), (2 * hi * (m - v), True))
    )
    with pytest.raises(RuntimeError, match="nothing can be proven"):
        MODELS[name].compile()
