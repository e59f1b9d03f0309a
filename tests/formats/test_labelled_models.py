"""A saved model keeps its variables' labels and its choices' values."""

from datetime import date

import pandas as pd
import pytest

import qdsl
from qdsl import Binary, Choice, Const, Integer, Lookup, QdslError

INDEXES = [
    pd.Index(["b", "__import__('os')"], name="who"),
    pd.RangeIndex(5, 7),
    pd.Index([1, 2.5], dtype=object),
    pd.Index([("a", 1), "b"], tupleize_cols=False),
    pd.Index([date(2024, 3, 1), date(2024, 2, 1)]),
    pd.date_range("2024-03-30", periods=2, freq="2D", tz="Europe/Paris"),
    pd.period_range("2024-01", periods=2, freq="Q"),
    pd.interval_range(0, 2),
    pd.CategoricalIndex(["low", "high"]),
    pd.MultiIndex.from_tuples(
        [("a", pd.Timestamp("2024-01-01")), ("b", pd.Timestamp("2024-01-01"))], names=["u", 7]
    ),
]


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_labels_come_back(index, tmp_path):
    n, caps = Integer("n", 0, 3, index=index), pd.Series([1, 2], index)
    model = (Const(n <= caps, "cap") - n.sum()).compile()
    model.save(tmp_path / "model")
    loaded = qdsl.load(tmp_path / "model")
    assert loaded.variables == model.variables and list(loaded.to_cqm().variables) == list(
        model.to_cqm().variables
    )
    best = loaded.solve(seed=0).best
    assert best["n"].to_dict() == best[n].to_dict() == caps.to_dict()
    assert best["n"].index.names == index.names
    assert loaded.decode({"n": caps[::-1] * 0 + 2})[0].broken == {"cap": [index[0]]}
    assert loaded.reweight({"cap": caps[::-1]}).weights["cap"].tolist() == [1, 2]


def test_choices_come_back_through_tightening(tmp_path):
    c = Choice("c", ["red", 2, 0.5], index=["a", "b"])
    H = Lookup({"red": 0, 2: 1, 0.5: 3}, c).sum() + Const(c.loc["b"] != "red")
    H.compile().tighten().save(tmp_path / "model")
    assert qdsl.load(tmp_path / "model").solve(seed=0).best["c"].to_dict() == {"a": "red", "b": 2}


def test_an_axis_that_lost_its_labels_still_refuses_them(tmp_path):
    x = Binary("x", index=list("abcd"))
    Const(x.reshape(2, 2) >= 1, "on").compile().save(tmp_path / "model")
    with pytest.raises(QdslError, match="lost its labels"):
        qdsl.load(tmp_path / "model").reweight({"on": pd.Series([1, 2])})
