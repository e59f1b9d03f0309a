"""Facts about a problem, found once and read by the weights, the quantiser and the solver."""
