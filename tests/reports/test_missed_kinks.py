"""A printed model says when a real variable's grid misses a kink, and which grid would not."""

import re

import numpy as np
import pytest

from qdsl import Abs, Integer, Max, Placeholder, Real, ReLU


def notes(H):
    return [" ".join(each.split()) for each in str(H.compile()).split("Note: ")[1:]]


def test_a_lasso_on_eight_bits_is_told_how_to_reach_zero():
    def lasso(**grid):
        w = Real("w", -3, 3, shape=2, **grid)
        return w, ((w - [0.1, 2]) ** 2).sum() + Abs(w).sum()

    assert notes(lasso(bits=8)[1]) == [
        "0 is off the grid of 'w', so it never reaches the kink of 'Abs(w)': steps=254 puts it on"
    ]
    assert "steps=254" in lasso(bits=8)[1].compile()._repr_html_()
    w, H = lasso(steps=254)
    assert notes(H) == [] and H.compile().solve(seed=0).best[w][0] == 0


@pytest.mark.parametrize(
    ("lower", "upper", "steps", "atom", "kink", "better"),
    [
        (-1, 2, 100, ReLU, "0", 99),
        (-1, 1, 1, Abs, "0", 2),
        (-3e-9, 3e-9, 15, lambda w: Max(w, 0), "0", 14),
        (0, 1, 63, lambda w: Abs(10 * w - 3), "0.3", 60),
        (0, 1, 62, lambda w: Abs(w - 0.5) + ReLU(w, threshold=0.2), "0.2", 60),
        (1e9, 1e9 + 8, 15, lambda w: Abs(w - (1e9 + 2)), "1000000002", 12),
        ([-1, -1], [1, 2], 255, lambda w: Abs(w).sum(), "0", 252),
    ],
)
def test_the_named_steps_reach_every_kink(lower, upper, steps, atom, kink, better):
    (note,) = notes(atom(Real("w", lower, upper, steps=steps)))
    assert re.fullmatch(rf"{kink} is off the grid of 'w'.* steps={better} puts it on", note)
    assert notes(atom(Real("w", lower, upper, steps=better))) == []


def test_where_no_steps_reach_zero_the_bounds_are_named():
    (note,) = notes(Abs(Real("w", -1, np.pi, bits=4)))
    assert "bounds" in note and "steps=" not in note


def test_no_note_where_no_grid_would_help():
    w, v = Real("w", -3, 3, bits=4), Real("v", -3, 3, bits=4)
    data = np.random.default_rng(0).normal(size=5)
    for H in (
        w**2,
        Abs(w - v),
        Abs(w - data).sum(),
        Abs(w - 5),
        Abs(w - Placeholder("p", lower=0, upper=1)),
        Abs(Integer("n", 0, 3) - 0.5),
        Abs(Real("u", -3, 3)),
    ):
        assert notes(H) == []
