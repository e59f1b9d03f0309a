"""Kinks that fall between a real variable's grid points. Optima favour kinks, as a lasso's zeros show."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from qdsl.ir.arrays import Array, run_starts
from qdsl.ir.curves import Polyline, Tabulated
from qdsl.ir.grids import denominators
from qdsl.ir.problem import Problem
from qdsl.tables import clipped

_SHOWN = 3
_MIN_SEARCHED = 255  # steps; a coarser grid than this may be refined to reach its kinks
_NOISE = 1e-15


def missed_kinks(problem: Problem) -> list[str]:
    """A sentence for each ``Real`` that misses 0, or that other steps would take to all its kinks."""
    catalog, kinks = problem.catalog, list(_kinks(problem))
    if not kinks:
        return []
    columns = [np.concatenate(column) for column in zip(*kinks, strict=True)]
    ids, place, origin = (column[np.argsort(columns[0], kind="stable")] for column in columns)
    declared = catalog.symbols()
    lower, upper, steps = declared.lower[ids], declared.upper[ids], declared.steps[ids]
    slack = _NOISE * (1 + np.maximum(-lower, upper) / (upper - lower))
    missed = np.abs(place - np.rint(place * steps) / steps) > slack
    value = np.where(np.abs(place + lower / (upper - lower)) <= slack, 0.0, lower + place * (upper - lower))

    owner, notes = catalog.owner(ids), []
    for run in np.split(np.arange(len(ids)), run_starts(owner)[1:]) if missed.any() else ():
        variable, off = catalog.declarations[owner[run[0]]], run[missed[run]]
        if variable.kind != "Real" or not len(off):
            continue
        first, better = off[np.abs(value[off]).argmin()], _steps_through(place[run], slack[run], steps[run])
        if better or value[first] == 0:
            remedy = f"steps={better} puts it on" if better else "bounds in a simple ratio would put it on"
            title = problem.title(origin[first])
            notes.append(
                f"{value[first]:.12g} is off the grid of {clipped(repr(variable.name), 40)}, so it never "
                f"reaches the kink of {clipped(repr(title))}: {remedy}"
            )
        if len(notes) == _SHOWN:
            break
    return notes


def _kinks(problem: Problem) -> Iterator[tuple[Array, Array, Array]]:
    """For atoms of one variable: that variable, a kink's place in its range from 0 to 1, and the origin."""
    symbols = problem.symbols
    for node in problem.nodes:
        if not isinstance(node.curve, Polyline) or isinstance(node.curve, Tabulated):
            continue
        m = node.curve.operands(node.args)[1].merged()
        terms = m.only(~m.is_constant)
        terms = terms.only(
            (terms.lengths[terms.row] == 1) & symbols.is_number[terms.ids[0]] & ~terms.ids[1:].any(axis=0)
        )
        ids, row = terms.ids[0], terms.row
        _, breaks, slopes = node.curve.outline(node.uses.parameters[row])
        at = (breaks - m.constants()[row, None]) / terms.coef[:, None]
        place = (at - symbols.lower[ids, None]) / symbols.box.width[ids, None]
        term, kink = np.nonzero((place > 0) & (place < 1) & (np.diff(slopes) != 0))
        yield ids[term], place[term, kink], node.uses.origin[row[term]]


def _steps_through(place: Array, slack: Array, steps: Array) -> int:
    """The most steps, within the present number if that can be, that stop at every place; 0 if none do."""
    most = int(steps.max())
    limit = max(most, _MIN_SEARCHED)
    period = math.lcm(*np.unique(denominators(place, slack, limit)).tolist())
    return max(most - most % period, period) if 0 < period <= limit else 0
