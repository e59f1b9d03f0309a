"""What the public functions take and give, for annotations."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

if TYPE_CHECKING:
    import dimod
    import numpy as np
    from numpy.typing import NDArray

    from qdsl.language.conditions import Condition
    from qdsl.language.expression import Expr

    class Element(Expr, np.object_):  # type: ignore[misc]
        """What NumPy's stubs are told that an expression holds, or they would take ``w @ x`` for numbers."""

    class Value(NDArray[Any], Any):  # type: ignore[misc]
        """An array or, where the shape is ``()``, a number. A checker knows no shapes, so it allows both."""


class Shaped(Protocol):
    """An array of NumPy's or SciPy's, or a Series or DataFrame."""

    @property
    def ndim(self) -> int: ...


class Wrapper(Protocol):
    """An expression or array of ``qdsl.compat.pyqubo``."""

    def _unwrapped(self) -> Expr: ...


class Sampler(Protocol):
    """A dimod sampler, or anything else whose ``sample`` takes a BQM and gives a SampleSet."""

    def sample(self, *args: Any, **parameters: Any) -> Any: ...


Data: TypeAlias = SupportsFloat | Shaped | Sequence[object]
"""A number, or numbers in an array or in nested lists."""

Operand: TypeAlias = "Expr | Data | Wrapper"
"""An expression, or data, in which expressions may stand among the numbers."""

Truth: TypeAlias = "Condition | Operand"
"""A condition, binaries, or booleans that are known."""

Key: TypeAlias = Data | slice | EllipsisType | None
"""An index, as NumPy takes it."""

Axis: TypeAlias = int | str | tuple[int | str, ...] | None
"""The axes to reduce, by number or by name, or None for all."""

Labels: TypeAlias = Iterable[Hashable] | None
"""The labels along an axis: a pandas Index, or a list of strings, numbers, tuples or timestamps."""

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
"""A length, or one for each axis."""

Vartype: TypeAlias = "Literal['BINARY', 'SPIN'] | str | dimod.Vartype | Iterable[int]"
"""Bits or spins, in any of dimod's spellings."""

Metric: TypeAlias = str | Callable[..., SupportsFloat]
"""The name of one of SciPy's metrics, ``"precomputed"``, or a function of two points."""

# A checker takes the values of a dict that mixes numbers and lists for objects, which only Any admits.
Feed: TypeAlias = Mapping[str, Data | Any] | None
"""Placeholders' values, by name."""

Assignment: TypeAlias = Mapping[Any, Data | Any]
"""Values by variable, by a part of an array of variables, or by name."""

Qubo: TypeAlias = tuple[dict[tuple[Any, Any], float], float]
"""``(Q, offset)``, by pairs of labels."""

Ising: TypeAlias = tuple[dict[Any, float], dict[tuple[Any, Any], float], float]
"""``(h, J, offset)``, by labels and pairs of them."""

Samples: TypeAlias = "dimod.SampleSet | Shaped | Iterable[object]"
"""One sample or many: a SampleSet, dicts, a DataFrame or a Series by label, or an array by column."""


SlackEncoding: TypeAlias = Literal["binary", "unary", "one_hot", "domain_wall"] | None
"""How slacks are written in bits, as for an ``Integer``. None leaves it to the compiler."""


class AtomOptions(TypedDict, total=False):
    """The keywords of every elementwise atom. Left out, each is derived.

    - ``label``: its name in reports and in its bits' labels.
    - ``bits``: a cap on each slack's bits.
    - ``weight``: the M of its penalty: a number, or a placeholder.
    - ``method``: "auto" is the cheapest sound form, and "wolfe" is the paper's, which keeps t.
    - ``encoding``: that of its slacks: "binary", "unary", "one_hot" or "domain_wall".
    - ``t_bits``, ``z_max``: in the paper's form, the bits of t, and the range of the slacks z1 and z2.
    """

    label: str | None
    bits: int | None
    weight: Expr | float | None
    method: Literal["auto", "wolfe"]
    encoding: SlackEncoding
    t_bits: int | None
    z_max: float | None


class KinkOptions(AtomOptions, total=False):
    """``ReLU`` and ``Abs`` also pass ``height`` on to ``PiecewiseLinear``."""

    height: Data
