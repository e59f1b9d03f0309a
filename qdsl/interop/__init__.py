"""Models from dimod and PyQUBO, and out to PyQUBO."""
