"""The compiled model: a thin face over the packages that do the work.

What lies off the way to a BQM is imported where it is used, so that a script pays only for what it calls.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import dimod
import numpy as np

from qdsl.errors import DEFAULT_MAX_BYTES, QdslError, term_limit
from qdsl.extraction.extract import extract
from qdsl.ir.arrays import Array
from qdsl.language.expression import Expr
from qdsl.language.graph import collection_paused
from qdsl.language.variables import positive_integer
from qdsl.reductions.cut_off import is_sealed, warn_if_cut_off
from qdsl.reductions.infeasibility import OffGridError
from qdsl.results import samples
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.exports import Bqm, Dicts, Pauli
from qdsl.targets.qubo.reweighting import checked_factor
from qdsl.typing import Assignment, Data, Feed, Ising, Qubo, Sampler, Samples, Vartype
from qdsl.weights.guarantee import Guarantee

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pyqubo
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array

    from qdsl.formats.atomic import PathLike
    from qdsl.hardware.machines import Machine
    from qdsl.reports.derivation import Derivation
    from qdsl.reports.explain import Explanation
    from qdsl.reports.precision.report import PrecisionReport
    from qdsl.reports.terms import Terms
    from qdsl.results.history import History
    from qdsl.results.result import Result
    from qdsl.results.solution import Solution
    from qdsl.results.sweep import Sweep
    from qdsl.typing import Value


def compile_expression(expr: Expr, max_terms: float) -> Model:
    if isinstance(max_terms, float) and max_terms.is_integer():
        max_terms = int(max_terms)
    with term_limit(limit := positive_integer(max_terms, "max_terms")), collection_paused():
        build = partial(Compiled.of, max_terms=limit, overrides={}, held=np.zeros(0, dtype=np.int64))
        try:
            problem = extract(expr)
            if not is_sealed(expr):
                warn_if_cut_off(problem.catalog, "a model that was changed")
            return Model(build(problem))
        except OffGridError:
            from qdsl.targets.regridding import on_fitted_grids

            if (compiled := on_fitted_grids(expr, build)) is None:
                raise
            return Model(compiled)


def load(path: PathLike, *, max_bytes: int = DEFAULT_MAX_BYTES) -> Model:
    """The model that ``Model.save`` wrote. Nothing in the file is run, and at most ``max_bytes`` unpacked.

    >>> import tempfile
    >>> from qdsl import Integer
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Integer("n", 0, 3).compile().save(f"{folder}/n.qdsl")
    ...     int(load(f"{folder}/n.qdsl").decode({"n.bit0": 0, "n.bit1": 1}).best["n"])
    2
    """
    from qdsl.formats import storage

    return Model(storage.load(path, max_bytes))


class Model:
    """A QUBO, with the problem that it stands for. ``H.compile()`` makes one, and nothing changes it.

    >>> from qdsl import Binary, Const, OneHot
    >>> x = Binary("x", shape=3)
    >>> model = (x @ [3, 1, 2] + Const(OneHot(x))).compile()
    >>> model.solve(seed=0).best[x]
    array([0, 1, 0])
    """

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled

    def __repr__(self) -> str:
        from qdsl.reports.summary import summary

        return summary(self._compiled)

    def _repr_html_(self) -> str:
        from qdsl.reports.summary import html_summary

        return html_summary(self._compiled)

    @property
    def variables(self) -> list[Hashable]:
        """The bits' labels, in column order.

        >>> from qdsl import Binary, Integer
        >>> (Binary("a") + Integer("n", 0, 3)).compile().variables
        ['a', 'n.bit0', 'n.bit1']
        """
        return list(self._compiled.layout.labels)

    @property
    def num_variables(self) -> int:
        """The number of bits, auxiliary ones included.

        >>> from qdsl import Integer
        >>> Integer("n", 0, 7).compile().num_variables
        3
        """
        return self._compiled.layout.size

    @cached_property
    def num_interactions(self) -> int:
        """The number of non-zero couplings. With a placeholder unbound, the number at a typical value.

        >>> from qdsl import Binary
        >>> (Binary("x", shape=4).sum() ** 2).compile().num_interactions
        6
        """
        return int(self._compiled.at_typical_values().coefficients(spin=False).upper.nnz)

    @property
    def weights(self) -> dict[str, Value]:
        """Each label's weight in force, or one for each element where they differ. NaN waits for ``bind``.

        That of degree reduction, and its like, is listed once ``reweight`` has set it.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> (3 * Const(OneHot(q), "rows", weight=[1, 2])).compile().weights
        {'rows': array([3., 6.])}
        """
        from qdsl.reports.summary import weights_by_label

        return weights_by_label(self._compiled)

    @property
    def labels(self) -> dict[str, str]:
        """The label of each part of H, by the title that reports show. They differ where a label has a hash.

        Methods that take a label take its title too.

        >>> from qdsl import Binary, Const
        >>> Const(Binary("x", shape=9) @ np.arange(9) <= 20).compile().labels
        {'objective': 'objective', 'x @ [9...] <= 20': 'x @ [9...] <= 20#...'}
        """
        return dict(self._compiled.program.labels.titles.labels)

    @property
    def guarantee(self) -> Guarantee:
        """What holds for certain of the QUBO's ground states, and why.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> (q[0, 0] + Const(OneHot(q))).compile().guarantee.exact
        True
        """
        return self._compiled.guarantee

    @property
    def scale(self) -> float:
        """What ``quantize`` multiplied the energy by, and 1.0 for any other model.

        >>> from qdsl import Spin
        >>> (0.5 * Spin("s")).compile().quantize(4).scale
        14.0
        """
        return self._compiled.scale

    @property
    def tuning(self) -> History:
        """A row for each call that ``tune`` made, and none if the model was not tuned.

        >>> from qdsl import Binary, Const, OneHot
        >>> x = Binary("x", shape=3)
        >>> model = (x @ [3, 1, 2] + Const(OneHot(x))).compile()
        >>> len(model.tuning), len(model.tune(dimod.ExactSolver(), calls=3).tuning)
        (0, 3)
        """
        from qdsl.results.history import History

        return History(self._compiled.tuning.calls if self._compiled.tuning else ())

    # New models

    def bind(self, /, **values: Data) -> Model:
        """With placeholders filled in, by name. Derived weights and the guarantee follow.

        The bits stay the same, unless a placeholder inside an atom or a condition gets a fraction or
        shares it with data that lie on no grid, or its value must cancel against large numbers. An atom that
        has one as its parameter, such as the delta of ``Huber``, gets its bits only now.

        >>> from qdsl import Binary, Placeholder
        >>> (Placeholder("price") * Binary("a")).compile().bind(price=3).to_qubo()
        ({('a', 'a'): 3.0}, 0.0)
        """
        return Model(self._bound(values))

    def _bound(self, values: Feed) -> Compiled:
        if not values:
            return self._compiled
        return self._compiled.fixed(*samples.placeholder_values(self._compiled.problem, values))

    def reweight(
        self, weights: Mapping[str, Data | Any] | None = None, *, factor: float | None = None
    ) -> Model:
        """With any of the weights that ``print`` shows replaced. The guarantee is judged again.

        - ``weights`` has a number, or an array with an entry per element, by label. In a key that is no
          label, a trailing ``*`` is a wildcard. A label beats a pattern, and a longer pattern a shorter.
        - ``factor`` multiplies every weight that was derived or tuned, and none that was given.

        >>> from qdsl import Binary, Const
        >>> a, b = Binary("a"), Binary("b")
        >>> model = (Const(a + b == 1, "one") + Const(a <= b, "order") - 10 * a - 10 * b).compile()
        >>> model.reweight({"one": 5}).guarantee.proven
        False
        >>> model.weights, model.reweight({"or*": 3}, factor=0.5).weights
        ({'one': 11.0, 'order': 1.0}, {'one': 5.5, 'order': 3.0})
        """
        if weights is None and factor is None:
            raise QdslError("reweight needs a dict from labels to weights, a factor, or both")
        overrides = samples.weight_values(self._compiled.program, {} if weights is None else weights)
        return Model(self._compiled.reweighted(overrides, 1.0 if factor is None else checked_factor(factor)))

    def fix(self, values: Assignment) -> Model:
        """With variables or elements held at values. Solutions still show them.

        A key of ``values`` is a variable, a part of an array of them, or a name.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=3)
        >>> x.sum().compile().fix({x[1]: 1}).solve(seed=0).best[x]
        array([0, 1, 0])
        """
        problem = self._compiled.written.problem
        warn_if_cut_off(problem.catalog, "a model with variables fixed")
        ids, index = samples.assignment(problem, values)
        held = problem.catalog.symbols().value_at(ids, index[:, None])[:, 0]
        samples.check_fixed(problem, self._compiled.held, ids, held)
        return Model(self._compiled.fixed(ids, held))

    def tighten(
        self,
        keep: Literal["optimum", "feasible"] = "optimum",
        *,
        incumbent: Solution | Assignment | None = None,
        time_limit: float | None = None,
        seed: int | None = 0,
    ) -> Model:
        """With fewer bits and gentler weights, from presolve and the linear relaxation. It is as exact.

        - ``keep="optimum"`` may remove assignments that cannot beat the best one known, so long as an
          optimum remains. ``keep="feasible"`` removes no feasible assignment.
        - ``incumbent`` is a feasible solution, or a dict of values: the better it is, the more is gained.
          Without one, the built-in solver looks for one, with ``seed``.
        - ``time_limit`` is in seconds. Steps that it leaves no time for are skipped.

        Printing the result says what each step saved.

        >>> from qdsl import Const, Integer
        >>> n = Integer("n", 0, 1000)
        >>> model = (Const(n <= 3) - n).compile()
        >>> model.num_variables, model.tighten("feasible").num_variables
        (11, 2)
        """
        from qdsl.tightening.driver import tighten

        return Model(tighten(self._compiled, keep, incumbent, time_limit, seed))

    def tune(
        self, sampler: Sampler, *, calls: int = 20, seed: int | None = None, **sampler_args: object
    ) -> Model:
        """The one QUBO, of up to ``calls`` that are tried, on which ``sampler`` found the best objective.

        The first is this model's own. The others have weights and multipliers that are fitted to the samples
        before them, and are seldom proven. Given weights stay. ``tuning`` lists the calls.

        - ``seed`` makes the result repeatable, where the sampler takes one.
        - ``num_reads`` is per call, and 10 by default. ``time_limit`` is in seconds, for all the calls.
        - ``executor`` takes the last calls, which try the best few QUBOs again and are independent.
        - Other keywords go to the sampler.

        >>> import neal
        >>> from qdsl import Binary, Const
        >>> x, (worth, size) = Binary("x", shape=40), np.random.default_rng(0).integers(1, 500, (2, 40))
        >>> model = (Const(size @ x <= 4000) - worth @ x).compile()
        >>> tuned = model.tune(neal.SimulatedAnnealingSampler(), calls=8, seed=0)
        >>> tuned.tuning[-1].best < tuned.tuning[0].objective, tuned.guarantee.proven
        (True, False)
        """
        from qdsl.tuning.driver import tune

        return Model(tune(self._compiled, sampler, calls, seed, sampler_args))

    def quantize(
        self,
        bits: int | str | Machine,
        seed: int | None = None,
        *,
        rounding: Literal["nearest", "unbiased"] | None = None,
        embedding: Mapping[Any, Iterable[Hashable]] | None = None,
    ) -> Model:
        """With Ising h and J that are integers within ±(2^(bits−1) − 1), and weights derived for them.

        - A ``Machine`` or its name, in place of ``bits``, gives its own form and widths. If it has a graph,
          the new model's bits are its nodes, in chains: those of ``embedding``, or else minorminer's.
        - ``rounding`` is left out for whichever gives this model the better ground states. If exact
          penalties would crowd out the objective, it may round those too, where enumeration proves the
          result. It gives up a proof only to keep the objective from rounding to 0, and then warns.
        - ``seed`` makes the rounding repeatable.

        On feasible points its energy is ``scale`` times this model's, up to the rounding, which its
        guarantee counts. It warns where the bits cannot hold the penalties, and says how many would.
        Unproven weights from ``tune`` stay, and are rounded too.

        >>> from qdsl import Binary, Const, OneHot
        >>> x = Binary("x", shape=3)
        >>> small = (x @ [3.1, 0.7, 2.9] + Const(OneHot(x), weight=1000)).compile().quantize(4, seed=0)
        >>> small.guarantee.proven, small.solve(seed=0).best.objective
        (True, 0.7)
        """
        from qdsl.hardware.quantize import quantize

        return Model(quantize(self._compiled.to_quantize, bits, seed, rounding, embedding))

    # Exports

    def to_arrays(
        self, vartype: Vartype = "BINARY", *, feed_dict: Feed = None
    ) -> tuple[Array, csr_array, float]:
        """Linear terms, a strictly upper-triangular CSR matrix, and the offset.

        ``vartype`` is "BINARY" or "SPIN". Here and in the other exports, ``feed_dict`` binds placeholders.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> linear, upper, offset = model.to_arrays()
        >>> linear.tolist(), upper.toarray().tolist(), offset
        ([1.0, 0.0], [[0.0, 4.0], [0.0, 0.0]], 0.0)
        """
        linear, upper, offset = self._bound(feed_dict).coefficients(samples.is_spin(vartype))
        return linear, upper, offset

    def to_bqm(
        self, vartype: Vartype = "BINARY", index_label: bool = False, feed_dict: Feed = None
    ) -> dimod.BQM:
        """A dimod model. With ``index_label`` its variables are the columns 0, 1, ….

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> float(model.to_bqm("SPIN").energy({"a": 1, "b": 1}))
        5.0
        """
        return Bqm(samples.is_spin(vartype), index_label).write(self._bound(feed_dict))

    def to_qubo(self, index_label: bool = False, feed_dict: Feed = None) -> Qubo:
        """``(Q, offset)``, with every bit on the diagonal. ``index_label`` is as in ``to_bqm``.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> model.to_qubo()
        ({('a', 'a'): 1.0, ('b', 'b'): 0.0, ('a', 'b'): 4.0}, 0.0)
        """
        linear, couplings, offset = Dicts(spin=False, index_label=index_label).write(self._bound(feed_dict))
        return {(label, label): bias for label, bias in linear.items()} | couplings, offset

    def to_ising(self, index_label: bool = False, feed_dict: Feed = None) -> Ising:
        """``(h, J, offset)``, with s = 2x − 1. ``index_label`` is as in ``to_bqm``.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> model.to_ising()
        ({'a': 1.5, 'b': 1.0}, {('a', 'b'): 1.0}, 1.5)
        """
        return Dicts(spin=True, index_label=index_label).write(self._bound(feed_dict))

    def to_polynomial(self, vartype: Vartype = "BINARY", *, feed_dict: Feed = None) -> dimod.BinaryPolynomial:
        """H at its full degree: the QUBO's energy with no product bits, and with the same guarantee.

        A constant stands under ``frozenset()``. ``decode`` takes its samples.

        >>> from qdsl import Binary
        >>> model = (2 * Binary("x", shape=3).prod() + 1).compile()
        >>> model.num_variables, {tuple(sorted(term)): c for term, c in model.to_polynomial().items()}
        (4, {(): 1.0, ('x[0]', 'x[1]', 'x[2]'): 2.0})
        """
        from qdsl.targets.polynomial import Polynomial

        return Polynomial(samples.is_spin(vartype)).write(self._bound(feed_dict))

    def to_pauli(self, *, feed_dict: Feed = None) -> list[tuple[str, list[int], float]]:
        """The QUBO's non-zero Pauli terms, as Qiskit's ``SparsePauliOp.from_sparse_list`` takes them.

        Qubit i is column i, and its state 1 is the bit at 1.

        >>> from qdsl import Binary
        >>> (Binary("a") + 4 * Binary("a") * Binary("b")).compile().to_pauli()
        [('', [], 1.5), ('Z', [0], -1.5), ('Z', [1], -1.0), ('ZZ', [0, 1], 1.0)]
        """
        return Pauli().write(self._bound(feed_dict))

    def to_pyqubo(self, compile: bool = True) -> pyqubo.Model | pyqubo.Base:
        """A ``pyqubo.Model``, with constraints under their labels and placeholders left for ``feed_dict``.

        With ``compile=False`` it is a PyQUBO expression to add to another. The labels of its auxiliary bits
        then end in a hash of the model, so that two such terms never share one by accident. Multiply it
        only by positive numbers.

        >>> import pyqubo
        >>> from qdsl import Binary, ReLU
        >>> over = ReLU(Binary("a") + Binary("b") - 1).compile().to_pyqubo(compile=False)
        >>> bqm = (-2 * pyqubo.Binary("a") - 3 * pyqubo.Binary("b") + 5 * over).compile().to_bqm()
        >>> float(dimod.ExactSolver().sample(bqm).first.energy)
        -3.0
        """
        from qdsl.interop import pyqubo_out

        return pyqubo_out.to_pyqubo(self._compiled, compile)

    def to_cqm(self, *, feed_dict: Feed = None) -> dimod.CQM:
        """A dimod CQM: constraints as constraints and integers as integers, with no weight or slack.

        A ``Real`` named ``w`` becomes the integer ``w.step``, which counts steps from its lower bound, and a
        ``Choice`` named ``c`` the integer ``c.position``.

        >>> from qdsl import Const, Integer
        >>> n = Integer("n", 0, 9)
        >>> cqm = (Const(2 * n <= 7, "cap") - n).compile().to_cqm()
        >>> list(cqm.variables), list(cqm.constraints)
        (['n'], ['cap'])
        """
        from qdsl.targets.cqm import Cqm

        return Cqm().write(self._bound(feed_dict).written)

    def write_qubo(self, path: PathLike) -> None:
        """Write the QUBO in qbsolv's format, at full precision, with labels and offset in comments.

        >>> import tempfile
        >>> from qdsl import Binary, read_qubo
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (0.1 * Binary("a") + 2).compile().write_qubo(f"{folder}/a.qubo")
        ...     read_qubo(f"{folder}/a.qubo").compile().to_qubo()
        ({('a', 'a'): 0.1}, 2.0)
        """
        from qdsl.formats import qbsolv

        qbsolv.write_qubo(self._compiled, path)

    def write_lp(
        self, path: PathLike, *, quadratic: bool = False, feed_dict: Feed = None
    ) -> dict[Hashable, str]:
        """Write the constrained problem as an LP file, with no penalty. A path that ends in .gz is gzipped.

        Atoms, logic and products become linear rows. With ``quadratic=True`` the objective keeps its products
        of two variables, for a solver that takes them. A ``Real`` named ``w`` keeps its grid, by a row that
        ties it to the integer ``w.step``. The result has the file's name for each label that it cannot hold.

        >>> import tempfile
        >>> from qdsl import Const, Integer, read_lp
        >>> n = Integer("n", 0, 9, shape=2)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (Const(n @ [2, 3] <= 7, "cap") - n @ [3, 5]).compile().write_lp(f"{folder}/n.lp")
        ...     read_lp(f"{folder}/n.lp").compile().solve("highs").best.objective
        {'n[0]': 'n(0)', 'n[1]': 'n(1)'}
        -11.0
        """
        from qdsl.formats.lp.writing import ModelFile

        return ModelFile(path, "lp", quadratic).write(self._bound(feed_dict).written)

    def write_mps(
        self, path: PathLike, *, quadratic: bool = False, feed_dict: Feed = None
    ) -> dict[Hashable, str]:
        """The same as ``write_lp``, in free MPS, whose names may hold anything but spaces.

        >>> import tempfile
        >>> from qdsl import Integer, read_mps
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Integer("spare parts", 2, 9).compile().write_mps(f"{folder}/n.mps.gz")
        ...     read_mps(f"{folder}/n.mps.gz").compile().solve("highs").best.objective
        {'spare parts': 'spare_parts'}
        2.0
        """
        from qdsl.formats.lp.writing import ModelFile

        return ModelFile(path, "mps", quadratic).write(self._bound(feed_dict).written)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, whole or not at all, for ``load``. A ``Function`` goes as its table.

        >>> import tempfile
        >>> from qdsl import Integer
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Integer("n", 0, 3).compile().save(f"{folder}/n.qdsl")
        ...     load(f"{folder}/n.qdsl").variables
        ['n.bit0', 'n.bit1']
        """
        from qdsl.formats import storage

        storage.save(self._compiled, path)

    # Inspection

    def terms(
        self, vartype: Vartype = "BINARY", origin: str | None = None, variable: Expr | Hashable = None
    ) -> Terms:
        """The QUBO as a table, a row per origin of each term; of one origin or variable, if given.

        ``origin`` is the label of a part of H. ``variable`` is a variable, its name or a bit's label.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> list(model.terms(variable="b"))
        [Term(u='a', v='b', coefficient=4.0, origin='objective')]
        """
        from qdsl.reports.terms import Terms

        return Terms(self._compiled, samples.is_spin(vartype), origin, variable)

    def explain(
        self, u: Expr | Hashable, v: Expr | Hashable = None, vartype: Vartype = "BINARY"
    ) -> Explanation:
        """Which parts of H add up to a coefficient, and what its bits stand for.

        ``u`` and ``v`` are bits, as labels or as variables. Without ``v`` it is the linear term of ``u``.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> model.explain("a", "b").parts
        {'objective': 4.0}
        """
        from qdsl.reports.explain import explain

        return explain(self._compiled, u, v, samples.is_spin(vartype))

    def derivation(self, label: str | None = None) -> Derivation:
        """The formula after each pass, for every part of H or for one.

        >>> from qdsl import Binary, Const
        >>> model = Const(Binary("a") + Binary("b") == 1, "one", weight=3).compile()
        >>> model.derivation("one").steps[0].expr
        3*(a + b - 1)**2
        """
        from qdsl.reports.derivation import Derivation

        return Derivation(self._compiled, label)

    def precision(
        self,
        target: str | Machine | Sampler | None = None,
        *,
        bits: int | None = None,
        embedding: Mapping[Any, Iterable[Hashable]] | None = None,
        chain_strength: float | Mapping[Any, float] | Callable[..., object] | None = None,
        noise: Data | None = None,
    ) -> PrecisionReport:
        """What a machine would lose, which part of H is to blame, and the remedies.

        ``target`` is a machine's name, a ``Machine`` or a D-Wave sampler, to which nothing is sent.
        ``bits``, in its place, is a digital machine of that width.
        ``embedding`` and ``chain_strength`` are as in dwave-system; ``noise`` replaces an analog machine's.

        >>> from qdsl import Spin
        >>> model = (Spin("a") + 0.01 * Spin("b")).compile()
        >>> model.precision(bits=5).lost, model.precision(bits=7).ok
        (1, True)
        """
        from qdsl.hardware.device import Device
        from qdsl.reports.precision.report import PrecisionReport

        return PrecisionReport(self._compiled, Device.of(target, bits, embedding, chain_strength, noise))

    def plot(self, vartype: Vartype = "BINARY", ax: Axes | None = None) -> Figure:
        """A heat map of the coefficients with the blocks of bits named, as a matplotlib figure.

        It is drawn on ``ax``, if that is given.

        >>> from qdsl import Binary
        >>> (Binary("x", shape=3).sum() ** 2).compile().plot().axes[0].get_title()
        '3 bits, 3 couplings'
        """
        from qdsl.reports.precision.plots import heat_map

        spin = samples.is_spin(vartype)
        figure: Figure = heat_map(self._compiled, self._compiled.coefficients(spin), spin, ax)
        return figure

    # Solutions

    def solve(
        self,
        sampler: Sampler | dimod.PolySampler | Literal["highs"] | None = None,
        *,
        seed: int | None = None,
        num_reads: int | None = None,
        time_limit: float | None = None,
        initial: Result | Solution | Assignment | Samples | None = None,
        polish: bool | None = None,
        executor: Executor | None = None,
        calls: int | None = None,
        max_bits: int | None = None,
        precision: int | None = None,
        refine: bool | None = None,
        distinct: int | None = None,
        exclude: Result | Solution | Sequence[Solution] | Assignment | Samples | None = None,
        **sampler_args: object,
    ) -> Result:
        """Minimise, with the built-in annealer, any dimod sampler, or HiGHS.

        - A small model is enumerated, unless ``num_reads``, ``sweeps`` or ``initial`` is given.
        - ``"highs"`` solves the problem as written, and proves its answer. It raises ``InfeasibleError`` if
          nothing is feasible.
        - A ``dimod.PolySampler`` is sent ``to_polynomial()``.
        - ``seed`` makes the result repeatable, where the sampler takes one.
        - ``num_reads`` is the number of independent runs, and ``time_limit`` is in seconds.
        - ``initial`` is where to start: a solution, a result, a dict of variables' values, or samples.
        - ``polish=True`` repairs and improves a sampler's output, which is otherwise left as it came.
        - ``executor`` spreads the reads, or independent calls, over its workers.
        - ``calls`` is the most times that the sampler is called, 1 by default. Each call gets a QUBO that is
          built from the samples before it, and ``num_reads`` reads. See the result's ``history``.
        - ``max_bits`` caps the variables of each QUBO, and ``precision`` the width of its Ising h and J.
        - ``refine=True`` lets a ``Real`` leave its grid, for ever finer ones round the best point.
        - ``distinct`` asks for that many of the best feasible solutions, no two with the same values.
        - ``exclude`` holds assignments that are not to be returned, given as ``initial`` is.
        - Other keywords go to the sampler. The built-in annealer takes ``sweeps``.

        >>> from qdsl import Integer
        >>> n = Integer("n", 0, 9)
        >>> int(((n - 6.8) ** 2).compile().solve(seed=0).best[n])
        7
        """
        from qdsl.solve.driver import solve

        if distinct not in (None, 1) or exclude is not None:
            warn_if_cut_off(self._compiled.problem.catalog, "a search for other solutions")
        loop = {"calls": calls, "max_bits": max_bits, "precision": precision, "refine": refine}
        ours = loop | {"distinct": distinct, "exclude": exclude}
        extra = sampler_args | {name: value for name, value in ours.items() if value is not None}
        return solve(self._compiled, sampler, seed, num_reads, time_limit, initial, polish, executor, extra)

    def sweep(
        self,
        sampler: Sampler | Literal["highs"] | None,
        grid: Mapping[str, Iterable[Data]],
        *,
        target: float | Iterable[float] | None = None,
        **solve_args: object,
    ) -> Sweep:
        """A table of how ``sampler`` does at every combination of some weights and placeholders' values.

        - ``grid`` has a list of values for each key: a placeholder's name, or a label as in ``reweight``.
        - ``target`` is the objective that counts as success, or one for each point. By default it is the
          best seen at any point that has the same objective and conditions.
        - ``precision`` is a width, or a list to sweep, with None for no rounding. Unlike in ``solve``, the
          weights stay: the Ising h and J are scaled to fill the width, and rounded to nearest.
        - Other keywords go to each ``solve``, and ``num_reads`` is 100 by default.

        >>> import neal
        >>> from qdsl import Binary, Const
        >>> x = Binary("x", shape=3)
        >>> model = (Const(x.sum() == 1, "one") - x @ [30, 10, 20]).compile()
        >>> swept = model.sweep(neal.SimulatedAnnealingSampler(), {"one": [1, 40]}, seed=0)
        >>> [point.feasible > 0.5 for point in swept]
        [False, True]
        """
        from qdsl.tuning.sweep import sweep

        return sweep(self._compiled, sampler, grid, target, solve_args)

    def conflict(self, time_limit: float | None = None) -> dict[str, list[Any]] | None:
        """Conditions that cannot hold together, none of them spare, or None if an assignment is feasible.

        They come as in ``Solution.broken``. It is an error if there is no answer in ``time_limit`` seconds.

        >>> from qdsl import Binary, Const
        >>> x = Binary("x", shape=4)
        >>> H = Const(x.sum() >= 3, "three") + Const(x[::2] + x[1::2] <= 1, "pair") + Const(x[0] <= x[2])
        >>> H.compile().conflict()
        {'three': [()], 'pair': [0, 1]}
        """
        from qdsl.solve.conflict import find_conflict

        return find_conflict(self._compiled.written, time_limit)

    def decode(self, samples: Samples, vartype: Vartype | None = None) -> Result:
        """A ``Result`` from samples, whose bits are left as they are.

        A SampleSet or its rows, dicts, a DataFrame and a Series are read by label; an array, or the labels
        0, 1, …, in column order. Samples of the variables' values, such as a CQM's, get their auxiliary bits.
        Without a ``vartype``, samples that hold a −1 are spins.

        >>> from qdsl import Binary
        >>> model = (Binary("a") + 4 * Binary("a") * Binary("b")).compile()
        >>> model.decode({"a": 1, "b": 1}).best.objective
        5.0
        """
        from qdsl.results.result import Result

        return Result.of_samples(self._compiled, samples, vartype)

    def decode_counts(self, counts: Mapping[str, int], *, first_bit: Literal["left", "right"]) -> Result:
        """A ``Result`` from a gate machine's counts of bit strings.

        ``first_bit`` is the end of a string at which qubit 0 stands: "right" for Qiskit.

        >>> from qdsl import Binary
        >>> model = (Binary("b") - Binary("a")).compile()
        >>> best = model.decode_counts({"01": 70, "10": 30}, first_bit="right").best
        >>> best.objective, best.num_occurrences
        (-1.0, 70)
        """
        from qdsl.results.reader import counted_bits
        from qdsl.results.result import Result

        return Result(self._compiled, *counted_bits(counts, first_bit, self._compiled.layout))

    def encode(self, values: Assignment) -> dict[Hashable, int]:
        """Every bit for these values of the variables, with the auxiliary bits at their best.

        >>> from qdsl import Integer
        >>> n = Integer("n", 0, 7)
        >>> n.compile().encode({n: 6})
        {'n.bit0': 0, 'n.bit1': 1, 'n.bit2': 1}
        """
        compiled, written = self._compiled, self._compiled.written
        bits = compiled.encode(samples.full_assignment(written.problem, written.layout, values, written.held))
        return dict(zip(compiled.layout.labels, bits[0].tolist(), strict=True))
