"""What each call of a sampler was sent, and what came of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from qdsl.errors import require
from qdsl.plotting import axes
from qdsl.tables import counted, html_paragraph, html_table, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

WHOLE = "the model's own"
_SHOWN = 6  # rows at either end


class Call(NamedTuple):
    """``objective`` is this call's best feasible one and ``best`` the best so far, or NaN if there is none.

    ``info`` is what the sampler reported, with its own fields, such as ``chain_break_fraction``.
    """

    call: int
    qubo: str
    bits: int
    couplings: int
    feasible: float  # the share of the reads
    objective: float
    best: float
    sampler_seconds: float
    own_seconds: float
    info: Mapping[str, Any]


class History(Sequence[Call]):
    """A table with a row for each call of a sampler.

    >>> import dimod
    >>> from qdsl import Binary
    >>> history = Binary("x", shape=3).sum().compile().solve(dimod.ExactSolver()).history
    >>> len(history), history[0].bits, history[0].best
    (1, 3, 0.0)
    """

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._calls = tuple(calls)

    def __len__(self) -> int:
        return len(self._calls)

    @overload
    def __getitem__(self, position: int) -> Call: ...
    @overload
    def __getitem__(self, position: slice) -> History: ...
    def __getitem__(self, position: int | slice) -> Call | History:
        """The row at this position, or a table of some."""
        return History(self._calls[position]) if isinstance(position, slice) else self._calls[position]

    def to_pandas(self) -> DataFrame:
        """The same table, indexed by call.

        >>> import dimod
        >>> from qdsl import Binary
        >>> Binary("x").compile().solve(dimod.ExactSolver()).history.to_pandas().bits.tolist()
        [1]
        """
        return require("pandas", "pandas").DataFrame(self._calls, columns=Call._fields).set_index("call")

    def plot(self, ax: Axes | None = None) -> Figure:
        """Each call's objective and the best so far, over bars of the feasible share.

        >>> import dimod
        >>> from qdsl import Binary
        >>> Binary("x").compile().solve(dimod.ExactSolver()).history.plot().axes[0].get_xlabel()
        'call'
        """
        ax = axes(ax, (7.0, 3.5))
        calls, feasible, objective, best = (
            np.array([getattr(each, name) for each in self], dtype=float)
            for name in ("call", "feasible", "objective", "best")
        )
        ax.plot(calls, objective, ".", color="C0", label="this call")
        ax.step(calls, best, where="post", color="C1", label="best so far")
        ax.set(xlabel="call", ylabel="objective")
        ax.locator_params(axis="x", integer=True)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=2, frameon=False)
        shares = ax.twinx()
        shares.bar(calls, feasible, width=1.0, color="0.5", alpha=0.15, linewidth=0)
        shares.set(ylim=(0, 1), ylabel="feasible share (bars)")
        figure: Figure = ax.figure
        return figure

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *[table(*self._table())] * bool(len(self))])

    def _repr_html_(self) -> str:
        return html_paragraph(self._headline()) + html_table(*self._table())

    def _headline(self) -> str:
        theirs, ours = sum(each.sampler_seconds for each in self), sum(each.own_seconds for each in self)
        return f"History: {counted(len(self), 'call')}, {theirs:.3g} s in the sampler, {ours:.3g} s in qdsl"

    def _table(self) -> tuple[list[str], list[list[str]], list[int]]:
        rows = [
            [
                *(f"{count:,}" for count in (each.call, each.bits, each.couplings)),
                f"{each.feasible:.0%}",
                *("-" if np.isnan(value) else f"{value:.8g}" for value in (each.objective, each.best)),
                each.qubo,
            ]
            for each in self
        ]
        if len(rows) > 2 * _SHOWN + 1:
            rows[_SHOWN:-_SHOWN] = [["...", *[""] * 6]]
        return ["call", "bits", "couplings", "feasible", "objective", "best", "QUBO"], rows, list(range(6))
