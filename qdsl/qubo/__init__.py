"""The QUBO itself: its bits, its coefficients and their origins, and the way back to the variables."""
