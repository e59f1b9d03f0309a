"""From an expression to the problem that it states."""
