"""NumPy's functions on expressions. Importing a module registers its functions in ``dispatch``."""

from qdsl.language.routines import elementwise, joins, labelled, products, reductions, shapes  # noqa: F401
