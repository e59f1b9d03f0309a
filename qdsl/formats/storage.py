"""Saving a model as it was lowered, so that any later release decodes the very bits that were exported."""

from __future__ import annotations

import os
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError, SizeError
from qdsl.formats import archive, version1, version1_audit
from qdsl.formats.atomic import PathLike, replacing
from qdsl.formats.schema import FORMAT, MODEL, VERSION
from qdsl.formats.types import TooNew, within
from qdsl.formats.upgrades import upgraded
from qdsl.ir.arrays import Array, offsets
from qdsl.ir.catalog import Catalog
from qdsl.ir.declaration import Declaration
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Table
from qdsl.results.decoded import Decoded
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.layout import Layout


def save(compiled: Compiled, path: PathLike) -> None:
    writer, tightening = archive.Writer(), compiled.tightening
    model = SimpleNamespace(
        format=FORMAT,
        version=VERSION,
        declarations=compiled.problem.catalog.declarations,
        **_fields(compiled),
        fixed=compiled.held,
        max_terms=compiled.max_terms,
        quantization=compiled.quantization,
        tightening=tightening
        and SimpleNamespace(**vars(tightening) | {"source": SimpleNamespace(**_fields(tightening.source))}),
        factor=compiled.factor,
        tuning=compiled.tuning,
    )
    document = MODEL.write(model, writer)
    with replacing(path) as stream:
        writer.write(stream, document)


def _fields(compiled: Compiled) -> dict[str, Any]:
    """Those that a tightened model has twice: for itself, and for its source."""
    layout = compiled.layout.unchained
    has_weights = not (compiled.quantization or len(compiled.problem.unbound))
    program = layout.program
    return {
        "origins": program.origins,
        "problem": program.problem,
        "written": None if compiled.problem is program.problem else compiled.problem,
        "program": program,
        "bits": _bits(layout),
        "weights": compiled.weights.value if has_weights else None,
        "overrides": compiled.overrides,
    }


def load(path: PathLike, max_bytes: int) -> Compiled:
    name = os.fspath(path)
    with open(path, "rb") as stream:
        try:
            return _read(archive.Reader(stream, max_bytes))
        except (TooNew, SizeError, ImportError) as error:
            raise (SizeError if isinstance(error, SizeError) else QdslError)(f"{name} {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have several of their own
            raise QdslError(f"{name} is damaged, or was not written by Model.save: {error!s:.200}") from error


def _read(source: archive.Reader) -> Compiled:
    document = source.document()
    if document["format"] != FORMAT or type(version := document["version"]) is not int or version < 1:
        raise ValueError("its header names another format")
    if version > VERSION:
        raise TooNew(f"has format version {version}, and this qdsl reads up to {VERSION}: upgrade it")
    if version == 1:
        document = version1.convert(document, source.array)
    model = MODEL.read(upgraded(document, version, source), source)
    catalog = Catalog(model.declarations, keep_order=True)
    compiled = replace(_assembled(model, catalog, model), factor=model.factor, tuning=model.tuning)
    if not 0 < model.factor < np.inf:
        raise ValueError("its factor is not a positive number")
    if model.tuning and model.tuning.weights.shape != (len(compiled.program.slots),):
        raise ValueError("its tuning does not have a weight for each slot")
    if model.quantization:
        compiled = compiled.quantized(model.quantization(size=compiled.layout.size))
    if model.tightening:
        written = _assembled(model.tightening.keywords["source"], catalog, model)
        compiled = replace(compiled, tightening=model.tightening(source=written))
    for item in source.built:
        _check(item, source.size, max(len(compiled.program.symbols), len(compiled.written.program.symbols)))
    if version == 1:
        compiled = version1_audit.audited(compiled)
    if len(compiled.problem.unbound):
        return compiled
    if model.weights is not None:
        compiled = _weighted(compiled, model.weights)
    # Parts that do not fit each other fail here, and not at some later call.
    if np.isnan(Decoded(compiled, np.zeros((1, compiled.layout.size), dtype=np.int8)).energies[0]):
        raise ValueError("a coefficient is NaN")
    return compiled


def _assembled(fields: Any, catalog: Catalog, model: Any) -> Compiled:
    origins = fields.origins[: fields.problem.keywords["objective"].count]
    problem = fields.problem(catalog, origins=origins)
    written = fields.written(catalog, origins=origins) if fields.written else problem
    if catalog.starts[-1] > len(problem.symbols) or len(written.symbols) != len(problem.symbols):
        raise ValueError("it declares more variables than it has symbols")
    layout = _layout(fields.program(problem, origins=fields.origins), fields.bits)
    return Compiled(layout, written, model.max_terms, fields.overrides, model.fixed)


def _bits(layout: Layout) -> SimpleNamespace:
    matrix, constant = layout.expansion.matrix, layout.expansion.constant
    shown = np.repeat(layout.expansion.is_view, np.diff(matrix.indptr))
    worth, viewed = matrix.data[~shown], matrix.indices[shown]
    return SimpleNamespace(
        labels=layout.labels, width=layout.widths, worth=worth, constant=constant, viewed=viewed
    )


def _layout(program: Any, bits: Any) -> Layout:
    size, is_view = len(bits.worth), program.symbols.role == Role.VIEW
    if not len(bits.labels) == len(set(bits.labels)) == size:
        raise ValueError(f"it has {len(set(bits.labels)):,} labels for {size:,} bits")
    if not (within(bits.width, size + 1) and bits.width.sum() == size and within(bits.viewed, size)):
        raise ValueError("its symbols do not own its bits")
    shown = np.repeat(is_view, bits.width + is_view)
    data, columns = np.ones(len(shown)), np.zeros(len(shown), dtype=np.int64)
    data[~shown], columns[~shown], columns[shown] = bits.worth, np.arange(size), bits.viewed
    matrix = sparse.csr_array((data, columns, offsets(bits.width + is_view)), shape=(len(is_view), size))
    return Layout(program, Expansion(matrix, bits.constant, is_view), list(bits.labels))


def _check(item: Any, size: int, symbols: int) -> None:
    """Refuse counts that the arrays do not bear out, before anything is allocated for them."""
    if isinstance(item, Rows):
        shapes = {item.row.shape, item.ids.shape[1:], item.coef.shape}
        if len(shapes) > 1 or not 0 <= item.count <= size or not within(item.row, item.count):
            raise ValueError("a polynomial's arrays do not fit each other")
        if not within(item.ids, symbols):
            raise ValueError("a polynomial mentions a symbol that the model lacks")
    elif isinstance(item, Declaration) and item.choices:
        if (item.lower, item.upper) != (0, len(set(item.choices)) - 1) or item.steps != len(item.choices) - 1:
            raise ValueError("a choice does not have a value for each position")
    elif isinstance(item, Table):
        columns = (each for each in item.columns.values() if not isinstance(each, str | dict))
        if any((each.count if isinstance(each, Rows) else len(each)) != len(item) for each in columns):
            raise ValueError("a table's columns differ in length")


def _weighted(compiled: Compiled, saved: Array) -> Compiled:
    """A later release may derive other weights, and the energies must stay those that were exported."""
    if saved.shape != compiled.weights.value.shape:
        raise ValueError("it does not have a weight for each slot")
    pinned = np.zeros(len(saved), dtype=bool)
    while (differs := (compiled.weights.value != saved) & ~pinned).any():  # one weight may move another
        compiled, pinned = compiled.pinned(differs, saved), pinned | differs
    return compiled
