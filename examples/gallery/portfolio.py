"""The least risky portfolio that reaches a return, where an asset is held in its minimum lot or not at all.

The data are invented. Holdings are whole units, and returns are per cent.
"""

import pandas as pd

from qdsl import Const, Integer

assets = pd.Index(["bonds", "utilities", "banks", "retail", "mining", "software"], name="asset")
mean = pd.Series([3, 5, 8, 7, 10, 12], assets)
minimum = pd.Series([5, 4, 4, 3, 3, 4], assets)
covariance = pd.DataFrame([
    [16, 8, -4, 0, -6, -8], [8, 81, 30, 25, 20, 15], [-4, 30, 225, 90, 100, 110],
    [0, 25, 90, 169, 60, 95], [-6, 20, 100, 60, 400, 80], [-8, 15, 110, 95, 80, 484],
], assets, assets)  # fmt: skip
budget, target = 20, 7

# Model
units = Integer("units", 0, budget, index=assets)
H = units @ covariance @ units + Const((units == 0) | (units >= minimum), "minimum lot")
H += Const(units.sum() == budget, "budget") + Const(mean @ units >= target * budget, "return")
best = H.compile().solve(seed=0).best
holdings = best[units]

# Report
print(holdings.to_string(), f"Standard deviation: {best.objective**0.5 / budget:.2f}%", sep="\n")
