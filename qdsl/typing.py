"""What the public functions accept, for annotations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    import dimod

    from qdsl.language.expression import Expr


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

Axis: TypeAlias = int | tuple[int, ...] | None
"""The axes to reduce, or None for all."""

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
"""A length, or one for each axis."""

Vartype: TypeAlias = "Literal['BINARY', 'SPIN'] | str | dimod.Vartype | Iterable[int]"
"""Bits or spins, in any of dimod's spellings."""

Metric: TypeAlias = str | Callable[..., SupportsFloat]
"""The name of one of SciPy's metrics, ``"precomputed"``, or a function of two points."""

Feed: TypeAlias = Mapping[str, Data] | None
"""Placeholders' values, by name."""

Assignment: TypeAlias = Mapping[Any, Data]
"""Values by variable, by a part of an array of variables, or by name."""

Samples: TypeAlias = "dimod.SampleSet | Shaped | Iterable[object]"
"""One sample or many: a SampleSet, dicts, a DataFrame or a Series by label, or an array by column."""
