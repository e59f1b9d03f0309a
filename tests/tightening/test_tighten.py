"""What ``Model.tighten`` promises, on models small enough to enumerate or with a known optimum."""

import itertools
import pickle

import dimod
import linear_models
import neal
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from qdsl import Abs, Binary, Const, Integer, OneHot, Placeholder, QdslError, QdslWarning, Real, load
from qdsl.testing import check

x = Binary("x", shape=6)
VALUES, SIZES = np.array([30, 21, 19, 12, 3, 1]), np.array([4, 4, 5, 4, 5, 6])
KNAPSACK, PACKED = -x @ VALUES + Const(x @ SIZES <= 14, "cap"), [1, 1, 1, 0, 0, 0]
SETS = np.array([[1, 1, 0, 1, 0, 1], [0, 1, 1, 0, 1, 1], [1, 0, 1, 1, 1, 1]])
COVER, COVERED = x @ [40, 50, 30, 60, 70, 90] + Const(SETS @ x >= 1, "cover"), [1, 0, 1, 0, 0, 0]


def assignment(size, name="p", scale=1):
    costs, p = (
        scale * np.random.default_rng(size).integers(1, 100, (size, size)),
        Binary(name, shape=(size, size)),
    )
    best = np.eye(size, dtype=int)[linear_sum_assignment(costs)[1]]
    H = (costs * p).sum() + Const(OneHot(p), f"{name}.rows") + Const(OneHot(p.T), f"{name}.columns")
    return H, {p: best}, (costs * best).sum()


@pytest.fixture(scope="module")
def knapsack():
    return KNAPSACK.compile().tighten(incumbent={x: PACKED})


@pytest.fixture(scope="module")
def cover():
    return COVER.compile().tighten("feasible", incumbent={x: COVERED})


def test_a_bounded_number_loses_its_bits():
    n = Integer("n", 0, 1000)
    model = (Const(n <= 3) - n).compile()
    assert model.tighten("feasible").num_variables == 2
    assert model.tighten().solve().best[n] == 3


@pytest.mark.parametrize("scale", [1, 1e-7, 3.7e8])
def test_a_tight_relaxation_lets_neal_solve_an_assignment(scale):
    H, best, optimum = assignment(12, scale=scale)
    tight = H.compile().tighten("feasible", incumbent=best)
    assert tight.guarantee.exact
    assert tight.num_variables == 144
    assert tight.weights["p.rows"] < H.compile().weights["p.rows"] / 20
    assert tight.solve(
        neal.SimulatedAnnealingSampler(), num_reads=10, seed=0
    ).best.objective == pytest.approx(optimum)


def test_reduced_costs_fix_what_the_gap_cannot_pay_for(knapsack):
    assert "x[5]" not in knapsack.variables
    assert check(KNAPSACK, knapsack).ground_energy == pytest.approx(-70)
    assert "reduced costs" in repr(knapsack)
    assert "reduced costs" in knapsack._repr_html_()


def test_a_removed_assignment_is_an_error_that_says_why(knapsack):
    worse = [0, 0, 0, 0, 0, 1]
    with pytest.raises(QdslError, match=r"cannot beat.*'x\[0\]' cannot be 0"):
        knapsack.encode({x: worse})
    with pytest.raises(QdslError, match="cannot beat"):
        knapsack.decode({f"x[{at}]": value for at, value in enumerate(worse)})
    with pytest.raises(QdslError, match="breaks a constraint"):
        knapsack.encode({x: 1})
    assert knapsack.solve(initial={x: worse}, seed=0).best.objective == -70


def test_a_sample_of_the_untightened_bits_is_not_misread():
    n = Integer("n", 0, 15)
    model = (Const(n >= 12) + n).compile()
    with pytest.raises(QdslError, match="tighten took out the bit"):
        model.tighten("feasible").decode(model.encode({n: 13}))


def test_every_feasible_assignment_keeps_its_energy(cover):
    bqm = cover.to_bqm()
    for point in itertools.product([0, 1], repeat=6):
        if (SETS @ point >= 1).all():
            solution = cover.decode(bits := cover.encode({x: point})).best
            assert solution[x].tolist() == list(point)
            assert (
                bqm.energy(bits)
                == pytest.approx(solution.objective)
                == solution[x @ [40, 50, 30, 60, 70, 90]]
            )


def test_a_false_slack_never_reaches_the_incumbent(cover):
    result = cover.solve(dimod.ExactSolver())
    undercut = [each.energy for each in result if each.feasible and each.energy < each.objective]
    assert min(undercut) > 70
    assert "False ones may take it lower, though never to the incumbent's, 70" in cover.guarantee.reasons[-1]


def test_terms_and_the_derivation_show_the_multipliers(cover):
    linear, _, _ = cover.to_arrays()
    assert sum(cover.explain("x[0]").parts.values()) == pytest.approx(linear[0])
    row = Const(x[:4].sum() >= 1, "row") + x[:4] @ [40, 50, 30, 60]
    tight = row.compile().tighten("feasible", incumbent={x[:4]: [0, 0, 1, 0]})
    step = tight.derivation("row").steps[0]
    assert "multiplier" in step.note
    for point, slack in (([0, 0, 0, 0], 0), ([1, 1, 0, 0], 0), ([0, 1, 0, 1], 1)):
        bits = dict(zip(tight.variables, [*point, slack, 0], strict=True))
        values = {each: bits.get(each.name, slack) for each in step.expr.free_symbols}
        penalty = tight.to_bqm().energy(bits) - np.dot(point, [40, 50, 30, 60])
        assert float(step.expr.subs(values)) == pytest.approx(penalty)


def test_independent_parts_have_gaps_of_their_own():
    H, best, _ = assignment(4)
    tight = (H + 1000 * (-x @ VALUES) + Const(x @ SIZES <= 14, "cap")).compile()
    tight = tight.tighten("feasible", incumbent=best | {x: PACKED})
    assert tight.weights["p.rows"] < 5 < 1000 < tight.weights["cap"]
    assert tight.guarantee.exact


def test_a_wide_gap_keeps_the_local_proof():
    p, (flows, distances) = Binary("p", shape=(4, 4)), np.random.default_rng(0).integers(1, 9, (2, 4, 4))
    model = ((flows * (p @ distances @ p.T)).sum() + Const(OneHot(p), "rows") + Const(OneHot(p.T))).compile()
    assert np.max(model.tighten("feasible").weights["rows"]) <= np.max(model.weights["rows"])


def test_atoms_take_part_through_their_relaxation():
    n = Integer("n", 0, 7, shape=2)
    H = 10 * Abs(n[0] - n[1] - 1) + n @ [3, 4] + Const(n.sum() >= 5, "floor")
    tight = H.compile().tighten(incumbent={n: [3, 2]})
    assert tight.weights["floor"] == 1 < H.compile().weights["floor"]
    assert check(H, tight).optimum == 17


def test_given_weights_are_left_alone():
    H = x @ [40, 50, 30, 60, 70, 90] + Const(SETS @ x >= 1, "cover", weight=500)
    for model in (H.compile(), COVER.compile().reweight({"cover": 500})):
        tight = model.tighten("feasible", incumbent={x: COVERED})
        assert tight.weights == {"cover": 500}
        assert tight.guarantee.exact
        assert tight.decode({x: 0})[0].energy == model.decode({x: 0})[0].energy


def test_reweight_and_quantize_keep_the_multipliers(cover):
    lighter, heavier = (cover.reweight({"cover": weight}) for weight in (0.001, 1000))
    assert (lighter.guarantee.proven, heavier.guarantee.exact) == (False, True)
    assert lighter.decode(dict.fromkeys(cover.variables, 0))[0].energy > 30
    small = cover.quantize(10, seed=0)
    assert small.guarantee.proven
    for each in (lighter, heavier, small):
        check(COVER, each)


def test_it_saves_and_pickles(cover, knapsack, tmp_path):
    for H, tight in ((COVER, cover), (KNAPSACK, knapsack), (COVER, cover.quantize(9, seed=0))):
        tight.save(tmp_path / "tight.qdsl")
        for again in (load(tmp_path / "tight.qdsl"), pickle.loads(pickle.dumps(tight))):
            assert again.to_qubo() == tight.to_qubo()
            assert repr(again) == repr(tight)
            assert again.to_cqm().is_equal(H.compile().to_cqm())
            check(H, again)


def test_the_problem_as_written_serves_other_solvers(knapsack):
    assert knapsack.to_cqm().is_equal(KNAPSACK.compile().to_cqm())
    assert knapsack.solve("highs").best[x].tolist() == PACKED


def test_a_number_far_from_zero_decodes_and_explains():
    t = Integer("t", 10**12, 10**12 + 100)
    H = (t - 10**12 - 70) ** 2 + Const(t >= 10**12 + 93)
    tight = H.compile().tighten("feasible")
    assert tight.num_variables == 3
    assert tight.solve().best[t] == 10**12 + 93
    assert "1000000000093 with no bit set" in repr(tight.explain("t.bit0"))
    check(H, tight)


def test_a_narrowed_number_is_still_split_at_its_kink():
    w = Real("w", -4, 4, steps=16)
    H = Abs(w) - 0.5 * w + Const(w >= -1) + Const(w <= 1.5)
    assert check(H, H.compile().tighten("feasible")).ground_states == [{"w": 0.0}]


def test_tightening_again_starts_from_the_model_as_written(knapsack):
    again = knapsack.tighten("feasible", incumbent=knapsack.solve(seed=0).best)
    assert again.decode({x: [0, 0, 0, 0, 0, 1]}).best.objective == -1


def test_without_a_feasible_point_it_only_presolves_and_says_so():
    n = Integer("n", 0, 1000)
    odd_cycle = Const(x[:5] + x[[1, 2, 3, 4, 0]] + 2 * x[5] * x[[2, 3, 4, 0, 1]] == 1) + Const(n <= 3)
    with pytest.warns(QdslWarning, match="only presolved|left the model as it was"):
        tight = (odd_cycle + n).compile().tighten(time_limit=0.4)
    assert "tighten" in repr(tight)
    with pytest.warns(QdslWarning, match="left the model as it was.*'(low|high)'"):
        (Const(n <= 3, "low") + Const(n >= 5, "high")).compile().tighten()


def test_steps_that_find_no_time_are_skipped():
    H, best, _ = assignment(4)
    tight = H.compile().tighten(incumbent=best, time_limit=1e-9)
    assert tight.guarantee.exact
    assert "time ran out" in repr(tight)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.tighten("all"), 'keep is "optimum" or "feasible"'),
        (lambda model: model.tighten(incumbent={x: 1}), r"infeasible: it breaks \['cap'\]"),
        (lambda model: model.tighten(incumbent=-70), "the incumbent is no solution"),
        (lambda model: model.tighten(time_limit=0), "time_limit"),
        (lambda model: model.quantize(8).tighten(), "tighten before quantize"),
        (lambda model: model.tighten().fix({x[0]: 1}), "before tighten"),
        (lambda model: model.tighten(incumbent={x: PACKED}).explain(x[5]), "has no bit"),
        (lambda _: (Placeholder("p") * x[0]).compile().tighten(), r"bind\(\)"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(QdslError, match=message):
        call(KNAPSACK.compile())


def test_pyqubo_takes_it_whole_but_not_as_a_term(cover):
    pytest.importorskip("pyqubo")
    bits = dict.fromkeys(cover.variables, 1)
    assert cover.to_pyqubo().to_bqm().energy(bits) == pytest.approx(cover.to_bqm().energy(bits))
    with pytest.raises(QdslError, match="before tighten"):
        cover.to_pyqubo(compile=False)


def test_the_two_sides_of_a_range_keep_their_one_slack():
    start, first = Integer("start", 0, 40, shape=2), Binary("first")
    apart = start[0] - start[1] + 50 * first
    model = (
        Const(apart <= 45) + Const(apart >= 7) + Const(start[0] >= 3) + (start[0] - start[1]) ** 2
    ).compile()
    assert model.tighten("feasible").num_variables <= model.num_variables - 4


def test_a_sudoku_keeps_no_bit_that_its_givens_rule_out():
    q, (row, column) = Binary("q", shape=(9, 9, 9)), np.indices((9, 9))
    digits, shown = (3 * row + row // 3 + column) % 9, np.random.default_rng(0).random((9, 9)) < 0.3
    boxes = q.reshape(3, 3, 3, 3, 9).sum(axis=(1, 3))
    H = sum(Const(q.sum(axis=axis) == 1) for axis in range(3)) + Const(boxes == 1)
    H += Const(q[row[shown], column[shown], digits[shown]] == 1)
    left = set(H.compile().tighten("feasible", incumbent={q: np.eye(9, dtype=int)[digits]}).variables)
    assert left
    for r, c, d in zip(row[shown], column[shown], digits[shown], strict=True):
        seen = (row == r) | (column == c) | ((row // 3 == r // 3) & (column // 3 == c // 3))
        assert left.isdisjoint(f"q[{i}][{j}][{d}]" for i, j in np.argwhere(seen))
        assert left.isdisjoint(f"q[{r}][{c}][{other}]" for other in range(9))


def test_a_row_whose_slack_is_cut_to_nothing_undercuts_no_incumbent():
    a, b = Integer("a", -1, 1), Integer("b", 0, 3)
    H = b - 1.1 * a + 1000 * (b - 2) * (a + 1) + Const(b - 1.5 * a >= -0.5)
    tight = H.compile().tighten(incumbent={a: 1, b: 3})
    assert check(H, tight).model.guarantee.exact
    for each in tight.solve(dimod.ExactSolver()):
        assert not each.feasible or each.energy >= min(each.objective, 2001.9) - 1e-6


def test_nor_does_it_once_quantised():
    H = -x[:4] @ [8, 15, 11, 13] + Const(np.array([[3, 6, 4, 1], [6, 3, 1, 2]]) @ x[:4] <= [7, 6])
    tight = H.compile().tighten(incumbent={x[:4]: [0, 0, 1, 1]})
    for bits in (6, 12):
        rounded = check(H, tight.quantize(bits, seed=0)).model
        assert rounded.guarantee.proven
        for each in rounded.solve(dimod.ExactSolver()):
            floor = min(each.objective, -24) - rounded.guarantee.error - 1e-9
            assert not each.feasible or each.energy / rounded.scale >= floor


@pytest.mark.parametrize("seed", [200226, 200372, 200645, 201077, 201353, 201594, 201986])
def test_nor_in_the_random_programs_where_the_quantiser_could_mend_it_for_less(seed):
    assert linear_models.audit(seed).guarantee.proven


def test_a_limit_that_rounding_just_misses_is_still_met_once_the_large_terms_are_fixed():
    sizes = np.array([256736029.05801448, 8.914333151426867, 128612586.94978347, 6.1567748456923175])
    H = x[:4] @ [-3, 7, 8, -8] + Const(x[:4] @ sizes >= sizes[0] + sizes[3]) + Const(x[0] == 1)
    tight = H.compile().tighten(incumbent={x[:4]: [1, 1, 1, 1]})
    assert tight.solve(seed=0).best.objective == -11


def test_an_incumbent_from_another_model_must_give_every_variable():
    other = (-x[:2].sum()).compile().solve(seed=0).best
    with pytest.raises(QdslError, match="'n' is given no value"):
        (x[:2] @ [1, -2] + Integer("n", 0, 3)).compile().tighten(incumbent=other)
