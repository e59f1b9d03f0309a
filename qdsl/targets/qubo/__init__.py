"""The QUBO itself: its bits, its coefficients and their origins."""
