"""The choices that the ReLU paper leaves to trial and error: the bits of t, and the range of the slacks."""

import itertools

import numpy as np
import pytest

from qdsl import Abs, Const, Huber, Integer, Max, Piecewise, QdslError, QdslWarning, Real, ReLU, load
from qdsl.testing import check

n = Integer("n", -4, 5)


def wolfe(m, **options):
    return ReLU(m, method="wolfe", label="f", **options)


def spectrum(model):
    linear, upper, offset = model.to_arrays()
    bits = np.array(list(itertools.product([0, 1], repeat=len(linear))))
    return np.sort(offset + bits @ linear + ((bits @ upper) * bits).sum(axis=1))


def test_it_is_the_papers_hamiltonian():
    u, weight = Real("u", -3, 4, bits=3), 2.5
    model = wolfe(-u, t_bits=2, z_max=6, bits=2, weight=weight).compile()
    z = np.linspace(0, 6, 4)
    m, t, z1, z2 = np.ix_(np.arange(-3, 5), np.linspace(-1, 0, 4), z, z)
    expected = m * t + z1 * (t + 1) - z2 * t + weight * (-m - z1 + z2) ** 2
    np.testing.assert_allclose(spectrum(model), np.sort(expected.ravel()), atol=1e-9)


@pytest.mark.parametrize("options", [{"t_bits": 3}, {"z_max": 5}, {"z_max": 12.5}, {"z_max": 4}])
def test_enough_range_is_exact(options):
    """At the derived M a slack that is one step short ties with the true one."""
    found = check(wolfe(n, **options) - 0.5 * n)
    assert found.model.guarantee.exact and found.error < 1e-12


@pytest.mark.parametrize("scale", [1e-6, 1.0, 0.3, 1e7])
@pytest.mark.parametrize("steps", [0.5, 1, 2.7, 3])
def test_the_cost_of_too_small_a_range_is_stated_exactly(scale, steps):
    found = check(7 * wolfe(scale * n, z_max=scale * steps, t_bits=2))
    beyond = 5 - int(steps)
    assert found.error == pytest.approx(7 * scale * beyond * (beyond - 1))
    assert found.model.guarantee.error == pytest.approx(found.error)
    assert f"z_max gives by up to {scale * beyond:g}" in found.model.guarantee.reasons[0]


@pytest.mark.parametrize("seed", range(40))
def test_any_choice_keeps_its_guarantee(seed):
    rng, k = np.random.default_rng(seed), Integer("k", 0, 2)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    scale = pick(1e-4, 1.0, 1e5)
    m = scale * (n * pick(1, 0.25, np.sqrt(2)) - k * pick(1, 0.5))
    options = {"method": "wolfe", "t_bits": pick(1, 2), "z_max": scale * pick(0.4, 1, 2.5, 9), "bits": 3}
    options |= {"weight": pick(None, 0.1 / scale, 30 / scale), "encoding": pick(None, "unary", "one_hot")}
    atom = pick(
        ReLU(m, 3, scale / 2, **options),
        Abs(m, **options),
        Max(m, scale * k, **options),
        Piecewise(m, scale * np.array([-9, -1, 0, 9]), scale * np.array([16, 0, -1, 8]), **options),
    )
    H = pick(1, 0.01, 40) * atom - scale * n + Const(n + k <= 4)
    assert check(H).model.guarantee.proven


def test_the_choices_outlast_fixing_and_saving(tmp_path):
    k = Integer("k", 0, 1)
    wolfe(n + k, t_bits=3, z_max=2).compile().save(tmp_path / "model")
    model, plain = load(tmp_path / "model").fix({"k": 0}), wolfe(n, t_bits=3, z_max=2).compile()
    assert model.to_qubo() == plain.to_qubo() and model.guarantee.error == plain.guarantee.error == 6


@pytest.mark.parametrize("bits", [8, 14])
def test_too_small_a_range_is_still_owned_up_to_once_quantised(bits):
    H = 2 * wolfe(n, z_max=1, t_bits=2) - 3 * n + Const(n <= 4)
    assert check(H, H.compile().quantize(bits, seed=0)).error > 1


def test_a_value_that_other_terms_use_keeps_its_range():
    with pytest.warns(QdslWarning, match="unsound"):
        assert check((wolfe(n, z_max=1, t_bits=4) - 4) ** 2).model.guarantee.exact


def test_atoms_that_differ_in_them_have_different_labels():
    assert str(Abs(n, method="wolfe", t_bits=2, z_max=1.5)) == "Abs(n, method='wolfe', t_bits=2, z_max=1.5)"
    H = sum(Abs(np.arange(30) @ Integer("v", -1, 1, 30), method="wolfe", z_max=z) for z in (1, 2))
    assert len(H.compile().weights) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ReLU(n, t_bits=2), 'only with method="wolfe"'),
        (lambda: ReLU(n, z_max=2), 'only with method="wolfe"'),
        (lambda: wolfe(n, t_bits=0), "t_bits of ReLU must be a whole number"),
        (lambda: wolfe(n, t_bits=64), "at most 20"),
        (lambda: wolfe(n, z_max=0), "z_max of ReLU must be one positive number"),
        (lambda: wolfe(n, z_max=[1, 2]), "z_max of ReLU must be one positive number"),
        (lambda: wolfe(n, z_max=np.inf), "infinity"),
        (lambda: Huber(n, 1, method="wolfe", z_max=2), "has no t"),
    ],
)
def test_bad_choices(make, message):
    with pytest.raises(QdslError, match=message):
        make()
