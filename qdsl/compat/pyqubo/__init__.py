"""PyQUBO's interface on this compiler, for scripts that change one import.

>>> from qdsl.compat.pyqubo import Array, Constraint, Placeholder
>>> x = Array.create("x", 2, "BINARY")
>>> model = (x[0] + Placeholder("M") * Constraint((sum(x) - 1) ** 2, "one")).compile()
>>> model.to_qubo(feed_dict={"M": 5})
({('x[0]', 'x[0]'): -4.0, ('x[1]', 'x[1]'): -5.0, ('x[0]', 'x[1]'): 10.0}, 5.0)
"""

from qdsl.compat.pyqubo import integer, logical_constraint  # noqa: F401
from qdsl.compat.pyqubo.array import Array
from qdsl.compat.pyqubo.atoms import Abs, ReLU
from qdsl.compat.pyqubo.decoding import DecodedSample
from qdsl.compat.pyqubo.expression import Add, Base, Num
from qdsl.compat.pyqubo.integers import (
    Integer,
    IntegerWithPenalty,
    LogEncInteger,
    OneHotEncInteger,
    OrderEncInteger,
    UnaryEncInteger,
)
from qdsl.compat.pyqubo.logic import And, AndConst, Not, NotConst, Or, OrConst, Xor, XorConst
from qdsl.compat.pyqubo.model import Model
from qdsl.compat.pyqubo.terms import (
    Binary,
    Constraint,
    Placeholder,
    Spin,
    SubH,
    UserDefinedExpress,
    WithPenalty,
)
from qdsl.compat.pyqubo.utils import assert_qubo_equal, solve_ising, solve_qubo

__all__ = [
    "Abs",
    "Add",
    "And",
    "AndConst",
    "Array",
    "Base",
    "Binary",
    "Constraint",
    "DecodedSample",
    "Integer",
    "IntegerWithPenalty",
    "LogEncInteger",
    "Model",
    "Not",
    "NotConst",
    "Num",
    "OneHotEncInteger",
    "Or",
    "OrConst",
    "OrderEncInteger",
    "Placeholder",
    "ReLU",
    "Spin",
    "SubH",
    "UnaryEncInteger",
    "UserDefinedExpress",
    "WithPenalty",
    "Xor",
    "XorConst",
    "assert_qubo_equal",
    "solve_ising",
    "solve_qubo",
]
