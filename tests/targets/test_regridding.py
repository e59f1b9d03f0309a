"""A Real whose default grid no equality can meet gets another."""

import pickle

import numpy as np
import pandas as pd
import pytest

from qdsl import Abs, Binary, Const, Integer, QdslError, Real, load, testing


def test_three_shares_sum_to_one(tmp_path):
    w = Real("w", 0, 0.4, shape=3)
    model = (w @ [3, 1, 2] + Const(w.sum() == 1, "all")).compile()
    assert model.guarantee.exact and "'w': it has 254 steps" in model.guarantee.reasons[0]
    model.save(tmp_path / "shares.qdsl")
    held = model.fix({w[1]: 0.4})
    for each in (
        model,
        held,
        model.tighten(incumbent={w: [0.4, 0.4, 0.2]}),
        load(tmp_path / "shares.qdsl"),
        pickle.loads(pickle.dumps(model)),
    ):
        best = each.solve("highs").best
        assert best[w] == pytest.approx([0.2, 0.4, 0.4])
        assert best[w.sum() == 1] and best[w[0] == 0.2] and not best[w[0] > 0.2]


def test_only_the_grids_that_must_change_do():
    w, free = Real("w", 0, 0.4, index=pd.Index(list("abc"))), Real("free", 0, 1)
    a, b = Real("a", 0, 1, shape=2), Real("b", 0, 1, steps=5)
    model = (free + Const(w.sum() == 1) + Const(a.sum() + b == 1)).compile()
    assert [reason[:3] for reason in model.guarantee.reasons if "steps" in reason] == ["'w'"]
    assert model.decode({w: [0.2, 0.4, 0.4], free: 1 / 255, a: [1 / 255, 203 / 255], b: 0.2})[0].feasible


@pytest.mark.parametrize(("start", "scale"), [(0, 1), (0, 1e-6), (0, 1e7), (1000, 1), (-0.1, 1)])
def test_several_equalities_are_met_together(start, scale):
    w = Real("w", start * scale, (start + 0.4) * scale, shape=3)
    rows = Const(w.sum() == (1 + 3 * start) * scale) + Const(w @ [1, 8, 3] == (4 + 12 * start) * scale)
    best = (w[0] + rows).compile().solve("highs").best
    assert best.feasible and best[w] / scale - start == pytest.approx([0.28, 0.312, 0.4], abs=0.05)


def test_every_value_of_a_whole_number_can_be_matched():
    w, n = Real("w", 0, 1.4), Integer("n", 0, 3)
    H = Const(w == 0.4 * n + 0.1)
    assert sorted(state["n"] for state in testing.check(H).ground_states) == [0, 1, 2, 3]


def test_equalities_with_atoms_and_products():
    w, x = Real("w", -0.4, 0.4, shape=3), Binary("x", shape=3)
    for total in (Abs(w).sum(), w @ x):
        best = (w.sum() + Const(total == 1)).compile().solve("highs").best
        assert best.feasible and best[total] == pytest.approx(1)


def test_the_refusal_stands_where_no_grid_helps():
    w, n = Real("w", 0, 0.4, shape=3), Integer("n", 0, 9)
    given = Real("w", 0, 0.4, shape=3, bits=8)
    for H in (Const(given.sum() == 1), Const(w[0] == np.pi / 10), Const(2 * n == 7) + Const(w.sum() == 1)):
        with pytest.raises(QdslError, match="no grid point"):
            H.compile()
