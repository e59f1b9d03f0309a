"""CP-SAT on a saved MILP, in a process of its own, since OR-Tools and highspy each bring a HiGHS.

python cp_sat.py FOLDER SECONDS
"""

import sys
from pathlib import Path

import numpy as np
from ortools.linear_solver.python import model_builder
from scipy import sparse

folder, model, solver = Path(sys.argv[1]), model_builder.Model(), model_builder.Solver("sat")
data, matrix = np.load(folder / "milp.npz"), sparse.csr_matrix(sparse.load_npz(folder / "matrix.npz"))
columns = [data[name] for name in ("lower", "upper", "cost", "row_lower", "row_upper")]
model.helper.fill_model_from_sparse_data(*columns, matrix)
for column in np.flatnonzero(data["integer"]).tolist():
    model.helper.set_var_integrality(column, True)
solver.set_time_limit_in_seconds(float(sys.argv[2]))
solver.set_solver_specific_parameters("num_workers: 8")  # with fewer it leaves out some of its searches
status = solver.solve(model)
if status in (model_builder.SolveStatus.OPTIMAL, model_builder.SolveStatus.FEASIBLE):
    values = solver.values(model.get_variables()).to_numpy()
    np.savez(folder / "answer.npz", values=values, optimal=status == model_builder.SolveStatus.OPTIMAL)
