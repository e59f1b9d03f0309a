"""The QUBO itself: its bits, its coefficients and where they came from, and the way back to the user's values."""
