"""Version 5 of the saved format: every name in a file, beside the attribute that it stands for.

docs/format.md says what each means. Renaming an attribute changes its entry here, and no file. Any change to
the names or their types needs a new version.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.formats.shapes import StoredAxis, shape_from, stored_axes
from qdsl.formats.types import (
    BOOLEAN,
    BOOLEANS,
    INTEGER,
    INTEGERS,
    LABEL,
    NUMBER,
    NUMBERS,
    TEXT,
    TEXTS,
    Type,
    choice,
    column_of,
    converted,
    integer_or,
    known,
    list_of,
    map_of,
    one_of,
    one_or_each,
    optional,
    record,
    some_of,
)
from qdsl.ir import curves, derived, discrete, problem, program
from qdsl.ir.arrays import Array, Sparse
from qdsl.ir.declaration import Choices, Declaration, Definition
from qdsl.ir.intervals import Interval
from qdsl.ir.origins import Origin
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role, Symbols
from qdsl.ir.titles import Abridged
from qdsl.lowerings.atoms import LOWERINGS
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.results.history import Call
from qdsl.targets.qubo.chains import Placement
from qdsl.targets.qubo.coefficients import Provenance
from qdsl.targets.qubo.quantization import Quantization
from qdsl.targets.qubo.tightened import Saving, Tightening
from qdsl.targets.qubo.tuned import Tuning
from qdsl.weights.duality import GapProof
from qdsl.weights.guarantee import Guarantee

FORMAT, VERSION = "qdsl model", 5


def _square_matrix(data: Array, indices: Array, indptr: Array) -> Sparse:
    matrix = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1,) * 2)
    matrix.check_format()
    return matrix


def _origin(label: str, caption: str | None, **fields: Any) -> Origin:
    return Origin(label=label if caption is None else Abridged(label, caption), **fields)


ROLE = choice(
    "role",
    one=Role.ONE,
    variable=Role.VARIABLE,
    placeholder=Role.PLACEHOLDER,
    atom=Role.ATOM,
    auxiliary=Role.AUXILIARY,
    view=Role.VIEW,
)
ENCODING = choice(
    "encoding",
    binary=Code.BINARY,
    unary=Code.UNARY,
    one_hot=Code.ONE_HOT,
    domain_wall=Code.DOMAIN_WALL,
    bounded=Code.BOUNDED,
    split=Code.SPLIT,
    bit=Code.BIT,
    auto=Code.AUTO,
)
SENSE = choice(
    "sense",
    equal=Sense.EQUAL,
    at_most=Sense.AT_MOST,
    below=Sense.BELOW,
    unequal=Sense.UNEQUAL,
    penalty=Sense.PENALTY,
)
PURPOSE = choice(
    "purpose",
    factor=Purpose.FACTOR,
    condition=Purpose.CONDITION,
    residual=Purpose.RESIDUAL,
    complementarity=Purpose.COMPLEMENT,
    product=Purpose.PRODUCT,
    one_hot=Purpose.ONE_HOT,
    domain_wall=Purpose.DOMAIN_WALL,
    order=Purpose.ORDER,
)
LOWERING = Type("text", TEXT.write, lambda it, _: known(it, [each.name for each in LOWERINGS], "lowering"))
AXIS = record("axis", StoredAxis, length=INTEGER, levels=list_of(list_of(LABEL)), names=list_of(LABEL))
SHAPE = converted(list_of(integer_or(AXIS)), stored_axes, shape_from)
BOUND = one_or_each(NUMBER, NUMBERS)
PLACE: dict[str, Any] = {"origin": INTEGERS, "element": INTEGERS}
POLYNOMIALS = record(
    "polynomials", Rows, count=INTEGER, row=INTEGERS, symbols=("ids", INTEGERS), coefficient=("coef", NUMBERS)
)
INTERVALS = record("intervals", Interval, lower=NUMBERS, upper=NUMBERS)

# The problem

DEFINITION = record(
    "definition",
    Definition,
    names=converted(list_of(TEXT), tuple, tuple),
    coefficients=converted(list_of(NUMBER), tuple, tuple),
    constant=NUMBER,
)
DECLARATION = record(
    "declaration",
    Declaration,
    name=LABEL,
    kind=TEXT,
    shape=SHAPE,
    lower=BOUND,
    upper=BOUND,
    steps=one_or_each(INTEGER, INTEGERS),
    encoding=("code", ENCODING),
    parameter=INTEGER,
    choices=converted(list_of(LABEL), tuple, Choices),
    default_steps=BOOLEAN,
    note=TEXT,
    definition=optional(DEFINITION),
)
DETAIL = some_of("detail", relation=TEXT, largest=NUMBER, shape=list_of(INTEGER))
ORIGIN = record(
    "origin", _origin, kind=TEXT, label=TEXT, caption=optional(TEXT), shape=SHAPE, detail=optional(DETAIL)
)
SYMBOLS = record(
    "symbols",
    Symbols,
    role=column_of(ROLE),
    lower=NUMBERS,
    upper=NUMBERS,
    steps=INTEGERS,
    encoding=("code", column_of(ENCODING)),
    parameter=INTEGERS,
)
PAIRWISE = record(
    "pairwise",
    problem.Pairwise,
    matrix=NUMBERS,
    symbols=("ids", INTEGERS),
    scale=NUMBERS,
    factor=POLYNOMIALS,
    origin=INTEGER,
)
DIVISION = record("division", discrete.Division, remainder=BOOLEAN)
CURVES: dict[type, Type] = {
    curves.Polyline: record("polyline", curves.Polyline),
    curves.HuberCurve: record("huber", curves.HuberCurve),
    curves.QLossCurve: record("qloss", curves.QLossCurve),
}
AWAITED = one_of("awaited", CURVES)
IN_K: dict[str, Any] = {"offset": list_of(NUMBER), "scale": list_of(NUMBER)}
FUNCTION = one_of(
    "function",
    {
        **CURVES,
        curves.Square: record("square", curves.Square),
        curves.Extremum: record(
            "extremum", curves.Extremum, pick=choice("pick", maximum=np.maximum, minimum=np.minimum)
        ),
        curves.Tabulated: record(
            "table", partial(curves.Tabulated, None), xs=NUMBERS, ys=NUMBERS, error=NUMBER, complete=BOOLEAN
        ),
        discrete.Signum: record("signum", discrete.Signum),
        discrete.Lookup: record("lookup", discrete.Lookup, lengths=list_of(INTEGER)),
        discrete.Division: DIVISION,
        derived.Waiting: record("waiting", derived.Waiting, function=("curve", AWAITED), **IN_K),
        derived.WaitingDivision: record(
            "waiting_division", derived.WaitingDivision, division=("curve", DIVISION), **IN_K
        ),
    },
)
USES = record(
    "uses",
    problem.Uses,
    symbol=("ids", INTEGERS),
    parameters=NUMBERS,
    **PLACE,
    bits=INTEGERS,
    weight=NUMBERS,
    wolfe=BOOLEANS,
    encoding=column_of(ENCODING),
    t_bits=INTEGERS,
    z_max=NUMBERS,
    weight_factor=INTEGERS,
)
ATOMS = record(
    "atoms", problem.Node, function=("curve", FUNCTION), arguments=("args", list_of(POLYNOMIALS)), uses=USES
)
CONDITIONS = record(
    "conditions",
    problem.Conditions,
    residual=("rows", POLYNOMIALS),
    sense=column_of(SENSE),
    tolerance=NUMBERS,
    **PLACE,
    given=BOOLEANS,
    weight=POLYNOMIALS,
    encoding=column_of(ENCODING),
    bits=INTEGERS,
)
DOMAIN = choice(
    "domain",
    positive=derived.Domain.POSITIVE,
    at_most_zero=derived.Domain.AT_MOST_ZERO,
    natural=derived.Domain.NATURAL,
    invertible=derived.Domain.INVERTIBLE,
)
DERIVED = record(
    "derived",
    derived.Derived,
    formula=record("formula", derived.Formula, domain=DOMAIN, written=TEXT, serves=TEXT),
    symbol=("ids", INTEGERS),
    polynomials=("rows", POLYNOMIALS),
)
PROBLEM = record(
    "problem",
    partial(partial, problem.Problem),  # it waits for the model's declarations and origins
    symbols=SYMBOLS,
    objective=POLYNOMIALS,
    pairwise=list_of(PAIRWISE),
    atoms=("nodes", list_of(ATOMS)),
    conditions=CONDITIONS,
    caveats=list_of(record("caveat", problem.Caveat, label=TEXT, reason=TEXT, error=NUMBER)),
    derived=list_of(DERIVED),
)

# Its lowering

SLOTS = record(
    "slots",
    program.Slots,
    purpose=column_of(PURPOSE),
    **PLACE,
    factor=POLYNOMIALS,
    given=BOOLEANS,
    weight=POLYNOMIALS,
)
BLOCK = record(
    "block",
    program.Block,
    polynomials=("rows", POLYNOMIALS),
    squared=BOOLEAN,
    gain=NUMBERS,
    slot=INTEGERS,
    origin=INTEGERS,
)
RULE = record(
    "rule",
    program.Rule,
    symbol=("ids", INTEGERS),
    target=("rows", POLYNOMIALS),
    by_sign=("sign", BOOLEAN),
    saving=optional(NUMBERS),
    cost=optional(NUMBERS),
    slot=optional(INTEGERS),
)
NEEDS = record(
    "needs",
    program.Needs,
    slot=INTEGERS,
    atom=INTEGERS,
    shared=BOOLEANS,
    lower=NUMBERS,
    upper=NUMBERS,
    step=NUMBERS,
    on_grid=BOOLEANS,
    overrun=NUMBERS,
)
APPLICATION = record(
    "application",
    program.Application,
    lowering=LOWERING,
    atom=INTEGERS,
    **PLACE,
    sign=NUMBERS,
    constants=map_of(NUMBERS),
    symbols=("numbers", map_of(INTEGERS)),
    slots=map_of(INTEGERS),
)
MULTIPLIERS = record(
    "multipliers",
    program.Multipliers,
    condition=("index", INTEGERS),
    residual=("n", POLYNOMIALS),
    step=NUMBERS,
    equal=BOOLEANS,
    room=INTEGERS,
    value=NUMBERS,
)
PROGRAM = record(
    "program",
    partial(partial, program.Program),  # it waits for the model's problem and origins
    symbols=SYMBOLS,
    auxiliaries=(
        "added",
        record("auxiliaries", program.Added, **PLACE, name=TEXTS, owner=INTEGERS, position=INTEGERS),
    ),
    slots=SLOTS,
    blocks=list_of(BLOCK),
    rules=list_of(RULE),
    ranges=INTERVALS,
    relaxed_ranges=("relaxed", INTERVALS),
    atom_values=("values", POLYNOMIALS),
    own_error=("rounding", NUMBERS),
    total_error=("drift", NUMBERS),
    enforcement=record(
        "enforcement",
        program.Enforcement,
        least=NUMBERS,
        violation=NUMBERS,
        feasible_cost=NUMBERS,
        restated=BOOLEANS,
        merged=BOOLEANS,
        grouped=BOOLEANS,
    ),
    products=(
        "reliance",
        record("products", program.Reliance, slot=INTEGERS, row=INTEGERS, coefficient=("coef", POLYNOMIALS)),
    ),
    needs=NEEDS,
    multipliers=MULTIPLIERS,
    applications=list_of(APPLICATION),
    provisional=BOOLEAN,
)

# The bits and their coefficients

BITS = record(
    "bits",
    SimpleNamespace,
    labels=list_of(LABEL),
    width=INTEGERS,
    worth=NUMBERS,
    constant=NUMBERS,
    viewed=INTEGERS,
)
MATRIX = record("matrix", _square_matrix, data=NUMBERS, indices=INTEGERS, indptr=INTEGERS)
SHARES = record(
    "shares",
    Provenance,
    part=("label", INTEGERS),
    bit=INTEGERS,
    fields=("linear", NUMBERS),
    couplings=("upper", MATRIX),
)
QUANTIZATION = record(
    "quantization",
    partial(partial, Quantization),  # it waits for the number of bits
    precision=("bits", INTEGER),
    scale=NUMBER,
    shares=SHARES,
    offset=NUMBER,
    weights=NUMBERS,
    rounded_slots=("too_wide", INTEGERS),
    guarantee=record("guarantee", Guarantee, error=NUMBER, proven=BOOLEAN, reasons=list_of(TEXT)),
    placement=optional(
        record("placement", Placement, nodes=list_of(LABEL), bit=INTEGERS, strength=NUMBERS, safe=NUMBERS)
    ),
)

# The model

COMPILED: dict[str, Any] = {
    "origins": list_of(ORIGIN),
    "problem": PROBLEM,
    "written": optional(PROBLEM),
    "program": PROGRAM,
    "bits": BITS,
    "weights": optional(NUMBERS),
    "overrides": map_of(NUMBERS),
}
TIGHTENING = record(
    "tightening",
    partial(partial, Tightening),  # it waits for its source to be assembled
    source=record("source", SimpleNamespace, **COMPILED),
    map=record("affine", Affine, source=INTEGERS, scale=INTEGERS, offset=INTEGERS, steps=INTEGERS),
    keeps=choice("keeps", optimum=Keeps.OPTIMUM, feasible=Keeps.FEASIBLE),
    error=NUMBER,
    incumbent=optional(NUMBER),
    proof=optional(
        record("proof", GapProof, attained=NUMBER, stake=NUMBERS, priced=BOOLEANS, margin=NUMBERS)
    ),
    savings=list_of(record("saving", Saving, step=TEXT, variables=INTEGER, conditions=INTEGER, bits=INTEGER)),
    notes=list_of(TEXT),
)
NUMBER_OR_NAN = Type(
    "number or null",
    lambda item, archive: None if np.isnan(item) else NUMBER.write(item, archive),
    lambda stored, archive: np.nan if stored is None else NUMBER.read(stored, archive),
)
CALL = record(
    "call",
    lambda **fields: Call(**fields, info={}),  # what a sampler reports may be any object
    call=INTEGER,
    qubo=TEXT,
    bits=INTEGER,
    couplings=INTEGER,
    feasible=NUMBER,
    objective=NUMBER_OR_NAN,
    best=NUMBER_OR_NAN,
    sampler_seconds=NUMBER,
    own_seconds=NUMBER,
)
MODEL = record(
    "model",
    SimpleNamespace,
    format=TEXT,
    version=INTEGER,
    declarations=list_of(DECLARATION),
    **COMPILED,
    fixed=INTEGERS,
    max_terms=INTEGER,
    quantization=optional(QUANTIZATION),
    tightening=optional(TIGHTENING),
    factor=NUMBER,
    tuning=optional(record("tuning", Tuning, weights=NUMBERS, calls=list_of(CALL), chosen=INTEGER)),
)
