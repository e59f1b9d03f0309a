"""Sudoku: fill the grid so that no digit repeats in a row, a column or a box."""

import numpy as np

from qdsl import AllDifferent, Const, Integer

rows = "53..7.... 6..195... .98....6. 8...6...3 4..8.3..1 7...2...6 .6....28. ...419..5 ....8..79"
given = np.array([list(row) for row in rows.replace(".", "0").split()], dtype=int)

# Model
low, high = np.where(given, given, 1), np.where(given, given, 9)  # a clue fixes its cell
digit = Integer("digit", low, high, shape=(9, 9), encoding="one_hot")
H = Const(AllDifferent(digit, axis=1), "rows") + Const(AllDifferent(digit, axis=0), "columns")
H += Const(AllDifferent(digit.reshape(3, 3, 3, 3), axis=(1, 3)), "boxes")
best = H.compile().solve(seed=0).best
grid = best[digit]

# Report
print(grid)
