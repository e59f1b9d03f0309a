"""The suite's generated instances: qdsl's model, NumPy's judge and SciPy's optimum must agree."""

from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("name", ["assignment", "roster", "knapsack", "total_variation", "sudoku"])
def test_highs_reaches_the_optimum_that_scipy_found(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks" / "suite")
    import instances

    instance = getattr(instances, name)(np.random.default_rng(0))
    formulation = instance.formulate()
    result = formulation.H.compile().solve("highs")
    judged = formulation.objective(result.to_pandas()[formulation.labels].iloc[0])
    assert result.optimal and [result.bound, judged] == pytest.approx([instance.best] * 2)
