"""One harness for every lowering: it is chosen where it should be, costs what it says, and is exact."""

import numpy as np
import pytest

from qdsl import Abs, Binary, Const, Huber, Indicator, Integer, Lookup, QLoss, ReLU
from qdsl.ir.symbols import Role
from qdsl.lowerings import atoms
from qdsl.lowerings.base import Lowering, cheapest
from qdsl.lowerings.conditions import at_most_zero, disequality, equality
from qdsl.lowerings.conditions.base import Whole
from qdsl.testing import check

x, n = Binary("x", shape=3), Integer("n", -2, 3)
hot, wall = (Integer(name, 1, 4, shape=2, encoding=name) for name in ("one_hot", "domain_wall"))
m, pay = x @ [3, -2, 1] + Binary("y"), x @ [1, -2, -1]
wide = Integer("wide", 0, 15, shape=2) @ [1, -1]
LOWERINGS = [*atoms.LOWERINGS, *at_most_zero.LOWERINGS, *disequality.LOWERINGS, equality.LOWERINGS[0]]
EXAMPLES = {
    "Square": lambda k: (k * m - k) ** 2 + (k * k) * pay,
    "Levels": lambda k: k * n - Abs(k * wall[0] - k * hot[0]) + Abs(k * wall[0] - 2 * k) * x[0],
    "FewBits": lambda k: 3 * ReLU(2 * k * x[0] - 3 * k * x[1] - k) + k * pay,
    "ThreeBits": lambda k: 3 * Abs(k * x @ [3, -2, 2] - k) + k * pay,
    "HuberDual": lambda k: Huber(k * m, k) + (k * k) * pay,
    "CappedSquare": lambda k: k * (QLoss(m, -1) + pay),
    "Wolfe": lambda k: ReLU(k * m - k, method="wolfe") + k * pay,
    "Split": lambda k: Abs(k * n - k) - 0.5 * k * n,
    "Midpoint": lambda k: 3 * ReLU(k * m - k) + k * pay,
    "Maximum": lambda k: k * pay - Abs(k * m - k),
    "Value": lambda k: ReLU(k * m - k) * (x[1] + 1) + k * pay,
    "Pinned": lambda k: Const(Abs(k * (m + n) - k) >= 2 * k) + k * pay,
    "Multilinear": lambda k: 3 * k * Indicator(k * (x[0] - 2 * x[1]) == -k) + k * pay,
    "Switch": lambda k: 3 * k * Indicator(k * (x.sum() + n + 2) > 0) + k * (pay - n),
    "Nonzero": lambda k: k * (4 * Indicator(k * wide != 2 * k) + (wide - 4) ** 2 / 8),
    "Threshold": lambda k: k * (4 * np.sign(k * wide - 2 * k) - 0.5 * wide),
    "Quotient": lambda k: k * (3 * (wide // 4) - 2 * (wide % 3) - 0.7 * wide),
    "Indexed": lambda k: Lookup(k * np.array([2, -1, 3, 0.5]), x @ Binary("z", shape=3)) + k * pay,
    "Cases": lambda k: Const(k * x[Integer("site", 0, 2, encoding="one_hot")] >= k) + k * x.sum(),
    "NeverNegative": lambda k: Const(k * x[1] + k * x[2] <= 0) + k * pay,
    "TwoValues": lambda k: Const(k * x.sum() <= k) + k * pay,
    "Thermometer": lambda k: Const(k * wall[0] < k * wall[1]) + k * (wall @ [-2, 1]),
    "Indicators": lambda k: Const(k * (hot @ [2, 3]) <= 12 * k) - k * hot.sum(),
    "Switched": lambda k: Const(k * (n + x[0] + 2) <= 100 * k * x[1]) + k * (9 * x[1] - n),
    "HalfSlack": lambda k: Const(k * (m + n) >= k) + k * pay,
    "Slack": lambda k: Const(k * (m + n) >= k, encoding="binary") + k * pay,
    "WithinOne": lambda k: Const(k * Integer("i", -1, 1) != 0) + k * pay,
    "HalfJump": lambda k: Const(k * (m + n) != -k) + k * pay,
    "Jump": lambda k: Const(k * (m + n) != -k, encoding="binary") + k * pay,
    "OneSigned": lambda k: Const(k * x[0] * x[1] + 3 * k * x[1] * x[2] == 0) - k * x.sum(),
}


def auxiliary_bits(draft):
    symbols = draft.symbols
    return sum(int(steps).bit_length() for steps in symbols.steps[symbols.role == Role.AUXILIARY])


@pytest.mark.parametrize("scale", [1, 0.1, 3e6, 1e-7])
@pytest.mark.parametrize("lowering", LOWERINGS, ids=lambda each: type(each).__name__)
def test_it_is_exact_at_the_cost_that_it_states(lowering, scale, monkeypatch):
    emit, costs = lowering.emit, []

    def measured(draft, batch):
        stated, before = np.broadcast_to(lowering.bits(draft, batch), len(batch)).sum(), auxiliary_bits(draft)
        emitted = emit(draft, batch)
        costs.append((stated, auxiliary_bits(draft) - before))
        return emitted

    monkeypatch.setattr(lowering, "emit", measured)
    model = check(EXAMPLES[type(lowering).__name__](scale)).model
    assert model.guarantee.exact and all(stated == added for stated, added in costs)
    if not costs:  # it adds to another's terms
        assert lowering.name in {each.lowering for each in model._compiled.program.applications}
    if getattr(lowering, "passes", ()):
        assert {each.__name__ for each in lowering.passes} <= {step.name for step in model.derivation()}


class Priced(Lowering):
    def __init__(self, *prices):
        self.prices = np.array(prices)

    def applies(self, draft, batch):
        return np.isfinite(self.prices)

    def bits(self, draft, batch):
        return self.prices[batch.index]


def test_the_cheapest_wins_and_the_earlier_one_a_tie():
    batch = Whole.filled(4, index=np.arange(4), n=0, step=0, lower=0, upper=0)
    offers = [Priced(3, 1, np.inf, 2), Priced(2, 1, 9, 5), Priced(4, np.inf, np.inf, 0)]
    chosen = [(offers.index(each), part.index.tolist()) for each, part in cheapest(offers, None, batch)]
    assert chosen == [(0, [1]), (1, [0, 2]), (2, [3])]
    with pytest.raises(AssertionError, match="no lowering applies"):
        list(cheapest(offers[:1], None, batch))
