"""Reading what users pass in: arrays of bits, values of variables and placeholders, and weights."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any, cast

import dimod
import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, first_true
from qdsl.ir.axes import LabelledShape, quoted
from qdsl.ir.catalog import Catalog
from qdsl.ir.problem import Problem
from qdsl.ir.program import Program
from qdsl.ir.symbols import Role
from qdsl.language.alignment import fitted
from qdsl.language.choice import Choice
from qdsl.language.data import decimals_of, numbers_of
from qdsl.language.variables import Variables
from qdsl.targets.qubo.layout import Layout
from qdsl.targets.qubo.reweighting import keys_by_label
from qdsl.typing import Assignment, Vartype

_SUBSCRIPTED = re.compile(r"(.+)\[([0-9]+)\]", re.DOTALL)
_ON_GRID = 1e-6  # the share of a step by which a value that was printed or rounded may miss


def is_spin(vartype: Vartype) -> bool:
    try:
        return bool(dimod.as_vartype(vartype) is dimod.SPIN)
    except TypeError:
        raise QdslError(f'vartype is "BINARY" or "SPIN", not {vartype!r}') from None


def bits_of(samples: Any, vartype: Vartype | None, layout: Layout) -> Array:
    """An array in column order, as 0 and 1. Without a vartype, samples that hold a −1 are spins."""
    try:
        values = np.atleast_2d(samples)
    except ValueError:
        raise QdslError(f"some samples do not have a column for each of {layout.size:,} bits") from None
    if values.ndim != 2 or values.shape[1] != layout.size:
        raise QdslError(
            f"samples of shape {np.shape(samples)} do not have a column for each of {layout.size:,} bits"
        )
    if values.dtype.kind not in "biuf":
        raise QdslError(f"samples must be numbers, not {values.dtype}")
    spin = bool(values.min(initial=0) < 0) if vartype is None else is_spin(vartype)
    ones = values == 1
    wrong = ~ones & (values != -spin)
    if wrong.any():
        sample, column = np.argwhere(wrong)[0]
        raise QdslError(
            f"{layout.labels[column]!r} is {values[sample, column]:g}, not {'-1' if spin else '0'} or 1"
        )
    return np.asarray(ones.view(np.int8))


def variable_named(catalog: Catalog, name: str) -> Variables | None:
    """A declaration by its name, or some of its elements by a label such as ``q[3]`` or ``q[3][0]``."""
    if (element := _labelled_element(catalog, name)) is not None:
        return element
    index: tuple[int, ...] = ()
    while (declaration := catalog.named(name)) is None:
        if (match := _SUBSCRIPTED.fullmatch(name)) is None:
            return None
        name, index = match[1], (int(match[2]), *index)
    shape = declaration.shape
    if index and declaration.is_labelled:
        return None
    if len(index) > len(shape) or any(at >= length for at, length in zip(index, shape, strict=False)):
        return None
    return cast(Variables, Variables(declaration)[index]) if index else Variables(declaration)


def _labelled_element(catalog: Catalog, name: str) -> Variables | None:
    """``works[north]`` or ``works[north][night]``."""
    for bracket in re.finditer(r"\[", name[1:]):
        declaration, rest = catalog.named(name[: bracket.end()]), name[bracket.end() :]
        if declaration is None or not isinstance(shape := declaration.shape, LabelledShape):
            continue
        for row, text in enumerate(shape.subscripts[0]):
            if rest == text:
                return cast(Variables, Variables(declaration)[row])
            if len(shape) > 1 and rest.startswith(text) and rest[len(text) :] in shape.subscripts[1]:
                return cast(
                    Variables, Variables(declaration)[row, shape.subscripts[1].index(rest[len(text) :])]
                )
    return None


def variables_of(key: object) -> object:
    """A choice's positions, and anything else as it is."""
    return key._position if isinstance(key, Choice) else key


def checked_mapping(values: object, keys: str) -> Mapping[Any, Any]:
    if not isinstance(values, Mapping):
        raise QdslError(f"expected a dict from {keys} to values, not {values!r:.80}")
    return values


def spread(value: object, shape: Shape, what: str, read: Callable[[Any, str], Array] = numbers_of) -> Array:
    values = fitted(value, shape, what, read)
    try:
        return (values if values.shape == shape else np.broadcast_to(values, shape)).ravel()
    except ValueError:
        raise QdslError(f"{what} has shape {values.shape}, which does not fit {shape}") from None


def assignment(problem: Problem, values: Assignment, strict: bool = True) -> tuple[Array, Array]:
    """The symbols that a mapping from variables or names sets, and their grid indices as declared."""
    catalog = problem.catalog
    all_ids, all_values = [np.zeros(0, dtype=np.int64)], [np.zeros(0)]
    for key, value in checked_mapping(values, "variables").items():
        named = variable_named(catalog, key) if isinstance(key, str) else None
        key = variables_of(key) if named is None else named
        if not isinstance(key, Variables) or key.declaration.kind == "Placeholder":
            raise QdslError(f"{key!r} is not a variable of the model, or a part of one")
        if key.declaration.definition:
            if strict:
                raise QdslError(
                    f"an equality defines {key}, so it has no bits to set: name it in the reader's steps="
                )
            continue  # it follows from the others
        ids = np.ravel(catalog.locate(key.declaration)[key.places])
        if strict and len(ids) and (ids < 0).all():
            raise QdslError(f"{key} is not a variable of the model")
        all_ids.append(ids[ids >= 0])
        all_values.append(_values_of(key, value)[ids >= 0])
    ids = np.concatenate(all_ids)
    index = grid_index(catalog, ids, np.concatenate(all_values)[:, None])[:, 0]
    _check_agreement(catalog, ids, index)
    return ids, index


def _values_of(key: Variables, value: object) -> Array:
    choices = key.declaration.choices
    read = (lambda given, _: choices.positions(given, str(key))) if choices else decimals_of
    return spread(value, key.shape, f"the value of {key}", read)


def grid_index(catalog: Catalog, ids: Array, given: Array) -> Array:
    """Where values lie on the declared grids, with a row per symbol."""
    symbols = catalog.symbols()
    steps = symbols.steps[ids, None]
    step = np.where(steps > 0, symbols.step[ids, None], 1.0)
    index: Array = np.clip(np.rint((given - symbols.lower[ids, None]) / step), 0, steps).astype(np.int64)
    nearest = symbols.value_at(ids, index)
    allowed = np.maximum(_ON_GRID * step, 4 * np.spacing(np.abs(nearest)))  # far from 0, floats are coarser
    if (off_grid := np.abs(nearest - given) > np.minimum(allowed, step / 4)).any():
        row, column = np.argwhere(off_grid)[0]
        raise QdslError(
            f"{catalog.label(ids[row])!r} cannot be {given[row, column]:.15g}: "
            f"its nearest value is {nearest[row, column]:.15g}"
        )
    return index


def _check_agreement(catalog: Catalog, ids: Array, values: Array) -> None:
    last = np.zeros(catalog.starts[-1], dtype=values.dtype)
    last[ids] = values
    if (at := first_true(last[ids] != values)) is not None:
        raise QdslError(f"{catalog.label(ids[at])!r} is given two different values")


def check_fixed(problem: Problem, held: Array, ids: Array, given: Array) -> None:
    """Refuse another value for a symbol that is ``held``."""
    values = problem.symbols.lower[ids]
    if (at := first_true(np.isin(ids, held) & (given != values))) is not None:
        choices = problem.catalog.choices(ids[at])
        shown = quoted(choices[int(values[at])]) if choices else f"{values[at]:g}"
        raise QdslError(f"{problem.catalog.label(ids[at])!r} is already fixed at {shown}")


def full_assignment(problem: Problem, layout: Layout, values: Assignment, held: Array | None = None) -> Array:
    """A column with the grid index of every free variable. Those that are ``held`` must keep their values."""
    ids, index = assignment(problem, values, strict=False)
    if held is not None and len(held):
        check_fixed(problem, held, ids, problem.catalog.symbols().value_at(ids, index[:, None])[:, 0])
    chosen = np.full(len(problem.symbols), -1)
    chosen[ids] = index
    if (at := first_true(chosen[layout.variables] < 0)) is not None:
        raise QdslError(f"{problem.catalog.label(layout.variables[at])!r} is given no value")
    return chosen[layout.variables, None]


def weight_values(program: Program, weights: object) -> dict[str, Array]:
    """Flat, by label, from the keys that ``reweight`` takes."""
    given = checked_mapping(weights, "labels")
    keys = keys_by_label(program, given).items()
    return {label: spread(given[key], shape, f"the weight of {label!r}") for label, (key, shape) in keys}


def placeholder_values(problem: Problem, values: Assignment) -> tuple[Array, Array]:
    """By name or by an element's label, checked against the declared bounds."""
    catalog, symbols = problem.catalog, problem.symbols
    all_ids, all_values = [np.zeros(0, dtype=np.int64)], [np.zeros(0)]
    by_label: dict[Hashable, int] = {}
    for name, value in checked_mapping(values, "placeholders' names").items():
        declaration = catalog.named(name)
        if declaration is not None and declaration.kind == "Placeholder":
            ids, shape = catalog.locate(declaration), declaration.shape
        else:
            placeholders = np.flatnonzero(symbols.role[: catalog.starts[-1]] == Role.PLACEHOLDER)
            by_label = by_label or {catalog.label(symbol): symbol for symbol in placeholders.tolist()}
            if name not in by_label:
                names = [each.name for each in catalog.declarations if each.kind == "Placeholder"]
                raise QdslError(f"the model has no placeholder {name!r}; it has {names!r:.200}")
            ids, shape = np.array([by_label[name]]), ()
        all_ids.append(ids)
        # Only a condition or a bound needs a float32 as the decimal that it stands for.
        compared = np.count_nonzero(np.isfinite(symbols.upper[ids]))
        all_values.append(
            spread(value, shape, f"the value of {name!r}", decimals_of if compared else numbers_of)
        )
    ids, given = np.concatenate(all_ids), np.concatenate(all_values)
    if len(values) > 1:
        _check_agreement(catalog, ids, given)
    declared = catalog.bounds
    if (at := first_true((given < declared.lower[ids]) | (given > declared.upper[ids]))) is not None:
        raise QdslError(
            f"{catalog.label(ids[at])!r} cannot be {given[at]:g}: it was declared with "
            f"lower={declared.lower[ids[at]]:g} and upper={declared.upper[ids[at]]:g}"
        )
    if (at := first_true(symbols.is_fixed[ids] & (given != symbols.lower[ids]))) is not None:
        raise QdslError(
            f"{catalog.label(ids[at])!r} is already {symbols.lower[ids[at]]:g}: bind the unbound model"
        )
    return ids, given
