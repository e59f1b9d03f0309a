"""PyQUBO's free functions."""

from qdsl.compat.pyqubo.utils.asserts import assert_qubo_equal
from qdsl.compat.pyqubo.utils.solver import solve_ising, solve_qubo

__all__ = ["assert_qubo_equal", "solve_ising", "solve_qubo"]
