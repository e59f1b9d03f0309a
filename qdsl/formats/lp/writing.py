"""A problem as an LP or MPS file, which HiGHS writes."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError, check_size
from qdsl.formats.atomic import PathLike, replacing
from qdsl.formats.lp.model import LinearModel
from qdsl.formats.lp.parsing import Form
from qdsl.ir.arrays import Array, first_true, max_by, min_by, row_of
from qdsl.ir.declaration import printable
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, is_far
from qdsl.targets.base import Target
from qdsl.targets.labels import step_labels, unused
from qdsl.targets.milp import Milp, scales
from qdsl.targets.qubo.compiled import Compiled

_PLAIN = 1e-4, 1e9  # a row with coefficients outside these is scaled, since solvers' tolerances are absolute
_READABLE = 1e-9, 1e15  # HiGHS drops a smaller coefficient, and refuses a larger
_INFINITE = 1e20
_MAX_NAME = 240  # of the formats' 255 bytes, so that a number fits after it
_ILLEGAL = {"lp": re.compile(r"[^A-Za-z0-9!#$%&(),.;?@_{}~]"), "mps": re.compile(r"[\s\"']")}
# How a name must not start, and the words that it must not be.
_RESERVED = {
    "lp": re.compile(
        r"[0-9.;]|inf|nan|e[0-9e]|(min(imi[sz]e|imum)?|max(imi[sz]e|imum)?|st|s\.t\.|st\.|subject|such|bounds?"
        r"|free|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semi(s|continuous|integers?)?|sos|end|obj)$|$",
        re.IGNORECASE,
    ),
    "mps": re.compile(
        r"[*$]|(name|objsense|objname|rows|columns|rhs|rhs_v|ranges?|bounds?|quadobj|qmatrix|qsection|qcmatrix"
        r"|csection|sos|sets|indicators|endata)$|$",
        re.IGNORECASE,
    ),
}


@dataclass(frozen=True)
class ModelFile(Target[dict[Hashable, str]]):
    path: PathLike
    form: Form
    quadratic: bool

    def _write(self, compiled: Compiled) -> dict[Hashable, str]:
        import highspy

        model, labels = _linear_model(compiled, self.quadratic)
        if not labels:
            raise QdslError(f"the model has no variables, and an {self.form.upper()} file needs one")
        model = replace(model, columns=_legal(labels, self.form), rows=_legal(model.rows, self.form))
        highs = _scaled(model).to_highs()
        with tempfile.TemporaryDirectory() as folder:  # HiGHS goes by the file's name
            draft = Path(folder, f"model.{self.form}")
            if highs.writeModel(str(draft)) == highspy.HighsStatus.kError:
                raise QdslError(f"HiGHS could not write the model as {self.form.upper()}")
            with open(draft, "rb") as source, replacing(self.path) as stream:
                if os.fspath(self.path).lower().endswith(".gz"):
                    with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed:
                        shutil.copyfileobj(source, packed)
                else:
                    shutil.copyfileobj(source, stream)
        declared = set(compiled.problem.catalog.labels()[1:])
        names = zip(labels, model.columns, strict=True)
        return {label: name for label, name in names if label != name and label in declared}


def _linear_model(compiled: Compiled, quadratic: bool) -> tuple[LinearModel, list[Hashable]]:
    """With each column's label. The rows count steps, so a variable is its count or is tied to it."""
    declared, problem = compiled.problem.symbols, compiled.centred
    catalog, products = problem.catalog, Rows.zeros(1)
    if quadratic:
        problem, products = _without_products(problem)
    milp = Milp.of(problem, compiled.program.labels)
    numbers, names, counted = milp.numbers, catalog.labels(), step_labels(problem)
    lower, width = declared.lower[numbers], len(milp.cost)

    # A whole number near 0 is its own column. Far from 0, a solver's tolerances would swallow its steps.
    is_own = (declared.step[numbers] == 1) & ~is_far(lower, declared.upper[numbers])
    is_own &= ~np.isin(numbers, list(counted))
    taken = {*names[1:], *counted.values(), *milp.column_names}
    labels: list[Hashable] = [
        names[symbol] if own else counted.get(symbol) or unused(f"{printable(names[symbol])}.step", taken)
        for symbol, own in zip(numbers.tolist(), is_own.tolist(), strict=True)
    ]
    labels += milp.column_names[len(numbers) :]
    shift = np.pad(lower * is_own, (0, width - len(numbers)))

    shown = declared.role == Role.VARIABLE
    shown[numbers[is_own]] = shown[catalog.chosen(numbers)] = False
    extra = np.flatnonzero(shown)
    labels += [names[symbol] for symbol in extra.tolist()]
    is_defined = np.isin(extra, catalog.definitions[0])
    tied = extra[declared.is_number[extra] | is_defined]
    values = _in_steps(compiled.problem, tied)
    terms = values.only(~values.is_constant)
    ties = replace(terms, ids=np.searchsorted(numbers, terms.ids)).matrix(width)
    own = sparse.csr_array(
        (np.ones(len(tied)), (np.arange(len(tied)), np.searchsorted(extra, tied))),
        shape=(len(tied), len(extra)),
    )
    matrix = sparse.block_array([[milp.matrix, None], [-ties, own]], format="csr")

    indexed = problem.symbols.to_index(products)
    first, second = (
        np.searchsorted(numbers, ids) for ids in (indexed.ids.max(axis=0), indexed.ids.min(axis=0))
    )
    degree, size = np.count_nonzero(indexed.ids, axis=0), len(labels)
    pairs = degree == 2
    half = sparse.csr_array((indexed.coef[pairs], (first[pairs], second[pairs])), shape=(size, size))
    cost = np.pad(milp.cost, (0, len(extra)))
    np.add.at(cost, first[degree == 1], indexed.coef[degree == 1])
    in_steps = LinearModel(
        columns=[],
        rows=[*milp.row_names, *(f"{printable(names[symbol])}.value" for symbol in tied.tolist())],
        cost=cost,
        hessian=half + half.T,
        offset=milp.offset + float(indexed.constants()[0]),
        matrix=matrix,
        row_lower=np.append(milp.row_lower, values.constants()),
        row_upper=np.append(milp.row_upper, values.constants()),
        lower=np.append(milp.lower, np.where(is_defined, -np.inf, declared.lower[extra])),
        upper=np.append(milp.upper, np.where(is_defined, np.inf, declared.upper[extra])),
        whole=np.pad(milp.integer, (0, len(extra))),
    )
    return in_steps.shifted(np.pad(shift, (0, len(extra)))), labels


def _in_steps(problem: Problem, ids: Array) -> Rows:
    """The declared values of these symbols, over grid indices."""
    symbols, rows = problem.symbols, Rows.of(ids)
    rows = rows.substitute(*problem.catalog.definitions) if len(problem.catalog.definitions[0]) else rows
    return symbols.to_index(symbols.simplify(rows))


def _without_products(problem: Problem) -> tuple[Problem, Rows]:
    """The objective's products of two variables, taken out as one row."""
    check_size(sum(each.terms for each in problem.pairwise), "a dense quadratic form")
    objective = problem.objective
    chosen = (np.count_nonzero(objective.ids, axis=0) == 2) & (
        objective.holding(problem.symbols.is_number) == 2
    )
    parts = [objective.as_one().only(chosen)]
    parts += [each.expanded() * each.factor for each in problem.pairwise]
    rest = replace(problem, objective=objective.only(~chosen), pairwise=())
    return rest, problem.symbols.simplify(Rows.total(parts, 1))


def _scaled(model: LinearModel) -> LinearModel:
    """By powers of two, which change no digit."""
    matrix, count = model.matrix.copy(), len(model.rows)
    matrix.eliminate_zeros()
    row, size = row_of(matrix), np.abs(matrix.data)
    is_plain = (min_by(row, size, count) >= _PLAIN[0]) & (max_by(row, size, count) <= _PLAIN[1])
    scale = np.where(is_plain, 1.0, scales(row, size, count))
    matrix.data *= scale[row]
    size, limits = np.abs(matrix.data), np.stack([model.row_lower, model.row_upper]) * scale
    if (at := first_true((size <= _READABLE[0]) | (size >= _READABLE[1]))) is not None:
        raise QdslError(
            f"the coefficients of the row {model.rows[row[at]]!r} differ so much in size that a solver would "
            "drop some: rescale the data"
        )
    numbers = np.abs(np.concatenate([model.cost, model.lower, model.upper, limits.ravel()]))
    if (largest := numbers[np.isfinite(numbers)].max(initial=0.0)) >= _INFINITE:
        raise QdslError(
            f"the file would hold {largest:.3g}, which solvers take for infinite: rescale the data"
        )
    return replace(model, matrix=matrix, row_lower=limits[0], row_upper=limits[1])


def _legal(labels: Sequence[Hashable], form: Form) -> list[str]:
    """Distinct names that the format can hold. A label that is one already keeps it."""

    def spelled(label: Hashable) -> str:
        name = str(printable(label))
        name = name.replace("[", "(").replace("]", ")") if form == "lp" else name
        name = _ILLEGAL[form].sub("_", "".join(char if char.isprintable() else "_" for char in name))
        name = name.encode()[:_MAX_NAME].decode(errors="ignore")
        return "_" * bool(_RESERVED[form].match(name)) + name

    names = list(map(spelled, labels))
    owner: dict[str, int] = {}
    for at in sorted(range(len(names)), key=lambda at: names[at] != labels[at]):
        owner.setdefault(names[at], at)
    repeats = dict.fromkeys(owner, 1)
    for at, stem in enumerate(names):
        while owner.setdefault(names[at], at) != at:
            repeats[stem] += 1
            names[at] = f"{stem}_{repeats[stem]}"
    return names
