"""What every elementwise atom shares."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal, TypeVar, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.curves import Curve, Polyline, Smooth, Square
from qdsl.ir.derived import Domain, Formula, Waiting
from qdsl.ir.symbols import Code
from qdsl.language import graph, latex, text
from qdsl.language.alignment import met
from qdsl.language.constraints import checked_label
from qdsl.language.data import as_decimals, broadcast, numbers_of
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.frames import is_pandas, shape_of
from qdsl.language.variables import NO_SLACK_OPTIONS, Variables, positive_integer, slack_options
from qdsl.typing import AtomOptions, Data, Operand, SlackEncoding

_Function = TypeVar("_Function", bound=Callable[..., Any])

_POLYLINE = Polyline()
_MAX_T_BITS = 20
_PLAIN = frozenset([int, float])


def _as_decimals(given: Any, cast: Any) -> Any:
    if isinstance(given, (int, float)):
        return cast
    values = as_decimals(given, np.asarray(cast))
    return values if values.ndim else float(values)


class Atom(Expr):
    """``curve`` applied elementwise to ``args``. Each parameter is a float or an array that broadcasts."""

    __slots__ = (
        "_cast", "args", "bits", "code", "curve", "label", "parameters", "t_bits", "weight", "wolfe", "z_max",
    )  # fmt: skip
    _named: ClassVar[bool] = True  # whether reports list it apart from the objective

    parameters: tuple[Any, ...]
    _cast: tuple[Any, ...]

    def __init__(
        self,
        curve: Curve,
        args: Sequence[Operand],
        parameters: Sequence[Data] = (),
        *,
        label: str | None = None,
        bits: int | None = None,
        weight: Expr | float | None = None,
        method: Literal["auto", "wolfe"] = "auto",
        encoding: SlackEncoding = None,
        t_bits: int | None = None,
        z_max: float | None = None,
    ) -> None:
        self.curve, self.args, self.label = curve, tuple(map(as_expr, args)), checked_label(label)
        given: Sequence[Any] = parameters
        if _PLAIN.issuperset(map(type, given)) and all(map(math.isfinite, given)):
            self._cast = self.parameters = tuple(map(float, given))
            shapes = [arg.shape for arg in self.args]
        else:
            self._cast = tuple(map(self._parameter, parameters))  # as the default label shows them
            self.parameters = tuple(map(_as_decimals, parameters, self._cast))
            shapes = [each.shape for each in (*self.args, *self.parameters) if type(each) is not float]
        if len(shapes) > 1 and any(shapes):
            shapes = self._meet(parameters)
        self.shape = shapes[0] if len(shapes) == 1 else broadcast(*shapes)
        for arg in self.args:
            arg._require_number()
        is_plain = encoding is None and bits is None
        self.code, self.bits = NO_SLACK_OPTIONS if is_plain else slack_options(encoding, bits, self._kind)
        self.weight = math.nan if weight is None else self._weight(weight)
        if method not in ("auto", "wolfe"):
            raise QdslError(f'the method of {self._kind} is "auto" or "wolfe", not {method!r}')
        self.wolfe, self.t_bits, self.z_max = method == "wolfe", 0, 0.0
        if t_bits is not None or z_max is not None:
            self._choose_grids(t_bits, z_max)

    def _choose_grids(self, t_bits: int | None, z_max: float | None) -> None:
        if self._is_smooth:
            raise QdslError(f"{self._kind} has no t and no penalty, so it takes neither t_bits nor z_max")
        if not self.wolfe:
            raise QdslError(f'{self._kind} takes t_bits and z_max only with method="wolfe"')
        self.t_bits = 0 if t_bits is None else positive_integer(t_bits, f"t_bits of {self._kind}")
        if self.t_bits > _MAX_T_BITS:
            raise QdslError(f"t_bits of {self._kind} must be at most {_MAX_T_BITS}, not {t_bits}")
        self.z_max = 0.0 if z_max is None else _as_decimals(z_max, self._positive(z_max, "z_max"))

    def _weight(self, weight: Expr | float) -> Expr | float:
        if isinstance(weight, Expr) and not weight.shape:
            return Parameter(weight, Domain.POSITIVE, f"the weight of {self._kind}")
        return self._positive(weight, "weight")

    @property
    def _given_weight(self) -> Expr | float | None:
        return self.weight if isinstance(self.weight, Expr) or not math.isnan(self.weight) else None

    @property
    def _is_smooth(self) -> bool:
        return isinstance(self.curve.curve if isinstance(self.curve, Waiting) else self.curve, Smooth)

    def _positive(self, value: Any, name: str) -> float:
        if isinstance(value, Expr) or np.ndim(number := self._parameter(value)) or number <= 0:
            raise QdslError(f"the {name} of {self._kind} must be one positive number, not {value!r}")
        return float(number)

    @property
    def _grids(self) -> list[str]:
        """The paper's choices, as they would be written."""
        given = {"t_bits": self.t_bits, "z_max": self.z_max}
        return [f"{name}={text.number(value)}" for name, value in given.items() if value]

    def _meet(self, given: Sequence[Data]) -> list[Shape]:
        """Put the arguments and parameters in one order of labels, and give their shapes."""
        tables = [at for at, each in enumerate(given) if is_pandas(each)]
        places = [Constant(positions(shape := shape_of(given[at])), shape) for at in tables]
        found = met(*self.args, *places)
        self.args, cast, read = tuple(found[: len(self.args)]), list(self._cast), list(self.parameters)
        for at, order in zip(tables, found[len(self.args) :], strict=True):
            cast[at], read[at] = cast[at].flat[order.numbers], read[at].flat[order.numbers]
        self._cast, self.parameters = tuple(cast), tuple(read)
        return [*(each.shape for each in found), *(each.shape for each in read if type(each) is not float)]

    @property
    def _kind(self) -> str:
        return type(self).__name__

    @property
    def _encoding(self) -> Any:
        return None if self.code == Code.AUTO else self.code.name.lower()

    def _parameter(self, value: Any) -> Any:
        if isinstance(value, (int, float)) and math.isfinite(value):
            return float(value)
        values = numbers_of(value, f"a parameter of {self._kind}")
        return values if values.ndim else float(values)

    def _options(self) -> AtomOptions:
        """The keywords that another atom needs to stand in for this one."""
        return {
            "label": self._name({}),
            "bits": self.bits or None,
            "weight": self._given_weight,
            "encoding": self._encoding,
        }

    def _by_kinks(self) -> Expr:
        """The same function from piecewise-linear atoms, for where a smooth curve's own form is unsound."""
        raise NotImplementedError

    def _name(self, digests: dict[Expr, bytes]) -> str:
        return self.label or text.label(self._text(text.DEPTH), self, digests)

    def _shown(self) -> list[str]:
        """The parameters, as they would be written."""
        return [text.array(np.asarray(parameter)) for parameter in self._cast]

    def _operands(self) -> Sequence[Expr]:
        return (*self.args, self.weight) if isinstance(self.weight, Expr) else self.args

    def _formula(self, *args: Any) -> Any:
        """One element in sympy, from the arguments and then the parameters."""
        raise NotImplementedError

    def _symbolic(self, values: list[Array]) -> Any:
        inputs = [*values[: len(self.args)], *(text.exact(np.asarray(each)) for each in self.parameters)]
        spread = [np.broadcast_to(each, self.shape).ravel() for each in inputs]
        result = np.empty(self.size, dtype=object)
        result[:] = [self._formula(*element) for element in zip(*spread, strict=True)]
        return result.reshape(self.shape)

    def _text(self, depth: int) -> str:
        parts = [text.part(arg, depth) for arg in self.args] + self._shown()
        parts += [f"bits={self.bits}"] * bool(self.bits) + ["method='wolfe'"] * self.wolfe
        if (weight := self._given_weight) is not None:
            shown = text.part(weight, depth) if isinstance(weight, Expr) else text.number(weight)
            parts.append(f"weight={shown}")
        parts += [] if self.code == Code.AUTO else [f"encoding={self._encoding!r}"]
        return f"{self._kind}({', '.join(parts + self._grids)})"

    def _latex(self, depth: int) -> str:
        parts = [latex.part(arg, depth) for arg in self.args] + list(map(latex.as_text, self._shown()))
        return latex.call(self._kind, parts)

    def _content(self) -> tuple[Any, ...]:
        encoding = () if self.code == Code.AUTO else (self._encoding,)  # or default labels would change
        grids = (self.t_bits, self.z_max) if self.t_bits or self.z_max else ()
        weight = None if isinstance(self.weight, Expr) else self.weight  # then it is an operand
        return self._kind, self.bits, weight, self.wolfe, *self._cast, *encoding, *grids


class Parameter(Atom):
    """Placeholders where a number would stand, such as a weight. ``bind`` checks the value."""

    __slots__ = ()
    _named = False

    def __init__(self, value: Expr, domain: Domain, serves: str) -> None:
        if not is_parameter(value):
            raise QdslError(f"{serves} takes numbers, or arithmetic on placeholders, and not {value}")
        super().__init__(Formula(domain, str(value), serves), (value,))

    def _compute(self, values: list[Array]) -> Any:
        return values[0]

    def _symbolic(self, values: list[Array]) -> Any:
        return self._compute(values)

    def _text(self, depth: int) -> str:
        return text.as_factor(self.args[0], depth)

    def _latex(self, depth: int) -> str:
        return latex.as_factor(self.args[0], depth)


def is_parameter(value: Expr) -> bool:
    """Whether it is made from placeholders and numbers, by sums, products and quotients."""
    nodes = graph.postorder(value)
    kinds = {node.declaration.kind for node in nodes if isinstance(node, Variables)}
    atoms = (node for node in nodes if isinstance(node, Atom))
    return kinds == {"Placeholder"} and all(isinstance(each.curve, Square | Formula) for each in atoms)


def takes_options(function: _Function) -> _Function:
    """Spell out the ``AtomOptions`` for ``help`` and ``inspect.signature``, which cannot read ``Unpack``."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    shared = map(inspect.signature(Atom).parameters.__getitem__, AtomOptions.__annotations__)
    function.__signature__ = signature.replace(parameters=[*own, *shared, rest])  # type: ignore[attr-defined]
    function.__doc__ = function.__doc__ or AtomOptions.__doc__
    return function


class PiecewiseLinear(Atom):
    """The base of piecewise-linear atoms: subclass it to add one.

    The function of ``m`` is ``height`` at the first of the ``breakpoints``, which are in increasing order,
    and has one more of the ``slopes``. Each of these numbers may be an array that broadcasts against ``m``.
    Its QUBO is derived from them alone. Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> class DeadZone(PiecewiseLinear):
    ...     def __init__(self, m, width, **options):
    ...         super().__init__(m, breakpoints=[-width, width], slopes=[-1, 0, 1], **options)
    >>> DeadZone(Integer("n", -4, 4), 2).compile().guarantee.exact
    True
    """

    __slots__ = ()

    @takes_options
    def __init__(
        self,
        m: Operand,
        *,
        breakpoints: Sequence[Data] | Array,
        slopes: Sequence[Data] | Array,
        height: Data = 0.0,
        **options: Unpack[AtomOptions],
    ) -> None:
        if not len(breakpoints) or len(slopes) != len(breakpoints) + 1:
            raise QdslError(
                f"{self._kind} needs at least one breakpoint, and one more slope than breakpoints"
            )
        super().__init__(_POLYLINE, (m,), (height, *breakpoints, *slopes), **options)
        points = self.parameters[1 : len(slopes)]
        if len(points) > 1 and any(np.any(a > b) for a, b in pairwise(points)):
            raise QdslError(f"the breakpoints of {self._kind} must be in increasing order")

    @staticmethod
    def _line(m: Any, parameters: Sequence[Any], positive_part: Any) -> Any:
        kinks = len(parameters) // 2 - 1
        points, slopes = parameters[1 : kinks + 1], parameters[kinks + 1 :]
        bends = ((slopes[k + 1] - slopes[k]) * positive_part(m - points[k]) for k in range(kinks))
        return parameters[0] + slopes[0] * (m - points[0]) + sum(bends)

    def _compute(self, values: list[Array]) -> Any:
        return self._line(values[0], self.parameters, lambda excess: np.maximum(0, excess))

    def _formula(self, *args: Any) -> Any:
        import sympy

        return self._line(args[0], args[1:], lambda excess: sympy.Max(0, excess))
