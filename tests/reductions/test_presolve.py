"""What each step of presolve finds, and that it is true: against enumeration, on data near 1 and far."""

import math
import time
from collections import Counter

import numpy as np
import pytest
from presolve_models import Writer, audit, enumerated

from qdsl import Abs, Binary, Const, Function, Integer, Max, OneHot, QdslError, Real, ReLU, Spin
from qdsl.extraction.extract import extract
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.reductions.presolve.pipeline import STEPS, presolve

a, b, c, d = (Binary(name) for name in "abcd")
m, n = Integer("m", 0, 1000), Integer("n", 0, 1000)


class Presolved:
    def __init__(self, H, keep=Keeps.FEASIBLE, deadline=math.inf):
        self.written = extract(H)
        reduced, record = presolve(self.written, keep, self.written.conditions.given, deadline)
        self.problem, self.steps = reduced.problem, [name for name, _ in record]
        self.map = Affine.of(reduced.maps, len(self.problem.symbols))
        self.rows = self.problem.conditions.rows
        self.live = np.flatnonzero(self.rows.lengths).tolist()
        self.free = int(self.problem.symbols.is_number.sum())

    def indices(self, label):
        """The first and last that a variable has left."""
        at, steps = self.written.catalog.labels().index(label), self.problem.symbols.steps
        return tuple(sorted(self.map.back(np.stack([0 * steps, steps]))[:, at].tolist()))


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
def test_random_models_keep_what_is_claimed():
    used = Counter()
    for seed in range(40):
        scope = {}
        try:
            exec(Writer(seed).source(), scope)
        except QdslError:
            continue
        used.update(audit(scope["model"]._compiled.centred, [Keeps.OPTIMUM, Keeps.FEASIBLE][seed % 3 == 0]))
    assert not [name for name, _, _ in STEPS if not used[name]]


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        (n <= 3, (0, 3)),
        (0.1 * n < 0.3, (0, 2)),
        (1e-9 * n >= 9.975e-7, (998, 1000)),
        (math.pi * n + math.e * m <= 10, (0, 3)),
        (n != 0, (1, 1000)),
        (7 * n + 11 * m == 40, (1, 1)),
        ((n - 500) ** 2 <= 9, (497, 503)),
        (Abs(n / 10 - 50) <= 0.3, (497, 503)),
        (Max(n, m + 2) <= 6, (0, 6)),
        (ReLU(Abs(n - 20) - 5) + m <= 1, (14, 26)),
        (n * (m + 1) <= 12, (0, 12)),
        (n * m >= 990_000, (990, 1000)),
    ],
    ids=str,
)
def test_bounds_pass_through_sums_products_and_atoms(condition, left):
    assert Presolved(n + Const(condition)).indices("n") == left


def test_a_small_limit_leaves_a_long_range_two_bits():
    tight = (-n + Const(n <= 3)).compile().tighten("feasible", incumbent={n: 0})
    assert tight.num_variables == 2 and tight.decode(tight.encode({n: 3}))[0].objective == -3


def test_bounds_of_variables_far_from_zero():
    t, r = Integer("t", 1_700_000_000, 1_700_001_000), Real("r", 0, 1, steps=255)
    found = Presolved(t + r + Const(0.1 * (t - 1_700_000_000) <= 0.3) + Const(r >= 0.99))
    assert (found.indices("t"), found.indices("r"), found.live) == ((0, 3), (253, 255), [])


def test_bounds_know_that_one_of_a_group_counts():
    start, times = Binary("start", shape=(3, 10)), np.arange(10)
    found = Presolved(Const(OneHot(start)) + Const(start[:-1] @ times + 4 <= start[1:] @ times))
    alive = [[t for t in times if found.indices(f"start[{job}][{t}]")[1]] for job in range(3)]
    assert alive == [[0, 1], [4, 5], [8, 9]]


def test_a_function_that_was_only_approximated_proves_nothing():
    r = Real("r", 0, 1, steps=50)
    wave = Function(r, lambda v: v + 0.03 * np.sin(60 * v), tolerance=0.1)
    assert Presolved(wave, Keeps.OPTIMUM).indices("r") == (0, 50)


def test_a_sudoku_keeps_no_digit_that_its_givens_rule_out():
    x, (row, column) = Binary("x", shape=(9, 9, 9)), np.indices((9, 9))
    digit = (3 * row + row // 3 + column) % 9
    r, k = np.nonzero(np.random.default_rng(0).random((9, 9)) < 0.3)
    H = sum(Const(OneHot(x, axis)) for axis in range(3)) + Const(x.reshape(3, 3, 3, 3, 9).sum((1, 3)) == 1)
    found = Presolved(H + Const(x[r, k, digit[r, k]] == 1))
    free = found.map.scale[1:730].reshape(9, 9, 9) != 0
    assert free.any() and not free[r, k].any()
    assert not (free[r, :, digit[r, k]].any() or free[:, k, digit[r, k]].any())
    assert not free.reshape(3, 3, 3, 3, 9)[r // 3, :, k // 3, :, digit[r, k]].any()
    solution = np.append(0, np.eye(9, dtype=int)[digit])
    assert (found.map.back(found.map.forward(solution)) == solution).all()


@pytest.mark.parametrize(
    "H",
    [
        Const(n >= 5, "culprit") + Const(n + m <= 4, "culprit"),
        Const(a + b + c + d >= 3, "culprit") + Const(2 * (a + b + c + d) <= 5, "culprit"),
        Const(a == b) + Const(a + b == 1, "culprit"),
        Const(Abs(n - 3) <= 1, "culprit") + Const(Abs(n - 9) <= 1, "culprit"),
    ],
)
def test_a_contradiction_names_a_condition(H):
    with pytest.raises(QdslError, match="infeasible: the constraint 'culprit"):
        Presolved(H)


def test_a_cycle_of_long_ranges_is_given_up_on():
    u, v = Integer("u", 0, 10**9), Integer("v", 0, 10**9)
    assert Presolved(Const(u < v) + Const(v + a < u)).indices("u")[1] > 10**9 - 1000


def test_a_chain_of_ties_leaves_one_variable():
    x, s = Binary("x", shape=200), Spin("s")
    found = Presolved(np.arange(200) @ x + Const(x[1:] + x[:-1] == 1) + Const(s == 2 * x[7] - 1))
    assert (found.free, found.live) == (1, [])
    assert sorted(enumerated(found.problem)[3]) == [9900, 10000]
    assert Presolved(n + Const(n == 3 * m + 2)).indices("n") == (2, 998)


def test_a_variable_keeps_its_encoding():
    walled = Integer("walled", 0, 5, encoding="domain_wall")
    assert Presolved(Const(walled == n)).free == 2


def test_a_dense_quadratic_survives_ties_and_fixings():
    x, Q = Binary("x", shape=70), np.random.default_rng(0).normal(size=(70, 70))
    H = x @ Q @ x + Const(x[5:].sum() == 0)
    for each in (H, H + Const(x[0] + x[1] == 1)):
        found = Presolved(each)
        points, _, _, objective = enumerated(found.problem)
        bits = found.map.back(points)[:, 1:71]
        assert found.written.pairwise and np.allclose(objective, np.einsum("si,ij,sj->s", bits, Q, bits))


def test_parallel_rows():
    total = a + 2 * b + 3 * c + 4 * d
    assert Presolved(Const(total <= 7) + Const(0.3 * total <= 1.9) + Const(total != 9)).live == [1]
    assert Presolved(Const(total != 5) + Const(-total != -5)).live == [0]
    met = Presolved(Const(total <= 5) + Const(2 * total > 8))
    assert met.live == [0] and met.problem.conditions.sense[0] == 0


def test_dominated_rows():
    assert Presolved(Const(a + b + c >= 1) + Const(a + b >= 1) + Const(b + c + d >= 1)).live == [1, 2]
    assert Presolved(Const(a + b <= 1) + Const(a + b + c == 1) + Const(c + d <= 1)).live == [1, 2]


def test_coefficients_are_cut_and_limits_rounded():
    k = Integer("k", 0, 5)
    assert Presolved(Const(k <= 1e6 * a)).rows.coef.tolist() == [-5, 1]
    assert Presolved(Const(2 * a + 2 * b + 2 * c <= 3)).rows.constants().tolist() == [-2]


def test_conflicts_merge_within_a_label():
    x, (u, v) = Binary("x", shape=5), np.triu_indices(5, 1)
    assert Presolved(Const(x[u] + x[v] <= 1)).rows.lengths.tolist() == [6] + [0] * 9
    assert len(Presolved(sum(Const(x[i] + x[j] <= 1) for i, j in zip(u, v, strict=True))).live) == 10


def test_a_given_weight_keeps_its_row_while_it_can_be_broken():
    k = Integer("k", 0, 5)
    H = (
        Const(k <= 1e6 * a, weight=3)
        + Const(k <= 5 * a)
        + Const(b + c <= 1, weight=3)
        + Const(b + c + d == 1)
    )
    found = Presolved(H + Const(n <= 3, weight=3))
    assert found.live == [0, 1, 2, 3] and found.rows.coef.min() == -1e6


def test_dual_fixing_goes_as_far_as_no_row_objects():
    k = Integer("k", 0, 5)
    H = n - 3 * k + a - b + Const(n >= k + 2 * b)
    found = Presolved(H, Keeps.OPTIMUM)
    assert (found.indices("n"), found.indices("a"), found.indices("b")) == ((0, 7), (0, 0), (0, 1))
    assert Presolved(H).free == 4


@pytest.mark.parametrize("scale", [1, 1e-9, 1e12 / 3])
def test_roof_duality_solves_a_ferromagnet_and_leaves_a_frustrated_ring(scale):
    s, ring, fields = Spin("s", shape=9), Spin("ring", shape=3), np.random.default_rng(1).normal(size=9) / 2
    H = scale * (fields @ s - (s * np.roll(s, 1)).sum() + (ring * np.roll(ring, 1)).sum())
    found = Presolved(H, Keeps.OPTIMUM)
    assert found.free == 3 and "roof duality" in found.steps
    assert audit(found.written, Keeps.OPTIMUM) and Presolved(H).free == 12


@pytest.mark.parametrize("bits", [6, 27])
def test_roof_duality_beside_blocks_atoms_and_conditions_however_coarsely_it_rounds(bits, monkeypatch):
    monkeypatch.setattr("qdsl.extraction.extract._MIN_PAIRWISE", 1)
    monkeypatch.setattr("qdsl.reductions.presolve.roof._BITS", bits)
    monkeypatch.setattr(
        "qdsl.reductions.presolve.pipeline.STEPS", [e for e in STEPS if e[0] == "roof duality"]
    )
    x, k, found = Binary("x", shape=7), Integer("k", -1, 2), 0
    for random in map(np.random.default_rng, range(12)):
        Q = random.normal(size=(7, 7)) * (random.random((7, 7)) < 0.4)
        H = x @ Q @ x + k * (x[0] - x[1]) / 4 + Abs(x[2] - k) / 2 + Const(x[0] + x[6] <= 1)
        found += len(audit(extract(H), Keeps.OPTIMUM))
    assert found >= 6


def test_no_step_starts_after_the_deadline():
    assert Presolved(n + Const(n <= 3), deadline=time.monotonic() - 1).steps == []
