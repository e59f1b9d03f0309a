"""Both papers' formulas, written out here by hand and compared with the compiler by brute force."""

import itertools

import numpy as np
import pytest
import sympy
from brute import energies, ground_states, least_energies, patterns
from scipy.spatial.distance import cdist

from qdsl import Abs, Binary, Const, Distance, Integer, OneHot, PiecewiseLinear, Real, ReLU, Spin

m, t, z1, z2 = sympy.symbols("m t z1 z2")


def cloud(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 2))
    return points, cdist(points, points)


def clustering(points, clusters, weight=None, **options):
    q = Binary("q", shape=(len(points), clusters))
    return (Distance(points, q, **options) + Const(OneHot(q), weight=weight)).compile()


def one_hot_energy(d, q, weight):
    return np.einsum("ij,nia,nja->n", d, q, q) / 2 + (weight * (q.sum(axis=2) - 1) ** 2).sum(axis=1)


@pytest.mark.parametrize("weight", [2.5, np.array([1.0, 2.0, 3.0, 4.0])])
def test_the_one_hot_hamiltonian(weight):
    points, d = cloud(4)
    bits, model = patterns(12), clustering(points, 3, weight)
    expected = one_hot_energy(d, bits.reshape(-1, 4, 3), weight)
    np.testing.assert_allclose(energies(model, bits), expected, atol=1e-9)
    np.testing.assert_allclose(energies(model, 2 * bits - 1, "SPIN"), expected, atol=1e-9)


@pytest.mark.parametrize(("count", "clusters"), [(4, 2), (4, 3), (50, 4)])
def test_the_spin_form(count, clusters):
    (points, d), weight = cloud(count), 1.5
    h, J, _ = clustering(points, clusters, weight).to_arrays("SPIN")
    couplings = np.kron(d, np.eye(clusters)) + np.kron(np.eye(count), 2 * weight * (1 - np.eye(clusters)))
    np.testing.assert_allclose(4 * J.toarray(), np.triu(couplings))
    np.testing.assert_allclose(4 * h, np.repeat(d.sum(axis=1) + 2 * weight * (clusters - 2), clusters))


def test_the_papers_weight_gives_feasible_ground_states():
    for seed in range(5):
        points, d = cloud(5, seed)
        model = clustering(points, 3, 5 - 3, normalize=True)
        assert all(each.feasible for each in ground_states(model))
        scaled = clustering(points, 3, (5 - 3) * d.max()).to_arrays()[1].toarray()
        np.testing.assert_allclose(model.to_arrays()[1].toarray() * d.max(), scaled)


def test_the_papers_bound_on_distances_at_six_bits():
    (points, d), count, clusters = cloud(12), 12, 4
    h, J, _ = clustering(points, clusters, (count - clusters) * d.max()).to_arrays("SPIN")
    scale = 31 / (4 * h[0] - d[0].sum())  # the penalty's share of the field fills the range
    largest = 4 * J.toarray()[::clusters, ::clusters].max() * scale
    assert largest == pytest.approx(31 / (2 * (count - clusters) * (clusters - 2)))


@pytest.mark.parametrize(("count", "clusters"), [(6, 2), (5, 3), (3, 4)])
def test_the_derived_weight_is_at_most_the_tight_one(count, clusters):
    for seed in range(4):
        points, d = cloud(count, seed)
        model, tight = clustering(points, clusters), d.sum(axis=1) / clusters
        assert (model.weights["OneHot(q)"] < 1.05 * tight).all() and model.guarantee.exact
        assert all(each.feasible for each in ground_states(model))
        barely = model.reweight({"OneHot(q)": 1.0001 * tight})
        assert barely.guarantee.exact and all(each.feasible for each in ground_states(barely))


def test_half_the_tight_weight_fails():
    d = 1 - np.eye(7)
    model = clustering(d, 2, d.sum(axis=1) / 4, metric="precomputed")
    assert not model.guarantee.proven and not any(each.feasible for each in ground_states(model))


def test_signed_distances_need_more_than_the_tight_weight():
    d = np.array([[0, -4, 5], [-4, 0, 5], [5, 5, 0]])
    naive = clustering(d, 3, 1.01 * d.sum(axis=1) / 3, metric="precomputed")
    assert not naive.guarantee.proven and not any(each.feasible for each in ground_states(naive))
    assert all(each.feasible for each in ground_states(clustering(d, 3, metric="precomputed")))


def test_binary_clustering_is_one_hot_clustering_with_half_the_bits():
    points, d = cloud(6)
    s, q = Spin("s", shape=6), Binary("q", shape=(6, 2))
    model, spins = Distance(points, s).compile(), patterns(6, (-1, 1))
    np.testing.assert_allclose(energies(model, spins, "SPIN"), np.einsum("ij,ni,nj->n", d, spins, spins) / 2)
    halves = {tuple(each[s] > 0) for each in ground_states(model)}
    assert halves == {tuple(each[q][:, 0] > 0) for each in ground_states(clustering(points, 2))}


def written_out(expr):
    """Each sum term by term. Sympy's own ``doit`` keeps one whose limit is an outer index."""
    if isinstance(expr, sympy.Sum):
        *inner, (index, start, end) = expr.limits
        body = sympy.Sum(expr.function, *inner) if inner else expr.function
        return sympy.Add(*(written_out(body.subs(index, at)) for at in range(start, end + 1)))
    return expr.func(*map(written_out, expr.args)) if expr.has(sympy.Sum) else expr


@pytest.mark.parametrize("clusters", [2, 3, 4])
def test_the_clustering_derivation_adds_up_to_the_qubo(clusters):
    (points, d), weight = cloud(3), np.array([1.0, 2.0, 4.0])
    model = clustering(points, clusters, weight)
    steps = model.derivation().steps
    assert [step.name for step in steps] == ["objective", "penalty", "spin_substitution", "spin_substitution"]
    forms = [written_out(first.expr + second.expr) for first, second in (steps[:2], steps[2:])]
    for bits in np.random.default_rng(0).integers(2, size=(4, 3, clusters)):
        arrays = {"d": d, "lambda": weight, "q": bits, "s": 2 * bits - 1}
        for form in forms:
            values = {
                each: arrays[str(each.base)][tuple(map(int, each.indices))]
                for each in form.atoms(sympy.Indexed)
            }
            assert float(form.xreplace(values)) == pytest.approx(energies(model, bits.reshape(1, -1))[0])


def test_pyqubo_gives_the_same_coefficients():
    pyqubo = pytest.importorskip("pyqubo")
    count, clusters = 40, 3
    points, d = cloud(count)
    q = pyqubo.Array.create("q", shape=(count, clusters), vartype="BINARY")
    pairs = itertools.product(itertools.combinations(range(count), 2), range(clusters))
    H = sum(float(d[i, j]) * q[i][a] * q[j][a] for (i, j), a in pairs)
    for i in range(count):
        H = H + 7.5 * pyqubo.Constraint((sum(q[i]) - 1) ** 2, label=f"row{i}")
    theirs, ours = H.compile().to_bqm(), clustering(points, clusters, 7.5).to_bqm()
    assert ours.num_interactions == theirs.num_interactions
    assert ours.is_almost_equal(theirs, places=9)


KINKS = {  # the atom, and its slopes and threshold
    "relu": (ReLU, 0, 1, 0),
    "mirrored": (
        lambda n, **options: PiecewiseLinear(n, breakpoints=[0], slopes=[-1, 0], **options),
        -1,
        0,
        0,
    ),
    "abs": (Abs, -1, 1, 0),
    "shifted": (lambda n, **options: ReLU(n, slope=3, threshold=1, **options), 0, 3, 1),
}
kinks = pytest.mark.parametrize(("atom", "lo", "hi", "v"), KINKS.values(), ids=KINKS)
n, GRID = Integer("n", -3, 4), np.arange(-3, 5)


def kink(values, lo, hi, v=0):
    return np.maximum(lo * (values - v), hi * (values - v))


def value_of(step, argument):
    """The step's formula at its best over its auxiliaries, where its constraint holds."""
    grids = np.array(list(itertools.product(*step.over.values()))).T
    value, residual = sympy.lambdify([m, *step.over], [step.expr, step.subject_to or 0])(argument, *grids)
    allowed = np.broadcast_to(value, grids.shape[1:])[
        np.broadcast_to(np.abs(residual) < 1e-9, grids.shape[1:])
    ]
    return allowed.max() if step.maximised else allowed.min()


@kinks
def test_each_pass_gives_the_papers_formula(atom, lo, hi, v):
    steps = {step.name: step for step in atom(n, method="wolfe", weight=5).compile().derivation().steps}
    residual = -(m - v) - z1 + z2
    expected = {
        "legendre": v * t,
        "inverse_legendre": -(v * t - m * t),
        "wolfe_dual": -(v * t - m * t + z1 * (lo - t) + z2 * (t - hi)),
        "penalty": hi * z2 - lo * z1 - t * residual + 5 * residual**2,
    }
    assert list(steps) == [*expected, "binary_expansion", "spin_substitution"]
    assert all((steps[name].expr - formula).expand() == 0 for name, formula in expected.items())
    assert (steps["wolfe_dual"].subject_to - residual).expand() == 0
    for slope in np.linspace(lo, hi, 4):
        assert (GRID * slope - kink(GRID, lo, hi, v)).max() == pytest.approx(
            float(steps["legendre"].expr.subs(t, slope))
        )


@kinks
@pytest.mark.parametrize(
    ("build", "last"),
    [
        (lambda atom: atom(n, method="wolfe"), "penalty"),
        (lambda atom: atom(n, bits=4), "drop_t"),
        (lambda atom: atom(n), "split_variable"),
        (lambda atom: -atom(n), "inverse_legendre"),
        (lambda atom: Spin("s") * atom(n), "complementarity"),
    ],
)
def test_every_pass_keeps_the_value(atom, lo, hi, v, build, last):
    steps = build(lambda *args, **options: atom(*args, label="f", **options)).compile().derivation("f").steps
    assert [step.name for step in steps[-3:]] == [last, "binary_expansion", "spin_substitution"]
    for step in steps[1:]:
        assert [value_of(step, each) for each in GRID] == pytest.approx(kink(GRID, lo, hi, v)), step.name


@kinks
def test_the_last_steps_are_the_qubo(atom, lo, hi, v):
    model = atom(n, method="wolfe", label="f").compile()
    bits = patterns(model.num_variables)
    argument = bits[:, :3] @ [1, 2, 4] - 3
    for step, letter, values in zip(model.derivation().steps[-2:], "xs", (bits, 2 * bits - 1), strict=True):
        names = [label.replace("f.", f"{letter}_").replace(".bit", "_") for label in model.variables[3:]]
        formula = sympy.lambdify([m, *sympy.symbols(names)], step.expr)
        np.testing.assert_allclose(formula(argument, *values[:, 3:].T), energies(model, bits), atol=1e-9)


@pytest.mark.parametrize("depth", [1, 3, 5])
def test_binary_expansion_by_bits(depth):
    linear, _, offset = Real("r", -2, 5, bits=depth).compile().to_arrays()
    assert linear == pytest.approx(7 * 2.0 ** np.arange(depth) / (2**depth - 1)) and offset == -2


@pytest.mark.parametrize("steps", range(1, 18))
def test_binary_expansion_by_steps(steps):
    model, p = Real("r", -2, 5, steps=steps).compile(), steps.bit_length() - 1
    assert model.to_arrays()[0] == pytest.approx(7 / steps * np.array([*2 ** np.arange(p), steps + 1 - 2**p]))
    reached = np.unique(energies(model, patterns(p + 1)).round(9))
    assert reached == pytest.approx(np.linspace(-2, 5, steps + 1))


@pytest.mark.parametrize("step", [1, 2, 0.25, 0.1])
def test_slacks_take_the_arguments_range_and_step(step):
    over = ReLU(step * n, method="wolfe").compile().derivation().steps[3].over
    assert over[z1] == pytest.approx(step * np.arange(4)) and over[z2] == pytest.approx(step * np.arange(5))


def test_an_argument_of_one_sign_costs_no_bit():
    for H, expected in ((ReLU(n + 3), GRID + 3), (ReLU(n - 4), 0 * GRID), (Abs(n - 5), 5 - GRID)):
        model = H.compile()
        assert model.num_variables == 3 and least_energies(model, n, GRID) == pytest.approx(expected)


@kinks
@pytest.mark.parametrize("step", [1, 0.5, 0.1])
@pytest.mark.parametrize(
    ("options", "share"), [({"method": "wolfe"}, 1), ({"bits": 8}, 0.5)], ids=["t", "no t"]
)
def test_the_least_sound_weight(atom, lo, hi, v, step, options, share):
    model, expected = atom(step * n + v, label="f", **options).compile(), kink(step * GRID, lo, hi)
    least = share * (hi - lo) / step
    assert model.weights["f"] == pytest.approx(least) and model.guarantee.exact
    assert any(".t." in label for label in model.variables) == (share == 1)
    assert least_energies(model, n, GRID) == pytest.approx(expected)
    assert least_energies(model.reweight({"f": 3 * least}), n, GRID) == pytest.approx(expected)
    weak = model.reweight({"f": 0.9 * least})
    assert 0 < np.abs(least_energies(weak, n, GRID) - expected).max() <= weak.guarantee.error + 1e-9


@pytest.mark.parametrize(("atom", "lo", "hi"), [(ReLU, 0, 1), (Abs, -1, 1)])
@pytest.mark.parametrize(("method", "share"), [("wolfe", 1 / 4), ("auto", 1 / 8)])
def test_the_error_off_the_grid(atom, lo, hi, method, share):
    r, values, step = Real("r", -3, 3, steps=48), np.linspace(-3, 3, 49), 1.0
    model = atom(r, bits=2, method=method, label="f").compile()
    shortfall = kink(values, lo, hi) - least_energies(model, r, values)
    assert shortfall.min() > -1e-9 and shortfall.max() == pytest.approx(share * (hi - lo) * step)
    assert shortfall.max() <= model.guarantee.error + 1e-9
    heavy = model.reweight({"f": 400})
    excess = (least_energies(heavy, r, values) - kink(values, lo, hi)).max()
    assert excess == pytest.approx(400 * step**2 / 4, rel=0.02) and excess <= heavy.guarantee.error + 1e-9


def test_the_weight_scales_with_the_factor_and_ignores_the_rest_of_h():
    atom = ReLU(n, method="wolfe", label="f")
    model = (7 * atom - 1000 * n).compile()
    assert least_energies(model, n, GRID) == pytest.approx(7 * kink(GRID, 0, 1) - 1000 * GRID)
    slacks = ("f.z1.bit0", "f.z2.bit0")
    assert model.explain(*slacks).coefficient == 7 * atom.compile().explain(*slacks).coefficient != 0


def test_the_mirrored_relu():
    assert least_energies(ReLU(-n, method="wolfe").compile(), n, GRID) == pytest.approx(-np.minimum(0, GRID))
