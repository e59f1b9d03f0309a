"""The small programs that find a form for a truth table. Their answers are checked in whole numbers."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array


def minimise(
    cost: Array, matrix: Array, rows: tuple[Array, Array], columns: tuple[Array, Array], whole: bool
) -> Array | None:
    """The x of least cost with ``matrix @ x`` and x between their bounds, if HiGHS finds one."""
    import highspy

    highs = highspy.Highs()
    options = {"output_flag": False, "presolve": "off", "mip_heuristic_run_feasibility_jump": False}
    for name, value in options.items():
        highs.setOptionValue(name, value)
    row, column = np.nonzero(matrix)
    entries = np.searchsorted(row, np.arange(len(matrix) + 1)), column, matrix[row, column]
    shape = (
        len(cost),
        len(matrix),
        len(row),
        int(highspy.MatrixFormat.kRowwise),
        int(highspy.ObjSense.kMinimize),
    )
    highs.passModel(*shape, 0.0, cost, *columns, *rows, *entries, np.full(len(cost), whole, dtype=np.int32))
    highs.run()
    solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return np.array(highs.getSolution().col_value) if solved else None
