"""A Choice means what a loop over its values would."""

import itertools
import pickle

import dimod
import numpy as np
import pandas as pd
import pytest

from qdsl import AllDifferent, Binary, Choice, Const, Indicator, Integer, Lookup, QdslError
from qdsl.testing import check

COLOURS, OTHERS, SIZES = ["red", "green", "blue"], ["blue", "pink", "red"], [10, 22, 47, 100]
ENCODINGS = ["one_hot", "domain_wall"]
paint, size = Choice("paint", COLOURS), Choice("size", SIZES)


def ground(H, *choices):
    """The values in the ground states of the QUBO itself."""
    model = H.compile()
    result = model.decode(dimod.ExactSolver().sample(model.to_bqm()).lowest(atol=1e-9))
    return {
        tuple(value for each in choices for value in np.ravel(solution[each]).tolist()) for solution in result
    }


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("values", [SIZES, [47, 10, 22], [6, 16, 26, 36], [0.1, 0.2, 0.3], [40, 28, 16]])
def test_its_number_is_its_value(values, encoding):
    c = Choice("c", values, encoding=encoding)
    H = (c - 30) ** 2
    assert ground(H, c) == {(min(values, key=lambda value: abs(value - 30)),)}
    assert H.compile().solve(seed=0).best.objective == pytest.approx(min((v - 30) ** 2 for v in values))
    assert H.compile().num_variables == len(values) - (encoding == "domain_wall")
    check(H + Const(c <= max(values[0], 22)))


CONDITIONS = {
    "c == 'red'": "c == 'red'",
    "'red' != c": "c != 'red'",
    "c == d": "c == d",
    "c != d": "c != d",
    "c == e": "c == e",
    "e != c": "c != e",
    "np.isin(c, ['blue', 'red'])": "c != 'green'",
    "~c.isin({'blue'})": "c != 'blue'",
    "AllDifferent([c, d])": "c != d",
    "AllDifferent([c, d, e])": "len({c, d, e}) == 3",
    "np.stack([c, e]) == ['red', 'pink']": "(c, e) == ('red', 'pink')",
    "np.array(['red', 'blue']) != np.stack([c, d])": "c != 'red' and d != 'blue'",
    "(c == 'red').implies(d == e)": "c != 'red' or d == e",
    "np.where([True, False], c, 'blue') == d": "c == d == 'blue'",
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("source", CONDITIONS)
def test_conditions_hold_where_python_says(source, encoding):
    lists = {"c": COLOURS, "d": COLOURS, "e": OTHERS}
    choices = {name: Choice(name, values, encoding=encoding) for name, values in lists.items()}
    H = Const(eval(source, {"np": np, "AllDifferent": AllDifferent} | choices))
    H += 0 * sum(Indicator(each == "red") for each in choices.values())
    points = itertools.product(*lists.values())
    expected = {each for each in points if eval(CONDITIONS[source], dict(zip(lists, each, strict=True)))}
    assert ground(H, *choices.values()) == expected


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_comparisons_add_no_bit(encoding):
    c, e = Choice("c", COLOURS, 3, encoding), Choice("e", OTHERS, (), encoding)
    for condition in (
        c == "red",
        c != "red",
        c[0] == c[1],
        c[0] != e,
        c[0] == e,
        np.isin(c, ["red", "blue"]),
        AllDifferent(c),
    ):
        assert all(
            label[0] in "ce" and label[1] in "[." for label in Const(condition, "rule").compile().variables
        )


def test_one_value_is_no_choice():
    only = Choice("only", [7])
    assert (only + size + Const(only == 7)).compile().solve(seed=0).best.objective == 17


def test_numbers_from_different_lists_compare_by_value():
    other, n = Choice("other", [47, 5, 10]), Integer("n", 20, 23)
    assert ground(Const(size == other), size, other) == {(10, 10), (47, 47)}
    assert ground(Const(size < other), size, other) == {(10, 47), (22, 47)}
    assert ground(Const(size == n), size, n) == ground(Const(n == size), size, n) == {(22, 22)}
    assert ground(Const(Choice("c", [0.1, 0.3]) == 0.1 + 0.2), "c") == {(0.3,)}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("paint == 'mauve'", "cannot be 'mauve': its values are .'red', 'green', 'blue'."),
        ("size != 23", "cannot be 23"),
        ("np.isin(paint, ['red', 'mauve'])", "'mauve'"),
        ("paint == size", "no value in common"),
        ("Const(paint == 'red').compile().fix({paint: 'mauve'})", "'mauve'"),
        ("Const(paint != 'red').compile().fix({paint: 'blue'}).fix({paint: 'green'})", "fixed at 'blue'"),
        ("Lookup({'red': 1, 'blue': 2}, paint)", "lacks the label 'green'"),
        ("Lookup(pd.Series([1, 2, 3]), paint)", r"lacks the label 'red'.*\.values"),
        ("Lookup([1, 2], paint)", "3 values"),
        ("Choice('c', ['a', 'a'])", "'a' twice"),
        ("Choice('c', [])", "one or more"),
        ("Choice('c', 'abc')", "list"),
        ("Choice('c', {'a', 'b'})", "sorted"),
        ("Choice('c', [1, None])", "numbers or strings"),
        ("Choice('c', [1, np.nan])", "NaN"),
        ("Choice('c', [1, 2], encoding='binary')", "one_hot"),
        ("(Indicator(paint == 'red') + Indicator(Choice('paint', OTHERS) == 'red')).compile()", "two ways"),
        ("(size + Integer('size', 0, 3, encoding='one_hot')).compile()", "two ways"),
    ],
)
def test_errors_name_the_value(source, message):
    with pytest.raises(QdslError, match=message):
        eval(source)


ARITHMETIC = (
    "paint + 1; 2 * paint; size + paint; size * paint; -paint; paint**2; paint <= size; size > paint; "
    "abs(paint); paint.compile(); paint[None].sum(); np.stack([paint, size + 1]); paint[None] @ [1]; "
    "paint / 2"
)


@pytest.mark.parametrize("source", ARITHMETIC.split("; "))
def test_text_is_no_number(source):
    with pytest.raises(QdslError, match="which are no numbers"):
        eval(source)


def test_moving_a_choice_gives_a_choice():
    grid = Choice("grid", COLOURS, (2, 3))
    values = np.array([COLOURS, COLOURS[::-1]])
    solution = Const(grid != "green").compile().decode({grid: values})[0]
    moves = "a.T; a[1]; a[0, 2]; a.reshape(3, 2); np.roll(a, 1); np.concatenate([a, a[:1]]); a[:, [2, 2]]"
    for move in moves.split("; "):
        moved = eval(move, {"a": grid, "np": np})
        assert isinstance(moved, Choice)
        assert np.array_equal(solution[moved], eval(move, {"a": values, "np": np}))
    assert solution[grid.shift(fill_value="red")].tolist() == [["red"] * 3, COLOURS]


def test_values_go_in_and_come_out():
    model = (Lookup([3, 1, 2], paint) + size).compile()
    result = model.solve(seed=0)
    assert (result.best[paint], result.best["paint"], result.best[size]) == ("green", "green", 10)
    assert isinstance(result.best[size], np.integer) and "green" in result.best._repr_html_()
    frame = result.to_pandas()
    assert frame.loc[0, ["paint", "size"]].tolist() == ["green", 10]
    assert model.decode(frame).best.objective == 11
    assert model.fix({paint: "blue", "size": 47}).solve(seed=0).best.objective == 49
    assert model.decode({"paint": "red", "size": 22}).best.objective == 25
    assert model.decode(model.encode({paint: "red", size: 100})).best.objective == 103
    assert model.solve(initial={paint: "red", size: 22}, seed=0).best.objective == 11
    assert model.decode(dimod.ExactCQMSolver().sample_cqm(model.to_cqm())).best.objective == 11
    assert model.solve("highs").best[paint] == model.tighten().solve(seed=0).best[paint] == "green"
    assert model.explain("paint.bit2").meanings == {"paint.bit2": "stands for paint == 'blue'"}
    assert "Choice('paint', ['red', 'green', 'blue'])" in str(model)


def test_lookups_go_by_value_where_the_table_has_labels():
    cost = pd.DataFrame([[4, 1, 7, 0], [2, 6, 3, 0]], ["bo", "ann"], ["blue", "red", "green", "spare"])
    pick = Choice("pick", COLOURS, index=["ann", "bo"])
    x, plain = Binary("x", index=COLOURS[::-1]), Binary("plain", shape=3)
    H = Lookup(cost, pick).sum() + x[paint] + plain[paint]
    point = {pick: {"bo": "green", "ann": "blue"}, paint: "red", x: [0, 0, 1], plain: [1, 0, 0]}
    solution = H.compile().decode(point)[0]
    assert solution.objective == 2 + 7 + 1 + 1
    assert solution[pick].to_dict() == {"ann": "blue", "bo": "green"}
    assert solution[Lookup(cost, pick)].to_dict() == {"ann": 2, "bo": 7}
    assert solution[Lookup(cost.loc["bo"], pick)].to_dict() == {"ann": 4, "bo": 7}
    assert solution[Lookup(cost.loc["bo"].to_dict(), pick)].to_dict() == {"ann": 4, "bo": 7}
    assert solution[Lookup(cost.T, pick)].to_dict() == {"ann": 2, "bo": 7}
    assert solution[Lookup(cost.T, pick, slice(None))].loc["bo"].to_dict() == {"bo": 7, "ann": 3}
    assert solution[Lookup(cost.to_dict("index"), pick)].to_dict() == {"ann": 2, "bo": 7}
    assert solution[pick == pd.Series({"bo": "green", "ann": "red"})].to_dict() == {"ann": False, "bo": True}
    change = {a: {b: 10 * i + j for j, b in enumerate(COLOURS[::-1])} for i, a in enumerate(COLOURS)}
    assert solution[Lookup(change, pick[0], pick[1])] == change["blue"]["green"]
    pairs = {(a, b): value for a, row in change.items() for b, value in row.items()}
    assert solution[Lookup(pairs, pick[0], pick[1])] == change["blue"]["green"]
    assert solution[Lookup(pd.DataFrame(change).T, pick[0], pick[1])] == change["blue"]["green"]
    with pytest.raises(QdslError, match="lacks the label 'ann' of pick"):
        Lookup(cost.drop("ann"), pick)


def test_a_table_of_choices_picks_from_each_ones_row():
    pay = pd.DataFrame([[1, 2, 3], [40, 50, 60]], ["bo", "ann"], COLOURS[::-1])
    chosen = pd.DataFrame([COLOURS, ["blue", "red", "red"]], ["ann", "bo"], ["mon", "tue", "wed"])
    duty = Choice("duty", COLOURS, index=chosen.index, columns=chosen.columns)
    solution = Lookup(pay, duty).sum().compile().decode({duty: chosen})[0]
    expected = chosen.apply(lambda row: row.map(pay.loc[row.name]), axis=1)
    assert solution.objective == expected.to_numpy().sum()
    for table in (pay, pay.T):
        assert (
            solution[Lookup(table, duty)].to_dict()
            == solution[Lookup(table, duty.T).T].to_dict()
            == expected.to_dict()
        )
    with pytest.raises(QdslError, match="two axes"):
        Lookup(pay, Choice("pairs", COLOURS, index=pay.index, columns=pay.index))


def test_all_different_over_several_axes():
    grid = Choice("grid", [1, 2, 3, 4], (2, 2))
    assert ground(Const(AllDifferent(grid, axis=None)), grid) == set(itertools.permutations([1, 2, 3, 4]))


def test_pickles_keep_the_values():
    H = pickle.loads(pickle.dumps(size + Const(paint == "blue") + Const(np.isin(paint, COLOURS))))
    assert (
        pickle.loads(pickle.dumps(H.compile())).solve(seed=0).best[pickle.loads(pickle.dumps(paint))]
        == "blue"
    )


@pytest.mark.parametrize("jobs, names", [(2, ("site", "job")), (3, (None, None))])
def test_numbered_rows_and_columns_are_told_apart_by_name_or_length(jobs, names):
    cost = pd.DataFrame(np.arange(2 * jobs).reshape(2, jobs) ** 2).rename_axis(
        index=names[0], columns=names[1]
    )
    site = Choice("site", cost.index, index=cost.columns)
    solution = Const(site == 1).compile().decode({site: 1})[0]
    for table in (cost, cost.T):
        assert solution[Lookup(table, site)].tolist() == cost.loc[1].tolist()
