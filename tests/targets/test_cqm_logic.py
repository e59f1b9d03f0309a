"""Logic in a CQM means what was written, and is no larger than it need be."""

import itertools

import numpy as np
import pytest

from qdsl import AllDifferent, Const, Integer, Real

q = Integer("q", 0, 3, shape=3, encoding="one_hot")


def allowed(cqm, values):
    """Whether some values of the CQM's own variables complete these."""
    fixed = cqm.fix_variables({f"q[{k}]": value for k, value in enumerate(values)}, inplace=False)
    names = list(fixed.variables)
    points = np.array(list(itertools.product((0, 1), repeat=len(names))), dtype=np.int8)
    holds = np.ones(len(points), dtype=bool)
    for row in fixed.constraints.values():
        excess = row.lhs.energies((points, names)) - row.rhs
        holds &= {"<=": excess <= 0, ">=": excess >= 0, "==": excess == 0}[row.sense.value]
    return holds.any()


@pytest.mark.parametrize(
    "build",
    [
        lambda q: q,
        lambda q: q - [0, -2, 1],
        lambda q: -q[::-1] + [1, 0, 1],
        lambda q: np.append(q, 2),
        lambda q: q * [1, -1, 1] + [0, 3, 0],
        lambda q: q * [1, 2, 1],
        lambda q: q - [0, 0.5, 0],
    ],
)
def test_all_different_allows_just_the_distinct_values(build):
    cqm = (q.sum() + Const(AllDifferent(build(q)))).compile().to_cqm()
    for values in itertools.product(range(4), repeat=3):
        elements = build(np.array(values))
        assert allowed(cqm, values) == (len(set(elements)) == len(elements)), values


def test_all_different_takes_a_row_for_each_value():
    c = Integer("c", 0, 9, shape=10, encoding="one_hot")
    cqm = Const(AllDifferent(c), "apart").compile().to_cqm()
    assert len(cqm.constraints) == 3 * 10
    assert [name for name in cqm.constraints if "apart" in name] == [f"apart.at{k}" for k in range(10)]


def test_the_clauses_of_one_element_are_numbered():
    wide = Integer("wide", 0, 500, shape=3)
    cqm = (
        (Const(AllDifferent(wide), "apart") + Const((wide[0] >= 3) & (wide[1] <= 7), "both"))
        .compile()
        .to_cqm()
    )
    assert {"apart.2.above.on", "both.0", "both.1"} <= set(cqm.constraints)
    assert not any("'" in name for name in [*cqm.constraints, *cqm.variables])


def test_one_test_of_a_long_number_takes_no_binary_for_each_value():
    w = Real("w", -3, 3, shape=8, steps=60)
    assert len(Const(np.count_nonzero(w) <= 3).compile().to_cqm().variables) == 3 * 8
