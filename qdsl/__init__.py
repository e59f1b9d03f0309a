"""A compiler from symbolic objectives to QUBO and Ising models.

>>> from qdsl import Binary, ReLU
>>> x = Binary("x", shape=4)
>>> H = -x @ [6, 5, 4, 3] + 10 * ReLU(x @ [4, 3, 2, 2] - 7)
>>> H.compile().solve(seed=0).best[x]
array([0, 1, 1, 1])
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from qdsl.errors import InfeasibleError, QdslError, QdslWarning, SizeError
from qdsl.language.atoms import division as _division  # noqa: F401  (registers // and %)
from qdsl.language.atoms import square as _square  # noqa: F401  (registers m ** 2)
from qdsl.language.atoms.abs import Abs
from qdsl.language.atoms.base import PiecewiseLinear
from qdsl.language.atoms.distance import Distance
from qdsl.language.atoms.extrema import Max, Min
from qdsl.language.atoms.function import Function
from qdsl.language.atoms.huber import Huber
from qdsl.language.atoms.indicator import Indicator
from qdsl.language.atoms.lookup import Lookup
from qdsl.language.atoms.piecewise import Piecewise
from qdsl.language.atoms.qloss import QLoss
from qdsl.language.atoms.relu import ReLU
from qdsl.language.choice import Choice
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const, Constraint, OneHot
from qdsl.language.expression import Expr
from qdsl.language.logic import AllDifferent, NoOverlap
from qdsl.language.routines.products import einsum
from qdsl.language.variables import Binary, Integer, Placeholder, Real, Spin

# Writing an expression needs only the language. The rest is imported when it is first asked for.
_HOMES = {
    "read_lp": "qdsl.formats.lp",
    "read_mps": "qdsl.formats.lp",
    "read_qubo": "qdsl.formats.qbsolv",
    "Machine": "qdsl.hardware.machines",
    "from_dimod": "qdsl.interop.dimod_in",
    "from_pyqubo": "qdsl.interop.pyqubo_in",
    "Model": "qdsl.model",
    "load": "qdsl.model",
    "PrecisionReport": "qdsl.reports.precision.report",
    "Result": "qdsl.results.result",
    "Solution": "qdsl.results.solution",
    "Guarantee": "qdsl.weights.guarantee",
}

if _typing.TYPE_CHECKING:
    from qdsl.formats.lp import read_lp, read_mps
    from qdsl.formats.qbsolv import read_qubo
    from qdsl.hardware.machines import Machine
    from qdsl.interop.dimod_in import from_dimod
    from qdsl.interop.pyqubo_in import from_pyqubo
    from qdsl.model import Model, load
    from qdsl.reports.precision.report import PrecisionReport
    from qdsl.results.result import Result
    from qdsl.results.solution import Solution
    from qdsl.weights.guarantee import Guarantee
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'qdsl' has no attribute {name!r}")
        return globals().setdefault(name, getattr(_importlib.import_module(_HOMES[name]), name))

    def __dir__():
        return sorted({*globals(), *_HOMES})


# Expressions that 0.1.0 pickled name their atoms under qdsl.atoms.
for _name in [name for name in list(_sys.modules) if name.startswith("qdsl.language.atoms")]:
    _sys.modules[_name.replace(".language", "")] = _sys.modules[_name]

__all__ = [
    "Abs",
    "AllDifferent",
    "Binary",
    "Choice",
    "Condition",
    "Const",
    "Constraint",
    "Distance",
    "Expr",
    "Function",
    "Guarantee",
    "Huber",
    "Indicator",
    "InfeasibleError",
    "Integer",
    "Lookup",
    "Machine",
    "Max",
    "Min",
    "Model",
    "NoOverlap",
    "OneHot",
    "Piecewise",
    "PiecewiseLinear",
    "Placeholder",
    "PrecisionReport",
    "QLoss",
    "QdslError",
    "QdslWarning",
    "ReLU",
    "Real",
    "Result",
    "SizeError",
    "Solution",
    "Spin",
    "einsum",
    "from_dimod",
    "from_pyqubo",
    "load",
    "read_lp",
    "read_mps",
    "read_qubo",
]
