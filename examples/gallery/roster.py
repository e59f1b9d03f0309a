"""A week's roster at the least pay, from three CSV files of invented data.

The files list their dates, staff and shifts in different orders. That does no harm, as tables meet by label.
"""

from pathlib import Path

import pandas as pd

from qdsl import Choice, Const, Indicator, Lookup

here = Path(__file__).parent
pay = pd.read_csv(here / "roster_pay.csv", index_col="name")  # name × shift
need = pd.read_csv(here / "roster_need.csv", index_col="date", parse_dates=True)  # date × shift
available = pd.read_csv(here / "roster_available.csv", index_col="date", parse_dates=True)  # date × name

# Model
shift = Choice("shift", ["off", *need.columns], index=available.index, columns=pay.index)
H = Lookup(pay.assign(off=0), shift).sum()
H += sum(Const(Indicator(shift == s).sum(axis=1) >= need[s], f"cover {s}") for s in need)
H += Const((shift != "off").implies(available == 1), "availability")
H += Const((shift == "off").rolling(4).any(), "three days in a row at most")
H += Const((shift == "night").shift(1).implies(shift != "morning"), "rest after a night")
best = H.compile().solve(seed=0).best
roster = best[shift]

# Report
print(roster, f"Pay: {best.objective:.0f}", sep="\n")
