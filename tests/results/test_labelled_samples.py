"""Samples are read by their labels, whatever holds them."""

import dimod
import numpy as np
import pandas as pd
import pytest

from qdsl import Binary, Const, Integer, OneHot, Placeholder, QdslError, Real, ReLU, Spin

a, b, s = Binary("a"), Binary("b"), Spin("s")
n, w, q = Integer("n", -1, 2), Real("w", 1e9, 1e9 + 1, steps=2), Binary("q", shape=(2, 2))
PAIR = (a + 2 * b).compile()
MIXED = (s * n + 3 * ReLU(n - a) + (w - 1e9) * a + q[0, 1] + Const(OneHot(q)) + Const(n + a <= 1)).compile()
SAMPLES = dimod.SampleSet.from_samples(
    ([[1, 0]], ["b", "a"]), "BINARY", 0, num_occurrences=[3], sort_labels=False, age=[7]
)
FRAME = pd.DataFrame({"b": [1], "a": [0]})

FORMS = {
    "frame": FRAME,
    "series": FRAME.iloc[0],
    "list of series": [FRAME.iloc[0]],
    "named tuples": list(FRAME.itertuples()),
    "other columns": FRAME.assign(note="text", b=True),
    "series of objects": FRAME.assign(note="text").iloc[0],
    "nullable": FRAME.astype("Int8"),
    "spins": 2 * FRAME - 1,
    "unlabelled frame": pd.DataFrame([[0, 1]]),
    "unlabelled series": pd.Series([0, 1]),
    "column numbers": pd.DataFrame({1: [1], 0: [0], "energy": [2.0]}),
    "first": SAMPLES.first,
    "rows": list(SAMPLES.data()),
    "view": SAMPLES.samples()[0],
    "dimod's frame": SAMPLES.to_pandas_dataframe(),
    "row and labels": ([1, 0], ["b", "a"]),
    "variables": {b: 1, a: 0},
}


@pytest.mark.parametrize("form", FORMS)
def test_labels_decide_and_not_their_order(form):
    assert [each.objective for each in PAIR.decode(FORMS[form])] == [2]
    assert PAIR.solve(dimod.IdentitySampler(), initial=FORMS[form]).best.objective == 2


def test_rows_keep_their_counts_and_fields():
    for samples in (SAMPLES, SAMPLES.first, SAMPLES.data()):
        record = PAIR.decode(samples).sampleset.record
        assert (record.num_occurrences.tolist(), record.age.tolist(), record.energy[0]) == ([3], [7], 2)
    assert PAIR.decode(SAMPLES.to_pandas_dataframe())[0].num_occurrences == 3


def test_fields_follow_their_samples_into_the_order_of_solutions():
    samples = dimod.SampleSet.from_samples(([[1, 1], [0, 0], [1, 0]], "ab"), "BINARY", 0, age=[3, 0, 1])
    assert PAIR.decode(samples).sampleset.record.age.tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (FRAME.rename(columns={"a": "c"}), "lacks the bit 'a'"),
        (pd.Series([0, 1], index=[1, 2]), "lacks the bit 'a'"),
        (FRAME[["a", "b", "a"]], "'a' twice"),
        (pd.Series([0, 1, 1], index=["a", "b", "a"]), "'a' twice"),
        (pd.concat([FRAME, FRAME], ignore_index=True).T, "transpose"),
        (FRAME.assign(a=np.nan), "'a' is nan"),
        (FRAME.assign(a=pd.NA), "numbers"),
        (FRAME.assign(a=-1, b=0), "'a' cannot be -1"),
        (([[1, 0]], ["a"]), "do not fit"),
    ],
)
def test_labels_that_do_not_fit_are_an_error(samples, message):
    with pytest.raises(QdslError, match=message):
        PAIR.decode(samples)


def test_a_cqms_samples_decode_to_its_energies_and_feasibility():
    samples = dimod.ExactCQMSolver().sample_cqm(MIXED.to_cqm())
    samples = samples.filter(lambda row: row.is_feasible)
    expected = sorted(samples.record.energy)
    for form in (
        samples,
        samples.data(),
        samples.samples(),
        MIXED.decode(samples).to_pandas(),
    ):
        result = MIXED.decode(form)
        assert all(each.feasible for each in result)
        assert [each.objective for each in result] == pytest.approx(expected)
        assert [each.energy for each in result] == pytest.approx(expected, abs=1e-4)
    first = samples.first
    assert MIXED.decode(first).best[w] == 1e9 + first.sample["w.step"] / 2
    assert not MIXED.decode(first.sample | {"n": 2})[0].feasible
    with pytest.raises(QdslError, match="'n' cannot be 3"):
        MIXED.decode(first.sample | {"n": 3})


def test_spins_and_binaries_may_be_given_as_values():
    assert (a + 3 * s).compile().decode({"a": 0, "s": -1})[0].objective == -3


def test_only_a_sample_with_no_auxiliary_bit_is_completed():
    model = (-a + Const(3 * a + 4 * b + 2 * Binary("c") <= 6, encoding="binary")).compile()
    values = {"a": 1, "b": 0, "c": 0}
    bits = model.encode(values)
    assert model.decode(values)[0].sample == bits
    bits.popitem()
    for samples in (bits, dimod.SampleSet.from_samples(values, "BINARY", 0)):
        with pytest.raises(QdslError, match="lacks the bit"):
            model.decode(samples)


def test_one_hot_groups_are_discrete_where_they_are_disjoint():
    H = Const(OneHot(q), "rows") + Const(OneHot(q, axis=0), "columns") + Const(a + b == 1, "pair")
    cqm = (H + Const(Binary("c", shape=3).sum() == 2)).compile().to_cqm()
    assert set(cqm.discrete) == {"rows[0]", "rows[1]", "pair"}
    assert set(dimod.CQM.from_file(cqm.to_file()).discrete) == set(cqm.discrete)


@pytest.mark.parametrize("name", ["objective", "energy", "feasible", "num_occurrences"])
def test_a_variable_named_like_a_column_keeps_its_label(name):
    model = (3 * Integer(name, 5, 8)).compile()
    table = model.decode([1, 0]).to_pandas()
    assert table.columns.is_unique and table[name].tolist() == [6] and f"{name}'" in table
    assert model.decode(table).to_pandas().equals(table)


def test_a_variable_that_the_model_lacks_has_no_value():
    x = Binary("x", shape=3)
    solution = (0 * a + b - b - x[1]).compile().solve(dimod.ExactSolver()).best
    assert solution[x].tolist() == [0, 1, 0] and solution[a] + solution[b] in (0, 1, 2)
    for key in (w, w + a, n >= 0):
        with pytest.raises(QdslError, match="no variable named"):
            solution[key]


def test_solutions_of_another_model_are_starts():
    starts = PAIR.decode([[0, 1], [1, 1]])
    for initial in (starts, starts[:], [starts[0], {a: 1, b: 1, n: -1}]):
        result = (a + 2 * b + n).compile().solve(dimod.IdentitySampler(), initial=initial)
        assert [each.objective for each in result] == [1, 2]
    with pytest.raises(QdslError, match="no samples"):
        PAIR.solve(initial=PAIR.decode(np.zeros((0, 2))))


def test_a_placeholder_cannot_be_given_two_values():
    model = (Placeholder("p", shape=2) @ Binary("x", shape=2)).compile()
    with pytest.raises(QdslError, match=r"'p\[0\]' is given two different values"):
        model.bind(**{"p": [1, 2], "p[0]": 5})
    assert model.bind(**{"p": [1, 2], "p[0]": 1}).to_arrays()[0].tolist() == [1, 2]
