"""``Model.tighten``: presolve, then multipliers and weights from the linear relaxation."""
