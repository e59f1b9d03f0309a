"""The name under which the weights of atoms import ``WeightTable``."""

from qdsl.weights.table import WeightTable

Ledger = WeightTable
