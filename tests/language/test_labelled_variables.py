"""Labelled expressions give what pandas gives on the numbers, whatever order the data come in."""

import copy
import itertools
import operator
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from qdsl import (
    AllDifferent,
    Binary,
    Const,
    Distance,
    Huber,
    Indicator,
    Integer,
    Lookup,
    Max,
    OneHot,
    Placeholder,
    QdslError,
    Real,
    ReLU,
    Spin,
    einsum,
)
from qdsl.ir.axes import has_labels, labels_in, subscripts_of

STAFF = pd.Index(["cy", "ann", "bo"], name="staff")
DAYS = pd.date_range("2024-03-29", periods=4, name="day")
ARCS = pd.MultiIndex.from_tuples([("b", "a"), ("a", "b"), ("a", "c"), ("c", "b")], names=["u", "v"])
RANDOM = np.random.default_rng(3)


def table(*axes, high=9):
    values = RANDOM.integers(1, high, list(map(len, axes)))
    return (pd.Series if len(axes) == 1 else pd.DataFrame)(values, *axes)


def shuffled(data):
    """With no label left in its place."""
    data = data.iloc[np.roll(np.arange(len(data)), 1)]
    return data.iloc[:, np.roll(np.arange(data.shape[1]), -1)] if data.ndim == 2 else data


POINT = {
    "x": table(STAFF, DAYS, high=5),
    "y": shuffled(table(STAFF, DAYS, high=5)),
    "s": table(STAFF, high=3),
    "d": shuffled(table(DAYS, high=5)),
    "f": table(ARCS, high=5),
    "b": table(STAFF, DAYS) % 2,
    "a": shuffled(table(STAFF, DAYS) % 2),
}
VARIABLES = {
    name: Integer(
        name, 0, 1 if name in "ab" else 4, **dict(zip(("index", "columns"), each.axes, strict=False))
    )
    for name, each in POINT.items()
}
x, y, s, d, f, b, a = VARIABLES.values()
t = Integer("t", 0, 3)
cost, wage, need = shuffled(table(STAFF, DAYS)), shuffled(table(STAFF)), shuffled(table(DAYS))
square, mask = shuffled(table(STAFF, STAFF)), cost > 4
team = pd.Series({"bo": "red", "cy": "red", "ann": "blue", "absent": "green"})
supply = pd.Series([3, 5, 7, 9], pd.Index(["c", "b", "a", "z"], name="u"))
DATA = {"cost": cost, "wage": wage, "need": need, "square": square, "mask": mask, "team": team, "np": np}
DATA |= {"pd": pd, "supply": supply, "DAYS": DAYS, "STAFF": STAFF, "toll": shuffled(table(ARCS))}
NAMES = {each.__name__: each for each in (ReLU, Huber, Max, Indicator, Lookup, AllDifferent, OneHot, einsum)}


@pytest.fixture(scope="module")
def solution():
    return (sum(each.sum() for each in VARIABLES.values()) + t).compile().decode(POINT | {"t": 2})[0]


def ours(source):
    return eval(source, DATA | NAMES | VARIABLES | {"t": t, "Const": Const})


def assert_same(found, expected):
    assert type(found) is type(expected) or not np.ndim(expected)
    if np.ndim(expected):
        assert [set(axis) for axis in found.axes] == [set(axis) for axis in expected.axes]
        expected = expected.reindex_like(found) if found.index.is_unique else expected
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float))


AS_PANDAS = """
x + y; y - x; x * y; cost * x; x * cost; cost - x; x / cost; cost / (x + 1); x + need; need * x; d - x
(cost * x).sum(axis=0); (x + y).sum(axis="columns"); x.mean(axis="index") - need; x.max(axis=1) + wage
y.min(axis=0) * d; x.prod(axis=1) - s; x.T + y.T; cost.T * x.T; -x + 2 * y; (x - y) ** 2; abs(x - cost)
x // cost; y % need; x @ need; wage @ x; s @ cost; cost @ d; s @ square @ s; square @ s; wage @ s; cost.dot(d)
x @ y.T; x.T @ square; square @ x; x.dot(d) + wage; t * need + d; need - t - d; d + t * need
x.cumsum(axis=1) + y; x.cumprod(axis=0) + y; x.astype(float) + cost.astype("float32") / 4
x + cost.astype("Int64"); x.clip(2, 3) + y; np.sign(x - y); x.mul(wage, axis=0); x.sub(s, axis="index")
x.div(wage, axis=0); x.add(need); x.le(s, axis=0); x.ne(y); x.loc["ann"] + d; x.loc[:, "2024-03-30"] * wage
x.loc[["bo", "cy"], DAYS[1:]]; x.loc["ann", DAYS[2]]; x.loc["ann":"bo"]; x.T.loc["2024-04"]
x.loc[wage > wage.min()]; s[wage > wage.min()]; x.at["bo", DAYS[0]]; x.iloc[:, 1:]; x.iloc[[0, 2], [1, 3]]
x.iloc[:1].T; x.iloc[:, :1]; x.iloc[::-1] + y; s.iloc[[0, 0, 1]]; x.iloc[:, 1:] + x.iloc[:, :-1].values
x.values + y; x.shift(1, axis=1, fill_value=0) + y; d.shift(-2, fill_value=3); f.loc["a"]; f.loc[("a", "c")]
f.loc[pd.IndexSlice[:, "b"]]; f.xs("b", level="v"); f * toll; toll @ f; f.groupby(level="u").sum()
f.groupby(level=1).mean(); (toll * f).groupby("v").sum(); f.groupby(level=[1, 0]).sum()
f.groupby(level="u").sum() - f.groupby(level="v").sum(); x.groupby(team).sum(); s.groupby(len).sum()
s.groupby(team.to_dict()).sum(); d.groupby(lambda day: day.month).sum(); d.groupby(pd.Grouper(freq="W")).sum()
d.groupby(pd.Grouper(freq="12h")).sum(); x.T.groupby(DAYS.day_of_week > 4).sum(); s.groupby([1, 2, 1]).sum()
f.unstack(fill_value=0); f.unstack("u", fill_value=7); x.stack() * cost.stack()
s.reindex(["bo", "di"], fill_value=0); x.where(mask, y); x.where(b == 1, cost); x.isin([1, 3]); x.abs()
np.maximum(s, wage); np.minimum(wage, s); np.multiply(cost, x); np.add(x, cost); (x >= 2) & (y <= 2)
(x >= 2) | mask; mask ^ (y > 1); (b == 1) ^ (a == 1); ~(x > 2) | (d > 2); (x > 2).any(axis=1) & (s > 1)
(y > 1).all(axis="index"); (x > 2).loc["ann"]; (x > 2).T
(x > 2).iloc[:2, 1:] | (y > 2).loc[["ann", "cy"], DAYS[1:]]; ((x > 1) ^ (y > 1)) ^ (d > 1); (f > 2).xs("a")
((x > 2) | (y > 2)).loc[:, DAYS[1]] & (s > 1); (x > 2).values & (y > 2)
"""
BY_HAND = {
    "x <= cost": "cost - x >= 0",
    "need >= x": "need - x >= 0",
    "x == y": "x - y == 0",
    "(x > 2) == (y > 2)": "~((x > 2) ^ (y > 2))",
    "(x > 2).shift(axis=1) | (y > 3)": "(x > 2).shift(axis=1, fill_value=False) | (y > 3)",
    "(s > 1).shift(-1, fill_value=True)": "(s > 1).shift(-1, fill_value=True)",
    "(x > 2).rolling(2, axis='day').any()": "(x > 2).T.rolling(2).sum().dropna().T > 0",
    "b.rolling(2).all()": "b.rolling(2).sum().dropna() == 2",
    "((x > 1) | (y > 3)).groupby(team).all()": "((x > 1) | (y > 3)).groupby(team).all()",
    "(f > 2).groupby('u').any()": "(f > 2).groupby('u').any()",
    "s.between(2, wage)": "(s >= 2) & (wage - s >= 0)",
    "x.clip(lower=2)": "x.clip(lower=2)",
    "AllDifferent(np.stack([x, 9 + x])[..., :2], (0, 2))": "x[DAYS[0]] != x[DAYS[1]]",
    "b.implies(a)": "(b == 0) | (a == 1)",
    "b | ~a & mask": "(b == 1) | (a == 0) & mask",
    "Indicator(x >= y) * cost": "(x - y >= 0) * cost",
    "np.where(mask, x, y)": "x.where(mask, y)",
    "np.where(a, cost, x)": "cost.where(a == 1, x)",
    "np.count_nonzero(x - y, axis=1)": "(x - y != 0).sum(axis=1)",
    "AllDifferent(x)": "x.nunique(axis=1) == 4",
    "AllDifferent(y, 'staff') | (d > 3)": "(y.nunique() == 3) | (d > 3)",
    "OneHot(b, 'day')": "b.sum(axis=1) == 1",
    "ReLU(x, slope=need, threshold=cost - 4)": "(x - cost + 4).clip(lower=0) * need",
    "ReLU(s, threshold=2 - y.sum(axis=1) / 9)": "(s - 2 + y.sum(axis=1) / 9).clip(lower=0)",
    "ReLU(t, slope=need) + d": "2 * need + d",
    "Huber(x, cost + 9)": "x**2 / 2",
    "Max(x, y, need - 3)": "(x + (y - x).clip(lower=0) - need + 3).clip(lower=0) + need - 3",
    "x.sum('staff') + x.sum(('staff', 'day'))": "x.sum() + x.sum().sum()",
    "x - x.mean(axis=1, keepdims=True)": "x.sub(x.mean(axis=1), axis=0)",
    "x.var(axis=1)": "x.var(axis=1, ddof=0)",
    "s[:, None] * d + cost": "(0 * cost + d).mul(s, axis=0) + cost",
    "np.outer(s, need) + x": "(0 * x + need).mul(s, axis=0) + x",
    "einsum('ij,ij,j->i', x, cost, d)": "(x * cost * d).sum(axis=1)",
    "np.tensordot(cost, x, (0, 0))": "cost.T @ x",
    "np.average(x, axis=1, weights=need)": "x @ need / need.sum()",
    "x[1:, [3, 0]]": "x.iloc[1:, [3, 0]]",
    "x[..., 2] + wage": "x.iloc[:, 2] + wage",
    "x[None][0] + y": "x + y",
    "x[mask]": "x.stack()[mask.stack()]",
    "x[[0, 1], [2, 3]]": "x.stack().iloc[[2, 7]]",
    "x.ravel() + y.stack()": "x.stack() + y.stack()",
    "np.swapaxes(x[:1], 0, 1)": "x.iloc[:1].T",
    "np.diagonal(s[:, None] * s) + wage": "s**2 + wage",
    "np.diagonal(x @ cost.T) + np.diag(cost @ x.T)": "2 * (x * cost).sum(axis=1)",
    "np.trace(cost.T @ x)": "(x * cost).sum().sum()",
    "np.diagonal(f[:, None] * toll)": "f * toll",
    "np.triu(x @ cost.T, 1).sum()": "np.triu((x @ cost.T)[x.index], 1).sum()",
    "(s @ cost - d).cumsum()": "(s @ cost - d)[d.index].cumsum()",
    "(cost * s[:, None] - x).cumsum(axis=1)": "(cost.mul(s, axis=0) - x)[DAYS].cumsum(axis=1)",
    "((cost * d).loc[:, DAYS[1]] + s).cumsum()": "((cost * d)[DAYS[1]] + s)[STAFF].cumsum()",
    "(square * s).where(wage > wage.min())": "(square * s).where(wage > wage.min(), 0)",
    "x.where(s > 1, y)": "x.where(s > 1, y)",
    "np.bincount(wage, s) @ np.arange(wage.max() + 1)": "wage @ s",
    "Lookup(pd.Series([5, 7, 2], [2.0, 0.0, 1.0]), s % 3)": "s.map({2: 5, 0: 7, 1: 2})",
    "Lookup(pd.Series([5, 7, 2], pd.Categorical([2, 0, 1])), s % 3)": "s.map({2: 5, 0: 7, 1: 2})",
    "np.take(x, [2, 0], axis='day')": "x.iloc[:, [2, 0]]",
    "np.roll(x, 1, axis=1) + y": "np.roll(x, 1, axis=1) + 0 * x + y",
    "np.diff(x)": "x.diff(axis=1).iloc[:, 1:]",
    "x.diff(2, axis='day')": "x.diff(2, axis=1).iloc[:, 2:]",
    "x.shift(axis=1, fill_value=wage)": "x.shift(axis=1).T.fillna(wage).T",
    "x.rolling(3, axis=1).sum()": "x.T.rolling(3).sum().dropna().T",
    "d.rolling(2).mean()": "d.rolling(2).mean().dropna()",
    "x.groupby(DAYS.month, axis=1).sum()": "x.T.groupby(DAYS.month).sum().T",
    "x.groupby(level='day').sum()": "x",
    "np.stack([x, y, cost]).sum(axis=0)": "x + y + cost",
    "np.stack([s, wage], axis=1) @ [1, 2]": "s + 2 * wage",
    "np.concatenate([x, y]).sum(axis=0)": "(x + y).sum()",
    "np.vstack([x, need]).sum(axis=0)": "x.sum() + need",
    "np.column_stack([s, y]).sum(axis=1)": "s + y.sum(axis=1)",
    "np.sum([x, y], axis=0)": "x + y",
    "np.triu(x) + y": "np.triu(x) + 0 * x + y",
    "s * [1, 2, 3] + wage": "s * [1, 2, 3] + wage",
    "f * supply": "f * supply.reindex(f.index, level='u')",
    "f * toll.swaplevel()": "f * toll",
    "Lookup([5, 7, 9, 4, 1], x) + y": "x.map([5, 7, 9, 4, 1].__getitem__) + y",
    "Lookup(np.arange(25).reshape(5, 5), x, y)": "5 * x + y",
    "Lookup(cost.T, t) + s": "cost.iloc[:, 2] + s",
    "x[:, t] + s": "x.iloc[:, 2] + s",
    "x[1:, b[0, 0]]": "x.iloc[1:, b.iat[0, 0]]",
    "d[b] + y": "b.map(d.iloc.__getitem__) + y",
    "sum(cost.loc[who] * s.loc[who] for who in STAFF) - need": "s @ cost - need",
    "wage * t * s.loc['bo'] - wage.sort_index()": "wage * (2 * s['bo'] - 1)",
    "wage * t + s.loc['bo'] - wage.sort_index()": "wage + s['bo']",
    "pd.Series({who: s.loc[who] for who in ['bo', 'ann', 'cy']}) + s": "2 * s",
}
CASES = {each.strip(): each.strip() for each in AS_PANDAS.strip().replace("\n", ";").split(";")} | BY_HAND


@pytest.mark.parametrize("source", CASES)
def test_the_value_is_that_of_pandas(source, solution):
    assert_same(solution[ours(source)], eval(CASES[source], DATA | POINT | {"t": 2}))


@pytest.mark.parametrize("source", CASES)
def test_the_compiled_model_agrees(source, solution):
    expr = ours(source)
    if isinstance(expr, type(t == 0)):
        H, expected = Const(expr, "rule"), solution[expr]
        failing = expected.stack() if expected.ndim == 2 else expected
        assert set(at_point(H).broken.get("rule", [])) == set(failing.index[~failing])
    else:
        weights = RANDOM.integers(1, 99, expr.shape)
        assert at_point((expr * weights).sum()).objective == pytest.approx(
            np.sum(np.array(solution[expr]) * weights)
        )


def at_point(H):
    model = (H + sum(each.sum() for each in VARIABLES.values()) * 0 + 0 * t).compile()
    return model.decode(model.encode(POINT | {"t": 2}))[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x * cost.drop('ann')", "lacks the label 'ann' of x"),
        ("cost.drop(columns=DAYS[1]) * x", "lacks the label 2024-03-30 of x"),
        ("s[1:] + wage", r"s\[1:\] lacks the label 'cy'"),
        ("s <= pd.concat([wage, wage.loc[['bo']]])", "has the label 'bo' twice"),
        ("s @ wage.drop('bo')", "lacks the label 'bo'"),
        ("wage.drop('bo') @ s", "lacks the label 'bo'"),
        ("s * pd.Series([1, 2, 3])", "lacks the label 'cy'"),
        ("s[:1] * wage", "lacks the label"),
        ("x[:, 1:] + x[:, :-1]", r"lacks the label 2024-04-01.*\.values.*\.shift"),
        ("x * wage", r"x\.mul\(s, axis=0\)"),
        ("x / x.sum(axis=1)", r"axis=0"),
        ("(x > 1) & (s > 1)", "axis=0"),
        ("(x > 1) == (y > 1)[1:]", "lacks the label"),
        ("ReLU(s, slope=need)", "lacks the label 'cy'"),
        ("np.where(mask.iloc[1:], x, 0)", "lacks the label"),
        ("s[(wage > 2).iloc[1:]]", "the mask lacks the label"),
        ("f * supply.drop('a')", "lacks the label 'a'"),
        ("f * supply.rename_axis(None)", "that level's name"),
        ("x.reshape(4, 3) * cost.T", "lost its labels"),
        ("np.flip(s) + s", "lost its labels"),
        ("np.concatenate([s[1:], s[:1]]) - s", "lost its labels"),
        ("np.split(d, 2)[0] * need.iloc[:2]", "lost its labels"),
        ("(wage * t + wage.sort_index()) + s", "lost its labels"),
        ("np.cross(s, wage)", r"\.values"),
        ("cost.mul(s, axis=0)", "by position"),
        ("x['ann']", r"\.loc"),
        ("x.loc['di']", "no label 'di': it has .'cy', 'ann', 'bo'."),
        ("x.loc[['ann', 'di']]", "'di'"),
        ("x.loc[t]", "Lookup"),
        ("wage @ (s > 0)", "Indicator"),
        ("(x > 2).implies(1 * mask)", "data == 1"),
        ("(x > 2).rolling(2).sum()", "Indicator"),
        ("d.resample('W')", "Grouper"),
        ("Const(s >= 1, s <= 2)", "&"),
        ("Lookup(cost, cost.index, t)", r"\.loc"),
        ("x.loc[mask]", r"x\[mask\]"),
        ("s * wage.drop('bo')", "the Series lacks"),
        ("Const(x <= 0, weight=wage)", "for its rows"),
        ("x.iloc[7]", "out-of-bounds"),
        ("x.sum('week')", "no axis 'week'"),
        ("f.sum('u')", r"groupby\(level=\['v'\]\)"),
        ("s.groupby(team.drop('bo')).sum()", "'bo' of s is in no group"),
        ("s.groupby(level='team')", "levels are .'staff'."),
        ("s.groupby(team).max()", r"\.sum\(\)"),
        ("(wage * t).loc['bo']", "index="),
        ("x * cost.where(cost != cost.loc['ann'].max())", "labelled .'"),
        ("Lookup(pd.Series([5, 6, 7, 8], [10, 20, 30, 40]), t)", "Choice"),
    ],
)
def test_what_cannot_meet_says_why(source, message):
    with pytest.raises(QdslError, match=message):
        ours(source)


def test_rows_and_columns_that_are_both_numbered_are_told_apart_by_name():
    rows, columns = pd.RangeIndex(2, name="plant"), pd.RangeIndex(2, name="market")
    with pytest.raises(QdslError, match="runs along 'plant'"):
        Binary("q", index=rows, columns=columns) * pd.Series([1, 2], rows)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"index": ["a", "b", "a"]}, "'a' twice"),
        ({"index": [1, "1"]}, "1 and '1', which print alike"),
        ({"index": ["a][b", "a"], "columns": ["c", "b][c"]}, r"print alike, as q\[a\]\[b\]\[c\]"),
        ({"index": ["a", None]}, "None or NaN"),
        ({"index": {"a", "b"}}, "sorted"),
        ({"index": "ab"}, "list of labels"),
        ({"index": 3}, "list of labels"),
        ({"index": [["a"], ["b"]]}, "strings, numbers"),
        ({"columns": ["a"]}, "no index="),
        ({"index": ["a"], "shape": 2}, "shape"),
    ],
)
def test_labels_that_are_refused(labels, message):
    with pytest.raises(QdslError, match=message):
        Binary("q", **labels)


@pytest.mark.parametrize(
    ("index", "first"),
    [
        (["north"], "[north]"),
        ({"k": 1}, "[k]"),
        (np.array([2.5]), "[2.5]"),
        ([("a", 1)], "[a][1]"),
        ([("a", 1), "b"], "[(a, 1)]"),
        (pd.DataFrame({"u": ["a"], "v": [7]}), "[a][7]"),
        (pd.to_datetime(["2024-01-02"]), "[2024-01-02]"),
        (pd.to_datetime(["2024-01-02 08:30"]).tz_localize("Asia/Tokyo"), "[2024-01-02 08:30:00+09:00]"),
        (pd.period_range("2024-01", periods=1, freq="M"), "[2024-01]"),
        (["{} __import__('os')"], "[{} __import__('os')]"),
    ],
)
def test_bits_carry_the_labels(index, first):
    assert Spin("q", index=index).sum().compile().variables[0] == f"q{first}"
    assert Integer("q", 0, 1, index=index)[0].compile().variables == [f"q{first}.bit0"]


def test_a_name_is_one_variable():
    q = Binary("q", index=["a", "b"])
    assert (q.sum() + Binary("q", index=["a", "b"]).sum()).compile().variables == ["q[a]", "q[b]"]
    for other in (
        Binary("q", index=["b", "a"]),
        Binary("q", shape=2),
        Binary("q[a]"),
        Binary("q[a]", shape=()),
    ):
        with pytest.raises(QdslError, match="declared in two ways"):
            (q.sum() + other.sum()).compile()


def test_changing_the_users_index_changes_nothing():
    labels = np.array([1, 2])
    q = Binary("q", index=pd.Index(labels, copy=False))
    labels[0], q.index.name = 7, "renamed"
    assert q.index.tolist() == [1, 2] and q.index.name is None


def test_variables_without_labels_meet_pandas_by_position():
    q = Integer("q", 0, wage, shape=3)
    best = (Const(wage * q + wage.sort_index() <= 99, "cap") - q.sum()).compile().decode({q: wage})[0]
    found = best[wage * q + wage.sort_index()]
    assert (
        type(found) is np.ndarray and found.tolist() == (wage.values**2 + wage.sort_index().values).tolist()
    )
    assert Const(wage * q <= 0, "cap").compile().decode({q: [0, 1, 0]})[0].broken == {"cap": [1]}


def test_an_assignment_with_a_table_in_another_order():
    price = pd.DataFrame([[4, 1], [2, 6]], ["north", "south"], ["day", "night"])
    extra = pd.DataFrame([[9, 0], [0, 0]], ["south", "north"], ["day", "night"])
    works = Binary("works", index=price.index, columns=price.columns)
    H = (price * works).sum() + (works * extra).sum() + Const(OneHot(works)) + Const(OneHot(works, "index"))
    best = H.compile().solve(seed=0).best
    assert best.objective == 10
    pd.testing.assert_frame_equal(best[works], pd.DataFrame([[1, 0], [0, 1]], *price.axes))


def test_bounds_values_and_weights_meet_by_label():
    n, p = Integer("n", 0, wage, index=STAFF), Placeholder("p", upper=wage.to_dict(), index=STAFF)
    r = Real("r", -need, 0, steps=2, index=STAFF, columns=DAYS)
    model = (r.sum() - (p * n).sum()).compile().bind(p=wage)
    best = model.solve(seed=0).best
    assert_same(best[n], wage)
    assert_same(best["p"], wage)
    assert_same(best[r], 0.0 * cost - need)
    assert_same(model.fix({n: wage - 1}).solve(seed=0).best[n], wage - 1)
    assert_same(model.fix({"n": (wage - 1).to_dict()}).solve(seed=0).best[n], wage - 1)
    assert model.fix({"n[bo]": 0, n.loc["cy"]: 0}).solve(seed=0).best[n].tolist() == [0, wage["ann"], 0]
    assert_same(
        model.solve(initial={n: wage - 1, r: -need}, sweeps=0, polish=False, num_reads=1).raw[0][r], best[r]
    )
    capped = Const(n <= 0, "cap", weight=wage).compile()
    assert_same(capped.weights["cap"], wage * 1.0)
    assert_same(capped.reweight({"cap": wage + 1}).weights["cap"], wage + 1.0)
    assert_same(Const(n[::-1] <= 0, "cap", weight=p).compile().bind(p=wage).weights["cap"], wage * 1.0)
    for bad in (
        lambda short: Integer("n", 0, short, index=STAFF),
        lambda short: model.fix({n: short}),
        lambda short: model.solve(initial={n: short, r: 0}),
        lambda short: (p * n).sum().compile().bind(p=short),
        lambda short: Const(n <= 0, weight=short),
        lambda short: capped.reweight({"cap": short}),
    ):
        with pytest.raises(QdslError, match="lacks the label 'bo'"):
            bad(wage.drop("bo"))


def test_a_solution_carries_over_to_other_labels():
    early, late = Binary("q", index=["mon", "tue"]), Binary("q", index=["wed", "tue"])
    best = (-early.sum()).compile().solve(seed=0).best
    assert best[late].to_dict() == {"wed": 0, "tue": 1}


def test_points_meet_the_rows_of_a_distance():
    spins, symmetric = Spin("z", index=STAFF), square + square.T
    for data, metric in ((cost, "euclidean"), (shuffled(symmetric), "precomputed")):
        in_order = data.loc[STAFF, STAFF if metric == "precomputed" else DAYS].to_numpy()
        assert (
            Distance(data, spins, metric).compile().to_qubo()
            == Distance(in_order, spins, metric).compile().to_qubo()
        )


def test_reports_name_elements_by_label():
    n = Integer("n", 0, 3, encoding="one_hot", index=STAFF)
    H = Const(b.sum(axis=1) + n <= 3, "cap") + ReLU(n + s - 2, label="over").sum()
    model = (H + sum(Const(b.loc[[who]] >= 1, "on") for who in ("bo", "cy"))).compile()
    sample = model.encode({b: 1, n: 0, s: 0}) | {"n[bo].bit1": 1, "b[cy][2024-03-30].bit0": 0}
    assert model.decode(sample)[0].broken == {
        "cap": ["ann", "bo"],
        "on": [("cy", DAYS[1])],
        "n.encoding": ["bo"],
    }
    assert "cap.slack[ann].bit0" in model.variables
    assert "cap[ann]" in str(model.explain("cap.slack[ann].bit0"))
    assert {"cap[ann]", "on[bo][2024-03-29]"} <= set(model.to_cqm().constraints)
    assert list(model.terms(variable="n[ann]")) == list(model.terms(variable=n.loc["ann"]))
    with pytest.raises(QdslError, match=r"'floor\[ann\]' can never hold"):
        Const(n >= pd.Series({"ann": 9, "bo": 0, "cy": 0}), "floor").compile()
    with pytest.raises(QdslError, match=r"'m\[ann\]' is above"):
        Integer("m", pd.Series({"ann": 9, "bo": 0, "cy": 0}), 5, index=STAFF)


def test_labels_stay_text():
    q = Binary("q", index=["<script>", "$x^2$", "{}"])
    model = (Const(q.loc[["{}"]] + q.loc["$x^2$"] >= 1) + q.sum()).compile()
    for shown in (model, model.terms(), model.solve(seed=0).best, model.explain(q[0])):
        assert "<script>" not in shown._repr_html_()
    assert r"\$" in q[1]._repr_latex_() and "x^2" not in q[1]._repr_latex_()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_keep_the_labels(clone, solution):
    for expr in (ReLU(x - cost) + y, (x > 2) | mask, x.reshape(4, 3).sum(axis=0).values):
        np.testing.assert_array_equal(solution[clone(expr)], solution[expr])
    assert_same(solution[clone(x + 1) * cost], (POINT["x"] + 1) * cost)
    model = clone(Const(s <= 0, "cap").compile())
    assert model.decode({"s": POINT["s"]})[0].broken == {"cap": STAFF.tolist()}


def test_groups_can_be_looped_over(solution):
    found = {key: solution[part.max()] for key, part in f.groupby(level="u")}
    assert found == POINT["f"].groupby(level="u").max().to_dict()


def test_labels_stay_with_their_elements_under_any_key():
    parts = [
        0,
        -1,
        slice(None),
        slice(1, 2),
        slice(None, None, -1),
        slice(0),
        [1],
        [2, 0],
        [[0], [1]],
        None,
        ...,
    ]
    checked = 0
    for key in (key for length in (1, 2, 3) for key in itertools.product(parts, repeat=length)):
        try:
            shape = np.zeros(x.shape)[key].shape
        except IndexError:
            continue
        picked = x[key]
        assert picked.shape == shape
        for axis, labels in enumerate(labels_in(picked.shape)):
            for at in np.ndindex(shape) if has_labels(labels) else ():
                checked += 1
                assert subscripts_of(labels)[at[axis]] in repr(picked[at])
    assert checked > 2000


def test_different_groups_have_different_default_labels():
    H = sum(Const(d.groupby(keys).sum() <= 5) for keys in ([1, 1, 2, 1], [1, 1, 2, 2]))
    assert len(H.compile().weights) == 2


def test_empty_selections_keep_their_labels():
    assert (x.loc[[]] + y.iloc[:0]).columns.equals(DAYS)
    assert d.rolling(9).sum().shape == (0,)


def test_pandas_own_products_are_as_they_were():
    assert operator.matmul(wage, wage.sort_index()) == (wage**2).sum()


def test_pandas_is_imported_only_for_labels():
    program = """
import sys, numpy as np, qdsl
x, c = qdsl.Binary("x", shape=3), qdsl.Choice("c", ["a", "b"])
H = qdsl.ReLU(x @ [1, 2, 3] - 2) + qdsl.Const((c == "a") | x[0]) + qdsl.Lookup({"a": 1, "b": 2}, c)
model = (H + x.rolling(2).sum().sum() + x.shift().sum()).compile()
str(model), model.decode({x: 0, c: "a"}).best[c]
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "source, message",
    [
        ("x.isin(cost)", "label by label"),
        ("x.add(cost, fill_value=0)", "reindex"),
        ("d.shift(1, freq='D')", "counts labels"),
        ("s.sort_index()", r"\.loc"),
        ("(x > 1).stack()", "compare them afterwards"),
        ("Max([s, wage], axis=0)", r"e\.max\(axis\)"),
    ],
)
def test_what_pandas_has_and_we_lack_names_what_works(source, message):
    with pytest.raises(QdslError, match=message):
        ours(source)


def test_a_float32_column_beside_others_is_read_as_its_decimals():
    r = Real("r", 0, 1, steps=10, index=[0], columns=["p", "q"])
    target = pd.DataFrame({"q": np.float32([0.3]), "p": [0.7]})
    assert Const(r == target).compile().decode({r: [[0.7, 0.3]]})[0].feasible
