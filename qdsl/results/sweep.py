"""How a solver did at each point of a grid of weights and placeholders' values."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from qdsl.errors import QdslError, require
from qdsl.plotting import axes
from qdsl.results.result import Result
from qdsl.tables import clipped, counted, html_paragraph, html_table, table
from qdsl.targets.labels import unused

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

_SHOWN = 20  # rows at either end
_WIDE = 10  # a ratio of values that calls for a logarithmic axis


class Point(NamedTuple):
    """One solve. ``best`` and ``mean`` are objectives of feasible reads, or NaN if there is none.

    ``success`` lies between ``success_low`` and ``success_high`` as in ``Success.interval``. Where the
    solver's answers are not independent reads, only ``best`` and ``target`` are known.
    """

    setting: Mapping[str, Any]
    result: Result
    best: float
    target: float
    reads: float = math.nan
    feasible: float = math.nan  # the share of the reads
    success: float = math.nan
    success_low: float = math.nan
    success_high: float = math.nan
    time_to_solution: float = math.nan
    mean: float = math.nan

    @staticmethod
    def _of(setting: Mapping[str, Any], result: Result, target: float) -> Point:
        decoded = result._decoded
        counts, objectives = (result._occurrences[decoded.feasible], decoded.objectives[decoded.feasible])
        best = decoded.least if len(counts) else math.nan
        if result._trials.obstacle or not len(result):
            return Point(setting, result, best, target)
        found = result.success(target)
        mean = float(np.average(objectives, weights=counts)) if len(counts) else math.nan
        shares = int(counts.sum()) / found.num_reads, found.probability, *found.interval
        return Point(setting, result, best, target, found.num_reads, *shares, found.time_to_solution, mean)


_COLUMNS = (*Point._fields[4:], "best", "target")


class Sweep(Sequence[Point]):
    """A table with a row for each point of the grid, the last key changing fastest.

    ``derived`` has the weight that qdsl derives for each swept label: the largest, if there are several.

    >>> from qdsl import Binary, Placeholder
    >>> model = (-Placeholder("price") * Binary("a")).compile()
    >>> [point.best for point in model.sweep(None, {"price": [2, 3]}, num_reads=5)]
    [-2.0, -3.0]
    """

    def __init__(self, keys: Iterable[str], points: Iterable[Point], derived: Mapping[str, float]) -> None:
        self._keys, self._points, self.derived = tuple(keys), tuple(points), dict(derived)

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, position: int) -> Point: ...
    @overload
    def __getitem__(self, position: slice) -> Sweep: ...
    def __getitem__(self, position: int | slice) -> Point | Sweep:
        """The row at this position, or a table of some."""
        if isinstance(position, slice):
            return Sweep(self._keys, self._points[position], self.derived)
        return self._points[position]

    def to_pandas(self) -> DataFrame:
        """The same table, with a column for each key. One named as a key is primed, as in ``best'``.

        >>> from qdsl import Binary, Placeholder
        >>> model = (-Placeholder("price") * Binary("a")).compile()
        >>> model.sweep(None, {"price": [2, 3]}, num_reads=5).to_pandas()[["price", "success", "best"]]
           price  success  best
        0      2      1.0  -2.0
        1      3      1.0  -3.0
        """
        taken: set[Hashable] = set(self._keys)
        columns = {key: [each.setting[key] for each in self] for key in self._keys}
        columns |= {unused(name, taken): [getattr(each, name) for each in self] for name in _COLUMNS}
        return require("pandas", "pandas").DataFrame(columns)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Success with its interval, and time to solution, against the first key, with a line for each
        setting of the others. A derived weight is marked.

        ``ax`` is a pair of axes, or one for success alone.

        >>> from qdsl import Binary, Placeholder
        >>> model = (-Placeholder("price") * Binary("a")).compile()
        >>> model.sweep(None, {"price": [2, 3]}, num_reads=5).plot().axes[0].get_xlabel()
        'price'
        """
        if all(math.isnan(each.success) for each in self):
            raise QdslError("; ".join(["there is no success to plot", *self._notes()]))
        panels = np.ravel(axes(ax, (9.0, 3.6), columns=2))[:2]
        first, *others = self._keys
        is_number = all(isinstance(each.setting[first], numbers.Real) for each in self)
        lines: dict[str, list[Point]] = {}
        for each in sorted(self, key=lambda each: each.setting[first] if is_number else 0):
            name = ", ".join(f"{clipped(key)} = {_shown(each.setting[key])}" for key in others)
            lines.setdefault(name, []).append(each)
        for name, points in lines.items():
            along = [each.setting[first] if is_number else _shown(each.setting[first]) for each in points]
            _draw(panels, along, points, _as_text(name))
        values = [each.setting[first] for each in self] if is_number else [0]
        for panel, title in zip(panels, ("success probability", "time to solution (s)"), strict=False):
            panel.set(
                xlabel=_as_text(f"weight of {clipped(first)!r}" if first in self.derived else first),
                ylabel=title,
            )
            if 0 < _WIDE * min(values) <= max(values):
                panel.set_xscale("log", base=2 if max(values) < 1000 * min(values) else 10)
                panel.xaxis.set_major_formatter("{x:g}")
            if is_number and first in self.derived:
                panel.axvline(self.derived[first], color="0.3", linestyle="--", linewidth=1, label="derived")
        panels[0].set_ylim(bottom=0)
        panels[-1].set_xlim(panels[0].get_xlim())  # the points with no hit have no time
        if others or (is_number and first in self.derived):
            panels[0].legend(framealpha=1)
        figure: Figure = panels[0].figure
        return figure

    def __repr__(self) -> str:
        return "\n".join([self._headline(), table(*self._table())])

    def _repr_html_(self) -> str:
        return html_paragraph(self._headline()) + html_table(*self._table())

    @property
    def _targets(self) -> set[float]:
        return {each.target for each in self if math.isfinite(each.target)}

    def _headline(self) -> str:
        derived = (
            f"{clipped(key)!r} has a derived weight of {value:.6g}" for key, value in self.derived.items()
        )
        goal = [f"the target is {each:.8g}" for each in self._targets if len(self._targets) == 1]
        return "; ".join([f"Sweep: {counted(len(self), 'point')}", *goal, *derived, *self._notes()])

    def _notes(self) -> list[str]:
        """Why success is unknown, and what fell short of the request."""
        results = [each.result for each in self]
        notes = [
            f"success is unknown, since {each._trials.obstacle}" for each in results if each._trials.obstacle
        ]
        unmet = {name: why for each in results for name, why in each.info.get("unmet", {}).items()}
        return [*dict.fromkeys(notes), *unmet.values()]

    def _table(self) -> tuple[list[str], list[list[str]], list[int]]:
        layouts = {"reads": ",.0f", "feasible": ".1%", "success": ".1%", "time_to_solution": ".3g"}
        layouts |= {"best": ".8g", "mean": ".8g"}
        if len(self._targets) > 1:
            layouts["target"] = ".8g"
        rows = [
            [_shown(each.setting[key]) for key in self._keys]
            + [
                "-" if math.isnan(value := getattr(each, name)) else format(value, layout)
                for name, layout in layouts.items()
            ]
            for each in self
        ]
        header = [*self._keys, *layouts]
        if len(rows) > 2 * _SHOWN + 1:
            rows[_SHOWN:-_SHOWN] = [["...", *[""] * (len(header) - 1)]]
        return header, rows, list(range(len(header)))


def _draw(panels: Any, along: list[Any], points: list[Point], name: str) -> None:
    success, low, high, seconds = np.array(
        [(each.success, each.success_low, each.success_high, each.time_to_solution) for each in points]
    ).T
    (line,) = panels[0].plot(along, success, "o-", markersize=3, label=name)
    panels[0].fill_between(along, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    for panel in panels[1:]:
        panel.plot(
            along, np.where(np.isfinite(seconds), seconds, np.nan), "o-", markersize=3, color=line.get_color()
        )
        if np.isfinite(seconds).any() and seconds.min() != 0:
            panel.set_yscale("log")


def _shown(value: Any) -> str:
    return f"{float(value):.6g}" if isinstance(value, numbers.Real) else clipped(value)


def _as_text(label: str) -> str:
    """matplotlib would typeset what stands between dollars."""
    return label.replace("$", r"\$")
