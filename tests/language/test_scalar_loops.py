"""Models that are written a term at a time, against dimod and against their own arithmetic on numbers."""

import gc
import itertools
import operator
import pickle

import dimod
import numpy as np
import pytest

from qdsl import Binary, Const, QdslError, ReLU

SIZE = 6
POINTS = np.array(list(itertools.product([0, 1], repeat=SIZE)))
LABELS = [f"x[{i}]" for i in range(SIZE)]

TERMS = {
    "weight first": lambda w, a, b: w * a * b,
    "weight last": lambda w, a, b: a * b * w,
    "weight between": lambda w, a, b: a * (w * b),
    "bracketed": lambda w, a, b: w * (a * b),
    "linear": lambda w, a, b: w * a,
    "number": lambda w, a, b: w,
    "quotient": lambda w, a, b: a * b / float(w),
    "complement": lambda w, a, b: w * a * (1 - b),
    "cut": lambda w, a, b: w * (a + b - 2 * a * b),
    "shifted": lambda w, a, b: (a + b - w) * (a - 1),
}


def energies(H):
    bqm = H.compile().to_bqm()
    bqm.add_linear_from(dict.fromkeys(LABELS, 0))
    return bqm.energies((POINTS, LABELS))


def lowest(H):
    """The least energy at each point, over the auxiliary bits."""
    bqm, found = H.compile().to_bqm(), []
    for point in POINTS:
        rest = bqm.copy()
        rest.fix_variables({k: v for k, v in zip(LABELS, point, strict=True) if k in rest.variables})
        parts = map(list, dimod.connected_components(rest))
        apart = (
            dimod.BQM(
                {v: rest.linear[v] for v in part},
                {k: b for k, b in rest.quadratic.items() if k[0] in part},
                "BINARY",
            )
            for part in parts
        )
        found.append(rest.offset + sum(dimod.ExactSolver().sample(part).first.energy for part in apart))
    return found


@pytest.mark.parametrize("number", [float, int, np.float64, np.int64, np.int16])
@pytest.mark.parametrize("step", [operator.iadd, operator.isub])
@pytest.mark.parametrize("term", TERMS.values(), ids=TERMS)
def test_every_spelling_of_a_loop_has_the_energies_of_its_arithmetic(term, step, number):
    x, rng = Binary("x", shape=SIZE), np.random.default_rng()
    H, expected = x[0], POINTS[:, 0].astype(float)
    for w, i, j in zip(rng.uniform(1, 900, 40), *rng.integers(SIZE, size=(2, 40)), strict=True):
        H = step(H, term(number(w), x[i], x[j]))
        expected = step(expected, term(float(number(w)), POINTS[:, i], POINTS[:, j]))
    assert energies(H) == pytest.approx(expected, abs=1e-6)
    assert energies(pickle.loads(pickle.dumps(2 * H - 1))) == pytest.approx(2 * expected - 1, abs=1e-6)


def test_terms_of_every_degree_share_a_sum():
    x, rng = Binary("x", shape=SIZE), np.random.default_rng()
    terms = [(float(rng.integers(-9, 9)), range(k % 2, k % 6)) for k in range(24)]

    def total(v):
        return sum(w * np.prod([1, *(v[i] for i in at)]) for w, at in terms)

    assert lowest(total(x)) == pytest.approx([total(point) for point in POINTS], abs=1e-6)


def test_adding_in_place_changes_no_other_sum():
    x = Binary("x", shape=SIZE)
    H = before = x[0] + x[1]
    H += 2.0 * x[2] * x[3]
    other = before
    other -= x[4] * x[5]
    assert list(map(repr, (before, H, other))) == [
        "x[0] + x[1]",
        "x[0] + x[1] + 2*x[2]*x[3]",
        "x[0] + x[1] - x[4]*x[5]",
    ]


def test_a_quadratic_loop_leaves_the_collector_no_object_for_each_term():
    x = list(Binary("x", shape=SIZE))
    H = x[0] + x[1]
    gc.collect()
    before = len(gc.get_objects())
    for k in range(5000):
        H += 0.5 * x[k % SIZE] * x[k % 5]
    assert len(gc.get_objects()) - before < 500


@pytest.mark.parametrize("bad", [float("nan"), np.float64("inf")])
@pytest.mark.parametrize("name", [name for name in TERMS if name != "quotient"])
def test_a_weight_that_is_not_finite_is_refused_where_it_is_written(name, bad):
    x = Binary("x", shape=SIZE)
    H = x[0] + x[1]
    with pytest.raises(QdslError, match="NaN and infinity"):
        H += TERMS[name](bad, x[2], x[3])


@pytest.mark.parametrize("odd", ["none", "array", "logic", "atom inside", "used before"])
def test_many_scalar_constraints_and_atoms_keep_their_order_and_meaning(odd):
    x = Binary("x", shape=SIZE)
    pairs = list(itertools.combinations(range(SIZE), 2))
    parts = [
        Const(x[i] + x[j] == 1, f"p{k}", weight=k + 1) if k % 3 else ReLU(x[i] + x[j] - 1, label=f"p{k}")
        for k, (i, j) in enumerate(pairs * 2)
    ]
    totals = [POINTS[:, i] + POINTS[:, j] for i, j in pairs * 2]
    costs = [(k + 1) * (t - 1) ** 2 if k % 3 else np.maximum(t - 1, 0) for k, t in enumerate(totals)]
    if odd == "array":
        parts[14], costs[14] = (
            Const(x[:2] + x[2:4] == 1, "p14", weight=2),
            2 * (POINTS[:, :2] == POINTS[:, 2:4]).sum(axis=1),
        )
    elif odd == "logic":
        parts[14], costs[14] = Const(x[0] | x[1], "p14", weight=2), 2 * (totals[0] == 0)
    elif odd == "atom inside":
        parts[15], costs[15] = ReLU(2 * parts[0] - 1, label="p15"), costs[0]
    elif odd == "used before":
        parts[0], costs[0] = parts[0] * x[2] * 0 + parts[0] + parts[3] * 2, costs[0] + 2 * costs[3]
    H = sum(parts)
    assert lowest(H) == pytest.approx(sum(costs))
    given = [label for label in H.compile().weights if int(label[1:]) % 3]
    assert given == [f"p{k}" for k in range(30) if k % 3]
