"""From an expression graph to polynomials, with a symbol for each variable, atom and constraint.

Scalar sums stay Python lists until many can become one array, and array operations stay factored.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, filterfalse, groupby, repeat
from typing import Any

import numpy as np

from qdsl.errors import check_size
from qdsl.extraction.brackets import find_brackets
from qdsl.extraction.conjunctions import MIN_COMPLEMENTS, Conjunction, misses
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.catalog import Catalog
from qdsl.ir.declaration import Declaration
from qdsl.ir.origins import Origin
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Symbols
from qdsl.ir.tensor import Factor, Tensor, Term
from qdsl.language import graph
from qdsl.language.atoms.base import Atom
from qdsl.language.atoms.distance import Distance
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const, ImportedConst, Stated, read_by_conditions
from qdsl.language.expression import Constant, Expr, Leaf, Product, Restated, Sum
from qdsl.language.monomials import (
    Factors,
    Monomials,
    Rest,
    entries_of,
    factors_among,
    factors_in,
    joined,
    packed,
    scaled,
    split,
    terms_of,
    triples,
)
from qdsl.language.operations import Einsum, Join, Operation, SparseProduct, Take

_FEW = 8  # a scalar sum this short multiplies an array without expanding it
_LINEAR = frozenset([Sum, Product, Restated])
_is_leaf = operator.attrgetter("_is_leaf")
_shape = operator.attrgetter("shape")


class _Run(Expr):
    """Scalar atoms and constraints over sums of leaves, as a loop writes them. A walk takes them as one."""

    __slots__ = ("leaves", "nodes")

    def __init__(self, nodes: list[Expr], leaves: list[Expr]) -> None:
        self.nodes, self.leaves = nodes, leaves


class Polynomials:
    """The value of every node under ``root``. Those in ``spelt_out`` are written in simpler ones."""

    def __init__(
        self, root: Expr, spelt_out: Container[Expr] = (), fitted: Sequence[Declaration] = ()
    ) -> None:
        self.origins = [Origin("objective", "objective")]
        self.atoms: list[Atom] = []
        self.consts: list[Const] = []
        self.stated: dict[Const, list[Stated]] = {}  # the rows of logic
        self.first: dict[Expr, int] = {}  # the first symbol of each atom and constraint
        self.depth: dict[Expr, int] = {}  # how many atoms deep each node is
        self._root, self._spelt_out = root, spelt_out
        self._operands: dict[Expr, Collection[Expr]] = {}
        self._monomials: dict[Expr, Monomials] = {}
        self._symbols: dict[Any, int] = {None: ONE}
        self._tensors: dict[Expr, Tensor] = {}
        self._leaves: dict[Any, None] = {}
        # A long root's monomials, their distinct entries, and where each entry is among those.
        self._numbered: tuple[Monomials | None, list[Rest], Array | slice] = None, [], slice(None)
        self._brackets: dict[Expr, Expr] = {}

        nodes = graph.postorder(root, self._expand, skip=self._operands)
        self._leaves.update(dict.fromkeys(filter(_is_leaf, nodes)))
        declarations = dict.fromkeys(leaf.declaration for leaf in self._leaves)
        if any(each.code != Code.BIT and each.is_large for each in declarations):
            self._brackets, self._operands, self._monomials = find_brackets(root), {}, {}
            nodes = graph.postorder(root, self._expand, skip=self._operands)
        self.catalog = Catalog([*fitted, *declarations])
        kept = dict(zip(self.catalog.declarations, self.catalog.starts, strict=False))
        starts = {each: kept.get(each) or self.catalog.start(each) or 0 for each in declarations}
        self.size = self.catalog.starts[-1]
        for leaf in self._leaves:
            if leaf.shape:
                self._tensors[leaf] = Tensor.symbols(starts[leaf.declaration] + leaf.places)
            else:
                self._symbols[leaf] = starts[leaf.declaration] + leaf.places
        for node in filter(self._operands.__contains__, nodes):
            self._evaluate(node)

    def _expand(self, node: Expr) -> Iterable[Expr]:
        operands: Collection[Expr]
        if type(node) in _LINEAR:
            operands = factors = self._note(node, self._own_monomials(node))
            if not node.shape and all(map(_is_leaf, factors)):
                self._leaves.update(factors)
                return ()  # the common case in a loop: nothing to evaluate
            if not _LINEAR.isdisjoint(map(type, factors)):
                operands = self._note(node, self._flattened(node))
            if len(operands) > _FEW:
                self._operands[node] = operands
                return self._in_runs(operands)
        elif type(node) is _Run:
            operands = node.leaves
        elif node in self._spelt_out and isinstance(node, Atom | ImportedConst):
            operands = (node._by_kinks() if isinstance(node, Atom) else node._spelt_out(),)
            self._monomials[node] = [1.0, *operands, None]
        elif node._choices:
            operands = node._operands()
            self._monomials[node] = packed([1.0], [tuple(operands)])
        elif node._is_leaf:
            return ()
        elif isinstance(node, Const):
            operands = [node.residual]
            if (stated := self.stated.get(node) or node._stated()) is not None:
                self.stated[node], operands = stated, [each.residual for each in stated]
            if node.weight is not None:
                operands.append(node.weight)
        else:
            operands = self._bracketed(node.operands) if isinstance(node, Operation) else node._operands()
        self._operands[node] = operands
        return operands

    def _note(self, node: Expr, monomials: Monomials) -> dict[Expr, None]:
        """Keep a node's monomials, and give their factors."""
        self._monomials[node] = monomials
        if node is not self._root or len(monomials) <= 3 * _FEW:
            return factors_in(monomials)
        # Looking up a long sum's entries is most of the work, so the pass that finds them numbers them too.
        numbers: dict[Rest, int] = defaultdict(iter(range(len(monomials))).__next__)
        places = np.fromiter(
            operator.itemgetter(*entries_of(monomials))(numbers), np.intp, 2 * len(monomials) // 3
        )
        self._numbered = monomials, list(numbers), places
        return factors_among(numbers)

    def _in_runs(self, operands: Iterable[Expr]) -> Iterator[Expr]:
        """The walk reads this lazily, so each run is made in its turn, from the nodes not yet visited."""
        for may_run, group in groupby(operands, self._may_run):
            nodes = list(filterfalse(self._operands.__contains__, group))
            yield from self._as_run(nodes) if may_run and len(nodes) > _FEW else nodes

    def _may_run(self, node: Expr) -> bool:
        if isinstance(node, Const):
            return type(node.condition) is Condition and node not in self._spelt_out
        return isinstance(node, (Atom, Leaf)) and not node.shape and node not in self._spelt_out

    def _as_run(self, nodes: list[Expr]) -> list[Expr]:
        """The nodes as they are, unless all their operands are scalar sums of leaves."""
        members = list(filterfalse(_is_leaf, nodes))
        beneath = dict.fromkeys([each for node in nodes for each in node._operands() or (node,)])
        sums: list[Any] = list(filterfalse(_is_leaf, beneath))
        if not members or not {Sum, Product}.issuperset(map(type, sums)) or any(map(_shape, sums)):
            return nodes
        listed = [each.monomials for each in sums]
        factors = factors_in(reduce(operator.iadd, listed, []))
        if not all(map(_is_leaf, factors)):
            return nodes
        self._leaves.update(factors)
        self._monomials.update(zip(sums, listed, strict=True))
        self._operands.update(dict.fromkeys(members, ()))
        return [_Run(members, list(filter(_is_leaf, beneath)))]

    @cached_property
    def _in_conditions(self) -> set[Expr]:
        return read_by_conditions(self._root)

    def _bracketed(self, factors: Factors) -> Factors:
        return tuple(map(self._brackets.get, factors, factors)) if self._brackets else factors

    def _own_monomials(self, node: Any) -> Monomials:
        own: Monomials
        if type(node) is Restated:
            own = [1.0, node.meant if node.cancels or node in self._in_conditions else node.shown, None]
        else:
            own = node.monomials
        return packed(own[::3], map(self._bracketed, terms_of(own))) if self._brackets else own

    def _inner_sums(self, node: Expr) -> list[Any]:
        own = self._own_monomials(node)
        if _LINEAR.isdisjoint(map(type, own[1::3])):
            return []
        return [first for _, first, rest in triples(own) if rest is None and type(first) in _LINEAR]

    def _flattened(self, root: Expr) -> Monomials:
        """The monomials of nested sums, visiting each sum once however often it is used."""
        multiplier: dict[Any, float] = {root: 1.0}
        flat: Monomials = []
        for node in reversed(graph.postorder(root, self._inner_sums)):
            scale, own = multiplier[node], self._own_monomials(node)
            if _LINEAR.isdisjoint(map(type, factors_in(own))):
                flat += scaled(own, scale)
                continue
            for coef, first, rest in triples(own):
                if rest is None and type(first) in _LINEAR:
                    multiplier[first] = multiplier.get(first, 0.0) + scale * coef
                elif Product in map(type, term := joined(first, rest)):
                    coef, term = self._spliced(coef, term)
                    flat += scale * coef, *split(term)
                else:
                    flat += scale * coef, first, rest
        return flat

    def _spliced(self, coef: float, term: Factors) -> tuple[float, Factors]:
        """With the factors of nested products in their place."""
        factors, pending = [], list(term)
        while pending:
            if type(factor := pending.pop()) is Product:
                scale, first, rest = self._own_monomials(factor)
                coef, pending = coef * scale, [*pending, *joined(first, rest)]
            else:
                factors.append(factor)
        return coef, tuple(reversed(factors))

    def _evaluate(self, node: Expr) -> None:
        operands = self._operands[node]
        depth = max(map(self.depth.get, operands, repeat(0))) if operands else 0
        if node in self._monomials:
            if not all(map(self._symbols.__contains__, operands)):
                atoms = len(self.atoms)
                self._tensors[node] = self._sum(self._monomials.pop(node), node.shape)
                depth = max(depth, int(len(self.atoms) > atoms))
        elif type(node) is _Run:
            first = dict(zip(node.nodes, range(self.size, self.size + len(node.nodes)), strict=True))
            self.first |= first
            self._symbols |= first
            self.depth |= dict.fromkeys(first, 1)
            self.size += len(first)
            self.consts += [each for each in first if isinstance(each, Const)]
            self.atoms += [each for each in first if isinstance(each, Atom)]
        elif isinstance(node, (Atom, Const)):
            depth += 1
            self._add_symbols(node)
            if isinstance(node, Const):
                self.consts.append(node)
            else:
                self.atoms.append(node)
        else:
            self._tensors[node] = self._operation(node)
        self.depth[node] = depth

    def _add_symbols(self, node: Expr) -> None:
        start = self.first[node] = self.size
        if node.shape:
            self.size += node.size
            check_size(self.size, "the atoms")
            self._tensors[node] = Tensor.symbols(np.arange(start, self.size).reshape(node.shape))
        else:
            self.size += 1
            self._symbols[node] = start

    def _operation(self, node: Expr) -> Tensor:
        if isinstance(node, Constant):
            return Tensor.constant(node.numbers)
        operands = list(self._operands[node])
        if isinstance(node, Take):
            return self.tensor(operands[0]).take(node.places)
        if isinstance(node, Einsum):
            tensors = list(map(self.tensor, operands))
            return Tensor.einsum(tensors, node.inputs, node.space, node.ndim, self._collapsed)
        if isinstance(node, Join):
            rows = self.rows(operands, [operand.shape for operand in operands])
            if rows.degree == 1 and (rows.lengths == 1).all() and (rows.coef == 1).all():
                return Tensor.symbols(rows.ids[0][np.argsort(rows.row)])
            return Tensor(node.shape, loose=(rows,))
        if isinstance(node, SparseProduct):
            entries = node.matrix.tocoo()
            rows = self.tensor(operands[0]).rows().take(entries.col) * entries.data
            return Tensor(node.shape, loose=(rows.into(entries.row.astype(np.int64), node.size),))
        assert isinstance(node, Distance)
        return self._distance(node)

    def _distance(self, node: Distance) -> Tensor:
        points, clusters = len(node.q), math.prod(node.q.shape[1:])
        space, q = (clusters, points, points), self.tensor(node.q)
        detail = {"largest": float(node.distances.max(initial=0.0)), "shape": tuple(node.q.shape)}
        self.origins.append(Origin("distance", node._name(), (), detail))
        halves = Term(0.5, data=(Factor.of(node.distances),), origin=len(self.origins) - 1)
        left, right = (q.placed([axis, 2][: node.q.ndim], space) for axis in (1, 0))
        return (Tensor(space, (halves,)) * left * right).summed_to(0)

    def _sum(self, monomials: Monomials, shape: Shape) -> Tensor:
        scalar: Monomials = []
        parts, is_symbol = [], self._symbols.__contains__
        for coef, first, rest in triples(monomials):
            if (is_symbol(first) and is_symbol(rest)) or all(map(is_symbol, term := joined(first, rest))):
                scalar += coef, first, rest
            else:
                parts.append(reduce(self._times, map(self.tensor, self._conjoined(term))).scaled(coef))
        return Tensor.total([*parts, self._scalar(scalar)] if scalar else parts, shape)

    def _conjoined(self, term: Factors) -> Factors:
        """With one atom for all its binaries and their complements, if the complements are many."""
        if len(term) < 2 or sum(map(_most_complements, term)) < MIN_COMPLEMENTS:
            return term
        is_binary = np.pad(self._declared.is_binary, (0, self.size - len(self._declared)))
        counted = {each: misses(self._collapsed(self.tensor(each).rows()), is_binary) for each in term}
        found = {each: rows for each, rows in counted.items() if rows is not None}
        shape = np.broadcast_shapes(*(each.shape for each in found))
        parts = [Tensor(each.shape, loose=(rows,)) for each, rows in found.items()]
        total = Tensor.total(parts, shape).rows().merged()
        if np.count_nonzero((total.coef > 0) & ~total.is_constant) < MIN_COMPLEMENTS * max(total.count, 1):
            return term
        atom = Conjunction(Product.of(1.0, tuple(found), shape))
        self._tensors[atom.args[0]], self.depth[atom] = Tensor(shape, loose=(-total + 1.0,)), 1
        self._add_symbols(atom)
        self.atoms.append(atom)
        return atom, *(each for each in term if each not in found)

    def _times(self, left: Tensor, right: Tensor) -> Tensor:
        return left.times(right, self._collapsed)

    def _collapsed(self, rows: Rows) -> Rows:
        """With x·x = x and s·s = 1, so that a product of sums has no more terms than can exist."""
        symbols, atoms = self._declared, np.zeros(self.size - len(self._declared), dtype=bool)
        is_binary, is_spin = np.append(symbols.is_binary, atoms), np.append(symbols.is_spin, atoms)
        return rows.without_powers(is_binary, is_spin).merged()

    @cached_property
    def _declared(self) -> Symbols:
        return self.catalog.symbols()

    def _scalar(self, monomials: Monomials) -> Tensor:
        if (size := len(monomials) // 3) > _FEW:
            return Tensor((), loose=(self._rows(1, np.zeros(size, dtype=np.int64), monomials),))
        terms = []
        for coef, first, rest in triples(monomials):
            ids = [Factor(np.asarray(self._symbols[each]), ()) for each in joined(first, rest)]
            terms.append(Term(coef, (), tuple(ids)))
        return Tensor((), tuple(terms))

    def _rows(self, count: int, row: Array, monomials: Monomials) -> Rows:
        numbered, entries, places = self._numbered
        if monomials is not numbered:
            entries, places = entries_of(monomials), slice(None)
        try:
            symbols = self._symbols_of(entries)[places]
        except KeyError:  # a tuple: some term has more than two factors
            terms = terms_of(monomials)
            lengths = np.fromiter(map(len, terms), np.int64, len(row))
            degree = int(lengths.max())
            check_size(degree * len(row) / 2, "a sum of long products")
            ids = np.full((degree, len(row)), ONE, dtype=np.int64)
            ids.T[np.arange(degree) < lengths[:, None]] = self._symbols_of(chain.from_iterable(terms))
        else:
            degree = 2 if np.count_nonzero(symbols[1::2]) else 1
            check_size(degree * len(row) / 2, "a sum of long products")
            ids = symbols.reshape(-1, 2).T[:degree].copy()
        return Rows(count, row, ids, np.fromiter(monomials[::3], float, len(row)))

    def _symbols_of(self, factors: Iterable[Rest]) -> Array:
        return np.fromiter(map(self._symbols.__getitem__, factors), np.int64)

    def _listed(self, node: Expr) -> Monomials:
        return self._monomials.get(node, [1.0, node, None])

    def tensor(self, node: Expr) -> Tensor:
        if node not in self._tensors:
            self._tensors[node] = self._scalar(self._listed(node)).broadcast(node.shape)
        return self._tensors[node]

    def rows(self, nodes: Sequence[Expr], shapes: Sequence[Shape]) -> Rows:
        """The nodes, each broadcast to its shape and flattened, one after another."""
        listed: Monomials = []
        starts, lengths, parts, count = [], [], [], 0
        for node, shape in zip(nodes, shapes, strict=True):
            if shape or node in self._tensors:
                rows = self.tensor(node).broadcast(shape).rows()
                parts.append(Rows(0, rows.row + count, rows.ids, rows.coef) if count else rows)
                count += rows.count
            else:
                listed += (own := self._monomials.get(node) or self._listed(node))
                starts.append(count)
                lengths.append(len(own) // 3)
                count += 1
        if listed:
            parts.insert(0, self._rows(count, np.array(starts, dtype=np.int64).repeat(lengths), listed))
        return Rows.total(parts, count)


def _most_complements(factor: Expr) -> int:
    """A scalar loop multiplies out its first few factors, into a sum of 2ᵏ terms."""
    if type(factor) is Sum and factor.length in (4, 8, 16):
        return factor.length.bit_length() - 1
    return int(not factor._is_leaf and not isinstance(factor, Constant))
