"""The steps from an expression to a QUBO. ``pipeline`` lists them, and ``routes`` the symbolic ones."""
