"""Any function of one number, as a polyline close to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Sampled
from qdsl.language import graph, text
from qdsl.language.atoms.base import Atom, takes_options
from qdsl.language.atoms.snapshot import snapshot
from qdsl.language.data import complex_error
from qdsl.language.expression import Expr
from qdsl.typing import AtomOptions, Operand

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True)
class _Elementwise:
    """A callable or a sympy formula, on arrays."""

    source: Any

    @property
    def is_formula(self) -> bool:
        return hasattr(self.source, "free_symbols")

    def at(self, m: Any) -> Any:
        return self.source.xreplace(dict.fromkeys(self.source.free_symbols, m))

    @cached_property
    def _callable(self) -> Callable[[Any], Any]:
        if isinstance(self.source, np.ufunc):
            return self.source
        if not self.is_formula:
            return np.vectorize(self.source, otypes=[complex])
        import sympy

        # A fresh symbol keeps the user's own name for it out of the generated code.
        m = sympy.Dummy("m", real=True)
        return sympy.lambdify(m, self.at(m), ["scipy", "numpy"])  # type: ignore[no-any-return]

    def __call__(self, m: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.broadcast_to(self._callable(m), np.shape(m))
        if (np.abs(values.imag) > 0).any():
            raise complex_error("the values of a Function")
        return values.real.astype(float)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Elementwise, (self.source,)

    def __deepcopy__(self, memo: dict[int, Any]) -> _Elementwise:
        return self if self.is_formula else _Elementwise(snapshot(self.source, memo))


class Function(Atom):
    """``f(m)`` to within ``tolerance`` over m's range.

    ``f`` is a callable, or a sympy expression of one symbol. ``compile`` reads it into a table.
    Its keywords are as in ``ReLU``.

    >>> from qdsl import Real
    >>> r = Real("r", 0, 4, steps=16)
    >>> float(Function(r, np.cos, tolerance=0.05).compile().solve(seed=0).best[r])
    3.25
    """

    __slots__ = ("_function", "_tolerance")

    @takes_options
    def __init__(
        self,
        m: Operand,
        f: Callable[..., object] | sympy.Expr,
        tolerance: float,
        **options: Unpack[AtomOptions],
    ) -> None:
        self._function, self._tolerance = _Elementwise(f), self._positive(tolerance, "tolerance")
        if len(f.free_symbols) > 1 if hasattr(f, "free_symbols") else not callable(f):
            raise QdslError(f"Function needs a callable or a sympy expression of one symbol, not {f!r:.80}")
        super().__init__(Sampled(self._function, self._tolerance), (m,), **options)

    def _name(self, digests: dict[Expr, bytes]) -> str:
        graph.digest(self, digests)  # labels that hash this atom are worked out later, when f may differ
        return super()._name(digests)

    def _compute(self, values: list[Array]) -> Any:
        return self._function(values[0])

    def _formula(self, *args: Any) -> Any:
        import sympy

        function = self._function
        return function.at(args[0]) if function.is_formula else sympy.Function(self._shown()[0])(args[0])

    def _shown(self) -> list[str]:
        source = self._function.source
        if self._function.is_formula or isinstance(source, np.ufunc):
            return [getattr(source, "__name__", None) or str(source), text.number(self._tolerance)]
        return [getattr(source, "__name__", "f") + text.CUT, text.number(self._tolerance)]

    def _content(self) -> tuple[Any, ...]:
        # A callable has no text that is the same on every run, so its code and captured numbers stand for it.
        source = self._function.source
        code = getattr(source, "__code__", None)
        captured = [cell.cell_contents for cell in getattr(source, "__closure__", None) or ()]
        values = [*getattr(code, "co_consts", ()), *captured, *(getattr(source, "__defaults__", None) or ())]
        values += getattr(source, "__dict__", {}).values()
        plain = [value for value in values if isinstance(value, int | float)]
        arrays = [each for each in values if isinstance(each, np.ndarray) and each.dtype.kind in "biuf"]
        bytecode = getattr(code, "co_code", 0), getattr(code, "co_names", 0)
        return *super()._content(), *self._shown(), *bytecode, plain, *arrays
