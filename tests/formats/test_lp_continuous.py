"""Continuous and unbounded columns, against HiGHS on the file itself."""

import pickle

import numpy as np
import pytest
from mixed_models import FAMILIES, by_highs, facility_location, lot_sizing

from qdsl import Binary, Integer, QdslError, QdslWarning, load, read_lp, read_mps, testing

SPLIT = """Minimize
 2 x + 3 y + 4 z
Subject To
 total: x + y = 1.5
 switch: x - 2 z <= 0
Bounds
 x <= 1
Binary
 z
End"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "plan.lp").write_text(text)
        return read_lp(path, **options)

    return read


def lp(objective, *rows, more=""):
    return "\n".join(["Minimize", objective, "Subject To", *rows, more, "End"])


@pytest.mark.filterwarnings("ignore:the constraint .* has no grid", "ignore:float64 cannot hold")
@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize("family", FAMILIES)
def test_files_from_pulp_come_near_their_optimum_with_every_row_met(family, digits, tmp_path):
    problem = family(np.random.default_rng(digits), digits)
    problem.writeLP(tmp_path / "plan.lp")
    problem.writeMPS(tmp_path / "plan.mps")
    optimum = problem.sense * by_highs(tmp_path / "plan.lp").getObjectiveValue()
    H = read_mps(tmp_path / "plan.mps") if digits else read_lp(tmp_path / "plan.lp")
    best = H.compile().solve("highs").best
    assert -1e-7 <= (best.objective - optimum) / abs(optimum) <= 1.1e-3
    problem.assignVarsVals({each.name: float(best[each.name]) for each in problem.variables()})
    assert problem.valid(1e-7)
    assert problem.sense * problem.objective.value() == pytest.approx(best.objective)


@pytest.mark.parametrize("family", [lot_sizing, facility_location])
def test_a_network_loses_nothing(family, tmp_path):
    family(np.random.default_rng(5), 0).writeLP(path := tmp_path / "plan.lp")
    model = read_lp(path).compile()
    assert model.solve("highs").best.objective == pytest.approx(by_highs(path).getObjectiveValue())
    assert model.guarantee.exact and model.guarantee.reasons[0].endswith("so they cost nothing")


def test_a_defined_column_has_no_bits_and_shows_in_every_solution(read, tmp_path):
    model = testing.check(read(SPLIT)).model
    defined = "x" if "y.bit0" in model.variables else "y"
    assert not any(label.startswith(defined) for label in model.variables)
    (on := model.fix({"z": 1})).save(tmp_path / "plan.qdsl")
    for each in (
        on,
        on.tighten(incumbent={"x": 0, "y": 1.5, "z": 1}),
        on.quantize(12),
        load(tmp_path / "plan.qdsl"),
        pickle.loads(pickle.dumps(on)),
    ):
        result = each.solve("highs")
        assert (result.best.objective, result.best["x"], result.best["y"]) == (7.5, 1, 0.5)
        assert result.to_pandas().loc[0, ["x", "y"]].tolist() == [1, 0.5]
    assert model.decode({"x": 0.5, "y": 1, "z": 1})[0].objective == 8
    assert model.solve("highs", initial={"x": 0.5, "y": 1, "z": 1}).best.objective == 4.5
    with pytest.raises(QdslError, match=f"an equality defines {defined}.*steps="):
        model.fix({defined: 1})


def test_a_defined_columns_bounds_break_under_the_name_of_its_row(read):
    model = read(lp("x + y", "tie: 3 x - y = 1", more="Bounds\n y <= 4\n x <= 2\nGeneral\n x")).compile()
    assert [model.decode({"x": x})[0].broken for x in range(3)] == [{"tie": [0]}, {}, {"tie": [1]}]
    assert model.solve().best["y"] == 2


def test_equalities_that_contradict_each_other_are_kept_and_named(read):
    model = read(lp("x", "one: x + y = 1", "two: 2 x + 2 y = 3", more="Bounds\n x <= 1\n y <= 1")).compile()
    assert model.conflict() == {"one": [()], "two": [()]}


def test_a_column_that_the_rows_hold_at_one_value_gets_no_bits(read):
    rows = "z + x + 3 w = 1.014", "4 x - 4 z + y = -4.024", "z + 3 x - 3 y - 3 w >= -0.054"
    more = "Bounds\n -0.007 <= x <= 0.003\n 0.004 <= y <= 0.014\n -inf <= w <= 0.037\nBinary\n z"
    model = read(lp("2 z - x - y - w", *rows, more=more)).compile()
    assert model.variables == ["z"] and model.guarantee.exact
    assert model.solve().best["y"] == pytest.approx(0.004)


def test_a_reading_that_ran_out_of_time_says_that_its_bits_may_differ(read, monkeypatch):
    assert "other bits" not in str(read(SPLIT).compile().guarantee)
    monkeypatch.setattr("qdsl.formats.lp.reading.SECONDS", -1.0)
    assert "other bits" in str(read(SPLIT).compile().guarantee)


def test_steps_set_the_grids(read):
    named = read(SPLIT, steps={"x": 2, "y": 3}).compile()
    assert named.variables == read(SPLIT, steps={"x": 2, "y": 3}).compile().variables
    assert {"x.bit1", "y.bit1"} <= set(named.variables)
    assert named.fix({"y": 1}).solve().best.objective == 8
    # One count for all keeps every column where that loses nothing, and substitutes where it would.
    assert {"x.bit0", "y.bit0"} <= set(read(SPLIT, steps=6).compile().variables)
    text = lp("x - y", "x + y = 1.37", more="Bounds\n x <= 1\n y <= 1")
    assert read(text, steps=7).compile().solve().best.objective == pytest.approx(-0.63)


def test_the_guarantee_says_what_a_grid_may_cost(read):
    model = read(lp("- x", "3 x <= 2", more="Bounds\n x <= 1"), steps=2).compile()
    assert model.solve().best.objective == -0.5
    assert "objective -0.5, and none of the file's is below -0.66666667, so they cost at most 0.167" in str(
        model.guarantee
    )


def test_grids_with_no_known_feasible_point_are_a_warning(read):
    # Two inequalities pin x to a number with more digits than any grid, and define nothing.
    with pytest.warns(QdslWarning, match="No feasible point is known"):
        read(
            lp(
                "x + y",
                "x + 0.7312345677 y >= 1.2345678",
                "x + 0.7312345677 y <= 1.2345678",
                "x - 3.1 y >= 0.01",
                "x - 3.1 y <= 0.0100001",
            )
        )


@pytest.mark.parametrize(
    ("text", "optimum", "is_cut_off"),
    [
        (lp("- x - y", "2 x - y <= 4", "2 y - x <= 4", more="General\n x y"), -8, False),
        (lp("3 x + 5 y", "2 x + 3 y >= 13", "x - y <= 2", more="General\n x y"), 21, True),
        (lp("3e-7 x + 5e-7 y", "2e6 x + 3e6 y >= 13e6", "x - y <= 2", more="General\n x y"), 21e-7, True),
        (lp("t", "t - x >= -2.5", "t + x >= 3", more="Bounds\n x free\n t free"), 0.25, True),
        (lp("x + 2 y", "x + y >= 2.5", more="Bounds\n x <= 1e12\n y <= 1e12"), 2.5, True),
        (lp("- 6 x + [ 2 x^2 + 2 y^2 ] / 2", "x + y >= 5", more="General\n x y"), -7, True),
        (lp("[ 2 x^2 + 2 x * y + 4 y^2 ] / 2", "x + y = 4", more="Bounds\n x free\n y free"), 14, True),
        (
            lp("z - [ 2 x * y ] / 2", "z - x - y >= 0", more="Bounds\n x <= 3\n y <= 3\nGeneral\n x y z"),
            -3,
            True,
        ),
    ],
)
def test_missing_bounds_keep_the_optimum(read, text, optimum, is_cut_off):
    model = read(text).compile()
    assert model.solve("highs").best.objective == pytest.approx(optimum, rel=1e-3)
    assert ("not every feasible point" in str(model.guarantee)) == is_cut_off


def test_bounds_from_the_objective_warn_wherever_the_model_is_no_longer_the_files(read, tmp_path):
    text = lp("2 y + z", "d: y + z >= 1", more="General\n y\nBinary\n z")
    H, z = read(text), Binary("z")
    for each in (H, pickle.loads(pickle.dumps(H))):
        assert each.compile().tighten().solve("highs").best.objective == 1
    H.compile().save(tmp_path / "plan.qdsl")
    model, y = load(tmp_path / "plan.qdsl"), Integer("y", 0, 0)
    for change in (
        (H + 5 * z).compile,
        (5 * z - y + H).compile,
        lambda: model.fix({"z": 1}),
        lambda: model.solve(distinct=2),
        lambda: model.solve(exclude={"y": 0, "z": 1}),
    ):
        with pytest.warns(QdslWarning, match="such as 'y'.* may lack its best points: .* bounds="):
            change()
    assert (read(text, bounds={"y": (0, 9)}) + 5 * z).compile().solve().best.objective == 2


def test_random_open_columns_keep_the_optimum(read, tmp_path):
    random = np.random.default_rng(0)
    for _ in range(15):
        sums = [
            " ".join(f"{c:+} {x}" for c, x in zip(row, "xyz", strict=True))
            for row in random.integers(-2, 7, (3, 3)) + 3 * np.eye(3, dtype=int) + 1
        ]
        cost = " ".join(f"{c:+} {x}" for c, x in zip(random.integers(1, 9, 3), "xyz", strict=True))
        H = read(lp(cost, *(f"{each} >= {random.integers(1, 30)}" for each in sums), more="General\n x y z"))
        optimum = by_highs(tmp_path / "plan.lp").getObjectiveValue()
        assert H.compile().solve("highs").best.objective == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (lp("- x", "x - y <= 1"), {}, "nothing bounds 'x' from above"),
        (lp("x", "x - y >= 1", "y - x >= 1"), {}, "no point meets all its rows"),
        (SPLIT, {"steps": 0}, "whole number of at least 1"),
        (SPLIT, {"steps": {"x": 2.5}}, "steps of 'x'"),
        (SPLIT, {"steps": 10**30}, "more than 52 bits"),
    ],
)
def test_refusals(read, text, options, cause):
    with pytest.raises(QdslError, match=cause):
        read(text, **options)
