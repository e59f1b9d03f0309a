"""``Model.sweep``, against solves and roundings made by hand."""

import math

import dimod
import matplotlib.pyplot as plt
import neal
import numpy as np
import pytest

from qdsl import Binary, Const, Placeholder, QdslError, QdslWarning, ReLU, SizeError

x, WORTH = Binary("x", shape=6), np.array([9.3, 11.1, 13.7, 15.2, 4.4, 7.9])
MODEL = (Const(x.sum() == 2, "two") - WORTH @ x).compile()
NEAL, EFFORT = neal.SimulatedAnnealingSampler(), {"num_reads": 40, "num_sweeps": 30, "seed": 0}


class Spy(neal.SimulatedAnnealingSampler):
    def __init__(self, fails_at=None, error=RuntimeError):
        super().__init__()
        self.sent, self.fails_at, self.error = [], fails_at, error

    def sample(self, bqm, **arguments):
        if len(self.sent) == self.fails_at:
            raise self.error
        self.sent.append(bqm)
        return super().sample(bqm, **arguments)


def test_each_row_is_one_solve_judged_by_the_best_of_all():
    weights = [0.5, 9, 14, 500]
    table = MODEL.sweep(NEAL, {"two": weights}, **EFFORT).to_pandas()
    assert table.two.tolist() == weights and table.target.tolist() == [pytest.approx(-28.9)] * 4
    for weight, row in zip(weights, table.itertuples(), strict=True):
        samples = NEAL.sample(MODEL.reweight({"two": weight}).to_bqm(), **EFFORT)
        bits = samples.record.sample[:, [samples.variables.index(each) for each in MODEL.variables]]
        found = -bits[bits.sum(axis=1) == 2] @ WORTH
        assert (row.feasible, row.success) == (len(found) / 40, (found < -28.8).sum() / 40)
        expected = (found.min(), found.mean()) if len(found) else (math.nan, math.nan)
        assert (row.best, row.mean) == pytest.approx(expected, nan_ok=True)
    assert table.time_to_solution[0] == math.inf > table.time_to_solution[2]


def test_only_a_placeholder_that_changes_the_problem_changes_the_target():
    model = (Placeholder("w") * Const(x.sum() == Placeholder("k", upper=6)) - WORTH @ x).compile()
    swept = model.sweep(NEAL, {"k": [1, 2], "w": [0.1, 20]}, **EFFORT)
    assert [tuple(each.setting.values()) for each in swept] == [(1, 0.1), (1, 20), (2, 0.1), (2, 20)]
    assert [each.target for each in swept] == pytest.approx([-15.2, -15.2, -28.9, -28.9])
    given = model.sweep(NEAL, {"k": [1, 2], "w": [20]}, target=[-99, 0], **EFFORT)
    assert [each.success for each in given] == [0, given[1].feasible]


def test_an_atoms_weight_and_a_divisor_can_be_swept():
    excess = ReLU(x @ [1, 2, 3, 4, 5, 6] - 7, weight=Placeholder("m"))
    model = (9 * excess - WORTH @ x / Placeholder("d", lower=1, upper=4)).compile()
    swept = model.sweep(NEAL, {"d": [1, 2], "m": [0.01, 1]}, seed=0)
    bits = np.array(list(np.ndindex((2,) * 6)))
    optima = [(9 * np.maximum(bits @ np.arange(1, 7) - 7, 0) - bits @ WORTH / d).min() for d in (1, 1, 2, 2)]
    assert [each.target for each in swept] == pytest.approx(optima)
    assert swept[0].success == 0 < swept[1].success


def test_rounding_keeps_the_swept_weight():
    spy = Spy()
    swept = MODEL.sweep(spy, {"two": [1, 50]}, precision=[4, None], **EFFORT)
    assert [each.setting["precision"] for each in swept] == [4, None] * 2
    for weight, rounded, whole in zip([1, 50], spy.sent[::2], spy.sent[1::2], strict=True):
        assert whole == MODEL.reweight({"two": weight}).to_bqm()
        (h, J, _), (sent_h, sent_J, _) = whole.to_ising(), rounded.to_ising()
        scale = 7 / max(map(abs, [*h.values(), *J.values()]))
        assert sent_h == {key: round(scale * value) for key, value in h.items()}
        assert set(sent_J.values()) == {round(scale * value) for value in J.values()} - {0}
    assert swept[0].feasible < swept[2].feasible


@pytest.mark.parametrize("weight", [None, 3])
def test_the_picture_marks_the_derived_weight_whatever_was_given(weight):
    model = (Const(x.sum() == 2, "$two$", weight=weight) - WORTH @ x).compile()
    swept = model.sweep(NEAL, {"$two$": [40, 2, 14]}, precision=[6, 9], **EFFORT)
    success, time = swept.plot().axes
    assert swept.derived == {"$two$": MODEL.weights["two"]}
    assert success.lines[-1].get_xdata()[0] == time.lines[-1].get_xdata()[0] == MODEL.weights["two"]
    assert list(success.lines[1].get_xdata()) == [2, 14, 40]
    assert list(success.lines[1].get_ydata()) == [swept[at].success for at in (3, 5, 1)]
    assert r"\$two\$" in success.get_xlabel()
    plt.close("all")


def test_arrays_patterns_and_other_models():
    model = (Const(x.reshape(2, 3).sum(axis=1) == 1, "<row>") - WORTH @ x).compile()
    swept = model.sweep(NEAL, {"<r*": [[0.1, 30], [30, 30]]}, **EFFORT)
    assert swept[0].feasible < 0.5 < swept[1].feasible and "&lt;r*" in swept._repr_html_()
    assert len(swept.plot(plt.subplots()[1]).axes) == 1
    plt.close("all")
    for other in (MODEL.tighten("feasible"), MODEL.tune(NEAL, calls=3, **EFFORT)):
        assert other.sweep(NEAL, {"two": [20]}, polish=True, **EFFORT)[0].best == pytest.approx(-28.9)


def test_a_solver_that_ignores_weights_says_so():
    for sampler, options in [(None, {"num_reads": 2}), ("highs", {}), (NEAL, {"calls": 2})]:
        with pytest.warns(QdslWarning, match="'two' sets only a weight"):
            MODEL.sweep(sampler, {"two": [1]}, **options)


def test_an_exact_solver_gives_the_best_and_no_success():
    model = (Const(x.sum() == Placeholder("k", upper=6)) - WORTH @ x).compile()
    for sampler in ("highs", dimod.ExactSolver()):
        swept = model.sweep(sampler, {"k": range(1, 3)})
        assert [each.best for each in swept] == pytest.approx([-15.2, -28.9])
        assert math.isnan(swept[0].success) and "success is unknown" in repr(swept)
        with pytest.raises(QdslError, match="no success to plot"):
            swept.plot()


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_failure_keeps_the_points_before_it(error):
    with pytest.warns(QdslWarning, match="2 of 3 calls were answered"):
        assert len(MODEL.sweep(Spy(2, error), {"two": [1, 2, 3]}, **EFFORT)) == 2
    with pytest.raises(error):
        MODEL.sweep(Spy(0, error), {"two": [1, 2, 3]}, **EFFORT)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({}, {}, "something to vary"),
        ([1, 2], {}, "dict"),
        ({"two": 3}, {}, "needs a list"),
        ({"two": []}, {}, "no values"),
        ({"tow": [1]}, {}, "nearest labels"),
        ({"two": [1, -1]}, {}, "weight"),
        ({"two": [1, math.nan]}, {}, "NaN"),
        ({"two": [1]}, {"precision": [8, 1]}, "precision counts the sign"),
        ({"two": [1]}, {"target": [1, 2]}, "one for each"),
        ({"two": [1], "t*": [2, 3]}, {}, r"'t\*' would change nothing"),
        ({"two": [1]}, {"precision": [4, 8], "calls": 2}, "gets the model's own QUBO"),
        ({"two": [1]}, {"num_sweep": 3}, "is it 'num_sweeps'"),
    ],
)
def test_bad_input_costs_no_call(grid, options, message):
    spy = Spy()
    with pytest.raises(QdslError, match=message):
        MODEL.sweep(spy, grid, **options)
    assert not spy.sent


def test_none_means_the_default_number_of_reads():
    assert MODEL.sweep(NEAL, {"two": [1]}, num_reads=None, num_sweeps=1)[0].reads == 100


def test_what_cannot_be_swept():
    with pytest.raises(QdslError, match="with precision="):
        MODEL.quantize(8).sweep(NEAL, {"two": [1]})
    with pytest.raises(QdslError, match=r"\['k'\] have no value"):
        Const(x.sum() == Placeholder("k", upper=6), "two").compile().sweep(NEAL, {"two": [1]})
    with pytest.raises(SizeError):
        MODEL.sweep(NEAL, {"two": range(1, 10**12)})


def test_keys_that_would_do_nothing_say_so():
    model = (ReLU(x[0] - x[1], label="kink") + Placeholder("p") * x[0]).compile()
    with pytest.warns(QdslWarning, match="'kink' has no weight"):
        model.sweep(NEAL, {"kink": [1, 3], "p": [1]}, **EFFORT)
    with pytest.raises(QdslError, match="write 'p' in quotes"):
        model.sweep(NEAL, {Placeholder("p"): [1, 3]}, **EFFORT)


def test_a_printed_sweep_says_what_success_means():
    assert "the target is -20;" in repr(MODEL.sweep(NEAL, {"two": [20, 30]}, target=-20, **EFFORT))
    priced = (-Placeholder("price") * x[0]).compile().sweep(NEAL, {"price": [2, 3]}, **EFFORT)
    assert [line.split()[-1] for line in repr(priced).splitlines()[1:]] == ["target", "-2", "-3"]
