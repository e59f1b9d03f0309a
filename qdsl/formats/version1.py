"""Version 1 of the saved format, turned into a document of version 2.

Both are plain data, and neither will change. So this imports nothing of qdsl, and has its own copy of the
encodings: version 1 did not store what each bit is worth.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_ROLES = ["one", "variable", "placeholder", "atom", "auxiliary", "view"]
_ENCODINGS = ["binary", "unary", "one_hot", "domain_wall", "bounded", "split", "bit"]
_SENSES = ["equal", "at_most", "below", "unequal", "penalty"]
_PURPOSES = ["factor", "condition", "residual", "complementarity", "product", "one_hot", "domain_wall"]
_NAMED = {"role": _ROLES, "code": _ENCODINGS, "sense": _SENSES, "purpose": _PURPOSES}
_FUNCTIONS = ("square", "polyline", "extremum", "table", "huber", "qloss")
_MODEL = "layout problem max_terms overrides held:fixed"

# Each kind of record, and its fields. A colon gives the name that one has in version 2.
RECORDS = {
    "added": "origin element name owner position",
    "application": "route:lowering curve atom origin element sign constants numbers:symbols slots "
    "step on_grid",
    "block": "rows:polynomials squared gain slot origin",
    "catalog": "declarations",
    "conditions": "sense rows:residual origin element given weight tolerance",
    "declaration": "name shape kind lower upper steps code:encoding parameter",
    "enforcement": "least slip:violation strain:feasible_cost",
    "extremum": "pick",
    "huber": "",
    "interval": "lower upper",
    "layout": "program labels",
    "matrix": "data indices indptr shape",
    "model": _MODEL,
    "node": "curve:function args:arguments uses",
    "origin": "kind label shape detail",
    "pairwise": "matrix ids:symbols scale factor origin",
    "polyline": "",
    "problem": "catalog symbols origins objective pairwise nodes:atoms conditions",
    "program": "problem symbols origins slots honest:ranges wide:relaxed_ranges values:atom_values "
    "rounding:own_error drift:total_error enforcement added:auxiliaries reliance:products blocks rules "
    "applications provisional",
    "qloss": "",
    "quantized": f"{_MODEL} bits:precision scale label:part bit linear:fields upper:couplings offset "
    "slot_weights:weights cramped:rounded_slots error proven reasons",
    "reliance": "slot row coef:coefficient",
    "rows": "count row ids:symbols coef:coefficient",
    "rule": "ids:symbol rows:target sign:by_sign pull:saving push:cost slot",
    "slots": "purpose origin element factor given weight",
    "square": "",
    "symbols": "role lower upper steps code:encoding parameter",
    "table": "xs ys error complete",
    "uses": "ids:symbol parameters origin element bits weight wolfe",
}
FIELDS = {
    kind: {name.partition(":")[0]: name.rpartition(":")[2] for name in names.split()}
    for kind, names in RECORDS.items()
}

Record = dict[str, Any]


def convert(header: Record, member: Callable[[str], Any]) -> Record:
    """``member`` reads an array from the zip. The document holds the arrays themselves."""
    records: list[Record] = []

    def value(stored: Any) -> Any:
        match stored:
            case None | str() | int() | float():
                return stored
            case list():
                return list(map(value, stored))
            case {"record": int(number)} if number >= 0:
                return records[number]
            case {"array": int(number)}:
                return member(f"{number}.npy")
            case {"label": label}:
                return label
            case {"float": str(text)}:
                return text
            case {"dict": dict(entries)}:
                return {key: value(each) for key, each in entries.items()}
        raise ValueError(f"{stored!r:.60} is not a value")

    for record in header["records"]:
        kind, stored = record["kind"], record["fields"]
        if kind not in FIELDS:
            raise ValueError(f"it has a record of the unknown kind {kind!r:.60}")
        fields = {new: _named(old, value(stored[old])) for old, new in FIELDS[kind].items()}
        records.append({kind: fields} if kind in _FUNCTIONS else fields)
    model = value(header["model"])
    if not isinstance(model, dict) or "layout" not in model:
        raise ValueError("it holds no model")
    return _document(model, value(header["weights"]))


def _named(field: str, value: Any) -> Any:
    """Enumerations were bare numbers."""
    if field not in _NAMED:
        return value
    return _NAMED[field][value] if isinstance(value, int) else {"names": _NAMED[field], "index": value}


def _without(record: Record, *names: str) -> Record:
    return {name: value for name, value in record.items() if name not in names}


def _only(record: Record, names: str) -> Record:
    return {name: record[name] for name in names.split()}


def _document(model: Record, weights: Any) -> Record:
    program, is_quantized = model["layout"]["program"], "precision" in model
    return {
        "format": "qdsl model",
        "version": 2,
        "declarations": program["problem"]["catalog"]["declarations"],
        "origins": program["origins"],
        "problem": _problem(program["problem"]),
        "written": None if model["problem"] is program["problem"] else _problem(model["problem"]),
        "program": _without(program, "problem", "origins")
        | _applications(program["applications"])
        | _enforcement(program["enforcement"])
        | {"multipliers": _no_multipliers()},
        "bits": _bits(program, model["layout"]["labels"]),
        "weights": None if is_quantized else weights,
        **_only(model, "overrides fixed max_terms"),
        "quantization": _quantization(model) if is_quantized else None,
        "tightening": None,
    }


def _no_multipliers() -> Record:
    whole, numbers = np.zeros(0, dtype=np.int64), np.zeros(0)
    residual = {"count": 0, "row": whole, "symbols": whole[None], "coefficient": numbers}
    return {
        "condition": whole,
        "residual": residual,
        "step": numbers,
        "equal": whole > 0,
        "room": whole,
        "value": numbers,
    }


def _problem(problem: Record) -> Record:
    def zeros(table: Record) -> Any:
        return np.zeros(len(table["origin"]), dtype=np.int64)

    def with_encoding(table: Record) -> Record:
        return table | {"encoding": {"names": ["auto"], "index": zeros(table)}}

    return _without(problem, "catalog", "origins") | {
        "atoms": [each | {"uses": with_encoding(each["uses"])} for each in problem["atoms"]],
        "conditions": with_encoding(problem["conditions"]) | {"bits": zeros(problem["conditions"])},
        "caveats": [],
    }


def _enforcement(table: Record) -> Record:
    never = np.zeros(len(table["least"]), dtype=bool)
    return {"enforcement": table | dict.fromkeys(("restated", "merged", "grouped"), never)}


def _quantization(model: Record) -> Record:
    return _only(model, "precision scale offset weights rounded_slots") | {
        "shares": _only(model, "part bit fields") | {"couplings": _without(model["couplings"], "shape")},
        "guarantee": _only(model, "error proven reasons"),
    }


def _applications(routes: list[Record]) -> Record:
    """Version 1 named each atom's route, and left what its weights need to the reader."""
    applications, whole, flags = [], np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
    needs = [{"slot": whole, "atom": whole, "shared": flags, "on_grid": flags}]
    needs[0] |= dict.fromkeys(("lower", "upper", "step"), np.zeros(0))
    for each in routes:
        found, route = _without(each, "curve", "step", "on_grid"), each["lowering"]
        if route == "split":
            found["symbols"] = dict.fromkeys(("z1", "z2"), each["symbols"]["m"])
        found["slots"], pinned = _without(each["slots"], "C"), each["slots"].get("C", 0 * each["atom"])
        if found["slots"]:
            lo, hi = each["constants"]["lo"], each["constants"]["hi"]
            found["constants"] = each["constants"] | {"step": each["step"]}
            most = {"wolfe": hi - lo, "midpoint": (hi - lo) / 2, "value": np.maximum(-lo, hi)}[route]
            common = _only(each, "atom step on_grid") | {"shared": np.full(len(lo), route == "value")}
            rate = each["sign"] * (hi - lo)
            overlap = {"slot": pinned, "lower": np.minimum(rate, 0.0), "upper": np.maximum(rate, 0.0)}
            needs.append(common | {"slot": each["slots"]["M"], "lower": -most, "upper": most})
            needs.append(_taken(common | overlap, pinned > 0))
        both = found | {"lowering": "pinned", "slots": each["slots"]}
        applications += [_taken(found, pinned == 0), _taken(both, pinned > 0)]
    table = {name: np.concatenate([each[name] for each in needs]) for name in needs[0]}
    return {
        "applications": [each for each in applications if len(each["atom"])],
        "needs": _taken(table, np.argsort(table["slot"])),
    }


def _taken(column: Any, index: Any) -> Any:
    if isinstance(column, dict):
        return {name: _taken(each, index) for name, each in column.items()}
    return column[index] if isinstance(column, np.ndarray) else column


def _bits(program: Record, labels: list[Any]) -> Record:
    symbols, added = program["symbols"], program["auxiliaries"]
    lower, upper, steps, parameter = (symbols[name] for name in ("lower", "upper", "steps", "parameter"))
    role, code, is_number = symbols["role"]["index"], symbols["encoding"]["index"], steps > 0
    step = np.where(is_number, upper - lower, 0.0) / np.maximum(steps, 1)
    constant = np.where(is_number | (role <= _ROLES.index("variable")), lower, 0.0)

    width, groups = is_number.astype(np.int64), []
    longer = np.flatnonzero(is_number & ((steps > 1) | (code == _ENCODINGS.index("one_hot"))))
    keys = np.stack([code[longer], steps[longer], parameter[longer]])
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    room = len(labels)
    for ids in np.split(longer[order], changes) if len(longer) else ():
        encoding, count, point = _ENCODINGS[code[ids[0]]], int(steps[ids[0]]), int(parameter[ids[0]])
        weights = _weights(encoding, count, point, room)
        width[ids], room = len(weights), room - len(weights) * len(ids)
        groups.append((ids, weights))
        if encoding == "split":
            constant[ids] = _grid_point(lower[ids], upper[ids], count, point)
    if width.sum() != len(labels):
        raise ValueError(f"it has {len(labels):,} labels for {width.sum():,} bits")

    first, worth = np.cumsum(width) - width, np.repeat(step, width)
    for ids, weights in groups:
        worth[first[ids, None] + np.arange(len(weights))] *= weights
    views = np.flatnonzero(role[len(role) - len(added["owner"]) :] == _ROLES.index("view"))
    viewed = first[added["owner"][views]] + added["position"][views]
    return {"labels": labels, "width": width, "worth": worth, "constant": constant, "viewed": viewed}


def _weights(encoding: str, steps: int, parameter: int, room: int) -> list[int]:
    """How many steps each bit is worth. There is ``room`` for so many bits."""
    if encoding == "split":
        below, above = (_weights("binary", side, 0, room) for side in (parameter, steps - parameter))
        return [-each for each in below] + above
    if encoding in ("binary", "bit"):
        powers, repeats = steps.bit_length(), 0
    elif encoding == "bounded":
        powers = min(parameter.bit_length(), (steps + 1).bit_length() - 1)
        repeats = -(-(steps + 1 - (1 << powers)) // parameter)
    else:
        powers, repeats, parameter = 0, steps, 1
    if powers + repeats > room:
        raise ValueError("it has more bits than labels")
    if encoding == "one_hot":
        return list(range(steps + 1))
    weights = ([1 << position for position in range(powers)] + [parameter] * repeats)[:-1]
    return [*weights, steps - sum(weights)] if steps else []


def _grid_point(lower: Any, upper: Any, steps: int, index: int) -> Any:
    """Whole numbers and zero come out exact."""
    step = (upper - lower) / steps
    is_whole = step == np.rint(step)
    values = np.where(is_whole, lower + step * index, (lower * (steps - index) + upper * index) / steps)
    return np.where(~is_whole & (np.abs(values) < 1e-9 * step), 0.0, values)
