"""The compiler's objects as JSON records and arrays. Only the kinds listed here are ever built.

The kinds' names and fields are the file format. Renaming a class changes nothing; a change to its fields
needs a new version that converts the old records.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.formats import labels
from qdsl.ir import curves, problem, program
from qdsl.ir.arrays import Array
from qdsl.ir.catalog import Catalog, Declaration
from qdsl.ir.curves import HuberCurve, QLossCurve
from qdsl.ir.intervals import Interval
from qdsl.ir.origins import Origin
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Symbols
from qdsl.targets.qubo.coefficients import Provenance
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.layout import Layout
from qdsl.targets.qubo.quantization import Quantization
from qdsl.weights.guarantee import Guarantee

_SMALL = 4096  # equal arrays of up to this many bytes are stored once
_PICKS = {"maximum": np.maximum, "minimum": np.minimum}


class Kind(NamedTuple):
    type: type
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


class _Label(NamedTuple):
    value: Any


def _named(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda item: {name: getattr(item, name) for name in names}


def _plain(kind: type, **stored: str | None) -> Kind:
    """``stored`` gives a field another name in the file, or leaves it out."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = {key: field.name for field in fields if (key := stored.get(field.name, field.name))}
    return Kind(
        kind,
        lambda item: {key: getattr(item, name) for key, name in names.items()},
        lambda **found: kind(**{names[key]: each for key, each in found.items()}),
    )


def _layout(program: program.Program, labels: tuple[Any, ...]) -> Layout:
    layout = Layout.of(program)
    if not len(labels) == len(set(labels)) == layout.size:
        raise ValueError(f"it has {len(set(labels)):,} labels for {layout.size:,} bits")
    return dataclasses.replace(layout, given_labels=list(labels))


def _quantized_fields(item: Any) -> dict[str, Any]:
    own = item.quantization
    verdict = _named("error", "proven", "reasons")(own.guarantee)
    rest = {"slot_weights": own.weights, "cramped": own.too_wide, **_named("bits", "scale", "offset")(own)}
    return KINDS["model"].fields(item) | dict(own.shares._asdict()) | verdict | rest


def _quantized(**found: Any) -> Compiled:
    shares = Provenance(*map(found.pop, Provenance._fields))
    guarantee = Guarantee(*map(found.pop, ("error", "proven", "reasons")))
    bits, scale, *rest = map(found.pop, ("bits", "scale", "offset", "slot_weights", "cramped"))
    own = Quantization(bits, scale, found["layout"].size, shares, rest[0], rest[1], rest[2], guarantee)
    return Compiled(**found, quantization=own)


def _matrix(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    matrix = sparse.csr_array((data, indices, indptr), shape=shape)
    matrix.check_format()
    return matrix


KINDS: dict[str, Kind] = {
    "model": _plain(Compiled, quantization=None),
    "quantized": Kind(Quantization, _quantized_fields, _quantized),
    "layout": Kind(Layout, lambda it: {"program": it.program, "labels": _Label(tuple(it.labels))}, _layout),
    "program": _plain(program.Program, ranges="honest", relaxed="wide"),
    "added": _plain(program.Added),
    "application": _plain(program.Application),
    "needs": _plain(program.Needs),
    "block": _plain(program.Block),
    "enforcement": _plain(program.Enforcement, violation="slip", feasible_cost="strain"),
    "reliance": _plain(program.Reliance),
    "rule": _plain(program.Rule, saving="pull", cost="push"),
    "slots": _plain(program.Slots),
    "problem": _plain(problem.Problem),
    "conditions": _plain(problem.Conditions),
    "node": _plain(problem.Node),
    "pairwise": _plain(problem.Pairwise),
    "uses": _plain(problem.Uses),
    "catalog": Kind(
        Catalog, _named("declarations"), lambda declarations: Catalog(declarations, keep_order=True)
    ),
    "declaration": Kind(
        Declaration,
        lambda it: _plain(Declaration).fields(it) | {"name": _Label(it.name)},
        lambda code, **fields: Declaration(code=Code(code), **fields),
    ),
    "symbols": _plain(Symbols),
    "origin": Kind(Origin, _named("kind", "label", "shape", "detail"), Origin),
    "rows": _plain(Rows),
    "interval": _plain(Interval),
    "matrix": Kind(sparse.csr_array, _named("data", "indices", "indptr", "shape"), _matrix),
    "square": _plain(curves.Square),
    "polyline": _plain(curves.Polyline),
    "extremum": Kind(
        curves.Extremum, lambda it: {"pick": it.pick.__name__}, lambda pick: curves.Extremum(_PICKS[pick])
    ),
    "table": Kind(
        curves.Tabulated,
        _named("xs", "ys", "error", "complete"),
        lambda **fields: curves.Tabulated(None, **fields),
    ),
    "huber": _plain(HuberCurve),
    "qloss": _plain(QLossCurve),
}
_NAMES = {kind.type: name for name, kind in KINDS.items()}


def _from_routes(routes: Any) -> dict[str, Any]:
    """Version 1 named each atom's route, and left what its weights need to the reader."""
    applications, needs = [], [program._NO_NEEDS]
    for each in routes:
        route, constants, numbers, slots = (each[key] for key in ("route", "constants", "numbers", "slots"))
        if route == "split":
            numbers = dict.fromkeys(("z1", "z2"), numbers["m"])
        pinned = slots.pop("C", 0 * each["atom"])
        if slots:
            lo, hi, constants["step"] = constants["lo"], constants["hi"], each["step"]
            most = {"wolfe": hi - lo, "midpoint": (hi - lo) / 2, "value": np.maximum(-lo, hi)}[route]
            shared, grid = np.full(len(lo), route == "value"), (each["step"], each["on_grid"])
            needs.append(program.Needs(slots["M"], each["atom"], shared, -most, most, *grid))
            rate = Interval.spanning(0 * lo, each["sign"] * (hi - lo))
            needs.append(
                program.Needs(pinned, each["atom"], shared, rate.lower, rate.upper, *grid).take(pinned > 0)
            )
        where = each["atom"], each["origin"], each["element"], each["sign"]
        found = program.Application(*where, route, constants, numbers, slots)
        both = dataclasses.replace(found, lowering="pinned", slots=slots | {"C": pinned})
        applications += [found.take(pinned == 0), both.take(pinned > 0)]
    table = program.Needs.joined(needs)
    return {"applications": tuple(filter(len, applications)), "needs": table.take(np.argsort(table.slot))}


class Writer:
    """Collects ``records``, each after those that it refers to, and ``arrays``."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._written: dict[Any, tuple[Any, Any]] = {}  # holds each item, so that its id stays its own

    def value(self, item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"float": repr(item)}
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, _Label):
            return {"label": labels.to_json(item.value)}
        if isinstance(item, tuple | list):
            return list(map(self.value, item))
        if isinstance(item, Mapping):
            return {"dict": {key: self.value(each) for key, each in item.items()}}
        is_small = isinstance(item, np.ndarray) and item.nbytes <= _SMALL
        key = (item.dtype.str, item.shape, item.tobytes()) if is_small else id(item)
        if key not in self._written:
            self._written[key] = (
                item,
                self._array(item) if isinstance(item, np.ndarray) else self._record(item),
            )
        return self._written[key][1]

    def _array(self, array: Array) -> Any:
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def _record(self, item: Any) -> Any:
        if type(item) not in _NAMES:
            raise QdslError(f"the model holds a {type(item).__name__}, which a file cannot store: pickle it")
        name = "quantized" if getattr(item, "quantization", None) else _NAMES[type(item)]
        fields = {field: self.value(each) for field, each in KINDS[name].fields(item).items()}
        self.records.append({"kind": name, "fields": fields})
        return {"record": len(self.records) - 1}


class Reader:
    """Builds records in order. ``check`` sees each object before any other is built from it."""

    def __init__(self, array: Callable[[int], Array], check: Callable[[Any], None]) -> None:
        self._array, self._check = array, check
        self._arrays: dict[int, Array] = {}
        self.built: list[Any] = []

    def add(self, record: dict[str, Any]) -> None:
        if record["kind"] not in KINDS:
            raise ValueError(f"it has a record of the unknown kind {record['kind']!r:.60}")
        fields = {name: self.value(each) for name, each in record["fields"].items()}
        if record["kind"] == "program" and "needs" not in fields:
            fields |= _from_routes(fields["applications"])
        item = fields if "route" in fields else KINDS[record["kind"]].build(**fields)
        self._check(item)
        self.built.append(item)

    def value(self, stored: Any) -> Any:
        match stored:
            case None | str() | int() | float():
                return stored
            case list():
                return tuple(map(self.value, stored))
            case {"record": int(number)} if number >= 0:
                return self.built[number]
            case {"array": int(number)}:
                if number not in self._arrays:
                    self._arrays[number] = self._array(number)
                array = self._arrays[number]
                return array.copy() if array.nbytes <= _SMALL else array
            case {"label": label}:
                return labels.from_json(label)
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"dict": dict(entries)}:
                return {key: self.value(each) for key, each in entries.items()}
        raise ValueError(f"{stored!r:.60} is not a value")
