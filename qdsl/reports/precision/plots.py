"""Pictures of a model's coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.errors import require
from qdsl.ir.arrays import Array, row_of, run_starts
from qdsl.plotting import axes
from qdsl.reports.precision.programmed import Programmed
from qdsl.tables import clipped
from qdsl.targets.qubo.coefficients import Coefficients
from qdsl.targets.qubo.compiled import Compiled

_PIXELS = 300  # cells along a side of the heat map
_FAINTEST = 1e-6  # of the largest coefficient: the colours tell no smaller ones apart
_BINS = 60
_NAMED = 12
_CHUNK = 1 << 20


def _plain(label: object) -> str:
    """Or matplotlib would read dollars as maths."""
    return clipped(label, 28).replace("$", r"\$")


def magnitudes(actual: Programmed, shown: dict[int, str], ax: Any) -> Any:
    """A histogram of each label's shares, on one logarithmic axis with the machine's resolution."""
    ax = axes(ax, (7.0, 1.6 + 0.6 * max(len(shown), 1)))
    shares, sizes = actual.parts, []
    for label in shown:
        first, last = np.searchsorted(shares.label, [label, label + 1])
        start, stop = shares.upper.indptr[[first, last]]
        own = np.append(shares.linear[first:last], shares.upper.data[start:stop])
        sizes.append(np.log10(np.abs(own[own != 0])))
    linear, pairs = actual.resolution
    marks = [np.log10(each) for each in (linear, pairs, actual.extremes[1]) if each]
    ends = [*marks, *(end for each in sizes for end in (each.min(), each.max()))] or [0.0]
    low, high = min(ends) - 0.3, max(ends) + 0.3
    for row, values in enumerate(sizes):
        counts, edges = np.histogram(values, _BINS, (low, high))
        heights = np.where(counts > 0, 0.08 + 0.72 * counts / counts.max(), 0.0)  # a lone term stays visible
        ax.stairs(heights - row, 10**edges, baseline=-row, fill=True, color=f"C{row}")
    if pairs:
        fate = "below the noise" if actual.machine.analog else "rounds to 0"
        ax.axvspan(10**low, pairs, color="0.5", alpha=0.25, label=fate, linewidth=0)
        if linear and linear != pairs:
            ax.axvline(linear, color="0.3", linestyle=":", label=f"fields {fate}")
    if actual.extremes[1]:
        ax.axvline(actual.extremes[1], color="k", linestyle="--", linewidth=1, label="largest coefficient")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=3, frameon=False, fontsize="small")
    ax.set_yticks(0.3 - np.arange(len(shown)), [_plain(name) for name in shown.values()])
    form = "Ising" if actual.device.spin else "QUBO"
    ax.set(xscale="log", xlim=(10**low, 10**high), ylim=(0.9 - max(len(shown), 1), 0.95))
    ax.set_xlabel(f"size of each part's {form} terms")
    ax.set_title(f"{_plain(actual.machine.name)}: {actual.losses:,} lost", pad=24)
    return ax.figure


def _cells(form: Coefficients) -> tuple[Array, int]:
    """The coefficient of greatest magnitude in each cell of the symmetric matrix, and a cell's side."""
    linear, upper, _ = form
    side = max(1, -(-len(linear) // _PIXELS))
    count = max(1, -(-len(linear) // side))
    high, low = np.zeros(count**2), np.zeros(count**2)

    def add(rows: Array, columns: Array, values: Array) -> None:
        keys = rows // side * count + columns // side
        np.maximum.at(high, keys, values)
        np.minimum.at(low, keys, values)

    add(np.arange(len(linear)), np.arange(len(linear)), linear)
    rows = row_of(upper)
    for start in range(0, upper.nnz, _CHUNK):
        add(*(each[start : start + _CHUNK] for each in (rows, upper.indices, upper.data)))
    cells = np.where(high >= -low, high, low).reshape(count, count)
    return cells + np.triu(cells, 1).T, side


def _blocks(compiled: Compiled) -> tuple[Array, list[str]]:
    """Where each run of bits with one variable or one origin starts, and its name."""
    layout, program, catalog = compiled.layout, compiled.program, compiled.problem.catalog
    declared, labels = len(program.problem.symbols), program.labels
    # Scalars that are named x[0], x[1], ... make one block.
    roots = [str(each.path[0]) for each in catalog.declarations]
    auxiliaries = [f"{labels.titles.shown(name)} (auxiliary)" for name in labels.names]
    names, number = np.unique(roots + auxiliaries, return_inverse=True)
    own = catalog.owner(layout.owner[layout.owner < declared])
    added = labels.of_origin[program.added.origin[layout.owner[layout.owner >= declared] - declared]]
    block = number[np.append(own, len(roots) + added).astype(int)]
    starts = run_starts(block)
    return starts, names[block[starts]].tolist()


def heat_map(compiled: Compiled, form: Coefficients, spin: bool, ax: Any) -> Any:
    colors = require("matplotlib.colors", "plot")
    ax, size = axes(ax, (7.0, 5.8)), max(compiled.layout.size, 1)
    cells, side = _cells(form)
    sizes = np.abs(cells[cells != 0]) if cells.any() else np.ones(1)
    most = float(sizes.max())
    least = 10 ** np.floor(np.log10(max(np.quantile(sizes, 0.02), most * _FAINTEST)))
    image = ax.imshow(
        np.ma.masked_equal(cells, 0.0),
        cmap="coolwarm",
        norm=colors.SymLogNorm(least, linscale=0.5, vmin=-most, vmax=most),
        extent=(0, len(cells) * side, len(cells) * side, 0),
        interpolation="nearest",
    )
    what = f"{'Ising' if spin else 'QUBO'} coefficient" + f", largest of {side} × {side}" * (side > 1)
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label=what)
    _name_blocks(ax, *_blocks(compiled), size)
    title = f"{compiled.layout.size:,} bits, {form.upper.nnz:,} couplings"
    ax.set(xlim=(0, size), ylim=(size, 0), title=title)
    return ax.figure


def _name_blocks(ax: Any, starts: Array, names: list[str], size: int) -> None:
    """The widest ones, so far as their names have room."""
    widths = np.diff(starts, append=size)
    middles = starts + widths / 2
    named: list[int] = []
    for block in np.argsort(-widths, kind="stable")[: 4 * _NAMED].tolist():
        if len(named) < _NAMED and (np.abs(middles[named] - middles[block]) > size / 30).all():
            named.append(block)
    for edge in np.setdiff1d([starts[named], (starts + widths)[named]], [0, size]):
        ax.axhline(edge, color="0.2", linewidth=0.5)
        ax.axvline(edge, color="0.2", linewidth=0.5)
    texts = [_plain(names[each]) for each in named]
    ax.set_yticks(middles[named], texts)
    ax.set_xticks(middles[named], texts, rotation=45, ha="right", rotation_mode="anchor")
