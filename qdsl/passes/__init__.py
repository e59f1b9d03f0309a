"""The steps from an expression to a QUBO. ``pipeline`` lists them in order, and ``routes`` the symbolic ones."""
